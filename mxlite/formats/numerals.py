"""Numbers as they are typed into a table's cells."""

import re
import unicodedata
from collections.abc import Iterable

from .text import BLANK

_MISSING = frozenset(("", "na", "n/a", "#n/a", "<na>", "nan", "-nan", "null", "none", "nil", "?", "-", "--", "."))
_WORDS = {"true": "1", "false": "0"}
_SIGNS = str.maketrans({"\u2212": "-", "\u2013": "-", "\u2019": "'"})


def _pattern(mark: str, group: str) -> re.Pattern[str]:
    whole = rf"\d+|[1-9]\d{{0,2}}(?P<group>[{group} '])\d{{3}}(?:(?P=group)\d{{3}})*"
    return re.compile(rf"[+-]?(?:(?:(?:{whole})(?:[{mark}]\d*)?|[{mark}]\d+)(?:e[+-]?\d+)?|inf|infinity)", re.ASCII)


_NUMBER = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def tidy(cell: str) -> str:
    """Strip a cell and lower its case, with typographic signs, spaces and digits made plain."""
    if not cell.isascii():
        # Superscripts and fractions would fold into digits that mean something else.
        cell = "".join(char if char.isnumeric() and not char.isdecimal() else _plain(char) for char in cell)
    return cell.strip(BLANK).lower()


def _plain(char: str) -> str:
    return str(int(char)) if char.isdecimal() else unicodedata.normalize("NFKC", char).translate(_SIGNS)


def canonical(cell: str, mark: str) -> str | None:
    """Return a tidied cell as Python writes numbers, given its decimal `mark`, or None if it is no number."""
    match = _NUMBER[mark].fullmatch(cell)
    if match is None:
        return _WORDS.get(cell)
    return (cell.replace(match["group"], "") if match["group"] else cell).replace(mark, ".")


def is_number(cell: str) -> bool:
    """Whether a tidied cell is a number under either decimal mark."""
    return any(canonical(cell, mark) is not None for mark in _NUMBER)


def is_missing(cell: str) -> bool:
    """Whether a tidied cell is empty, or one of the usual words for "no value"."""
    return cell in _MISSING


def is_ambiguous(cell: str) -> bool:
    """Whether a tidied cell, like "1,234", is a different number under each decimal mark."""
    point, comma = canonical(cell, "."), canonical(cell, ",")
    return point is not None and comma is not None and point != comma


def decimal_mark(cells: Iterable[str]) -> str | None:
    """Return the decimal mark shown by the first tidied cell that is a number under only one."""
    for cell in cells:
        marks = [mark for mark in _NUMBER if canonical(cell, mark) is not None]
        if len(marks) == 1:
            return marks[0]
    return None
