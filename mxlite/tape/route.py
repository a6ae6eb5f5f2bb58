"""The way back through a tape: a pure function of the tape's outline, so that a loop works it out once.

Entries are named by their positions, oldest first, and values by *registers*. Those hold the gradients that the heads
were given, what the adding sinks hold, the inputs and residuals of each entry that is passed, and each leg's results.
"""

import itertools
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple

from ..engine import Spec, Step, policy
from .derivative import Split
from .entry import Barrier, Form
from .segment import Pull, Segment

# One output of an entry, by the entry's position.
Link = tuple[int, int]
# An output, the number of its sink, whether that adds, whether to zeros, and the spec of its array.
Tap = tuple[int, int, int, bool, bool, Spec]
# How each entry is differentiated; the heads, and then each entry's parents; the sinks.
Outline = tuple[tuple[Form, ...], tuple[Link | None, ...], tuple[Tap, ...]]
# What gradients are summed for: an output, or a sink by its number.
Target = Link | int

# A shorter tape is one kernel even if it holds a loop.
LONG_TAPE = 48


class PythonCall(NamedTuple):
    """Calling an entry's Python with the gradients in the registers `heads`, for those of the `wanted` inputs."""

    entry: int
    heads: list[int]
    wanted: list[bool]


class Inspection(NamedTuple):
    """Showing the inspector an entry. An output that has no gradient has no register."""

    entry: int
    heads: list[int | None]
    wanted: list[bool]


class Route(NamedTuple):
    """The legs of a backward pass.

    Attributes:
        adding: The sinks whose old contents are part of their totals.
        totals: The register of each sink's total.
        passed: The entries that a gradient passes through, from last to first, as keys.
        calls: The entries that are no leaves.
    """

    legs: list[Segment | PythonCall | Inspection]
    adding: list[int]
    totals: list[int]
    passed: dict[int, Any]
    calls: list[int]


class _Planner:
    """Walks back through an outline.

    `given` says which heads have a gradient, and `inspected` that each entry is shown to an inspector.
    """

    def __init__(
        self,
        forms: Sequence[Form],
        links: Sequence[Link | None],
        taps: Sequence[Tap],
        given: Sequence[bool],
        record: bool,
        inspected: bool,
    ) -> None:
        self.rules, self.labels = zip(*forms)
        self.record, self.inspected = record, inspected
        self.sinks = {(at, index): number for at, index, number, *_ in taps}
        self.sink_specs = {number: spec for _, _, number, *_, spec in taps}
        # A brief pass writes where it would add to zeros, which spares it their transfer. That makes a second kernel,
        # which a longer pass would not repay.
        steps = (rule.forward if isinstance(rule, Split) else rule for rule in self.rules)
        is_brief = sum(step.footprint for step in steps if isinstance(step, Step)) <= policy.BRIEF_BYTES // 2
        self.adding = list({number: None for _, _, number, add, clear, _ in taps if add and not (clear and is_brief)})
        rest = iter(links)
        heads: list[Any] = list(itertools.islice(rest, len(given)))
        self.parents = [list(itertools.islice(rest, len(rule.inputs) if rule else 0)) for rule in self.rules]
        self.first_head = heads[0][0]
        self.registers = itertools.count()

        # For each entry with a sink above it, the targets of its inputs. Another's output is a target only by its sink.
        self.flows: dict[int, list[Target | None]] = {}
        for at, own in enumerate(self.parents):
            targets = self._targets(own)
            if targets.count(None) < len(targets):
                self.flows[at] = targets
        seeds = [next(self.registers) if has_gradient else None for has_gradient in given]
        # The registers of each target's gradients so far. None stands for ones.
        self.pending: dict[Target, list[int | None]] = {number: [next(self.registers)] for number in self.adding}
        for target, seed in zip(self._targets(heads), seeds):
            if target is not None:
                self.pending.setdefault(target, []).append(seed)
        # Each entry's inputs, followed by its residuals.
        self.saved = {
            at: list(itertools.islice(self.registers, 1 if isinstance(self.rules[at], Barrier) else len(targets) + 1))
            for at, targets in reversed(self.flows.items())
        }
        # The registers that Python code fills, and may leave empty.
        self.uncertain: set[int] = set()
        self.legs: list[Segment | PythonCall | Inspection] = []

    def _targets(self, links: Iterable[Link | None]) -> list[Target | None]:
        return [link if link is None or link[0] in self.flows else self.sinks.get(link) for link in links]

    def _outputs(self, at: int) -> list[Link]:
        return [(at, index) for index in range(len(self.rules[at].outputs))]

    def route(self) -> Route:
        """Return the route."""
        group: list[int] = []
        layers: set[tuple[Any, int]] = set()
        for at, targets in reversed(self.flows.items()):
            rule, wanted = self.rules[at], [target is not None for target in targets]
            is_python = isinstance(rule, Barrier)
            is_repeat = len(self.flows) > LONG_TAPE and not is_python and _repeats(rule, targets, layers)
            if group and (is_repeat or self.inspected or self.labels[at] != self.labels[group[0]]):
                self._differentiate(group)
                group = []
            if self.inspected and not is_python:
                reached = [link for link in self._outputs(at) if link in self.pending]
                totals = dict(zip(reached, self._totals(reached, at)))
                self.pending |= {link: [total] for link, total in totals.items()}
                self.legs.append(Inspection(at, list(map(totals.get, self._outputs(at))), wanted))
            group.append(at)
            if is_python:
                self._differentiate(group)
                group = []
                self.legs.append(PythonCall(at, self._totals(self._outputs(at), at), wanted))
                for target, register in zip(targets, self.registers):
                    self.uncertain.add(register)
                    if target is not None:
                        self.pending.setdefault(target, []).append(register)
        self._differentiate(group)
        totals_by_sink = self._totals(list(self.sink_specs), self.first_head)
        calls = [at for at, own in enumerate(self.parents) if own]
        return Route(self.legs, self.adding, totals_by_sink, dict.fromkeys(reversed(self.flows)), calls)

    def _differentiate(self, group: Sequence[int]) -> None:
        """Add the segment for entries on one context, given from last to first. Python's only feeds its sinks."""
        slots: dict[Hashable, int] = {None: -1}

        def slots_of(targets: Iterable[Target | None]) -> tuple[int, ...]:
            return tuple([slots.setdefault(target, len(slots) - 1) for target in targets])

        pulls: list[Pull] = []
        saved: list[int] = []
        numbered, finished = [], set()
        for at in group:
            rule, outputs, (*inputs, residuals) = self.rules[at], self._outputs(at), self.saved[at]
            pulls += [(None, slots_of([link]), slots_of([self.sinks[link]])) for link in outputs if link in self.sinks]
            if isinstance(rule, Barrier):
                continue
            # Residuals hide how they depend on the inputs, which a gradient of the gradient needs to know.
            if isinstance(rule, Split) and self.record:
                rule = rule.step
            if isinstance(rule, Split):
                saved += [*map(inputs.__getitem__, rule.kept), residuals]
            else:
                saved += inputs
                numbered += [at] * bool(rule.count)
            pulls.append((rule, slots_of(outputs), slots_of(self.flows[at])))
            finished.update(outputs)
        if pulls:
            del slots[None]
            self._add_segment(group[0], pulls, saved, numbered, slots, finished)

    def _totals(self, targets: Sequence[Target], at: int) -> list[int]:
        """Take each target's gradient out of `pending` as one register: the sum of its parts, or zeros."""

        def is_summed(parts: list[int | None]) -> bool:
            return len(parts) == 1 and parts[0] is not None and parts[0] not in self.uncertain

        if unsummed := [target for target in targets if not is_summed(self.pending.get(target, []))]:
            self._add_segment(at, [], [], [], dict(zip(unsummed, itertools.count())), set())
        return [self.pending.pop(target)[0] for target in targets]  # type: ignore[misc]

    def _add_segment(
        self,
        at: int,
        pulls: list[Pull],
        saved: list[int],
        numbered: list[int],
        slots: dict[Any, int],
        finished: set[Link],
    ) -> None:
        """Give a segment its targets' gradients so far, and put back those that it leaves unfinished."""
        seeds = [
            (slot, self._spec_of(target) if part is None else part)
            for target, slot in slots.items()
            for part in self.pending.pop(target, ())
        ]
        unfinished = [target for target in slots if target not in finished]
        results = tuple((slots[target], self._spec_of(target)) for target in unfinished)
        self.pending |= {target: [register] for target, register in zip(unfinished, self.registers)}
        self.legs.append(Segment(at, tuple(pulls), saved, numbered, seeds, results))

    def _spec_of(self, target: Target) -> Spec:
        return self.sink_specs[target] if isinstance(target, int) else self.rules[target[0]].outputs[target[1]]


def _repeats(rule: Step | Split, targets: Sequence[Target | None], seen: set[tuple[Any, int]]) -> bool:
    """Whether `seen` has this layer already, with the same weight. If so, start it afresh. Either way, add the layer.

    A repeat means a loop. Its rounds share their kernels, while one kernel for all would be new for each length.
    """
    step = rule.step if isinstance(rule, Split) else rule
    layer = {(step, target) for target in targets if isinstance(target, int)}
    is_repeat = not seen.isdisjoint(layer)
    if is_repeat:
        seen.clear()
    seen |= layer
    return is_repeat


class _Routes(dict[tuple[Any, ...], Route]):
    """The routes for what `_Planner` takes. When their tapes are too long in all, it starts afresh."""

    size = 0

    def __missing__(self, key: tuple[Any, ...]) -> Route:
        size = max(len(key[0]), policy.ROUTED_ENTRIES_KEPT // policy.HEAVY_STEPS_KEPT)
        if self.size + size > policy.ROUTED_ENTRIES_KEPT:
            self.clear()
            self.size = 0
        self.size += size
        return self.setdefault(key, _Planner(*key).route())


routes = _Routes()
