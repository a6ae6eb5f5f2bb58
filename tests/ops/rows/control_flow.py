"""Gradient rows for the operators whose bodies are graphs."""

from gradient_table import Row

import mxlite as mx

x, s, w = map(mx.sym.var, "xsw")


def _row(symbol, **inputs):
    node = symbol.heads[0].node
    return Row(node.operation.op.name, *(inputs[item.name] for item in node.inputs), **node.operation.keywords)


ROWS = [
    _row(
        mx.sym.contrib.foreach(lambda row, old: (row * old, (old * w + row).tanh()), x, s)[0], x=(3, 2), s=(2,), w=(2,)
    ),
    _row(mx.sym.contrib.while_loop(lambda v: v < 3, lambda v: (v * v, v * w), s, 4)[0], s=[1.1], w=[1.9]),
    _row(mx.sym.contrib.cond(s, lambda: x * w, lambda: x), s=[1], x=(2,), w=(2,)),
]
