"""Checking the labels that a graph's variables give to its losses."""

from collections.abc import Mapping, Sequence

from ..base import Shape
from ..engine import Value
from ..graph import Graph, Output
from ..graph.inference import is_known
from ..ndarray import NDArray
from ..ndarray.labels import check_labels
from ..ops.core.registry import Classes


def _source(output: Output) -> Output:
    """Return the output that made the values of another."""
    while output.node.operation is not None and output.node.operation.op.keeps_values:
        output = output.node.inputs[0]
    return output


class LabelCheck:
    """Refuses labels outside the classes: at once if they are known, and otherwise at the next call."""

    def __init__(self, graph: Graph, shapes: Mapping[Output, Shape]) -> None:
        self._losses: list[tuple[int, Classes | None, str, str]] = []
        for node in graph.nodes:
            if node.operation is not None and node.operation.op.classes:
                label, (data_shape, label_shape) = _source(node.inputs[1]).node, map(shapes.get, node.inputs[:2])
                if label.operation is None and data_shape and label_shape and is_known(data_shape):
                    classes = node.operation.op.classes(node.operation.attrs, data_shape, label_shape)
                    self._losses.append((graph.variables.index(label), classes, label.name, node.name))
        self._waiting: list[tuple[Value, Classes | None, str, str]] = []

    def __call__(self, arrays: Sequence[NDArray]) -> None:
        """Check the labels among the arrays of the graph's variables."""
        waiting, self._waiting = self._waiting, []
        for earlier in waiting:
            check_labels(*earlier)
        for at, classes, label, loss in self._losses:
            if not check_labels(value := arrays[at].value, classes, label, loss):
                self._waiting.append((value, classes, label, loss))
