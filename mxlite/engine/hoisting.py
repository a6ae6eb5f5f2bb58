"""Doing a kernel's work on its weights alone, such as reordering filters, once for as long as the weights stay."""

import functools
import math
import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
from jax import lax

from ..base import FLOAT32, Shape
from . import policy
from .devices import Device
from .equations import Equations, Excerpt
from .kernel import Kernel, Step
from .value import Value, spec

# A result this much larger than its sources is a broadcast, which is cheaper to repeat than to keep.
_MAX_GROWTH = 8
_SHORT = 4096


# The outputs of early steps, by step and inputs. An entry goes when one of its inputs does.
_results: dict[tuple[Any, ...], tuple[list[Any], list[Any]]] = {}


@dataclass(frozen=True)
class Hoisted:
    """A step as two: `early` reads the inputs `sources`, and `late` reads the inputs `rest` and early's outputs."""

    early: Step
    sources: list[int]
    rest: list[int]
    remainder: Excerpt
    # The shapes of the short vectors that travel as early's last output.
    packed: list[Shape]

    def late(self, numbers: Any, arrays: Sequence[Any], prepared: Sequence[Any]) -> list[Any]:
        """Trace the rest of the step."""
        if self.packed:
            vectors = lax.split(prepared[-1], list(map(math.prod, self.packed)))
            prepared = [*prepared[:-1], *map(jnp.reshape, vectors, self.packed)]
        return self.remainder(numbers, *(arrays[at] for at in self.rest), *prepared)

    def results(
        self, device: Device, early: Any, registers: Sequence[int], inputs: list[Any], values: list[Value]
    ) -> list[Any]:
        """Return early's outputs. Its executable runs if the step's `registers` among a program's inputs are new."""
        places = [registers[at] for at in self.sources]
        sources = list(map(values.__getitem__, places))
        key = self.early, device, *map(id, sources)
        if (found := _results.get(key)) is None:
            forget = functools.partial(_results.pop, key)
            outputs = early([inputs[at] for at in places], None, sources)[: len(self.early.outputs)]
            found = _results[key] = outputs, [weakref.ref(item, forget) for item in sources]
        return found[0]


def hoisted(step: Step, fixed: tuple[int, ...]) -> Hoisted | None:
    """Divide a step for a CPU, if it does any work on the inputs at the positions `fixed` alone."""
    whole = Equations(step.trace("cpu").jaxpr)
    numbers, *inputs = whole.inputs
    constant = {inputs[at] for at in fixed}
    hoistable = _derived(whole, constant)
    read_late = whole.leading_to(whole.outputs, hoistable)[1]
    if hoistable.isdisjoint(read_late):
        return None
    # Each argument of a program costs microseconds, so short vectors travel as one.
    short = [item for item in read_late if item in hoistable or item in constant]
    short = [item for item in short if whole.types[item].size <= _SHORT and whole.types[item].dtype == FLOAT32]
    long = [item for item in read_late if item in hoistable and item not in short]
    read_early = whole.leading_to(long + short, ())[1]
    sources = [at for at, item in enumerate(inputs) if item in read_early]
    rest = [at for at, item in enumerate(inputs) if item in read_late and item not in short]
    early = _early_step(step.kernel.name, Excerpt(whole, [inputs[at] for at in sources], long + short), len(long))
    remainder = Excerpt(whole, [numbers, *(inputs[at] for at in rest), *long, *short], whole.outputs)
    return Hoisted(early, sources, rest, remainder, [whole.types[item].shape for item in short])


def _derived(whole: Equations, fixed: set[int]) -> set[int]:
    """Return the values that are computed from some of `fixed`, and from nothing else that varies."""
    constant = set(whole.constants)
    known = constant | fixed
    for equation in whole.equations:
        if constant.issuperset(equation.inputs):
            constant.update(equation.outputs)
            known.update(equation.outputs)
        elif known.issuperset(equation.inputs):
            made, read = ([whole.types[item] for item in group] for group in (equation.outputs, equation.inputs))
            is_small = sum(item.size for item in made) <= _MAX_GROWTH * sum(item.size for item in read)
            # A weak type would be lost on the way out of a step.
            if is_small and not any(item.weak_type for item in made):
                known.update(equation.outputs)
    return known - constant - fixed


@functools.lru_cache(maxsize=policy.HEAVY_STEPS_KEPT)
def _early_step(name: str, excerpt: Excerpt, count: int) -> Step:
    """Equal excerpts share a step, and so its results: a network keeps one copy for all shapes of its data."""

    def early(numbers: Any, *arrays: Any) -> list[Any]:
        results = excerpt(*arrays)
        short = lax.optimization_barrier([result.ravel() for result in results[count:]])
        return [*results[:count], *([jnp.concatenate(short)] if short else [])]

    return Step(Kernel(early, f"weights of {name}"), "cpu", 0, *(spec(x.shape, x.dtype) for x in excerpt.input_types))
