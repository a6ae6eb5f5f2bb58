"""Keeping each operator's rounding, and its infinities and NaNs, when operators are compiled together.

XLA would otherwise fuse a product into the sum after it, so that `a * a - a * a` is no longer zero, and rewrite
`log(exp(x))` or `(a / b) / c`, which overflow elsewhere. These guards cost a comparison, and leave loops fused.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax import Array, lax

from ...base import BFLOAT16, FLOAT32, is_float
from ...engine.target import is_compiled

_LEAST_NORMAL = float(np.finfo("float32").tiny)
_LEAST = float(np.finfo("float32").smallest_subnormal) / 2


@jax.custom_jvp
def _hidden(data: Array) -> Array:
    return lax.select(lax.eq(data, data), data, lax.full_like(data, np.nan))


_hidden.defjvp(lambda primals, tangents: (_hidden(*primals), tangents[0]))
_hide = jax.jit(_hidden)


def rounded(data: Array) -> Array:
    """Return an array unchanged, but so that the compiler cannot see how it was computed."""
    return _hide(data) if is_compiled() and is_float(data.dtype) and data.ndim else data


def on_rounded(function: Callable[..., Array]) -> Callable[..., Array]:
    """Return a function that applies another to its `rounded` operands."""
    return lambda *arrays: function(*map(rounded, arrays))


@jax.custom_jvp
def _instead(plain: Array, exact: Array) -> Array:
    return exact


_instead.defjvp(lambda primals, tangents: (_instead(*primals), tangents[0]))


def quotient(lhs: Array, rhs: Array) -> Array:
    """Divide floats. XLA would multiply by the reciprocal of a broadcast divisor, and make 41 / 41 less than 1."""
    plain = lhs / rhs
    if not is_compiled():
        return plain
    spread = functools.partial(jax.numpy.broadcast_to, shape=plain.shape)
    top, bottom = (spread(lax.stop_gradient(array).astype(plain.dtype)) for array in (lhs, rhs))
    is_number = lax.eq(top, top) & lax.eq(bottom, bottom)
    return _instead(
        plain, lax.select(is_number, top, spread(np.array(np.nan, plain.dtype))) / lax.select(is_number, bottom, top)
    )


def normal(number: Any, dtype: np.dtype | None) -> Any:
    """Raise a number that XLA would read as zero in `dtype`, as in `log(x + 1e-40)`, to the least normal one."""
    if type(number) is float and _LEAST < abs(number) < _LEAST_NORMAL and dtype in (FLOAT32, BFLOAT16):
        return _LEAST_NORMAL if number > 0 else -_LEAST_NORMAL
    return number
