"""The stored parts of sparse arrays, on NumPy.

Both kinds are *entries* at rising *keys*: for "csr" single values at their flat positions, for "row_sparse" whole rows.
"""

import math
import sys
from typing import Any

import numpy as np

from ..base import MXNetError, Shape, manual_page, suggest
from ..engine import Value, sparse
from ..formats.arrays import MAX_ELEMENTS, SparseRecord

STYPES = ("default", "csr", "row_sparse")


def check_stype(stype: str, shape: Shape) -> None:
    """Refuse a kind of storage that does not exist, or that cannot have this shape."""
    if stype not in STYPES:
        raise ValueError(f"stype must be one of {STYPES}, not {stype!r}.{suggest(stype, STYPES)}")
    if (stype == "csr" and len(shape) != 2) or (stype == "row_sparse" and not shape):
        raise ValueError(f"An array of shape {shape} cannot have {stype} storage.")
    if min(shape, default=0) < 0 or math.prod(shape) > MAX_ELEMENTS:
        raise MXNetError(f"{shape} is not a possible shape.")


def is_scipy(value: Any) -> bool:
    """Whether `value` is a SciPy sparse array, without importing SciPy to ask."""
    return "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(value)


def keys_of(record: SparseRecord) -> np.ndarray:
    """Return the key of each entry."""
    if record.stype == "row_sparse":
        return record.aux[0]
    indptr, columns = record.aux
    return np.repeat(np.arange(record.shape[0]) * record.shape[1], np.diff(indptr)) + columns


def from_keys(stype: str, shape: Shape, keys: np.ndarray, entries: np.ndarray) -> SparseRecord:
    """Undo `keys_of`."""
    if stype == "row_sparse":
        return SparseRecord(stype, shape, entries, (keys,))
    rows, columns = np.divmod(keys, max(shape[1], 1))
    return SparseRecord(stype, shape, entries, (np.searchsorted(rows, np.arange(shape[0] + 1)), columns))


def to_value(record: SparseRecord) -> Value:
    """Return parts as the engine takes them, on the host."""
    own, room = keys_of(record), sparse.capacity_for(len(record.data))
    array = sparse.Sparse(record.stype, record.shape, None, np.zeros((room, *record.data.shape[1:]), record.data.dtype))
    array.keys = np.full(room, array.extent, np.int64)
    array.keys[: len(own)], array.entries[: len(own)] = own, record.data
    return Value(sparse.spec_of(array), array, None, None)


def count_of(array: sparse.Sparse) -> int:
    """Return the number of entries before the padding."""
    return int(np.searchsorted(np.asarray(array.keys), array.extent))


def check_keys(array: sparse.Sparse, what: str) -> None:
    """Refuse a gradient that came from an index outside its table."""
    if np.asarray(array.keys)[0] == sparse.FAULT:
        raise MXNetError(
            f"{what} comes from an Embedding with sparse_grad that was given an index outside 0 to "
            f"{array.shape[0] - 1}. Correct the indices, or raise input_dim."
        )


def from_sparse(array: sparse.Sparse) -> SparseRecord:
    """Undo `to_value`."""
    check_keys(array, "This gradient")
    count = count_of(array)
    return from_keys(
        array.stype, array.shape, *(np.asarray(part)[:count].copy() for part in (array.keys, array.entries))
    )


def by_key(stype: str, dense: np.ndarray) -> np.ndarray:
    """Return a view of a dense array whose first axis runs over the keys."""
    return dense.reshape(-1) if stype == "csr" else dense


def tidied(record: SparseRecord) -> SparseRecord:
    """Check parts from outside, and return them with int64 indices and rising keys. Repeated entries are added up."""
    check_stype(record.stype, record.shape)
    if fault := record.fault():
        raise MXNetError(f"These parts make no {record.stype} array of shape {record.shape}: {fault}.")
    record = record._replace(aux=tuple(part.astype(np.int64, copy=False) for part in record.aux))
    keys = keys_of(record)
    return record if (keys[1:] > keys[:-1]).all() else summed(record.stype, record.shape, keys, record.data)


def summed(stype: str, shape: Shape, keys: np.ndarray, entries: np.ndarray) -> SparseRecord:
    """Like `from_keys`, for keys that come in any order and may repeat."""
    rising, places = np.unique(keys, return_inverse=True)
    totals = np.zeros((len(rising), *entries.shape[1:]), entries.dtype)
    np.add.at(totals, places, entries)
    return from_keys(stype, shape, rising, totals)


def empty(stype: str, shape: Shape, dtype: np.dtype) -> SparseRecord:
    """Return the parts of an array of zeros."""
    check_stype(stype, shape)
    entries = np.zeros(0 if stype == "csr" else (0, *shape[1:]), dtype)
    return from_keys(stype, shape, np.zeros(0, np.int64), entries)


def from_dense(stype: str, dense: np.ndarray) -> SparseRecord:
    """Return the entries that are not all zero."""
    check_stype(stype, dense.shape)
    entries = by_key(stype, dense)
    keys = np.flatnonzero((entries != 0).any(axis=tuple(range(1, entries.ndim))))
    return from_keys(stype, dense.shape, keys, entries[keys])


def to_dense(record: SparseRecord) -> np.ndarray:
    """Return a new array with the zeros filled in."""
    try:
        dense = np.zeros(record.shape, record.data.dtype)
    except MemoryError:
        raise MXNetError(
            f"This step needs a {record.stype} array of shape {record.shape} to be dense, and memory is too small "
            f"for that. {manual_page('data.md')} lists the operations that keep it sparse."
        ) from None
    by_key(record.stype, dense)[keys_of(record)] = record.data
    return dense


def from_scipy(matrix: Any, dtype: np.dtype) -> SparseRecord:
    """Return a copy of any SciPy sparse matrix as "csr" parts."""
    rows = matrix.tocsr()
    aux = rows.indptr.astype(np.int64), rows.indices.astype(np.int64)
    return tidied(SparseRecord("csr", rows.shape, rows.data.astype(dtype), aux))


def to_scipy(record: SparseRecord) -> Any:
    """Return a copy of "csr" parts as a SciPy matrix. SciPy has no 16-bit floats, so those become float32."""
    import scipy.sparse

    narrow = record.data.dtype.itemsize == 2 and record.data.dtype.kind not in "iu"
    data = record.data.astype(np.float32) if narrow else record.data
    return scipy.sparse.csr_matrix((data, *record.aux[::-1]), record.shape, copy=True)


def rows_of(record: SparseRecord, rows: np.ndarray) -> SparseRecord:
    """Return some rows of "csr" parts, in time that does not depend on the others."""
    indptr, columns = record.aux
    starts = indptr[rows]
    counts = indptr[rows + 1] - starts
    new_indptr = np.concatenate([[0], np.cumsum(counts)])
    places = np.repeat(starts - new_indptr[:-1], counts) + np.arange(new_indptr[-1])
    return SparseRecord("csr", (len(rows), record.shape[1]), record.data[places], (new_indptr, columns[places]))
