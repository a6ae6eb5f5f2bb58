"""The reverse pass: finding the entries behind the heads, and following the route for a tape of that outline."""

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from .. import engine
from ..base import MXNetError
from ..engine import Value
from .entry import Entry, Output, Sink, Traced, call
from .route import Inspection, Outline, PythonCall, Tap, routes
from .segment import Segment
from .state import Scope, state

Heads = Sequence[tuple[Output, Traced | None]]
SinksOf = Callable[[Entry], Mapping[int, Sink] | None]

_ORDER, _SINKS = operator.attrgetter("order"), operator.attrgetter("sinks")


def backward(heads: Heads, retain: bool, training: bool) -> tuple[list[Sink], list[Value]]:
    """Return the attached sinks that the heads reach, and what each should now hold. A gradient of None is ones.

    `training` is the mode that Python code runs in.
    """
    sinks, values, _ = _propagate(heads, _SINKS, retain, False, training)
    return sinks, values


def gradients(heads: Heads, sinks: Mapping[Output, Sink], retain: bool, record: bool) -> dict[Sink, Traced]:
    """Like `backward`, with `sinks` in place of the attached ones. `record` puts the pass itself on the tape."""
    by_entry: dict[Entry, dict[int, Sink]] = {}
    for (entry, index), sink in sinks.items():
        by_entry.setdefault(entry, {})[index] = sink
    reached, values, nodes = _propagate(heads, by_entry.get, retain, record, state.training)
    return dict(zip(reached, zip(values, nodes)))


def _outline(heads: Heads, sinks_of: SinksOf) -> tuple[list[Entry], list[Sink], Outline]:
    """Return the entries that the heads depend on, oldest first, the sinks among them, and the outline of both.

    This runs in every step of a loop, and is all that a known tape costs besides its pushes.
    """
    found: dict[Entry, int] = {}
    nodes: list[Any] = []
    for node, _ in heads:
        nodes.append(node)
    stack = nodes.copy()
    for node in stack:
        if node and (entry := node[0]) not in found:
            found[entry] = 0
            stack += entry.parents
    entries, forms = sorted(found, key=_ORDER), []
    numbers: dict[Sink, int] = {}
    taps: list[Tap] = []
    for at, entry in enumerate(entries):
        if entry.freed:
            raise MXNetError(
                "This graph was freed by an earlier backward pass. To differentiate it again, pass retain_graph=True "
                "to every backward() but the last."
            )
        found[entry] = at
        forms.append(entry.form)
        nodes += entry.parents
        if attached := sinks_of(entry):
            for index in attached:
                if (array := (sink := attached[index]).array) is not None:
                    number = numbers.setdefault(sink, len(numbers))
                    is_clear = sink.add and array.stored.extent is engine.ZEROS
                    taps.append((at, index, number, sink.add, is_clear, array._empty_spec or array._spec))
    links = tuple([node and (found[node[0]], node[1]) for node in nodes])
    return entries, list(numbers), (tuple(forms), links, tuple(taps))


def _propagate(
    heads: Heads, sinks_of: SinksOf, retain: bool, record: bool, training: bool
) -> tuple[list[Sink], list[Value], Any]:
    """Return the sinks that are reached, their totals, and the totals' places on the tape."""
    entries, sinks, outline = _outline(heads, sinks_of)
    if not sinks:
        return [], [], []
    registers: list[Any] = []
    # The places on the tape of those registers that have one.
    places: dict[int, Output | None] = {}
    has_gradient = []
    for _, gradient in heads:
        has_gradient.append(gradient is not None)
        if gradient is not None:
            places[len(registers)] = gradient[1]
            registers.append(gradient[0])
    route = routes[*outline, tuple(has_gradient), record, state.inspector is not None]
    for number in route.adding:
        registers.append(sinks[number].array.trimmed)
    for at in route.passed:
        entry = entries[at]
        if record and entry.inputs:
            places.update(enumerate(entry.parents, len(registers)))
        registers += entry.inputs
        registers.append(entry.residuals)
    for leg in route.legs:
        if type(leg) is Segment:
            _push(leg, entries, registers, places if record else None)
        elif type(leg) is PythonCall:
            with Scope(record, training):
                _call_python(leg, entries[leg.entry], registers, places)
        elif type(leg) is Inspection:
            seen = [None if at is None else registers[at] for at in leg.heads]
            state.inspector.backward(entries[leg.entry], seen, leg.wanted)
    totals, later = list(map(registers.__getitem__, route.totals)), []
    # What follows may start the pass, which would have to return the residuals if anything still held them.
    del registers
    for at in route.calls:
        if (entry := entries[at]).after is not None and at in route.passed:
            later.append(entry.after)
        if not retain:
            entry.free()
    for after in reversed(later):
        after()
    return sinks, totals, map(places.get, route.totals)


def _push(segment: Segment, entries: list[Entry], registers: list[Any], places: dict[int, Any] | None) -> None:
    """Push a segment's kernel, or with `places` record it. Its results take the next registers."""
    sources, kernel, ctx = segment.sources, segment.kernel, entries[segment.entry].ctx
    inputs = list(map(registers.__getitem__, sources))
    if None in inputs:
        sources, kernel = segment.without([at for at in sources if registers[at] is None])
        inputs = list(map(registers.__getitem__, sources))
    numbers: list[float] = []
    for at in segment.numbered:
        numbers += entries[at].numbers
    if places is None:
        registers += engine.push(kernel, inputs, ctx, numbers)
    else:
        step = engine.specialize(kernel, inputs, ctx, len(numbers))
        values, entry = call(step, inputs, list(map(places.get, sources)), ctx, numbers)
        places.update({len(registers) + at: (entry, at) for at in range(len(values))})
        registers += values
    # A gradient that is still held would have to be kept by the program that makes it.
    for at in segment.used_up:
        registers[at] = None
    engine.report(engine.Event.BACKWARD)


def _call_python(leg: PythonCall, entry: Entry, registers: list[Any], places: dict[int, Any]) -> None:
    """Call an entry's Python. The gradient of each input, or None, takes the next register."""
    assert entry.python is not None
    heads = [(registers[at], places.get(at)) for at in leg.heads]
    for at in leg.heads:
        registers[at] = None
    found = [
        gradient if wanted and gradient else (None, None) for wanted, gradient in zip(leg.wanted, entry.python(heads))
    ]
    if state.inspector is not None:
        state.inspector.python_backward(entry, [value for value, _ in heads], [value for value, _ in found])
    places.update({len(registers) + at: node for at, (_, node) in enumerate(found)})
    registers += [value for value, _ in found]
