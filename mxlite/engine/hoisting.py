"""Doing a kernel's work on its weights alone, such as reordering filters, once for as long as the weights stay."""

import functools
import weakref
from collections.abc import Container, Sequence
from typing import Any

import numpy as np
from jax.extend import core

from ..context import Context
from .devices import tracing
from .kernel import Kernel, Step, numbers_struct
from .queue import flush, push_step, specialize
from .value import Value, spec_of

# A result this much larger than its sources is a broadcast, which is cheaper to repeat than to keep.
_MAX_GROWTH = 8


class _Hoisted:
    """A step as two: `early` reads the inputs `sources`, and `late` reads the inputs `rest` and early's outputs."""

    def __init__(self, step: Step, fixed: tuple[int, ...]) -> None:
        with tracing(step.platform):
            whole = step.function.trace(numbers_struct(step.count), *(item.struct for item in step.inputs)).jaxpr
        numbers, *inputs = whole.jaxpr.invars
        hoistable = _derived(whole.jaxpr, {inputs[at] for at in fixed})
        late, read_late = _needed(whole.jaxpr.eqns, whole.jaxpr.outvars, hoistable)
        handed = [var for var in read_late if var in hoistable]
        early, read_early = _needed(whole.jaxpr.eqns, handed, set())
        self.sources = [at for at, var in enumerate(inputs) if var in read_early]
        self.rest = [at for at, var in enumerate(inputs) if var in read_late]
        self.early: Step | None = None
        if handed:
            first = _part(whole, [inputs[at] for at in self.sources], handed, early, read_early)
            self.early = _early_step(step.kernel, step.platform, _Text(first))
            arguments = [numbers, *(inputs[at] for at in self.rest), *handed]
            second = core.jaxpr_as_fun(_part(whole, arguments, whole.jaxpr.outvars, late, read_late))
            kernel = Kernel(second, step.kernel.name, step.kernel.heavy, operations=step.kernel.operations)
            specs = [*(step.inputs[at] for at in self.rest), *self.early.outputs]
            self.late = Step(kernel, step.platform, step.count, *specs)


def _variables(atoms: Sequence[Any]) -> list[Any]:
    return [atom for atom in atoms if not isinstance(atom, core.Literal)]


def _derived(jaxpr: Any, fixed: set[Any]) -> set[Any]:
    """Return the variables that are computed from some of `fixed`, and from nothing else that varies."""
    constant = set(jaxpr.constvars)
    known = constant | fixed
    for equation in jaxpr.eqns:
        sources = _variables(equation.invars)
        if constant.issuperset(sources):
            constant.update(equation.outvars)
            known.update(equation.outvars)
        elif known.issuperset(sources):
            size, room = (sum(var.aval.size for var in group) for group in (equation.outvars, sources))
            # A weak type would be lost on the way out of a step.
            if size <= _MAX_GROWTH * room and not any(var.aval.weak_type for var in equation.outvars):
                known.update(equation.outvars)
    return known - constant - fixed


def _needed(equations: Sequence[Any], outputs: Sequence[Any], given: set[Any]) -> tuple[list[Any], dict[Any, None]]:
    """Return the equations that compute `outputs` when `given` need no computing, and all the variables involved."""
    found, read = [], dict.fromkeys(_variables(outputs))
    for equation in reversed(equations):
        if any(var in read and var not in given for var in equation.outvars):
            found.append(equation)
            read.update(dict.fromkeys(_variables(equation.invars)))
    return found[::-1], read


def _part(whole: Any, inputs: list[Any], outputs: list[Any], equations: list[Any], read: Container[Any]) -> Any:
    constants = {var: value for var, value in zip(whole.jaxpr.constvars, whole.consts) if var in read}
    jaxpr = whole.jaxpr.replace(constvars=list(constants), invars=inputs, outvars=outputs, eqns=equations)
    return core.ClosedJaxpr(jaxpr, list(constants.values()))


class _Text:
    """A jaxpr that compares by its contents, so that the steps for all shapes of the data can share one early step."""

    def __init__(self, jaxpr: Any) -> None:
        self.jaxpr = jaxpr
        self.key = str(jaxpr), *(np.asarray(value).tobytes() for value in jaxpr.consts)

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Text) and self.key == other.key


@functools.lru_cache(maxsize=256)
def _early_step(kernel: Kernel, platform: str, text: _Text) -> Step:
    function = core.jaxpr_as_fun(text.jaxpr)
    prepare = Kernel(lambda numbers, *arrays: function(*arrays), f"weights of {kernel.name}")
    return Step(prepare, platform, 0, *map(spec_of, text.jaxpr.in_avals))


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
    key = parts.early, *map(id, sources)
    found = _results.get(key)
    if found is None:
        forget = functools.partial(_results.pop, key)
        found = _results[key] = push_step(parts.early, sources, ctx), [weakref.ref(item, forget) for item in sources]
        if kernel.heavy:
            flush()
    return push_step(parts.late, [*(inputs[at] for at in parts.rest), *found[0]], ctx, numbers)
