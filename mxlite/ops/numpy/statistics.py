"""NumPy's reductions. Unlike the classic ones they give rank 0, and `axis=()` reduces nothing."""

import functools
import math
from collections.abc import Callable
from typing import Any, Literal

import jax.numpy as jnp
from jax import Array, lax

from ...base import is_float
from ..casting import convert, in_float
from ..core.attributes import Axes, DType, Scalar, Shape
from ..core.rules import gives, like
from ..reduction import distinct_axes, extreme
from ..unary import absolute
from .registration import common, floating, np_operator


def _axes(data: Array, axis: Axes) -> Shape:
    return tuple(range(data.ndim)) if axis is None else distinct_axes(axis, data.ndim)


def _for_totals(data: Array) -> Array:
    """Convert booleans and narrow integers, whose sums would soon wrap around, to int64."""
    return data if is_float(data.dtype) or data.dtype.itemsize >= 4 else data.astype("int64")


def _register_total(names: str, reduce: Callable[..., Array], combine: Callable[..., Array], action: str) -> None:
    def body(
        a: Array, *, axis: Axes = None, dtype: DType | None = None, keepdims: bool = False, initial: float | None = None
    ) -> Array:
        a = _for_totals(a) if dtype is None else convert(a, dtype)
        result = reduce(a, _axes(a, axis), keepdims=keepdims).astype(a.dtype)
        return result if initial is None else combine(result, like(initial, result))

    body.__doc__ = f"{action} the elements along `axis`, or all of them."
    np_operator(*names.split())(body)


def _register_extreme(names: str, reduce: Callable[..., Array], combine: Callable[..., Array], which: str) -> None:
    def body(a: Array, *, axis: Axes = None, keepdims: bool = False, initial: float | None = None) -> Array:
        axes = _axes(a, axis)
        result = extreme(reduce, a, axes)
        result = jnp.expand_dims(result, axes) if keepdims else result
        return result if initial is None else combine(result, like(initial, result))

    body.__doc__ = f"Take the {which} element along `axis`, or of all."
    np_operator(*names.split())(body)


def _register_truth(names: str, reduce: Callable[..., Array], which: str) -> None:
    def body(data: Array, *, axis: Axes = None, keepdims: bool = False) -> Array:
        return reduce(data, _axes(data, axis), keepdims=keepdims)

    body.__doc__ = f"Tell whether {which} element is non-zero, along `axis` or over all axes."
    np_operator(*names.split(), dtypes=gives("bool"), differentiable=False)(body)


def _register_position(name: str, search: Callable[..., Array], which: str) -> None:
    def body(data: Array, *, axis: int | None = None, keepdims: bool = False) -> Array:
        return search(lax.stop_gradient(data), axis, keepdims=keepdims).astype("int64")

    body.__doc__ = f"Find the position of the first {which} element along `axis`, or in the flattened array."
    np_operator(name, dtypes=gives("int64"), differentiable=False)(body)


def _register_spread(name: str, measure: Callable[..., Array], what: str) -> None:
    def body(
        a: Array, *, axis: Axes = None, dtype: DType | None = None, ddof: int = 0, keepdims: bool = False
    ) -> Array:
        compute = functools.partial(measure, axis=_axes(a, axis), ddof=ddof, keepdims=keepdims)
        return in_float(compute, floating(a) if dtype is None else convert(a, dtype))

    body.__doc__ = f"Compute the {what} along `axis`, or of all elements, dividing by their number less `ddof`."
    np_operator(name)(body)


_register_total("_np_sum", jnp.sum, jnp.add, "Add")
_register_total("_np_prod _np_product", jnp.prod, jnp.multiply, "Multiply")
_register_extreme("_np_max _np_amax", jnp.max, jnp.maximum, "largest")
_register_extreme("_np_min _np_amin", jnp.min, jnp.minimum, "smallest")
_register_truth("_np_all", jnp.all, "every")
_register_truth("_np_any _np_sometrue", jnp.any, "any")
_register_position("_npi_argmax", jnp.argmax, "largest")
_register_position("_npi_argmin", jnp.argmin, "smallest")
_register_spread("_npi_std", jnp.std, "standard deviation")
_register_spread("_npi_var", jnp.var, "variance")


@np_operator("_npi_mean")
def mean(a: Array, *, axis: Axes = None, dtype: DType | None = None, keepdims: bool = False) -> Array:
    """Average the elements along `axis`, or all of them. Integers give float32."""
    a = a.astype(dtype) if dtype is not None and is_float(dtype) else floating(a)
    result = jnp.mean(a, _axes(a, axis), keepdims=keepdims)
    return result if dtype is None else convert(result, dtype)


@np_operator(
    "_npi_average",
    inputs=lambda attrs: ("a", "weights")[: 1 + attrs.weighted],
    outputs=lambda attrs: 2 if attrs.returned else ("output",),
    hidden_outputs=lambda attrs: int(not attrs.returned),
)
def average(
    a: Array, weights: Array | None = None, *, axis: Axes = None, returned: bool = False, weighted: bool = True
) -> Any:
    """Average with `weights` along `axis`, or over all elements. `returned` adds the sums of the weights."""
    if weights is not None:
        a, weights = common(a, weights)
    axes: Any = axis[0] if axis is not None and len(axis) == 1 else axis
    result, total = (part.astype(a.dtype) for part in jnp.average(floating(a), axes, weights, returned=True))
    return (result, total) if returned else result


@np_operator("_npi_percentile", inputs=lambda attrs: ("a", "q") if attrs.q_scalar is None else ("a",))
def percentile(
    a: Array,
    q: Array | None = None,
    *,
    axis: Axes = None,
    interpolation: Literal["linear", "lower", "higher", "midpoint", "nearest"] = "linear",
    keepdims: bool = False,
    q_scalar: Scalar | None = None,
) -> Array:
    """Find the values below which `q` percent of the elements lie, along `axis` or among all."""
    a, levels = floating(a), jnp.asarray(q_scalar if q is None else lax.stop_gradient(q), "float64")
    return jnp.percentile(a, levels, axis, method=interpolation, keepdims=keepdims).astype(a.dtype)


@np_operator("_np_trace")
def trace(data: Array, *, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Array:
    """Add the elements of the diagonal `offset` above the main one, in the plane of two axes."""
    return jnp.trace(data, offset, axis1, axis2).astype(_for_totals(data).dtype)


@np_operator("_npi_diff")
def diff(a: Array, *, n: int = 1, axis: int = -1) -> Array:
    """Subtract each element from the next along `axis`, `n` times over."""
    return jnp.diff(a, n, axis)


# The values of `flag` that name a norm by themselves. The others leave it to `ord`.
FLATTENED, FROBENIUS, NUCLEAR = -2, 1, 2


@np_operator("_npi_norm", hidden_outputs=3)
def norm(data: Array, *, ord: float = 2.0, axis: Axes = None, keepdims: bool = False, flag: int = -1) -> Array:
    """Compute the norm `ord` of vectors, or of matrices if two axes are reduced. A `flag` may name another norm."""
    axes = _axes(data, axis)

    def compute(array: Array) -> Array:
        if flag in (FLATTENED, FROBENIUS):
            return jnp.sqrt(jnp.sum(jnp.square(array), axes, keepdims=keepdims))
        if len(axes) == 1 and abs(ord) in (1, math.inf):
            array = absolute(array)
        return jnp.linalg.norm(array, "nuc" if flag == NUCLEAR else ord, axes, keepdims)

    return in_float(compute, data)
