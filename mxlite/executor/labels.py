"""Checking the labels that a graph's variables give to its losses."""

import operator
from collections.abc import Sequence

from ..base import Shape
from ..engine import Value
from ..graph import Graph, Output, infer
from ..ndarray import NDArray
from ..ndarray.labels import check_labels
from ..ops.core.registry import Classes

_SHAPE = operator.attrgetter("_spec.shape")
_SHAPES_KEPT = 256


def _source(output: Output) -> Output:
    """Return the output that made the values of another."""
    while output.node.operation is not None and output.node.operation.op.keeps_values:
        output = output.node.inputs[0]
    return output


class LabelCheck:
    """Refuses labels outside the classes: at once if they are known, and otherwise at the next call."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        losses = (node for node in graph.nodes if node.operation is not None and node.operation.op.classes)
        labels = {node: _source(node.inputs[1]).node for node in losses}
        self._losses = {node: graph.variables.index(label) for node, label in labels.items() if label.operation is None}
        self._classes: dict[tuple[Shape, ...], list[Classes | None]] = {}
        self._waiting: list[tuple[Value, Classes | None, str, str]] = []

    def _count_classes(self, shapes: Sequence[Shape]) -> list[Classes | None]:
        found = infer(self._graph, {node.name: shape for node, shape in zip(self._graph.variables, shapes)})
        return [
            node.operation.op.classes(node.operation.attrs, *(found.shapes[item] for item in node.inputs[:2]))
            if node.operation and node.operation.op.classes and all(map(found.knows, node.inputs[:2]))
            else None
            for node in self._losses
        ]

    def __call__(self, arrays: Sequence[NDArray]) -> None:
        """Check the labels among the arrays of the graph's variables."""
        if not self._losses:
            return
        waiting, self._waiting = self._waiting, []
        for earlier in waiting:
            check_labels(*earlier)
        shapes = tuple(map(_SHAPE, arrays))
        if shapes not in self._classes:
            if len(self._classes) == _SHAPES_KEPT:
                self._classes.clear()
            self._classes[shapes] = self._count_classes(shapes)
        for (loss, at), classes in zip(self._losses.items(), self._classes[shapes]):
            check = arrays[at].value, classes, self._graph.variables[at].name, loss.name
            if not check_labels(*check):
                self._waiting.append(check)
