"""A network as a table of layers."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from ..base import Shape, printable
from ..graph import Graph, Node, Output
from ..symbol import Symbol
from .outline import inferred_for, parameters, shape_text


class Layer(NamedTuple):
    """A node, the number of learned values that it is the first to use, and the names of its other inputs."""

    node: Node
    count: int  # type: ignore[assignment]
    previous: list[str]


def layers(
    graph: Graph, shapes: Mapping[Output, Shape], learned: Collection[Node], hidden: Collection[Node]
) -> Iterator[Layer]:
    """Yield the nodes that are neither `learned` nor `hidden`, in order."""
    skipped, uncounted = {*learned, *hidden}, set(learned)
    for node in graph.nodes:
        if node not in skipped:
            own = uncounted.intersection(source.node for source in node.inputs)
            uncounted -= own
            count = sum(math.prod(shapes.get(Output(item, 0), (0,))) for item in own)
            yield Layer(node, count, [source.node.name for source in node.inputs if source.node not in skipped])


def print_summary(
    symbol: Symbol,
    shape: Mapping[str, Shape] | None = None,
    line_length: int = 120,
    positions: Sequence[float] = (0.44, 0.64, 0.74, 1.0),
) -> None:
    """Print each layer with its output shape (without the batch axis), its parameter count and its inputs.

    `shape` gives the inputs' shapes by name. `positions` are the columns' right edges, in characters or as shares of
    `line_length`. A shared parameter counts once, and moving averages do not count.
    """
    shapes = inferred_for(symbol, shape).shapes
    graph, given = symbol.graph, shape or {}
    edges = [int(edge * line_length if positions[-1] <= 1 else edge) for edge in positions]

    def show(*fields: object) -> None:
        line = ""
        for field, edge in zip(fields, edges):
            line = (line + printable(str(field)))[:edge].ljust(edge)
        print(line)

    labels = [node for node in graph.arguments if node.name.endswith("label") and node.name not in given]
    rows = list(layers(graph, shapes, parameters(graph), [*labels, *graph.aux]))
    print("_" * line_length)
    show("Layer (type)", "Output Shape", "Param #", "Previous Layer")
    for position, (node, count, previous) in enumerate(rows):
        print(("_" if position else "=") * line_length)
        kind = node.operation.op.name if node.operation else "null"
        show(f"{node.name}({kind})", shape_text(shapes.get(Output(node, 0), ())[1:]), count, "".join(previous[:1]))
        for name in previous[1:]:
            show("", "", "", name)
    print("=" * line_length)
    print(f"Total params: {sum(row.count for row in rows)}")
    print("_" * line_length)
