"""Kernels that compute a pass again, operator by operator, and give only whether each result is finite."""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from .. import engine
from ..base import is_float
from ..engine import Kernel, Step, sparse, tables
from ..graph.evaluation import _apply
from ..graph.lowering import Stretch
from ..ops.core.storage import table_of
from ..tape.derivative import Mask, replay
from ..tape.rows import linearize


def _finite(*arrays: Any) -> jax.Array:
    elements = (sparse.entries_of(array) for array in arrays if array is not None and is_float(array.dtype))
    flags = [jnp.isfinite(array).all() for array in elements]
    return functools.reduce(jnp.logical_and, flags, jnp.array(True))


class _Pass:
    """A stretch's registers, with the random numbers of the real pass."""

    def __init__(
        self, stretch: Stretch, is_train: bool, compute_dtype: np.dtype | None, numbers: Any, arrays: Sequence[Any]
    ) -> None:
        self._stretch, self._is_train, self._compute_dtype = stretch, is_train, compute_dtype
        self._key = engine.random.key_from(numbers) if len(numbers) else None
        self.registers = list(arrays)
        # The registers of each instruction's outputs.
        self.made: list[range] = []
        for at, instruction in enumerate(stretch.instructions):
            results = self.compute(at, [self.registers[source] for source in instruction.inputs])
            self.made.append(range(len(self.registers), len(self.registers) + len(results)))
            self.registers += results

    def compute(self, at: int, inputs: list[Any]) -> list[Any]:
        instruction = self._stretch.instructions[at]
        operation = instruction.operation
        key = jax.random.fold_in(self._key, at) if operation.op.is_random else None  # type: ignore[arg-type]
        results = _apply(operation, inputs, key, self._is_train, instruction.layer, self._compute_dtype)
        return [sparse.tidied(tables.whole(result)) for result in results[: len(operation.output_names)]]

    def pull(self, at: int, varied: Sequence[int], heads: Sequence[Any]) -> Sequence[Any]:
        """Return the gradients of an instruction's inputs at the positions `varied`. A head of None is zero."""
        instruction = self._stretch.instructions[at]
        inputs = [self.registers[source] for source in instruction.inputs]
        table = table_of(instruction.operation, "csr" in map(tables.stype_of, inputs))
        reached = [position for position, head in enumerate(heads) if head is not None]
        _, pull = linearize(
            lambda *arrays: self.compute(at, list(arrays)),
            instruction.layer,
            inputs,
            varied,
            reached,
            [] if table is None else [table],
        )
        return pull([heads[position] for position in reached])


@functools.lru_cache(maxsize=64)
def forward(stretch: Stretch, is_train: bool, compute_dtype: np.dtype | None) -> Kernel:
    """Return the kernel from a stretch's inputs to a flag for each instruction."""

    def probe(numbers: Any, *arrays: Any) -> list[Any]:
        run = _Pass(stretch, is_train, compute_dtype, numbers, arrays)
        return [jnp.stack([_finite(*(run.registers[at] for at in made)) for made in run.made])]

    return Kernel(probe, "detect_anomaly", heavy=True, operations=len(stretch.instructions), takes_sparse=True)


def _row(heads: Sequence[Any], found: dict[int, Any], width: int) -> jax.Array:
    """Return a flag for the gradients that reach an operator, and then one for the gradient of each input."""
    return jnp.stack([_finite(*heads), *(_finite(found.get(position)) for position in range(width))])


@functools.lru_cache(maxsize=64)
def backward(stretch: Stretch, is_train: bool, compute_dtype: np.dtype | None, given: Mask, wanted: Mask) -> Kernel:
    """Return the kernel from a stretch's inputs, and the `given` gradients of its outputs, to a `_row` for each."""

    def probe(numbers: Any, *arrays: Any) -> list[Any]:
        run = _Pass(stretch, is_train, compute_dtype, numbers, arrays[: len(wanted)])
        live = {at for at, is_wanted in enumerate(wanted) if is_wanted}
        for instruction, made in zip(stretch.instructions, run.made):
            if instruction.operation.op.differentiable and not live.isdisjoint(instruction.inputs):
                live.update(made)
        live = {at for at in live if is_float(run.registers[at].dtype)}
        sums = dict(zip((at for at, has in zip(stretch.outputs, given) if has), arrays[len(wanted) :]))
        width, rows = max(1, *(len(instruction.inputs) for instruction in stretch.instructions)), []
        for at, instruction in reversed(list(enumerate(stretch.instructions))):
            heads = [sums.get(register) if register in live else None for register in run.made[at]]
            varied = [position for position, source in enumerate(instruction.inputs) if source in live]
            found = {}
            if varied and any(head is not None for head in heads):
                found = dict(zip(varied, run.pull(at, varied, heads)))
            for position, gradient in found.items():
                source = instruction.inputs[position]
                found[position] = sums[source] = sparse.total([sums[source], gradient]) if source in sums else gradient
            rows.append(_row(heads, found, width))
        return [jnp.stack(rows[::-1])]

    return Kernel(probe, "detect_anomaly", heavy=True, operations=2 * len(stretch.instructions), takes_sparse=True)


@functools.lru_cache(maxsize=1024)
def backward_of_step(step: Step, given: Mask, wanted: Mask) -> Kernel:
    """Like `backward`, for any step, as one operator."""

    def probe(numbers: Any, *arrays: Any) -> list[Any]:
        rest = iter(arrays[len(wanted) :])
        heads = [next(rest) if has else None for has in given]
        return [_row(heads, replay(step, numbers, arrays[: len(wanted)], heads, wanted), len(wanted))[None]]

    return Kernel(probe, "detect_anomaly", heavy=step.kernel.heavy, takes_sparse=True)
