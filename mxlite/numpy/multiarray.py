"""`mx.np.ndarray`, and how NumPy-style functions run on it."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import ops
from ..base import FLOAT32, MXNetError, as_dtype, is_float, numeric_types
from ..context import Context, as_context
from ..error import OutOfRangeError
from ..ndarray import NDArray, creation, indexing
from ..ndarray.dispatch import function_for, invoke, write
from ..tape import state
from . import catalogue, host
from .front import Front
from .methods import NumpyMethods

_PLAIN = (np.ndarray, list, tuple, range, *numeric_types)


def _in_place(name: str) -> Callable[[Any, Any], Any]:
    def method(self: "ndarray", other: Any) -> Any:
        if not isinstance(other, numeric_types):
            other = ARRAYS.operand(other)
            if np.can_cast(other.dtype, self.dtype, "same_kind"):
                other = other.astype(self.dtype, copy=False)
        return ARRAYS.functions[name](self, other, self)

    return method


class ndarray(NumpyMethods, NDArray):
    """An array that follows NumPy: it may have no axes or no elements, comparisons give booleans, and dtypes mix.

    It shares contexts and autograd with `mx.nd`. Make one with `mx.np.array`, `mx.np.zeros` and the like.
    """

    __slots__ = ()

    numpy_semantics = True

    __iadd__, __isub__, __imul__, __itruediv__ = map(_in_place, ("add", "subtract", "multiply", "true_divide"))
    __imod__, __ifloordiv__ = map(_in_place, ("mod", "floor_divide"))
    __iand__, __ior__, __ixor__ = map(_in_place, ("bitwise_and", "bitwise_or", "bitwise_xor"))

    @property
    def dtype(self) -> np.dtype:
        """The type of the elements."""
        return self._spec.dtype

    def __getitem__(self, key: Any) -> Any:
        if _is_flag(key):
            return indexing.get_item(self, None)[: int(key)]
        return indexing.get_item(self, _readable(key))

    def __setitem__(self, key: Any, value: Any) -> None:
        is_mask = isinstance(key, ndarray) and key.dtype == bool and key.shape == self.shape
        if is_mask and isinstance(value, numeric_types):
            # One program serves every mask, however many elements it selects.
            invoke("_npi_where_lscalar", (key, self), {"scalar": value}, out=self)
        elif not _is_flag(key):
            indexing.set_item(self, _readable(key), value)
        elif key:
            indexing.set_item(self, ..., value)

    def __contains__(self, value: Any) -> bool:
        return bool((self == value).any())

    def __index__(self) -> int:
        if self.shape or self.dtype.kind not in "iu":
            raise TypeError(f"Only an integer array without axes is an index, and this one is {self._spec}.")
        return int(self)

    def __float__(self) -> float:
        return float(self._as_number())

    def __int__(self) -> int:
        return int(self._as_number())

    def _as_number(self) -> Any:
        if self.size != 1:
            raise TypeError(f"Only an array of one element is a number, and this one has shape {self.shape}.")
        return self.asscalar()

    def item(self, *args: Any) -> Any:
        """Return the only element, or the one at a position, as a Python number."""
        return self.asnumpy().item(*args)

    def tolist(self) -> Any:
        """Return the elements as nested lists of Python numbers."""
        return self.asnumpy().tolist()

    def sort(self, axis: int = -1, kind: str | None = None, order: None = None) -> "ndarray":
        """Sort in place along `axis`, and return the array."""
        self[...] = ARRAYS.functions["sort"](self, axis, kind, order)
        return self

    def nonzero(self) -> tuple["ndarray", ...]:
        """Return the positions of the non-zero elements: one array for each axis."""
        return ARRAYS.functions["nonzero"](self)

    def astype(  # type: ignore[override]
        self, dtype: Any, order: str = "K", casting: Any = "unsafe", subok: bool = True, copy: bool = True
    ) -> Any:
        """Return a copy with another dtype. With `copy=False`, an array that has it already is returned itself."""
        if order == "F" or not subok:
            raise ValueError("astype() keeps the layout and the class, so it takes neither order='F' nor subok=False.")
        if not np.can_cast(self.dtype, as_dtype(dtype), casting):
            raise TypeError(f"The rule {casting!r} does not allow converting {self.dtype} to {as_dtype(dtype)}.")
        return super().astype(dtype, copy)

    def as_in_ctx(self, ctx: Context) -> Any:
        """Return the array itself if it is on `ctx`, and otherwise a copy there."""
        return self.as_in_context(ctx)

    def __repr__(self) -> str:
        data = self._read()
        parts = [np.array2string(data, separator=", ", prefix="array(")]
        parts += [f"shape={self.shape}"] * (self.size == 0 and self.ndim != 1)
        parts += [f"dtype={self.dtype}"] * (self.dtype not in (FLOAT32, bool))
        parts += [f"ctx={self._ctx}"] * (self._ctx.device_type == "gpu")
        return f"array({', '.join(parts)})"

    def __str__(self) -> str:
        return str(self._read()) + f" @{self._ctx}" * (self._ctx.device_type == "gpu" and self.ndim > 0)

    def __format__(self, spec: str) -> str:
        return format(self.item() if self.size == 1 and (spec or not self.ndim) else str(self), spec)

    # NumPy's own functions, called on this array

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        if len(kwargs.get("out", ())) == 1:
            kwargs["out"] = kwargs["out"][0]
        ours = ARRAYS.functions.get(ufunc.__name__) if method == "__call__" else None
        return _dispatch(ours, getattr(ufunc, method), inputs, kwargs)

    def __array_function__(self, func: Any, types: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        table = {"numpy": ARRAYS.functions, "numpy.linalg": LINALG}.get(func.__module__, {})
        # Beyond the first three, some of MXNet's parameters are in another order than NumPy's.
        ours = table.get(func.__name__) if len(args) <= 3 or func is np.einsum else None
        return _dispatch(ours, func, args, kwargs)


def _dispatch(ours: Any, theirs: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Call our function if it takes these arguments, and otherwise NumPy's on copies."""
    if ours is not None and not isinstance(kwargs.get("out"), (np.ndarray, tuple)):
        try:
            inspect.signature(ours).bind(*args, **kwargs)
        except TypeError:
            pass
        else:
            return ours(*args, **kwargs)
    return host.compute(ARRAYS, theirs, *args, **kwargs)


def _is_flag(key: Any) -> bool:
    return isinstance(key, (bool, np.bool_)) or (isinstance(key, ndarray) and not key.shape and key.dtype == bool)


def _readable(key: Any) -> Any:
    """Return a key with its index arrays read, so that positions out of range raise and are not clipped."""
    if isinstance(key, tuple):
        return tuple(map(_readable, key))
    return key.asnumpy() if isinstance(key, NDArray) and state.tracer is None else key


def array(object: Any, dtype: Any = None, ctx: Context | None = None) -> ndarray:
    """Copy an array, a nested list or a number. Arrays keep their dtype, and all else is float32 unless given."""
    if isinstance(object, NDArray):
        return _adopted(creation.array(object, ctx, dtype))
    if dtype is None and hasattr(object, "dtype"):
        dtype = np.dtype(object.dtype).newbyteorder("=")
    return _adopted(creation.array(creation.adopt(indexing.converted(object, as_dtype(dtype))), ctx))


def asarray(a: Any, dtype: Any = None, ctx: Context | None = None) -> ndarray:
    """Like `array`, but an `mx.np` array that needs no change is returned itself."""
    if not isinstance(a, NDArray):
        return array(a, dtype, ctx)
    same = a.as_np_ndarray().astype(a.dtype if dtype is None else dtype, copy=False)
    return same if ctx is None else same.as_in_ctx(ctx)


def _adopted(new: Any) -> Any:
    """Turn an array that was just made into an `mx.np` array."""
    new.__class__ = ndarray
    return new


class _ArrayFront(Front):
    kind = ndarray
    classic = staticmethod(function_for)

    def call(self, op: str, /, *inputs: Any, out: Any = None, ctx: Any = None, **attrs: Any) -> Any:
        attrs.pop("name", None)
        for name, value in attrs.items():
            if isinstance(value, NDArray):
                attrs[name] = value.asnumpy().tolist()
            elif isinstance(value, (tuple, list)) and any(isinstance(item, NDArray) for item in value):
                attrs[name] = tuple(item.asscalar() if isinstance(item, NDArray) else item for item in value)
        if inputs:
            near = next((item._ctx for item in inputs if isinstance(item, NDArray)), ctx)
            arrays = [item if type(item) is ndarray else self.operand(item, near) for item in inputs]
            return invoke(op, arrays, attrs, out, ctx)
        found = ops.find(op)
        if found.is_random or state.tracer is not None or op == "_npi_function":
            result = invoke(found, (), attrs, out, ctx)
            return out if out is not None else [*map(_adopted, result)] if type(result) is list else _adopted(result)
        result = _made_on_host(found, attrs, as_context(ctx))
        if out is not None:
            write((out,), (result,), op)
        return result if out is None else out

    def operand(self, value: Any, ctx: Context | None = None) -> Any:
        if isinstance(value, ndarray):
            return value
        if isinstance(value, _PLAIN):
            if state.recording and isinstance(value, (list, tuple)) and any(type(item) is ndarray for item in value):
                return self.call("_npi_stack", *value)
            return array(value, ctx=ctx)
        hint = " Convert it with as_np_ndarray()." if isinstance(value, NDArray) else ""
        found = f"{type(value).__module__}.{type(value).__name__}"
        raise TypeError(f"An operand of mx.np must be an mx.np.ndarray, a list or a number, not {found}.{hint}")

    def beside(self, operand: Any, number: Any, dtype: str = "float32") -> Any:
        operand = self.operand(operand)
        if is_float(operand._spec.dtype) or not isinstance(number, (float, np.floating)) or float(number).is_integer():
            return operand
        return operand.astype(dtype)

    def check_positions(self, indices: Any, source: Any, axis: int) -> bool:
        if state.tracer is not None or not -source.ndim <= axis < source.ndim:
            return False
        positions, size = np.asarray(indices).astype("int64"), source.shape[axis]
        outside = positions[(positions < -size) | (positions >= size)]
        if outside.size:
            raise OutOfRangeError(f"take: the index {outside[0]} is out of range for an axis of size {size}.")
        return True


def _made_on_host(found: ops.Operator, attrs: dict[str, Any], ctx: Context) -> ndarray:
    """Run an operator without inputs with NumPy, so that nothing is compiled for it."""
    given = ops.configure(found, attrs).keywords
    if found.name == "_npi_full":
        return _adopted(creation.full(given["shape"], given["value"], ctx, given["dtype"]))
    try:
        return array(found.function(**given), ctx=ctx)
    except (ValueError, ZeroDivisionError, OverflowError) as error:
        raise MXNetError(f"{found.name.removeprefix('_npi_')}: {error}.") from None


ARRAYS = _ArrayFront()
ARRAYS.functions |= catalogue.main_functions(ARRAYS) | host.main_functions(ARRAYS)
LINALG = catalogue.linalg_functions(ARRAYS) | host.linalg_functions(ARRAYS)
ndarray._front = ARRAYS
NDArray.numpy_class = ndarray.result_class = ndarray
