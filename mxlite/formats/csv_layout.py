"""Working out from its first lines how a CSV file is laid out. The rules are in docs/data.md."""

import collections
import csv
import re
from collections.abc import Iterable
from typing import NamedTuple

from ..base import MXNetError
from .numerals import is_missing, is_number, tidy
from .text import BLANK

SPACES = " "
"""As a delimiter, stands for any run of white space."""

_DELIMITERS = (",", "\t", ";", "|", SPACES)
_SAMPLE_LINES = 200
_SAMPLE_CHARACTERS = 2**16
_SAMPLE_ROWS = 3
_SAMPLE_COMMENT_CHARACTERS = 2**20
_EXCEL_HINT = re.compile(r'"?sep=(.)"?')
_SPREADSHEET_ERROR = re.compile(r"#(N/A|NV|[A-Z/0]+[!?]|#+[,;\t])")
EMPTY_CELL = '""'
"""The line that writers give a row of one empty cell, which a blank line could not tell from no row."""


class Comments(NamedTuple):
    """Tells a comment from a row that begins with "#", in a table of `count` cells a row."""

    count: int  # type: ignore[assignment]
    words_first: bool

    def hold(self, line: str, cells: list[str]) -> bool:
        """Whether a line, which has these cells, is a comment."""
        if not _is_marked(line):
            return False
        # In a column of numbers, "# 1" can only be a row that was put aside.
        if len(cells) != self.count or (cells[0].split()[0] == "#" and not self.words_first):
            return True
        return not any(cell and (is_number(cell) or is_missing(cell)) for cell in map(tidy, cells[1:]))


class TableLayout(NamedTuple):
    """Where the numbers of a file are."""

    delimiter: str
    skipped_lines: int
    names: list[str] | None
    """The header's name for each kept column."""
    kept: list[int]
    """The positions of the columns that hold data. The others are empty, but for the row labels."""
    row_labels: int | None
    text_columns: list[int]
    """The positions of the columns that hold no number in the first lines."""
    comments: Comments
    starts_numbered: bool
    """Whether the first row could be the header 0, 1, 2, ... that pandas gives unnamed columns."""


class _Line(NamedTuple):
    number: int
    cells: list[str]
    filled: int
    numbers: int
    is_text: bool


def split(line: str, delimiter: str) -> list[str]:
    """Return a line's cells without their quotes."""
    line = line.strip(BLANK).replace("\t", SPACES) if delimiter == SPACES else line
    if '"' in line:
        try:
            return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
        except csv.Error:
            pass  # a cell too long for a number: the plain split leads to an error that names it
    return line.split(None if delimiter == SPACES else delimiter)


def find_layout(
    lines: Iterable[tuple[int, str]], name: str, width: int | None, delimiter: str | None, header: bool | None
) -> TableLayout:
    """Read the first numbered lines of a file. `width`, `delimiter` and `header` are what the user said, or None."""
    sample = _sample(lines)
    if sample and (hint := _EXCEL_HINT.fullmatch(sample[0][1])):
        delimiter, sample = delimiter or hint[1], sample[1:]
    delimiter = delimiter or find_delimiter([text for _, text in sample])
    classified = [(text, _classify(number, text, delimiter)) for number, text in sample]
    comments = _comments(classified)
    found = [line for text, line in classified if line.filled and not comments.hold(text, line.cells)]
    start = _first_data_line(found) if header is None else int(header)
    rows = found[start:]
    if not rows:
        cause = "its lines hold only text" if found else "it is empty"
        raise MXNetError(f"{name} has no rows of numbers: {cause}.")
    count = collections.Counter(len(row.cells) for row in rows).most_common(1)[0][0]
    titles = _titles([text for number, text in sample if number < rows[0].number], delimiter, count)
    kept, row_labels = _columns(rows, titles, count, width)
    columns = {at: [tidy(row.cells[at]) for row in rows if at < len(row.cells)] for at in kept}
    text_columns = [at for at, cells in columns.items() if not any(map(is_number, cells))]
    names = [titles[at] for at in kept] if titles else None
    numbered = header is None and not start and _starts_numbered(rows)
    return TableLayout(delimiter, rows[0].number - 1, names, kept, row_labels, text_columns, comments, numbered)


def find_delimiter(lines: list[str]) -> str:
    """Return the delimiter that makes numbers of most cells of some lines."""
    unmarked = [line for line in lines if not _is_marked(line)]
    # Every row may begin with "#".
    telling = unmarked if any(_score(unmarked[-20:], candidate)[1] for candidate in _DELIMITERS) else lines
    return max(_DELIMITERS, key=lambda candidate: _score(telling[-20:], candidate))


def _is_marked(line: str) -> bool:
    text = line.lstrip(BLANK)
    return text.startswith("#") and not _SPREADSHEET_ERROR.match(text)


def _sample(lines: Iterable[tuple[int, str]]) -> list[tuple[int, str]]:
    sample: list[tuple[int, str]] = []
    characters = rows = 0
    for number, text in lines:
        sample.append((number, text))
        characters += len(text)
        rows += not text.startswith("#") or characters > _SAMPLE_COMMENT_CHARACTERS
        if rows >= _SAMPLE_LINES or (characters > _SAMPLE_CHARACTERS and rows >= _SAMPLE_ROWS):
            break
    return sample


def _comments(classified: list[tuple[str, _Line]]) -> Comments:
    numeric = [(text, line) for text, line in classified if line.numbers]
    rows = [line for text, line in numeric if not _is_marked(text)] or [line for _, line in numeric]
    counts = collections.Counter(len(row.cells) for row in rows)
    return Comments(
        max(counts, key=counts.__getitem__, default=0), not any(is_number(tidy(row.cells[0])) for row in rows)
    )


def _score(lines: list[str], delimiter: str) -> tuple[float, int]:
    """Rank a delimiter by the share of cells that it makes numbers, then by how many."""
    share, numbers = 0.0, 0
    for text in lines:
        line = _classify(0, text[:2000], delimiter)
        if line.numbers:
            share, numbers = share + line.numbers / line.filled, numbers + line.numbers
    return round(share), numbers


def _classify(number: int, text: str, delimiter: str) -> _Line:
    cells = split(text, delimiter)
    filled = [cell for cell in map(tidy, cells) if cell]
    numbers = sum(map(is_number, filled))
    # "12kg" or "$5" is a value that we cannot read, not a column's name, and a row of "NA" is no header.
    is_text = not numbers and any(
        re.match(r"\W*[^\W\d]", cell) and not is_missing(cell) and not _SPREADSHEET_ERROR.fullmatch(cell.upper())
        for cell in filled
    )
    return _Line(number, cells, len(filled) or int(text.strip(BLANK) == EMPTY_CELL), numbers, is_text)


def _first_data_line(lines: list[_Line]) -> int:
    """Pass over titles and the header. A line that might be a damaged row is data, so that it gets reported."""
    usual = collections.Counter(line.filled for line in lines[-20:]).most_common(1)[0][0] if lines else 0
    start = 0
    for position, line in enumerate(lines):
        if line.is_text and not _lacks_only_numbers(line, lines[:position], lines[position + 1 :]):
            start = position + 1
        elif any(line.cells) and (line.is_text or line.filled >= usual or line.numbers == line.filled):
            break
    return start


def _lacks_only_numbers(line: _Line, above: list[_Line], below: list[_Line]) -> bool:
    """Whether a line of words is a row whose numbers are missing: it follows the header, or its words come again."""
    columns = list(zip(*(row.cells for row in below if row.numbers and len(row.cells) == len(line.cells))))
    words = [(cell, column) for cell, column in zip(line.cells, columns) if not is_missing(tidy(cell))]
    if not words or any(is_number(tidy(cell)) for _, column in words for cell in column):
        return False
    return any(other.filled == len(line.cells) for other in above) or all(cell in column for cell, column in words)


def _starts_numbered(rows: list[_Line]) -> bool:
    """Whether the first row counts from 0, and so differs from the others that it may well be no data."""
    first, *others = ([tidy(cell) for cell in row.cells] for row in rows)
    if not others or first != [str(position) for position in range(len(first))]:
        return False
    if len(first) > 2 and others[0][0] != str(len(first)):
        return True
    return any(not any(cell.removeprefix("-").isdecimal() for cell in column) for column in zip(*others))


def _titles(preamble: list[str], delimiter: str, count: int) -> list[str] | None:
    """Return the fullest line above the data that has a cell for each column. np.savetxt puts it in a comment."""
    lines = [line.strip("\ufeff").removeprefix("#").strip(SPACES) + "\n" for line in preamble]
    try:
        records = list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))
    except csv.Error:
        return None
    candidates = [[cell.strip(BLANK) for cell in record] for record in reversed(records)]
    fitting = [(cells + [""])[:count] for cells in candidates if len(cells) >= count - 1 and not any(cells[count:])]
    best = max(fitting, key=lambda cells: sum(map(bool, cells)), default=[])
    return best if 2 * sum(map(bool, best)) >= count and any(best) else None


def _columns(
    rows: list[_Line], titles: list[str] | None, count: int, width: int | None
) -> tuple[list[int], int | None]:
    """Leave out empty unnamed columns at the edges, and the unnamed row labels that pandas and R write first."""
    if count == width and not titles:
        return list(range(count)), None
    used = {at for row in rows for at, cell in enumerate(row.cells[:count]) if cell.strip(BLANK)}
    used |= {at for at, title in enumerate(titles or ()) if title}
    kept = list(range(min(used, default=0), max(used, default=0) + 1))
    if titles and len(kept) not in (1, width) and not titles[kept[0]] and all(titles[at] for at in kept[1:]):
        return kept[1:], kept[0]
    return kept, None
