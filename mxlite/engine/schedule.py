"""How a list of pending calls is divided into programs: a pure function of the calls and of what is still held.

Heavy calls, with the light ones between them in dataflow, make one program. It returns its outputs whether or not they
are held, so its structure does not depend on what the user keeps. The other light calls make a program before it and
one after it. A loop of light calls is cut into its rounds.
"""

import collections
import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from . import policy
from .compile.program import program_for
from .devices import Device
from .kernel import BundleSpec, Step
from .value import UNHELD


class Call(NamedTuple):
    """One pushed step. Values are named by their slots in the queue, and numbers by their positions."""

    step: Step
    position: int
    first_number: int
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]


class Wiring:
    """Pushed steps. `mentions` lists each one's inputs and then its outputs, by where in that list they first stand.

    Attributes:
        references: For each slot, the reference count of a value that only the queue holds.
    """

    def __init__(self, device: Device, steps: tuple[Step, ...], mentions: tuple[int, ...]) -> None:
        self.device = device
        counts = collections.Counter(mentions)
        self.references = [UNHELD + count for count in counts.values()]
        self.calls = []
        rest, number = map(dict(zip(counts, itertools.count())).__getitem__, mentions), 0
        for position, step in enumerate(steps):
            inputs, outputs = (tuple(itertools.islice(rest, len(specs))) for specs in (step.inputs, step.outputs))
            self.calls.append(Call(step, position, number, inputs, outputs))
            number += step.count


wiring_for = functools.lru_cache(maxsize=policy.SCHEDULES_KEPT)(Wiring)


class Stage:
    """Some calls as one program, with the slots that it reads and fills.

    Attributes:
        needed: The slots that must exist after the stage: those held by the user or read by a later stage.
        copied: The positions of donated inputs that are needed, and so are copied first.
        released: The slots to clear after the program has run.
        bundles: The slots among its inputs and outputs that hold residuals.
    """

    def __init__(self, device: Device, calls: Sequence[Call], needed: set[int]) -> None:
        specs = {slot: item for call in calls for slot, item in zip(call.inputs, call.step.inputs)}
        made = {slot: item for call in calls for slot, item in zip(call.outputs, call.step.outputs)}
        external = [slot for slot in specs if slot not in made]
        heirs, is_stable = _heirs(calls), any(call.step.kernel.heavy for call in calls)
        # Residuals and replaced values are seldom held, and returning them would cost their memory.
        usual = [slot for slot, item in made.items() if slot not in heirs and not isinstance(item, BundleSpec)]
        returned = sorted(needed.intersection(made).union(usual if is_stable else ()))
        # JAX pairs donated inputs with outputs by order, so both lists start with the pairs.
        pairs = _donations(heirs, [slot for slot in external if is_stable or slot not in needed], set(returned))
        self.device, self.calls, self.needed = device, calls, needed
        self.inputs = list(dict.fromkeys([*pairs, *external]))
        self.outputs = list(dict.fromkeys([*pairs.values(), *returned]))
        self.copied = [index for index, slot in enumerate(pairs) if slot in needed]
        self.released = [slot for slot in self.inputs + self.outputs if slot not in needed]
        self.numbers = [call.first_number + index for call in calls for index in range(call.step.count)]
        specs |= made
        self.bundles = [slot for slot in self.inputs + self.outputs if isinstance(specs[slot], BundleSpec)]

        register = {slot: index for index, slot in enumerate([*self.inputs, *made])}
        lines = tuple((call.step, tuple(register[slot] for slot in call.inputs)) for call in calls)
        outputs = tuple(register[slot] for slot in self.outputs)
        self.program = program_for(device, lines, len(self.inputs), len(pairs), outputs)

    @functools.cached_property
    def singles(self) -> list["Stage"]:
        """A stage for each call."""
        return _stages(self.device, [[call] for call in self.calls], self.needed)

    @functools.cached_property
    def last_uses(self) -> list[list[int]]:
        """For each call, the slots that nothing needs after it."""
        last = {slot: at for at, call in enumerate(self.calls) for slot in (*call.inputs, *call.outputs)}
        found: list[list[int]] = [[] for _ in self.calls]
        for slot in last.keys() - self.needed:
            found[last[slot]].append(slot)
        return found


class Schedule:
    """The stages for one list of calls. `held` says, slot by slot, whether anything outside refers to the value.

    If the slot `first` can be had without some of the heavy calls, those make a second program.

    Attributes:
        results: The slots that are held and get filled.
        bundles: The slots of the residuals that earlier runs have made.
        watched: The sum of that of its programs.
    """

    def __init__(self, wiring: Wiring, held: bytes, first: int | None) -> None:
        needed = {slot for slot, flag in enumerate(held) if flag}
        calls = _leading_to(wiring.calls, needed)
        made = {slot for call in calls for slot in call.outputs}
        ahead = {call.position: call for call in _leading_to(calls, () if first is None else [first])}
        groups: Sequence[list[Call]] = list(ahead.values()), [call for call in calls if call.position not in ahead]
        if not all(any(call.step.kernel.heavy for call in group) for group in groups):
            groups = _partition(calls)
        self.stages = _stages(wiring.device, [part for group in groups for part in _rounds(group)], needed)
        self.watched = sum(stage.program.watched for stage in self.stages)
        self.results = sorted(made & needed)
        self.bundles = [slot for stage in self.stages for slot in stage.bundles if slot not in made]


schedule_for = functools.lru_cache(maxsize=policy.SCHEDULES_KEPT)(Schedule)


def _stages(device: Device, groups: list[list[Call]], needed: set[int]) -> list[Stage]:
    stages, needed = [], set(needed)
    for calls in reversed(groups):
        stages.append(Stage(device, calls, {slot for call in calls for slot in call.inputs + call.outputs} & needed))
        needed.update(stages[-1].inputs)
    return stages[::-1]


def _leading_to(calls: list[Call], slots: Iterable[int]) -> list[Call]:
    """Return the calls that `slots` depend on."""
    wanted, found = set(slots), []
    for call in reversed(calls):
        if not wanted.isdisjoint(call.outputs):
            wanted.update(call.inputs)
            found.append(call)
    return found[::-1]


def _partition(calls: list[Call]) -> tuple[list[Call], list[Call], list[Call]]:
    """Divide calls into those before the heavy ones, those with them, and those after them."""
    heavy_outputs = [slot for call in calls if call.step.kernel.heavy for slot in call.outputs]
    upstream = {call.position for call in _leading_to(calls, heavy_outputs)}
    downstream: set[int] = set()
    before, between, after = [], [], []
    for call in calls:
        if call.step.kernel.heavy or not downstream.isdisjoint(call.inputs):
            downstream.update(call.outputs)
            if call.position in upstream:
                between.append(call)
            else:
                after.append(call)
        else:
            before.append(call)
    return before, between, after


def _rounds(calls: list[Call]) -> Iterator[list[Call]]:
    """Cut a long list of light calls where the first step that keeps recurring comes round again."""
    remaining = collections.Counter(call.step for call in calls if not call.step.kernel.heavy)
    looping = {step for step, count in remaining.items() if count >= policy.LOOP_ROUNDS}
    part: list[Call] = []
    anchor, size = None, 0
    for call in calls:
        if call.step in looping:
            if anchor is None or not remaining[anchor]:
                anchor = call.step
            if call.step is anchor and size >= policy.LOOP_OPERATIONS:
                yield part
                part, size = [], 0
            remaining[call.step] -= 1
            size += call.step.kernel.operations
        part.append(call)
    if part:
        yield part


def _heirs(calls: Sequence[Call]) -> dict[int, int]:
    """Return, for each slot that a call replaces, the slot that replaces it."""
    heirs: dict[int, int] = {}
    for call in calls:
        for source, target in call.step.kernel.donates:
            # Sparse values are small, and may share their keys.
            if call.step.inputs[source] is call.step.outputs[target] and not call.step.inputs[source].stype:
                heirs.setdefault(call.inputs[source], call.outputs[target])
    return heirs


def _donations(heirs: dict[int, int], sources: list[int], returned: set[int]) -> dict[int, int]:
    """Pair each of the sources with the last returned value in its line of replacements, if there is one."""
    pairs = {}
    for source in sources:
        slot = source
        while slot in heirs:
            slot = heirs[slot]
            if slot in returned:
                pairs[source] = slot
    return pairs
