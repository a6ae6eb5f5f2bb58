"""The rules by which operators work on feature maps that have their channels last.

A rule takes an operation and its inputs, of which some may be `ChannelsLast`. It returns the operation and the inputs
that give the first output with its channels last, or None.
"""

import functools
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp

from .operation import Operation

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


Rewritten = tuple[Operation, list[Any]] | None


def _with_layout(moves: int, operation: Operation, inputs: Sequence[Any]) -> Rewritten:
    ndim, layout = inputs[0].ndim, operation.attrs.layout
    if ndim not in _LAST or layout not in (None, "NC" + _LAST[ndim][1:-1]) or inputs[moves - 1].ndim != ndim:
        return None
    return operation.replace(layout=_LAST[ndim]), [*map(_moved, inputs[:moves]), *map(restored, inputs[moves:])]


# The rules of operators with a `layout`, which applies to the data alone, or to the filters too.
by_layout, with_filters = functools.partial(_with_layout, 1), functools.partial(_with_layout, 2)


def along_axis(operation: Operation, inputs: Sequence[Any]) -> Rewritten:
    """The rule of an operator whose `axis` is that of the channels."""
    if operation.attrs.axis != 1:
        return None
    return operation.replace(axis=-1), [_moved(inputs[0]), *map(restored, inputs[1:])]


def each_element(operation: Operation, inputs: Sequence[Any]) -> Rewritten:
    """The rule of an operator to which the order of the axes means nothing."""
    return (operation, list(map(_moved, inputs))) if len({value.ndim for value in inputs}) == 1 else None


def along_dim(operation: Operation, inputs: Sequence[Any]) -> Rewritten:
    """The rule of an operator that joins its inputs along `dim`."""
    return each_element(operation.replace(dim=-1), inputs) if operation.attrs.dim == 1 else None


def with_slopes(operation: Operation, inputs: Sequence[Any]) -> Rewritten:
    """The rule of an elementwise operator whose further inputs may have an entry for each channel."""
    if operation.attrs.act_type == "rrelu":
        return None  # its draws would fall on other elements
    data, *slopes = inputs
    per_channel = [slope.reshape(1, -1, *[1] * (data.ndim - 2)) if slope.ndim == 1 else slope for slope in slopes]
    return each_element(operation, [data, *per_channel])
