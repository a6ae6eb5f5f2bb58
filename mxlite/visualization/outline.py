"""What the table, the drawing and `mxlite inspect` all need to know of a graph."""

from collections.abc import Mapping
from typing import Any

from ..base import Shape
from ..graph import Graph, Inferred, Node, Output, infer
from ..graph.inference import is_known
from ..symbol import Symbol

_LEARNED = ("weight", "bias", "gamma", "beta", "parameters")


def shape_text(shape: Shape | None) -> str:
    """Write a shape as 3x224x224, with ? for an unknown size."""
    return "x".join(str(size or "?") for size in shape or ())


def inferred_for(symbol: Symbol, shape: Mapping[str, Shape] | None, dtype: Mapping[str, Any] | None = None) -> Inferred:
    """Return the shapes and dtypes of every output. Shapes that are given must decide those of the symbol's own."""
    if not isinstance(symbol, Symbol):
        raise TypeError(
            f"symbol must be a Symbol, not {type(symbol).__name__}. For a Block, pass block(mx.sym.var('data'))."
        )
    for name, given in (("shape", shape), ("dtype", dtype)):
        if given is not None and not isinstance(given, Mapping):
            raise TypeError(f"{name} must be a dict by input name, such as {{'data': {given!r}}}.")
    found = infer(symbol.graph, symbol._given_shapes((), shape or {}), dtype and symbol._given((), dtype))
    if shape is not None and not all(is_known(found.shapes.get(head)) for head in symbol.heads):
        learned = parameters(symbol.graph)
        inputs = [node for node in symbol.graph.arguments if node not in learned]
        unknown = [node.name for node in inputs if not is_known(found.shapes.get(Output(node, 0)))]
        raise ValueError(
            f"The given shapes are incomplete: those of {', '.join(unknown) or 'the outputs'} are unknown."
        )
    return found


def parameters(graph: Graph) -> set[Node]:
    """Return the arguments that are learned, judging by their names and by the inputs that they feed."""
    found = {node for node in graph.arguments if node.name.endswith(_LEARNED)}
    for node in graph.nodes:
        if node.operation is not None:
            found.update(
                source.node for role, source in zip(node.operation.input_names, node.inputs) if role in _LEARNED
            )
    return found.intersection(graph.arguments)
