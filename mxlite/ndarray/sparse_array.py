"""Arrays that store only what is not zero. Any operation without a sparse rule sees them as dense."""

from typing import Any, ClassVar

import numpy as np

from .. import engine
from ..base import MXNetError, Shape, as_dtype
from ..context import Context, as_context, cpu
from ..engine import Value
from ..formats import arrays as stored
from ..formats.arrays import SparseRecord
from ..tape import state
from . import sparse_storage as storage
from .dispatch import check_writable, invoke
from .indexing import converted, is_watched
from .ndarray import NDArray, wrap


class BaseSparseNDArray(NDArray):
    """What CSR and row-sparse arrays share. Their parts live on the host, whatever the context."""

    # Exactly one of these holds the contents: a dense value that was written is not waited for until it is needed.
    __slots__ = ("_dense", "_parts")

    _stype: ClassVar[str]
    _dense: Value | None
    _parts: SparseRecord

    @property
    def _value(self) -> Value:
        return self._dense or engine.from_host(storage.to_dense(self._parts))

    @_value.setter
    def _value(self, value: Value) -> None:
        self._dense = value

    @property
    def record(self) -> SparseRecord:
        """The stored parts, which must not be written to."""
        if self._dense is not None:
            self._parts = storage.from_dense(self._stype, engine.read(self._dense))
            self._dense = None
        return self._parts

    def _hold(self, record: SparseRecord, ctx: Context) -> None:
        self._parts, self._dense = record, None
        self._spec, self._ctx = engine.spec(record.shape, as_dtype(record.data.dtype)), ctx
        self._view = self._node = self._sink = self._origin = None

    def _viewed(self, shape: Shape, offset: int = 0, cls: Any = None) -> Any:
        return super()._viewed(shape, offset, cls or NDArray)

    def _part(self, part: np.ndarray) -> NDArray:
        return wrap(engine.from_host(part.copy()), self._ctx)

    @property
    def stype(self) -> str:
        """The kind of storage: "csr" or "row_sparse"."""
        return self._stype

    @property
    def data(self) -> NDArray:
        """A copy of the stored values."""
        return self._part(self.record.data)

    @property
    def indices(self) -> NDArray:
        """A copy of the column of each stored value for "csr", and of each stored row's number for "row_sparse"."""
        return self._part(self.record.aux[-1])

    def check_format(self, full_check: bool = True) -> None:
        """Raise if the parts are inconsistent. They are always checked in full when an array is made."""
        storage.tidied(self.record)

    def wait_to_read(self) -> None:
        """Wait until what was last written to the array has been computed."""
        if self._dense is not None:
            engine.wait(self._dense)

    def astype(self, dtype: Any, copy: bool = True) -> Any:
        """Return a copy with another dtype and the same storage."""
        if as_dtype(dtype) == self._spec.dtype or needs_gradient(self):
            return super().astype(dtype, copy)
        return from_record(self.record._replace(data=converted(self.record.data, as_dtype(dtype))), self._ctx)

    def copyto(self, other: NDArray | Context) -> Any:
        """Copy into an array of any storage, or into a new sparse array on a context."""
        if isinstance(other, Context) and not needs_gradient(self):
            if other.device_type == "gpu":
                engine.device_for(other)  # a missing one is refused at once
            return from_record(self.record, other)
        if isinstance(other, type(self)) and other.shape == self.shape and not is_watched():
            check_writable(other)
            other._parts, other._dense = self.astype(other.dtype, copy=False).record, None
            return other
        return super().copyto(other)

    def detach(self) -> Any:
        """Return a copy through which no gradient flows."""
        return from_record(self.record, self._ctx)

    __copy__ = detach

    def __getitem__(self, key: Any) -> Any:
        return self if isinstance(key, slice) and key == slice(None) else super().__getitem__(key)

    def __setitem__(self, key: Any, value: Any) -> None:
        if storage.is_scipy(value):
            value = from_record(storage.from_scipy(value, self._spec.dtype), self._ctx)
        if isinstance(value, BaseSparseNDArray) and isinstance(key, slice) and key == slice(None):
            value.copyto(self)
        else:
            super().__setitem__(key, value)

    def __repr__(self) -> str:
        return f"\n<{type(self).__name__} {'x'.join(map(str, self.shape))} @{self._ctx}>"

    def __getstate__(self) -> dict[str, Any]:
        return {"handle": bytearray(stored.dumps_one(self.record))}

    def __setstate__(self, pickled: dict[str, Any]) -> None:
        record = stored.loads_one(bytes(pickled["handle"]))
        if isinstance(record, np.ndarray) or record.stype != self._stype:
            raise MXNetError(f"The pickled array does not have {self._stype} storage.")
        self._hold(storage.tidied(record), cpu())


class CSRNDArray(BaseSparseNDArray):
    """A matrix in compressed sparse rows. Make one with `mx.nd.sparse.csr_matrix` or `tostype("csr")`."""

    __slots__ = ()
    _stype = "csr"

    @property
    def indptr(self) -> NDArray:
        """A copy of where each row begins in `data` and `indices`."""
        return self._part(self.record.aux[0])

    def asscipy(self) -> Any:
        """Return a copy as a `scipy.sparse.csr_matrix`."""
        return storage.to_scipy(self.record)

    def __getitem__(self, key: Any) -> Any:
        """Return a copy of the rows that a number, a slice or a list selects. One row keeps both axes."""
        if needs_gradient(self) or not isinstance(key, (int, np.integer, slice, list, np.ndarray)):
            return super().__getitem__(key)
        count = self.shape[0]
        if isinstance(key, slice):
            rows = np.arange(*key.indices(count))
        else:
            rows = np.flatnonzero(key) if np.asarray(key).dtype == bool else np.array(key, np.int64).ravel()
        if ((rows < -count) | (rows >= count)).any():
            raise IndexError(f"Row {key} is out of bounds for an array of shape {self.shape}.")
        return from_record(storage.rows_of(self.record, rows % max(count, 1)), self._ctx)


class RowSparseNDArray(BaseSparseNDArray):
    """An array of which only some rows are stored. Make one with `mx.nd.sparse.row_sparse_array` or `tostype`."""

    __slots__ = ()
    _stype = "row_sparse"

    def retain(self, indices: Any, out: NDArray | None = None) -> Any:
        """Return a copy with only the rows `indices`."""
        rows = np.unique(np.asarray(indices).astype(np.int64))
        if len(rows) and not 0 <= rows[0] <= rows[-1] < self.shape[0]:
            raise MXNetError(f"retain: the rows run from {rows[0]} to {rows[-1]}, but the shape is {self.shape}.")
        kept = from_record(
            SparseRecord(self._stype, self.shape, storage.entries_at(self.record, rows), (rows,)), self._ctx
        )
        return kept if out is None else kept.copyto(out)


_CLASSES: dict[str, type[BaseSparseNDArray]] = {"csr": CSRNDArray, "row_sparse": RowSparseNDArray}


def from_record(record: SparseRecord, ctx: Context | None = None) -> Any:
    """Make an array of parts that are tidy, and that nobody will write to."""
    array: Any = object.__new__(_CLASSES[record.stype])
    array._hold(record, as_context(ctx))
    return array


def needs_gradient(array: NDArray) -> bool:
    """Whether a result must come from a dense operator, for a gradient to reach `array` or for a graph to be traced."""
    return state.tracer is not None or (state.recording and array._node is not None and array._node[0].live)


def cast_storage(data: NDArray, stype: str, out: NDArray | None = None, name: str | None = None) -> Any:
    """Return a copy of `data` with "default", "csr" or "row_sparse" storage."""
    storage.check_stype(stype, data.shape)
    if stype == "default" or needs_gradient(data):
        result = invoke("_copyto", (data,), {}) if needs_gradient(data) else wrap(data.value, data.context)
        if stype != "default" and state.tracer is None:
            result = _CLASSES[stype]._holding(result.value, result.context, result._node)
    elif stype == data.stype:
        result = data.copy()
    else:
        result = from_record(storage.from_dense(stype, data.asnumpy()), data.context)
    return result if out is None else result.copyto(out)
