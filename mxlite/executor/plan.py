"""A graph as a list of engine calls, and running that list on values, on or off the tape."""

import functools
import itertools
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np

from .. import engine, ops, tape
from ..base import MXNetError
from ..context import Context
from ..engine import Kernel, Spec, Step, Value, policy
from ..graph import Graph, Node, Output
from ..graph.joining import in_steps
from ..graph.lowering import Part, Stretch, close_shapes, divide, open_nodes
from ..graph.storage import tables_among
from ..ndarray import NDArray, precision, wrap
from ..ndarray.averages import averaging, observe
from ..ndarray.cell import stored_in
from ..ndarray.prepared import OperatorKernel
from ..ndarray.python_calls import call_python, record_python
from ..ops.joining import concat
from ..tape import Entry
from . import handover


@functools.lru_cache(maxsize=policy.HEAVY_STEPS_KEPT)
def _kernel(stretch: Stretch, arity: int, is_train: bool, compute_dtype: np.dtype | None) -> Kernel:
    def forward(numbers: Any, *arrays: Any) -> list[Any]:
        key = engine.random.key_from(numbers) if len(numbers) else None
        outputs, observed = stretch(arrays, key, is_train, compute_dtype)
        return outputs + observed

    heavy = any(item.operation.op.keeps_residuals or item.operation.op.weights for item in stretch.instructions)
    count, tables = len(stretch.instructions), functools.partial(tables_among, stretch.instructions, arity)
    return OperatorKernel(
        forward, "forward", heavy, operations=count, takes_sparse=True, tables=tables, code=lambda numbers: stretch
    )


def downstream(graph: Graph, sources: Iterable[Node], passes: Any = lambda operation: True) -> set[Node]:
    """Return `sources` and the nodes that depend on them through operations for which `passes` holds."""
    found = set(sources)
    for node in graph.nodes:
        if node.operation is not None and any(item.node in found for item in node.inputs) and passes(node.operation):
            found.add(node)
    return found


def _parameters(part: Part) -> set[Output]:
    """Return the variables that layers take as their weights, as they are or rearranged."""
    found: set[Output] = set()
    for node in reversed(part.nodes):
        if (operation := node.operation) is not None:
            only_moves = operation.op.keeps_values or operation.op.function is concat
            is_weight = only_moves and Output(node, 0) in found
            found.update(node.inputs if is_weight else (node.inputs[at] for at in operation.parameters))
    return {item for item in found if item.node.operation is None}


class _Stage:
    """A part of the graph, with the slots that it reads."""

    def __init__(self, part: Part, slots: dict[Output, int]) -> None:
        self.part = part
        self.python = part.python
        self.inputs = [slots[item] for item in part.inputs]
        parameters = _parameters(part)
        self.parameters = tuple(at for at, item in enumerate(part.inputs) if item in parameters)
        self.weights = [self.inputs[at] for at in self.parameters]
        self.count = len(part.outputs)
        self.is_random = any(node.operation.op.is_random for node in part.nodes if node.operation)
        self.averages = [(node, slots.get(state), keep) for node, state, keep in part.averages]
        self.memory: dict[Any, Any] = {}
        slots.update({item: at for at, item in enumerate(part.outputs, len(slots))})


class Plan:
    """The stages of a graph. Slots hold the variables, and then the outputs of each stage.

    The gradient of each head in `taps` can be attached whole, since its uses inside the graph come in later stages.

    Attributes:
        only_predicts: Whether a pass that neither trains nor is recorded may be handed to another runtime.
    """

    def __init__(self, graph: Graph, taps: Collection[int] = (), compute_dtype: np.dtype | None = None) -> None:
        graph = in_steps(graph)
        # Each head needs a place of its own on the tape, which a variable or a repeated output does not have.
        heads: dict[Output, None] = {}
        copy = ops.configure(ops.find("_copy"), {})
        for head in graph.heads:
            is_shared = head.node.operation is None or head in heads
            heads[Output(Node(copy, head.name, {}, [head]), 0) if is_shared else head] = None
        self.graph = Graph(heads)
        if compute_dtype is None:
            compute_dtype = precision.dtype_for(node.operation for node in graph.nodes)
        self.compute_dtype = compute_dtype
        self.only_predicts = False
        slots = {Output(node, 0): at for at, node in enumerate(self.graph.variables)}
        self.stages = [_Stage(part, slots) for part in divide(self.graph, {graph.heads[at].node for at in taps})]
        self.heads = [slots[head] for head in heads]
        self.has_python = any(stage.python for stage in self.stages)
        self.is_open = bool(open_nodes(self.graph))
        self.kernels = functools.lru_cache(maxsize=64)(self._kernels)
        self.moved = functools.lru_cache(maxsize=16)(self._moved)

    def _kernels(self, is_train: bool, specs: tuple[Spec, ...] | None, make: Any = _kernel) -> list[Any]:
        closed = {} if specs is None else close_shapes(self.graph, [item.shape for item in specs])
        return [
            None if stage.python else make(stage.part.stretch(closed), len(stage.inputs), is_train, self.compute_dtype)
            for stage in self.stages
        ]

    def _step(self, at: int, form: tuple[bool, Any], inputs: list[Value], ctx: Context, count: int) -> Step:
        """Check the kernel of a stage against its inputs."""
        try:
            return engine.specialize(self.kernels(*form)[at], inputs, ctx, count)
        except MXNetError:
            pass
        # Equal graphs share a kernel, whose errors name the layers of the first. This one has the right names.
        return engine.specialize(self._kernels(*form, _kernel.__wrapped__)[at], inputs, ctx, count)

    def _unrecorded(
        self,
        at: int,
        form: tuple[bool, Any],
        arrays: Sequence[NDArray],
        inputs: list[Value],
        ctx: Context,
        numbers: Sequence[float],
    ) -> list[Value]:
        if self.only_predicts and not form[0] and self.compute_dtype is None:
            stage, kernel = self.stages[at], self.kernels(*form)[at]
            weights = list(map(arrays.__getitem__, stage.weights))
            if outputs := handover.predict(kernel, stage.parameters, weights, inputs, ctx, numbers):
                return outputs
        return engine.push_step(self._step(at, form, inputs, ctx, len(numbers)), inputs, ctx, numbers)

    def _moved(self, stage: _Stage, varied: tuple[bool, ...] | None) -> tuple[Kernel, list[int], list[int]]:
        """Return the kernel, slots and observations that move a stage's averages.

        MXNet moves them in a layer's backward pass, which it skips where no `varied` variable comes before the layer.
        """
        variables = self.graph.variables
        active = self.graph.nodes if varied is None else downstream(self.graph, itertools.compress(variables, varied))
        chosen = [
            (at, slot, keep)
            for at, (node, slot, keep) in enumerate(stage.averages)
            if node in active and slot is not None and slot < len(variables)
        ]
        kernel = averaging(tuple(keep for _, _, keep in chosen), heavy=True)
        return kernel, [slot for _, slot, _ in chosen], [at for at, _, _ in chosen]

    def draw(self) -> list[Sequence[int]]:
        """Return the random numbers for one run."""
        return [engine.random.draw() if stage.is_random else () for stage in self.stages]

    def run(
        self,
        arrays: Sequence[NDArray],
        parents: Sequence[tape.Output | None] | None,
        ctx: Context,
        is_train: bool,
        draws: Sequence[Sequence[int]],
    ) -> tuple[list[Value], Any, list[Entry | None]]:
        """Run on the variables' arrays, recording if they have `parents`.

        Return the heads' values, their places on the tape if they are recorded, and each stage's entry.
        """
        values = stored_in(arrays)
        nodes = None if parents is None else list(parents)
        form = is_train, tuple([value.spec for value in values]) if self.is_open else None
        entries: list[Entry | None] = []
        for position, (stage, numbers) in enumerate(zip(self.stages, draws)):
            inputs = list(map(values.__getitem__, stage.inputs))
            sources = None if nodes is None else list(map(nodes.__getitem__, stage.inputs))
            if stage.python:
                outputs, entry = _run_python(stage, arrays, inputs, sources, ctx, is_train)
            elif sources is None:
                outputs, entry = self._unrecorded(position, form, arrays, inputs, ctx, numbers), None
            else:
                handover.note_learning(arrays, stage.weights)
                step = self._step(position, form, inputs, ctx, len(numbers))
                outputs, entry = tape.call(step, inputs, sources, ctx, numbers, step.kernel.heavy)
            if tape.state.inspector is not None:
                tape.state.inspector.stage(self, stage.part, form, inputs, numbers, outputs, entry, ctx)
            if len(outputs) > stage.count:
                varied = None if parents is None or ctx.device_type == "gpu" else tuple(map(bool, parents))
                mover, slots, seen = self.moved(stage, varied)
                if slots:
                    observed = [outputs[stage.count + at] for at in seen]
                    observe(entry, mover, [arrays[slot] for slot in slots], observed, ctx)
            values += outputs[: stage.count]
            entries.append(entry)
            if nodes is not None and entry is not None:
                nodes += zip(itertools.repeat(entry), range(stage.count))
        return list(map(values.__getitem__, self.heads)), nodes and list(map(nodes.__getitem__, self.heads)), entries


def _run_python(
    stage: _Stage,
    arrays: Sequence[NDArray],
    values: list[Value],
    parents: Sequence[tape.Output | None] | None,
    ctx: Context,
    is_train: bool,
) -> tuple[list[Value], Entry | None]:
    assert stage.python is not None
    # A variable is passed as a view of the bound array, so that backward sees a label that was written since.
    inputs = [
        arrays[slot]._viewed(value.spec.shape, cls=NDArray)
        if slot < len(arrays) and not value.spec.stype
        else wrap(value, ctx)
        for slot, value in zip(stage.inputs, values)
    ]
    stage.memory["wanted"] = [True] * len(inputs) if parents is None else list(map(bool, parents))
    outputs, backward = call_python(stage.python, inputs, is_train, stage.memory)
    entry = None if parents is None else record_python(inputs, parents, outputs, backward)
    return [array.value for array in outputs], entry
