"""What a symbol's loss layers say about its labels and its gradients."""

import json
import math
from typing import Any, NamedTuple

from ..base import Shape
from ..symbol import Symbol

_CLASSIFIERS = ("SoftmaxOutput", "Softmax", "SVMOutput")
_OBJECTIVES = ("MakeLoss", "make_loss")
_LOSSES = (*_CLASSIFIERS, *_OBJECTIVES, "LinearRegressionOutput", "LogisticRegressionOutput", "MAERegressionOutput")
_KEEPING_VALUES = ("Reshape", "reshape", "Flatten", "flatten", "transpose", "SwapAxis", "expand_dims", "squeeze")
_TRUE = ("True", "true", "1")


class Loss(NamedTuple):
    """A loss layer. `label` names the variable whose values it takes as class numbers, if there is one."""

    name: str
    attrs: dict[str, str]
    averaged: bool
    label: str | None

    @property
    def ignored(self) -> float | None:
        """The label that stands for no class."""
        return float(self.attrs.get("ignore_label", -1)) if self.attrs.get("use_ignore") in _TRUE else None

    def count_classes(self, output: Shape, label: Shape) -> int | None:
        """Return the number of classes, or None if the label holds probabilities."""
        if math.prod(label) == math.prod(output):
            return None
        if self.attrs.get("multi_output") in _TRUE:
            return output[1]
        return math.prod(output) // math.prod(label)


def find_losses(symbol: Symbol) -> list[Loss]:
    """Return the loss layers of a symbol. One is `averaged` if its gradient is a mean over the batch, not a sum."""
    nodes = json.loads(symbol.tojson())["nodes"]

    def source(node: dict[str, Any], position: int) -> dict[str, Any]:
        node = nodes[node["inputs"][position][0]]
        while node["op"] in _KEEPING_VALUES:
            node = nodes[node["inputs"][0][0]]
        return node

    losses = []
    for node in nodes:
        if node["op"] in _LOSSES:
            attrs = node.get("attrs", {})
            averaged = attrs.get("normalization", "null") != "null"
            if node["op"] in _OBJECTIVES and (inner := source(node, 0))["op"] == "mean":
                averaged = averaged or inner.get("attrs", {}).get("axis", "None") in ("None", "()", "[]")
            label = source(node, 1) if node["op"] in _CLASSIFIERS else {"op": None}
            losses.append(Loss(node["name"], attrs, averaged, label["name"] if label["op"] == "null" else None))
    return losses
