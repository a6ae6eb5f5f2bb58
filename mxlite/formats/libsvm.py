"""The LibSVM text format: on each line a label, then `index:value` pairs with indices from 0."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from ..base import MXNetError, PathLike
from . import numerals
from .text import content_lines, shown

_BLOCK_VALUES = 2**17
_MAX_LINE = 2**23
_LARGEST = float(np.finfo(np.float32).max)

Line = tuple[str, int, str]
"""A file's name, a line's number and its text."""


def lines(paths: Iterable[PathLike]) -> Iterator[Line]:
    """Yield the lines that hold an example."""
    for path in paths:
        for number, text in content_lines(path, "a LibSVM file", _MAX_LINE):
            yield str(path), number, text


def blocks(examples: Iterable[Line], width: int) -> Iterator[tuple[Any, np.ndarray]]:
    """Yield SciPy CSR matrices of `width` columns, each with its labels."""
    labels: list[float] = []
    rows: list[dict[int, float]] = []
    size = 0
    for line in examples:
        label, row = _parse(line, width)
        labels.append(label)
        rows.append(row)
        size += len(row) + 1
        if size >= _BLOCK_VALUES:
            yield _matrix(rows, width), np.array(labels)
            labels, rows, size = [], [], 0
    if rows:
        yield _matrix(rows, width), np.array(labels)


def _matrix(rows: list[dict[int, float]], width: int) -> Any:
    import scipy.sparse

    indptr = np.cumsum([0, *map(len, rows)])
    indices = np.array([index for row in rows for index in row], np.int64)
    values = np.array([value for row in rows for value in row.values()], np.float64)
    matrix = scipy.sparse.csr_matrix((values, indices, indptr), (len(rows), width))
    matrix.sort_indices()
    return matrix


def _parse(line: Line, width: int) -> tuple[float, dict[int, float]]:
    name, number, text = line
    text = text.partition("#")[0]
    first, *pairs = (text if text.isascii() else numerals.tidy(text)).split()
    row: dict[int, float] = {}
    field, column = first, 1
    try:
        # A weight may follow the label. MXNet reads it and makes no use of it.
        label = _number(first.partition(":")[0])
        for field in pairs:
            column += 1
            key, colon, value = field.partition(":")
            if key == "qid":
                continue
            if not key.isdecimal() or not colon:
                raise ValueError("is not an index:value pair")
            index = int(key)
            if index >= width:
                hint = f" Indices count from 0: for a file that counts from 1, use ({width + 1},)" * (index == width)
                raise ValueError(f"has an index beyond the shape ({width},).{hint}".rstrip("."))
            if index in row:
                raise ValueError("repeats an index")
            row[index] = _number(value)
    except ValueError as error:
        raise MXNetError(f"{name}, line {number}, column {column}: {shown(field)} {error}.") from None
    return label, row


def _number(text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not abs(value) <= _LARGEST or "_" in text:
        raise ValueError("does not hold a finite number with '.' as its decimal mark")
    return value
