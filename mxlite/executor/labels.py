"""Checking the labels that a graph's variables give to its losses."""

import functools
import operator
from collections.abc import Mapping, Sequence

from ..engine import Spec, Value
from ..graph import Graph, Node, Output, infer
from ..ndarray import NDArray
from ..ndarray.labels import check_labels
from ..ops.core.registry import Classes

_SPEC = operator.attrgetter("_spec")
_SHAPES_KEPT = 256

# The classes, and the names of the labels and of their loss.
_Terms = tuple[Classes | None, str, str]


def _source(output: Output) -> Output:
    """Return the output that made the values of another."""
    while output.node.operation is not None and output.node.operation.op.keeps_values:
        output = output.node.inputs[0]
    return output


def _checks(graph: Graph, losses: Mapping[Node, int], *specs: Spec) -> list[tuple[int, _Terms]]:
    """Return the position of each loss's labels among variables of these specs, and what to check them for."""
    found, checks = infer(graph, {node.name: spec.shape for node, spec in zip(graph.variables, specs)}), []
    for node, at in losses.items():
        if node.operation and node.operation.op.classes and all(map(found.knows, node.inputs[:2])):
            classes = node.operation.op.classes(node.operation.attrs, *(found.shapes[item] for item in node.inputs[:2]))
            checks.append((at, (classes, graph.variables[at].name, node.name)))
    return checks


class LabelCheck:
    """Refuses labels outside the classes: at once if they are known, and otherwise at the next call."""

    def __init__(self, graph: Graph) -> None:
        losses = (node for node in graph.nodes if node.operation is not None and node.operation.op.classes)
        labels = {node: _source(node.inputs[1]).node for node in losses}
        self._losses = {node: graph.variables.index(label) for node, label in labels.items() if label.operation is None}
        self._checks = functools.lru_cache(_SHAPES_KEPT)(functools.partial(_checks, graph, self._losses))
        self._waiting: list[tuple[Value, _Terms]] = []

    def __call__(self, arrays: Sequence[NDArray]) -> None:
        """Check the labels among the arrays of the graph's variables."""
        if not self._losses:
            return
        if self._waiting:
            waiting, self._waiting = self._waiting, []
            for labels, terms in waiting:
                check_labels(labels, *terms)
        for at, terms in self._checks(*map(_SPEC, arrays)):
            if not check_labels(labels := arrays[at].value, *terms):
                self._waiting.append((labels, terms))
