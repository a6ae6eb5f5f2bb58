"""Operators that make an array larger by repeating or padding it."""

from typing import Literal

import jax.numpy as jnp
from jax import Array

from .core.attributes import Axes, Shape
from .core.registry import operator
from .core.rules import like, normalize_axis


def _stretched(data: Array, axes: Shape, sizes: Shape) -> Array:
    """Broadcast each of `axes` to its size."""
    if len(axes) != len(sizes):
        raise ValueError(f"it needs one size for each of the axes {axes}, but got {sizes}")
    shape = list(data.shape)
    for axis, size in zip(axes, sizes):
        if data.shape[normalize_axis(axis, data.ndim)] not in (1, size) or size < 0:
            raise ValueError(f"axis {axis} has size {data.shape[axis]}, which cannot be broadcast to {size}")
        shape[axis] = size
    return jnp.broadcast_to(data, shape)


@operator("broadcast_to")
def broadcast_to(data: Array, *, shape: Shape = ()) -> Array:
    """Repeat the axes of size 1 to fill `shape`, in which 0 keeps an axis as it is."""
    if len(shape) != data.ndim:
        raise ValueError(f"the shape {shape} must have as many axes as the input")
    return _stretched(data, tuple(range(data.ndim)), tuple(new or old for new, old in zip(shape, data.shape)))


@operator("broadcast_axis", "broadcast_axes")
def broadcast_axis(data: Array, *, axis: Shape = (), size: Shape = ()) -> Array:
    """Repeat each axis in `axis`, which has size 1, to the matching `size`."""
    return _stretched(data, axis, size)


@operator("broadcast_like", loose=("rhs",))
def broadcast_like(lhs: Array, rhs: Array, *, lhs_axes: Axes = None, rhs_axes: Axes = None) -> Array:
    """Broadcast `lhs` to the shape of `rhs`, or only its `lhs_axes` to the sizes of the `rhs_axes`."""
    if lhs_axes is None and rhs_axes is None:
        return broadcast_to(lhs, shape=rhs.shape)
    if not lhs_axes or not rhs_axes:
        raise ValueError("lhs_axes and rhs_axes must both name axes, or both be None")
    return _stretched(lhs, lhs_axes, tuple(rhs.shape[normalize_axis(axis, rhs.ndim)] for axis in rhs_axes))


@operator("tile")
def tile(data: Array, *, reps: Shape) -> Array:
    """Lay copies of the whole array side by side, `reps` of them along each of the last axes."""
    if any(count < 0 for count in reps):
        raise ValueError(f"reps must not be negative, but it is {reps}")
    return jnp.tile(data, reps)


@operator("repeat")
def repeat(data: Array, *, repeats: int, axis: int | None = None) -> Array:
    """Repeat each element `repeats` times along `axis`, or in the flattened array."""
    if repeats < 0:
        raise ValueError(f"repeats must not be negative, but it is {repeats}")
    return jnp.repeat(data, repeats, None if axis is None else normalize_axis(axis, data.ndim))


@operator("Pad", "pad", names_input=True)
def pad(
    data: Array, *, mode: Literal["constant", "edge", "reflect"], pad_width: Shape, constant_value: float = 0.0
) -> Array:
    """Extend the axes with a constant, the edge values or a mirror image. `pad_width` has two widths for each axis."""
    if len(pad_width) != 2 * data.ndim or min(pad_width) < 0:
        raise ValueError(f"pad_width must hold {2 * data.ndim} widths, none negative, but it is {pad_width}")
    widths = list(zip(pad_width[::2], pad_width[1::2]))
    if mode == "constant":
        return jnp.pad(data, widths, constant_values=like(constant_value, data))
    if mode == "reflect" and any(max(pair) >= size for pair, size in zip(widths, data.shape)):
        raise ValueError(f"a mirror image must be narrower than its axis, but pad_width is {pad_width}")
    return jnp.pad(data, widths, mode)
