"""Turning values into float32 without changing an id or a count."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..base import FLOAT32, MXNetError

_EXACT_IN_FLOAT32, _EXACT_IN_FLOAT64 = 2**24, 2**53


def as_float32(values: Any, place: str | Callable[[int], str], way_out: str) -> np.ndarray:
    """Return a float32 copy of rows of values, but refuse to round a column that holds only whole numbers.

    `place` names the values in the error, or gives the name of a column from its position.
    """
    narrow = np.array(values, FLOAT32, order="C")
    if not narrow.size or max(np.fmax.reduce(narrow, None), -np.fmin.reduce(narrow, None)) < _EXACT_IN_FLOAT32:
        return narrow
    wide = np.asarray(values)
    wide = (wide if wide.dtype.kind in "iuf" else wide.astype(np.float64)).reshape(len(np.atleast_1d(wide)), -1)
    with np.errstate(invalid="ignore"):
        rounded = narrow.reshape(wide.shape).astype(wide.dtype) != wide
        if wide.dtype.kind == "f":
            # Every large float is whole, whatever it stands for.
            rounded &= (np.abs(wide) <= _EXACT_IN_FLOAT64) & ~(np.abs(wide - np.rint(wide)) > 0).any(axis=0)
    if rounded.any():
        row, column = np.unravel_index(rounded.argmax(), rounded.shape)
        number = int(wide[row, column])
        raise MXNetError(
            f"{place(int(column)) if callable(place) else place} holds the whole number {number}, which float32 would "
            f"round to {int(np.float32(number))}. {way_out}"
        )
    return narrow


def sparse_as_float32(matrix: Any, place: str, way_out: str) -> Any:
    """Do the same for a SciPy CSR matrix."""
    if matrix.nnz and np.abs(matrix.data).max() > _EXACT_IN_FLOAT32:
        fractional = matrix.indices[matrix.data != np.rint(matrix.data)]
        as_float32(matrix.data[~np.isin(matrix.indices, fractional)], place, way_out)
    return matrix.astype(FLOAT32)
