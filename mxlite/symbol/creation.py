"""Symbols from nothing, from files and from other symbols, and functions with a NumPy-like signature."""

import itertools
from collections.abc import Iterable, Mapping
from typing import Any

from ..base import CODE_BY_DTYPE, PathLike, as_dtype
from ..formats.files import check_path, open_input
from ..graph import Node, from_json
from ..graph.nodes import is_note
from ..graph.serialization import MAX_BYTES
from ..graph.storage import CODES as STORAGE_CODES
from ..ops.core import overloads
from ..ops.core.attributes import to_string
from ..ops.core.calling import split_attributes
from . import _internal
from .composition import Handle, notes
from .symbol import Symbol, combine


def var(
    name: str,
    attr: Mapping[str, str] | None = None,
    shape: Any = None,
    lr_mult: float | None = None,
    wd_mult: float | None = None,
    dtype: Any = None,
    init: Any = None,
    stype: str | None = None,
    **kwargs: Any,
) -> Symbol:
    """Make a variable. `shape` may hold 0 for a size to infer. Other keywords are attributes named `__like_this__`."""
    if not isinstance(name, str):
        raise TypeError(f"A variable's name must be a string, not {type(name).__name__}.")
    for key in kwargs:
        if not is_note(key):
            raise ValueError(f"var() has no argument {key!r}. An attribute of your own is written __{key}__.")
    if stype is not None and stype not in STORAGE_CODES:
        raise ValueError(f"stype must be one of {', '.join(STORAGE_CODES)}, not {stype!r}.")
    given = {
        "__shape__": shape,
        "__lr_mult__": lr_mult,
        "__wd_mult__": wd_mult,
        "__dtype__": None if dtype is None else CODE_BY_DTYPE[as_dtype(dtype)],
        "__init__": init if init is None or isinstance(init, str) else init.dumps(),
        "__storage_type__": stype and STORAGE_CODES[stype],
        **kwargs,
    }
    attrs = notes(attr) | {key: to_string(value) for key, value in given.items() if value is not None}
    return Symbol(Node(None, name, attrs).outputs)


Variable = var


def Group(symbols: Iterable[Symbol], create_fn: type[Symbol] = Symbol) -> Symbol:
    """Return one symbol with all the outputs of several."""
    symbols = list(symbols)
    if not symbols or not all(isinstance(symbol, Handle) for symbol in symbols):
        raise TypeError(
            f"Group() takes a list of one or more Symbols, not {[type(item).__name__ for item in symbols]}."
        )
    return create_fn([head for symbol in symbols for head in symbol.heads])


def load(fname: PathLike) -> Symbol:
    """Load a graph that any release of MXNet, or mxlite, saved."""
    with open_input(fname) as stream:
        chunks = itertools.islice(iter(lambda: stream.read(2**20), b""), MAX_BYTES // 2**20 + 1)
        return Symbol(from_json(b"".join(chunks), check_path(fname)))


def load_json(json_str: str) -> Symbol:
    """Load a graph from its JSON."""
    if not isinstance(json_str, (str, bytes)):
        raise TypeError(f"load_json() takes the JSON as a string, not {type(json_str).__name__}.")
    return Symbol(from_json(json_str))


fromjson = load_json


def zeros(shape: Any, dtype: Any = None, **kwargs: Any) -> Symbol:
    """Make zeros. A 0 in `shape` is a size to infer."""
    return _internal._zeros(shape=shape, dtype=as_dtype(dtype), **kwargs)


def ones(shape: Any, dtype: Any = None, **kwargs: Any) -> Symbol:
    """Make ones. A 0 in `shape` is a size to infer."""
    return _internal._ones(shape=shape, dtype=as_dtype(dtype), **kwargs)


def full(shape: Any, val: float, dtype: Any = None, **kwargs: Any) -> Symbol:
    """Make an array filled with `val`. A 0 in `shape` is a size to infer."""
    return _internal._full(shape=shape, dtype=as_dtype(dtype), value=float(val), **kwargs)


def eye(N: int, M: int = 0, k: int = 0, dtype: Any = None, **kwargs: Any) -> Symbol:
    """Make `N` rows and `M` columns (0 means `N`) of zeros, with ones on the diagonal `k` above the main one."""
    return _internal._eye(N=N, M=M, k=k, dtype=as_dtype(dtype), **kwargs)


def arange(
    start: float,
    stop: float | None = None,
    step: float = 1.0,
    repeat: int = 1,
    infer_range: bool = False,
    name: str | None = None,
    dtype: Any = None,
) -> Symbol:
    """Count from `start` up to but not including `stop`, or from 0 to `start`, giving each value `repeat` times."""
    return _internal._arange(
        start=start, stop=stop, step=step, repeat=repeat, infer_range=infer_range, name=name, dtype=as_dtype(dtype)
    )


def linspace(
    start: float, stop: float, num: int, endpoint: bool = True, name: str | None = None, dtype: Any = None
) -> Symbol:
    """Make `num` evenly spaced values from `start` to `stop`, which is the last of them if `endpoint`."""
    return _internal._linspace(start=start, stop=stop, num=num, endpoint=endpoint, name=name, dtype=as_dtype(dtype))


def histogram(a: Symbol, bins: Any = 10, range: tuple[float, float] | None = None, **kwargs: Any) -> Symbol:
    """Give the counts and the edges of bins: a number of equal ones over `range`, or those between given edges."""
    if isinstance(bins, Symbol):
        return _internal._histogram(a, bins, **kwargs)
    return _internal._histogram(a, bin_cnt=bins, range=range, **kwargs)


def split_v2(ary: Symbol, indices_or_sections: Any, axis: int = 0, squeeze_axis: bool = False) -> Symbol:
    """Split along an axis into a number of equal parts, or before each of a tuple of positions."""
    return _internal._split_v2(ary, **split_attributes(indices_or_sections, axis, squeeze_axis))


def power(base: Any, exp: Any) -> Any:
    """Give `base ** exp`. Either may be a number."""
    return combine(overloads.POWER._replace(scalar_first="_RPowerScalar"), base, exp)


def maximum(left: Any, right: Any) -> Any:
    """Give the larger of two, element by element. Either may be a number."""
    return combine(overloads.MAXIMUM, left, right)


def minimum(left: Any, right: Any) -> Any:
    """Give the smaller of two, element by element. Either may be a number."""
    return combine(overloads.MINIMUM, left, right)


def hypot(left: Any, right: Any) -> Any:
    """Give `sqrt(left**2 + right**2)`. Either may be a number."""
    return combine(overloads.HYPOT, left, right)
