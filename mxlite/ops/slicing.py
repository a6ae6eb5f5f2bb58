"""Operators that read or replace a part of an array that their attributes fix."""

import itertools

import jax.numpy as jnp
from jax import Array, lax

from .core.attributes import Scalar, Shape
from .core.registry import operator
from .core.rules import keeps_shape, like, normalize_axis
from .reduction import distinct_axes

Bounds = tuple[int | None, ...]


def _slices(data: Array, begin: Bounds, end: Bounds, step: Bounds) -> tuple[slice, ...]:
    if len(begin) != len(end) or (step and len(step) != len(begin)) or len(begin) > data.ndim:
        raise ValueError(f"begin {begin}, end {end} and any step {step} need one length, of at most {data.ndim}")
    if 0 in step:
        raise ValueError(f"step must not hold 0, but it is {step}")
    return tuple(itertools.starmap(slice, itertools.zip_longest(begin, end, step)))


@operator("slice", "crop", clips=True)
def slice_block(data: Array, *, begin: Bounds, end: Bounds, step: Bounds = ()) -> Array:
    """Take `begin:end:step` of each of the first axes. None and negative numbers mean what they do in Python."""
    return data[_slices(data, begin, end, step)]


@operator("_slice_assign", "_crop_assign", shapes=keeps_shape, replaces_part=True)
def slice_assign(lhs: Array, rhs: Array, *, begin: Bounds, end: Bounds, step: Bounds = ()) -> Array:
    """Return `lhs` with `rhs` in the place that `slice` selects."""
    key = _slices(lhs, begin, end, step)
    if lhs[key].shape != rhs.shape:
        raise ValueError(f"rhs must have the shape of the slice, {lhs[key].shape}")
    return lhs.at[key].set(rhs)


@operator("_slice_assign_scalar", "_crop_assign_scalar", shapes=keeps_shape, replaces_part=True)
def slice_assign_scalar(data: Array, *, scalar: Scalar = 0, begin: Bounds, end: Bounds, step: Bounds = ()) -> Array:
    """Return `data` with `scalar` in the place that `slice` selects."""
    return data.at[_slices(data, begin, end, step)].set(like(scalar, data))


@operator("slice_axis", clips=True)
def slice_axis(data: Array, *, axis: int, begin: int, end: int | None) -> Array:
    """Take `begin:end` of one axis. Negative numbers count from its end, and an `end` of None is its size."""
    axis = normalize_axis(axis, data.ndim)
    size = data.shape[axis]
    start, stop = (size if bound is None else bound + size * (bound < 0) for bound in (begin, end))
    if not 0 <= start < stop <= size:
        raise ValueError(f"begin={begin} and end={end} must select a part of axis {axis}, which has size {size}")
    return lax.slice_in_dim(data, start, stop, axis=axis)


@operator("slice_like", loose=("shape_like",))
def slice_like(data: Array, shape_like: Array, *, axes: Shape = ()) -> Array:
    """Keep the start of `axes`, or of every axis, up to the size that it has in `shape_like`."""
    if not axes and data.ndim != shape_like.ndim:
        raise ValueError("without axes, both inputs need the same number of axes")
    shape = list(data.shape)
    for axis in [normalize_axis(axis, data.ndim) for axis in axes] or range(data.ndim):
        shape[axis] = shape_like.shape[normalize_axis(axis, shape_like.ndim)]
        if shape[axis] > data.shape[axis]:
            raise ValueError(f"shape_like is larger than data along axis {axis}")
    return lax.slice(data, [0] * data.ndim, shape)


@operator("Crop", loose=("arg1",))
def crop(*data: Array, offset: Shape = (0, 0), h_w: Shape = (0, 0), center_crop: bool = False) -> Array:
    """Cut a window of size `h_w`, or of a second input's size, out of images: at `offset`, or from the centre."""
    if len(data) not in (1, 2) or any(array.ndim != 4 for array in data):
        raise ValueError("it needs one or two inputs of shape (batch, channels, height, width)")
    images, window = data[0], data[1].shape[2:] if len(data) == 2 else h_w
    if len(window) != 2 or len(offset) != 2 or min(window) < 1:
        raise ValueError(f"h_w {h_w} and offset {offset} need two numbers each, and the window a positive size")
    room = [size - wanted for size, wanted in zip(images.shape[2:], window)]
    top, left = (room[0] // 2, room[1] // 2) if center_crop else offset
    if not (0 <= top <= room[0] and 0 <= left <= room[1]):
        raise ValueError(f"a window of size {window} at {(top, left)} does not fit in the images")
    return images[:, :, top : top + window[0], left : left + window[1]]


@operator("diag")
def diag(data: Array, *, k: int = 0, axis1: int = 0, axis2: int = 1) -> Array:
    """Take the diagonal `k` above the main one in the plane of two axes, or make a matrix with a vector there."""
    if data.ndim == 1:
        return jnp.diag(data, k)
    axis1, axis2 = distinct_axes((axis1, axis2), data.ndim)
    if not -data.shape[axis1] < k < data.shape[axis2]:
        raise ValueError(f"there is no diagonal {k} in the plane of axes {axis1} and {axis2}")
    return jnp.diagonal(data, k, axis1, axis2)
