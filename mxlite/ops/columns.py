"""Sliding windows as the columns of a matrix, and back."""

import itertools
import math

import jax
import jax.numpy as jnp
from jax import Array, lax

from .core.attributes import Shape
from .core.layer_rules import per_axis
from .core.registry import operator


@operator("im2col")
def im2col(data: Array, *, kernel: Shape, stride: Shape = (), dilate: Shape = (), pad: Shape = ()) -> Array:
    """Lay out the windows of a convolution in an array of shape (batch, channels * kernel size, windows)."""
    spatial = len(kernel)
    if not kernel or min(kernel) < 1 or data.ndim != spatial + 2:
        raise ValueError(f"the kernel {kernel} needs a positive size for each axis of {data.shape[2:]}")
    stride, dilate = per_axis("stride", stride, spatial, 1), per_axis("dilate", dilate, spatial, 1)
    padded = jnp.pad(data, [(margin, margin) for margin in (0, 0, *per_axis("pad", pad, spatial, 0))])
    rooms = [length - step * (size - 1) for length, size, step in zip(padded.shape[2:], kernel, dilate)]
    if min(rooms) < 1:
        raise ValueError(f"the kernel {kernel}, dilated by {dilate}, is larger than the padded data")
    taps = []
    for corner in itertools.product(*(range(0, size * step, step) for size, step in zip(kernel, dilate))):
        stops = [start + room for start, room in zip(corner, rooms)]
        taps.append(lax.slice(padded, (0, 0, *corner), (*data.shape[:2], *stops), (1, 1, *stride)))
    return jnp.stack(taps, 2).reshape(len(data), data.shape[1] * len(taps), -1)


@operator("col2im")
def col2im(
    data: Array, *, output_size: Shape, kernel: Shape, stride: Shape = (), dilate: Shape = (), pad: Shape = ()
) -> Array:
    """Put the columns of `im2col` back into maps of `output_size`, adding where windows overlap."""
    if data.ndim != 3 or data.shape[1] % math.prod(kernel):
        raise ValueError(f"data must have the shape (batch, channels * {math.prod(kernel)}, windows)")
    maps = jnp.zeros((len(data), data.shape[1] // math.prod(kernel), *output_size), data.dtype)
    columns, add_up = jax.vjp(lambda x: im2col(x, kernel=kernel, stride=stride, dilate=dilate, pad=pad), maps)
    if columns.shape != data.shape:
        raise ValueError(f"maps of size {output_size} have {columns.shape[2]} windows, not {data.shape[2]}")
    return add_up(data)[0]
