"""NumPy's functions of one and two operands, with broadcasting and promotion."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from ...base import is_float
from .. import binary, unary  # noqa: F401 (the aliases below need the classic operators)
from ..casting import in_float
from ..core.attributes import Scalar
from ..core.registry import find
from ..core.rounding import quotient
from ..core.rules import gives, like, same_shape
from .registration import alias, common, countable, floating, np_operator

Function = Callable[[Array, Array], Array]

# Functions of one array that are the classic operators of the same name. The real ones take integers as floats.
_EXACT = "ceil fix floor negative reciprocal rint sign square trunc abs"
_REAL = """
    arccos arccosh arcsin arcsinh arctan arctanh cbrt cos cosh degrees exp expm1 log log10 log1p log2 radians sin sinh
    sqrt tan tanh
"""
CLASSIC = [*_EXACT.split(), *_REAL.split()]


def _register_real(name: str) -> None:
    classic = find(name).function

    def body(data: Array) -> Array:
        return classic(floating(data))

    body.__doc__ = classic.__doc__
    np_operator(f"_npi_{name}", shapes=same_shape, elementwise=True)(body)


for _name in _EXACT.split():
    alias(f"_npi_{_name}", _name)
for _name in _REAL.split():
    _register_real(_name)
for _name, _target in {"_npi_absolute": "abs", "_np_copy": "_copy", "_npx_relu": "relu"}.items():
    alias(_name, _target)
alias("_npx_sigmoid", "sigmoid")

PREDICATES: dict[str, tuple[Callable[[Array], Array], str]] = {
    "logical_not": (jnp.logical_not, "0"),
    "isnan": (jnp.isnan, "NaN"),
    "isinf": (jnp.isinf, "infinite"),
    "isposinf": (jnp.isposinf, "positive infinity"),
    "isneginf": (jnp.isneginf, "negative infinity"),
    "isfinite": (jnp.isfinite, "neither infinite nor NaN"),
}


def _register_predicate(name: str, function: Callable[[Array], Array], text: str) -> None:
    def body(x: Array) -> Array:
        return function(x)

    body.__doc__ = f"Tell for each element whether it is {text}."
    np_operator(f"_npi_{name}", shapes=same_shape, dtypes=gives("bool"), differentiable=False)(body)


for _name, _row in PREDICATES.items():
    _register_predicate(_name, *_row)


@np_operator("_npi_bitwise_not", shapes=same_shape, differentiable=False)
def bitwise_not(x: Array) -> Array:
    """Flip the bits of integers, or negate booleans."""
    return ~x


@np_operator("_npi_around", shapes=same_shape, differentiable=False)
def around(x: Array, *, decimals: int = 0) -> Array:
    """Round to `decimals` places, with halves going to the even neighbour."""
    if is_float(x.dtype) or decimals < 0:
        return in_float(lambda values: jnp.round(values, decimals), lax.stop_gradient(x))
    return x


@np_operator("_npi_nan_to_num", shapes=same_shape, hints=("copy",))
def nan_to_num(data: Array, *, nan: float = 0.0, posinf: float | None = None, neginf: float | None = None) -> Array:
    """Replace NaN with `nan`, and infinities with the given numbers or else the most extreme finite ones."""
    return jnp.nan_to_num(data, nan=nan, posinf=posinf, neginf=neginf)


class Binary(NamedTuple):
    """A function of two operands and its description.

    Attributes:
        mirror: The function that gives the same with the operands exchanged. Without one, `_npi_rX_scalar` exists.
        beside_number: Converts the array before a number takes its dtype.
    """

    function: Function
    text: str
    mirror: str = ""
    beside_number: Callable[[Array], Array] = countable
    differentiable: bool = True


def _floor_divide(lhs: Array, rhs: Array) -> Array:
    quotient = jnp.floor_divide(lax.stop_gradient(lhs), lax.stop_gradient(rhs))
    return quotient if is_float(quotient.dtype) else jnp.where(rhs == 0, 0, quotient)


def _real(function: Function) -> Function:
    return lambda lhs, rhs: in_float(function, floating(lhs), floating(rhs))


def _discrete(function: Function, text: str, mirror: str) -> Binary:
    return Binary(function, text, mirror, lambda data: data, differentiable=False)


BINARY = {
    "add": Binary(binary.add, "`{} + {}`", "add"),
    "subtract": Binary(binary.subtract, "`{} - {}`"),
    "multiply": Binary(jnp.multiply, "`{} * {}`", "multiply"),
    "true_divide": Binary(
        lambda lhs, rhs: quotient(floating(lhs), floating(rhs)), "`{} / {}`, a float", beside_number=floating
    ),
    "floor_divide": Binary(_floor_divide, "`{} / {}`, rounded down", differentiable=False),
    "mod": Binary(binary.modulo, "`{} % {}`, with the sign of the divisor, or 0 where that is 0"),
    "power": Binary(binary.power, "`{} ** {}`"),
    "maximum": Binary(binary.maximum, "the larger of `{}` and `{}`", "maximum"),
    "minimum": Binary(binary.minimum, "the smaller of `{}` and `{}`", "minimum"),
    "hypot": Binary(_real(jnp.hypot), "`sqrt({}**2 + {}**2)`", "hypot", beside_number=floating),
    "arctan2": Binary(
        _real(jnp.arctan2), "the angle whose tangent is `{} / {}`, in its quadrant", beside_number=floating
    ),
    "copysign": Binary(_real(jnp.copysign), "the magnitude of `{}` with the sign of `{}`", beside_number=floating),
    "ldexp": Binary(_real(lambda lhs, rhs: lhs * 2**rhs), "`{} * 2 ** {}`", beside_number=floating),
    "lcm": _discrete(jnp.lcm, "the least common multiple of `{}` and `{}`", "lcm"),
    "bitwise_and": _discrete(jnp.bitwise_and, "`{} & {}`", "bitwise_and"),
    "bitwise_or": _discrete(jnp.bitwise_or, "`{} | {}`", "bitwise_or"),
    "bitwise_xor": _discrete(jnp.bitwise_xor, "`{} ^ {}`", "bitwise_xor"),
    "logical_and": _discrete(jnp.logical_and, "whether `{}` and `{}` are both non-zero", "logical_and"),
    "logical_or": _discrete(jnp.logical_or, "whether `{}` or `{}` is non-zero", "logical_or"),
    "logical_xor": _discrete(jnp.logical_xor, "whether just one of `{}` and `{}` is non-zero", "logical_xor"),
    "equal": _discrete(jnp.equal, "`{} == {}`", "equal"),
    "not_equal": _discrete(jnp.not_equal, "`{} != {}`", "not_equal"),
    "greater": _discrete(jnp.greater, "`{} > {}`", "less"),
    "greater_equal": _discrete(jnp.greater_equal, "`{} >= {}`", "less_equal"),
    "less": _discrete(jnp.less, "`{} < {}`", "greater"),
    "less_equal": _discrete(jnp.less_equal, "`{} <= {}`", "greater_equal"),
}


def _register_binary(name: str, row: Binary) -> None:
    def arrays(lhs: Array, rhs: Array) -> Array:
        binary.check_broadcast(lhs, rhs)
        return row.function(*common(lhs, rhs))

    def scalar_last(data: Array, *, scalar: Scalar = 1, is_int: bool = True) -> Array:
        data = binary.promoted(row.beside_number(data), is_int)
        return row.function(data, like(scalar, data))

    def scalar_first(data: Array, *, scalar: Scalar = 1, is_int: bool = True) -> Array:
        data = binary.promoted(row.beside_number(data), is_int)
        return row.function(like(scalar, data), data)

    arrays.__doc__ = f"With broadcasting, give {row.text.format('x1', 'x2')}."
    scalar_last.__doc__ = f"Give {row.text.format('data', 'scalar')}."
    scalar_first.__doc__ = f"Give {row.text.format('scalar', 'data')}."
    dtypes = gives("bool") if name.startswith(("logical", "equal", "not_equal", "greater", "less")) else None
    register = functools.partial(np_operator, elementwise=True, dtypes=dtypes, differentiable=row.differentiable)
    register(f"_npi_{name}")(arrays)
    if name != "power":
        register(f"_npi_{name}_scalar", shapes=same_shape)(scalar_last)
    if not row.mirror:
        register(f"_npi_r{name}_scalar", shapes=same_shape)(scalar_first)


for _name, _binary in BINARY.items():
    _register_binary(_name, _binary)


@np_operator("_npi_power_scalar", shapes=same_shape, elementwise=True)
def power_scalar(data: Array, *, scalar: float = 1.0, is_int: bool = True) -> Array:
    """Give `data ** scalar`."""
    return binary.power_scalar(countable(data), scalar=scalar, is_int=is_int)


@np_operator("_npi_where")
def where(condition: Array, x: Array, y: Array) -> Array:
    """Take `x` where `condition` holds, and `y` elsewhere, with broadcasting."""
    x, y = common(x, y)
    return jnp.where(condition.astype(bool), x, y)


@np_operator("_npi_where_lscalar")
def where_scalar_first(condition: Array, x: Array, *, scalar: Scalar = 0) -> Array:
    """Take `scalar` where `condition` holds, and the array elsewhere."""
    return where(condition, like(scalar, x), x)


@np_operator("_npi_where_rscalar")
def where_scalar_last(condition: Array, y: Array, *, scalar: Scalar = 0) -> Array:
    """Take the array where `condition` holds, and `scalar` elsewhere."""
    return where(condition, y, like(scalar, y))


@np_operator("_npi_where_scalar2", dtypes=gives("float32"), differentiable=False)
def where_scalars(condition: Array, *, x: Scalar = 0, y: Scalar = 0) -> Array:
    """Give the number `x` where `condition` holds, and `y` elsewhere, as float32."""
    return jnp.where(condition.astype(bool), x, y).astype("float32")
