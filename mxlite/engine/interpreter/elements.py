"""Primitives that work element by element, with XLA's results where NumPy's differ or are undefined."""

import functools
import importlib
from typing import Any

import numpy as np

from ...base import is_float
from .rules import VIEW, Function, Routine, Site, Work, arithmetic, rule

# NumPy branches on each element in `where`. From this size on, arithmetic on the bits is faster.
_MANY = 2048

_SAME_NAME = """
    abs acos acosh add asin asinh atan atan2 atanh cbrt ceil cos cosh exp exp2 expm1 floor log log1p log2 sign sin
    sinh sqrt square tan tanh
"""
_UFUNCS: dict[str, np.ufunc] = {name: getattr(np, name) for name in _SAME_NAME.split()} | {
    "add_any": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "neg": np.negative,
    "max": np.maximum,
    "min": np.minimum,
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
    "is_finite": np.isfinite,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "not": np.invert,
    "shift_left": np.left_shift,
}
_IN_SCIPY = {"erf": "erf", "erfc": "erfc", "erf_inv": "erfinv", "lgamma": "gammaln", "digamma": "digamma"}
# SciPy's functions take about as long as this many passes of NumPy's.
_SCIPY_PASSES = 50


def _by_ufunc(ufunc: np.ufunc, site: Site, **_: Any) -> Routine:
    is_widening = site.output.dtype.kind != "b" and site.inputs[0].dtype != site.output.dtype
    function = functools.partial(ufunc, dtype=site.output.dtype) if is_widening else ufunc
    return Routine(function, overwrites=range(ufunc.nin))


def _by_scipy(name: str, site: Site, **_: Any) -> Routine:
    # It takes a while to import, and few programs need it.
    ufunc = getattr(importlib.import_module("scipy.special"), name)
    return Routine(ufunc, Work(1, _SCIPY_PASSES * site.output.size, loops=1), overwrites=[0])


for _name, _ufunc in _UFUNCS.items():
    arithmetic(_name)(functools.partial(_by_ufunc, _ufunc))
for _name, _special in _IN_SCIPY.items():
    arithmetic(_name)(functools.partial(_by_scipy, _special))


@rule("nextafter")
def _nextafter(site: Site) -> Function:
    return np.nextafter


@arithmetic("lt_to")
def _before(site: Site) -> Function:
    return lambda lhs, rhs: (lhs < rhs) | (lhs == lhs) & (rhs != rhs)


@arithmetic("le_to")
def _not_after(site: Site) -> Function:
    return lambda lhs, rhs: (lhs <= rhs) | (rhs != rhs)


@arithmetic("div")
def _divide(site: Site, **_: Any) -> Function | Routine:
    def towards_zero(lhs: Any, rhs: Any) -> Any:
        if not np.ndim(rhs) and rhs > 0 and lhs.min(initial=0) >= 0:
            return lhs // rhs
        return np.where(rhs == 0, ~np.zeros((), lhs.dtype), (lhs - np.fmod(lhs, rhs)) // rhs)

    return towards_zero if site.output.dtype.kind in "iu" else _by_ufunc(np.divide, site)


@arithmetic("rem")
def _remainder(site: Site) -> Function:
    return np.fmod if is_float(site.output.dtype) else lambda lhs, rhs: np.where(rhs == 0, lhs, np.fmod(lhs, rhs))


@arithmetic("pow")
def _power(site: Site) -> Function:
    return lambda base, exponent: np.power(base, exponent.astype(base.dtype))


@arithmetic("integer_pow")
def _integer_power(site: Site, *, y: int) -> Function:
    def power(base: Any) -> Any:
        result = base if y else np.ones_like(base)
        for digit in bin(abs(y))[3:]:
            result = result * result * base if digit == "1" else result * result
        return result if y >= 0 else 1 / result

    return power


@arithmetic("rsqrt")
def _reciprocal_root(site: Site, **_: Any) -> Function:
    return lambda data: 1 / np.sqrt(data)


@arithmetic("one_minus_square")
def _one_minus_square(site: Site, **_: Any) -> Function:
    return lambda data: (1 + data) * (1 - data)


@arithmetic("logistic")
def _logistic(site: Site, **_: Any) -> Routine:
    one = np.ones((), site.output.dtype)
    return Routine(lambda data: one / (np.exp(-data) + one), Work(4, 4 * site.output.size, loops=1))


@arithmetic("round")
def _round(site: Site, *, rounding_method: Any) -> Function:
    def away_from_zero(data: Any) -> Any:
        whole = np.trunc(data)
        return np.where(abs(data - whole) >= 0.5, whole + np.sign(data), whole)

    return np.rint if rounding_method.name == "TO_NEAREST_EVEN" else away_from_zero


@arithmetic("clamp")
def _clamp(site: Site) -> Function:
    return lambda low, data, high: np.minimum(np.maximum(data, low), high)


def _shifting_right(kind: str, site: Site) -> Function:
    dtype = site.output.dtype
    seen = np.dtype(f"{kind}{dtype.itemsize}")
    return lambda data, count: np.right_shift(data.view(seen), count.view(seen)).view(dtype)


rule("shift_right_logical")(functools.partial(_shifting_right, "u"))
rule("shift_right_arithmetic")(functools.partial(_shifting_right, "i"))


@rule("convert_element_type")
def _convert(site: Site, **_: Any) -> Function | Routine:
    source, target = site.inputs[0].dtype, site.output.dtype
    if source == target:
        return Routine(lambda data: data, VIEW)
    if not is_float(source) or target.kind not in "iu":
        return lambda data: (data.real if source.kind == "c" != target.kind else data).astype(target)
    low, high = (target.type(limit) for limit in (np.iinfo(target).min, np.iinfo(target).max))

    def saturating(data: Any) -> Any:
        data = data.astype("float32") if source.itemsize < 4 else data
        if not data.size or float(low) <= data.min() and data.max() < float(high):
            return data.astype(target)
        inside = np.where(data > float(low), data, np.where(data == data, float(low), 0)).astype(target)
        return np.where(data >= float(high), high, inside)

    return saturating


@rule("bitcast_convert_type")
def _bitcast(site: Site, **_: Any) -> Function:
    shape, dtype = site.output
    return lambda data: np.ascontiguousarray(data).view(dtype).reshape(shape)


def masked(data: Any, mask: Any) -> Any:
    """Return `where(mask, data, 0)`."""
    return np.multiply(data.view(f"i{data.itemsize}"), mask).view(data.dtype)


def _is_all_zero(bits: Any) -> bool:
    return not any(bits.strides) and not bits.flat[0]


def _blended(mask: Any, otherwise: Any, chosen: Any) -> Any:
    first, second = (array.view(f"i{array.itemsize}") for array in (otherwise, chosen))
    if _is_all_zero(first):
        return masked(chosen, mask)
    if _is_all_zero(second):
        return masked(otherwise, ~mask)
    bits = np.multiply(first ^ second, mask)
    return np.bitwise_xor(bits, first, out=bits).view(chosen.dtype)


@rule("select_n")
def _select(site: Site) -> Function:
    if site.inputs[0].dtype != bool or len(site.inputs) != 3:
        return lambda which, *cases: np.choose(which, cases, mode="clip")
    if site.output.size >= _MANY and site.output.dtype.itemsize <= 8:
        return _blended
    return lambda mask, otherwise, chosen: np.where(mask, chosen, otherwise)
