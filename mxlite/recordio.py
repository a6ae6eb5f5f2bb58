"""RecordIO files, which hold many images or other byte strings in one file."""

import contextlib
import os
import sys
import threading
import weakref
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from .base import MXNetError, PathLike
from .formats import images
from .formats.atomic import atomic_write
from .formats.files import check_path, file_error
from .formats.lists import read_index
from .formats.records import IRHeader, RecordFile, frame, pack, unpack

__all__ = ["IRHeader", "MXIndexedRecordIO", "MXRecordIO", "pack", "pack_img", "unpack", "unpack_img"]

_open_writers: "weakref.WeakValueDictionary[str, MXRecordIO]" = weakref.WeakValueDictionary()


def finish_writing(path: PathLike) -> None:
    """Close this process's writer of a file that is about to be read. Many programs never close theirs."""
    if (writer := _open_writers.pop(os.path.realpath(check_path(path)), None)) is not None:
        writer.close()


class _Output:
    """Files that replace the old ones together, at the end."""

    def __init__(self, paths: list[str]) -> None:
        self.paths = paths
        self._pid, self._earlier_crash = os.getpid(), id(getattr(sys, "last_value", None))
        with contextlib.ExitStack() as stack:
            self._streams = [stack.enter_context(atomic_write(path)) for path in paths]
            self._stack = stack.pop_all()

    def write(self, which: int, data: bytes) -> None:
        try:
            self._streams[which].write(data)
        except OSError as error:
            raise file_error("write", self.paths[which], error) from error

    def commit(self) -> None:
        with self._stack:
            # A full disk must show before the first file is replaced.
            for stream in self._streams:
                stream.flush()

    def abandon(self) -> None:
        with contextlib.suppress(OSError):
            self._stack.__exit__(GeneratorExit, GeneratorExit(), None)

    def finish_unclosed(self) -> None:
        if self._pid != os.getpid():
            return
        crashed = id(getattr(sys, "last_value", None)) != self._earlier_crash and not hasattr(sys, "ps1")
        if crashed and os.path.exists(self.paths[0]):
            self.abandon()
        else:
            self.commit()


class MXRecordIO:
    """Read (`flag="r"`) or write (`"w"`) records in order.

    A written file replaces the old one when it is closed, which also happens when it is dropped or the program ends.
    Threads may share a reader: one that seeks goes on from its own place. A reader can be pickled for another process.
    """

    def __init__(self, uri: PathLike, flag: str) -> None:
        if flag not in ("r", "w"):
            raise ValueError(f"flag must be 'r' or 'w', not {flag!r}.")
        self.uri, self.flag, self.writable = check_path(uri), flag, flag == "w"
        self.is_open = False
        self._lock = threading.RLock()
        self.open()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        if kind is not None and self.writable:
            self._abandon()
        self.close()

    def __getstate__(self) -> dict[str, Any]:
        if self.writable:
            raise MXNetError(f"The writer of {self.uri} cannot be pickled: only one process can write a file.")
        return {name: value for name, value in vars(self).items() if name not in ("_lock", "_file", "_sought")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.RLock(), _sought=threading.local())
        if self.is_open:
            self._file = RecordFile(self.uri)

    def open(self) -> None:
        """Open the file at its start."""
        self.close()
        finish_writing(self.uri)
        if self.writable:
            self._output = _Output(self._paths())
            self._unclosed = weakref.finalize(self, self._output.finish_unclosed)
            _open_writers[os.path.realpath(self.uri)] = self
        else:
            self._file = RecordFile(self.uri)
        self._position, self._sought, self.is_open = 0, threading.local(), True

    def close(self) -> None:
        """Close the file. A written file appears under its name now."""
        with self._lock:
            was_open, self.is_open = self.is_open, False
            if was_open and not self.writable:
                self._file.close()
            elif was_open and self._unclosed.detach():
                self._output.commit()

    def reset(self) -> None:
        """Go back to the first record. A writer starts an empty file."""
        self.open()

    def tell(self) -> int:
        """Return the byte offset of the next record."""
        return getattr(self._sought, "position", self._position)

    def write(self, buf: bytes) -> None:
        """Append a record."""
        if isinstance(buf, str):
            raise TypeError("A record must be bytes, not str: call .encode() on it.")
        stored = frame(buf if isinstance(buf, bytes) else bytes(memoryview(buf)))
        with self._lock:
            self._append(0, stored)
            self._position += len(stored)

    def read(self) -> bytes | None:
        """Return the next record, or None at the end."""
        with self._lock:
            self._check("r")
            if (offset := self.tell()) == self._file.size:
                return None
            record, self._position = self._file.read(offset)
            if hasattr(self._sought, "position"):
                self._sought.position = self._position
            return record

    def read_at(self, offset: int) -> bytes:
        """Return the record at a byte offset that `tell` or `offsets` gave."""
        with self._lock:
            self._check("r")
            record, self._position = self._file.read(offset)
            self._sought.position = self._position
            return record

    def offsets(self) -> list[int]:
        """Return the byte offset of every record, for a file that has no index."""
        self._check("r")
        return list(self._file.offsets())

    def _paths(self) -> list[str]:
        return [self.uri]

    def _append(self, which: int, data: bytes) -> None:
        self._check("w")
        try:
            self._output.write(which, data)
        except MXNetError:
            self._abandon()
            raise

    def _abandon(self) -> None:
        self.is_open = False
        if self._unclosed.detach():
            self._output.abandon()

    def _check(self, flag: str) -> None:
        if flag != self.flag:
            raise MXNetError(f"{self.uri} was opened with {self.flag!r}, but this call needs {flag!r}.")
        if not self.is_open:
            also = " Reading a file, or a failed write, closes its writer." * self.writable
            raise MXNetError(f"{self.uri} is closed.{also}")


class MXIndexedRecordIO(MXRecordIO):
    """A RecordIO file with an index, which reaches any record by its key. `keys` lists them in order."""

    def __init__(self, idx_path: PathLike, uri: PathLike, flag: str, key_type: Callable[[Any], Any] = int) -> None:
        self.idx_path, self.key_type = check_path(idx_path), key_type
        self.idx: dict[Any, int] = {}
        self.keys: list[Any] = []
        super().__init__(uri, flag)

    def open(self) -> None:
        """Open the file at its start, and read the index."""
        super().open()
        entries = [] if self.writable else list(read_index(self.idx_path, self.key_type))
        if not self.writable and not entries and self._file.size:
            raise MXNetError(f"{self.idx_path} is empty, but {self.uri} has records: the index was not saved whole.")
        self.idx, self.keys = dict(entries), [key for key, _ in entries]

    def seek(self, idx: Any) -> None:
        """Make the record with the key `idx` the next to be read."""
        self._check("r")
        if idx not in self.idx:
            raise KeyError(f"{self.idx_path} has no key {idx!r} among its {len(self.idx)}.")
        if self.idx[idx] >= self._file.size:
            raise MXNetError(
                f"{self.uri} is truncated, or {self.idx_path} belongs to another file: "
                f"key {idx!r} is at byte {self.idx[idx]}, but the file has {self._file.size}."
            )
        self._position = self._sought.position = self.idx[idx]

    def read_idx(self, idx: Any) -> bytes:
        """Return the record with the key `idx`."""
        with self._lock:
            self.seek(idx)
            try:
                return self.read_at(self.idx[idx])
            except MXNetError as error:
                raise MXNetError(f"Cannot read key {idx!r} of {self.idx_path}: {error}") from None

    def write_idx(self, idx: Any, buf: bytes) -> None:
        """Append a record under the key `idx`."""
        key = self.key_type(idx)
        if any(char in str(key) for char in "\r\n") or not str(key).strip():
            raise MXNetError(f"The key {key!r} cannot stand in an index: it is blank or holds a line break.")
        with self._lock:
            offset = self._position
            self.write(buf)
            self._append(1, f"{key}\t{offset}\n".encode())
            self.idx[key] = offset
            self.keys.append(key)

    def _paths(self) -> list[str]:
        return [self.uri, self.idx_path]


def pack_img(header: Any, img: Any, quality: int = 95, img_fmt: str = ".jpg") -> bytes:
    """Encode an image, whose channels are in OpenCV's BGR order, and `pack` it."""
    array = np.atleast_3d(img)
    if np.ndim(img) not in (2, 3) or array.shape[2] not in (1, 3, 4) or not array.size:
        raise MXNetError(f"pack_img needs an image of shape (height, width, 1, 3 or 4), not {np.shape(img)}.")
    return pack(header, images.encode(array, img_fmt, quality))


def unpack_img(s: bytes, iscolor: int = -1) -> tuple[IRHeader, np.ndarray]:
    """`unpack` and decode by OpenCV's flag `iscolor`: 1 for BGR, 0 for grey (height, width), -1 for as stored."""
    header, encoded = unpack(s)
    array = images.decode(encoded, iscolor, f"The record with id {header.id}")
    return header, array[..., 0] if array.shape[2] == 1 else array
