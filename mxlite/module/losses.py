"""What a symbol's loss layers say about its labels and its gradients."""

from typing import NamedTuple

from ..graph import Node
from ..symbol import Symbol


class Loss(NamedTuple):
    """A loss layer. `label` names the variable whose values it takes as class numbers, if there is one."""

    averaged: bool
    label: str | None


def _source(node: Node, position: int) -> Node:
    """Return the node that made the values of an input."""
    node = node.inputs[position].node
    while node.operation is not None and node.operation.op.keeps_values:
        node = node.inputs[0].node
    return node


def find_losses(symbol: Symbol) -> list[Loss]:
    """Return the loss layers of a symbol. One is `averaged` if its gradient is a mean over the batch, not a sum."""
    losses = []
    for node in symbol.graph.nodes:
        operation = node.operation
        if operation is not None and operation.op.loss and operation.op.differentiable:
            averaged = getattr(operation.attrs, "normalization", "null") != "null"
            if len(node.inputs) == 1 and (inner := _source(node, 0).operation) is not None and inner.op.averages:
                averaged = averaged or inner.attrs.axis in (None, ())
            label = _source(node, 1) if operation.op.classes else node
            losses.append(Loss(averaged, None if label.operation else label.name))
    return losses
