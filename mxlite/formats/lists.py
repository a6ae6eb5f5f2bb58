"""The two text files that go with a RecordIO file: its index (.idx), and the list of images (.lst) it was made from."""

import math
import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ..base import FLOAT32, MXNetError, PathLike
from . import numerals
from .csv_layout import SPACES, split
from .text import BLANK, content_lines, open_text, shown

_DELIMITERS = ("\t", ";", ",", "|", SPACES)
# A frame of floats writes "7.0". "7.000" is left out, since it is also a way to write seven thousand.
_INDEX = re.compile(r"(-?\d{1,20})(?:\.(?!000$)0+)?")
_QUOTES_AND_BLANKS = '"' + BLANK


def read_index(path: PathLike, key_type: Callable[[str], Any] = int) -> Iterator[tuple[Any, int]]:
    """Yield the key and the byte offset of each record in an index."""
    with open_text(path, "a RecordIO index (.idx)") as stream:
        for number, line in enumerate(stream, 1):
            if not (text := line.strip(BLANK)):
                continue
            try:
                key, digits = text.rsplit("\t" if "\t" in text else None, 1)
                entry = key_type(key.strip(_QUOTES_AND_BLANKS)), int(digits.strip(_QUOTES_AND_BLANKS))
                if not 0 <= entry[1] < 2**63:
                    raise ValueError(digits)
            except ValueError:
                kind = getattr(key_type, "__name__", key_type)
                raise MXNetError(
                    f"{path}, line {number}: {shown(text)} is not a key ({kind}), a tab and a byte offset."
                ) from None
            yield entry


def read_list(path: PathLike, dtype: np.dtype = FLOAT32) -> dict[int, tuple[np.ndarray, str]]:
    """Return the labels and the image's path for each index in a list, in the file's order."""
    entries: dict[int, tuple[np.ndarray, str]] = {}
    for number, text in content_lines(path, "a list of images (.lst)"):
        place = f"{path}, line {number}"
        cells = _cells(text)
        if not cells or not (entries or any(char.isdigit() for char in cells[0]) or _has_number(cells)):
            continue  # a row of empty cells, a title or the header
        if len(cells) < 3 or not (whole := _INDEX.fullmatch(cells[0])):
            raise MXNetError(f"{place}: {shown(text)} is not an index, labels and a path, with tabs between them.")
        index = int(whole[1])
        if index in entries:
            raise MXNetError(f"{place}: the index {index} is used twice. Give each image its own.")
        labels = [_label(cell, f"{place}, column {column}") for column, cell in enumerate(cells[1:-1], 2)]
        entries[index] = np.array(labels).astype(dtype), cells[-1]
    if not entries:
        raise MXNetError(f"{path} lists no images.")
    return entries


def _has_number(cells: list[str]) -> bool:
    return any(numerals.is_number(numerals.tidy(cell)) for cell in cells)


def _cells(text: str) -> list[str]:
    """Split at whichever delimiter follows the index. Unless that is a tab, the path may hold it too."""
    after_index = text.lstrip('"-0123456789')
    delimiter = "\t" if "\t" in text else next((one for one in _DELIMITERS if after_index.startswith(one)), ",")
    cells = split(text.rstrip(delimiter), delimiter)
    if delimiter != "\t":
        numbers = next((at for at, cell in enumerate(cells[:-1]) if not _has_number([cell])), len(cells) - 1)
        if numbers >= 2:
            cells[numbers:] = [delimiter.join(cells[numbers:])]
    return [cell.strip(BLANK) for cell in cells]


def _label(cell: str, place: str) -> float:
    text = numerals.tidy(cell)
    if "," in text and numerals.is_ambiguous(text):
        raise MXNetError(f"{place}: {shown(cell)} could hold a decimal mark or a thousands separator. Use '.'.")
    plain = numerals.canonical(text, ".") or numerals.canonical(text, ",")
    if plain is None or math.isinf(float(plain)):
        raise MXNetError(f"{place}: the label {shown(cell)} is not a finite number.")
    return float(plain)
