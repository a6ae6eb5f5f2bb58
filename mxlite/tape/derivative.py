"""The two ways to differentiate a step: run it again in backward, or split it and keep its residuals."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp

from ..base import is_float
from ..engine import Step

Mask = tuple[bool, ...]


def _linearize(
    step: Step, numbers: Any, arrays: Sequence[Any], inputs: Sequence[int], outputs: Sequence[int]
) -> tuple[Sequence[Any], Callable[..., Sequence[Any]]]:
    """Return a step's results, and the function from the gradients of `outputs` to those of `inputs`."""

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
    _, pull = _linearize(step, numbers, arrays, inputs, outputs)
    return dict(zip(inputs, pull([heads[at] for at in outputs])))


class Split:
    """A step as a forward half, whose last output is the bundle of its residuals, and a backward half.

    Residuals that are plain inputs stay out of the bundle, and backward takes them from the inputs that it is given.
    """

    _tree: Any

    def __init__(self, step: Step, mask: Mask) -> None:
        self.step = step
        self.inputs = [at for at, wanted in enumerate(mask) if wanted and is_float(step.inputs[at].dtype)]
        self.outputs = [at for at, item in enumerate(step.outputs) if is_float(item.dtype)]
        kernel = dataclasses.replace(step.kernel, function=self._forward, donates=(), transient=(len(step.outputs),))
        self.forward = Step(kernel, step.platform, step.count, *step.inputs)
        # The inputs that the backward half reads.
        self.kept = sorted({source for source in self._sources if source is not None})

    def _forward(self, numbers: Any, *arrays: Any) -> list[Any]:
        results, pull = _linearize(self.step, numbers, arrays, self.inputs, self.outputs)
        leaves, self._tree = jax.tree.flatten(pull)
        position = {id(array): at for at, array in enumerate(arrays)}
        self._sources = [position.get(id(item)) for item in leaves]
        return [*results, tuple(item for item, source in zip(leaves, self._sources) if source is None)]

    def backward(self, arrays: Sequence[Any], heads: Sequence[Any]) -> dict[int, Any]:
        """Return input gradients by position. `arrays` are the kept inputs and then the bundle."""
        kept, bundle = dict(zip(self.kept, arrays)), iter(arrays[-1])
        pull = self._tree.unflatten([next(bundle) if source is None else kept[source] for source in self._sources])
        specs = self.step.outputs
        filled = [jnp.zeros_like(specs[at].struct) if heads[at] is None else heads[at] for at in self.outputs]
        return dict(zip(self.inputs, pull(filled)))


split_for = functools.lru_cache(maxsize=512)(Split)
