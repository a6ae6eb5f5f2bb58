"""Functions of two operands, element by element: of equal shapes, broadcast, or an array and a number."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from ..base import is_float
from .casting import in_float
from .core.attributes import Attrs, Scalar
from .core.registry import DTypes, operator
from .core.rounding import on_rounded, quotient
from .core.rules import like, same_shape

_elementwise = functools.partial(operator, elementwise=True)

Function = Callable[[Array, Array], Array]


def check_broadcast(lhs: Array, rhs: Array) -> None:
    """Raise ValueError unless two arrays can be broadcast to one shape."""
    if any(a != b and 1 not in (a, b) for a, b in zip(lhs.shape[::-1], rhs.shape[::-1])):
        raise ValueError("the shapes cannot be broadcast: counted from the last axis, sizes must be equal or 1")


add, subtract = on_rounded(jnp.add), on_rounded(jnp.subtract)


def _divide(lhs: Array, rhs: Array) -> Array:
    return quotient(lhs, rhs) if is_float(lhs.dtype) else lax.div(*jnp.broadcast_arrays(lhs, rhs))


def modulo(lhs: Array, rhs: Array) -> Array:
    """Give the remainder with the divisor's sign, or 0 where the divisor is 0."""
    return jnp.where(rhs == 0, 0, lhs % jnp.where(rhs == 0, 1, rhs))


def power(lhs: Array, rhs: Array) -> Array:
    """Raise to a power, exactly for integers."""
    real = in_float(on_rounded(jnp.power), lhs, rhs)
    return real if is_float(lhs.dtype) else jnp.where(rhs < 0, real, lhs**rhs)


def maximum(lhs: Array, rhs: Array) -> Array:
    """Take the larger operand, which in a tie is the first."""
    return jnp.where((lhs >= rhs) | jnp.isnan(lhs), lhs, rhs)


def minimum(lhs: Array, rhs: Array) -> Array:
    """Take the smaller operand, which in a tie is the first."""
    return jnp.where((lhs <= rhs) | jnp.isnan(lhs), lhs, rhs)


class _Row(NamedTuple):
    """A function, its description with {} for each operand, and the names of its forms with their aliases."""

    function: Function
    text: str
    equal_shapes: str
    broadcast: str
    scalar: str = ""
    scalar_first: str = ""
    differentiable: bool = True


def _predicate(name: str, function: Function, text: str) -> _Row:
    title = name.title()
    return _Row(
        lambda lhs, rhs: function(lhs, rhs).astype(lhs.dtype),
        f"1 where {text}, and 0 elsewhere",
        f"_{name} _{title}",
        f"broadcast_{name}",
        f"_{name}_scalar _{title.replace('_', '')}Scalar",
        differentiable=False,
    )


_ROWS = (
    _Row(
        add,
        "`{} + {}`",
        "elemwise_add _plus _Plus _add _grad_add",
        "broadcast_add broadcast_plus",
        "_plus_scalar _PlusScalar _scatter_plus_scalar",
    ),
    _Row(
        subtract,
        "`{} - {}`",
        "elemwise_sub _minus _Minus _sub",
        "broadcast_sub broadcast_minus",
        "_minus_scalar _MinusScalar _scatter_minus_scalar",
        "_rminus_scalar _RMinusScalar",
    ),
    _Row(jnp.multiply, "`{} * {}`", "elemwise_mul _mul _Mul", "broadcast_mul", "_mul_scalar _MulScalar"),
    _Row(
        _divide,
        "`{} / {}`, rounded towards zero for integers",
        "elemwise_div _div _Div _scatter_elemwise_div",
        "broadcast_div",
        "_div_scalar _DivScalar",
        "_rdiv_scalar _RDivScalar",
    ),
    _Row(
        modulo,
        "`{} % {}`, with the sign of the divisor, or 0 where that is 0",
        "_mod _Mod",
        "broadcast_mod",
        "_mod_scalar _ModScalar",
        "_rmod_scalar _RModScalar",
    ),
    _Row(power, "`{} ** {}`", "_power _Power", "broadcast_power", scalar_first="_rpower_scalar _RPowerScalar"),
    _Row(
        maximum,
        "the larger of `{}` and `{}`; in a tie the first gets the gradient",
        "_maximum _Maximum",
        "broadcast_maximum",
        "_maximum_scalar _MaximumScalar",
    ),
    _Row(
        minimum,
        "the smaller of `{}` and `{}`; in a tie the first gets the gradient",
        "_minimum _Minimum",
        "broadcast_minimum",
        "_minimum_scalar _MinimumScalar",
    ),
    _Row(
        functools.partial(in_float, jnp.hypot),
        "`sqrt({}**2 + {}**2)`",
        "_hypot _Hypot",
        "broadcast_hypot",
        "_hypot_scalar _HypotScalar",
    ),
    _predicate("equal", jnp.equal, "`{} == {}`"),
    _predicate("not_equal", jnp.not_equal, "`{} != {}`"),
    _predicate("greater", jnp.greater, "`{} > {}`"),
    _predicate("greater_equal", jnp.greater_equal, "`{} >= {}`"),
    _predicate("lesser", jnp.less, "`{} < {}`"),
    _predicate("lesser_equal", jnp.less_equal, "`{} <= {}`"),
    _predicate("logical_and", jnp.logical_and, "`{}` and `{}` are both non-zero"),
    _predicate("logical_or", jnp.logical_or, "`{}` or `{}` is non-zero"),
    _predicate("logical_xor", jnp.logical_xor, "just one of `{}` and `{}` is non-zero"),
)


def _scalar_dtypes(attrs: Attrs, inputs: DTypes, outputs: DTypes) -> tuple[DTypes, DTypes]:
    dtype = inputs[0]
    if dtype is None:
        return outputs, outputs
    return inputs, [dtype if attrs.is_int or is_float(dtype) else jnp.dtype("float64")]


def promoted(data: Array, is_int: bool) -> Array:
    """Return an array in the dtype of its result with a number: `is_int=False` turns integers into float64."""
    return data if is_int or is_float(data.dtype) else data.astype("float64")


def _register(row: _Row) -> None:
    def equal_shapes(lhs: Array, rhs: Array) -> Array:
        if lhs.shape != rhs.shape:
            raise ValueError(f"the shapes must be equal. To broadcast them, use {row.broadcast.split()[0]}")
        return row.function(lhs, rhs)

    def broadcast(lhs: Array, rhs: Array) -> Array:
        check_broadcast(lhs, rhs)
        return row.function(lhs, rhs)

    def scalar_last(data: Array, *, scalar: Scalar = 1, is_int: bool = True) -> Array:
        data = promoted(data, is_int)
        return row.function(data, like(scalar, data))

    def scalar_first(data: Array, *, scalar: Scalar = 1, is_int: bool = True) -> Array:
        data = promoted(data, is_int)
        return row.function(like(scalar, data), data)

    with_number = {"shapes": same_shape, "dtypes": _scalar_dtypes}
    forms: list[tuple[Callable[..., Array], str, str, dict[str, Any]]] = [
        (equal_shapes, row.equal_shapes, "For arrays of one shape, give " + row.text, {"shapes": same_shape}),
        (broadcast, row.broadcast, "With broadcasting, give " + row.text, {}),
        (scalar_last, row.scalar, "Give " + row.text.format("data", "scalar"), with_number),
        (scalar_first, row.scalar_first, "Give " + row.text.format("scalar", "data"), with_number),
    ]
    for body, names, text, rules in forms:
        if names:
            body.__doc__ = text.format("lhs", "rhs") + "."
            _elementwise(*names.split(), differentiable=row.differentiable, **rules)(body)


for _row in _ROWS:
    _register(_row)


@_elementwise("_power_scalar", "_PowerScalar", shapes=same_shape, dtypes=_scalar_dtypes)
def power_scalar(data: Array, *, scalar: float = 1.0, is_int: bool = True) -> Array:
    """Give `data ** scalar`."""
    data = promoted(data, is_int)
    # A few multiplications are much faster than pow, and as accurate.
    if scalar in range(-2 if is_float(data.dtype) else 0, 9):
        return lax.integer_pow(data, int(scalar))
    return power(data, like(scalar, data))


@_elementwise("add_n", "ElementWiseSum", shapes=same_shape)
def add_n(*args: Array) -> Array:
    """Add any number of arrays of one shape."""
    if len({array.shape for array in args}) != 1:
        raise ValueError("it needs one or more arrays, all of one shape")
    return functools.reduce(add, args)
