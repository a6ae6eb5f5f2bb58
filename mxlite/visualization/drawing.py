"""A network as a Graphviz drawing."""

from collections.abc import Mapping
from typing import Any

from ..base import Shape, import_extra, printable
from ..graph import Node
from ..symbol import Symbol
from .outline import inferred_for, parameters, shape_text

_COLORS = {
    "#fb8072": ("Convolution", "Deconvolution", "FullyConnected", "Embedding", "RNN"),
    "#ffffb3": ("Activation", "LeakyReLU"),
    "#bebada": ("BatchNorm", "LayerNorm", "InstanceNorm", "GroupNorm"),
    "#80b1d3": ("Pooling",),
    "#fdb462": ("Concat", "Flatten", "Reshape"),
}
_COLOR_BY_OPERATOR = {name: color for color, names in _COLORS.items() for name in names}
_INPUT_COLOR, _OTHER_COLOR = "#8dd3c7", "#fccde5"
_SHOWN_ATTRIBUTES = (
    "op_type",
    "mode",
    "act_type",
    "pool_type",
    "kernel",
    "stride",
    "num_filter",
    "num_hidden",
    "state_size",
)


def _lines(node: Node) -> list[str]:
    if node.operation is None:
        return [node.name]
    details = ""
    for name in filter(node.attrs.__contains__, _SHOWN_ATTRIBUTES):
        value = getattr(node.operation.attrs, name, node.attrs[name])
        text = shape_text(value) if isinstance(value, tuple) else str(value)
        details += ("/" if name == "stride" else ", ") + text if details and text else text
    return [node.name, node.operation.op.name, *filter(None, [details])]


def plot_network(
    symbol: Symbol,
    title: str = "plot",
    save_format: str = "pdf",
    shape: Mapping[str, Shape] | None = None,
    dtype: Mapping[str, Any] | None = None,
    node_attrs: Mapping[str, str] | None = None,
    hide_weights: bool = True,
) -> Any:
    """Return a `graphviz.Digraph` of a network. A notebook shows it, and its `render()` writes a `save_format` file.

    With `shape` or `dtype`, which give those of the inputs by name, the edges are labelled. `node_attrs` are Graphviz
    attributes for every node.
    """
    graphviz = import_extra("graphviz", "viz")
    inferred, graph = inferred_for(symbol, shape, dtype), symbol.graph

    def text(*lines: str) -> str:
        # Graphviz gives meaning to backslashes, to entities such as &lt; and to a label within <>.
        return graphviz.nohtml("\\n".join(graphviz.escape(printable(line).replace("&", "&amp;")) for line in lines))

    hidden = {*parameters(graph), *graph.aux} if hide_weights else set()
    # Names may repeat, and a colon in one would be read as a port, so nodes go by number.
    number = {node: f"n{at}" for at, node in enumerate(graph.nodes) if node not in hidden}
    dot = graphviz.Digraph(name=graphviz.escape(str(title)), format=save_format)
    for node, identifier in number.items():
        color = _COLOR_BY_OPERATOR.get(node.operation.op.name, _OTHER_COLOR) if node.operation else _INPUT_COLOR
        style = {"shape": "box" if node.operation else "oval", "style": "filled", "fillcolor": color, "width": "1.3"}
        dot.node(identifier, **{"label": text(*_lines(node)), **style, **(node_attrs or {})})
        for source in node.inputs:
            if source.node in number:
                label = shape_text(inferred.shapes.get(source, ())[1:]) if shape is not None else ""
                label += f"({inferred.dtypes[source]})" if dtype is not None else ""
                # Pointing back puts the inputs at the bottom, where MXNet has them.
                dot.edge(identifier, number[source.node], label=label or None, dir="back", arrowtail="open")
    return dot
