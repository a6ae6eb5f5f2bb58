"""Optimizers, schedules and their states as plain data, and back. No code of the user's runs in either direction."""

import copy
import inspect
import io
import random
from collections import deque
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..base import MXNetError, as_dtype
from ..formats.states import DEQUE, MAX_DEPTH, NUMPY, SET, Record
from ..lr_scheduler import LRScheduler
from ..ndarray import NDArray, adopt
from .base import Optimizer

# What ties an optimizer to its model, and the counts, which are saved on their own. Every other attribute is stored
# under its name, so renaming one changes the format.
UNSAVED = (
    "param_dict",
    "sym_info",
    "_variables",
    "_ties",
    "_inside_update",
    "_borrows_rate",
    "_all_index_update_counts",
    "_index_update_count",
    "_first_counts",
)
# Under which an optimizer inside another has its counts, as in MXNet's pickles.
COUNTS = "_index_update_count"

_OURS = __name__.partition(".")[0]
# These move on as they are used, and have no state that could be written down and put back.
_MOVING = (Iterator, random.Random, np.random.RandomState, np.random.Generator)


class Unsavable(MXNetError):
    """A value is not plain data."""


@dataclass
class Unmade:
    """A loaded state with objects of the user's in it. It waits for `create_state` to make some that it can fill."""

    tree: Any


def describe(item: Any, with_arrays: bool = True, within: tuple[Any, ...] = ()) -> Any:
    """Return a copy of `item` as a tree for `formats.states`. Without arrays, it can be compared with `==`."""
    if item is None or isinstance(item, (bool, int, float, str, np.generic)):
        return item.item() if isinstance(item, np.generic) else item
    if len(within) > MAX_DEPTH // 2 - 4 or any(item is outer for outer in within):
        raise Unsavable("a value that contains itself")

    def part(inner: Any) -> Any:
        return describe(inner, with_arrays, (*within, item))

    match item:
        case Unmade(tree):
            return tree
        case NDArray():
            return item.asnumpy() if with_arrays else Record("NDArray")
        case np.ndarray() if item.dtype.kind in "biuf":
            return Record(NUMPY, {"values": item.tolist(), "dtype": item.dtype.name})
        case tuple() if hasattr(item, "_fields"):
            return Record(type(item).__name__, dict(zip(item._fields, map(part, item))))
        case list() | tuple():
            return list(map(part, item)) if isinstance(item, list) else tuple(map(part, item))
        case deque():
            return Record(DEQUE, {"items": list(map(part, item)), "maxlen": item.maxlen})
        case set() | frozenset() if all(map(_is_key, item)):
            return Record(SET, {"items": sorted(map(part, item), key=repr)})
        case dict() if all(map(_is_key, item)):
            return {describe(key): part(value) for key, value in item.items()}
    if not _is_described_by_attributes(item, within):
        raise Unsavable(f"an object of type {type(item).__name__}")
    record = Record(type(item).__name__)
    for name in [name for name in vars(item) if name not in UNSAVED]:
        try:
            record.attributes[name] = part(vars(item)[name])
        except Unsavable:
            record.omitted.append(name)
    if with_arrays and within and isinstance(item, Optimizer) and COUNTS in vars(item):
        record.attributes[COUNTS] = describe(item._get_counts())
    return record


def _is_key(key: Any) -> bool:
    return all(isinstance(part, (str, int, float, np.integer)) for part in (key if type(key) is tuple else [key]))


def _package(kind: type) -> str:
    return kind.__module__.partition(".")[0]


def _is_described_by_attributes(item: Any, within: tuple[Any, ...]) -> bool:
    """Whether this is an optimizer, a schedule, or a helper of the user's own, and not a logger, a file or a model."""
    if isinstance(item, (Optimizer, LRScheduler)):
        return True
    if not _is_users_object(item):
        return False
    owner = next((outer for outer in reversed(within) if not isinstance(outer, Collection)), None)
    return owner is None or item is vars(owner).get("lr_scheduler") or _package(type(item)) == _package(type(owner))


def _is_users_object(item: Any) -> bool:
    if inspect.isroutine(item) or inspect.isclass(item) or inspect.ismodule(item) or isinstance(item, _MOVING):
        return False
    return hasattr(item, "__dict__") and _OURS not in map(_package, type(item).__mro__)


def _family(base: type) -> Iterator[type]:
    yield base
    subclasses: list[type] = base.__subclasses__()
    for klass in subclasses:
        yield from _family(klass)


def has_objects(tree: Any) -> bool:
    """Whether a tree holds records of the user's classes."""
    match tree:
        case Record(name, attributes):
            return name not in (NUMPY, DEQUE, SET) or has_objects(attributes)
        case list() | tuple() | dict():
            return any(map(has_objects, tree.values() if isinstance(tree, dict) else tree))
    return False


class Rebuilding:
    """Turns trees into values. Objects that exist already are changed in place, but only by `commit`."""

    def __init__(self) -> None:
        self.changes: list[tuple[Any, dict[str, Any]]] = []
        self.counts: list[tuple[Optimizer, dict[Any, int]]] = []

    def value(self, tree: Any, existing: Any = None) -> Any:
        """Return the value that `tree` describes. `existing` is what stands in its place now."""
        match tree:
            case np.ndarray():
                array = adopt(tree)
                return array.as_in_context(existing.context) if isinstance(existing, NDArray) else array
            case list() | tuple():
                olds = existing if isinstance(existing, (list, tuple, deque)) and len(existing) == len(tree) else ()
                return type(tree)(map(self.value, tree, olds or [None] * len(tree)))
            case dict():
                old = existing if isinstance(existing, dict) else {}
                entries = copy.copy(old)  # for its class, such as defaultdict
                entries.clear()
                entries.update({key: self.value(part, old.get(key)) for key, part in tree.items()})
                return entries
            case Record(name, {"values": values, "dtype": dtype}) if name == NUMPY:
                return np.array(values, as_dtype(dtype))
            case Record(name, {"items": list(items), "maxlen": maxlen}) if name == DEQUE:
                return deque(self.value(items, existing), maxlen)
            case Record(name, {"items": list(items)}) if name == SET:
                return (frozenset if isinstance(existing, frozenset) else set)(items)
            case Record(name, attributes) if type(existing).__name__ == name and hasattr(existing, "_fields"):
                return existing._replace(**self.value(attributes, existing._asdict()))
            case Record(name):
                fits = isinstance(existing, (Optimizer, LRScheduler)) or _is_users_object(existing)
                target = existing if fits and type(existing).__name__ == name else _blank(tree)
                for omitted in tree.omitted:
                    if vars(target).get(omitted) is None:
                        raise ValueError(f"it could not store the {omitted} of its {name}. Pass that again, and load")
                self.update(target, tree, tree.attributes)
                return target
        return tree

    def update(self, target: Any, record: Record, names: Collection[str]) -> None:
        """Plan to give `target` some of the record's attributes. A file never replaces a method."""
        own = vars(target)
        for name in record.omitted:
            if isinstance(own.get(name), _MOVING) and not isinstance(own[name], io.IOBase):
                raise ValueError(
                    f"the {name} of its {record.name} is a {type(own[name]).__name__}, whose position cannot be "
                    "stored. Work it out from the count of updates instead"
                )
        wanted = [name for name in names if name not in UNSAVED and not callable(getattr(type(target), name, None))]
        self.changes.append((target, {name: self.value(record.attributes[name], own.get(name)) for name in wanted}))
        if isinstance(target, Optimizer) and COUNTS in record.attributes:
            self.counts.append((target, checked_counts(record.attributes[COUNTS])))

    def commit(self) -> None:
        """Make the planned changes."""
        for target, values in self.changes:
            vars(target).update(values)
        for optimizer, counts in self.counts:
            optimizer._set_counts(counts)


def checked_counts(counts: Any) -> dict[Any, int]:
    """Return each parameter's count of updates, as a file gives them, if that is what they are."""
    if not (isinstance(counts, dict) and all(isinstance(n, (int, float)) and n >= 0 for n in counts.values())):
        raise ValueError("its counts of updates are damaged")
    return counts


def _blank(record: Record) -> Any:
    """Return a new optimizer or schedule for a record's attributes. Of classes with one name, the latest counts."""
    klass = {klass.__name__: klass for base in (Optimizer, LRScheduler) for klass in _family(base)}.get(record.name)
    if klass is None or record.omitted:
        problem = "which this run does not have" if klass is None else f"without its {record.omitted}"
        raise ValueError(f"it holds a {record.name}, {problem}. Create the optimizer as it was, and load into that")
    blank: Any = object.__new__(klass)
    # A wrapper that passes reads on has no settings, and must get none.
    if issubclass(klass, Optimizer) and "num_update" in record.attributes:
        next(base for base in klass.__mro__ if _package(base) == _OURS).__init__(blank)  # type: ignore[misc]
    return blank
