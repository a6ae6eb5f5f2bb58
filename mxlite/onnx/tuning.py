"""Other formulas for what ONNX Runtime computes slowly or roughly on a CPU. Exported files keep the plain ones."""

import collections
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from .writing.model import calls_of
from .writing.tensor import Call, Tensor, op, padded, reduce

# Convolutions and pooling keep channels in blocks of up to this many, if there is a whole number of blocks.
_BLOCK = 16
# What keeps the blocks between a convolution and its pooling. Each input but the first has a value for each channel.
_BETWEEN = ("Relu", "Tanh", "BatchNormalization")

# The kinds of the calls that read each tensor.
_Readers = Mapping[Tensor | None, list[str]]


def tune(outputs: Sequence[Tensor]) -> None:
    """Change, in place, how some of the values that lead to these outputs are computed."""
    calls = calls_of(outputs)
    readers: dict[Tensor | None, list[str]] = collections.defaultdict(list, {item: ["output"] for item in outputs})
    for call in calls:
        for item in call.inputs:
            readers[item] += [call.kind] * (call.kind != "Shape")
    for call in calls:
        if call.kind in _FORMULAS and (better := _FORMULAS[call.kind](call, readers, *call.inputs)) is not None:
            call.outputs[0].call = better.call
            better.call.outputs = call.outputs


def _sigmoid(call: Call, readers: _Readers, data: Tensor) -> Tensor | None:
    """Its own is only within 1e-7, and so 0 for a small probability. That will do for a gate."""
    return None if set(readers[call.outputs[0]]) <= {"Mul", "Sub"} else op("Reciprocal", op("Exp", -data) + 1)


def _softmax(call: Call, readers: _Readers, data: Tensor) -> Tensor | None:
    """It would move the axis to the end and back, and take one short row at a time."""
    if (axis := call.attributes["axis"] % data.ndim) == data.ndim - 1:
        return None
    powers = op("Exp", data - reduce("Max", data, [axis]))
    return powers / reduce("Sum", powers, [axis])


def _pooling(call: Call, readers: _Readers, data: Tensor) -> Tensor | None:
    """Outside the blocks it takes longer than the convolution, so that gets more filters, whose results are dropped."""
    channels, chain = data.shape[1], [call]
    if data.ndim != 4 or isinstance(channels, Tensor) or not channels % _BLOCK:
        return None
    while chain[-1].kind != "Conv":
        source = chain[-1].inputs[0]
        if source is None or source.call is None or source.call.kind not in (*_BETWEEN, "Conv") or readers[source][1:]:
            return None
        chain.append(source.call)
    if chain[-1].attributes["group"] != 1:
        return None
    output: Any = chain[-1].inputs[0]
    for link in reversed(chain):
        extra = [-channels % _BLOCK, 0, 0, 0]
        weights = (padded(item, [0] * item.ndim, extra[: item.ndim]) for item in link.inputs[1:] if item is not None)
        output = op(link.kind, output, *weights, **link.attributes)
    return output.cut(1, 0, channels)


_FORMULAS: dict[str, Callable[..., Any]] = {
    "Sigmoid": _sigmoid,
    "Softmax": _softmax,
    "MaxPool": _pooling,
    "AveragePool": _pooling,
}
