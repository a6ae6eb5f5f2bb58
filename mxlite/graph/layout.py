"""Keeping feature maps with their channels last from one layer to the next, which is how a CPU computes them fastest.

Convolutions start it. An operator with a rule here carries it on, and any other gets its inputs back in MXNet's order.
"""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import jax.numpy as jnp

from ..ops import Operation, binary, unary

_LAST = {3: "NWC", 4: "NHWC", 5: "NDHWC"}


class ChannelsLast:
    """A value of shape (batch, channels, ...), held as `array` of shape (batch, ..., channels)."""

    def __init__(self, array: Any) -> None:
        self.array = array
        self.ndim: int = array.ndim
        self.dtype = array.dtype

    @functools.cached_property
    def restored(self) -> Any:
        return jnp.moveaxis(self.array, -1, 1)


def restored(value: Any) -> Any:
    """Return a value in MXNet's order of axes."""
    return value.restored if isinstance(value, ChannelsLast) else value


def _moved(value: Any) -> Any:
    return value.array if isinstance(value, ChannelsLast) else jnp.moveaxis(value, 1, -1)


# The operation and the inputs that give the first output with its channels last.
Rewritten = tuple[Operation, list[Any]] | None


def _with_layout(moves: int, operation: Operation, inputs: Sequence[Any]) -> Rewritten:
    ndim, layout = inputs[0].ndim, operation.attrs.layout
    if ndim not in _LAST or layout not in (None, "NC" + _LAST[ndim][1:-1]) or inputs[moves - 1].ndim != ndim:
        return None
    return operation.replace(layout=_LAST[ndim]), [*map(_moved, inputs[:moves]), *map(restored, inputs[moves:])]


def _batch_norm(operation: Operation, inputs: Sequence[Any]) -> Rewritten:
    if operation.attrs.axis != 1:
        return None
    return operation.replace(axis=-1), [_moved(inputs[0]), *map(restored, inputs[1:])]


def _elementwise(operation: Operation, inputs: Sequence[Any]) -> Rewritten:
    return (operation, list(map(_moved, inputs))) if len({value.ndim for value in inputs}) == 1 else None


def _concat(operation: Operation, inputs: Sequence[Any]) -> Rewritten:
    return _elementwise(operation.replace(dim=-1), inputs) if operation.attrs.dim == 1 else None


def _dropout(operation: Operation, inputs: Sequence[Any]) -> Rewritten:
    return None if operation.attrs.axes else _elementwise(operation, inputs)


def _leaky_relu(operation: Operation, inputs: Sequence[Any]) -> Rewritten:
    data, *slopes = inputs
    per_channel = [slope.reshape(1, -1, *[1] * (data.ndim - 2)) if slope.ndim == 1 else slope for slope in slopes]
    return _elementwise(operation, [data, *per_channel])


_STARTERS = ("Convolution", "Convolution_v1", "Deconvolution")
_RULES: dict[str, Callable[[Operation, Sequence[Any]], Rewritten]] = {
    **dict.fromkeys(_STARTERS, functools.partial(_with_layout, 2)),
    **dict.fromkeys(("Activation", "BlockGrad", "Cast", "_copy"), _elementwise),
    "BatchNorm": _batch_norm,
    "_contrib_BatchNormWithReLU": _batch_norm,
    "Concat": _concat,
    "Dropout": _dropout,
    "LeakyReLU": _leaky_relu,
    "Pooling": functools.partial(_with_layout, 1),
}


def rewritten(operation: Operation, inputs: Sequence[Any]) -> Rewritten:
    """Return the channels-last form of a call, or None if it has none or there is no reason to use it."""
    op = operation.op
    if op.name not in _STARTERS and not any(isinstance(value, ChannelsLast) for value in inputs):
        return None
    rule = _elementwise if inspect.getmodule(op.function) in (binary, unary) else _RULES.get(op.name)
    return rule(operation, inputs) if rule else None
