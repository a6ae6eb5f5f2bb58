"""From tensors to ONNX's messages."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ...base import VERSION
from ...ops.core.attributes import to_string
from ..libraries import IR_VERSION, OPSET, onnx, type_code
from .rules import Origin
from .tensor import Call, Tensor

# It begins the doc string of a node that has an `Origin`.
NOTE = "mxlite:"


class Names:
    """Names that are unique within a graph."""

    def __init__(self) -> None:
        self.of: dict[Tensor, str] = {}
        self._counts: dict[str, int] = {}

    def unique(self, wish: str) -> str:
        """Return the name that is wished for, with a number if it is taken."""
        name = wish
        while name in self._counts:
            self._counts[wish] += 1
            name = f"{wish}_{self._counts[wish]}"
        self._counts[name] = 0
        return name


def calls_of(outputs: Sequence[Tensor]) -> list[Call]:
    """Return the calls that the outputs depend on, each after its inputs."""
    ordered, seen = [], set()
    stack = [(item.call, False) for item in reversed(outputs)]
    while stack:
        call, is_ready = stack.pop()
        if call is not None and is_ready:
            ordered.append(call)
        elif call is not None and call not in seen:
            seen.add(call)
            stack += [(call, True), *((item.call, False) for item in reversed(call.inputs) if item is not None)]
    return ordered


def write_model(inputs: Sequence[Tensor], outputs: Sequence[tuple[str, Tensor]]) -> Any:
    """Return the ModelProto that computes the named outputs. Weights are still among its inputs."""
    helper, names = onnx().helper, Names()
    names.of = {item: names.unique(item.name) for item in inputs}
    shown = [(names.unique(name), item) for name, item in outputs]
    for name, item in shown:
        if item.call is not None:
            names.of.setdefault(item, name)
    nodes: list[Any] = []
    constants: dict[tuple[Any, ...], str] = {}

    def name_of(item: Tensor | None) -> str:
        if item is not None and item.array is not None:
            if (key := (item.dtype, item.shape, item.array.tobytes())) not in constants:
                constants[key] = names.unique("constant")
                nodes.append(_constant_node(constants[key], item.array))
            return names.of.setdefault(item, constants[key])
        return "" if item is None else names.of[item]

    for call in calls_of([item for _, item in outputs]):
        sources, title = list(map(name_of, call.inputs)), names.unique(f"{call.layer}_{call.kind}".lstrip("_"))
        for item in call.outputs:
            names.of[item] = names.of.get(item) or names.unique(f"{title}_output")
        targets = [names.of[item] for item in call.outputs]
        nodes.append(
            helper.make_node(call.kind, sources, targets, title, _note(call.note, names.of), **call.attributes)
        )
    for name, item in shown:
        if (source := name_of(item)) != name:
            nodes.append(helper.make_node("Identity", [source], [name], names.unique("Identity")))

    labels: dict[Tensor, str] = {}

    def described(name: str, item: Tensor) -> Any:
        sizes = [
            labels.setdefault(size, f"{name}_{at}") if isinstance(size, Tensor) else int(size)
            for at, size in enumerate(item.shape)
        ]
        return helper.make_tensor_value_info(name, type_code(item.dtype), sizes)

    given = [described(names.of[item], item) for item in inputs]
    graph = helper.make_graph(nodes, "mxlite", given, [described(*item) for item in shown])
    about = {"producer_name": "mxlite", "producer_version": VERSION, "ir_version": IR_VERSION}
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)], **about)


def _constant_node(name: str, array: np.ndarray) -> Any:
    """Return the node that gives a constant. Unlike an initializer, it is no weight to whoever imports the model."""
    return onnx().helper.make_node("Constant", [], [name], name, value=onnx().numpy_helper.from_array(array))


def _note(origin: Origin | None, names: Mapping[Tensor, str]) -> str | None:
    if origin is None or not all(item in names for item in origin.inputs):
        return None
    op = origin.operation.op
    values = origin.operation.keywords
    attrs = {
        name: to_string(value) for name, value in values.items() if repr(value) != repr(op.attributes[name].default)
    }
    inputs = [names[item] for item in origin.inputs]
    return NOTE + json.dumps({"op": op.name, "attrs": attrs, "inputs": inputs, "output": origin.output})
