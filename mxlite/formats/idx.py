"""The IDX format of MNIST and Fashion-MNIST, gzipped or not."""

import gzip
import math
import struct
import zlib
from typing import BinaryIO

import numpy as np

from ..base import MXNetError, PathLike
from .arrays import MAX_DIMENSIONS, MAX_ELEMENTS
from .files import GZIP_MAGIC, HEAD_BYTES, check_path, open_input, wrong_kind

_DTYPES = {0x08: ">u1", 0x09: ">i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_STEP_BYTES = 2**22


def read(path: PathLike) -> np.ndarray:
    """Return the array in an IDX file, in the file's own dtype."""
    name = check_path(path)
    with open_input(name) as stream:
        compressed = stream.read(2) == GZIP_MAGIC
        stream.seek(0)
        try:
            return _parse(gzip.GzipFile(fileobj=stream) if compressed else stream, name)
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise MXNetError(f"{name} is a truncated or damaged gzip file: {error}.") from None


def read_labelled(images_path: PathLike, labels_path: PathLike) -> tuple[np.ndarray, np.ndarray]:
    """Return images of shape (count, height, width) and their labels."""
    images, labels = read(images_path), read(labels_path)
    if images.ndim != 3 or labels.shape != images.shape[:1]:
        raise MXNetError(
            f"Images of shape (count, height, width) and as many labels are needed, but {images_path} "
            f"has shape {images.shape} and {labels_path} has shape {labels.shape}."
        )
    return images, labels


def _parse(stream: BinaryIO | gzip.GzipFile, name: str) -> np.ndarray:
    head = stream.read(4)
    if len(head) < 4 or any(head[:2]) or head[2] not in _DTYPES or not 0 < head[3] <= MAX_DIMENSIONS:
        raise wrong_kind(name, "an MNIST (IDX) file", head + stream.read(HEAD_BYTES))
    dtype, rank = np.dtype(_DTYPES[head[2]]), head[3]
    shape = struct.unpack(f">{rank}I", _take(stream, 4 * rank, name, "its header"))
    if math.prod(filter(None, shape)) > MAX_ELEMENTS:
        raise MXNetError(f"{name} is damaged: {shape} is not a possible shape.")
    values = _take(stream, math.prod(shape) * dtype.itemsize, name, f"an array of shape {shape}")
    # Reading on to the end also makes gzip compare its checksum.
    if stream.read(1):
        raise MXNetError(f"{name} is damaged: it holds more data than the shape in its header, {shape}.")
    return np.frombuffer(values, dtype).astype(dtype.newbyteorder("="), copy=False).reshape(shape)


def _take(stream: BinaryIO | gzip.GzipFile, size: int, name: str, what: str) -> bytearray:
    """Read in steps, since a compressed file's length does not tell whether it holds `size` bytes."""
    taken = bytearray()
    while len(taken) < size:
        step = stream.read(min(_STEP_BYTES, size - len(taken)))
        if not step:
            raise MXNetError(f"{name} is truncated or damaged: {what} needs {size} bytes, but {len(taken)} are left.")
        taken += step
    return taken
