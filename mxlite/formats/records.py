"""RecordIO: byte strings one after another, and the header that labels an image in one. See docs/formats.md."""

import numbers
import os
import struct
import threading
import weakref
from collections.abc import Iterator
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from ..base import MXNetError, PathLike
from .files import HEAD_BYTES, RECORD_MAGIC, check_path, open_input, wrong_kind
from .narrowing import as_float32

MAX_RECORD_BYTES = 2**29 - 1

_WHOLE, _FIRST, _MIDDLE, _LAST = range(4)
_FRAME = struct.Struct("<4sI")
_HEADER = struct.Struct("<IfQQ")
_SEARCH_BYTES = 2**16
_MAX_OPEN_FILES = 100


class IRHeader(NamedTuple):
    """What precedes an image in a record. `label` is a number or an array, whose length `pack` puts in `flag`."""

    flag: int
    label: Any
    id: int
    id2: int


def pack(header: Any, s: bytes) -> bytes:
    """Put an IRHeader, or the tuple of its four fields, before the bytes `s`."""
    try:
        _, label, first_id, second_id = header
        way_out = "Records have no other type of label: number the classes from 0, or round with np.float32()."
        labels = as_float32(label.asnumpy() if hasattr(label, "asnumpy") else label, "The label", way_out)
        if isinstance(label, numbers.Number):
            return _HEADER.pack(0, label, first_id, second_id) + s
        return _HEADER.pack(labels.size, 0, first_id, second_id) + labels.tobytes() + s
    except (struct.error, ValueError, OverflowError) as error:
        raise MXNetError(
            f"Cannot pack {header!r}: it must be (flag, label, id, id2), with ids from 0: {error}."
        ) from None


def unpack(s: bytes, source: str = "The record") -> tuple[IRHeader, bytes]:
    """Split what `pack` made into its header and the rest. `source` names the record in errors."""
    if s is None:
        raise MXNetError("Cannot unpack None, which read() returns at the end of a file.")
    if len(s) < _HEADER.size:
        raise MXNetError(f"{source} has {len(s)} bytes, too few for the {_HEADER.size} of an image's header.")
    header = IRHeader(*_HEADER.unpack_from(s))
    end = _HEADER.size + 4 * header.flag
    if end > len(s):
        raise MXNetError(f"{source} is damaged, or pack did not make it: {header.flag} labels in {len(s)} bytes.")
    if header.flag:
        header = header._replace(label=np.frombuffer(s, "<f4", header.flag, _HEADER.size).copy())
    return header, s[end:]


def frame(payload: bytes) -> bytes:
    """Return a record as it is stored. An aligned magic number inside it becomes the start of another part."""
    if len(payload) > MAX_RECORD_BYTES:
        raise MXNetError(f"A record holds at most {MAX_RECORD_BYTES} bytes, not {len(payload)}.")
    parts, start, found = [], 0, -1
    while (found := payload.find(RECORD_MAGIC, found + 1)) >= 0:
        if found % 4 == 0:
            parts.append(payload[start:found])
            start = found + 4
    kinds = [_FIRST, *[_MIDDLE] * (len(parts) - 1), _LAST] if parts else [_WHOLE]
    parts.append(payload[start:])
    framed = (_FRAME.pack(RECORD_MAGIC, kind << 29 | len(part)) + part for kind, part in zip(kinds, parts))
    return b"".join(framed) + bytes(-len(payload) % 4)


class _Handle:
    """An open file, which closes when the last reference to it goes."""

    def __init__(self, stream: BinaryIO) -> None:
        self.stream, self.lock, self.pid = stream, threading.Lock(), os.getpid()
        status = os.fstat(stream.fileno())
        self.size, self.changed = status.st_size, status.st_mtime_ns
        weakref.finalize(self, stream.close)


# A data set may have more files than a process can hold open, so the oldest are closed, and opened again on use.
_handles: dict[object, _Handle] = {}


class RecordFile:
    """Reads records by their offset, from any thread."""

    def __init__(self, path: PathLike) -> None:
        self.name = check_path(path)
        self._path, self._key = os.path.abspath(self.name), object()
        self.close = weakref.finalize(self, _handles.pop, self._key, None)
        handle = self._kept(_Handle(open_input(self.name)))
        self.size, self._changed = handle.size, handle.changed
        head = self._bytes(0, HEAD_BYTES)
        if not RECORD_MAGIC.startswith(head[:4]):
            self.close()
            raise wrong_kind(self.name, "a RecordIO file (.rec)", head)

    def _kept(self, handle: _Handle) -> _Handle:
        _handles[self._key] = handle
        for key in list(_handles)[:-_MAX_OPEN_FILES]:
            _handles.pop(key, None)
        return handle

    def _handle(self) -> _Handle:
        handle = _handles.get(self._key)
        # A forked child would share its parent's file position.
        if handle is not None and handle.pid == os.getpid():
            return handle
        handle = _Handle(open_input(self._path))
        if (handle.size, handle.changed) != (self.size, self._changed):
            raise MXNetError(f"{self.name} changed while it was being read.")
        return self._kept(handle)

    def read(self, offset: int) -> tuple[bytes, int]:
        """Return the record at `offset`, and the offset of the next."""
        parts, end = self._parts(offset)
        return RECORD_MAGIC.join([self._bytes(start, size) for start, size in parts]), end

    def offsets(self, begin: int = 0, end: int | None = None) -> Iterator[int]:
        """Yield the offset of each record that starts in a range of bytes."""
        offset = self._next_start(begin) if begin else 0
        while offset < (self.size if end is None else min(end, self.size)):
            yield offset
            offset = self._parts(offset)[1]

    def _parts(self, offset: int) -> tuple[list[tuple[int, int]], int]:
        parts: list[tuple[int, int]] = []
        position, kind = offset, _FIRST
        while kind in (_FIRST, _MIDDLE):
            self._need(offset, position + _FRAME.size)
            magic, word = _FRAME.unpack(self._bytes(position, _FRAME.size))
            kind, size = word >> 29, word & MAX_RECORD_BYTES
            if magic != RECORD_MAGIC or kind not in ((_MIDDLE, _LAST) if parts else (_WHOLE, _FIRST)):
                raise MXNetError(
                    f"{self.name} is damaged, or its index belongs to another file: "
                    f"no record starts at byte {position}."
                )
            parts.append((position + _FRAME.size, size))
            position += _FRAME.size + size + -size % 4
            self._need(offset, position)
        return parts, position

    def _need(self, offset: int, end: int) -> None:
        if end > self.size:
            raise MXNetError(
                f"{self.name} is truncated or damaged: the record at byte {offset} runs to byte {end}, "
                f"but the file has {self.size}."
            )

    def _next_start(self, position: int) -> int:
        """Find a record's start. Writers keep aligned magic numbers out of payloads for this purpose."""
        for base in range(position + -position % 4, self.size, _SEARCH_BYTES):
            chunk = self._bytes(base, _SEARCH_BYTES + 4)
            words = np.frombuffer(chunk, "<u4", len(chunk) // 4)
            starts = (words[:-1] == int.from_bytes(RECORD_MAGIC, "little")) & (words[1:] >> 29 <= _FIRST)
            if starts.any():
                return base + 4 * int(starts.argmax())
        return self.size

    def _bytes(self, position: int, size: int) -> bytes:
        handle = self._handle()
        with handle.lock:
            handle.stream.seek(position)
            found = handle.stream.read(size)
        if len(found) < min(size, self.size - position):
            raise MXNetError(f"{self.name} shrank while it was being read.")
        return found
