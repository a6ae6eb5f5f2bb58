"""How a list of pending calls is divided into programs.

Heavy calls, with the light ones between them in dataflow, make one *large* program. It returns all its outputs, so
its structure does not depend on which results the user holds. The other light calls run before or after it: one by
one while their list is unfamiliar, and fused once it has repeated.

A list that has repeated often is worth another compile. Small rounds of training that are pending together, as in
gradient accumulation, then become one program. And a result that is being read, such as the loss, gets a program ahead
of the backward pass and the update, so that Python goes on while those run.
"""

import bisect
import collections
import functools
import itertools
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from .compile.program import program_for
from .devices import Device
from .kernel import Step

SIGHTINGS_BEFORE_FUSING = 3
SIGHTINGS_BEFORE_REGROUPING = 50


class Call(NamedTuple):
    """One pushed step. Values are named by their slots in the queue, and numbers by their positions."""

    step: Step
    position: int
    first_number: int
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]


class Wiring:
    """Pushed steps, from `slots`, which lists each one's inputs and then its outputs. `cuts` end rounds of training.

    Attributes:
        references: For each slot, the reference count of a value that only the queue holds.
    """

    def __init__(
        self, device: Device, steps: tuple[Step, ...], slots: tuple[int, ...], cuts: tuple[int, ...], unheld: int
    ) -> None:
        self.device, self.cuts = device, cuts
        self.references = [unheld + count for count in collections.Counter(slots).values()]
        self.calls = []
        rest, number = iter(slots), 0
        for position, step in enumerate(steps):
            inputs, outputs = (tuple(itertools.islice(rest, len(specs))) for specs in (step.inputs, step.outputs))
            self.calls.append(Call(step, position, number, inputs, outputs))
            number += step.count


wiring_for = functools.lru_cache(maxsize=256)(Wiring)


class Stage:
    """Some calls as one program, with the slots that it reads and fills.

    `needed` holds the slots that must exist after the stage: those held by the user or read by a later stage.
    """

    def __init__(self, device: Device, calls: Sequence[Call], needed: set[int], large: bool) -> None:
        made = {slot for call in calls for slot in call.outputs}
        external = list(dict.fromkeys(slot for call in calls for slot in call.inputs if slot not in made))
        returned = [
            slot
            for call in calls
            for index, slot in enumerate(call.outputs)
            if slot in needed or (large and index not in call.step.kernel.transient)
        ]
        # JAX pairs donated inputs with outputs by order, so both lists start with the pairs.
        pairs = _donations(calls, external, set(returned))
        if not large:
            pairs = {source: heir for source, heir in pairs.items() if source not in needed}
        self.inputs = list(dict.fromkeys([*pairs, *external]))
        self.outputs = list(dict.fromkeys([*pairs.values(), *returned]))
        self.copied = [index for index, slot in enumerate(pairs) if slot in needed]
        self.released = [slot for slot in self.inputs + self.outputs if slot not in needed]
        self.numbers = [call.first_number + index for call in calls for index in range(call.step.count)]

        slots = self.inputs + [slot for call in calls for slot in call.outputs]
        register = {slot: index for index, slot in enumerate(slots)}
        instructions = tuple((call.step, tuple(register[slot] for slot in call.inputs)) for call in calls)
        outputs = tuple(register[slot] for slot in self.outputs)
        self.program = program_for(device, instructions, len(self.inputs), len(pairs), outputs)


class Phase:
    """Calls that run together: as one stage, or one stage each."""

    def __init__(self, device: Device, calls: list[Call], needed: set[int], large: bool) -> None:
        self.device, self.calls, self.needed = device, calls, needed
        self.fused = [Stage(device, calls, needed, large)]
        # A call that holds half of the work costs about as much to compile alone as the whole list does.
        sizes = [call.step.kernel.operations for call in calls]
        self.always_fused = large or len(calls) == 1 or (max(sizes) > 1 and 2 * max(sizes) >= len(sizes))

    @functools.cached_property
    def singles(self) -> list[Stage]:
        """A stage for each call."""
        stages, needed = [], set(self.needed)
        for call in reversed(self.calls):
            stages.append(Stage(self.device, [call], needed, large=False))
            needed.update(call.inputs)
        return stages[::-1]

    def stages(self) -> list[Stage]:
        """Return the stages to run this time."""
        program = self.fused[0].program
        program.sightings += 1
        return self.fused if self.always_fused or program.sightings > SIGHTINGS_BEFORE_FUSING else self.singles


class Schedule:
    """The phases for one list of calls.

    `held` says, slot by slot, whether anything outside refers to the value, and `awaited` is the slot being read.
    """

    def __init__(self, wiring: Wiring, held: bytes, awaited: int | None) -> None:
        self.device, self.awaited = wiring.device, awaited
        needed = self.needed = {slot for slot, flag in enumerate(held) if flag}
        calls = self.calls = _leading_to(wiring.calls, needed)
        self.results = sorted({slot for call in calls for slot in call.outputs} & needed)
        # The result to wait for: the smallest of those that the next step is unlikely to take over.
        replaced = {call.outputs[target] for call in calls for _, target in call.step.kernel.donates}
        sizes = {slot: item.nbytes or math.inf for call in calls for slot, item in zip(call.outputs, call.step.outputs)}
        self.witness = min(self.results, key=lambda slot: (slot in replaced, sizes[slot]), default=0)
        self.sightings = 0
        self._phases: list[Phase] = []
        grouped = itertools.groupby(calls, lambda call: bisect.bisect(wiring.cuts, call.position))
        rounds = [list(group) for _, group in grouped]
        self.has_rounds = len(rounds) > 1
        for before, large, after in map(_partition, reversed(rounds)):
            for group in filter(None, (after, large, before)):
                self._phases.insert(0, Phase(self.device, group, needed, large=group is large))
                needed = needed | {slot for call in group for slot in call.inputs}

    def phases(self) -> list[Phase]:
        """Return the phases to run this time."""
        self.sightings += 1
        if self.sightings == SIGHTINGS_BEFORE_REGROUPING:
            self._phases = self._regrouped()
        return self._phases

    def _regrouped(self) -> list[Phase]:
        """Return the phases that are worth a further compile in a long loop."""
        first = [] if self.awaited is None else _leading_to(self.calls, [self.awaited])
        rest = [call for call in self.calls if call not in first]
        is_divided = all(any(call.step.kernel.heavy for call in group) for group in (first, rest))
        if not is_divided and not self.has_rounds:
            return self._phases
        phases, needed = [], self.needed
        for group in (rest, first) if is_divided else (self.calls,):
            phases.append(Phase(self.device, group, needed, large=False))
            phases[-1].always_fused = True
            needed = needed | {slot for call in group for slot in call.inputs}
        return phases[::-1]


schedule_for = functools.lru_cache(maxsize=256)(Schedule)


def _leading_to(calls: list[Call], slots: Iterable[int]) -> list[Call]:
    """Return the calls that `slots` depend on."""
    wanted, found = set(slots), []
    for call in reversed(calls):
        if not wanted.isdisjoint(call.outputs):
            wanted.update(call.inputs)
            found.append(call)
    return found[::-1]


def _partition(calls: list[Call]) -> tuple[list[Call], list[Call], list[Call]]:
    """Divide calls into those before the large program, in it, and after it."""
    heavy_outputs = [slot for call in calls if call.step.kernel.heavy for slot in call.outputs]
    upstream = {call.position for call in _leading_to(calls, heavy_outputs)}
    downstream: set[int] = set()
    before, large, after = [], [], []
    for call in calls:
        if call.step.kernel.heavy or not downstream.isdisjoint(call.inputs):
            downstream.update(call.outputs)
            if call.position in upstream:
                large.append(call)
            else:
                after.append(call)
        else:
            before.append(call)
    return before, large, after


def _donations(calls: Sequence[Call], external: list[int], returned: set[int]) -> dict[int, int]:
    """Pair each donated external slot with the last returned value in its line of replacements."""
    heir: dict[int, int] = {}
    for call in calls:
        for source, target in call.step.kernel.donates:
            if call.step.inputs[source] is call.step.outputs[target]:
                heir.setdefault(call.inputs[source], call.outputs[target])
    pairs = {}
    for source in external:
        slot = source
        while slot in heir:
            slot = heir[slot]
            if slot in returned:
                pairs[source] = slot
    return pairs
