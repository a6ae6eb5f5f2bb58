"""NumPy's ways to make an array. Those without inputs compute on the host, so `mx.np` can call them directly."""

import functools
import math

import jax.numpy as jnp
import numpy as np
from jax import Array

from ..core.attributes import DType, Scalar, Shape
from ..core.rules import same_shape
from ..creation import full
from .registration import np_operator

_creates = functools.partial(np_operator, differentiable=False)


@_creates("_npi_zeros")
def zeros(*, shape: Shape = (), dtype: DType = "float32") -> Array:
    """Make an array of zeros."""
    return full(shape=shape, dtype=dtype, value=0)


@_creates("_npi_ones")
def ones(*, shape: Shape = (), dtype: DType = "float32") -> Array:
    """Make an array of ones."""
    return full(shape=shape, dtype=dtype, value=1)


_creates("_npi_full")(full)


@_creates("_npi_full_like", shapes=same_shape)
def full_like(a: Array, *, fill_value: Scalar, dtype: DType | None = None) -> Array:
    """Fill the shape of `a` with one number, in the dtype of `a` unless another is given."""
    return full(shape=a.shape, dtype=a.dtype if dtype is None else dtype, value=fill_value)


@_creates("_npi_eye")
def eye(*, N: int, M: int | None = None, k: int = 0, dtype: DType = "float32") -> np.ndarray:
    """Make `N` rows and `M` columns of zeros, with ones on the diagonal `k` above the main one."""
    return np.eye(N, M, k, dtype)


@_creates("_npi_identity")
def identity(*, shape: Shape, dtype: DType = "float32") -> Array:
    """Make an identity matrix."""
    return jnp.eye(shape[0], shape[-1], dtype=dtype)


@_creates("_npi_arange")
def arange(*, start: float, stop: float | None = None, step: float = 1.0, dtype: DType = "float32") -> np.ndarray:
    """Count from `start` up to but not including `stop`, or from 0 to `start`."""
    start, stop = (0.0, start) if stop is None else (start, stop)
    counts = np.arange(math.ceil((stop - start) / step))
    return (int(start) + int(step) * counts if dtype.kind in "iu" else start + step * counts).astype(dtype)


@_creates("_npi_linspace")
def linspace(
    *, start: float, stop: float, num: int = 50, endpoint: bool = True, dtype: DType = "float32"
) -> np.ndarray:
    """Make `num` evenly spaced values from `start` to `stop`, which is the last of them if `endpoint`."""
    return np.linspace(start, stop, num, endpoint).astype(dtype)


@_creates("_npi_logspace")
def logspace(
    *, start: float, stop: float, num: int = 50, endpoint: bool = True, base: float = 10.0, dtype: DType = "float32"
) -> np.ndarray:
    """Make `num` powers of `base`, with exponents evenly spaced from `start` to `stop`."""
    return np.logspace(start, stop, num, endpoint, base).astype(dtype)


@_creates("_npi_indices")
def indices(*, dimensions: Shape, dtype: DType = "int32") -> np.ndarray:
    """Make the coordinates of every place in a grid, one axis after the other."""
    return np.indices(dimensions, dtype)


def _register_window(name: str) -> None:
    def body(*, M: int, dtype: DType = "float32") -> np.ndarray:
        return getattr(np, name)(M).astype(dtype)

    body.__doc__ = f"Make the {name.title()} window of `M` points."
    _creates(f"_npi_{name}")(body)


for _name in ("hanning", "hamming", "blackman"):
    _register_window(_name)
