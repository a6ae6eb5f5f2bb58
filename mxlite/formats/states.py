"""The format of optimizer states: a tree of plain values, arrays and records. See docs/formats.md."""

import json
import struct
import zlib
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..base import MXNetError
from . import arrays
from .files import HEAD_BYTES, wrong_kind

MAGIC = b"MXLSTATE"
VERSION = 1
MAX_DEPTH = 32
# The names of the records that stand for containers.
NUMPY, DEQUE, SET = "numpy.ndarray", "collections.deque", "builtins.set"

# The magic, the version, the CRC-32 of all that follows the header, and the length of the JSON.
_HEADER = struct.Struct("<8sIIQ")


@dataclass
class Record:
    """An object as data: its class's name, its attributes, and the names of those that could not be saved."""

    name: str
    attributes: dict[str, Any] = field(default_factory=dict)
    omitted: list[str] = field(default_factory=list)


def dumps(tree: Any) -> bytes:
    """Return the bytes for nested dicts, lists, tuples and Records of JSON's scalars and NumPy arrays."""
    stored: list[np.ndarray] = []

    def encode(item: Any) -> Any:
        match item:
            case list():
                return list(map(encode, item))
            case tuple():
                return {"tuple": list(map(encode, item))}
            case dict():
                return {"dict": [[key, encode(value)] for key, value in item.items()]}
            case Record(name, attributes, omitted):
                return {"object": name, "attributes": encode(attributes), "omitted": omitted}
            case np.ndarray():
                stored.append(item)
                return {"array": len(stored) - 1}
        return item

    text = json.dumps(encode(tree), separators=(",", ":")).encode()
    blob = arrays.dumps(stored, [])
    return b"".join((_HEADER.pack(MAGIC, VERSION, zlib.crc32(blob, zlib.crc32(text)), len(text)), text, blob))


def loads(data: bytes, source: str) -> Any:
    """Return the tree in `data`. `source` names it in errors."""
    if not data or not MAGIC.startswith(data[: len(MAGIC)]):
        raise wrong_kind(source, "a file of optimizer states", data[:HEAD_BYTES])
    if len(data) < _HEADER.size:
        raise MXNetError(f"{source} is truncated: it ends inside its header.")
    _, version, checksum, length = _HEADER.unpack_from(data)
    if version != VERSION:
        raise MXNetError(
            f"{source} has version {version} of the states format, and this mxlite reads version {VERSION}: "
            "it is damaged, or needs a newer release."
        )
    end = _HEADER.size + length
    if end > len(data) or zlib.crc32(memoryview(data)[_HEADER.size :]) != checksum:
        raise MXNetError(f"{source} is truncated or damaged: its checksum does not match its {len(data)} bytes.")
    stored, _ = arrays.loads(data[end:], source)
    try:
        return _decode(json.loads(data[_HEADER.size : end]), stored, 0)
    except (ValueError, TypeError, RecursionError) as error:
        raise MXNetError(f"{source} is damaged: {error}.") from None


def _decode(node: Any, stored: list[Any], depth: int) -> Any:
    if depth > MAX_DEPTH:
        raise ValueError(f"it nests more than {MAX_DEPTH} deep")
    match node:
        case list():
            return [_decode(item, stored, depth + 1) for item in node]
        case {"tuple": list(items)}:
            return tuple(_decode(items, stored, depth))
        case {"dict": list(pairs)}:
            return {_key(key): _decode(value, stored, depth + 1) for key, value in pairs}
        case {"object": str(name), "attributes": {"dict": _} as attributes, "omitted": list(omitted)}:
            return Record(name, _decode(attributes, stored, depth), omitted)
        case {"array": int(at)} if 0 <= at < len(stored) and isinstance(stored[at], np.ndarray):
            return stored[at]
        case dict():
            raise ValueError(f"{str(node)[:60]} is not a known kind of entry")
    return node


def _key(key: Any) -> Any:
    return tuple(key) if isinstance(key, list) else key
