"""The two text files that go with a RecordIO file: its index (.idx), and the list of images (.lst) it was made from."""

import itertools
import math
import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ..base import FLOAT32, MXNetError, PathLike
from . import numerals
from .csv_layout import find_delimiter, split
from .narrowing import as_float32
from .text import BLANK, content_lines, numbered_lines, shown

_LIST = "a list of images (.lst)"
# A frame of floats writes "7.0". "7.000" is left out, since it is also a way to write seven thousand.
_INDEX = re.compile(r"(-?\d{1,20})(?:\.(?!000$)0+)?")
_QUOTES_AND_BLANKS = '"' + BLANK


def read_index(path: PathLike, key_type: Callable[[str], Any] = int) -> Iterator[tuple[Any, int]]:
    """Yield the key and the byte offset of each record in an index."""
    for number, line in numbered_lines(path, "a RecordIO index (.idx)"):
        text = line.strip(BLANK)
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


def as_labels(labels: Any, dtype: np.dtype, place: str) -> np.ndarray:
    """Convert an image's labels to `dtype`, and refuse to round a whole number."""
    if dtype != FLOAT32:
        return np.array(labels).astype(dtype)
    return as_float32(labels, place, "Number the classes from 0, or give ImageIter dtype='int64' or 'float64'.")


def read_list(path: PathLike, dtype: np.dtype = FLOAT32) -> dict[int, tuple[np.ndarray, str]]:
    """Return the labels and the image's path for each index in a list, in the file's order."""
    entries: dict[int, tuple[np.ndarray, str]] = {}
    delimiter = find_delimiter([text for _, text in itertools.islice(content_lines(path, _LIST), 20)])
    for number, text in content_lines(path, _LIST):
        place = f"{path}, line {number}"
        cells = _cells(text, "\t" if "\t" in text else delimiter)
        if not any(cells) or not (entries or any(char.isdigit() for char in cells[0]) or _has_number(cells)):
            continue  # a row of empty cells, a title or the header
        if len(cells) < 3 or not (whole := _INDEX.fullmatch(cells[0])):
            raise MXNetError(f"{place}: {shown(text)} is not an index, labels and a path, with tabs between them.")
        index = int(whole[1])
        if index in entries:
            raise MXNetError(f"{place}: the index {index} is used twice. Give each image its own.")
        labels = [_label(cell, f"{place}, column {column}") for column, cell in enumerate(cells[1:-1], 2)]
        entries[index] = as_labels(labels, dtype, place), cells[-1]
    if not entries:
        raise MXNetError(f"{path} lists no images.")
    return entries


def _has_number(cells: list[str]) -> bool:
    return any(numerals.is_number(numerals.tidy(cell)) for cell in cells)


def _cells(text: str, delimiter: str) -> list[str]:
    """Split a line. Unless the delimiter is a tab, the path may hold it too."""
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
