"""The kinds of table that NDArrayIter takes rows from, and the step from host rows to an NDArray."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from .. import ndarray
from ..base import FLOAT32, MXNetError, Shape, numeric_types
from ..ndarray import NDArray
from ..ndarray.sparse_storage import is_scipy

_ALIGNMENT = 64


def hand_over(rows: Any) -> NDArray:
    """Wrap a NumPy or SciPy array that nothing else refers to."""
    if isinstance(rows, np.ndarray):
        return ndarray.from_numpy(rows, zero_copy=True)
    return ndarray.sparse.csr_matrix(rows, dtype=rows.dtype)


def _aligned(shape: Shape, dtype: np.dtype) -> np.ndarray:
    """Return an empty array that, if it is large, starts where XLA can read it without making a copy."""
    nbytes = math.prod(shape) * dtype.itemsize
    if nbytes < 2**15:
        return np.empty(shape, dtype)
    raw = np.empty(nbytes + _ALIGNMENT, np.uint8)
    return np.ndarray(shape, dtype, raw, -raw.ctypes.data % _ALIGNMENT)


class Source:
    """One named input. Arrays in memory are copied at once, as in MXNet; those on disk are read batch by batch."""

    def __init__(self, name: str, value: Any, batch_axis: int) -> None:
        self.name = name
        self.table = _as_table(name, value)
        self.shape: Shape = tuple(self.table.shape)
        if not self.shape:
            raise MXNetError(f"NDArrayIter: {name} is a single number, but needs a row for each example.")
        self.axis = batch_axis if 0 <= batch_axis < len(self.shape) else 0
        self.rows = self.shape[self.axis]
        self.dtype = np.dtype(value.dtype) if isinstance(value, NDArray) else FLOAT32

    def batch_shape(self, batch_size: int) -> Shape:
        """Return the shape of a batch of this input."""
        return (*self.shape[: self.axis], batch_size, *self.shape[self.axis + 1 :])

    def take(self, rows: np.ndarray) -> NDArray:
        """Return a copy of some rows."""
        if type(self.table) is np.ndarray:
            batch = _aligned(self.batch_shape(len(rows)), self.table.dtype)
            # The default mode would fill a buffer of its own first.
            return hand_over(self.table.take(rows, self.axis, batch, "wrap"))
        before = (slice(None),) * self.axis
        if is_scipy(self.table):
            return hand_over(self.table[(*before, rows)].astype(self.dtype))
        # HDF5 reads only rising indices, and a disk prefers them.
        rising, positions = np.unique(rows, return_inverse=True)
        contiguous = len(rising) and rising[-1] - rising[0] == len(rising) - 1
        found = self.table[(*before, slice(rising[0], rising[-1] + 1) if contiguous else rising)]
        return hand_over(np.asarray(found, self.dtype).take(positions, self.axis))


def as_sources(inputs: Any, default_name: str, batch_axis: int) -> list[Source]:
    """Name an array, a list of arrays or a dict of them, and sort them by name as MXNet does."""
    if inputs is None:
        return []
    if not isinstance(inputs, Mapping):
        several = isinstance(inputs, (list, tuple)) and not (inputs and isinstance(inputs[0], numeric_types))
        values = list(inputs) if several else [inputs]
        names = [default_name] if len(values) == 1 else [f"_{i}_{default_name}" for i in range(len(values))]
        inputs = dict(zip(names, values))
    return [Source(name, inputs[name], batch_axis) for name in sorted(inputs)]


def _as_table(name: str, value: Any) -> Any:
    if isinstance(value, NDArray):
        return value.asscipy() if value.stype == "csr" else value.asnumpy()  # type: ignore[attr-defined]
    if is_scipy(value):
        return value.tocsr(copy=True)
    if hasattr(value, "iloc"):
        return _from_pandas(name, value)
    if _is_on_disk(value):
        return value
    try:
        return np.array(value, FLOAT32, order="C")
    except (TypeError, ValueError) as error:
        raise TypeError(f"NDArrayIter: {name} must be an array of numbers, not {_kind(value)}: {error}") from None


def _kind(value: Any) -> str:
    return f"{value.dtype} values" if isinstance(value, np.ndarray) else f"this {type(value).__name__}"


def _is_on_disk(value: Any) -> bool:
    """Whether this is a memory map or, like HDF5 and Zarr data sets, an array that is stored in chunks."""
    if isinstance(value, np.ndarray):
        return isinstance(value, np.memmap) or isinstance(value.base, np.memmap)
    lazy = hasattr(value, "chunks") or not hasattr(value, "__array__")
    return lazy and all(hasattr(value, attribute) for attribute in ("shape", "dtype", "__getitem__"))


def _from_pandas(name: str, frame: Any) -> np.ndarray:
    table = np.empty(frame.shape, FLOAT32)
    columns = frame.items() if frame.ndim == 2 else [(frame.name, frame)]
    for position, (title, column) in enumerate(columns):
        try:
            if column.dtype.kind in "mM":
                raise TypeError("dates and durations have no one value as a number")
            table[(..., position) if frame.ndim == 2 else ...] = column.to_numpy(FLOAT32, na_value=np.nan)
        except (TypeError, ValueError) as error:
            raise TypeError(f"NDArrayIter: column {title!r} of {name} is not numeric: {error}.") from None
    return table
