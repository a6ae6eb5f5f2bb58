"""What a symbol's loss layers say about its labels and its gradients."""

import math
from typing import NamedTuple

from ..base import Shape
from ..graph import Node
from ..ops import Attrs
from ..symbol import Symbol


class Loss(NamedTuple):
    """A loss layer. `label` names the variable whose values it takes as class numbers, if there is one."""

    name: str
    attrs: Attrs
    averaged: bool
    label: str | None

    @property
    def ignored(self) -> float | None:
        """The label that stands for no class."""
        return self.attrs.ignore_label if getattr(self.attrs, "use_ignore", False) else None

    def count_classes(self, output: Shape, label: Shape) -> int | None:
        """Return the number of classes, or None if the label holds probabilities."""
        if math.prod(label) == math.prod(output):
            return None
        return output[1] if getattr(self.attrs, "multi_output", False) else math.prod(output) // math.prod(label)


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
            label = _source(node, 1) if operation.op.classifies else node
            losses.append(Loss(node.name, operation.attrs, averaged, None if label.operation else label.name))
    return losses
