"""Saving arrays to files in MXNet's format, and loading them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..base import PathLike
from ..context import cpu
from ..formats import arrays as stored
from .creation import adopt, array, empty, zeros
from .ndarray import NDArray
from .sparse_array import BaseSparseNDArray, from_record
from .sparse_storage import tidied

__all__ = ["array", "empty", "load", "load_frombuffer", "save", "zeros"]


def _to_stored(item: Any, name: Any) -> stored.Stored:
    if not isinstance(item, NDArray):
        raise TypeError(f"save() takes NDArrays, but item {name!r} is a {type(item).__name__}.")
    return item.record if isinstance(item, BaseSparseNDArray) else item.asnumpy()


def _from_stored(item: stored.Stored) -> NDArray:
    return adopt(item) if isinstance(item, np.ndarray) else from_record(tidied(item), cpu())


def _collected(items: list[stored.Stored], names: list[str]) -> Any:
    arrays = list(map(_from_stored, items))
    return dict(zip(names, arrays)) if names else arrays


def save(fname: PathLike, data: Any) -> None:
    """Save an array, a list of arrays or a dict of them by name. If it fails, an earlier file is left whole."""
    if isinstance(data, NDArray):
        data = [data]
    if not isinstance(data, (Mapping, list, tuple)):
        raise ValueError(f"save() takes an NDArray, or a list or dict of them, not {type(data).__name__}.")
    names = list(data) if isinstance(data, Mapping) else []
    if not all(isinstance(name, str) for name in names):
        raise TypeError(f"save() needs the keys of a dict to be strings, but they are {names}.")
    items = [_to_stored(item, name) for name, item in (data.items() if isinstance(data, Mapping) else enumerate(data))]
    arrays = data.values() if isinstance(data, Mapping) else data
    stored.save(fname, items, names, numpy_shapes=any(item.numpy_semantics for item in arrays))


def load(fname: PathLike) -> Any:
    """Load a file of arrays onto the CPU: a dict if they have names, and otherwise a list."""
    return _collected(*stored.load(fname))


def load_frombuffer(buf: bytes) -> Any:
    """Like `load`, from the bytes of a file."""
    return _collected(*stored.loads(bytes(buf)))
