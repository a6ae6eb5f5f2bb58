"""MXNet's binary format for a list of named arrays: `.params` files and `nd.save`. See docs/formats.md."""

import io
import math
import struct
from collections.abc import Iterator, Sequence
from typing import BinaryIO, NamedTuple, NoReturn

import numpy as np

from ..base import CODE_BY_DTYPE, DTYPE_BY_CODE, MXNetError, PathLike, Shape, as_dtype
from .atomic import atomic_write
from .files import ARRAY_LIST_MAGIC, HEAD_BYTES, check_path, open_input, wrong_kind

MAX_DIMENSIONS = 32
MAX_ELEMENTS = 2**59
MAX_EMPTY_CSR_ROWS = 2**26

_V1, _V2, _V3 = 0xF993FAC8, 0xF993FAC9, 0xF993FACA
_STYPES = ("default", "row_sparse", "csr")
_UNDEFINED_STYPE = -1
_CPU_0 = struct.pack("<ii", 1, 0)


class SparseRecord(NamedTuple):
    """A sparse array as it is stored: `aux` is (indptr, indices) for "csr" and (indices,) for "row_sparse"."""

    stype: str
    shape: Shape
    data: np.ndarray
    aux: tuple[np.ndarray, ...]

    def fault(self) -> str | None:
        """Say what makes the parts inconsistent, or return None. SciPy would read out of bounds on such parts."""
        if any(part.ndim != 1 or part.dtype.kind not in "iu" for part in self.aux):
            return "its indices are not a list of integers"
        indices = self.aux[-1]
        if self.stype == "csr":
            if len(self.shape) != 2:
                return f"a csr array has two dimensions, not the shape {self.shape}"
            indptr, bound, expected = self.aux[0], self.shape[1], indices.shape
            if len(indptr) != self.shape[0] + 1:
                return f"indptr has {len(indptr)} entries, but {self.shape[0]} rows need {self.shape[0] + 1}"
            if indptr[0] != 0 or indptr[-1] != len(indices) or (indptr[1:] < indptr[:-1]).any():
                return f"indptr does not rise from 0 to {len(indices)}, the number of indices"
        else:
            bound, expected = self.shape[0], (len(indices), *self.shape[1:])
        if self.data.shape != expected:
            return f"its values have shape {self.data.shape}, but its indices need {expected}"
        if len(indices) and (indices.min() < 0 or indices.max() >= bound):
            return f"its indices run from {indices.min()} to {indices.max()}, outside 0 to {bound - 1}"
        return None


Stored = np.ndarray | SparseRecord


def load(path: PathLike) -> tuple[list[Stored], list[str]]:
    """Return a file's arrays and their names. The names are an empty list if the arrays have none."""
    with open_input(path) as stream:
        return _Reader(stream if stream.seekable() else io.BytesIO(stream.read()), check_path(path)).everything()


def loads(data: bytes, source: str = "the buffer") -> tuple[list[Stored], list[str]]:
    """Like `load`, for a file's bytes. `source` names them in errors."""
    return _Reader(io.BytesIO(data), source).everything()


def loads_one(data: bytes, source: str = "the pickled array") -> Stored:
    """Return the array in the bytes that a pickled MXNet NDArray holds."""
    return _Reader(io.BytesIO(data), source).array()


def save(path: PathLike, arrays: Sequence[Stored], names: Sequence[str], numpy_shapes: bool = False) -> None:
    """Write arrays, with a name each or with none, atomically. `numpy_shapes` marks them as `mx.np` arrays."""
    with atomic_write(path) as stream:
        stream.writelines(_list_pieces(arrays, names, numpy_shapes))


def dumps(arrays: Sequence[Stored], names: Sequence[str], numpy_shapes: bool = False) -> bytes:
    """Return the bytes that `save` would write."""
    return b"".join(_list_pieces(arrays, names, numpy_shapes))


def dumps_one(array: Stored, numpy_shapes: bool = False) -> bytes:
    """Return the bytes of one array, as `loads_one` reads them."""
    return b"".join(_array_pieces(array, numpy_shapes))


def _list_pieces(arrays: Sequence[Stored], names: Sequence[str], numpy_shapes: bool) -> Iterator[bytes | memoryview]:
    if names and len(names) != len(arrays):
        raise MXNetError(f"Cannot save {len(arrays)} arrays under {len(names)} names.")
    for name, array in zip(names or range(len(arrays)), arrays):
        if fault := _shape_fault(array.shape) or (isinstance(array, SparseRecord) and array.fault()):
            raise MXNetError(f"Cannot save array {name!r}, since it could not be loaded: {fault}.")
    # MXNet reads one version of array at a time, and a scalar needs the newer.
    numpy_shapes = numpy_shapes or not all(array.shape for array in arrays)
    yield ARRAY_LIST_MAGIC + struct.pack("<QQ", 0, len(arrays))
    for array in arrays:
        yield from _array_pieces(array, numpy_shapes)
    yield struct.pack("<Q", len(names))
    for name in names:
        if not isinstance(name, str):
            raise TypeError(f"The name of a saved array must be a string, not {name!r}.")
        encoded = name.encode()
        yield struct.pack("<Q", len(encoded)) + encoded


def _array_pieces(array: Stored, numpy_shapes: bool) -> Iterator[bytes | memoryview]:
    if isinstance(array, SparseRecord):
        data, aux = array.data, array.aux
        yield struct.pack("<Ii", _V2, _STYPES.index(array.stype)) + _shape_bytes(data.shape)
    else:
        data, aux = array, ()
        # Version 2 takes a shape of no dimensions for "no array", and would lose a scalar's value.
        yield struct.pack("<Ii", _V3 if numpy_shapes or not array.shape else _V2, 0)
    yield _shape_bytes(array.shape) + _CPU_0 + _dtype_bytes(data)
    for part in aux:
        yield _dtype_bytes(part) + _shape_bytes(part.shape)
    for part in (data, *aux):
        yield np.ascontiguousarray(part).reshape(-1).view(np.uint8).data


def _shape_fault(shape: Shape) -> str | None:
    if len(shape) > MAX_DIMENSIONS:
        return f"it has {len(shape)} dimensions, and the limit is {MAX_DIMENSIONS}"
    if min(shape, default=0) < 0 or math.prod(filter(None, shape)) > MAX_ELEMENTS:
        return f"{shape} is not a possible shape"
    return None


def _shape_bytes(shape: Shape) -> bytes:
    return struct.pack(f"<i{len(shape)}q", len(shape), *shape)


def _dtype_bytes(array: np.ndarray) -> bytes:
    return struct.pack("<i", CODE_BY_DTYPE[as_dtype(array.dtype)])


class _Reader:
    """Reads one file, and checks each size in it against the bytes that are left before allocating."""

    def __init__(self, stream: BinaryIO, source: str) -> None:
        self.stream, self.source = stream, source
        self.size = stream.seek(0, io.SEEK_END)
        self.part = "the header"
        self.empty_rows = 0
        stream.seek(0)

    def everything(self) -> tuple[list[Stored], list[str]]:
        head = self.stream.read(HEAD_BYTES)
        if not head or not ARRAY_LIST_MAGIC.startswith(head[:8]):
            raise wrong_kind(self.source, "a file of arrays (.params)", head)
        self.stream.seek(0)
        count = self.numbers("<3Q")[2]
        self.need(4 * count, f"its {count} arrays need at least")
        arrays = []
        for position in range(count):
            self.part = f"array {position + 1} of {count}"
            arrays.append(self.array())
        self.part = "the list of names"
        (named,) = self.numbers("<Q")
        if named not in (0, count):
            self.damaged(f"it has {named} names for {count} arrays")
        try:
            return arrays, [self.take(self.numbers("<Q")[0]).decode() for _ in range(named)]
        except UnicodeDecodeError:
            self.damaged("a name is not UTF-8 text")

    def array(self) -> Stored:
        (version,) = self.numbers("<I")
        stype = self.stype() if version in (_V2, _V3) else "default"
        if stype != "default":
            # The shape of the stored values. MXNet can write it before they are computed, so the indices decide.
            self.shape()
        # The oldest files have no version: they start with the number of dimensions, which are 32 bits wide.
        shape = self.shape() if version in (_V1, _V2, _V3) else self.dimensions(version, "I")
        if shape is None or (not shape and version != _V3):
            return np.zeros(0, np.float32)  # an array that had no storage when it was saved
        self.take(len(_CPU_0))
        dtype = self.dtype()
        if stype == "default":
            return self.values(shape, dtype)
        return self.sparse(stype, shape, dtype)

    def sparse(self, stype: str, shape: Shape, dtype: np.dtype) -> SparseRecord:
        if not shape:
            self.damaged(f"a {stype} array has no dimensions")
        layouts = [(self.dtype(), self.shape() or (0,)) for _ in range(_STYPES.index(stype))]
        count = layouts[-1][1][0]
        data = self.values((count,) if stype == "csr" else (count, *shape[1:]), dtype)
        aux = [self.values(aux_shape, aux_type) for aux_type, aux_shape in layouts]
        if stype == "csr" and not count and not aux[0].size:
            # An array of zeros may come without its indptr, and then no bytes in the file vouch for its rows.
            self.empty_rows += shape[0]
            if self.empty_rows > MAX_EMPTY_CSR_ROWS:
                self.damaged(f"empty csr arrays claim {self.empty_rows} rows; the limit is {MAX_EMPTY_CSR_ROWS}")
            aux[0] = np.zeros(shape[0] + 1, np.int64)
        record = SparseRecord(stype, shape, data, tuple(aux))
        if fault := record.fault():
            self.damaged(fault)
        return record

    def stype(self) -> str:
        (code,) = self.numbers("<i")
        if not _UNDEFINED_STYPE <= code < len(_STYPES):
            self.damaged(f"{code} is not a known storage type")
        return _STYPES[max(code, 0)]

    def dtype(self) -> np.dtype:
        (code,) = self.numbers("<i")
        if code not in DTYPE_BY_CODE:
            self.damaged(f"{code} is not the code of a dtype")
        return DTYPE_BY_CODE[code]

    def shape(self) -> Shape | None:
        (count,) = self.numbers("<i")
        return None if count == -1 else self.dimensions(count, "q")

    def dimensions(self, count: int, code: str) -> Shape:
        if not 0 <= count <= MAX_DIMENSIONS:
            self.damaged(f"it claims {count} dimensions, and the limit is {MAX_DIMENSIONS}")
        shape = self.numbers(f"<{count}{code}")
        if fault := _shape_fault(shape):
            self.damaged(fault)
        return shape

    def values(self, shape: Shape, dtype: np.dtype) -> np.ndarray:
        if fault := _shape_fault(shape):
            self.damaged(fault)
        size = math.prod(shape) * dtype.itemsize
        self.need(size, f"a {dtype} array of shape {shape} needs")
        buffer = np.empty(size, np.uint8)
        if self.stream.readinto(buffer.data) != size:  # type: ignore[attr-defined]
            self.damaged("the file shrank while it was being read")
        return buffer.view(dtype).reshape(shape)

    def numbers(self, layout: str) -> tuple[int, ...]:
        return struct.unpack(layout, self.take(struct.calcsize(layout)))

    def take(self, size: int) -> bytes:
        self.need(size, "the next field needs")
        return self.stream.read(size)

    def need(self, size: int, what: str) -> None:
        left = self.size - self.stream.tell()
        if size > left:
            raise MXNetError(
                f"{self.source} is truncated or damaged: in {self.part}, {what} {size} bytes, "
                f"but only {left} of {self.size} are left."
            )

    def damaged(self, cause: str) -> NoReturn:
        raise MXNetError(f"{self.source} is damaged: in {self.part}, {cause}.") from None
