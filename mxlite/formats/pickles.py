"""Reading MXNet's pickled .states files as data.

Python's `pickle` is not used. This reader knows the opcodes of plain data, and turns the objects that such a file
describes into arrays and Records, so nothing is ever imported or called.
"""

import math
import pickletools
from typing import Any, NamedTuple

import numpy as np

from ..base import MXNetError, as_dtype
from . import arrays
from .states import DEQUE, MAX_DEPTH, NUMPY, SET, Record

MAX_OPCODES = 5_000_000
MAX_DENSIFIED_ELEMENTS = 2**33

_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False}
_LITERALS = {"INT", "BININT", "BININT1", "BININT2", "LONG", "LONG1", "FLOAT", "BINFLOAT", "BYTEARRAY8"} | {
    f"{prefix}{kind}" for kind in ("STRING", "UNICODE", "BYTES") for prefix in ("", "BIN", "SHORT_BIN")
}
_TUPLES = {"EMPTY_TUPLE": 0, "TUPLE1": 1, "TUPLE2": 2, "TUPLE3": 3}
_ARRAYS = ("NDArray", "RowSparseNDArray", "ndarray")
# No class can have these names.
_ARRAY, _DTYPE = "an array", "a dtype"
# What stands for a call of these is worked out here.
_HELPERS = {
    **dict.fromkeys(("builtins", "__builtin__"), ("bytearray", "set", "frozenset")),
    **dict.fromkeys(("copyreg", "copy_reg"), ("_reconstructor",)),
    **dict.fromkeys(("numpy.core.multiarray", "numpy._core.multiarray"), ("scalar", "_reconstruct")),
    **dict.fromkeys(("numpy.core.numeric", "numpy._core.numeric"), ("_frombuffer",)),
    "_codecs": ("encode",),
    "collections": ("deque", "OrderedDict", "defaultdict"),
    "numpy": ("dtype",),
}


class _Name(NamedTuple):
    """A class or function, which is never looked up."""

    module: str
    text: str

    def record(self) -> Record:
        """Return an instance without attributes yet."""
        is_array = self.text in _ARRAYS and self.module.startswith(("mxnet.", "mxlite."))
        return Record(_ARRAY if is_array else self.text)


class _Refused(Exception):
    """The pickle calls a function."""


def is_pickle(data: bytes) -> bool:
    """Whether `data` starts as a pickled dict or tuple does, in any protocol."""
    return data[:1] == b"\x80" or data.startswith((b"(dp", b"((dp", b"}q", b"(}q"))


def loads(data: bytes, source: str) -> Any:
    """Return a pickle's contents as `states.loads` would."""
    try:
        return _Machine().run(data)
    except _Refused as error:
        raise MXNetError(
            f"{source} is a pickle that calls {error}. It was not loaded, since loading never runs code from a file."
        ) from None
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError, MemoryError, MXNetError) as error:
        raise MXNetError(f"{source} is truncated or damaged: it is not a whole pickle of states ({error}).") from None


class _Machine:
    def __init__(self) -> None:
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
        elif name in ("EMPTY_SET", "FROZENSET"):
            stack.append(Record(SET, {"items": self.take(None if name == "FROZENSET" else 0)}))
        elif name in ("APPEND", "APPENDS", "ADDITEMS"):
            items = self.take(1 if name == "APPEND" else None)
            (stack[-1].attributes["items"] if isinstance(stack[-1], Record) else stack[-1]).extend(items)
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
            stack.append(_name(*(argument.split(" ", 1) if name == "GLOBAL" else self.take(2))))
        elif name == "NEWOBJ":
            klass, arguments = self.take(2)
            if arguments and klass.record().name != _ARRAY:
                raise _Refused(".".join(klass)[:200])
            stack.append(klass.record())
        elif name == "REDUCE":
            stack.append(self.call(*self.take(2)))
        elif name == "BUILD":
            self.build(stack[-2], stack.pop())
        elif name not in ("PROTO", "FRAME", "STOP"):
            raise ValueError(f"it uses the opcode {name}")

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
        if function.record().name == _ARRAY:
            return function.record()
        match function.text in _HELPERS.get(function.module, ()) and function.text, arguments:
            case "bytearray" | "encode", (content, *_):
                return self.as_bytes(content)
            case "_reconstructor", (_Name() as klass, *_):
                return klass.record()
            case "dtype", (str(code), *_):
                return Record(_DTYPE, {"dtype": as_dtype(code[:3])})
            case "scalar", (dtype, content):
                return self.numbers(content, dtype, (), False).attributes["values"]
            case "_reconstruct", _:
                return Record(NUMPY)
            case "_frombuffer", (content, dtype, shape, order):
                return self.numbers(content, dtype, shape, order == "F")
            case "set" | "frozenset", (list(items),):
                return Record(SET, {"items": items})
            case "deque", ():
                return Record(DEQUE, {"items": [], "maxlen": None})
            case "deque", ((), maxlen):
                return Record(DEQUE, {"items": [], "maxlen": maxlen})
            case ("OrderedDict", ()) | ("defaultdict", _):
                return {}
        raise _Refused(".".join(function)[:200])

    def numbers(self, content: Any, dtype: Any, shape: Any, by_columns: bool) -> Record:
        """Return the record of a NumPy array."""
        values = np.frombuffer(self.as_bytes(content), as_dtype(dtype.attributes["dtype"]))
        # Axes of size 1, or beside one of size 0, cost lists but no bytes.
        if len(shape) > 8 or math.prod(max(size, 1) for size in map(int, shape)) > values.size + 8:
            raise ValueError("an array's shape does not fit its bytes")
        listed = values.reshape(shape, order="F" if by_columns else "C").tolist()
        return Record(NUMPY, {"values": listed, "dtype": values.dtype.name})

    def build(self, target: Any, state: Any) -> None:
        match target, state:
            case Record(name), {"handle": content} if name == _ARRAY:
                target.attributes["values"] = _dense(arrays.loads_one(self.as_bytes(content)))
            case Record(name), (_, shape, dtype, by_columns, content) if name == NUMPY:
                target.attributes = self.numbers(content, dtype, shape, by_columns).attributes
            case Record(name), (_, "<" | "|" | "=", *_) if name == _DTYPE:
                pass
            case Record(name), dict() if name.isidentifier():
                # Functions and classes are stored by name alone.
                target.attributes = {key: item for key, item in state.items() if not isinstance(item, _Name)}
                target.omitted = [key for key in state if key not in target.attributes]
            case _:
                raise ValueError("it sets the state of something that is not an object")

    def finish(self, item: Any, depth: int) -> Any:
        """Return the tree with arrays in place of their records."""
        self.budget -= 1
        if depth > MAX_DEPTH or self.budget < 0:
            raise ValueError("it nests too deeply, or contains itself")
        match item:
            case Record(name, {"values": np.ndarray() as values}) if name == _ARRAY:
                return values
            case Record(name, {"values": values}) if name == NUMPY:
                self.bytes_left -= np.size(values)  # each use becomes an array of its own
                if self.bytes_left < 0:
                    raise ValueError("it makes many arrays from the same bytes")
                return item
            case Record(name, attributes, omitted) if name.isidentifier() or name in (DEQUE, SET):
                return Record(name, self.finish(attributes, depth), omitted)
            case Record() | _Name() | bytes() | bytearray():
                raise ValueError("it holds an unfinished object")
            case dict():
                return {key: self.finish(value, depth + 1) for key, value in item.items()}
            case list() | tuple():
                return type(item)(self.finish(value, depth + 1) for value in item)
        return item


def _name(module: Any, name: Any) -> _Name:
    if not isinstance(module, str) or not isinstance(name, str):
        raise ValueError("a class's name is not text")
    # A class inside a function or another class is known by the last part.
    return _Name(module, name.rpartition(".")[2])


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
