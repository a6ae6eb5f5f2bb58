"""What programs, notebooks and symbol files use that mxlite lacks."""

import ast
import functools
import json
import os
import re
import sys
import warnings
from collections.abc import Iterable, Iterator
from importlib import import_module
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from ..base import MXNetError, PathLike
from ..formats.files import open_input
from ..visualization.survey import survey
from . import numpy_habits
from .uses import Path, find_uses

_SKIPPED_FOLDERS = ("__pycache__", "node_modules", "site-packages")
_PYTHON_CELL_MAGICS = ("%%time", "%%capture", "%%prun")


class Finding(NamedTuple):
    """One thing that would not work, and where it is. `cell` counts from 1, and is 0 outside notebooks."""

    path: str
    cell: int
    line: int
    text: str

    def __str__(self) -> str:
        return f"{self.path}:{f'cell {self.cell}:' if self.cell else ''}{self.line}: {self.text}"


def files_under(paths: Iterable[PathLike]) -> Iterator[str]:
    """Yield the files named, and the Python files, notebooks and symbol files in the folders named."""
    for path in map(os.fsdecode, paths):
        if not os.path.isdir(path):
            yield path
        for folder, folders, names in os.walk(path):
            folders[:] = sorted(name for name in folders if name[0] != "." and name not in _SKIPPED_FOLDERS)
            for file in (os.path.join(folder, name) for name in sorted(names)):
                if os.path.isfile(file) and (file.endswith((".py", ".ipynb")) or _is_symbol_file(file)):
                    yield file


def _is_symbol_file(path: str) -> bool:
    if not path.endswith(".json") or not os.access(path, os.R_OK):
        return False
    with open_input(path) as stream:
        head = stream.read(4096)
    return path.endswith("symbol.json") or (b'"nodes"' in head and b'"op"' in head)


def check_file(path: str) -> list[Finding]:
    """Return what one file uses that mxlite lacks, in order. A file that cannot be read or parsed is a finding."""
    try:
        with open_input(path) as stream:
            data = stream.read()
        if path.endswith(".json"):
            return _check_symbol(path, data.decode(json.detect_encoding(data)))
        return _check_python(path, _cells(data) if path.endswith(".ipynb") else {0: data})
    except (MXNetError, ValueError, RecursionError) as error:
        return [Finding(path, 0, getattr(error, "lineno", 1), f"cannot be checked: {error}")]


def _cells(data: bytes) -> dict[int, str | bytes]:
    """Return a notebook's Python by cell number."""
    notebook = json.loads(data)
    try:
        cells = notebook["cells"] if "cells" in notebook else notebook["worksheets"][0]["cells"]
        code = {
            n: "".join(cell.get("source", cell.get("input", "")))
            for n, cell in enumerate(cells, 1)
            if cell["cell_type"] == "code"
        }
    except (LookupError, TypeError, AttributeError):
        raise MXNetError("it is JSON, but not a notebook.") from None
    return {n: text for n, text in code.items() if not text.startswith("%%") or text.startswith(_PYTHON_CELL_MAGICS)}


def _parse(source: str | bytes) -> ast.Module:
    """Parse a file (bytes) or a cell (text). A cell may hold IPython's commands, and keeps its line numbers."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return ast.parse(source)
        except SyntaxError:
            if isinstance(source, bytes):
                raise
        source = re.sub(r"(?m)^([ \t]*)%time(?:it)?[ \t]+(?:-\w ?\d*[ \t]+)*", r"\1", source)
        return ast.parse(re.sub(r"(?m)^([ \t]*)(?:[%!?].*|\w+ *= *[%!].*|[\w.]+\?+)$", r"\1pass", source))


def _check_python(path: str, sources: dict[int, str | bytes]) -> list[Finding]:
    findings, trees = set(), {}
    for cell, source in sources.items():
        try:
            trees[cell] = _parse(source)
        except SyntaxError as error:
            findings.add(
                Finding(path, cell, error.lineno or 1, f"cannot be checked, as it is not Python 3: {error.msg}")
            )
    cells = list(trees)
    for use in find_uses(list(trees.values())):
        lacking = [first_lacking(meaning) for meaning in sorted(use.meanings)]
        if all(lacking):
            whose = "mxlite" if str(lacking[0]).startswith("mxnet") else f"NumPy {np.__version__}"
            findings.add(Finding(path, cells[use.tree], use.line, f"{whose} lacks {lacking[0]}"))
    return sorted(findings)


@functools.cache
def first_lacking(path: Path) -> str | None:
    """Return a dotted name up to its first part that a program lacks under `mxlite run`, or None if it has them all."""
    found: Any = np if path[0] == "numpy" else sys.modules["mxlite"]
    package = found.__name__
    for depth, part in enumerate(path[1:], 2):
        is_inside = isinstance(found, ModuleType) and found.__name__.partition(".")[0] == package
        if not is_inside and not isinstance(found, type) or numpy_habits.serves(found, part):
            break
        try:
            with warnings.catch_warnings(action="ignore"):
                is_unloaded = is_inside and not hasattr(found, part)
                found = import_module(f"{found.__name__}.{part}") if is_unloaded else getattr(found, part)
        except (AttributeError, ImportError):
            return ".".join(path[:depth])
    return None


def _check_symbol(path: str, text: str) -> list[Finding]:
    lacking = survey(text, "the graph").lacking
    findings, line, position = [], 1, 0
    for match in re.finditer(r'"op"\s*:\s*("(?:[^"\\]|\\.)*")', text):
        line, position = line + text.count("\n", position, match.start()), match.start()
        if (name := json.loads(match[1])) in lacking:
            findings.append(Finding(path, 0, line, f"mxlite lacks the operator {name}"))
    return findings or [Finding(path, 0, 1, f"mxlite lacks the operator {name}") for name in lacking]
