"""Errors, dtypes and the small helpers that every layer shares."""

import contextlib
import ctypes
import difflib
import importlib
import os
import sys
import traceback
import warnings
from collections.abc import Iterable
from types import ModuleType
from typing import Any

import ml_dtypes
import numpy as np

VERSION = "0.2.0"

_PACKAGE = os.path.dirname(__file__) + os.sep

PathLike = str | os.PathLike[str]
Shape = tuple[int, ...]

string_types = (str,)
integer_types = (int, np.integer)
numeric_types = (float, int, np.generic)
mx_real_t = np.float32

FLOAT32 = np.dtype("float32")
BFLOAT16 = np.dtype(ml_dtypes.bfloat16)

# The numbers that stand for dtypes in MXNet's files.
_NAMES = ("float32", "float64", "float16", "uint8", "int32", "int8", "int64", "bool", "int16", "uint16", "uint32")
DTYPE_BY_CODE: dict[int, np.dtype] = dict(enumerate(map(np.dtype, (*_NAMES, "uint64", BFLOAT16))))
CODE_BY_DTYPE: dict[np.dtype, int] = {dtype: code for code, dtype in DTYPE_BY_CODE.items()}


def printable(text: str, keep: str = "") -> str:
    """Return text with its control characters spelt out, so that a name in a file cannot steer a terminal."""
    return "".join(char if char.isprintable() or char in keep else repr(char)[1:-1] for char in text)


class MXNetError(RuntimeError):
    """An error in the use of mxlite, or in a file given to it."""

    def __str__(self) -> str:
        return printable(super().__str__(), keep="\n\t")


class NotImplementedForSymbol(MXNetError):
    """An operation that needs values was applied to a Symbol, which has none."""


def as_dtype(dtype: Any) -> np.dtype:
    """Return the NumPy dtype for a name, type or dtype. None means float32."""
    if dtype is None:
        return FLOAT32
    try:
        found = np.dtype(dtype)
    except TypeError:
        found = None
    if found is None or found not in CODE_BY_DTYPE:
        raise MXNetError(f"{dtype!r} is not a supported dtype: use one of {', '.join(map(str, CODE_BY_DTYPE))}.")
    return found


def is_float(dtype: np.dtype) -> bool:
    """Whether a dtype is a floating-point type, bfloat16 included."""
    return dtype.kind == "f" or dtype == BFLOAT16


def is_whole(number: object) -> bool:
    """Whether this is an integer, or a float such as the 8.0 that a Python 2 program's division now gives."""
    return isinstance(number, integer_types) or (isinstance(number, float) and number.is_integer())


def suggest(name: object, choices: Iterable[str]) -> str:
    """Return " Did you mean 'x'?" for the nearest of `choices`, or "" when none is near."""
    lowered = {choice.lower(): choice for choice in choices}
    nearest = difflib.get_close_matches(str(name).lower(), lowered, n=1, cutoff=0.6)
    return f" Did you mean {lowered[nearest[0]]!r}?" if nearest else ""


def is_inside(filename: str) -> bool:
    """Whether a source file is one of mxlite's."""
    return filename.startswith(_PACKAGE)


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn from the first caller outside mxlite."""
    files = (frame.f_code.co_filename for frame, _ in traceback.walk_stack(sys._getframe()))
    # Some of mxlite's functions are context managers, or are wrapped by one.
    outside = (level for level, name in enumerate(files, 1) if not is_inside(name) and name != contextlib.__file__)
    warnings.warn(printable(message, keep="\n\t"), category, stacklevel=next(outside, 1))


class Once:
    """Warns at most once on each topic."""

    def __init__(self) -> None:
        self.topics: set[str] = set()

    def __call__(self, topic: str, message: str) -> None:
        if topic not in self.topics:
            self.topics.add(topic)
            warn(message)


def manual_page(name: str) -> str:
    """Return the path of a page of the manual, which is installed with the package, for use in a message."""
    return os.path.join(_PACKAGE, "docs", name)


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra provides it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(f"This feature needs {module}: install mxlite with its [{extra}] extra.") from error


def as_list(item: Any) -> list[Any]:
    """Return a list or tuple as a list, and anything else as a list of one."""
    return list(item) if isinstance(item, (list, tuple)) else [item]


_as_list = as_list


def data_dir() -> str:
    """Return the folder for downloaded data sets and models: `$MXNET_HOME`, or ~/.mxnet."""
    return os.environ.get("MXNET_HOME") or os.path.expanduser(os.path.join("~", ".mxnet"))


def py_str(text: bytes) -> str:
    """Decode bytes, such as the name that a monitor callback gets."""
    return text.decode()


def c_str(string: str) -> ctypes.c_char_p:
    """Return a string as a `char *`, for a C library of the caller's own: mxlite has none."""
    return ctypes.c_char_p(string.encode())


def c_str_array(strings: Iterable[str]) -> "ctypes.Array[ctypes.c_char_p]":
    """Return strings as a `char **`."""
    pointers = [c_str(string) for string in strings]
    return (ctypes.c_char_p * len(pointers))(*pointers)


def check_call(ret: int) -> None:
    """Raise if a C function returned anything but 0."""
    if ret != 0:
        raise MXNetError(f"A C function failed with the status {ret}.")
