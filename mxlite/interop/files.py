"""Moving arrays between MXNet's `.params`, safetensors and NumPy's `.npz`."""

import json
import os
import zipfile
import zlib
from typing import BinaryIO

import numpy as np

from ..base import BFLOAT16, MXNetError, PathLike, import_extra
from ..formats import arrays as params
from ..formats.atomic import atomic_write
from ..formats.files import ARRAY_LIST_MAGIC, HEAD_BYTES, check_path, open_input, wrong_kind

Arrays = dict[str, np.ndarray]

# safetensors sorts its tensors, so their order travels in its metadata.
_ORDER = "mxlite.order"


def convert(source: PathLike, target: PathLike) -> int:
    """Copy the arrays of one file into another, and return how many there were.

    The source's contents tell its format, and the target's suffix: `.params`, `.safetensors` or `.npz`. Names, order,
    shapes and dtypes are kept. Unnamed arrays travel as `arr_0`, `arr_1`, ... and sparse ones become dense.
    """
    suffix = os.path.splitext(check_path(target))[1]
    if suffix not in _WRITERS:
        raise MXNetError(f"Cannot tell the format of {target}: its name must end in {', '.join(_WRITERS)}.")
    arrays = _read(check_path(source))
    with atomic_write(target) as stream:
        _WRITERS[suffix](stream, arrays)
    return len(arrays)


def _read(path: str) -> Arrays:
    with open_input(path) as stream:
        head = stream.read(HEAD_BYTES)
    if head.startswith(ARRAY_LIST_MAGIC):
        return _read_params(path)
    # The length of a safetensors header may spell a zip archive's first bytes.
    if head[4:9] == b"\0\0\0\0{":
        return _read_safetensors(path)
    if head.startswith(b"PK"):
        return _read_npz(path)
    raise wrong_kind(path, "a .params, .safetensors or .npz file", head)


def _unnamed(count: int) -> list[str]:
    return [f"arr_{position}" for position in range(count)]


def _read_params(path: str) -> Arrays:
    stored, names = params.load(path)
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise MXNetError(f"{path} has two arrays named {twice!r}, and one would be lost.")
    return dict(zip(names or _unnamed(len(stored)), map(_dense, stored)))


def _dense(array: params.Stored) -> np.ndarray:
    if isinstance(array, np.ndarray):
        return array
    try:
        dense = np.zeros(array.shape, array.data.dtype)
    except MemoryError:
        raise MXNetError(f"A sparse array of shape {array.shape} does not fit in memory as a dense one.") from None
    if array.stype == "csr":
        dense[np.repeat(np.arange(len(dense)), np.diff(array.aux[0])), array.aux[1]] = array.data
    else:
        dense[array.aux[0]] = array.data
    return dense


def _read_npz(path: str) -> Arrays:
    try:
        with np.load(path, allow_pickle=False) as archive:
            arrays = dict(archive)
    except (ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise MXNetError(f"{path} is not a readable .npz file of plain arrays: {error}") from None
    for name, array in arrays.items():
        if not isinstance(array, np.ndarray):
            raise MXNetError(f"{path} is a zip archive but not an .npz file: {name!r} in it is not an array.")
    return {name: array.astype(array.dtype.newbyteorder("="), copy=False) for name, array in arrays.items()}


def _read_safetensors(path: str) -> Arrays:
    safetensors = import_extra("safetensors", "safetensors")
    try:
        with safetensors.safe_open(path, framework="numpy") as file:
            names = list(file.keys())
            order = json.loads((file.metadata() or {}).get(_ORDER, "[]"))
            return {name: file.get_tensor(name) for name in (order if sorted(order) == sorted(names) else names)}
    except (safetensors.SafetensorError, ValueError, TypeError, AttributeError) as error:
        raise MXNetError(f"{path} is not a readable safetensors file: {error}") from None


def _write_params(stream: BinaryIO, arrays: Arrays) -> None:
    names = list(arrays)
    stream.write(params.dumps(list(arrays.values()), [] if names == _unnamed(len(names)) else names))


def _write_npz(stream: BinaryIO, arrays: Arrays) -> None:
    # Not np.savez, which would take an array named "file" for its own argument.
    with zipfile.ZipFile(stream, "w") as archive:
        for name, array in arrays.items():
            if array.dtype == BFLOAT16:
                raise MXNetError(f"{name!r} is bfloat16, which .npz cannot hold: convert to .safetensors instead.")
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def _write_safetensors(stream: BinaryIO, arrays: Arrays) -> None:
    if "__metadata__" in arrays:
        raise MXNetError("safetensors reserves the name '__metadata__': convert to .npz instead.")
    backend = import_extra("safetensors.numpy", "safetensors")
    contiguous = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    stream.write(backend.save(contiguous, {_ORDER: json.dumps(list(arrays))}))


_WRITERS = {".params": _write_params, ".safetensors": _write_safetensors, ".npz": _write_npz}
