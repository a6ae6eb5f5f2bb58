"""A CSV file as features and classes, for `mxlite train`."""

import decimal
import math
from typing import NamedTuple

import numpy as np

from ..base import FLOAT32, MXNetError, PathLike
from ..formats import numerals
from ..formats.table import CsvFile

_FLOAT64 = np.dtype(np.float64)
_HARMLESS_ROUNDING = 0.01
"""The share of a column's deviation by which float32 may move one of its values."""


class Labelled(NamedTuple):
    """A table split for training. `classes` has the text that each of the labels 0, 1, ... stands for."""

    features: np.ndarray
    labels: np.ndarray
    classes: list[str]


def read_labelled(path: PathLike, label: str) -> Labelled:
    """Read a file whose column `label` holds words or whole numbers, which are numbered in sorted order."""
    file = CsvFile(path, finite=True)
    file.check_first_row("Give the columns names in the first line.")
    column = file.column(label)
    if file.holds_words(column):
        rows, texts = _read_with_texts(file, column)
        _refuse_respelt(file.name, texts)
        keys: list = texts
    else:
        rows = np.concatenate(list(file.blocks(_FLOAT64)))
        values, rows[:, column] = np.unique(rows[:, column], return_inverse=True)
        keys = list(map(decimal.Decimal, values.tolist()))
        if np.abs(values).max() >= 2**53:
            rows, texts = _read_with_texts(file, column)
            keys = [decimal.Decimal(numerals.canonical(numerals.tidy(text), ".") or math.nan) for text in texts]
        keys = [int(key) for key in keys] if all(key == key.to_integral_value() for key in keys) else []
    places = {key: place for place, key in enumerate(sorted(set(keys)))}
    if len(places) < 2 or file.width < 2:
        raise MXNetError(
            f"To train on {path}, column {label} must hold two or more classes, as words or whole numbers, "
            "and there must be other columns."
        )
    labels = np.array([places[key] for key in keys], FLOAT32)[rows[:, column].astype(np.intp)]
    return Labelled(np.delete(_narrowed(file, rows), column, axis=1), labels, list(map(str, places)))


def _read_with_texts(file: CsvFile, column: int) -> tuple[np.ndarray, list[str]]:
    """Return the rows, in which `column` holds positions in the list of its texts, and that list."""
    texts = file.number_words(column)
    return np.concatenate(list(file.blocks(_FLOAT64))), list(texts)


def _refuse_respelt(name: str, words: list[str]) -> None:
    first_spelling: dict[str, str] = {}
    # The two cases of one letter are two classes.
    for word in sorted(word for word in words if len(word) > 1):
        other = first_spelling.setdefault(word.casefold().rstrip(".").lstrip("# "), word)
        if other != word:
            raise MXNetError(
                f"{name}: {other!r} and {word!r} could be one class or two. Spell them alike, or more differently."
            )


def _narrowed(file: CsvFile, rows: np.ndarray) -> np.ndarray:
    """Return float32 rows, unless that blurs the differences within a column."""
    with np.errstate(over="ignore", invalid="ignore"):
        narrow = rows.astype(FLOAT32)
    for at in np.flatnonzero(np.maximum(rows.max(axis=0), -rows.min(axis=0)) > 2**24):
        error, deviation = np.abs(narrow[:, at] - rows[:, at]).max(), rows[:, at].std()
        if np.isinf(error) or (np.ptp(rows[:, at]) and error > _HARMLESS_ROUNDING * deviation):
            raise MXNetError(
                f"{file.name}, column {file.names[at] if file.names else at}: float32 cannot hold values near "
                f"{rows[0, at]:.15g} closely enough to tell them apart. Subtract or divide by a constant, or leave "
                "the column out."
            )
    return narrow
