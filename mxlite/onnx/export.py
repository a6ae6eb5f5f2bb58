"""Saving a model as an ONNX file."""

import collections
import logging
import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .. import ndarray as nd
from .. import ops
from ..base import MXNetError, PathLike, Shape, as_dtype, suggest
from ..formats.atomic import atomic_write
from ..formats.files import check_path, open_input
from ..graph import Graph, Node, Output, from_json, infer
from ..graph.inference import is_known
from ..graph.lowering import Part, Stretch, open_nodes
from ..graph.serialization import MAX_BYTES
from .libraries import OPSET, evaluate, onnx
from .writing import RULES, live, placeholder, translate, write_model

# The sizes of an input, with None for those that are free.
Sizes = Sequence[int | None]

# One of Protocol Buffers' messages holds no more.
_MAX_BYTES = 2**31 - 1
# Work on the weights that only moves their elements is done before saving, so that tools find each layer's weights.
_MOVES = ("Concat", "Reshape", "Slice", "Transpose", "Unsqueeze", "Cast")


def export_model(
    sym: Any,
    params: Any = None,
    in_shapes: Any = None,
    in_types: Any = np.float32,
    onnx_file_path: PathLike = "model.onnx",
    verbose: bool = False,
    dynamic: bool = False,
    dynamic_input_shapes: Any = None,
    run_shape_inference: bool = False,
    input_type: Any = None,
    input_shape: Any = None,
) -> str:
    """Write a model's prediction as one ONNX file, and return its path.

    Args:
        sym: A Symbol, the path of its JSON, or a hybridized block that has run.
        params: A `.params` file, a dict, or the pair of arguments and auxiliary states. A block needs none.
        in_shapes: A shape for each input, in order or by name. The labels of loss layers are not inputs.
        in_types: A dtype for all inputs, or one for each.
        verbose: Logs the inputs and outputs.
        dynamic: Leaves free the sizes that are None or a name in `dynamic_input_shapes`, or without that all sizes.
        run_shape_inference: Also stores the shapes of the values inside the graph.
        input_type, input_shape: Older names of `in_types` and `in_shapes`.
    """
    path = check_path(onnx_file_path)
    graph, weights = _graph_of(sym), weights_of(sym, params)
    names = input_names(graph, weights)
    everything = [node.name for node in graph.variables if node.name not in weights]
    if hasattr(sym, "_cached_graph"):
        everything = [item.name for item in sym._cached_graph[0]]
        names = [name for name in everything if name in names]
    shapes = _by_name("in_shapes", in_shapes if input_shape is None else input_shape, names, everything)
    types = in_types if input_type is None else input_type
    types = types if isinstance(types, (list, tuple, Mapping)) else dict.fromkeys(names, types)
    dtypes = {name: as_dtype(item) for name, item in _by_name("in_types", types, names, everything).items()}
    free: dict[str, Sizes] = dict(shapes)
    if dynamic_input_shapes is not None and not dynamic:
        raise MXNetError("dynamic_input_shapes needs dynamic=True.")
    if dynamic_input_shapes is not None:
        given = _by_name("dynamic_input_shapes", dynamic_input_shapes, names, everything)
        free = {name: [None if isinstance(size, str) else size for size in sizes] for name, sizes in given.items()}
    elif dynamic:
        free = {name: [None] * len(shape) for name, shape in shapes.items()}
    model = build_model(graph, weights, shapes, dtypes, free)
    if run_shape_inference:
        model = onnx().shape_inference.infer_shapes(model)
    save(model, path)
    if verbose:
        logging.info(
            "Wrote %s: from %s to %s.", path, ", ".join(names), ", ".join(item.name for item in model.graph.output)
        )
    return path


def get_operator_support(opset_version: int | None = None) -> list[str]:
    """Return the names of the operators that can be exported. Files have the operator set 17, which later ones read."""
    return sorted(RULES) if opset_version is None or opset_version >= OPSET else []


def save(model: Any, path: PathLike) -> None:
    """Write a model, whole or not at all."""
    with atomic_write(path) as stream:
        stream.write(model.SerializeToString())


def _graph_of(sym: Any) -> Graph:
    if isinstance(sym, (str, os.PathLike)):
        with open_input(sym) as stream:
            return Graph(from_json(stream.read(min(os.path.getsize(sym), MAX_BYTES) + 1), check_path(sym)))
    if hasattr(sym, "_cached_graph"):
        if not sym._cached_graph:
            raise MXNetError(f"{sym.name} has no graph to export: call hybridize(), and then run it once.")
        return sym._cached_graph[1].graph
    if not isinstance(getattr(sym, "graph", None), Graph):
        raise TypeError(f"export_model takes a Symbol, a JSON file or a hybridized block, not {type(sym).__name__}.")
    return sym.graph


def weights_of(sym: Any, params: Any) -> dict[str, np.ndarray]:
    """Return the weights by name, from any of the forms that `export_model` takes."""
    if params is None and hasattr(sym, "_cached_graph"):
        used = {node.name for node in _graph_of(sym).variables}
        params = {name: holder for name, holder in sym._latest.others.items() if name in used}
    elif isinstance(params, (str, os.PathLike)):
        params = nd.load(params) or {}
    elif isinstance(params, (list, tuple)) and all(hasattr(part, "items") for part in params):
        params = {name: value for part in params for name, value in part.items()}
    if not hasattr(params, "items"):
        raise TypeError("params must be a file of named arrays, a dict, or a pair of dicts.")
    arrays = {name: value._reduce() if hasattr(value, "_reduce") else value for name, value in params.items()}
    return {
        name.removeprefix("arg:").removeprefix("aux:"): value.asnumpy()
        if isinstance(value, nd.NDArray)
        else np.asarray(value)
        for name, value in arrays.items()
    }


def _code(graph: Graph) -> tuple[Stretch, list[Node]]:
    """Return a graph as straight-line code, and the variables that a prediction depends on."""
    nodes = [node for node in graph.nodes if node.operation is not None]
    stretch = Part(nodes, [Output(node, 0) for node in graph.variables], list(graph.heads)).stretch({})
    wanted = live(stretch, len(graph.variables))
    return stretch, [node for at, node in enumerate(graph.variables) if at in wanted]


def input_names(graph: Graph, weights: Mapping[str, Any]) -> list[str]:
    """Return the variables that a prediction needs besides the weights."""
    return list(dict.fromkeys(node.name for node in _code(graph)[1] if node.name not in weights))


def _by_name(what: str, given: Any, names: Sequence[str], everything: Sequence[str]) -> dict[str, Any]:
    """Return the entry of each input. Those of labels may be there too."""
    if not isinstance(given, Mapping):
        given = [] if given is None else list(given)
        given = [given] if given and what != "in_types" and not isinstance(given[0], (list, tuple)) else given
        if len(given) not in (len(names), len(everything)):
            raise MXNetError(
                f"{what} has {len(given)} entries, but the inputs are {_some(names)}. "
                "Every variable that params lacks is an input."
            )
        given = dict(zip(names if len(given) == len(names) else everything, given))
    for name in given.keys() - set(everything):
        raise MXNetError(f"{what} names {name!r}, but the inputs are {_some(names)}.{suggest(name, names)}")
    if missing := [name for name in names if name not in given]:
        raise MXNetError(f"{what} lacks the inputs {_some(missing)}. Every variable that params lacks is an input.")
    return {name: given[name] for name in names}


def _some(names: Sequence[str]) -> str:
    return f"{list(names[:5])}" + f" and {len(names) - 5} more" * (len(names) > 5)


def build_model(
    graph: Graph,
    weights: Mapping[str, np.ndarray],
    shapes: Mapping[str, Shape],
    dtypes: Mapping[str, np.dtype],
    free: Mapping[str, Sizes],
) -> Any:
    """Return the ModelProto of a graph, given an example's shape and dtype for each input, and which sizes are free."""
    for name, shape in shapes.items():
        if not all(isinstance(size, (int, np.integer)) and size > 0 for size in shape):
            raise MXNetError(
                f"The shape of {name} must have positive sizes, not {shape}. For free ones, pass dynamic=True."
            )
        if len(free[name]) != len(shape) or any(size not in (None, given) for size, given in zip(free[name], shape)):
            raise MXNetError(f"{name} has the shape {tuple(shape)}, which does not fit {tuple(free[name])}.")
    if (total := sum(array.nbytes for array in weights.values())) > _MAX_BYTES:
        raise MXNetError(f"The weights take {total:,} bytes, but one ONNX file holds at most {_MAX_BYTES:,}.")
    known = {**{name: array.shape for name, array in weights.items()}, **{name: tuple(shapes[name]) for name in shapes}}
    titles = [head.name for head in graph.heads]
    graph = _with_closed_shapes(
        graph, known, {**{name: array.dtype for name, array in weights.items()}, **dtypes}, free
    )
    stretch, variables = _code(graph)
    tensors = {name: placeholder(name, dtypes[name], free[name]) for name in shapes}
    learned = {node.name: weights[node.name] for node in variables if node.name in weights}
    tensors |= {name: placeholder(name, array.dtype, array.shape) for name, array in learned.items()}
    inputs = {at: tensors[node.name] for at, node in enumerate(graph.variables) if node.name in tensors}
    outputs = translate(stretch, len(graph.variables), inputs)
    model = write_model(list(tensors.values()), list(zip(titles, outputs)))
    del model.graph.input[len(shapes) :]
    _store(model.graph, learned)
    return model


def _store(graph: Any, weights: Mapping[str, np.ndarray]) -> None:
    """Make initializers of the weights, in the form in which the layers read them."""
    library, weights, nodes = onnx(), dict(weights), []
    constants = {node.output[0]: node.attribute[0].t for node in graph.node if node.op_type == "Constant"}
    readers = collections.Counter(name for node in graph.node for name in node.input)
    for node in graph.node:
        own = [name for name in node.input if name not in constants]
        # A weight that two layers share stays one.
        is_shared = node.op_type != "Slice" and any(readers[name] > 1 for name in own)
        if node.op_type in _MOVES and own and weights.keys() >= set(own) and not is_shared:
            arrays = {
                name: weights[name] if name in own else library.numpy_helper.to_array(constants[name])
                for name in node.input
            }
            weights[node.output[0]] = evaluate(node, OPSET, arrays)[0]
        else:
            nodes.append(node)
    read = {*(name for node in nodes for name in node.input), *(item.name for item in graph.output)}
    nodes = [node for node in nodes if node.op_type != "Constant" or node.output[0] in read]
    graph.ClearField("node")
    graph.node.extend(nodes)
    graph.initializer.extend(
        library.numpy_helper.from_array(array, name) for name, array in weights.items() if name in read
    )


def _with_closed_shapes(
    graph: Graph, shapes: Mapping[str, Shape], dtypes: Mapping[str, np.dtype], free: Mapping[str, Sizes]
) -> Graph:
    """Check the shapes, and complete those that were left to inference, as a recurrent network's first states are.

    Such a size follows a free size of an input if it doubles when that does.
    """
    found = infer(graph, shapes, dtypes).shapes
    nodes = {node: found.get(Output(node, 0)) for node in open_nodes(graph) if not _operation(node).op.is_random}
    sources: dict[tuple[Node, int], tuple[str, int]] = {}
    axes = [(name, at) for name in free for at, size in enumerate(free[name]) if size is None]
    for name, axis in axes if nodes else ():
        # Another input may have to match this size, so it is left for inference too.
        size = shapes[name][axis]
        trial = {
            key: tuple(0 if key != name and a == size and b is None else a for a, b in zip(shapes[key], free[key]))
            for key in free
        }
        trial[name] = (*trial[name][:axis], 2 * size, *trial[name][axis + 1 :])
        try:
            doubled = infer(graph, {**shapes, **trial}, dtypes).shapes
        except MXNetError:
            continue
        for node, shape in nodes.items():
            for at, (before, after) in enumerate(zip(shape or (), doubled.get(Output(node, 0)) or ())):
                if after == 2 * before and before % size == 0:
                    sources.setdefault((node, at), (name, axis))
    variables = {node.name: node for node in graph.variables}

    def replace(node: Node, inputs: list[Output]) -> list[Output] | None:
        if node not in nodes:
            return [Output(node, 0)] if node.operation is None else None
        if (shape := nodes[node]) is None or not is_known(shape):
            raise ops.failure(_operation(node).op, node.name, "its shape cannot be inferred")
        followed = {at: sources[node, at] for at in range(len(shape)) if (node, at) in sources}
        unit = tuple(1 if at in followed else size for at, size in enumerate(shape))
        result = Output(Node(_operation(node).replace(shape=unit), node.name, {}), 0)
        for at, (name, axis) in followed.items():
            like = ops.configure(ops.find("broadcast_like"), {"lhs_axes": (at,), "rhs_axes": (axis,)})
            result = Output(Node(like, node.name, {}, [result, Output(variables[name], 0)]), 0)
            if (times := shape[at] // shapes[name][axis]) > 1:
                repeat = ops.configure(ops.find("repeat"), {"repeats": times, "axis": at})
                result = Output(Node(repeat, node.name, {}, [result]), 0)
        return [result]

    return Graph(graph.rewritten(replace)) if nodes else graph


def _operation(node: Node) -> ops.Operation:
    assert node.operation is not None
    return node.operation
