"""Optimizers, schedules and their states as plain data, and back."""

from collections.abc import Collection, Iterator
from typing import Any

import numpy as np

from ..base import MXNetError, as_dtype
from ..formats.states import MAX_DEPTH, Record
from ..lr_scheduler import LRScheduler
from ..ndarray import NDArray, from_numpy
from .base import Optimizer

# What ties an optimizer to its model, and the counts, which are saved on their own.
UNSAVED = (
    "param_dict",
    "sym_info",
    "_sparse_gradients",
    "_all_index_update_counts",
    "_index_update_count",
    "_first_counts",
)

_NUMPY = "numpy.ndarray"


class Unsavable(MXNetError):
    """A value is not plain data."""


def describe(item: Any, with_arrays: bool = True, depth: int = 0) -> Any:
    """Return a copy of `item` as a tree for `formats.states`. Without arrays, it can be compared with `==`."""
    if depth > MAX_DEPTH - 8:
        raise Unsavable("a value that contains itself")
    match item:
        case None | bool() | int() | float() | str() | np.generic():
            return item.item() if isinstance(item, np.generic) else item
        case NDArray():
            return item.asnumpy() if with_arrays else Record("NDArray")
        case np.ndarray() if item.dtype.kind in "biuf":
            return Record(_NUMPY, {"values": item.tolist(), "dtype": item.dtype.name})
        case list() | tuple():
            parts = [describe(part, with_arrays, depth + 1) for part in item]
            return parts if isinstance(item, list) else tuple(parts)
        case dict() if all(isinstance(key, (str, int, float, np.integer)) for key in item):
            return {describe(key): describe(value, with_arrays, depth + 1) for key, value in item.items()}
        case Optimizer() | LRScheduler():
            record = Record(type(item).__name__)
            for name in [name for name in vars(item) if name not in UNSAVED]:
                try:
                    record.attributes[name] = describe(vars(item)[name], with_arrays, depth + 2)
                except Unsavable:
                    record.omitted.append(name)
            return record
    raise Unsavable(f"an object of type {type(item).__name__}")


def _family(base: type) -> Iterator[type]:
    yield base
    subclasses: list[type] = base.__subclasses__()
    for klass in subclasses:
        yield from _family(klass)


def known_classes() -> dict[str, type]:
    """Return the optimizers and schedules that this program has defined. Of namesakes, the latest counts."""
    return {klass.__name__: klass for base in (Optimizer, LRScheduler) for klass in _family(base)}


class Rebuilding:
    """Turns trees into values. Objects that exist already are changed in place, but only by `commit`."""

    def __init__(self) -> None:
        self.changes: list[tuple[Any, dict[str, Any]]] = []

    def value(self, tree: Any, existing: Any = None) -> Any:
        """Return the value that `tree` describes. `existing` is what stands in its place now."""
        match tree:
            case np.ndarray():
                array = from_numpy(tree)
                return array.as_in_context(existing.context) if isinstance(existing, NDArray) else array
            case list() | tuple():
                olds = existing if isinstance(existing, (list, tuple)) and len(existing) == len(tree) else ()
                return type(tree)(map(self.value, tree, olds or [None] * len(tree)))
            case dict():
                entries = existing if isinstance(existing, dict) else {}
                return {key: self.value(part, entries.get(key)) for key, part in tree.items()}
            case Record(name, {"values": values, "dtype": dtype}) if name == _NUMPY:
                return np.array(values, as_dtype(dtype))
            case Record(name):
                target = existing if type(existing).__name__ == name else _blank(tree)
                self.update(target, tree, tree.attributes)
                return target
        return tree

    def update(self, target: Any, record: Record, names: Collection[str]) -> None:
        """Plan to give `target` some of the record's attributes. A file never replaces a method."""
        wanted = [name for name in names if name not in UNSAVED and not callable(getattr(type(target), name, None))]
        values = {name: self.value(record.attributes[name], vars(target).get(name)) for name in wanted}
        self.changes.append((target, values))

    def commit(self) -> None:
        """Make the planned changes."""
        for target, values in self.changes:
            vars(target).update(values)


def _blank(record: Record) -> Any:
    """Return a new object for a record's attributes. None of the user's code runs."""
    klass = known_classes().get(record.name)
    if klass is None or record.omitted:
        problem = "which this program does not define" if klass is None else f"without its {record.omitted}"
        raise ValueError(f"it holds a {record.name}, {problem}. Create the optimizer as it was, and load into that")
    blank: Any = object.__new__(klass)
    if issubclass(klass, Optimizer):
        next(base for base in klass.__mro__ if base.__module__.startswith("mxlite.")).__init__(blank)  # type: ignore[misc]
    return blank
