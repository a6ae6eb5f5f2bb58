"""Making arrays. They start on the host, so that nothing is compiled for them."""

import operator
from typing import Any

import jax
import numpy as np

from .. import engine
from ..base import MXNetError, Shape, as_dtype
from ..context import Context, as_context
from ..util import is_np_shape
from . import sparse_storage
from .cell import Cell
from .dispatch import invoke, write
from .indexing import converted, filled
from .ndarray import NDArray, wrap
from .sparse_array import BaseSparseNDArray, from_record

_CPU = Context("cpu")


def _placed(value: engine.Value, ctx: Context | None) -> NDArray:
    ctx = as_context(ctx)
    if ctx.device_type == "gpu":
        engine.device_for(ctx)
    return wrap(value, ctx)


def _as_shape(shape: Any) -> Shape:
    try:
        sizes = tuple(map(operator.index, shape if np.iterable(shape) else (shape,)))
    except TypeError:
        raise MXNetError(f"A shape is an integer or a tuple of integers, not {shape!r}.") from None
    if any(size < 0 for size in sizes):
        raise MXNetError(f"The shape {sizes} has a negative size.")
    return sizes


def array(source_array: Any, ctx: Context | None = None, dtype: Any = None) -> NDArray:
    """Copy an array, a nested list or a number. The dtype is float32 unless given, or the source is an NDArray."""
    if sparse_storage.is_scipy(source_array):
        dtype = as_dtype(source_array.dtype if dtype is None else dtype)
        return from_record(sparse_storage.from_scipy(source_array, dtype), ctx)
    if isinstance(source_array, NDArray):
        same = source_array.astype(source_array.dtype if dtype is None else dtype, copy=False)
        if isinstance(same, BaseSparseNDArray):
            return same._twin(as_context(ctx))
        return _placed(engine.place(same.value, as_context(ctx)), ctx)
    data = converted(source_array, as_dtype(dtype))
    return _placed(engine.from_host(data if is_np_shape() else np.atleast_1d(data)), ctx)


def adopt(data: np.ndarray, array_cls: type[NDArray] = NDArray) -> Any:
    """Make a CPU array around a NumPy array that nobody else will write to."""
    as_dtype(data.dtype)
    return array_cls._holding(engine.from_host(np.asarray(data, order="C")), _CPU)


def from_numpy(ndarray: np.ndarray, zero_copy: bool = True, array_cls: type[NDArray] = NDArray) -> Any:
    """Copy a NumPy array to a CPU array of its dtype.

    `zero_copy` makes the source read-only, as in MXNet. It is copied even so: its base or a view could still change it.
    """
    result = adopt(np.array(ndarray, ndarray.dtype.newbyteorder("="), order="C"), array_cls)
    if zero_copy and ndarray.flags.c_contiguous:
        ndarray.flags.writeable = False
    return result


class _Capsule:
    """A bare DLPack capsule of CPU memory, with the methods that NumPy asks for."""

    def __init__(self, capsule: Any) -> None:
        self.capsule = capsule

    def __dlpack__(self, **options: Any) -> Any:
        return self.capsule

    def __dlpack_device__(self) -> tuple[int, int]:
        return 1, 0


def from_dlpack(dlpack: Any) -> NDArray:
    """Copy a DLPack capsule of CPU memory, or any object with `__dlpack__`, to a CPU array."""
    source = dlpack if hasattr(dlpack, "__dlpack__") else _Capsule(dlpack)
    try:
        data = np.from_dlpack(source)
    except (BufferError, RuntimeError):
        # NumPy takes neither bfloat16 nor an accelerator's memory.
        engine.device_for(_CPU)
        with jax.enable_x64(True):
            data = np.asarray(jax.dlpack.from_dlpack(source))
    return from_numpy(data, zero_copy=False)


def to_dlpack_for_read(data: NDArray) -> Any:
    """Return a DLPack capsule that holds a copy of an array."""
    return data.to_dlpack_for_read()


def full(shape: Any, val: float, ctx: Context | None = None, dtype: Any = np.float32, out: Any = None) -> NDArray:
    """Make an array filled with `val`, or fill `out`."""
    if isinstance(out, Cell) and dtype is np.float32:
        dtype = out._spec.dtype
    result = _placed(filled(_as_shape(shape), as_dtype(dtype), val), ctx)
    if out is None:
        return result
    write((out,), (result,), "full")
    return out


def zeros(
    shape: Any,
    ctx: Context | None = None,
    dtype: Any = None,
    stype: str | None = None,
    *,
    out: Any = None,
    name: str | None = None,
) -> NDArray:
    """Make an array of zeros. `name` is for code that is written for symbols too."""
    if stype is None or stype == "default":
        return full(shape, 0, ctx, np.float32 if dtype is None else dtype, out)
    result = from_record(sparse_storage.empty(stype, _as_shape(shape), as_dtype(dtype)), ctx)
    return result if out is None else result.copyto(out)


def empty(shape: Any, ctx: Context | None = None, dtype: Any = None, stype: str | None = None) -> NDArray:
    """Make an array whose contents do not matter. They are zeros."""
    return zeros(shape, ctx, dtype, stype)


def ones(
    shape: Any, ctx: Context | None = None, dtype: Any = None, *, out: Any = None, name: str | None = None
) -> NDArray:
    """Make an array of ones. `name` is for code that is written for symbols too."""
    return full(shape, 1, ctx, np.float32 if dtype is None else dtype, out)


def arange(
    start: float,
    stop: float | None = None,
    step: float = 1.0,
    repeat: int = 1,
    infer_range: bool | None = None,
    ctx: Context | None = None,
    dtype: Any = np.float32,
) -> NDArray:
    """Count from `start` up to but not including `stop`, or from 0 to `start`, giving each value `repeat` times."""
    attrs = {"start": start, "stop": stop, "step": step, "repeat": repeat, "infer_range": infer_range, "dtype": dtype}
    return invoke("_arange", (), attrs, ctx=ctx)


def linspace(
    start: float, stop: float, num: int, endpoint: bool = True, ctx: Context | None = None, dtype: Any = np.float32
) -> NDArray:
    """Make `num` evenly spaced values from `start` to `stop`, which is the last of them if `endpoint`."""
    attrs = {"start": start, "stop": stop, "num": num, "endpoint": endpoint, "dtype": dtype}
    return invoke("_linspace", (), attrs, ctx=ctx)


def eye(N: int, M: int = 0, k: int = 0, ctx: Context | None = None, dtype: Any = None, *, out: Any = None) -> NDArray:
    """Make `N` rows and `M` columns (0 means `N`) of zeros, with ones on the diagonal `k` above the main one."""
    return invoke("_eye", (), {"N": N, "M": M, "k": k, "dtype": dtype}, out, ctx)
