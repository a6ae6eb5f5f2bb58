"""The reverse pass: from heads, through the entries that lead to a sink, in segments between Python barriers."""

import operator
from collections.abc import Callable, Iterable, Mapping, Sequence

from ..base import MXNetError
from ..context import Context
from .entry import Entry, Node, Sink, Traced
from .segment import Pending, Segment, Target

Heads = Sequence[tuple[Node, Traced | None]]
SinksOf = Callable[[Entry], Mapping[int, Sink] | None]

# A shorter tape is one kernel even if it holds a loop.
LONG_TAPE = 48

_BY_ORDER = operator.attrgetter("order")


def backward(heads: Heads, retain: bool) -> dict[Sink, Traced]:
    """Return what each attached sink that the heads reach should now hold. A head's gradient of None is ones."""
    return _propagate(heads, _attached, retain, record=False)


def gradients(heads: Heads, sinks: Mapping[Node, Sink], retain: bool, record: bool) -> dict[Sink, Traced]:
    """Like `backward`, with `sinks` in place of the attached ones. `record` puts the pass itself on the tape."""
    by_entry: dict[Entry, dict[int, Sink]] = {}
    for (entry, index), sink in sinks.items():
        by_entry.setdefault(entry, {})[index] = sink
    return _propagate(heads, by_entry.get, retain, record)


def _attached(entry: Entry) -> Mapping[int, Sink] | None:
    sinks = entry.sinks
    return sinks and {index: sink for index, sink in sinks.items() if sink.array is not None}


def _ancestors(heads: Heads) -> list[Entry]:
    """Return the entries that the heads depend on, oldest first."""
    stack = list({node[0]: None for node, _ in heads})
    found = set(stack)
    while stack:
        entry = stack.pop()
        if entry.freed:
            raise MXNetError(
                "This graph was freed by an earlier backward pass. To differentiate it again, pass retain_graph=True "
                "to every backward() but the last."
            )
        for node in entry.parents:
            if node is not None and node[0] not in found:
                found.add(node[0])
                stack.append(node[0])
    return sorted(found, key=_BY_ORDER)


def _propagate(heads: Heads, sinks_of: SinksOf, retain: bool, record: bool) -> dict[Sink, Traced]:
    entries = _ancestors(heads)
    # For each entry with a sink above it, the targets of its inputs. Any other node is a target only if it has a sink.
    flows: dict[Entry, list[Target | None]] = {}
    ends: dict[Node | None, Sink] = {}
    taps: dict[Entry, Mapping[int, Sink]] = {}
    reached: dict[Sink, None] = {}
    for entry in entries:
        if entry.parents:
            targets = [node if node is not None and node[0] in flows else ends.get(node) for node in entry.parents]
            if any(targets):
                flows[entry] = targets
        sinks = sinks_of(entry)
        if sinks:
            for index, sink in sinks.items():
                reached[sink] = None
                ends[entry, index] = sink
            taps[entry] = sinks
    if not reached:
        return {}

    pending: Pending = {sink: [(sink.array.value, None)] for sink in reached if sink.add}
    for node, gradient in heads:
        target = node if node[0] in flows else ends.get(node)
        if target is not None:
            pending.setdefault(target, []).append(gradient)
    segment, is_long = None, len(flows) > LONG_TAPE
    for entry, targets in reversed(flows.items()):
        if segment is None or segment.ctx.label != entry.ctx.label or (is_long and segment.repeats(entry, targets)):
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
        for target, gradient in zip(targets, entry.python(outputs)):
            if target is not None and gradient is not None:
                pending.setdefault(target, []).append(gradient)
    if segment is not None:
        segment.run(pending)
    del segment
    totals = dict(zip(reached, _totals(reached, pending, entries[-1].ctx, record)))

    for entry in reversed(flows):
        if entry.after is not None:
            entry.after()
    if not retain:
        for entry in entries:
            if entry.parents:
                entry.free()
    return totals


def _totals(targets: Iterable[Target], pending: Pending, ctx: Context, record: bool) -> list[Traced]:
    """Take each target's gradient out of `pending` as one value: the sum of its parts, or zeros."""
    unsummed = [target for target in targets if len(parts := pending.get(target, ())) != 1 or parts[0] is None]
    if unsummed:
        segment = Segment(ctx, record)
        for target in unsummed:
            segment.slot(target)
        segment.run(pending)
    return [pending.pop(target)[0] for target in targets]  # type: ignore[misc]
