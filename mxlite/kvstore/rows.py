"""Sums of row_sparse arrays over contexts and workers. Only the stored rows travel."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import engine
from ..context import Context
from ..engine import Kernel, Value, sparse
from ..formats.arrays import SparseRecord
from ..ndarray import NDArray, sparse_storage, wrap
from ..ndarray.sparse_array import is_whole

_ADDER = Kernel(lambda numbers, *arrays: [sparse.total(arrays)], "sum of rows", takes_sparse=True)


def has_rows(array: NDArray) -> bool:
    """Whether an array is summed by its stored rows."""
    return array._empty_spec is not None and not is_whole(array)


def _total(values: Sequence[Value], ctx: Context) -> NDArray:
    return wrap(engine.push(_ADDER, values, ctx)[0], ctx)


def sum_contexts(group: Sequence[Any]) -> NDArray:
    """Return the sum of row_sparse arrays, on the context of the first."""
    return _total([array.compact for array in group], group[0].context)


def sum_workers(array: Any, gather: Callable[[bytes], list[bytes]]) -> NDArray:
    """Return the sum of every worker's array. Each adds the same parts in the same order."""
    own = engine.resolve(array.compact)
    count, dtype, values = sparse_storage.count_of(own), np.dtype(own.dtype), []
    row_bytes = 8 + own.entries.nbytes // len(own.keys)
    for data in gather(b"".join(np.asarray(part)[:count].tobytes() for part in (own.keys, own.entries))):
        count = len(data) // row_bytes
        entries = np.frombuffer(data[8 * count :], dtype).reshape(count, *array.shape[1:])
        record = SparseRecord("row_sparse", array.shape, entries, (np.frombuffer(data[: 8 * count], np.int64),))
        values.append(sparse_storage.to_value(record))
    return _total(values, array.context)
