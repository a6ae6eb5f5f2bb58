"""Writing the results of a backward pass into gradient arrays."""

import functools
import operator
from collections.abc import Iterable, Sequence
from typing import Any

from .. import engine, tape
from .cell import Cell, assign_all, have_overlap, place_of


def deliver(sinks: Sequence[tape.Sink], totals: Sequence[engine.Value]) -> None:
    """Write the results of a backward pass into the gradient arrays. One that several sinks share gets their sum."""
    arrays, values = [], []
    for sink, value in zip(sinks, totals):
        arrays.append(array := sink.array)
        values.append(engine.place(value, array._ctx))
        sink.fresh = True
    if have_overlap(arrays):
        arrays, values = _summed(sinks, values)
    assign_all(arrays, values)


def _summed(sinks: Iterable[tape.Sink], values: Sequence[engine.Value]) -> tuple[list[Any], list[engine.Value]]:
    """Return each gradient array once, with the sum for it. Its old contents count if all its sinks add."""
    groups: dict[Any, list[tuple[tape.Sink, engine.Value]]] = {}
    for sink, value in zip(sinks, values):
        groups.setdefault(place_of(sink.array), []).append((sink, value))
    arrays, sums = [], []
    with tape.Scope(False, None):
        for group in groups.values():
            array = group[0][0].array
            old = array if array.sparse_rule else array.as_nd_ndarray()
            parts: list[Any] = []
            keeps_old = all(sink.add for sink, _ in group)
            for sink, value in group:
                part = Cell.result_class._holding(value, array._ctx)
                part = part if part.shape == array.shape else part.reshape(array.shape)
                # An adding sink's total has the old contents in it already.
                parts.append(part - old if sink.add and (parts or not keeps_old) else part)
            arrays.append(array)
            total = functools.reduce(operator.add, parts)
            sums.append(total.stored if array.sparse_rule else total.value)
    return arrays, sums
