"""Doing a kernel's work on its weights alone, such as reordering filters, once for as long as the weights stay."""

import functools
import math
import weakref
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
from jax import lax

from ..base import FLOAT32, Shape
from .devices import Context
from .equations import Equations, Excerpt
from .kernel import Kernel, Step
from .queue import flush, push_step, specialize
from .value import Value, spec_of

# A result this much larger than its sources is a broadcast, which is cheaper to repeat than to keep.
_MAX_GROWTH = 8
_SHORT = 4096


class _Hoisted:
    """A step as two: `early` reads the inputs `sources`, and `late` reads the inputs `rest` and early's outputs."""

    def __init__(self, step: Step, fixed: tuple[int, ...]) -> None:
        whole = Equations(step)
        numbers, *inputs = whole.inputs
        constant = {inputs[at] for at in fixed}
        hoistable = _derived(whole, constant)
        read_late = whole.leading_to(whole.outputs, hoistable)[1]
        # Each argument of a program costs microseconds, so short vectors travel as one.
        short = [item for item in read_late if item in hoistable or item in constant]
        short = [item for item in short if whole.types[item].size <= _SHORT and whole.types[item].dtype == FLOAT32]
        long = [item for item in read_late if item in hoistable and item not in short]
        handed = long + short if hoistable.intersection(read_late) else []
        read_early = whole.leading_to(handed, ())[1]
        self.sources = [at for at, item in enumerate(inputs) if item in read_early]
        self.rest = [at for at, item in enumerate(inputs) if item in read_late and item not in handed]
        self.early: Step | None = None
        if handed:
            first = Excerpt(whole, [inputs[at] for at in self.sources], handed)
            self.early = _early_step(step.kernel.name, step.platform, first, len(long))
            second = Excerpt(whole, [numbers, *(inputs[at] for at in self.rest), *handed], whole.outputs)
            shapes = [whole.types[item].shape for item in short]
            late = (lambda *arrays: second(*arrays[:-1], *_unpacked(arrays[-1], shapes))) if short else second
            kernel = Kernel(late, step.kernel.name, step.kernel.heavy, operations=step.kernel.operations)
            specs = [*(step.inputs[at] for at in self.rest), *self.early.outputs]
            self.late = Step(kernel, step.platform, step.count, *specs)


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


@functools.lru_cache(maxsize=256)
def _early_step(name: str, platform: str, excerpt: Excerpt, count: int) -> Step:
    """Equal excerpts share a step, and so its results: a network keeps one copy for all shapes of its data."""

    def early(numbers: Any, *arrays: Any) -> list[Any]:
        results = excerpt(*arrays)
        short = lax.optimization_barrier([result.ravel() for result in results[count:]])
        return [*results[:count], *([jnp.concatenate(short)] if short else [])]

    return Step(Kernel(early, f"weights of {name}"), platform, 0, *map(spec_of, excerpt.input_types))


def _unpacked(vector: Any, shapes: list[Shape]) -> list[Any]:
    return list(map(jnp.reshape, lax.split(vector, list(map(math.prod, shapes))), shapes))


_hoisted = functools.lru_cache(maxsize=512)(_Hoisted)
# The outputs of early steps, by step and inputs. An entry goes when one of its inputs does.
_results: dict[tuple[Any, ...], tuple[list[Value], list[Any]]] = {}


def push_hoisted(
    kernel: Kernel, inputs: Sequence[Value], fixed: tuple[int, ...], ctx: Context, numbers: Sequence[float] = ()
) -> list[Value]:
    """Like `push`, for a call whose inputs at the positions `fixed` will probably be the same next time."""
    step = specialize(kernel, inputs, ctx, len(numbers))
    parts = _hoisted(step, fixed) if fixed and step.platform == "cpu" else None
    if parts is None or parts.early is None:
        return push_step(step, inputs, ctx, numbers)
    sources = [inputs[at] for at in parts.sources]
    key = parts.early, ctx.label, *map(id, sources)
    found = _results.get(key)
    if found is None:
        forget = functools.partial(_results.pop, key)
        found = _results[key] = push_step(parts.early, sources, ctx), [weakref.ref(item, forget) for item in sources]
        if kernel.heavy:
            flush()
    return push_step(parts.late, [*(inputs[at] for at in parts.rest), *found[0]], ctx, numbers)
