"""Functions of one array, element by element."""

import functools
import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array, lax

from ..base import is_float
from .casting import in_float
from .core.attributes import Scalar
from .core.registry import operator
from .core.rounding import on_rounded, rounded
from .core.rules import like, same_shape

_elementwise = functools.partial(operator, elementwise=True)

Function = Callable[[Array], Array]


def _sign(data: Array) -> Array:
    return (data > 0).astype(data.dtype) - (data < 0).astype(data.dtype)


@_elementwise("abs", shapes=same_shape)
def absolute(data: Array) -> Array:
    """Take the absolute value of each element. The gradient at 0 is 0."""
    return _absolute(data)


_absolute = jax.custom_jvp(jnp.abs)
_absolute.defjvps(lambda tangent, _, data: tangent * _sign(data))


def _gamma(data: Array) -> Array:
    negative = (data < 0) & (jnp.floor(data) % 2 == 1)
    value = jnp.where(negative, -1, 1) * jnp.exp(lax.lgamma(data.astype("float64")))
    return jnp.where((data < 0) & (data == jnp.floor(data)), jnp.nan, value).astype(data.dtype)


def _round_half_down(data: Array) -> Array:
    below = jnp.floor(data)
    return jnp.where(data - below <= 0.5, below, jnp.ceil(data))


# Real functions, with what they give. Results for integers are truncated.
_REAL: dict[str, tuple[Function, str]] = {
    "exp": (lambda x: rounded(lax.exp(x)), "the exponential"),
    "expm1": (lax.expm1, "`exp(x) - 1`, accurate near 0,"),
    "log": (lax.log, "the natural logarithm"),
    "log2": (jnp.log2, "the logarithm to base 2"),
    "log10": (jnp.log10, "the logarithm to base 10"),
    "log1p": (lax.log1p, "`log(1 + x)`, accurate near 0,"),
    "sqrt": (lax.sqrt, "the square root"),
    "rsqrt": (lax.rsqrt, "`1 / sqrt(x)`"),
    "cbrt": (lax.cbrt, "the cube root"),
    "rcbrt": (lambda x: 1 / lax.cbrt(x), "`1 / cbrt(x)`"),
    "reciprocal": (jnp.reciprocal, "`1 / x`"),
    "sin": (lax.sin, "the sine"),
    "cos": (lax.cos, "the cosine"),
    "tan": (lax.tan, "the tangent"),
    "arcsin": (lax.asin, "the inverse sine"),
    "arccos": (lax.acos, "the inverse cosine"),
    "arctan": (lax.atan, "the inverse tangent"),
    "sinh": (lax.sinh, "the hyperbolic sine"),
    "cosh": (lax.cosh, "the hyperbolic cosine"),
    "tanh": (lax.tanh, "the hyperbolic tangent"),
    "arcsinh": (lax.asinh, "the inverse hyperbolic sine"),
    "arccosh": (lax.acosh, "the inverse hyperbolic cosine"),
    "arctanh": (lax.atanh, "the inverse hyperbolic tangent"),
    "degrees": (lambda x: x * (180 / math.pi), "the angle in degrees"),
    "radians": (lambda x: x * (math.pi / 180), "the angle in radians"),
    "erf": (lax.erf, "the error function"),
    "erfinv": (lax.erf_inv, "the inverse error function"),
    "gamma": (_gamma, "the gamma function"),
    "gammaln": (lax.lgamma, "`log(abs(gamma(x)))`"),
    "sigmoid": (lax.logistic, "`1 / (1 + exp(-x))`"),
    "softsign": (jax.nn.soft_sign, "`x / (1 + abs(x))`"),
}

_ROUNDING: dict[str, tuple[Function, str]] = {
    "floor": (lax.floor, "down"),
    "ceil": (lax.ceil, "up"),
    "trunc": (jnp.trunc, "towards zero"),
    "fix": (jnp.trunc, "towards zero"),
    "round": (lax.round, "to the nearest integer, and halves away from zero"),
    "rint": (_round_half_down, "to the nearest integer, and halves down"),
}


def _register_real(name: str, function: Function, result: str) -> None:
    def body(data: Array) -> Array:
        return in_float(on_rounded(function), data)

    body.__doc__ = f"Compute {result} for each element."
    _elementwise(name, shapes=same_shape)(body)


def _register_rounding(name: str, function: Function, direction: str) -> None:
    def body(data: Array) -> Array:
        return function(lax.stop_gradient(data)) if is_float(data.dtype) else data

    body.__doc__ = f"Round each element {direction}."
    _elementwise(name, shapes=same_shape, differentiable=False)(body)


for _name, _row in _REAL.items():
    _register_real(_name, *_row)
for _name, _row in _ROUNDING.items():
    _register_rounding(_name, *_row)


@_elementwise("negative", shapes=same_shape)
def negative(data: Array) -> Array:
    """Change the sign of each element."""
    return -data


@_elementwise("square", shapes=same_shape)
def square(data: Array) -> Array:
    """Square each element."""
    return jnp.square(data)


@_elementwise("sign", shapes=same_shape, differentiable=False)
def sign(data: Array) -> Array:
    """Give 1 for positive elements, -1 for negative ones, and 0 for the rest."""
    return _sign(data)


@_elementwise("logical_not", shapes=same_shape, differentiable=False)
def logical_not(data: Array) -> Array:
    """Give 1 where `data` is 0, and 0 elsewhere."""
    return (data == 0).astype(data.dtype)


@jax.custom_jvp
def _rectified(data: Array) -> Array:
    return jax.nn.relu(data)


@_rectified.defjvp
def _slope_of_rectified(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    output = _rectified(*primals)
    return output, jnp.where(output == 0, 0, tangents[0] * lax.sign(lax.stop_gradient(output)))


@_elementwise("relu", shapes=same_shape)
def relu(data: Array) -> Array:
    """Compute `max(x, 0)` for each element. The gradient at 0 is 0, and at NaN is NaN."""
    return _rectified(data) if is_float(data.dtype) else jax.nn.relu(data)


@_elementwise("hard_sigmoid", shapes=same_shape)
def hard_sigmoid(data: Array, *, alpha: float = 0.2, beta: float = 0.5) -> Array:
    """Compute `alpha * x + beta`, limited to the range from 0 to 1."""
    line = in_float(lambda x: alpha * x + beta, data)
    return jnp.where(line <= 0, 0, jnp.where(line >= 1, 1, line))


@_elementwise("smooth_l1", shapes=same_shape)
def smooth_l1(data: Array, *, scalar: float = 1.0) -> Array:
    """Compute `(scalar * x)**2 / 2` where `abs(x) < 1 / scalar**2`, and `abs(x) - 0.5 / scalar**2` elsewhere."""
    curvature = scalar**2
    knee = 1 / curvature if curvature else math.inf
    return in_float(lambda x: jnp.where(jnp.abs(x) > knee, jnp.abs(x) - knee / 2, curvature / 2 * x * x), data)


@_elementwise("clip", shapes=same_shape)
def clip(data: Array, *, a_min: Scalar, a_max: Scalar) -> Array:
    """Limit each element to the range from `a_min` to `a_max`. Elements at a bound keep their gradient."""
    if jnp.issubdtype(data.dtype, jnp.integer):
        limits = jnp.iinfo(data.dtype)
        a_min, a_max = (jnp.clip(bound, float(limits.min), float(limits.max)) for bound in (a_min, a_max))
    low, high = like(a_min, data), like(a_max, data)
    return jnp.where(data > high, high, jnp.where(data < low, low, data))
