"""The binary version of CIFAR-10 and CIFAR-100: for each image its label bytes, then three planes of 32 x 32."""

import gzip
import posixpath
import tarfile
import zlib
from collections.abc import Sequence

import numpy as np

from ..base import MXNetError
from .files import GZIP_MAGIC, HEAD_BYTES, open_input, wrong_kind

_PLANES = (3, 32, 32)
_MAX_BATCH_BYTES = 2**28

Labelled = tuple[np.ndarray, np.ndarray]
"""Images of shape (count, 32, 32, 3), and a row of labels for each."""


def read_files(paths: Sequence[str], classes: tuple[int, ...]) -> Labelled:
    """Read and join batches. `classes` gives the number of classes for each label byte."""
    batches = []
    for path in paths:
        with open_input(path) as stream:
            batches.append(_rows(stream.read(), path, classes))
    return _joined(batches, classes)


def read_archive(path: str, names: Sequence[str], classes: tuple[int, ...]) -> Labelled:
    """Like `read_files`, for the batches called `names` in a .tar.gz file, which is not unpacked."""
    found = {}
    with open_input(path) as stream:
        head = stream.read(HEAD_BYTES)
        stream.seek(0)
        try:
            with tarfile.open(fileobj=stream) as archive:
                for member in archive:
                    name = posixpath.basename(member.name)
                    if name in names and member.isfile() and member.size <= _MAX_BATCH_BYTES:
                        content = archive.extractfile(member).read()  # type: ignore[union-attr]
                        found[name] = _rows(content, f"{name} in {path}", classes)
        except (tarfile.TarError, EOFError, zlib.error, gzip.BadGzipFile) as error:
            if not head.startswith(GZIP_MAGIC):
                raise wrong_kind(path, "a .tar.gz archive", head) from None
            raise MXNetError(f"{path} is a truncated or damaged archive: {error}.") from None
    if missing := [name for name in names if name not in found]:
        raise MXNetError(f"{path} does not hold {missing[0]}: it must be the binary version of the data set.")
    return _joined([found[name] for name in names], classes)


def _rows(content: bytes, source: str, classes: tuple[int, ...]) -> np.ndarray:
    width = len(classes) + int(np.prod(_PLANES))
    if not content or len(content) % width:
        raise MXNetError(f"{source} is truncated or not CIFAR's: its {len(content)} bytes are not rows of {width}.")
    rows = np.frombuffer(content, np.uint8).reshape(-1, width)
    if (rows[:, : len(classes)] >= classes).any():
        raise MXNetError(f"{source} is damaged: it has labels beyond the last class.")
    return rows


def _joined(batches: list[np.ndarray], classes: tuple[int, ...]) -> Labelled:
    rows = np.concatenate(batches)
    return rows[:, len(classes) :].reshape(-1, *_PLANES).transpose(0, 2, 3, 1), rows[:, : len(classes)]
