"""Python's operators on arrays and symbols, and which operator each stands for."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np


class Overload(NamedTuple):
    """The names of one function's operators: for equal shapes, broadcast, and with a number last and first."""

    same: str
    broadcast: str
    scalar: str
    scalar_first: str
    numbers: Callable[[Any, Any], Any]


def _truth(test: Callable[[Any, Any], Any]) -> Callable[[Any, Any], int]:
    return lambda lhs, rhs: int(test(lhs, rhs))


def _symmetric(name: str, numbers: Callable[[Any, Any], Any], mirror: str = "") -> Overload:
    return Overload(f"_{name}", f"broadcast_{name}", f"_{name}_scalar", f"_{mirror or name}_scalar", numbers)


ADD = Overload("_Plus", "broadcast_add", "_PlusScalar", "_PlusScalar", lambda lhs, rhs: lhs + rhs)
SUBTRACT = Overload("_Minus", "broadcast_sub", "_MinusScalar", "_RMinusScalar", lambda lhs, rhs: lhs - rhs)
MULTIPLY = Overload("_Mul", "broadcast_mul", "_MulScalar", "_MulScalar", lambda lhs, rhs: lhs * rhs)
DIVIDE = Overload("_Div", "broadcast_div", "_DivScalar", "_RDivScalar", lambda lhs, rhs: lhs / rhs)
MODULO = Overload("_Mod", "broadcast_mod", "_ModScalar", "_RModScalar", lambda lhs, rhs: lhs % rhs)
POWER = Overload("_Power", "broadcast_power", "_PowerScalar", "_rpower_scalar", pow)
MAXIMUM = Overload("_Maximum", "broadcast_maximum", "_MaximumScalar", "_MaximumScalar", max)
MINIMUM = Overload("_Minimum", "broadcast_minimum", "_MinimumScalar", "_MinimumScalar", min)
HYPOT = Overload("_Hypot", "broadcast_hypot", "_HypotScalar", "_HypotScalar", np.hypot)
EQUAL = _symmetric("equal", _truth(np.equal))
NOT_EQUAL = _symmetric("not_equal", _truth(np.not_equal))
GREATER = _symmetric("greater", _truth(np.greater), "lesser")
GREATER_EQUAL = _symmetric("greater_equal", _truth(np.greater_equal), "lesser_equal")
LESSER = _symmetric("lesser", _truth(np.less), "greater")
LESSER_EQUAL = _symmetric("lesser_equal", _truth(np.less_equal), "greater_equal")
LOGICAL_AND = _symmetric("logical_and", _truth(np.logical_and))
LOGICAL_OR = _symmetric("logical_or", _truth(np.logical_or))
LOGICAL_XOR = _symmetric("logical_xor", _truth(np.logical_xor))


def _forward(overload: Overload) -> Callable[[Any, Any], Any]:
    return lambda self, other: self._combine(overload, self, other)


def _both(overload: Overload) -> tuple[Callable[[Any, Any], Any], Callable[[Any, Any], Any]]:
    return _forward(overload), lambda self, other: self._combine(overload, other, self)


class Arithmetic:
    """A base of NDArray and Symbol. They hash by identity, although `==` works element by element."""

    __slots__ = ()
    __array_priority__ = 1000.0

    @staticmethod
    def _combine(overload: Overload, lhs: Any, rhs: Any) -> Any:
        raise NotImplementedError

    __add__, __radd__ = _both(ADD)
    __sub__, __rsub__ = _both(SUBTRACT)
    __mul__, __rmul__ = _both(MULTIPLY)
    __truediv__, __rtruediv__ = __div__, __rdiv__ = _both(DIVIDE)
    __mod__, __rmod__ = _both(MODULO)
    __pow__, __rpow__ = _both(POWER)
    __gt__, __ge__, __lt__, __le__ = map(_forward, (GREATER, GREATER_EQUAL, LESSER, LESSER_EQUAL))

    def __eq__(self, other: object) -> Any:
        return NotImplemented if other is None else self._combine(EQUAL, self, other)

    def __ne__(self, other: object) -> Any:
        return NotImplemented if other is None else self._combine(NOT_EQUAL, self, other)

    __hash__ = object.__hash__

    def __neg__(self) -> Any:
        return self._combine(MULTIPLY, self, -1.0)

    def __abs__(self) -> Any:
        return self.abs()  # type: ignore[attr-defined]
