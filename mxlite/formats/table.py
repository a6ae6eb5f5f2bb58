"""Reading the numbers in a CSV file, a block at a time."""

import contextlib
import decimal as exact
import math
import unicodedata
from collections.abc import Iterator

import ml_dtypes
import numpy as np

from ..base import FLOAT32, MXNetError, PathLike, is_float, suggest
from . import numerals
from .csv_layout import EMPTY_CELL, SPACES, find_layout, split
from .files import check_path
from .narrowing import as_float32
from .text import BLANK, MAX_LINE, line_blocks, numbered_lines, shown

_KIND = "a CSV file"
_CHARACTERS_A_VALUE = 32


class CsvFile:
    """A CSV file of `width` numbers a row, whose `names` are those in its header, if it has one.

    The layout is worked out from the file unless `delimiter`, `decimal` or `header` says it.
    `skip_rows` lines are passed over first. An empty cell is an error, unless `missing` gives it a value.
    So is an infinity, if `finite`.
    """

    def __init__(
        self,
        path: PathLike,
        width: int | None = None,
        *,
        delimiter: str | None = None,
        decimal: str | None = None,
        header: bool | None = None,
        skip_rows: int = 0,
        missing: float | None = None,
        finite: bool = False,
    ) -> None:
        if delimiter is not None and (len(delimiter) != 1 or delimiter in '"\r\n'):
            raise MXNetError(f"delimiter must be one character, such as ',' or ';', not {delimiter!r}.")
        if decimal not in (None, ".", ",") or skip_rows < 0:
            raise MXNetError(f"decimal must be '.' or ',' and skip_rows at least 0, not {decimal!r} and {skip_rows}.")
        if delimiter is None and decimal == "," and width == 1:
            delimiter = ";"
        self.name = check_path(path)
        self._limit = MAX_LINE + _CHARACTERS_A_VALUE * (width or 0)
        lines = (line for line in numbered_lines(path, _KIND, self._limit) if line[0] > skip_rows)
        self._layout = find_layout(lines, self.name, width, delimiter, header)
        self.names, self.width = self._layout.names, len(self._layout.kept)
        self._mark, self._missing, self._finite = decimal, missing, finite
        self._words: dict[int, dict[str, int]] = {}
        if width not in (None, self.width):
            commas = (width, self.width, self._layout.delimiter) == (1, 2, ",")
            raise MXNetError(
                f"{self.name}, line {self._layout.skipped_lines + 1}: the rows have {self.width} values, "
                f"but the shape given needs {width}." + commas * " If these are decimal commas, pass decimal=','."
            )

    def check_first_row(self, way_out: str) -> None:
        """Refuse a file whose first row could be data or a header of numbers."""
        if self._layout.starts_numbered:
            raise MXNetError(
                f"{self.name}, line {self._layout.skipped_lines + 1} could be data, or the header 0, 1, ... that "
                f"pandas gives unnamed columns. {way_out}"
            )

    def column(self, key: str | int) -> int:
        """Return the position of a column given by name, or by number from 0 (from the end if negative)."""
        names = self.names or []
        found = [at for at, name in enumerate(names) if name == key]
        if isinstance(key, str) and not found:
            found = [at for at, name in enumerate(names) if numerals.tidy(name) == numerals.tidy(key)]
        if len(found) > 1:
            raise MXNetError(f"{self.name} has several columns named {key!r}: give the number of one, from 0.")
        if found:
            return found[0]
        with contextlib.suppress(ValueError, IndexError):
            return range(self.width)[int(key)]
        known = f"its columns are {', '.join(names[:20])}{', ...' * (len(names) > 20)}" if names else "it has no header"
        raise MXNetError(
            f"{self.name} has no column {key!r}: {known}, numbered 0 to {self.width - 1}.{suggest(key, names)}"
        )

    def holds_words(self, column: int) -> bool:
        """Whether a column has no number in the first lines."""
        return self._layout.kept[column] in self._layout.text_columns

    def number_words(self, column: int) -> dict[str, int]:
        """Have `blocks` number a column's texts as they appear, and return the dict that it fills."""
        return self._words.setdefault(self._layout.kept[column], {})

    def blocks(self, dtype: np.dtype | None = None) -> Iterator[np.ndarray]:
        """Yield the rows in order, as arrays of shape (rows, width) that are small whatever the file's size.

        Without a dtype they are float32, which must not round a column of whole numbers.
        """
        target = FLOAT32 if dtype is None else dtype
        for number, lines in self._lines():
            self._settle_decimal_mark(lines)
            block = self._read_plain(lines, target)
            if block is None:
                block = self._read_cell_by_cell(lines, number, target)
            if len(block) and dtype is None:
                way_out = "Pass dtype='float64' or 'int64' to keep such numbers, or dtype='float32' to round them."
                yield as_float32(block, lambda at: f"{self.name}, {self._column_name(self._layout.kept[at])}", way_out)
            elif len(block):
                yield block.astype(target, order="C")

    def count_rows(self) -> int:
        """Return how many rows `blocks` gives, in a fraction of its time."""
        starts = set("0123456789-.") - {self._layout.delimiter, *(name[:1] for name in self.names or ())}
        if self._layout.kept[0]:
            starts.clear()
        return sum(line[:1] in starts or self._row(line) is not None for _, lines in self._lines() for line in lines)

    def _lines(self) -> Iterator[tuple[int, list[str]]]:
        for number, lines in line_blocks(self.name, _KIND, self._limit):
            skipped = max(0, self._layout.skipped_lines + 1 - number)
            if skipped < len(lines):
                yield number + skipped, lines[skipped:]

    def _row(self, line: str) -> list[str] | None:
        """Return a line's cells, or None if it is blank, a comment or the header again."""
        layout = self._layout
        cells = [cell.strip(BLANK) for cell in split(line, layout.delimiter)]
        if not any(cells):
            return [""] if self.width == 1 and line.strip(BLANK) == EMPTY_CELL else None
        is_header = cells[layout.kept[0] : layout.kept[-1] + 1] == layout.names
        return None if is_header or layout.comments.hold(line, cells) else cells

    def _settle_decimal_mark(self, lines: list[str]) -> None:
        if self._mark is not None:
            return
        delimiter, text = self._layout.delimiter, "".join(lines)
        commas = '"' in text if delimiter == "," else "," in text
        if commas or (delimiter == ";" and "." in text):
            cells = (cell for line in lines for cell in self._row(line) or () if "," in cell or "." in cell)
            self._mark = numerals.decimal_mark(map(numerals.tidy, cells))
        # Semicolons are the sign of a region where "1.234" can be a whole number.
        if self._mark is None and delimiter != ";" and "." in text:
            self._mark = "."

    def _read_plain(self, lines: list[str], dtype: np.dtype) -> np.ndarray | None:
        """Parse with NumPy, or return None if any cell needs a closer look."""
        layout = self._layout
        if self._words or layout.kept[0] != (layout.row_labels is not None):
            return None
        if self._mark != ".":
            if any("." in line for line in lines):
                return None
            if self._mark == "," and layout.delimiter != ",":
                lines = [line.replace(",", ".") for line in lines]
        if lines[0].rstrip(" ").endswith(layout.delimiter):
            lines = [line.rstrip(BLANK + layout.delimiter) for line in lines]
        if not any(line.strip() for line in lines):
            return None
        delimiter = None if layout.delimiter == SPACES else layout.delimiter
        try:
            values = np.loadtxt(lines, np.float64, comments=None, delimiter=delimiter, quotechar='"', ndmin=2)
        except ValueError:
            return None
        if values.shape[1] != layout.kept[-1] + 1:
            return None
        values = values[:, layout.kept[0] :]
        with np.errstate(over="ignore", invalid="ignore"):
            block = values.astype(dtype)
        faithful = np.isfinite(block) if is_float(dtype) else (block == values) & (np.abs(values) < 2**53)
        return values if faithful.all() else None

    def _read_cell_by_cell(self, lines: list[str], first_number: int, dtype: np.dtype) -> np.ndarray:
        layout, rows = self._layout, []
        limits = _limits(dtype)
        for number, line in enumerate(lines, first_number):
            if (cells := self._row(line)) is None:
                continue
            margin = [cell for at, cell in enumerate(cells[: layout.kept[0]]) if at != layout.row_labels]
            if len(cells) <= layout.kept[-1] or any(margin + cells[layout.kept[-1] + 1 :]):
                raise MXNetError(
                    f"{self.name}, line {number}: the row has {sum(map(bool, cells))} values, "
                    f"but the others have {self.width + (layout.row_labels is not None)}.{self._header_hint(number)}"
                )
            rows.append([self._value(cells[at], number, at, dtype, limits) for at in layout.kept])
        return np.array(rows, np.float64 if is_float(dtype) else dtype).reshape(-1, self.width)

    def _value(self, cell: str, number: int, at: int, dtype: np.dtype, limits: tuple[float, float]) -> float:
        text = numerals.tidy(cell)
        if at in self._words and cell:
            return self._words[at].setdefault(unicodedata.normalize("NFKC", cell), len(self._words[at]))
        if numerals.is_missing(text):
            if self._missing is None or at in self._words:
                what = f"{shown(cell)} is not a number" if cell else "the cell is empty"
                raise self._cell_error(number, at, f"{what}. Fill it in, or give CSVIter missing=VALUE.")
            text = plain = str(self._missing)
        elif self._mark is None and numerals.is_ambiguous(text):
            cause = f"{shown(cell)} could hold a decimal mark or a thousands separator. "
            cause += "Save the file with commas between cells and decimal points, or give CSVIter decimal='.' or ','."
            raise self._cell_error(number, at, cause)
        elif (found := numerals.canonical(text, self._mark or ".")) is not None:
            plain = found
        else:
            mark = f" with the file's decimal mark {self._mark!r}" * numerals.is_number(text)
            comment = ' If this line is a comment, begin it with "# ".' * (
                not at and cell.startswith("#") and self.width > 1 and not cell.endswith(("!", "?"))
            )
            hint = comment or self._header_hint(number)
            raise self._cell_error(number, at, f"{shown(cell)} is not a number{mark}.{hint}")
        value = _convert(plain, dtype, limits)
        if value is None:
            raise self._cell_error(number, at, f"{shown(text)} does not fit the dtype {dtype}.")
        if self._finite and math.isinf(value):
            raise self._cell_error(number, at, f"{shown(cell)} is infinite, and no network can train on that.")
        return value

    def _header_hint(self, number: int) -> str:
        first = number == self._layout.skipped_lines + 1 and not self.names
        return first * " If this line is a header or a title, remove it, or give CSVIter header=True or skip_rows=N."

    def _cell_error(self, number: int, at: int, cause: str) -> MXNetError:
        return MXNetError(f"{self.name}, line {number}, {self._column_name(at)}: {cause}")

    def _column_name(self, at: int) -> str:
        return f"column {at + 1}" + (f" ({self.names[self._layout.kept.index(at)]})" if self.names else "")


def _limits(dtype: np.dtype) -> tuple[float, float]:
    if dtype.kind == "b":
        return 0, 1
    if not is_float(dtype):
        return np.iinfo(dtype).min, np.iinfo(dtype).max
    largest = float(ml_dtypes.finfo(dtype).max) * (1 + float(ml_dtypes.finfo(dtype).eps) / 4)
    return -largest, largest


def _convert(plain: str, dtype: np.dtype, limits: tuple[float, float]) -> float | None:
    """Return the value of a number's text, or None if `dtype` cannot hold it."""
    value = float(plain)
    if is_float(dtype):
        return value if limits[0] <= value <= limits[1] or plain.lstrip("+-").isalpha() else None
    if not value.is_integer():
        return None
    whole = int(value) if abs(value) < 2**53 else int(exact.Decimal(plain))
    return whole if limits[0] <= whole <= limits[1] else None
