"""Writing out the steps of operators that join contexts, since the sum between them is a barrier."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

from ..ops import Operator, configure
from .nodes import Graph, Node, Output


def _node(name: str, op: Operator, inputs: Sequence[Output], attrs: Mapping[str, Any]) -> list[Output]:
    return Node(configure(op, attrs, name), name, {}, inputs).outputs


def in_steps(graph: Graph) -> Graph:
    """Return a graph with the same variables and results, in which no operator joins contexts."""
    new: dict[Output, Output] = {}
    for node in graph.nodes:
        inputs = [new.get(item, item) for item in node.inputs]
        if node.operation is not None and node.operation.joining:
            new.update(zip(node.outputs, node.operation.joining(inputs, functools.partial(_node, node.name))))
        elif inputs != list(node.inputs):
            new.update(zip(node.outputs, Node(node.operation, node.name, node.attrs, inputs).outputs))
    return Graph([new.get(head, head) for head in graph.heads]) if new else graph
