"""The width and height that an encoded image claims. OpenCV does not tell them before it allocates the pixels."""

import re
import struct

Size = tuple[int, int]

JPEG_MAGIC = b"\xff\xd8\xff"

_JPEG_MARKER = re.compile(rb"\xff([\x02-\xcf\xda-\xfe])")
_JPEG_FRAMES = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_NETPBM = re.compile(rb"P[1-6](?:\s|#[^\r\n]*+)++(\d{1,18})(?:\s|#[^\r\n]*+)++(\d{1,18})\s")
_TIFF_WIDTH, _TIFF_HEIGHT = 256, 257
_TIFF_NUMBERS = {3: "H", 4: "I", 16: "Q"}


def claimed_size(encoded: bytes) -> Size | None:
    """Return the size in an image's header, or None for no known format. A damaged header raises ValueError."""
    try:
        for magic, read in _READERS:
            if encoded.startswith(magic):
                width, height = read(encoded)
                return abs(width), abs(height)
    except (struct.error, KeyError, OverflowError):
        raise ValueError("its header is incomplete") from None
    found = _NETPBM.match(encoded)
    return (int(found[1]), int(found[2])) if found else None


def _jpeg(encoded: bytes) -> tuple[int, ...]:
    at = 2
    while marker := _JPEG_MARKER.search(encoded, at):
        if marker[1][0] in _JPEG_FRAMES:
            return struct.unpack_from(">HH", encoded, marker.end() + 3)[::-1]
        at = marker.end() + struct.unpack_from(">H", encoded, marker.end())[0]
    raise ValueError("it has no frame")


def _bmp(encoded: bytes) -> tuple[int, ...]:
    return struct.unpack_from("<HH" if encoded[14:18] == b"\x0c\0\0\0" else "<ii", encoded, 18)


def _tiff(encoded: bytes) -> tuple[int, ...]:
    order, is_big = "<" if encoded.startswith(b"II") else ">", b"+" in encoded[2:4]
    # BigTIFF widens the offsets and the counts.
    offset, count = ("Q", "Q") if is_big else ("I", "H")
    entry = struct.Struct(f"{order}HH{offset}{struct.calcsize(offset)}s")
    (start,) = struct.unpack_from(order + offset, encoded, 8 if is_big else 4)
    (entries,) = struct.unpack_from(order + count, encoded, start)
    sides: dict[int, int] = {}
    for number in range(entries):
        tag, kind, _, value = entry.unpack_from(encoded, start + struct.calcsize(count) + number * entry.size)
        if tag in (_TIFF_WIDTH, _TIFF_HEIGHT):
            sides[tag] = max(sides.get(tag, 0), *struct.unpack_from(order + _TIFF_NUMBERS[kind], value))
    return sides[_TIFF_WIDTH], sides[_TIFF_HEIGHT]


def _webp(encoded: bytes) -> tuple[int, ...]:
    if encoded[8:16] == b"WEBPVP8 ":
        return tuple(side % 2**14 for side in struct.unpack_from("<HH", encoded, 26))
    # The other two kinds store each side less one.
    start, bits = {b"WEBPVP8L": (21, 14), b"WEBPVP8X": (24, 24)}[encoded[8:16]]
    sides = int.from_bytes(encoded[start : start + 6], "little")
    return sides % 2**bits + 1, (sides >> bits) % 2**bits + 1


def _jpeg_2000(encoded: bytes) -> tuple[int, ...]:
    at = 0
    while not encoded.startswith(b"\xff\x4f\xff\x51", at):
        length, kind = struct.unpack_from(">I4s", encoded, at)
        header = 16 if length == 1 else 8
        length = struct.unpack_from(">Q", encoded, at + 8)[0] if length == 1 else length
        at += header if kind == b"jp2c" else max(length, header)
    return struct.unpack_from(">II", encoded, at + 8)


_READERS = (
    ((JPEG_MAGIC,), _jpeg),
    ((b"\x89PNG",), lambda encoded: struct.unpack_from(">II", encoded, 16)),
    ((b"BM",), _bmp),
    ((b"GIF8",), lambda encoded: struct.unpack_from("<HH", encoded, 6)),
    ((b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"), _tiff),
    ((b"RIFF",), _webp),
    ((b"\0\0\0\x0cjP  ", b"\xff\x4f\xff\x51"), _jpeg_2000),
)
