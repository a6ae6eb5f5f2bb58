"""Reading the lines of text files, in whichever encoding and line ending people saved them."""

import codecs
import contextlib
import gzip
import io
import json
import zlib
from collections.abc import Iterator
from typing import IO, Any, TextIO, cast

from ..base import MXNetError, PathLike
from .files import GZIP_MAGIC, HEAD_BYTES, check_path, identify, open_input, wrong_kind

BLANK = " \t\r\n\f\v\x1a\xa0\ufeff"
"""What may surround a value: also DOS's end-of-file mark, and the BOM that joining two files leaves."""

MAX_LINE = 2**20
"""The characters of a line. Parsing one takes up to a hundred bytes for each."""

_BLOCK_CHARACTERS = 2**19


def _as_windows_1252(error: Any) -> tuple[str, int]:
    return error.object[error.start : error.end].decode("cp1252"), error.end


codecs.register_error("mxlite.cp1252", _as_windows_1252)


def line_blocks(path: PathLike, expected: str, limit: int = MAX_LINE) -> Iterator[tuple[int, list[str]]]:
    """Yield runs of lines, without their endings, each with its first line's number.

    The file may be gzipped. `expected` names its kind in errors, and a line may have `limit` characters.
    """
    name, number = check_path(path), 1
    try:
        with _opened(name, expected) as stream:
            while text := stream.read(_BLOCK_CHARACTERS):
                lines = (text + stream.readline(limit + 1)).removesuffix("\n").split("\n")
                if len(lines[-1]) > limit:
                    raise MXNetError(
                        f"{name}, line {number + len(lines) - 1} has more than {limit} characters, too many for "
                        f"{expected}. Each example needs a line of its own."
                    )
                yield number, lines
                number += len(lines)
    except UnicodeDecodeError:
        raise MXNetError(
            f"{name}, line {_undecodable_line(name, expected)} is damaged, or in an encoding that is not read: "
            "save the file as UTF-8."
        ) from None


def numbered_lines(path: PathLike, expected: str, limit: int = MAX_LINE) -> Iterator[tuple[int, str]]:
    """Yield the number and the text of each line that is not blank."""
    for first, lines in line_blocks(path, expected, limit):
        yield from ((number, line) for number, line in enumerate(lines, first) if line.strip(BLANK))


def content_lines(path: PathLike, expected: str, limit: int = MAX_LINE) -> Iterator[tuple[int, str]]:
    """Yield the number and the stripped text of each line that is neither blank nor a "#" comment."""
    for number, line in numbered_lines(path, expected, limit):
        if not (text := line.strip(BLANK)).startswith("#"):
            yield number, text


def shown(text: str) -> str:
    """Quote a piece of a file for an error message."""
    return repr(text if len(text) <= 40 else text[:37] + "...")


@contextlib.contextmanager
def _opened(name: str, expected: str, errors: str | None = None) -> Iterator[TextIO]:
    with open_input(name) as raw:
        if not raw.seekable():
            raise MXNetError(f"{name} is a pipe, but it is read more than once: save it to a file first.")
        compressed = raw.read(2) == GZIP_MAGIC
        raw.seek(0)
        stream = cast(IO[bytes], gzip.GzipFile(fileobj=raw)) if compressed else raw
        try:
            head = stream.read(HEAD_BYTES)
            encoding = json.detect_encoding(head)
            if head and (identify(head) or "\0" in head.decode(encoding, "replace")):
                raise wrong_kind(name, expected, head)
            stream.seek(0)
            yield io.TextIOWrapper(stream, encoding, errors or ("mxlite.cp1252" if encoding == "utf-8" else "strict"))
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise MXNetError(f"{name} is truncated or damaged: {error}.") from None


def _undecodable_line(name: str, expected: str) -> int:
    number = 1
    with _opened(name, expected, "replace") as stream:
        while (piece := stream.readline(MAX_LINE)) and "\ufffd" not in piece:
            number += piece.endswith("\n")
    return number
