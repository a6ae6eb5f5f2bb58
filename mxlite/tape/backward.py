"""The reverse pass: from heads, through the entries that lead to a sink, in segments between Python barriers."""

import operator
from collections.abc import Callable, Iterable, Mapping, Sequence

from ..base import MXNetError
from ..context import Context
from ..engine import Step, Value
from .entry import Entry, Output, Sink, Traced
from .segment import Pending, Segment, Target
from .state import state

Heads = Sequence[tuple[Output, Traced | None]]
SinksOf = Callable[[Entry], Mapping[int, Sink] | None]

# A shorter tape is one kernel even if it holds a loop.
LONG_TAPE = 48

_BY_ORDER, _SINKS = operator.attrgetter("order"), operator.attrgetter("sinks")


def backward(heads: Heads, retain: bool) -> dict[Sink, Traced]:
    """Return what each attached sink that the heads reach should now hold. A head's gradient of None is ones."""
    return _propagate(heads, _SINKS, retain, record=False)


def gradients(heads: Heads, sinks: Mapping[Output, Sink], retain: bool, record: bool) -> dict[Sink, Traced]:
    """Like `backward`, with `sinks` in place of the attached ones. `record` puts the pass itself on the tape."""
    by_entry: dict[Entry, dict[int, Sink]] = {}
    for (entry, index), sink in sinks.items():
        by_entry.setdefault(entry, {})[index] = sink
    return _propagate(heads, by_entry.get, retain, record)


def _calls(heads: Heads) -> list[Entry]:
    """Return the recorded calls that the heads depend on, oldest first."""
    found: dict[Entry, None] = {}
    stack: list[Output | None] = [node for node, _ in heads]
    for entry, _ in filter(None, stack):
        if entry.parents:
            if entry not in found:
                found[entry] = None
                stack += entry.parents
        elif entry.freed:
            raise MXNetError(
                "This graph was freed by an earlier backward pass. To differentiate it again, pass retain_graph=True "
                "to every backward() but the last."
            )
    return sorted(found, key=_BY_ORDER)


def _propagate(heads: Heads, sinks_of: SinksOf, retain: bool, record: bool) -> dict[Sink, Traced]:
    entries = _calls(heads)
    # For each entry with a sink above it, the targets of its inputs. Any other node is a target only if it has a sink.
    flows: dict[Entry, list[Target | None]] = {}
    reached: dict[Sink, None] = {}

    def targets_for(nodes: Iterable[Output | None]) -> list[Target | None]:
        targets: list[Target | None] = []
        for node in nodes:
            if node is None or node[0] in flows:
                targets.append(node)
            elif (sinks := sinks_of(node[0])) and (sink := sinks.get(node[1])) and sink.array is not None:
                reached[sink] = None
                targets.append(sink)
            else:
                targets.append(None)
        return targets

    for entry in entries:
        targets = targets_for(entry.parents)
        if any(targets):
            flows[entry] = targets
    starts = targets_for([node for node, _ in heads])
    taps: dict[Entry, dict[int, Sink]] = {}
    for entry in filter(sinks_of, entries):
        sinks = taps[entry] = {at: sink for at, sink in (sinks_of(entry) or {}).items() if sink.array is not None}
        reached.update(dict.fromkeys(sinks.values()))
    if not reached:
        return {}

    (first, _), _ = heads[0]
    pending: Pending = {sink: [(sink.array.trimmed, None)] for sink in reached if sink.add}
    for target, (_, gradient) in zip(starts, heads):
        if target is not None:
            pending.setdefault(target, []).append(gradient)
    segment, is_long = None, len(flows) > LONG_TAPE
    layers: set[tuple[Step, Sink]] = set()
    inspector = state.inspector
    for entry, targets in reversed(flows.items()):
        if inspector is not None and entry.python is None:
            if segment is not None:
                segment.run(pending)
            segment = None
            inspector.backward(entry, _heads_of(entry, pending, record), list(map(bool, targets)))
        is_repeat = is_long and entry.python is None and _repeats(entry.step, targets, layers)
        if segment is None or segment.ctx.label != entry.ctx.label or is_repeat:
            if segment is not None:
                segment.run(pending)
            segment = Segment(entry.ctx, record)
        if entry in taps:
            for index, sink in taps[entry].items():
                segment.forward_to((entry, index), sink)
        if entry.python is None:
            segment.pull(entry, targets)
            continue
        if segment.pulls:
            segment.run(pending)
        segment = None
        outputs = _totals([(entry, index) for index in range(len(entry.specs))], pending, entry.ctx, record)
        found = entry.python(outputs)
        if inspector is not None:
            passed = [gradient[0] if target and gradient else None for target, gradient in zip(targets, found)]
            inspector.python_backward(entry, [value for value, _ in outputs], passed)
        for target, gradient in zip(targets, found):
            if target is not None and gradient is not None:
                pending.setdefault(target, []).append(gradient)
    if segment is not None:
        segment.run(pending)
    del segment
    totals = dict(zip(reached, _totals(reached, pending, first.ctx, record)))

    for entry in reversed(flows):
        if entry.after is not None:
            entry.after()
    if not retain:
        for entry in entries:
            entry.free()
    return totals


def _repeats(step: Step, targets: Sequence[Target | None], seen: set[tuple[Step, Sink]]) -> bool:
    """Whether `seen` has this layer already, with the same weight. If so, start it afresh. Either way, add the layer.

    A repeat means a loop. Its rounds share their kernels, while one kernel for all would be new for each length.
    """
    layer = {(step, target) for target in targets if isinstance(target, Sink)}
    is_repeat = not seen.isdisjoint(layer)
    if is_repeat:
        seen.clear()
    seen |= layer
    return is_repeat


def _heads_of(entry: Entry, pending: Pending, record: bool) -> list[Value | None]:
    """Return the whole gradient of each of an entry's outputs, or None where it has none. They stay pending."""
    nodes = [(entry, index) for index in range(len(entry.specs))]
    reached = [node for node in nodes if node in pending]
    totals = dict(zip(reached, _totals(reached, pending, entry.ctx, record)))
    pending.update({node: [total] for node, total in totals.items()})
    return [totals[node][0] if node in totals else None for node in nodes]


def _totals(targets: Iterable[Target], pending: Pending, ctx: Context, record: bool) -> list[Traced]:
    """Take each target's gradient out of `pending` as one value: the sum of its parts, or zeros."""
    unsummed = [target for target in targets if len(parts := pending.get(target, [])) != 1 or parts[0] is None]
    if unsummed:
        segment = Segment(ctx, record)
        for target in unsummed:
            segment.include(target)
        segment.run(pending)
    return [pending.pop(target)[0] for target in targets]  # type: ignore[misc]
