"""Reading MXNet's pickled .states files as data.

Python's `pickle` is not used. This reader knows the opcodes of plain data, and turns the few classes that such a file
may name into arrays and Records, so nothing is ever imported or called.
"""

import pickletools
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

from ..base import MXNetError, as_dtype
from . import arrays
from .states import MAX_DEPTH, Record

MAX_OPCODES = 5_000_000
MAX_DENSIFIED_ELEMENTS = 2**33

_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False}
_LITERALS = {"INT", "BININT", "BININT1", "BININT2", "LONG", "LONG1", "FLOAT", "BINFLOAT", "BYTEARRAY8"} | {
    f"{prefix}{kind}" for kind in ("STRING", "UNICODE", "BYTES") for prefix in ("", "BIN", "SHORT_BIN")
}
_TUPLES = {"EMPTY_TUPLE": 0, "TUPLE1": 1, "TUPLE2": 2, "TUPLE3": 3}
_ARRAYS = ("NDArray", "RowSparseNDArray", "ndarray")
_HELPERS = {
    "builtins": ("bytearray", "object"),
    "__builtin__": ("bytearray", "object"),
    "copyreg": ("_reconstructor",),
    "copy_reg": ("_reconstructor",),
    "_codecs": ("encode",),
    "numpy": ("dtype",),
    "numpy.core.multiarray": ("scalar",),
    "numpy._core.multiarray": ("scalar",),
}


class _Name(NamedTuple):
    """An allowed class or function, by its name alone."""

    text: str


class _Refused(Exception):
    """The pickle names something outside the allow-list."""


def is_pickle(data: bytes) -> bool:
    """Whether `data` starts as a pickled dict or tuple does, in any protocol."""
    return data[:1] == b"\x80" or data.startswith((b"(dp", b"((dp", b"}q", b"(}q"))


def loads(data: bytes, source: str, classes: Collection[str]) -> Any:
    """Return a pickle's contents as `states.loads` would. `classes` are the names that may become Records."""
    try:
        return _Machine(classes).run(data)
    except _Refused as error:
        raise MXNetError(
            f"{source} is a pickle that refers to {error}, which is not an array, an optimizer or a schedule that this "
            "program defines. It was not loaded, since loading never runs code from a file."
        ) from None
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError, MemoryError, MXNetError) as error:
        raise MXNetError(f"{source} is truncated or damaged: it is not a whole pickle of states ({error}).") from None


class _Machine:
    def __init__(self, classes: Collection[str]) -> None:
        self.classes = classes
        self.stack: list[Any] = []
        self.marks: list[int] = []
        self.memo: dict[int, Any] = {}
        self.budget = self.bytes_left = 0

    def run(self, data: bytes) -> Any:
        # An array's bytes are converted up to three times: from text, to a bytearray, and to the array.
        self.bytes_left = 4 * len(data)
        for count, (opcode, argument, _) in enumerate(pickletools.genops(data)):
            if count > MAX_OPCODES:
                raise ValueError(f"it has more than {MAX_OPCODES} opcodes")
            self.step(opcode.name, argument)
            # Shared parts are expanded, so a small pickle could describe an enormous tree.
            self.budget += 8
        return self.finish(self.stack.pop(), 0)

    def take(self, count: int | None = None) -> list[Any]:
        """Remove the last `count` items, or those since the last mark."""
        start = self.marks.pop() if count is None else len(self.stack) - count
        if start < 0:
            raise ValueError("its stack runs out")
        items, self.stack[start:] = self.stack[start:], []
        return items

    def step(self, name: str, argument: Any) -> None:
        stack = self.stack
        if name in _LITERALS or name in _CONSTANTS:
            stack.append(_CONSTANTS.get(name, argument))
        elif name in _TUPLES or name == "TUPLE":
            stack.append(tuple(self.take(_TUPLES.get(name))))
        elif name in ("EMPTY_LIST", "LIST"):
            stack.append(self.take(None if name == "LIST" else 0))
        elif name in ("EMPTY_DICT", "DICT"):
            stack.append(_pairs(self.take(None if name == "DICT" else 0)))
        elif name in ("APPEND", "APPENDS"):
            items = self.take(1 if name == "APPEND" else None)
            stack[-1].extend(items)
        elif name in ("SETITEM", "SETITEMS"):
            entries = _pairs(self.take(2 if name == "SETITEM" else None))
            stack[-1].update(entries)
        elif name == "MARK":
            self.marks.append(len(stack))
        elif name in ("MEMOIZE", "PUT", "BINPUT", "LONG_BINPUT"):
            self.memo[len(self.memo) if argument is None else argument] = stack[-1]
        elif name in ("GET", "BINGET", "LONG_BINGET"):
            stack.append(self.memo[argument])
        elif name in ("GLOBAL", "STACK_GLOBAL"):
            stack.append(self.allowed(*(argument.split(" ", 1) if name == "GLOBAL" else self.take(2))))
        elif name in ("REDUCE", "NEWOBJ"):
            stack.append(self.call(*self.take(2)))
        elif name == "BUILD":
            self.build(stack[-2], stack.pop())
        elif name not in ("PROTO", "FRAME", "STOP"):
            raise ValueError(f"it uses the opcode {name}")

    def allowed(self, module: Any, name: Any) -> _Name:
        if not isinstance(module, str) or not isinstance(name, str):
            raise ValueError("a class's name is not text")
        if name in _ARRAYS and module.startswith(("mxnet.", "mxlite.")):
            return _Name("NDArray")
        if name in _HELPERS.get(module, ()) or name in self.classes:
            return _Name(name)
        raise _Refused(f"{module}.{name}"[:200])

    def as_bytes(self, content: Any) -> bytes:
        if not isinstance(content, (str, bytes, bytearray)):
            raise ValueError("an array's contents are not bytes")
        self.bytes_left -= len(content)
        if self.bytes_left < 0:
            raise ValueError("it makes many arrays from the same bytes")
        return content.encode("latin-1") if isinstance(content, str) else bytes(content)

    def call(self, function: Any, arguments: Any) -> Any:
        if not isinstance(function, _Name):
            raise ValueError("it calls something that is not a class")
        match function.text, arguments:
            case "bytearray" | "encode", (content, *_):
                return self.as_bytes(content)
            case "_reconstructor", (_Name(name), *_):
                return Record(name)
            case "dtype", (str(code), *_):
                return Record("dtype", {"dtype": as_dtype(code[:3])})
            case "scalar", (Record("dtype", attributes), content):
                return np.frombuffer(self.as_bytes(content), attributes["dtype"]).item()
        return Record(function.text)

    def build(self, target: Any, state: Any) -> None:
        match target, state:
            case Record("NDArray"), {"handle": content}:
                target.attributes["values"] = _dense(arrays.loads_one(self.as_bytes(content)))
            case Record("dtype"), _:
                pass  # the byte order and the like, which are always the defaults
            case Record(), dict():
                target.attributes = state
            case _:
                raise ValueError("it sets the state of something that is not an object")

    def finish(self, item: Any, depth: int) -> Any:
        """Return the tree with arrays in place of their records."""
        self.budget -= 1
        if depth > MAX_DEPTH or self.budget < 0:
            raise ValueError("it nests too deeply, or contains itself")
        match item:
            case Record("NDArray", {"values": np.ndarray() as values}):
                return values
            case Record(name, attributes) if name in self.classes:
                return Record(name, self.finish(attributes, depth))
            case Record() | _Name() | bytes() | bytearray():
                raise ValueError("it holds an unfinished object")
            case dict():
                return {key: self.finish(value, depth + 1) for key, value in item.items()}
            case list() | tuple():
                return type(item)(self.finish(value, depth + 1) for value in item)
        return item


def _pairs(items: list[Any]) -> dict[Any, Any]:
    if not all(isinstance(key, (str, int)) for key in items[::2]):
        raise ValueError("a key is neither a name nor a number")
    return dict(zip(items[::2], items[1::2], strict=True))


def _dense(stored: arrays.Stored) -> np.ndarray:
    if isinstance(stored, np.ndarray):
        return stored
    if stored.stype != "row_sparse" or np.prod(stored.shape, dtype=float) > MAX_DENSIFIED_ELEMENTS:
        raise ValueError(f"a {stored.stype} array of shape {stored.shape} cannot be a state")
    dense = np.zeros(stored.shape, stored.data.dtype)
    dense[stored.aux[0]] = stored.data
    return dense
