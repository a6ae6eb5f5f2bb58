"""Comparing arrays within tolerances that suit their dtypes."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..base import BFLOAT16, is_float
from ..ndarray import NDArray

# (relative, absolute), as in MXNet. Integers must be equal.
_TOLERANCES = {
    BFLOAT16: (1e-2, 1e-1),
    np.dtype("float16"): (1e-2, 1e-1),
    np.dtype("float32"): (1e-4, 1e-3),
    np.dtype("float64"): (1e-5, 1e-20),
}


def to_numpy(array: Any) -> np.ndarray:
    """Return an NDArray, or anything that NumPy accepts, as a NumPy array."""
    return array.asnumpy() if hasattr(array, "asnumpy") else np.asarray(array)


def get_tols(x: Any, y: Any, rtol: float | None, atol: float | None) -> tuple[float, float]:
    """Return the tolerances given, and for None those of the less precise of two arrays."""
    defaults = [_TOLERANCES.get(np.dtype(getattr(item, "dtype", type(item))), (0.0, 0.0)) for item in (x, y)]
    return max(defaults)[0] if rtol is None else rtol, max(defaults)[1] if atol is None else atol


def same(a: Any, b: Any) -> bool:
    """Whether two arrays have equal shapes and elements."""
    return np.array_equal(to_numpy(a), to_numpy(b))


def same_array(array1: NDArray, array2: NDArray) -> bool:
    """Whether writing to one array changes the other. It tries, and puts the contents back."""
    if array1.shape != array2.shape:
        return False
    before = array1.copy()
    try:
        followed = []
        for probe in (0, 1):
            array1[:] = probe
            followed.append(same(array1, array2))
        return all(followed)
    finally:
        array1[:] = before


def _close(
    a: Any, b: Any, rtol: float | None, atol: float | None, equal_nan: bool, use_broadcast: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray, str]:
    a, b = to_numpy(a), to_numpy(b)
    rtol, atol = get_tols(a, b, rtol, atol)
    fits = (
        a.shape == b.shape or use_broadcast and all(m == n or 1 in (m, n) for m, n in zip(a.shape[::-1], b.shape[::-1]))
    )
    if not fits:
        raise AssertionError(f"The shapes {a.shape} and {b.shape} differ.")
    a, b = np.broadcast_arrays(*(item.astype(np.float64) if is_float(item.dtype) else item for item in (a, b)))
    close = np.isclose(a, b, rtol, atol, equal_nan) if rtol or atol or equal_nan else a == b
    return np.asarray(close), a, b, f"rtol={rtol:g}, atol={atol:g}"


def almost_equal(
    a: Any,
    b: Any,
    rtol: float | None = None,
    atol: float | None = None,
    equal_nan: bool = False,
    use_broadcast: bool = True,
) -> bool:
    """Whether `abs(a - b) <= atol + rtol * abs(b)` everywhere."""
    return bool(_close(a, b, rtol, atol, equal_nan, use_broadcast)[0].all())


def assert_almost_equal(
    a: Any,
    b: Any,
    rtol: float | None = None,
    atol: float | None = None,
    names: Sequence[str] = ("a", "b"),
    equal_nan: bool = False,
    use_broadcast: bool = True,
    mismatches: tuple[int, int] = (10, 10),
) -> None:
    """Raise AssertionError unless `almost_equal`. It lists the first `mismatches[0]` elements that differ."""
    close, a, b, tolerances = _close(a, b, rtol, atol, equal_nan, use_broadcast)
    if not close.all():
        places = [tuple(place) for place in np.argwhere(~close)[: mismatches[0]].tolist()]
        lines = [f"\n  at {place}: {names[0]} = {a[place]:.9g}, {names[1]} = {b[place]:.9g}" for place in places]
        raise AssertionError(f"{(~close).sum()} of {close.size} elements differ beyond {tolerances}:{''.join(lines)}")


def assert_allclose(a: Any, b: Any, rtol: float = 1e-07, atol: float = 0, equal_nan: bool = True) -> None:
    """`assert_almost_equal` with NumPy's default tolerances."""
    assert_almost_equal(a, b, rtol, atol, equal_nan=equal_nan)


def assert_almost_equal_ignore_nan(
    a: Any, b: Any, rtol: float | None = None, atol: float | None = None, names: Sequence[str] = ("a", "b")
) -> None:
    """`assert_almost_equal` on the elements that are NaN in neither array."""
    a, b = to_numpy(a), to_numpy(b)
    skipped = np.isnan(a) | np.isnan(b)
    assert_almost_equal(np.where(skipped, 0, a), np.where(skipped, 0, b), rtol, atol, names)


def assert_exception(f: Callable[..., Any], exception_type: type[BaseException], *args: Any, **kwargs: Any) -> None:
    """Raise AssertionError unless `f(*args, **kwargs)` raises `exception_type`."""
    try:
        f(*args, **kwargs)
    except exception_type:
        return
    raise AssertionError(f"{getattr(f, '__name__', f)} did not raise {exception_type}.")
