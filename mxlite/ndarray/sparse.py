"""`mx.nd.sparse`: CSR and row-sparse arrays. Every operator is here too; docs/data.md says which keep them sparse."""

from typing import Any

import numpy as np

from ..base import FLOAT32, MXNetError, Shape, as_dtype, integer_types
from ..context import Context
from ..formats.arrays import SparseRecord
from ..ops import find
from ..ops.core.calling import namespace
from ..tape import state
from . import creation, sparse_rules  # noqa: F401
from . import sparse_storage as storage
from .arithmetic import add, divide, multiply, subtract  # noqa: F401
from .dispatch import function_for, invoke
from .indexing import converted
from .ndarray import NDArray
from .sparse_array import (
    BaseSparseNDArray,
    CSRNDArray,
    RowSparseNDArray,
    cast_storage,
    from_record,
    labelled,
)

adagrad_update = function_for(find("_sparse_adagrad_update"), "adagrad_update")

__getattr__, __dir__ = namespace(globals(), function_for)


def csr_matrix(arg1: Any, shape: Shape | None = None, ctx: Context | None = None, dtype: Any = None) -> CSRNDArray:
    """Make a CSR array of a dense or SciPy one, (data, indices, indptr), (data, (rows, columns)) or a shape."""
    if not isinstance(arg1, tuple) or _is_shape(arg1):
        return _whole("csr", arg1, shape, ctx, dtype)
    if len(arg1) == 3:
        data, columns, indptr = _values(arg1[0], dtype), _indices(arg1[1]), _indices(arg1[2])
        shape = (len(indptr) - 1, _extent(columns)) if shape is None else _sizes(shape)
        return from_record(storage.tidied(SparseRecord("csr", shape, data, (indptr, columns))), ctx)
    if len(arg1) != 2 or len(arg1[1]) != 2:
        raise ValueError("A tuple for csr_matrix is (data, indices, indptr), (data, (rows, columns)) or a shape.")
    data, (rows, columns) = _values(arg1[0], dtype), map(_indices, arg1[1])
    shape = (_extent(rows), _extent(columns)) if shape is None else _sizes(shape)
    storage.check_stype("csr", shape)
    try:
        if not data.shape == rows.shape == columns.shape == (data.size,):
            raise ValueError
        keys = np.ravel_multi_index((rows, columns), shape)
    except ValueError:
        raise MXNetError(
            f"csr_matrix needs a row and a column within {shape} for each of {data.size} values."
        ) from None
    return from_record(storage.summed("csr", shape, keys, data), ctx)


def row_sparse_array(
    arg1: Any, shape: Shape | None = None, ctx: Context | None = None, dtype: Any = None
) -> RowSparseNDArray:
    """Make a row-sparse array of a dense one, of (rows, their numbers), or of a shape."""
    if not isinstance(arg1, tuple) or _is_shape(arg1):
        return _whole("row_sparse", arg1, shape, ctx, dtype)
    if len(arg1) != 2:
        raise ValueError("A tuple for row_sparse_array is (data, indices) or a shape.")
    data, rows = _values(arg1[0], dtype), _indices(arg1[1])
    shape = (_extent(rows), *data.shape[1:]) if shape is None else _sizes(shape)
    data = data if data.size else data.reshape(0, *shape[1:])
    return from_record(storage.tidied(SparseRecord("row_sparse", shape, data, (rows,))), ctx)


def array(source_array: Any, ctx: Context | None = None, dtype: Any = None) -> Any:
    """Copy a sparse NDArray or a SciPy sparse matrix, keeping its storage and dtype."""
    if not isinstance(source_array, BaseSparseNDArray) and not storage.is_scipy(source_array):
        raise ValueError(f"A {type(source_array).__name__} is not sparse: use csr_matrix or row_sparse_array.")
    return creation.array(source_array, ctx, dtype)


def zeros(stype: str, shape: Any, ctx: Context | None = None, dtype: Any = None) -> Any:
    """Make an array of zeros with the storage `stype`."""
    return creation.zeros(shape, ctx, dtype, stype)


empty = zeros


def retain(data: NDArray, indices: Any, out: NDArray | None = None, name: str | None = None) -> Any:
    """Return a row-sparse copy of `data` with only the rows `indices`."""
    if state.tracer is not None:
        return invoke("_sparse_retain", (data, indices), {}, out)
    return labelled(data, "row_sparse").retain(indices, out)


def _whole(stype: str, source: Any, shape: Shape | None, ctx: Context | None, dtype: Any) -> Any:
    if isinstance(source, tuple):
        result = zeros(stype, source, ctx, dtype)
    elif isinstance(source, BaseSparseNDArray) or storage.is_scipy(source):
        result = cast_storage(creation.array(source, ctx, dtype), stype)
    else:
        result = from_record(storage.from_dense(stype, _values(source, dtype)), ctx)
    if shape is not None and _sizes(shape) != result.shape:
        raise ValueError(f"The shape {shape} was asked for, but the array has shape {result.shape}.")
    return result


def _is_shape(parts: tuple[Any, ...]) -> bool:
    return all(isinstance(part, integer_types) for part in parts)


def _sizes(shape: Any) -> Shape:
    return tuple(map(int, shape))


def _values(source: Any, dtype: Any) -> np.ndarray:
    return converted(source, as_dtype(getattr(source, "dtype", FLOAT32) if dtype is None else dtype))


def _indices(source: Any) -> np.ndarray:
    return converted(source, np.dtype(np.int64))


def _extent(indices: np.ndarray) -> int:
    if not indices.size:
        raise ValueError("With no indices the shape cannot be worked out: pass shape.")
    return int(indices.max()) + 1
