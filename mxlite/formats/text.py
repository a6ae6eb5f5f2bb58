"""Opening text files in whichever encoding and line ending people saved them."""

import codecs
import contextlib
import gzip
import io
import zlib
from collections.abc import Iterator
from typing import IO, TextIO, cast

from ..base import MXNetError, PathLike
from .files import GZIP_MAGIC, check_path, identify, open_input, wrong_kind

BLANK = " \t\r\n\f\v\x1a\xa0\ufeff"
"""What may surround a value: also DOS's end-of-file mark, and the BOM that joining two files leaves."""

_SAMPLE_BYTES = 2**16
_MARKS = (
    ((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE), "utf-32"),
    ((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE), "utf-16"),
    ((codecs.BOM_UTF8,), "utf-8-sig"),
)


@contextlib.contextmanager
def open_text(path: PathLike, expected: str) -> Iterator[TextIO]:
    """Give a text file, gzipped or not, with lines that end in "\\n". `expected` names its kind in errors."""
    name = check_path(path)
    with open_input(name) as raw:
        if not raw.seekable():
            raise MXNetError(f"{name} is a pipe, but it is read more than once: save it to a file first.")
        compressed = raw.read(2) == GZIP_MAGIC
        raw.seek(0)
        stream = cast(IO[bytes], gzip.GzipFile(fileobj=raw)) if compressed else raw
        try:
            head = stream.read(_SAMPLE_BYTES)
            encoding = _encoding(head)
            if head and (identify(head) or "\0" in head.decode(encoding, "replace")):
                raise wrong_kind(name, expected, head)
            stream.seek(0)
            # A stray byte in a file's name must still lead to that file.
            yield io.TextIOWrapper(stream, encoding, "surrogateescape")
        except (EOFError, zlib.error, gzip.BadGzipFile, UnicodeDecodeError) as error:
            raise MXNetError(f"{name} is truncated or damaged: {error}.") from None


def content_lines(path: PathLike, expected: str) -> Iterator[tuple[int, str]]:
    """Yield the number and the stripped text of each line that is neither blank nor a "#" comment."""
    with open_text(path, expected) as stream:
        for number, line in enumerate(stream, 1):
            if (text := line.strip(BLANK)) and not text.startswith("#"):
                yield number, text


def shown(text: str) -> str:
    """Quote a piece of a file for an error message."""
    return repr(text if len(text) <= 40 else text[:37] + "...")


def _encoding(head: bytes) -> str:
    for marks, encoding in _MARKS:
        if head.startswith(marks):
            return encoding
    even, odd = head[0::2].count(0), head[1::2].count(0)
    if max(even, odd) > len(head) // 4 and min(even, odd) <= len(head) // 64:
        return "utf-16-be" if even > odd else "utf-16-le"
    try:
        codecs.getincrementaldecoder("utf-8")().decode(head)
    except UnicodeDecodeError:
        return "cp1252"
    return "utf-8"
