"""Opening users' files, and saying what a file is when it is not what was expected."""

import os
import struct
from typing import BinaryIO

from ..base import MXNetError, PathLike, printable, suggest

HEAD_BYTES = 256
"""How much of a file's start `wrong_kind` looks at."""

ARRAY_LIST_MAGIC = struct.pack("<Q", 0x112)
RECORD_MAGIC = struct.pack("<I", 0xCED7230A)
GZIP_MAGIC = b"\x1f\x8b"

_SIGNATURES: tuple[tuple[bytes | tuple[bytes, ...], str], ...] = (
    (ARRAY_LIST_MAGIC, "a file of arrays (.params), which nd.load reads"),
    (RECORD_MAGIC, "a RecordIO file (.rec)"),
    (b"version https://git-lfs", "a git-lfs pointer: run `git lfs pull` to fetch the real file"),
    ((b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05"), "a Python pickle"),
    (b"PK\x03\x04", "a zip archive (as .npz, .xlsx and PyTorch files are)"),
    (GZIP_MAGIC, "gzip-compressed: unpack it first"),
    (b"\x93NUMPY", "a NumPy .npy file"),
    (b"\x89HDF", "an HDF5 file"),
    (b"\xd0\xcf\x11\xe0", "an Excel workbook or another Office document"),
    (b"PAR1", "a Parquet file"),
    (b"%PDF", "a PDF document"),
    (b"\x89PNG", "a PNG image"),
    (b"\xff\xd8\xff", "a JPEG image"),
    ((b"\0\0\x08\x01", b"\0\0\x08\x03"), "an MNIST (IDX) file"),
)


class FileError(MXNetError, OSError):
    """The system refused to read or write a file. MXNet's users catch the first base, Python's the second."""

    def __init__(self, *args: object) -> None:
        # RuntimeError comes first among the bases, and would leave `errno` and `strerror` unset.
        super().__init__(*args)
        if len(args) == 2:
            self.errno, self.strerror = args  # type: ignore[assignment]

    def __str__(self) -> str:
        return printable(self.strerror or super().__str__())


class MissingFileError(FileError, FileNotFoundError):
    """A file or its folder does not exist."""


def file_error(action: str, path: PathLike, error: OSError) -> FileError:
    """Turn the system's refusal to `action` a file into our error, which names the file."""
    name = os.fsdecode(path)
    message = f"Cannot {action} {name}: {error.strerror or error}."
    if not isinstance(error, FileNotFoundError):
        return FileError(error.errno, message)
    folder, leaf = os.path.split(name)
    if "://" in name:
        message += " Only local paths are supported."
    elif not os.path.isdir(folder or "."):
        message += f" The folder {folder} does not exist."
    elif os.access(folder or ".", os.R_OK):
        message += suggest(leaf, os.listdir(folder or ".")[:1000])
    return MissingFileError(error.errno, message)


def check_path(path: PathLike) -> str:
    """Return a path, or that of a "file://" name, as a string. A number, which `open` would take, is refused."""
    if not isinstance(path, (str, bytes, os.PathLike)):
        raise TypeError(f"A file name must be a string or a path, not {type(path).__name__}.")
    return os.fsdecode(path).removeprefix("file://")


def open_input(path: PathLike) -> BinaryIO:
    """Open a file to read its bytes, or raise an error that names it."""
    try:
        return open(check_path(path), "rb")
    except OSError as error:
        raise file_error("read", path, error) from None


def identify(head: bytes) -> str | None:
    """Describe a file from its first bytes, if they show a kind other than plain text."""
    if not head:
        return "empty"
    for prefix, kind in _SIGNATURES:
        if head.startswith(prefix):
            return kind
    text = head.removeprefix(b"\xef\xbb\xbf").lstrip().lower()
    if text.startswith((b"<!doctype", b"<html", b"<?xml", b"<head", b"<body")):
        return "an HTML or XML page, as a failed download leaves"
    if head[8:10] == b'{"' and head[4:8] == bytes(4):
        return "a safetensors file"
    if text.startswith((b"{", b"[{", b"[[")):
        return "JSON text"
    return None


def wrong_kind(source: str, expected: str, head: bytes) -> MXNetError:
    """Return the error for a file that starts with `head` and is not the `expected` kind of file."""
    kind = identify(head)
    if kind is None:
        if len(head) > 16 and not any(head):
            kind = "filled with zeros, as an interrupted copy leaves"
        elif len(head) > 8 and all(byte >= 32 or byte in b"\t\r\n" for byte in head):
            kind = f"text, starting {head[:40].decode(errors='replace')!r}"
        else:
            kind = f"damaged or of an unknown kind, starting {head[:8].hex(' ')}"
    return MXNetError(f"{source} is not {expected}: it is {kind}.")
