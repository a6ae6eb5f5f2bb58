"""NDArray, the array class."""

import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .. import engine
from ..base import BFLOAT16, MXNetError, Shape, as_dtype
from ..context import Context, cpu
from ..engine import Value
from ..error import ArgumentError
from ..formats import arrays as stored
from ..ops.core import overloads
from ..ops.core.methods import OperatorMethods
from ..ops.reshaping import resolve_shape
from ..tape import state
from . import indexing
from .arithmetic import combine
from .cell import Cell
from .differentiable import Differentiable
from .dispatch import invoke
from .indexing import is_watched


def _in_place(overload: overloads.Overload) -> Callable[[Any, Any], Any]:
    return lambda self, other: combine(overload, self, other, out=self)


class NDArray(Differentiable, overloads.Arithmetic, OperatorMethods):
    """An array on a context. Operations on it return at once, and reading it waits for them.

    Make one with `mx.nd.array`, `mx.nd.zeros` and the like. `NDArray(x.handle)` shares the memory of `x`.
    """

    __slots__ = ()

    def __init__(self, handle: Any, writable: bool = True) -> None:
        if handle is not None and not isinstance(handle, Cell):
            raise TypeError(f"Make an array from a {type(handle).__name__} with mx.nd.array(), not NDArray().")
        source = wrap(indexing.filled((0,), as_dtype(None), 0), cpu()) if handle is None else handle
        shared = source._viewed(source._spec.shape, cls=NDArray)
        shared._view.writable &= bool(writable)
        self._spec, self._ctx, self._view = shared._spec, shared._ctx, shared._view
        self._node = self._sink = self._origin = None

    _combine = staticmethod(combine)
    __iadd__, __isub__, __imul__ = map(_in_place, (overloads.ADD, overloads.SUBTRACT, overloads.MULTIPLY))
    __itruediv__, __imod__ = map(_in_place, (overloads.DIVIDE, overloads.MODULO))
    __getitem__ = indexing.get_item
    __setitem__ = indexing.set_item

    def _operator(self, name: str) -> Callable[..., Any]:
        return getattr(sys.modules[__package__], name)

    @property
    def shape(self) -> Shape:
        """The size of each axis."""
        return self._spec.shape

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self._spec.shape)

    @property
    def size(self) -> int:
        """The number of elements."""
        return self._spec.size

    @property
    def dtype(self) -> Any:
        """The type of the elements, as a NumPy scalar type such as `numpy.float32`."""
        return self._spec.dtype.type

    @property
    def context(self) -> Context:
        """Where the array lives."""
        return self._ctx

    ctx = context

    @property
    def stype(self) -> str:
        """The kind of storage."""
        return "default"

    @property
    def handle(self) -> "NDArray":
        """What stands for the array where MXNet passes a C pointer."""
        return self

    @property
    def writable(self) -> bool:
        """False for an array that was made with `writable=False`, and for its views."""
        return self._view is None or self._view.writable

    @property
    def T(self) -> Any:
        """A copy with the axes reversed. An array with one axis gives itself."""
        return self if self.ndim < 2 else invoke("transpose", (self,), {})

    # Reading

    def asnumpy(self) -> np.ndarray:
        """Wait for the array and return a NumPy copy of it."""
        if state.tracer is not None:
            state.tracer.on_read(self)
        return self._read()

    def asscalar(self) -> Any:
        """Return the only element, as a NumPy scalar."""
        if self._spec.size != 1:
            raise ValueError(f"asscalar() needs an array of one element, but this one has shape {self.shape}.")
        return self.asnumpy().reshape(-1)[0]

    def wait_to_read(self) -> None:
        """Wait until the array has been computed."""
        engine.wait(self.value)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        if copy is False:
            raise ValueError("An NDArray cannot be turned into a NumPy array without a copy.")
        return self.asnumpy() if dtype is None else self.asnumpy().astype(dtype, copy=False)

    def _exported(self) -> Any:
        """Return a copy for another library to keep: the engine may reuse the buffer of the array itself."""
        if self._ctx.device_type != "gpu" and self._spec.dtype != BFLOAT16:
            return self.asnumpy()
        return engine.device_for(self._ctx).put(engine.resolve(self.value))

    def __dlpack__(self, *, copy: bool | None = None, **options: Any) -> Any:
        if copy is False:
            raise BufferError("An NDArray cannot share its memory, which the engine reuses: allow a copy.")
        return self._exported().__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._exported().__dlpack_device__() if self._ctx.device_type == "gpu" else (1, 0)

    def to_dlpack_for_read(self) -> Any:
        """Return a DLPack capsule that holds a copy of the array."""
        return self.__dlpack__()

    def __bool__(self) -> bool:
        if self._spec.size > 1:
            raise ValueError(f"The truth value of an array of shape {self.shape} is ambiguous: reduce it first.")
        return bool(self._spec.size and self.asscalar())

    def __float__(self) -> float:
        return float(self.asscalar())

    def __int__(self) -> int:
        return int(self.asscalar())

    def __len__(self) -> int:
        if not self._spec.shape:
            raise TypeError("An array without axes has no len().")
        return self._spec.shape[0]

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))

    def __repr__(self) -> str:
        return f"\n{self._read()}\n<{type(self).__name__} {'x'.join(map(str, self.shape))} @{self._ctx}>"

    # Pickling, in MXNet's layout

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (None,), self.__getstate__()

    def __getstate__(self) -> dict[str, Any]:
        return {"handle": bytearray(stored.dumps_one(self.asnumpy(), self.numpy_semantics or not self.shape))}

    def __setstate__(self, pickled: dict[str, Any]) -> None:
        data = stored.loads_one(bytes(pickled["handle"]))
        if not isinstance(data, np.ndarray):
            raise MXNetError(f"The pickled array has {data.stype} storage, which an NDArray cannot hold.")
        self._value = engine.from_host(data)
        self._spec, self._ctx = self._value.spec, cpu()
        self._view = self._node = self._sink = self._origin = None

    def __copy__(self) -> Any:
        return self._holding(self.value, self._ctx)

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        return self.__copy__()

    # Copies

    def copy(self) -> Any:
        """Return a copy on the same context."""
        return self.copyto(self._ctx)

    def copyto(self, other: "NDArray | Context") -> Any:
        """Copy into an array of the same shape, converting to its dtype, or into a new array on a context."""
        if isinstance(other, Context):
            if is_watched():
                return invoke("_copyto", (self._sent_to(other),), {}, ctx=other)
            return self.result_class._holding(engine.place(self.value, other), other)
        if not isinstance(other, Cell):
            raise TypeError(f"copyto() takes an NDArray or a Context, not {type(other).__name__}.")
        if other._spec.shape != self._spec.shape:
            raise MXNetError(f"An array of shape {self.shape} cannot be copied into one of shape {other.shape}.")
        source = self if other._spec is self._spec else self.astype(other._spec.dtype)
        if is_watched():
            return invoke("_copyto", (source._sent_to(other._ctx),), {}, out=other, ctx=other._ctx)
        other.assign(engine.place(source.value, other._ctx))
        return other

    def _sent_to(self, ctx: Context) -> Any:
        """Return the input for a recorded copy. A GPU that read a host value itself would keep it for good."""
        if ctx.device_type != "gpu" or state.tracer is not None:
            return self
        return self.result_class._holding(engine.place(self.value, ctx), self._ctx, self._node)

    def as_in_context(self, context: Context) -> Any:
        """Return the array itself if it is on `context`, and otherwise a copy there."""
        return self if self._ctx == context else self.copyto(context)

    def astype(self, dtype: Any, copy: bool = True) -> Any:
        """Return a copy with another dtype. With `copy=False`, an array that has it already is returned itself."""
        dtype = dtype._spec.dtype if isinstance(dtype, Cell) else as_dtype(dtype)
        if dtype == self._spec.dtype:
            return self.copy() if copy else self
        if not is_watched() and (data := self.value.on_host) is not None:
            return self.result_class._holding(engine.from_host(indexing.converted(data, dtype)), self._ctx)
        return invoke("Cast", (self,), {"dtype": dtype})

    def tostype(self, stype: str) -> Any:
        """Return a copy with "default", "csr" or "row_sparse" storage."""
        return self._operator("cast_storage")(self, stype=stype)

    def as_nd_ndarray(self) -> "NDArray":
        """Return the array as an `mx.nd` array that shares its memory and its gradient."""
        return self._as(NDArray)

    def as_np_ndarray(self) -> Any:
        """Return the array as an `mx.np` array that shares its memory and its gradient."""
        return self._as(self.numpy_class)

    def _as(self, cls: type) -> Any:
        if type(self) is cls:
            return self
        if state.tracer is not None:
            twin = indexing.view(self, self.shape, 0, "_copyto", {})
            twin.__class__ = cls
            return twin
        twin = self._viewed(self.shape, cls=cls)
        twin._node, twin._sink, twin._origin = self._node, self._sink, self._origin
        return twin

    # Shapes

    def reshape(self, *shape: Any, **kwargs: Any) -> Any:
        """Return a view with another shape, given as one tuple or size by size, with the codes of `mx.nd.reshape`."""
        reverse = bool(kwargs.pop("reverse", False))
        sizes = kwargs.pop("shape", None) if not shape else shape[0] if np.iterable(shape[0]) else shape
        if kwargs or sizes is None:
            raise TypeError(f"reshape() takes a shape and `reverse`, but got {list(kwargs) or 'no shape'}.")
        codes = tuple(map(int, sizes if np.iterable(sizes) else (sizes,)))
        try:
            target = resolve_shape(self.shape, codes, reverse)
        except ValueError as error:
            raise ArgumentError(f"reshape: {error}.") from None
        return indexing.view(self, target, 0, "Reshape", {"shape": codes, "reverse": reverse})

    def _reshaped(self, op: str, attrs: dict[str, Any], inplace: bool) -> Any:
        result = invoke(op, (self,), attrs)
        return indexing.view(self, result.shape, 0, op, attrs) if inplace else result

    def flatten(self, inplace: bool = False) -> Any:
        """Fold all axes after the first into one. The result is a copy, or a view if `inplace`."""
        return self._reshaped("Flatten", {}, inplace)

    def expand_dims(self, axis: int, inplace: bool = False) -> Any:
        """Insert an axis of size 1. The result is a copy, or a view if `inplace`."""
        return self._reshaped("expand_dims", {"axis": axis}, inplace)

    def squeeze(self, axis: Any = None, inplace: bool = False) -> Any:
        """Remove axes of size 1. The result is a copy, or a view if `inplace`."""
        return self._reshaped("squeeze", {"axis": axis}, inplace)

    def broadcast_to(self, shape: Any) -> Any:
        """Repeat axes of size 1 to fill `shape`, adding leading axes as needed."""
        missing = len(shape) - self.ndim
        source = self.reshape((1,) * missing + self.shape) if missing > 0 else self
        return invoke("broadcast_to", (source,), {"shape": tuple(shape)})

    def slice_assign(self, rhs: "NDArray", begin: Any, end: Any, step: Any) -> Any:
        """Write an array into the part that `mx.nd.slice` would select."""
        return invoke("_slice_assign", (self, rhs), {"begin": begin, "end": end, "step": step}, out=self)

    def slice_assign_scalar(self, value: float, begin: Any, end: Any, step: Any) -> Any:
        """Fill the part that `mx.nd.slice` would select with a number."""
        attrs = {"scalar": value, "begin": begin, "end": end, "step": step}
        return invoke("_slice_assign_scalar", (self,), attrs, out=self)


Cell.result_class = NDArray


def wrap(value: Value, ctx: Context) -> NDArray:
    """Return a new array that holds `value`."""
    return NDArray._holding(value, ctx)


def waitall() -> None:
    """Wait until all pending work is done."""
    engine.wait_all()
