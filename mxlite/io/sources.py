"""The kinds of table that NDArrayIter takes rows from, and the step from host rows to an NDArray."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from .. import ndarray
from ..base import FLOAT32, MXNetError, Shape, numeric_types
from ..formats.narrowing import as_float32, sparse_as_float32
from ..ndarray import NDArray
from ..ndarray.sparse_storage import is_scipy

Named = tuple[str, Any]

_ALIGNMENT = 64
_WAY_OUT = "For ids, pass mx.nd.array(values, dtype='int64'). For quantities, pass values.astype('float32')."


def hand_over(rows: Any) -> NDArray:
    """Wrap a NumPy or SciPy array that nothing else refers to."""
    if isinstance(rows, np.ndarray):
        return ndarray.adopt(rows)
    return ndarray.sparse.csr_matrix(rows, dtype=rows.dtype)


def _aligned(shape: Shape, dtype: np.dtype) -> np.ndarray:
    """Return an empty array that, if it is large, starts where XLA can read it without making a copy."""
    nbytes = math.prod(shape) * dtype.itemsize
    if nbytes < 2**15:
        return np.empty(shape, dtype)
    raw = np.empty(nbytes + _ALIGNMENT, np.uint8)
    return np.ndarray(shape, dtype, raw, -raw.ctypes.data % _ALIGNMENT)


class Reader:
    """Takes rows from a program's arrays as they are now. It copies one from its device only after a change."""

    def __init__(self) -> None:
        self._copies: dict[int, tuple[object, Any]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Reader, ()

    def take(self, name: str, array: Any, rows: np.ndarray, axis: int) -> NDArray:
        """Return a copy of some rows."""
        table = self._on_host(array) if isinstance(array, NDArray) else array
        if isinstance(array, NDArray) and isinstance(table, np.ndarray):
            batch = _aligned(with_rows(table.shape, axis, len(rows)), table.dtype)
            # The default mode would fill a buffer of its own first.
            return hand_over(table.take(rows, axis, batch, "wrap"))
        before = (slice(None),) * axis
        if is_scipy(table):
            return hand_over(table[(*before, rows)])
        # HDF5 reads only rising indices, and a disk prefers them.
        rising, positions = np.unique(rows, return_inverse=True)
        contiguous = len(rising) and rising[-1] - rising[0] == len(rising) - 1
        found = table[(*before, slice(rising[0], rising[-1] + 1) if contiguous else rising)]
        return hand_over(as_float32(found, f"NDArrayIter: {name}", _WAY_OUT).take(positions, axis))

    def keep_only(self, arrays: Iterable[Any]) -> None:
        """Forget the copies of all other arrays."""
        self._copies = {key: self._copies[key] for key in map(id, arrays) if key in self._copies}

    def _on_host(self, array: Any) -> Any:
        contents = array.value if array.stype == "default" else array.record
        if array.stype == "default" and (table := contents.on_host) is not None:
            return table
        if self._copies.get(id(array), (None,))[0] is not contents:
            self._copies[id(array)] = contents, array.asscipy() if array.stype == "csr" else array.asnumpy()
        return self._copies[id(array)][1]


def with_rows(shape: Shape, axis: int, count: int) -> Shape:
    """Return a shape with another number of rows."""
    return (*shape[:axis], count, *shape[axis + 1 :])


def as_named(inputs: Any, default_name: str) -> list[Named]:
    """Name an array, or a list of arrays in its order. A dict is sorted by name, as in MXNet."""
    if inputs is None:
        return []
    if isinstance(inputs, Mapping):
        return [(name, inputs[name]) for name in sorted(inputs)]
    several = isinstance(inputs, (list, tuple)) and not (inputs and isinstance(inputs[0], numeric_types))
    values = list(inputs) if several else [inputs]
    return list(
        zip([default_name] if len(values) == 1 else [f"_{i}_{default_name}" for i in range(len(values))], values)
    )


def as_array(name: str, value: Any) -> Any:
    """Return an NDArray or an array on disk as it is, and anything else as a float32 NDArray."""
    if is_scipy(value):
        value = hand_over(sparse_as_float32(value.tocsr(), f"NDArrayIter: {name}", _WAY_OUT))
    elif hasattr(value, "iloc"):
        value = hand_over(_from_pandas(name, value))
    elif not isinstance(value, NDArray) and not is_on_disk(value):
        try:
            value = hand_over(as_float32(value, f"NDArrayIter: {name}", _WAY_OUT))
        except (TypeError, ValueError) as error:
            raise TypeError(f"NDArrayIter: {name} must be an array of numbers, not {_kind(value)}: {error}") from None
    if not value.shape:
        raise MXNetError(f"NDArrayIter: {name} is a single number, but needs a row for each example.")
    return value


def _kind(value: Any) -> str:
    return f"{value.dtype} values" if isinstance(value, np.ndarray) else f"this {type(value).__name__}"


def is_on_disk(value: Any) -> bool:
    """Whether this is a memory map or, like HDF5 and Zarr data sets, an array that is stored in chunks."""
    if isinstance(value, NDArray):
        return False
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
            values = column.to_numpy(np.float64, na_value=np.nan)
        except (TypeError, ValueError) as error:
            raise TypeError(f"NDArrayIter: column {title!r} of {name} is not numeric: {error}.") from None
        place = f"NDArrayIter: column {title!r} of {name}"
        exact = column.to_numpy() if column.dtype.kind in "iu" and not column.hasnans else values
        table[(..., position) if frame.ndim == 2 else ...] = as_float32(exact, place, _WAY_OUT)
    return table
