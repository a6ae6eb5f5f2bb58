"""The two ways to differentiate a step: run it again in backward, or split it and keep its residuals."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax

from ..base import is_float
from ..engine import Step, policy, sparse, target
from . import rows

Mask = tuple[bool, ...]


def _linearize(
    step: Step,
    numbers: Any,
    arrays: Sequence[Any],
    inputs: Sequence[int],
    outputs: Sequence[int],
    computed: Sequence[int] = (),
) -> tuple[Sequence[Any], Callable[..., Sequence[Any]]]:
    """Return a step's results, and the function from the gradients of `outputs` to those of `inputs`."""
    if not step.is_plain:
        return rows.linearize(
            functools.partial(step.body, numbers), step.kernel.name, arrays, inputs, outputs, step.tables, computed
        )

    def function(*varied: Any) -> tuple[list[Any], Sequence[Any]]:
        changes = dict(zip(inputs, varied))
        results = step.function(numbers, *(changes.get(at, array) for at, array in enumerate(arrays)))
        return [results[at] for at in outputs], results

    _, pull, results = jax.vjp(function, *(arrays[at] for at in inputs), has_aux=True)
    return results, pull


def replay(step: Step, numbers: Any, arrays: Sequence[Any], heads: Sequence[Any], mask: Mask) -> dict[int, Any]:
    """Return the gradients of the inputs in `mask`, by position. A head of None is a zero."""
    inputs = [at for at, wanted in enumerate(mask) if wanted and is_float(step.inputs[at].dtype)]
    outputs = [at for at, head in enumerate(heads) if head is not None and is_float(step.outputs[at].dtype)]
    if not inputs or not outputs:
        return {}
    pull = _replaying(step, tuple(inputs), tuple(outputs))
    return dict(zip(inputs, pull(numbers, arrays, [heads[at] for at in outputs])))


@functools.lru_cache(maxsize=policy.HEAVY_STEPS_KEPT)
def _replaying(step: Step, inputs: tuple[int, ...], outputs: tuple[int, ...]) -> Callable[..., Sequence[Any]]:
    """The function keeps its trace, so that a new tape of familiar steps differentiates nothing anew."""
    return jax.jit(lambda numbers, arrays, heads: _linearize(step, numbers, arrays, inputs, outputs)[1](heads))


class Split:
    """A step as a forward half, whose last output is the bundle of its residuals, and a backward half.

    Residuals that are plain inputs stay out of the bundle, and backward takes them from the inputs that it is given.
    Each target's formulas have residuals of their own, and the first to be traced decides which inputs those are.
    """

    def __init__(self, step: Step, mask: Mask, computed: tuple[int, ...]) -> None:
        self.step, self._computed = step, computed
        self.inputs, self.outputs = step.inputs, step.outputs
        self._varied = [at for at, wanted in enumerate(mask) if wanted and is_float(step.inputs[at].dtype)]
        self._floats = [at for at, item in enumerate(step.outputs) if is_float(item.dtype)]
        # For each target, the structure of the pullback, and the input that each of its leaves is, if any.
        self._pullbacks: dict[str | None, tuple[Any, list[int | None]]] = {}
        # The inputs that the backward half reads.
        self.kept: Sequence[int] = range(len(step.inputs))
        kernel = dataclasses.replace(step.kernel, function=self._forward, donates=(), takes_sparse=True, tables=None)
        self.forward = Step(kernel, step.target, step.count, *step.inputs)
        self.kept = sorted({source for source in self._pullbacks[step.target][1] if source is not None})

    def _forward(self, numbers: Any, *arrays: Any) -> list[Any]:
        results, pull = _linearize(self.step, numbers, arrays, self._varied, self._floats, self._computed)
        leaves, tree = jax.tree.flatten(pull)
        position = {id(arrays[at]): at for at in self.kept}
        sources = [position.get(id(item)) for item in leaves]
        self._pullbacks[target.current()] = tree, sources
        return [*results, {target.current(): tuple(item for item, source in zip(leaves, sources) if source is None)}]

    def backward(self, arrays: Sequence[Any], heads: Sequence[Any]) -> dict[int, Any]:
        """Return input gradients by position. `arrays` are the kept inputs and then the bundle."""
        ((origin, residuals),) = arrays[-1].items()
        (tree, sources), kept, rest = self._pullbacks[origin], dict(zip(self.kept, arrays)), iter(residuals)
        pull = tree.unflatten([next(rest) if source is None else kept[source] for source in sources])
        filled = [sparse.zeros(self.outputs[at]) if heads[at] is None else heads[at] for at in self._floats]
        return dict(zip(self._varied, pull(filled)))


_light_split = functools.lru_cache(maxsize=policy.LIGHT_STEPS_KEPT)(Split)
_heavy_split = functools.lru_cache(maxsize=policy.HEAVY_STEPS_KEPT)(Split)


def split_for(step: Step, mask: Mask, computed: tuple[int, ...] = ()) -> Split:
    """Return a step's halves for the gradients of the inputs in `mask`, from a cache.

    `computed` are those among them that are sparse results of other calls.
    """
    return (_heavy_split if step.kernel.heavy else _light_split)(step, mask, computed)
