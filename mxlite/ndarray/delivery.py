"""Writing the results of a backward pass into gradient arrays."""

import functools
import operator
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from .. import engine, tape
from ..tape import Traced
from .cell import Cell, assign_all, place_of


def deliver(totals: Mapping[tape.Sink, Traced]) -> None:
    """Write the results of a backward pass into the gradient arrays. One that several sinks share gets their sum."""
    arrays, values = [], []
    for sink, (value, _) in totals.items():
        arrays.append(sink.array)
        values.append(engine.place(value, sink.array._ctx))
        sink.fresh = True
    if len(set(map(place_of, arrays))) < len(arrays):
        arrays, values = _summed(totals, values)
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
