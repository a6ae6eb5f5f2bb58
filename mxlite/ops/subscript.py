"""The operators behind `x[key]` and `x[key] = value`. Positions vary between calls without a compile."""

from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from .core.attributes import DType, Scalar, Scalars, Shape
from .core.registry import operator

# In a pattern, the place of an index array. Its other items are None, "..." and the (start, stop, step) of a slice.
INDEX_ARRAY = "array"


def _window(starts: Any, counts: Shape, steps: Shape) -> tuple[list[Array], list[int], tuple[slice, ...]]:
    """Return the corner and size of the block that holds a selection, and the strides that pick from it."""
    corner = [jnp.asarray(starts[axis]).astype("int64") for axis in range(len(counts))]
    sizes = [(count - 1) * abs(step) + 1 if count else 0 for count, step in zip(counts, steps)]
    return corner, sizes, tuple(slice(None, None, step) for step in steps)


def _fitted(value: Array, shape: Shape, dtype: Any) -> Array:
    """Broadcast an assigned value, dropping leading axes of length 1 as NumPy does."""
    while value.ndim > len(shape) and value.shape[0] == 1:
        value = value[0]
    if value.ndim > len(shape) or any(a not in (1, b) for a, b in zip(value.shape[::-1], shape[::-1])):
        raise ValueError(f"a value of shape {value.shape} cannot be assigned to a selection of shape {shape}")
    return jnp.broadcast_to(value.astype(dtype), shape)


@operator("_strided", numpy=True)
def strided(data: Array, *, starts: Scalars, counts: Shape, steps: Shape, shape: Shape) -> Array:
    """Take `counts` elements of each axis, `steps` apart, whose lowest positions are `starts`; reshape to `shape`."""
    corner, sizes, strides = _window(starts, counts, steps)
    return lax.dynamic_slice(data, corner, sizes, allow_negative_indices=False)[strides].reshape(shape)


@operator("_strided_assign", numpy=True, replaces_part=True)
def strided_assign(data: Array, value: Array, *, starts: Scalars, counts: Shape, steps: Shape, shape: Shape) -> Array:
    """Return `data` with `value` in the place that `_strided` selects."""
    corner, sizes, strides = _window(starts, counts, steps)
    block = _fitted(value, shape, data.dtype).reshape(counts)
    if any(step != 1 for step in steps):
        block = lax.dynamic_slice(data, corner, sizes).at[strides].set(block)
    return lax.dynamic_update_slice(data, block, corner, allow_negative_indices=False)


def _key(pattern: tuple[Any, ...], indices: tuple[Array, ...]) -> tuple[Any, ...]:
    if any(index.dtype == bool for index in indices):
        raise ValueError(
            "a boolean mask gives a shape that depends on the values, which a graph cannot hold: use where"
        )
    arrays = (index.astype("int64") for index in indices)
    return tuple(
        next(arrays) if item == INDEX_ARRAY else ... if item == "..." else slice(*item) if type(item) is tuple else item
        for item in pattern
    )


@operator("_subscript", numpy=True)
def subscript(data: Array, *indices: Array, pattern: Any) -> Array:
    """Index as NumPy does, with `indices` in the places that `pattern` marks.

    Arrays refuse a position out of range before this runs. In a graph it gives NaN.
    """
    return data.at[_key(pattern, indices)].get(mode="fill")


@operator("_subscript_assign", numpy=True, replaces_part=True)
def subscript_assign(data: Array, value: Array, *indices: Array, pattern: Any) -> Array:
    """Return `data` with `value` in the places that `_subscript` selects."""
    place = data.at[_key(pattern, indices)]
    return place.set(_fitted(value, place.get(mode="clip").shape, data.dtype), mode="drop")


@operator("_view", numpy=True)
def view(data: Array, *, shape: Shape) -> Array:
    """Give the elements another shape, taken literally."""
    return data.reshape(shape)


@operator("_constant", numpy=True, differentiable=False)
def constant(*, value: Scalar, shape: Shape, dtype: DType) -> Array:
    """Fill `shape` with one number."""
    number = jnp.asarray(value)
    return jnp.full(shape, (number.astype("int64") if jnp.issubdtype(dtype, jnp.integer) else number).astype(dtype))
