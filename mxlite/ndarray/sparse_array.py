"""Arrays that store only what is not zero."""

import functools
from collections.abc import Iterable
from typing import Any, ClassVar, Self

import numpy as np

from .. import engine
from ..base import MXNetError, Shape, as_dtype
from ..context import Context, as_context, cpu
from ..engine import Kernel, Spec, Value, sparse
from ..formats import arrays as stored
from ..formats.arrays import SparseRecord
from ..tape import Output, state
from . import sparse_storage as storage
from .dispatch import check_writable, invoke
from .indexing import converted, is_watched
from .ndarray import NDArray, wrap

_ANYTHING = "An operation without a sparse form"
_COPYING = "Copying into a dense array, such as that of a variable without an stype,"
_TO_DENSE = Kernel(lambda numbers, array: [array], _ANYTHING)


@functools.cache
def _to_sparse(stype: str) -> Kernel:
    return Kernel(lambda numbers, array: [sparse.from_dense(stype, array)], "cast_storage")


@functools.cache
def _cutter(room: int) -> Kernel:
    def cut(numbers: Any, array: sparse.Sparse) -> list[Any]:
        return [sparse.Sparse(array.stype, array.shape, array.keys[:room], array.entries[:room])]

    return Kernel(cut, "drop the padding", takes_sparse=True)


class BaseSparseNDArray(NDArray):
    """What CSR and row-sparse arrays share.

    The contents are `_parts` on the host, or `_held` in the engine, or both. The second is a sparse value, or a dense
    one that was written and whose zeros have not been looked for. A *whole* array is a model's weight: it always holds
    a dense value, which updates change in place, and all its rows count as stored.
    """

    __slots__ = ("_held", "_is_whole", "_parts")

    _stype: ClassVar[str]
    _held: Value | None
    _is_whole: bool
    _parts: SparseRecord | None

    @classmethod
    def _holding(cls, value: Value, ctx: Context, node: Output | None = None) -> Self:
        self = object.__new__(cls)
        self._held, self._parts, self._is_whole = value, None, False
        # Differentiating by a sparse input makes it dense, so it is on the tape only if a gradient can be wanted.
        self._spec, self._ctx, self._node = engine.spec(value.spec.shape, value.spec.dtype), ctx, None
        self._view = self._sink = self._origin = None
        if node is not None and node[0].live:
            self._node = node
        return self

    @classmethod
    def _zeros(cls, spec: Spec, ctx: Context) -> Any:
        return from_record(storage.empty(cls._stype, spec.shape, spec.dtype), ctx)

    def _hold(self, record: SparseRecord, ctx: Context) -> None:
        self._parts, self._held, self._is_whole = record, None, False
        self._spec, self._ctx = engine.spec(record.shape, as_dtype(record.data.dtype)), ctx
        self._view = self._node = self._sink = self._origin = None

    def _filled_in(self) -> Value:
        """Return the contents as a dense value."""
        held = self._held
        if held is not None and not held.spec.stype:
            return held
        if held is None or self._parts is not None:
            return engine.from_host(storage.to_dense(self.record))
        return engine.push(_TO_DENSE, [held], self._ctx)[0]

    @property
    def _value(self) -> Value:
        if self._parts is not None and (self._held is None or self._held.spec.stype):
            sparse.notices.note(_ANYTHING, self._stype, self.shape, self._spec.dtype)
            sparse.notices.tell()
        return self._filled_in()

    @_value.setter
    def _value(self, value: Value) -> None:
        if value.spec.stype not in (None, self._stype) or (value.spec.stype and self._is_whole):
            (value,) = engine.push(_TO_DENSE, [value], self._ctx)
        self._held, self._parts = value, None

    @property
    def stored(self) -> Value:
        """The contents as kernels take them: a sparse value, or the dense one that was last written to the rows."""
        if self._held is None:
            self._held = storage.to_value(self.record)
        return self._held

    @property
    def compact(self) -> Value:
        """The contents as a sparse value."""
        held = self.stored
        if held.spec.stype:
            return held
        if held.on_host is not None:
            return storage.to_value(self.record)
        return engine.push(_to_sparse(self._stype), [held], self._ctx)[0]

    @property
    def trimmed(self) -> Value:
        """`stored`, with no more padding than it needs. This waits, but without it each sum would have more."""
        held = self.stored
        if isinstance(held.spec, sparse.SparseSpec) and held.device is not None:
            room = sparse.capacity_for(storage.count_of(engine.resolve(held)))
            if room < held.spec.capacity:
                (held,) = engine.push(_cutter(room), [held], self._ctx)
                self._held = held
        return held

    @property
    def record(self) -> SparseRecord:
        """The stored parts, which must not be written to."""
        if self._parts is None:
            assert self._held is not None
            if self._is_whole:
                return SparseRecord(self._stype, self.shape, engine.read(self._held), (np.arange(self.shape[0]),))
            if not self._held.spec.stype:
                return storage.from_dense(self._stype, engine.read(self._held))
            engine.wait(self._held)
            self._parts = storage.from_sparse(engine.resolve(self._held))
        return self._parts

    def _read(self) -> np.ndarray:
        held = self._held
        return storage.to_dense(self.record) if held is None or held.spec.stype else engine.read(held)

    def _viewed(self, shape: Shape, offset: int = 0, cls: Any = None) -> Any:
        return super()._viewed(shape, offset, cls or NDArray)

    def _part(self, part: np.ndarray) -> NDArray:
        return wrap(engine.from_host(part.copy()), self._ctx)

    def _twin(self, ctx: Context) -> Any:
        """Return a copy that is off the tape."""
        twin = (
            from_record(self.record, ctx) if self._held is None else self._holding(engine.place(self._held, ctx), ctx)
        )
        twin._parts, twin._is_whole = self._parts, self._is_whole
        return twin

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
        if self._held is not None:
            engine.wait(self._held)

    def astype(self, dtype: Any, copy: bool = True) -> Any:
        """Return a copy with another dtype and the same storage."""
        dtype = dtype._spec.dtype if isinstance(dtype, NDArray) else as_dtype(dtype)
        if dtype == self._spec.dtype:
            return self.copy() if copy else self
        if self._parts is not None and not needs_gradient(self):
            return from_record(self._parts._replace(data=converted(self._parts.data, dtype)), self._ctx)
        result = invoke("Cast", (self,), {"dtype": dtype})
        result._is_whole = self._is_whole
        return result

    def copyto(self, other: NDArray | Context) -> Any:
        """Copy into an array of any storage, or into a new sparse array on a context."""
        if isinstance(other, Context) and not needs_gradient(self):
            if other.device_type == "gpu":
                engine.device_for(other)  # a missing one is refused at once
            return self._twin(other)
        if isinstance(other, type(self)) and other.shape == self.shape and not needs_gradient(self):
            check_writable(other)
            source = self.astype(other.dtype, copy=False)._twin(other._ctx)
            other._held, other._parts = (
                (source._filled_in(), None) if other._is_whole else (source._held, source._parts)
            )
            return other
        if isinstance(other, NDArray) and other.stype == "default" and not is_watched() and self.stored.spec.stype:
            sparse.notices.note(_COPYING, self._stype, self.shape, self._spec.dtype)
            sparse.notices.tell()
            return wrap(engine.from_host(self._read()), self._ctx).copyto(other)
        return super().copyto(other)

    def detach(self) -> Any:
        """Return a copy through which no gradient flows."""
        return super().detach() if state.tracer is not None else self._twin(self._ctx)

    def __copy__(self) -> Any:
        return self._twin(self._ctx)

    def __getitem__(self, key: Any) -> Any:
        return self if _is_everything(key) else super().__getitem__(key)

    def __setitem__(self, key: Any, value: Any) -> None:
        if storage.is_scipy(value):
            value = from_record(storage.from_scipy(value, self._spec.dtype), self._ctx)
        elif isinstance(value, (int, float)) and value == 0 and _is_everything(key) and not is_watched():
            value = self._zeros(self._spec, self._ctx)
        if isinstance(value, BaseSparseNDArray) and _is_everything(key):
            value.copyto(self)
        else:
            super().__setitem__(key, value)

    def __repr__(self) -> str:
        return f"\n<{type(self).__name__} {'x'.join(map(str, self.shape))} @{self._ctx}>"

    def __getstate__(self) -> dict[str, Any]:
        return {"handle": bytearray(stored.dumps_one(self.record)), **({"is_whole": True} if self._is_whole else {})}

    def __setstate__(self, pickled: dict[str, Any]) -> None:
        record = stored.loads_one(bytes(pickled["handle"]))
        if isinstance(record, np.ndarray) or record.stype != self._stype:
            raise MXNetError(f"The pickled array does not have {self._stype} storage.")
        self._hold(storage.tidied(record), cpu())
        if pickled.get("is_whole"):
            self._held, self._parts, self._is_whole = self._filled_in(), None, True


def _is_everything(key: Any) -> bool:
    return key is ... or (isinstance(key, slice) and key == slice(None))


class CSRNDArray(BaseSparseNDArray):
    """A matrix in compressed sparse rows. Make one with `mx.nd.sparse.csr_matrix` or `tostype("csr")`."""

    __slots__ = ()
    _stype = "csr"

    @property
    def stored(self) -> Value:
        """The contents as a sparse value, unless a gradient is to flow through the zeros."""
        if self._held is not None and not self._held.spec.stype and self._node is None:
            self._parts, self._held = self.record, None
        return super().stored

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

    @property
    def _empty_spec(self) -> Spec:
        return _empty_rows(self._spec)

    def retain(self, indices: Any, out: NDArray | None = None) -> Any:
        """Return a copy with only the rows `indices`."""
        if state.tracer is None:
            rows = np.unique(np.asarray(indices).astype(np.int64))
            if len(rows) and not 0 <= rows[0] <= rows[-1] < self.shape[0]:
                raise MXNetError(f"retain: the rows run from {rows[0]} to {rows[-1]}, but the shape is {self.shape}.")
            padded = np.pad(rows, (0, sparse.capacity_for(len(rows)) - len(rows)), constant_values=self.shape[0])
            indices = wrap(engine.from_host(padded), self._ctx)
        return invoke("_sparse_retain", (self, indices), {}, out)


@functools.lru_cache(maxsize=256)
def _empty_rows(spec: Spec) -> Spec:
    return sparse.SparseSpec("row_sparse", spec.shape, spec.dtype, sparse.capacity_for(0))


NDArray.sparse_classes.update(csr=CSRNDArray, row_sparse=RowSparseNDArray)


def labelled(array: NDArray, stype: str) -> Any:
    """Return an array with the same value and place on the tape, that shows a kind of storage."""
    if stype in (array.stype, "default"):
        return array
    return NDArray.sparse_classes[stype]._holding(array.value, array.context, array._node)


def as_weight(array: NDArray, stype: str) -> Any:
    """Return a copy, off the tape, to be a model's weight. Any but a row_sparse one is dense."""
    value = array._filled_in() if isinstance(array, BaseSparseNDArray) else array.value
    if stype != "row_sparse":
        return array.result_class._holding(value, array.context)
    weight = RowSparseNDArray._holding(value, array.context)
    weight._is_whole = True
    return weight


def is_whole(array: NDArray) -> bool:
    """Whether an array is a row_sparse weight that holds all its rows."""
    return isinstance(array, BaseSparseNDArray) and array._is_whole


def trim(arrays: Iterable[NDArray]) -> None:
    """Drop the padding that sparse arrays do not need, before they are added up."""
    for array in arrays:
        if array.sparse_rule:
            _ = array.trimmed


def elements_of(array: NDArray) -> np.ndarray:
    """Wait for an array, and return its elements in any shape. Zeros that it does not store may be left out."""
    return array.record.data if array.stored.spec.stype else array.asnumpy()  # type: ignore[attr-defined]


def from_record(record: SparseRecord, ctx: Context | None = None) -> Any:
    """Make an array of parts that are tidy, and that nobody will write to."""
    array: Any = object.__new__(NDArray.sparse_classes[record.stype])
    array._hold(record, as_context(ctx))
    return array


def needs_gradient(array: NDArray) -> bool:
    """Whether a result must come from an operator, for a gradient to reach `array` or for a graph to be traced."""
    return state.tracer is not None or (state.recording and array._node is not None and array._node[0].live)


def cast_storage(data: NDArray, stype: str, out: NDArray | None = None, name: str | None = None) -> Any:
    """Return a copy of `data` with "default", "csr" or "row_sparse" storage."""
    storage.check_stype(stype, data.shape)
    if needs_gradient(data):
        result = invoke("cast_storage", (data,), {"stype": stype})
        result = result if state.tracer is not None else labelled(result, stype)
    elif stype == "default":
        result = as_weight(data, stype)
    elif stype == data.stype:
        result = data.copy()
    else:
        result = from_record(storage.from_dense(stype, data.asnumpy()), data.context)
    return result if out is None else result.copyto(out)
