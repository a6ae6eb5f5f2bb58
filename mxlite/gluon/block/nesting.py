"""Nested arguments and results as a flat list of arrays, and the *form* from which the nesting is rebuilt.

Forms are MXNet's, because programs store them beside exported models: 0 is an array, -1 is None, a larger number
is a symbol with that many outputs, and a list holds the forms of its items. Dictionaries and plain values are ours.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...ndarray import NDArray
from ...symbol import Symbol


@dataclass(frozen=True)
class Fixed:
    """The form of a number or string, which is part of a graph and not an input to it."""

    value: Any


def flatten(item: Any, leaves: list[Any], role: str) -> Any:
    """Append the arrays or symbols within `item` to `leaves`, and return its form."""
    if isinstance(item, (NDArray, Symbol)):
        leaves.append(item)
        return len(item.heads) if isinstance(item, Symbol) and len(item.heads) > 1 else 0
    if item is None:
        return -1
    if isinstance(item, (list, tuple)):
        return [flatten(part, leaves, role) for part in item]
    if isinstance(item, dict):
        return {key: flatten(part, leaves, role) for key, part in item.items()}
    if isinstance(item, (int, float, str, np.generic)):
        return Fixed(item)
    raise TypeError(
        f"The {role} of a hybridized block may be arrays, numbers, strings and None, in lists or dictionaries, "
        f"but one is of type {type(item).__module__}.{type(item).__name__}."
    )


def rebuild(form: Any, leaves: Iterator[Any]) -> Any:
    """Undo `flatten`, taking one of `leaves` for each array. Tuples come back as lists, as in MXNet."""
    if isinstance(form, int):
        return next(leaves) if form == 0 else None if form < 0 else [next(leaves) for _ in range(form)]
    if isinstance(form, Fixed):
        return form.value
    if isinstance(form, dict):
        return {key: rebuild(part, leaves) for key, part in form.items()}
    return [rebuild(part, leaves) for part in form]


def first_tensor(item: Any) -> Any:
    """Return the first array or symbol within `item`, or None."""
    if isinstance(item, (NDArray, Symbol)):
        return item
    parts = item.values() if isinstance(item, dict) else item if isinstance(item, (list, tuple)) else ()
    for part in parts:
        found = first_tensor(part)
        if found is not None:
            return found
    return None


def _flatten(args: Any, inout_str: str) -> tuple[list[Any], Any]:
    """MXNet's spelling of `flatten`, whose list also has an entry for each None."""
    if isinstance(args, (list, tuple)):
        parts = [_flatten(part, inout_str) for part in args]
        return [leaf for leaves, _ in parts for leaf in leaves], [form for _, form in parts]
    found: list[Any] = []
    form = flatten(args, found, inout_str)
    return [None] if args is None else found, form


def _regroup(args: Sequence[Any], fmt: Any) -> Any:
    """Undo `_flatten`."""
    return rebuild(fmt, (leaf for leaf in args if leaf is not None))
