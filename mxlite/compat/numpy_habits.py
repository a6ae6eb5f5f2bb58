"""NumPy 1's names and habits, which programs for MXNet rely on, since it ran on no later NumPy.

Apart from how scalars print, only what NumPy 2 refuses is given a meaning, so code that works on it goes on working.
"""

import contextlib
import ctypes
import functools
import math
import sys
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

_IMMUTABLE_TYPE = 1 << 8
# The place of `tp_flags` in CPython's type objects, in words after the header that every object has.
_FLAGS_WORD = 19


def _asfarray(a: Any, dtype: Any = np.float64) -> np.ndarray:
    return np.asarray(a, dtype if np.issubdtype(dtype, np.inexact) else np.float64)


def _in1d(ar1: Any, ar2: Any, assume_unique: bool = False, invert: bool = False) -> np.ndarray:
    return np.isin(ar1, ar2, assume_unique, invert).ravel()


def _itemset(self: np.ndarray, *args: Any) -> None:
    key = args[0] if len(args) == 2 else args[:-1] or 0
    (self if isinstance(key, tuple) else self.flat)[key] = args[-1]


_NAMES: dict[str, Any] = {
    **{kind.__name__: kind for kind in (int, float, complex, object, str)},
    **{"unicode": str, "unicode_": np.str_, "string_": np.bytes_, "bool8": np.bool_, "int0": np.intp},
    **{"float_": np.float64, "longfloat": np.longdouble, "complex_": np.complex128, "cfloat": np.complex128},
    **dict.fromkeys(("Inf", "Infinity", "infty", "PINF"), np.inf),
    **{"NINF": -np.inf, "NaN": np.nan, "NAN": np.nan, "PZERO": 0.0, "NZERO": -0.0},
    **{"alltrue": np.all, "sometrue": np.any, "product": np.prod, "cumproduct": np.cumprod, "round_": np.round},
    **{"mat": np.asmatrix, "row_stack": np.vstack, "trapz": np.trapezoid, "in1d": _in1d, "asfarray": _asfarray},
    **{name: getattr(np.exceptions, name) for name in ("AxisError", "ComplexWarning", "RankWarning")},
    "VisibleDeprecationWarning": np.exceptions.VisibleDeprecationWarning,
    "asscalar": lambda a: a.item(),
    "msort": functools.partial(np.sort, axis=0),
    "math": math,
    "warnings": warnings,
}
_METHODS: dict[str, Any] = {
    "tostring": np.ndarray.tobytes,
    "ptp": lambda self, *args, **kwargs: np.ptp(self, *args, **kwargs),
    "newbyteorder": lambda self, order="S": self.view(self.dtype.newbyteorder(order)),
    "itemset": _itemset,
}
_ADDED: dict[Any, dict[str, Any]] = {np: _NAMES, np.lib: {"pad": np.pad}, np.ndarray: _METHODS}


def serves(holder: Any, name: str) -> bool:
    """Whether `install` adds a name to one of NumPy's modules or classes."""
    return name in _ADDED.get(holder, ())


def _binary_too(fromstring: Callable[..., np.ndarray]) -> Callable[..., np.ndarray]:
    @functools.wraps(fromstring)
    def read(string: Any, dtype: Any = float, count: int = -1, sep: str = "", **more: Any) -> np.ndarray:
        if sep:
            return fromstring(string, dtype, count, sep=sep, **more)
        return np.frombuffer(string.encode() if isinstance(string, str) else string, dtype, count, **more).copy()

    return read


def _lenient(make: Callable[..., np.ndarray]) -> Callable[..., np.ndarray]:
    """Return `array` or its kin, with an array of objects for rows of several lengths, and `copy=False` as a wish."""
    takes_wish = make is np.array

    @functools.wraps(make)
    def lenient(*args: Any, **kwargs: Any) -> np.ndarray:
        try:
            return make(*args, **kwargs)
        except ValueError as error:
            if takes_wish and kwargs.get("copy") is False:
                return lenient(*args, **kwargs | {"copy": None})
            if "inhomogeneous" not in str(error) or len(args) > 1 or kwargs.get("dtype") is not None:
                raise
        return make(*args, **kwargs | {"dtype": object})

    return lenient


def _for_one_element(convert: Callable[[Any], Any]) -> Callable[[np.ndarray], Any]:
    return lambda self: convert(np.asarray(self).reshape(()) if self.ndim and self.size == 1 else self)


@contextlib.contextmanager
def _opened(kind: type) -> Iterator[None]:
    """Let the attributes of a class that is written in C be set.

    A subclass of ndarray would not do: it fails `type(x) is np.ndarray`, gets into pickles, and misses the arrays that
    NumPy itself makes.
    """
    flags = ctypes.c_ulong.from_address(id(kind) + object.__basicsize__ + _FLAGS_WORD * ctypes.sizeof(ctypes.c_void_p))
    if flags.value != kind.__flags__:
        raise RuntimeError(f"mxlite does not know how Python {sys.version.split()[0]} lays out its classes.")
    flags.value &= ~_IMMUTABLE_TYPE
    try:
        yield
    finally:
        flags.value |= _IMMUTABLE_TYPE


@functools.cache
def install() -> None:
    """Give them to this process's NumPy."""
    for module in (np, np.lib):
        vars(module).update(_ADDED[module] | vars(module))
    vars(np)["fromstring"] = _binary_too(np.fromstring)
    vars(np).update({name: _lenient(getattr(np, name)) for name in ("array", "asarray", "asanyarray")})
    # Programs write scalars into logs and settings by their repr, which NumPy 2 makes "np.float32(0.5)".
    np.set_printoptions(legacy=np.get_printoptions()["legacy"] or "1.25")
    numbers = {name: _for_one_element(getattr(np.ndarray, name)) for name in ("__float__", "__int__", "__complex__")}
    with _opened(np.ndarray):
        for name, method in (_METHODS | numbers).items():
            setattr(np.ndarray, name, method)
