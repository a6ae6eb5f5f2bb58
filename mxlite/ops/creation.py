"""Operators that make an array from attributes, or from another array's shape."""

import functools
import math

import jax.numpy as jnp
from jax import Array

from ..base import DTYPE_BY_CODE, FLOAT32
from .casting import convert
from .core.attributes import DType, Scalar, Shape
from .core.registry import operator
from .core.rules import normalize_axis, same_shape

_creates = functools.partial(operator, differentiable=False)


@_creates("_full")
def full(*, shape: Shape = (), dtype: DType = "float32", value: Scalar) -> Array:
    """Make an array filled with `value`."""
    if any(size < 0 for size in shape):
        raise ValueError(f"the shape {shape} has a negative size")
    return jnp.full(shape, convert(jnp.asarray(value), dtype))


@_creates("_zeros")
def zeros(*, shape: Shape = (), dtype: DType = "float32") -> Array:
    """Make an array of zeros."""
    return full(shape=shape, dtype=dtype, value=0)


@_creates("_zeros_without_dtype")
def zeros_without_dtype(*, shape: Shape = (), dtype: int = -1) -> Array:
    """Make an array of zeros. `dtype` is the number of a dtype in MXNet's files, or -1 for float32."""
    if dtype != -1 and dtype not in DTYPE_BY_CODE:
        raise ValueError(f"{dtype} is not the number of a dtype")
    return full(shape=shape, dtype=DTYPE_BY_CODE.get(dtype, FLOAT32), value=0)


@_creates("_ones")
def ones(*, shape: Shape = (), dtype: DType = "float32") -> Array:
    """Make an array of ones."""
    return full(shape=shape, dtype=dtype, value=1)


@_creates("zeros_like", shapes=same_shape)
def zeros_like(data: Array) -> Array:
    """Make zeros with the shape and dtype of `data`."""
    return jnp.zeros_like(data)


@_creates("ones_like", shapes=same_shape)
def ones_like(data: Array) -> Array:
    """Make ones with the shape and dtype of `data`."""
    return jnp.ones_like(data)


@_creates("_eye")
def eye(*, N: int, M: int = 0, k: int = 0, dtype: DType = "float32") -> Array:
    """Make `N` rows and `M` columns (0 means `N`) of zeros, with ones on the diagonal `k` above the main one."""
    return jnp.eye(N, M or N, k, dtype)


def progression(size: int, start: float, step: float, repeat: int, dtype: DType) -> Array:
    """Return `size` elements from `start` on, `step` apart, each `repeat` times."""
    if repeat < 1:
        raise ValueError(f"repeat must be at least 1, not {repeat}")
    if jnp.issubdtype(dtype, jnp.integer):
        start, step = int(start), int(step)
    return (start + step * (jnp.arange(size, dtype="int64") // repeat)).astype(dtype)


@_creates("_arange")
def arange(
    *,
    start: float,
    stop: float | None = None,
    step: float = 1.0,
    repeat: int = 1,
    infer_range: bool = False,
    dtype: DType = "float32",
    shape: Shape | None = None,
) -> Array:
    """Count from `start` up to but not including `stop`, or from 0 to `start`, giving each value `repeat` times.

    With `infer_range` and no `stop`, count from `start` until `shape` is full, which a graph infers.
    """
    if stop is None:
        if infer_range:
            if shape is None:
                raise ValueError("infer_range=True needs a graph to infer from: give stop")
            return progression(math.prod(shape), start, step, repeat, dtype).reshape(shape)
        start, stop = 0.0, start
    if step == 0 or not 0 <= (stop - start) / step < math.inf:
        raise ValueError(f"steps of {step:g} do not lead from {start:g} to {stop:g}")
    return progression(math.ceil((stop - start) / step) * repeat, start, step, repeat, dtype)


@_creates("_contrib_arange_like")
def arange_like(
    data: Array, *, start: float = 0.0, step: float = 1.0, repeat: int = 1, axis: int | None = None
) -> Array:
    """Count from `start`, filling the shape of `data`, or a vector as long as its `axis`."""
    shape = data.shape if axis is None else (data.shape[normalize_axis(axis, data.ndim)],)
    return progression(math.prod(shape), start, step, repeat, data.dtype).reshape(shape)


@_creates("_linspace")
def linspace(*, start: float, stop: float, num: int, endpoint: bool = True, dtype: DType = "float32") -> Array:
    """Make `num` evenly spaced values from `start` to `stop`, which is the last of them if `endpoint`."""
    if num < 0:
        raise ValueError(f"num must not be negative, but it is {num}")
    step = (stop - start) / max(num - endpoint, 1)
    return convert(start + step * jnp.arange(num, dtype="float64"), dtype)
