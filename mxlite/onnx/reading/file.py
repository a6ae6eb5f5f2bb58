"""Reading an ONNX file into a graph and its weights."""

import collections
import json
import os
from collections.abc import Iterator, Mapping, MutableMapping, Sequence
from typing import Any

import numpy as np

from ...base import CODE_BY_DTYPE, MXNetError, PathLike, import_extra, is_float
from ...formats.files import HEAD_BYTES, check_path, open_input, wrong_kind
from ...graph import Graph, Node, Output
from ...graph.evaluation import Instruction
from ...graph.lowering import Stretch
from .. import writing
from ..libraries import onnx, read_type
from ..writing.model import NOTE
from ..writing.rules import listed
from .rules import RULES, read_node
from .sizes import Free, call, node
from .values import Site, Value, Variable, is_weight, stored

_DOMAINS = ("", "ai.onnx")
_OLDEST_OPSET = 7
# What a file that contradicts itself can make a rule raise.
_MISTAKES = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, MemoryError, RuntimeError)


def supported() -> list[str]:
    """Return the names of ONNX's operators that can be imported."""
    return sorted({*RULES, "Constant", "If", "Shape", "Size"})


def _load(path: str) -> Any:
    with open_input(path) as stream:
        content = stream.read()
    library = onnx()
    try:
        model = library.load_model_from_string(content)
    except import_extra("google.protobuf.message", "onnx").DecodeError:
        model = None
    if model is None or not model.graph.output or not model.opset_import:
        raise wrong_kind(path, "a whole ONNX model", content[:HEAD_BYTES])
    return model


def _inputs(graph: Any) -> list[Any]:
    """Early files list their weights among the inputs."""
    weights = {item.name for item in graph.initializer}
    return [item for item in graph.input if item.name not in weights]


def describe(model_file: PathLike) -> dict[str, list[tuple[str, tuple[int, ...]]]]:
    """Return the names and shapes of a file's inputs and outputs. A free size is 0."""
    graph = _load(check_path(model_file)).graph
    return {
        f"{side}_tensor_data": [
            (item.name, tuple(max(size.dim_value, 0) for size in item.type.tensor_type.shape.dim)) for item in items
        ]
        for side, items in (("input", _inputs(graph)), ("output", graph.output))
    }


def read_model(model_file: PathLike) -> tuple[Graph, list[str], dict[str, np.ndarray]]:
    """Return a file's graph, the names of its inputs, and the values of its other variables."""
    model = _load(path := check_path(model_file))
    if model.functions:
        model = import_extra("onnx.inliner", "onnx").inline_local_functions(model)
    opset = max((item.version for item in model.opset_import if item.domain in _DOMAINS), default=0)
    if opset < _OLDEST_OPSET:
        raise MXNetError(
            f"{path} has the operator set {opset}: convert it to {_OLDEST_OPSET} or later with onnx.version_converter."
        )
    reader, free = _Reader(path, opset), {}  # type: ignore[var-annotated]
    try:
        inputs = {item.name: _input(item, free) for item in _inputs(model.graph)}
        outputs = reader.read(model.graph, dict(inputs))
        if reader.problems:
            raise MXNetError(f"{path} has operators that cannot be imported:{listed(reader.problems)}")
        graph = Graph(
            call("Cast", item.output, dtype="bool") if item.dtype == bool else item.output for item in outputs
        )
    except MXNetError:
        raise
    except _MISTAKES as error:
        raise MXNetError(f"{path} cannot be imported: {error}.") from None
    _name_nodes(graph, list(inputs))
    return graph, list(inputs), {item.name: item.array for item in graph.variables if isinstance(item, Variable)}


def _input(proto: Any, free: dict[str, Free]) -> Value:
    dtype, labels = read_type(proto.type) if proto.type.HasField("tensor_type") else (None, None)
    if dtype is None or dtype not in CODE_BY_DTYPE or labels is None:
        raise ValueError(f"the input {proto.name} must be a tensor of numbers, and declare its rank")
    output = Output(Node(None, proto.name, {"__dtype__": str(CODE_BY_DTYPE[dtype])}), 0)
    # MXNet's iterators give indices as floats.
    output = output if is_float(dtype) else call("Cast", output, dtype=str(stored(dtype)))
    value = Value(proto.name, dtype, (size if isinstance(size, int) and size > 0 else None for size in labels), output)
    value.shape = tuple(
        free.setdefault(label, size) if isinstance(label, str) and label.isidentifier() else size
        for label, size in zip(labels, value.shape)
    )
    return value


def _name_nodes(graph: Graph, inputs: Sequence[str]) -> None:
    """Give every node a name of its own. Those that a rule made on the way are named after their operators."""
    names = writing.Names()
    for name in inputs:
        names.unique(name)
    for item in sorted(graph.nodes, key=lambda item: (item.operation is not None, not item.name)):
        if item.operation is not None or isinstance(item, Variable):
            item.name = names.unique(
                item.name or (item.operation.op.name.lower().strip("_") if item.operation else "constant")
            )


class _Reader:
    """Reads graphs, and collects what it cannot."""

    def __init__(self, path: str, opset: int) -> None:
        self._path, self._opset = path, opset
        self.problems: list[tuple[str, str, str]] = []
        self._restored: dict[str, list[Value]] = {}

    def read(self, graph: Any, values: MutableMapping[str, Value]) -> list[Any]:
        """Return a graph's outputs, with None for those that a problem is in the way of."""
        for tensor in graph.initializer:
            array = self._array(tensor)
            values[tensor.name] = Value.known(tensor.name, array, is_weight(array))
        needed, wanted = _needed(graph)
        for proto, note in needed:
            title, is_standard = proto.name or proto.output[0], proto.domain in _DOMAINS
            kind = proto.op_type if is_standard else f"{proto.domain}.{proto.op_type}"
            sources = note["inputs"] if note else proto.input
            if not is_standard or any(name and name not in values for name in sources):
                if kind not in supported() and not note:
                    self.problems.append((kind, title, ""))
                elif not self.problems:
                    raise ValueError(f"{title} reads a value that no earlier node makes")
                continue
            try:
                results = [self._restore(note, values)] if note else self._node(proto, title, values, wanted)
            except NotImplementedError:
                self.problems.append((kind, title, ""))
            except _MISTAKES as error:
                self.problems.append((kind, title, str(error)))
            else:
                values.update(zip(proto.output, results))
                for result in results:
                    if result is not None and result.array is None:
                        result.output.node.name = result.output.node.name or title
        if not self.problems and (lacking := [item.name for item in graph.output if item.name not in values]):
            raise ValueError(f"no node makes the output {lacking[0]}")
        return [values.get(item.name) for item in graph.output]

    def _node(self, proto: Any, title: str, values: MutableMapping[str, Value], wanted: set[str]) -> list[Value]:
        attributes = {item.name: self._attribute(item) for item in proto.attribute}
        inputs = [values[name] if name else None for name in proto.input]
        site = Site(title, self._opset, inputs, attributes, [name in wanted for name in proto.output])
        if proto.op_type == "If":
            branch = attributes["then_branch" if site.inputs[0].elements().item() else "else_branch"]
            return self.read(branch, collections.ChainMap({}, values))
        if proto.op_type == "Constant" and "value" in attributes:
            return [Value.known(proto.output[0], attributes["value"])]
        if any(_subgraphs(proto)):
            raise NotImplementedError
        return read_node(proto, site)

    def _attribute(self, proto: Any) -> Any:
        value = onnx().helper.get_attribute_value(proto)
        if isinstance(value, onnx().TensorProto):
            return self._array(value)
        if isinstance(value, onnx().SparseTensorProto):
            raise ValueError("it holds a sparse tensor")
        if isinstance(value, list):
            return [item.decode() if isinstance(item, bytes) else item for item in value]
        return value.decode() if isinstance(value, bytes) else value

    def _array(self, tensor: Any) -> np.ndarray:
        """Return a tensor's elements. Those that it keeps outside must be in a file beside the model's."""
        folder = os.path.dirname(os.path.abspath(self._path))
        for entry in tensor.external_data:
            found = os.path.realpath(os.path.join(folder, entry.value))
            if entry.key == "location" and os.path.dirname(found) != os.path.realpath(folder):
                raise ValueError(f"the data of {tensor.name} is in {entry.value!r}, which is not beside the model")
        try:
            return onnx().numpy_helper.to_array(tensor, folder)
        except (onnx().checker.ValidationError, OSError, ValueError) as error:
            raise ValueError(f"the data of {tensor.name} cannot be read: {error}") from None

    def _restore(self, note: Mapping[str, Any], values: Mapping[str, Value]) -> Value:
        """Return an output of the operation that an exported node came from. Its export rule tells the types."""
        key = json.dumps([note["op"], note["attrs"], note["inputs"]])
        if key not in self._restored:
            inputs = [values[name] for name in note["inputs"]]
            sources = (
                call("Cast", item.output, dtype="bool") if item.dtype == bool else item.output for item in inputs
            )
            made = node(note["op"], *sources, **note["attrs"])
            assert made.operation is not None
            tensors = {
                at: writing.placeholder(
                    "", item.dtype, (None if isinstance(size, Free) else size for size in item.shape)
                )
                for at, item in enumerate(inputs)
            }
            free = {new: old for at, item in enumerate(inputs) for new, old in zip(tensors[at].shape, item.shape)}
            outputs = tuple(range(len(inputs), len(inputs) + len(made.outputs)))
            code = Stretch((Instruction(made.operation, tuple(tensors), ""),), outputs)
            self._restored[key] = [
                Value(
                    "",
                    tensor.dtype,
                    (size if isinstance(size, int) else free.get(size) for size in tensor.shape),
                    _as_stored(output, tensor),
                )
                for tensor, output in zip(writing.translate(code, len(inputs), tensors), made.outputs)
            ]
        return self._restored[key][note["output"]]


def _as_stored(output: Output, tensor: writing.Tensor) -> Output:
    output = call("Cast", output, dtype=str(stored(tensor.dtype))) if tensor.dtype == bool else output
    return output if tensor.ndim else call("Reshape", output, shape=(1,))


def _subgraphs(proto: Any) -> Iterator[Any]:
    return (item.g for item in proto.attribute if item.HasField("g"))


def _read_by(proto: Any) -> Iterator[str]:
    yield from proto.input
    for graph in _subgraphs(proto):
        yield from (item.name for item in graph.output)
        yield from (name for inner in graph.node for name in _read_by(inner))


def _needed(graph: Any) -> tuple[list[tuple[Any, Any]], set[str]]:
    """Return the nodes that the outputs depend on, each with any note that holds, and the values read."""
    known = {item.name for item in (*graph.input, *graph.initializer)}
    notes = []
    for proto in graph.node:
        note = json.loads(proto.doc_string.removeprefix(NOTE)) if proto.doc_string.startswith(NOTE) else None
        holds = note and note["op"] in writing.RULES and known.issuperset(note["inputs"])
        notes.append(note if holds else None)
        known.update(proto.output)
    wanted, found = {item.name for item in graph.output}, []
    for proto, note in zip(reversed(graph.node), reversed(notes)):
        if not wanted.isdisjoint(proto.output):
            wanted.update(filter(None, note["inputs"] if note else _read_by(proto)))
            found.append((proto, note))
    return found[::-1], wanted
