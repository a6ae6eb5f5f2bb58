"""Operators that combine the elements along some axes."""

import functools
import math
from collections.abc import Callable
from typing import Any, Literal

import jax
import jax.numpy as jnp
from jax import Array, lax

from ..base import is_float
from . import cpu
from .casting import convert, in_float
from .core.attributes import Axes, DType, Shape
from .core.registry import operator
from .core.rules import normalize_axis
from .cpu.reductions import first_largest
from .unary import absolute

# Takes an array and the axes to remove.
Reducer = Callable[[Array, Shape], Array]


def distinct_axes(axes: Shape, ndim: int) -> Shape:
    """Return possibly negative axes as positions, checking that each exists and is named once."""
    positions = tuple(normalize_axis(axis, ndim) for axis in axes)
    if len(set(positions)) != len(positions):
        raise ValueError(f"the axes {axes} name one axis twice")
    return positions


def _reduce(reducer: Reducer, data: Array, axis: Axes, keepdims: bool, exclude: bool = False) -> Array:
    """Reduce over `axis`, or over the other axes. In MXNet, naming no axis means all of them either way."""
    named = distinct_axes(axis or (), data.ndim)
    axes = tuple(at for at in range(data.ndim) if not named or (at in named) != exclude)
    result = reducer(data, axes).astype(data.dtype)
    return jnp.expand_dims(result, axes) if keepdims else result


def _mean(data: Array, axes: Shape) -> Array:
    if is_float(data.dtype):
        return jnp.mean(data, axes)
    return lax.div(jnp.sum(data, axes, "int64"), jnp.int64(math.prod(data.shape[axis] for axis in axes)))


@functools.partial(jax.custom_jvp, nondiff_argnums=(0, 2))
def extreme(reducer: Reducer, data: Array, axes: Shape) -> Array:
    """Take a maximum or a minimum whose gradient goes in full to every tie."""
    return reducer(data, axes)


@extreme.defjvp
def _credit_every_tie(reducer: Reducer, axes: Shape, primals: Any, tangents: Any) -> tuple[Array, Array]:
    (data,), (tangent,) = primals, tangents
    result = extreme(reducer, data, axes)
    return result, jnp.sum(jnp.where(data == jnp.expand_dims(result, axes), tangent, 0), axes)


_REDUCERS: dict[str, tuple[Reducer, str]] = {
    "sum sum_axis": (jnp.sum, "Add the elements"),
    "mean": (_mean, "Average the elements"),
    "prod": (jnp.prod, "Multiply the elements"),
    "nansum": (jnp.nansum, "Add the elements that are not NaN"),
    "nanprod": (jnp.nanprod, "Multiply the elements that are not NaN"),
    "max max_axis": (functools.partial(extreme, jnp.max), "Take the largest element"),
    "min min_axis": (functools.partial(extreme, jnp.min), "Take the smallest element"),
    "_square_sum": (lambda data, axes: jnp.sum(jnp.square(data), axes), "Add the squares of the elements"),
}


def _register(names: str, reducer: Reducer, action: str) -> None:
    def body(data: Array, *, axis: Axes = None, keepdims: bool = False, exclude: bool = False) -> Array:
        return _reduce(reducer, data, axis, keepdims, exclude)

    body.__doc__ = f"{action} along `axis`, along the other axes if `exclude`, or by default along all."
    operator(*names.split(), averages=reducer is _mean)(body)


for _names, _row in _REDUCERS.items():
    _register(_names, *_row)


@operator("norm")
def norm(
    data: Array, *, ord: Literal[1, 2] = 2, axis: Axes = None, out_dtype: DType | None = None, keepdims: bool = False
) -> Array:
    """Compute the L1 or L2 norm of the elements along `axis`, or of all of them."""

    def reducer(array: Array, axes: Shape) -> Array:
        return jnp.sum(absolute(array), axes) if ord == 1 else jnp.sqrt(jnp.sum(jnp.square(array), axes))

    if out_dtype is not None and is_float(out_dtype):
        data = data.astype(jnp.promote_types(data.dtype, out_dtype))
    result = in_float(lambda array: _reduce(reducer, array, axis, keepdims), data)
    return result if out_dtype is None else convert(result, out_dtype)


@operator("moments", outputs=2)
def moments(data: Array, *, axes: Axes = None, keepdims: bool = False) -> tuple[Array, Array]:
    """Compute the mean and the biased variance along `axes`, or of all elements."""
    return _reduce(_mean, data, axes, keepdims), _reduce(jnp.var, data, axes, keepdims)


@operator("_np_cumsum", "cumsum")
def cumsum(a: Array, *, axis: int | None = None, dtype: DType | None = None) -> Array:
    """Compute running sums along `axis`, or over the flattened array."""
    if dtype is not None:
        a = convert(a, dtype)
    elif a.dtype == bool:
        a = a.astype("int64")
    return lax.cumsum(a.ravel()) if axis is None else lax.cumsum(a, normalize_axis(axis, a.ndim))


@operator("argmax", differentiable=False)
def argmax(data: Array, *, axis: int | None = None, keepdims: bool = False) -> Array:
    """Find the position of the first largest element along `axis`, or in the flattened array, in `data`'s dtype."""
    if axis is not None and cpu.serves(data):
        positions = first_largest(lax.stop_gradient(data), normalize_axis(axis, data.ndim))
        return (positions if keepdims else positions.squeeze(axis)).astype(data.dtype)
    return jnp.argmax(lax.stop_gradient(data), axis, keepdims=keepdims).astype(data.dtype)


@operator("argmin", differentiable=False)
def argmin(data: Array, *, axis: int | None = None, keepdims: bool = False) -> Array:
    """Find the position of the first smallest element along `axis`, or in the flattened array, in `data`'s dtype."""
    return jnp.argmin(lax.stop_gradient(data), axis, keepdims=keepdims).astype(data.dtype)


@operator("argmax_channel", differentiable=False)
def argmax_channel(data: Array) -> Array:
    """Find the position of the first largest element along axis 1."""
    return argmax(data, axis=1)
