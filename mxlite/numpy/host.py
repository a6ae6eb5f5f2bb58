"""The functions that NumPy computes on copies: those whose results have a shape that depends on the values, or
carry no gradient anyway. They wait for their inputs, and have no counterpart among symbols.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..base import CODE_BY_DTYPE, MXNetError, is_float
from ..ndarray import NDArray
from ..tape import state
from .front import Front, Function, described

_MAIN = """
    allclose apply_along_axis apply_over_axes argpartition argwhere array_equal array_equiv compress count_nonzero
    digitize extract flatnonzero frexp genfromtxt histogram histogram2d histogram_bin_edges histogramdd intersect1d
    isclose isin ix_ lexsort loadtxt nanargmax nanargmin nonzero packbits partition piecewise poly polyadd polydiv
    polyfit polyint polymul polysub roots searchsorted setdiff1d setxor1d signbit spacing trim_zeros union1d
    unpackbits diag_indices_from tril_indices tril_indices_from triu_indices triu_indices_from
"""
_LINALG = ("cond", "eig", "eigvals", "lstsq", "matrix_rank", "qr")
# Their floating-point results are not functions that anyone differentiates.
_CONSTANT = ("histogram", "histogram2d", "histogram_bin_edges", "histogramdd", "spacing")


def _mapped(change: Callable[[Any], Any], value: Any) -> Any:
    """Apply a function to the leaves of nested lists, tuples and dicts."""
    if isinstance(value, dict):
        return {name: _mapped(change, item) for name, item in value.items()}
    if isinstance(value, (list, tuple)):
        return (list if isinstance(value, list) else tuple)(_mapped(change, item) for item in value)
    return change(value)


def compute(F: Front, function: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Call a NumPy function on copies of arrays, and return its arrays as `mx.np` arrays."""
    name, arrays, out = function.__name__, [], kwargs.get("out")

    def copied(value: Any) -> Any:
        if not isinstance(value, NDArray):
            return value
        arrays.append(value)
        data = value.asnumpy()
        # A function that writes to its argument must fail, and not change only the copy.
        data.flags.writeable = False
        return data

    def wrapped(value: Any) -> Any:
        if not isinstance(value, (np.ndarray, np.generic)):
            return value
        if is_float(value.dtype) and name not in _CONSTANT and state.recording and any(map(_has_gradient, arrays)):
            raise MXNetError(f"NumPy computes {name}(), so no gradient can flow through it. Pass x.detach() for x.")
        if isinstance(value, np.generic) or value is out or value.dtype not in CODE_BY_DTYPE:
            return value
        return F.operand(value, arrays[0].context if arrays else None)

    return _mapped(wrapped, function(*_mapped(copied, args), **_mapped(copied, kwargs)))


def _has_gradient(array: NDArray) -> bool:
    return array._node is not None and array._node[0].live


def _on_host(F: Front, function: Function) -> Function:
    doc = f"Do what NumPy's `{function.__name__}` does, at once and without gradients."
    return described(lambda *args, **kwargs: compute(F, function, *args, **kwargs), function.__name__, doc)


def _as_integers(values: Any) -> np.ndarray:
    return np.asarray(values).astype("int64")


def bincount(x: Any, weights: Any = None, minlength: int = 0) -> np.ndarray:
    """Count each value, in the dtype of the weights or else of `x`."""
    counts = np.bincount(_as_integers(x), weights, minlength)
    return counts.astype(np.asarray(x if weights is None else weights).dtype)


def unique(
    ar: Any, return_index: Any = False, return_inverse: Any = False, return_counts: Any = False, axis: int | None = None
) -> Any:
    """Find the distinct values. The inverse is a vector, as it was before NumPy 2."""
    return np.unique(np.ravel(ar) if axis is None else ar, return_index, return_inverse, return_counts, axis)


def unravel_index(indices: Any, shape: Any, order: Any = "C") -> Any:
    """Turn positions in a flattened array into coordinates. The positions may be floats."""
    return np.unravel_index(_as_integers(indices), shape, order)


def in1d(ar1: Any, ar2: Any, assume_unique: bool = False, invert: bool = False) -> np.ndarray:
    """Tell for each element of one flattened array whether another holds it."""
    return np.isin(ar1, ar2, assume_unique, invert).ravel()


def _measure(name: str) -> Function:
    def function(a: Any, *args: Any, **kwargs: Any) -> Any:
        return getattr(np, name)(np.broadcast_to(0, a.shape) if isinstance(a, NDArray) else a, *args, **kwargs)

    return described(function, name, f"Return the {name} of an array.")


def shares_memory(a: NDArray, b: NDArray, max_work: int | None = None) -> bool:
    """Tell whether two arrays have an element in common, as a view and its base do. The answer is always exact."""
    (first, start), (second, other) = ((x, 0) if x._view is None else (x._view.base, x._view.offset) for x in (a, b))
    return first is second and max(start, other) < min(start + a.size, other + b.size)


def main_functions(F: Front) -> dict[str, Function]:
    """Return the functions of `mx.np` that need the values or the memory of arrays."""
    found = {name: _on_host(F, getattr(np, name)) for name in _MAIN.split()}
    found |= {function.__name__: _on_host(F, function) for function in (bincount, unique, unravel_index, in1d)}
    found |= {name: _measure(name) for name in ("shape", "ndim", "size")}
    return found | {"shares_memory": shares_memory, "may_share_memory": shares_memory}


def linalg_functions(F: Front) -> dict[str, Function]:
    """Return the functions of `mx.np.linalg` that NumPy computes."""
    return {name: _on_host(F, getattr(np.linalg, name)) for name in _LINALG}
