"""Rules and helpers that the neural-network layers share."""

from collections.abc import Callable
from typing import Literal

import numpy as np
from jax import Array

from ...base import FLOAT32, is_float
from .attributes import Attrs, Shape
from .operation import merge_shapes
from .registry import Classes, DTypes, Names, Shapes

Layout = Literal["NCW", "NCHW", "NCDHW", "NWC", "NHWC", "NDHWC"] | None


def with_optional_bias(attrs: Attrs) -> Names:
    """The inputs of a layer with a weight and a `no_bias` attribute."""
    return ("data", "weight") if attrs.no_bias else ("data", "weight", "bias")


def keeps_batch(attrs: Attrs, inputs: Shapes, outputs: Shapes) -> tuple[Shapes, Shapes]:
    """The rule of layers whose output has the length of their data, so that a batch size also flows backwards."""
    data, output = inputs[0], outputs[0]
    if data and output and not data[0]:
        data = (output[0], *data[1:])
    return [data, *inputs[1:]], outputs


def proposes(usual: Callable[[Attrs, Shape], Shape]) -> Callable[[Attrs, Shapes, Shapes], tuple[Shapes, Shapes]]:
    """Return the rule of a layer that keeps its data's shape, and whose second input may have one of several.

    That input gets the shape `usual(attrs, data)` unless it has its own, which the body then checks.
    """

    def rule(attrs: Attrs, inputs: Shapes, outputs: Shapes) -> tuple[Shapes, Shapes]:
        data = merge_shapes(inputs[0], outputs[0])
        others = list(inputs[1:])
        if data and others and (others[0] is None or 0 in others[0]):
            proposed = usual(attrs, data)
            if others[0] is None or len(others[0]) == len(proposed):
                others[0] = merge_shapes(others[0], proposed)
        return [data, *others], [data, *outputs[1:]]

    return rule


def follows_data(attrs: Attrs, inputs: DTypes, outputs: DTypes) -> tuple[DTypes, DTypes]:
    """The dtype rule of layers whose labels or lengths may have any dtype, and otherwise take that of the data."""
    data = outputs[0] if inputs[0] is None else inputs[0]
    return [data if dtype is None else dtype for dtype in inputs], [data] * len(outputs)


def along_last_axis(attrs: Attrs, data: Shape, label: Shape) -> Classes:
    """The `classes` rule of a loss whose data has a score for each class along its last axis."""
    return Classes(data[-1])


def wide(dtype: np.dtype) -> np.dtype:
    """Return the dtype in which to accumulate: float32 for 16-bit floats."""
    return FLOAT32 if is_float(dtype) and dtype.itemsize < 4 else dtype


def widened(data: Array) -> Array:
    """Return floating-point data in the dtype in which to accumulate."""
    if not is_float(data.dtype):
        raise ValueError(f"data must have a floating-point dtype, not {data.dtype}. Convert it with astype()")
    return data.astype(wide(data.dtype))


def along(vector: Array, axis: int, ndim: int) -> Array:
    """Reshape a vector so that it broadcasts along one axis of an array of `ndim` dimensions."""
    return vector.reshape([-1 if i == axis % ndim else 1 for i in range(ndim)])


def check_rank(data: Shape, least: int, axes: str) -> None:
    """Check that the data has `least` dimensions or more. `axes` describes them for the message."""
    if len(data) < least:
        raise ValueError(f"data must have at least {least} dimensions {axes}, but has shape {data}")


def channel_axis(layout: Layout, data: Shape, spatial: int) -> int:
    """Return the position of the channels in data with `spatial` dimensions besides batch and channels."""
    if not 1 <= spatial <= 3:
        raise ValueError(f"it works over 1, 2 or 3 spatial dimensions, not {spatial}: check the kernel and the data")
    if layout and len(layout) != spatial + 2:
        raise ValueError(f"the layout {layout} does not have {spatial} spatial dimensions")
    if len(data) != spatial + 2:
        expected = layout or "NC" + "DHW"[-spatial:]
        raise ValueError(f"a {spatial}-D kernel needs data of {spatial + 2} dimensions ({expected}), not shape {data}")
    return layout.index("C") if layout else 1


def per_axis(name: str, values: Shape, spatial: int, least: int) -> Shape:
    """Return a window attribute with a value for each spatial axis. Its smallest value is also its default."""
    if values and (len(values) != spatial or min(values) < least):
        raise ValueError(f"{name} must be {spatial} integers of at least {least}, one for each axis, not {values}")
    return values or (least,) * spatial
