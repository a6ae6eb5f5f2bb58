"""The operators and methods that NumPy-style arrays and symbols share."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from .front import Front, described

Method = Callable[..., Any]


def _forward(name: str) -> Method:
    def method(self: "NumpyMethods", *args: Any, **kwargs: Any) -> Any:
        return self._front.functions[name](self, *args, **kwargs)

    return described(method, name, f"Apply `np.{name}` with this as its first argument.")


def _methods(names: str) -> list[Method]:
    return [_forward(name) for name in names.split()]


def _both(name: str) -> tuple[Method, Method]:
    return _forward(name), lambda self, other: self._front.functions[name](other, self)


def _reduction(name: str) -> Method:
    """Return a method with NumPy's order of parameters, which MXNet's function of this name does not have."""

    def method(self: "NumpyMethods", axis: Any = None, out: Any = None, keepdims: bool = False) -> Any:
        return self._front.functions[name](self, axis=axis, out=out, keepdims=keepdims)

    return described(method, name, f"Apply `np.{name}` to this.")


def _sizes(given: tuple[Any, ...]) -> Any:
    """Return a shape or axes, given as one sequence or one by one."""
    return given[0] if len(given) == 1 and (given[0] is None or np.iterable(given[0])) else given


class NumpyMethods:
    """A base of `mx.np.ndarray` and of its counterpart among symbols. It comes before the classic class."""

    __slots__ = ()

    _front: ClassVar[Front]

    __add__, __radd__ = _both("add")
    __sub__, __rsub__ = _both("subtract")
    __mul__, __rmul__ = _both("multiply")
    __truediv__, __rtruediv__ = _both("true_divide")
    __floordiv__, __rfloordiv__ = _both("floor_divide")
    __mod__, __rmod__ = _both("mod")
    __pow__, __rpow__ = _both("power")
    __matmul__, __rmatmul__ = _both("matmul")
    __and__, __rand__ = _both("bitwise_and")
    __or__, __ror__ = _both("bitwise_or")
    __xor__, __rxor__ = _both("bitwise_xor")
    __gt__, __ge__, __lt__, __le__ = _methods("greater greater_equal less less_equal")
    __pos__, __abs__, __invert__ = _methods("copy abs invert")
    __round__, __floor__, __ceil__, __trunc__ = _methods("round floor ceil trunc")

    def __neg__(self) -> Any:
        # Unlike NumPy, MXNet negates booleans too.
        return self * -1

    def __eq__(self, other: object) -> Any:
        return NotImplemented if other is None else self._front.functions["equal"](self, other)

    def __ne__(self, other: object) -> Any:
        return NotImplemented if other is None else self._front.functions["not_equal"](self, other)

    __hash__ = object.__hash__

    max, min, all, any = map(_reduction, ("max", "min", "all", "any"))
    prod, mean, std, var, cumsum, cumprod, trace = _methods("prod mean std var cumsum cumprod trace")
    argmax, argmin, argsort, sort, round, dot = _methods("argmax argmin argsort sort round dot")
    ravel, flatten, squeeze, swapaxes, diagonal = _methods("ravel ravel squeeze swapaxes diagonal")
    take, repeat = _methods("take repeat")

    def sum(self, axis: Any = None, dtype: Any = None, out: Any = None, keepdims: bool = False) -> Any:
        """Add the elements along `axis`, or all of them."""
        return self._front.call("_np_sum", self, axis=axis, dtype=dtype, keepdims=keepdims, out=out)

    def clip(self, min: Any = None, max: Any = None, out: Any = None) -> Any:
        """Limit the elements to a range."""
        return self._front.functions["clip"](self, min, max, out)

    def reshape(self, *shape: Any, order: str = "C") -> Any:
        """Return a copy with another shape, given as one tuple or size by size. -1 takes the size that is left."""
        if not shape:
            raise TypeError("reshape() needs a shape.")
        return self._front.call("_np_reshape", self, newshape=_sizes(shape), order=order)

    def transpose(self, *axes: Any) -> Any:
        """Put the axes in the given order, or by default in reverse."""
        return self._front.call("_np_transpose", self, axes=_sizes(axes) or None)

    @property
    def T(self) -> Any:
        """A copy with the axes reversed."""
        return self.transpose()
