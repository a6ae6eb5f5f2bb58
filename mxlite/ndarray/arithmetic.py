"""Functions of two operands, either of which may be a number: `mx.nd.add`, `mx.nd.maximum` and the like."""

import functools
from collections.abc import Callable
from typing import Any

from .. import ops
from ..base import numeric_types
from ..ops.core import overloads
from ..ops.core.overloads import Overload
from .cell import Cell
from .dispatch import invoke, run
from .prepared import Prepared, prepare


@functools.cache
def _prepared(name: str) -> Prepared | None:
    """Prepare an operator once for all operands, unless its number is fixed at compile time."""
    op = ops.find(name)
    if "scalar" in op.attributes and not op.runtime_names:
        return None
    return prepare(op, dict.fromkeys(op.runtime_names, 0))[0]


def combine(overload: Overload, lhs: Any, rhs: Any, out: Any = None) -> Any:
    """Apply a function to two arrays, with broadcasting, or to an array and a number, or to two numbers."""
    if isinstance(lhs, Cell):
        if isinstance(rhs, Cell):
            return run(_prepared(overload.broadcast), (lhs, rhs), (), out)  # type: ignore[arg-type]
        name, array, number = overload.scalar, lhs, rhs
    elif isinstance(rhs, Cell):
        name, array, number = overload.scalar_first, rhs, lhs
    elif isinstance(lhs, numeric_types) and isinstance(rhs, numeric_types):
        return overload.numbers(lhs, rhs)
    else:
        number = rhs if isinstance(lhs, numeric_types) else lhs
    if not isinstance(number, numeric_types):
        raise TypeError(
            f"An operand must be an NDArray or a number, not {type(number).__module__}.{type(number).__name__}. "
            "mx.nd.array() converts lists and NumPy arrays."
        )
    prepared = _prepared(name)
    if prepared is None:
        return invoke(name, (array,), {"scalar": float(number)}, out)
    return run(prepared, (array,), (float(number),), out)


def _function(name: str, overload: Overload, text: str) -> Callable[[Any, Any], Any]:
    def function(lhs: Any, rhs: Any) -> Any:
        return combine(overload, lhs, rhs)

    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"Give {text}, element by element and with broadcasting. Either operand may be a number."
    return function


add = _function("add", overloads.ADD, "`lhs + rhs`")
subtract = _function("subtract", overloads.SUBTRACT, "`lhs - rhs`")
multiply = _function("multiply", overloads.MULTIPLY, "`lhs * rhs`")
divide = true_divide = _function("divide", overloads.DIVIDE, "`lhs / rhs`")
modulo = _function("modulo", overloads.MODULO, "`lhs % rhs`")
maximum = _function("maximum", overloads.MAXIMUM, "the larger of `lhs` and `rhs`")
minimum = _function("minimum", overloads.MINIMUM, "the smaller of `lhs` and `rhs`")
equal = _function("equal", overloads.EQUAL, "1 where `lhs == rhs` and 0 elsewhere")
not_equal = _function("not_equal", overloads.NOT_EQUAL, "1 where `lhs != rhs` and 0 elsewhere")
greater = _function("greater", overloads.GREATER, "1 where `lhs > rhs` and 0 elsewhere")
greater_equal = _function("greater_equal", overloads.GREATER_EQUAL, "1 where `lhs >= rhs` and 0 elsewhere")
lesser = _function("lesser", overloads.LESSER, "1 where `lhs < rhs` and 0 elsewhere")
lesser_equal = _function("lesser_equal", overloads.LESSER_EQUAL, "1 where `lhs <= rhs` and 0 elsewhere")
logical_and = _function("logical_and", overloads.LOGICAL_AND, "1 where both are non-zero and 0 elsewhere")
logical_or = _function("logical_or", overloads.LOGICAL_OR, "1 where either is non-zero and 0 elsewhere")
logical_xor = _function("logical_xor", overloads.LOGICAL_XOR, "1 where just one is non-zero and 0 elsewhere")


def power(base: Any, exp: Any) -> Any:
    """Give `base ** exp`, element by element and with broadcasting. Either operand may be a number."""
    return combine(overloads.POWER, base, exp)
