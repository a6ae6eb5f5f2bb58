"""A run of tape entries, differentiated in reverse as one kernel that is cached by its structure."""

import collections
import functools
import itertools
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp

from .. import engine
from ..context import Context
from ..engine import Kernel, Spec, Step, Value, sparse
from .derivative import Split, replay
from .entry import Entry, Output, Sink, Traced, call

# What gradients are summed for.
Target = Output | Sink
# The gradients found so far. None stands for a gradient of ones.
Pending = dict[Target, list[Traced | None]]
# How to differentiate one entry, and the accumulators of its outputs and of its inputs (-1 for none).
# Without a rule, the one "output" is added to the one "input".
Pull = tuple[Step | Split | None, tuple[int, ...], tuple[int, ...]]


class Segment:
    """Entries on one context, added from last to first."""

    def __init__(self, ctx: Context, record: bool) -> None:
        self.ctx = ctx
        self.record = record
        # The number of the accumulator that sums each target's gradient, given on first use.
        self.slots: dict[Any, int] = collections.defaultdict(itertools.count().__next__, {None: -1})
        self.finished: list[Target] = []
        self.pulls: list[Pull] = []
        self.inputs: list[Value] = []
        self.parents: list[Output | None] = []
        self.numbers: list[float] = []

    def include(self, target: Target) -> int:
        """Have the segment sum the gradient of `target`, and return its accumulator."""
        return self.slots[target]

    def forward_to(self, node: Output, sink: Sink) -> None:
        """Add the gradient of a node, which must be complete, to a sink."""
        self.pulls.append((None, (self.slots[node],), (self.slots[sink],)))

    def pull(self, entry: Entry, targets: Sequence[Target | None]) -> None:
        """Pass the gradients of an entry's outputs on to `targets`, one for each input."""
        slots, heads, tails = self.slots, [], []
        for index in range(len(entry.specs)):
            heads.append(slots[entry, index])
            self.finished.append((entry, index))
        for target in targets:
            tails.append(slots[target])
        # Residuals hide how they depend on the inputs, which a gradient of the gradient needs to know.
        if entry.split is None or entry.residuals is None or self.record:
            self.pulls.append((entry.step, tuple(heads), tuple(tails)))
            self.inputs += entry.inputs
            self.parents += entry.parents
            self.numbers += entry.numbers
        else:
            self.pulls.append((entry.split, tuple(heads), tuple(tails)))
            self.inputs += map(entry.inputs.__getitem__, entry.split.kept)
            self.inputs.append(entry.residuals)

    def run(self, pending: Pending) -> Step:
        """Push the kernel. It takes its targets' gradients so far from `pending`, and puts back those unfinished."""
        slots, seeds = self.slots, []
        for target in list(filter(slots.__contains__, pending)):
            for traced in pending.pop(target):
                seeds.append((slots[target], _spec_of(target) if traced is None else None))
                if traced is not None:
                    self.inputs.append(traced[0])
                    self.parents.append(traced[1])
        for finished in (None, *self.finished):
            del slots[finished]
        results = tuple(zip(slots.values(), map(_spec_of, slots)))
        kernel = _kernel(tuple(self.pulls), tuple(seeds), results, len(self.inputs))
        step = engine.specialize(kernel, self.inputs, self.ctx, len(self.numbers))
        if self.record:
            values, entry = call(step, self.inputs, self.parents, self.ctx, self.numbers)
            pending.update({target: [(values[at], (entry, at))] for at, target in enumerate(slots)})
        else:
            values = engine.push_step(step, self.inputs, self.ctx, self.numbers)
            pending.update({target: [(value, None)] for target, value in zip(slots, values)})
        engine.report(engine.Event.BACKWARD)
        return step


def _spec_of(target: Target) -> Spec:
    if isinstance(target, Sink):
        return target.array._empty_spec or target.array._spec
    return target[0].specs[target[1]]


def _fitted(gradient: Any, spec: Spec) -> Any:
    """Return a gradient for an array with this spec. It stays sparse if both are."""
    return gradient if spec.stype else sparse.dense(gradient, "The backward pass")


def _result(gradient: Any, spec: Spec) -> Any:
    if spec.stype and not isinstance(gradient, sparse.Sparse):
        sparse.notices.note("The backward pass", spec.stype, spec.shape, spec.dtype)
    return _fitted(gradient, spec).astype(spec.dtype)


@functools.lru_cache(maxsize=256)
def _kernel(
    pulls: tuple[Pull, ...],
    seeds: tuple[tuple[int, Spec | None], ...],
    results: tuple[tuple[int, Spec], ...],
    arity: int,
) -> Kernel:
    """Make the kernel. Its inputs are those of each pull, then one for each seed that is not ones of a given spec."""
    given = [slot for slot, ones in seeds if ones is None]
    first_seed = arity - len(given)

    def backward(numbers: Any, *arrays: Any) -> list[Any]:
        sums: dict[int, Any] = {}

        def add(slot: int, gradient: Any) -> None:
            sums[slot] = sparse.total([sums[slot], gradient]) if slot in sums else gradient

        rest = iter(arrays[first_seed:])
        for slot, ones in seeds:
            add(slot, next(rest) if ones is None else jnp.ones(ones.shape, ones.dtype))
        start = number = 0
        for rule, heads, tails in pulls:
            gradients = [sums.get(slot) for slot in heads]
            if rule is not None:
                gradients = list(map(_fitted, gradients, (rule.step if isinstance(rule, Split) else rule).outputs))
            if isinstance(rule, Split):
                own = arrays[start : (start := start + len(rule.kept) + 1)]
                found = rule.backward(own, gradients) if any(slot in sums for slot in heads) else {}
            elif rule is not None:
                own = arrays[start : (start := start + len(rule.inputs))]
                own_numbers = numbers[number : (number := number + rule.count)]
                found = replay(rule, own_numbers, own, gradients, tuple(slot >= 0 for slot in tails))
            else:
                found = {} if gradients[0] is None else {0: gradients[0]}
            for at, gradient in found.items():
                if tails[at] >= 0:
                    add(tails[at], gradient)
        return [_result(sums[slot], spec) if slot in sums else sparse.zeros(spec) for slot, spec in results]

    kernels = [(rule.step if isinstance(rule, Split) else rule).kernel for rule, _, _ in pulls if rule is not None]
    position = {slot: at for at, (slot, _) in enumerate(results)}
    donated = {position[slot]: at for at, slot in reversed(list(enumerate(given, first_seed))) if slot in position}
    return Kernel(
        backward,
        "backward",
        heavy=any(kernel.heavy for kernel in kernels),
        donates=tuple((source, target) for target, source in donated.items()),
        operations=max(1, sum(kernel.operations for kernel in kernels)),
        takes_sparse=True,
    )
