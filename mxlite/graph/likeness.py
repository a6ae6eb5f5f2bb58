"""Whether two graphs are one network, although their layers were numbered differently."""

import re
from typing import Any

from .nodes import Graph


def _outline(graph: Graph) -> list[Any]:
    position = {node: at for at, node in enumerate(graph.nodes)}
    lines: list[Any] = [[(position[head.node], head.index) for head in graph.heads]]
    for node in graph.nodes:
        if node.operation is None:
            lines.append(re.sub("[0-9]+", "", node.name))
        else:
            attrs = {name: value for name, value in vars(node.operation.attrs).items() if name != "subgraphs"}
            inputs = [(position[source.node], source.index) for source in node.inputs]
            lines.append((node.operation.op.name, attrs, inputs, list(map(_outline, node.subgraphs))))
    return lines


def counterparts(graph: Graph, other: Graph) -> dict[str, str] | None:
    """Return the name in `other` of each variable of `graph`, or None if they are different networks."""
    if _outline(graph) != _outline(other):
        return None
    found = {own.name: theirs.name for own, theirs in zip(graph.variables, other.variables)}
    # Where both have the same names, a change of order is a change of wiring.
    is_shuffled = set(found) == set(found.values()) and any(name != theirs for name, theirs in found.items())
    return None if is_shuffled else found
