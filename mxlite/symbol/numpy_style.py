"""Symbols that follow NumPy, and how NumPy-style functions compose them."""

import operator
import re
from typing import Any

import numpy as np

from ..numpy import catalogue
from ..numpy.front import Front
from ..numpy.methods import NumpyMethods
from ..ops.subscript import INDEX_ARRAY
from .composition import Handle, compose, function_for
from .scopes import NameManager
from .symbol import Symbol


class _Symbol(NumpyMethods, Symbol):
    """A symbol with the operators, methods and indexing of `mx.np.ndarray`. `Symbol.as_np_ndarray()` gives one."""

    def __getitem__(self, key: Any) -> Any:
        """Index the elements. Only a name, or any index into a group, selects among the outputs."""
        if isinstance(key, str) or len(self.heads) != 1:
            return super().__getitem__(key)
        items = key if isinstance(key, tuple) else (key,)
        indices = [item for item in items if isinstance(item, Symbol)]
        return SYMBOLS.call("_subscript", self, *indices, pattern=tuple(map(_in_pattern, items)))

    def astype(self, dtype: Any = None, copy: bool = True) -> Any:  # type: ignore[override]
        """Convert to another dtype. Symbols hold no memory, so `copy` makes no difference."""
        return SYMBOLS.call("Cast", self, dtype=dtype)

    def copy(self) -> Any:
        """Return a symbol with the same values."""
        return SYMBOLS.call("_np_copy", self)


def _in_pattern(item: Any) -> Any:
    if isinstance(item, Symbol):
        return INDEX_ARRAY
    if isinstance(item, slice):
        return tuple(None if bound is None else operator.index(bound) for bound in (item.start, item.stop, item.step))
    if item is None or item is ...:
        return item and "..."
    if isinstance(item, (int, np.integer)):
        return int(item)
    raise IndexError(f"A symbol's index holds integers, slices, None, ... and symbols, not {item!r}.")


class _SymbolFront(Front):
    kind = Symbol
    classic = staticmethod(function_for)

    def call(self, op: str, /, *inputs: Any, out: Any = None, ctx: Any = None, **attrs: Any) -> Any:
        """Add a node. A graph runs where it is bound, whatever `ctx` is."""
        if out is not None:
            raise TypeError("`out` is for arrays; a symbol has no memory to write to.")
        name = NameManager.current.get(attrs.pop("name", None), re.sub(r"^_(np[ix]?_)?", "", op).lower())
        if attrs.get("dtype") is not None:
            attrs["dtype"] = np.dtype(attrs["dtype"]).name
        result = _Symbol(compose(op, list(map(self.operand, inputs)), attrs, name))
        return result if len(result) == 1 else list(result)

    def operand(self, value: Any, ctx: Any = None) -> Any:
        if not isinstance(value, Symbol):
            raise TypeError(
                f"In a hybridized block an operand must be a Symbol, not {type(value).__name__}. Use F.np in place of "
                "mx.np, and keep fixed arrays in gluon.Constant."
            )
        return value

    def about_number(self, number: Any) -> dict[str, Any]:
        return {"scalar": number, "is_int": isinstance(number, (int, np.integer, np.bool_))}


Handle.numpy = _Symbol
SYMBOLS = _Symbol._front = _SymbolFront()
SYMBOLS.functions |= catalogue.main_functions(SYMBOLS)
