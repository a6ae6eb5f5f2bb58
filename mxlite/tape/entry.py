"""Entries of the tape, and how a call becomes one."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from .. import engine
from ..context import Context
from ..engine import Spec, Step, Value
from .derivative import Split, split_for

# One output of an entry.
Output = tuple["Entry", int]
# A value with its place on the tape, if it has one.
Traced = tuple[Value, Output | None]

_clock = itertools.count()


class Sink:
    """Where a gradient goes: into `array`, replacing or adding to what it holds. Without an array, nowhere."""

    __slots__ = ("add", "array", "fresh")

    def __init__(self, array: Any, add: bool) -> None:
        self.array = array
        self.add = add
        self.fresh = False


class Barrier(NamedTuple):
    """What a backward pass knows of Python code: which inputs it has, and the specs of its outputs."""

    inputs: range
    outputs: tuple[Spec, ...]


# How an entry is differentiated, and the label of its context.
Form = tuple[Step | Split | Barrier | None, str]


class Entry:
    """A recorded call, or a leaf if it has no parents.

    Attributes:
        parents: For each input, the node that it came from. None for a constant. Entries may share the list.
        live: Whether it is a leaf or depends on one.
        sinks: For some outputs, where their gradient goes.
        python: For Python code: from the gradients of the outputs to a gradient or None for each input.
        after: Called once for each backward pass through the entry.
    """

    step: Step
    numbers: Sequence[float] = ()
    inputs: Sequence[Value] = ()
    residuals: Value | None = None
    sinks: dict[int, Sink] | None = None
    python: Callable[[list[Traced]], Sequence[Traced | None]] | None = None
    after: Callable[[], None] | None = None
    freed = False
    live = False

    def __init__(self, parents: Sequence[Output | None], ctx: Context, rule: Step | Barrier | None = None) -> None:
        self.parents = parents
        self.ctx = ctx
        self.form: Form = rule, ctx.label
        self.order = next(_clock)
        for entry, _ in filter(None, parents):
            if entry.freed:
                # What is left of a graph that was freed before this call is a constant to it, as in MXNet.
                self.parents = [None if node is None or node[0].freed else node for node in parents]
            elif entry.live:
                self.live = True

    def tap(self, index: int, sink: Sink) -> None:
        """Send the gradient of an output to `sink` as well as on to the inputs."""
        self.sinks = {**(self.sinks or {}), index: sink}

    def free(self) -> None:
        """Let go of everything that a backward pass would need."""
        self.parents, self.inputs, self.freed = (), (), True
        self.residuals = self.python = self.after = self.sinks = None


def leaf(ctx: Context, sink: Sink) -> Output:
    """Return a new leaf whose gradient goes to `sink`."""
    entry = Entry((), ctx)
    entry.live, entry.sinks = True, {0: sink}
    return entry, 0


def call(
    step: Step,
    inputs: Sequence[Value],
    parents: Sequence[Output | None],
    ctx: Context,
    numbers: Sequence[float] = (),
    costly: bool = False,
) -> tuple[list[Value], Entry]:
    """Push a step and record it. A `costly` step keeps its residuals; any other is run again in backward."""
    entry = Entry(parents, ctx, step)
    entry.step, entry.numbers, entry.inputs = step, numbers, inputs
    computed = () if step.is_plain else _sparse_results(step, entry.parents)
    if (costly or computed) and any(entry.parents):
        split = split_for(step, tuple(map(bool, entry.parents)), computed)
        entry.form = split, ctx.label
        outputs = engine.queue_for(ctx).push(split.forward, inputs, numbers)
        entry.residuals = outputs.pop()
        return outputs, entry
    return engine.queue_for(ctx).push(step, inputs, numbers), entry


def _sparse_results(step: Step, parents: Sequence[Output | None]) -> tuple[int, ...]:
    """Return the positions of the sparse inputs that a recorded kernel has made, and whose gradient nobody keeps."""
    return tuple(
        at
        for at, (spec, node) in enumerate(zip(step.inputs, parents))
        if spec.stype and node is not None and node[0].parents and not (node[0].python or node[0].sinks)
    )


def opaque(
    parents: Sequence[Output | None],
    specs: Sequence[Spec],
    ctx: Context,
    python: Callable[[list[Traced]], Sequence[Traced | None]],
) -> Entry:
    """Record work that Python code has done, with the Python function that gives its gradients."""
    entry = Entry(parents, ctx, Barrier(range(len(parents)), tuple(specs)))
    entry.python = python
    return entry
