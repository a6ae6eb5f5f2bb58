"""A jaxpr as a list of NumPy calls on registers."""

import contextlib
import operator
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from ..equations import Equation, Equations
from ..host.threads import on_one_thread
from ..value import owns_memory
from .random import in_numpy
from .rules import RULES, VIEW, Function, Routine, Site, Type, Work, as_routine

Registers = list[Any]
# From a primitive that has no rule, and JAX's types of its inputs, to a function that computes it.
Fallback = Callable[[Equation, list[Any]], Function]

# From this many elements on, an array is freed after its last use, or takes the result. Smaller ones cost no less so.
_LARGE = 4096
# The matrix library shares out products from the first number of multiplications on. Up to the second, about a
# millisecond's work, that gains little, and costs many times as much whenever its threads must wait for a core.
_BRIEF_PRODUCTS = 2**18, 2**25


class _Underflow(threading.local):
    def __init__(self) -> None:
        self.reports: list[Any] = []


_underflow = _Underflow()


class Code:
    """What a jaxpr computes, ready to be run inside `Code.running()`."""

    def __init__(self, jaxpr: Any, fallback: Fallback) -> None:
        whole = Equations(jaxpr)
        types = list(map(Type.of, whole.types))
        self._inputs, self._outputs = len(whole.inputs), whole.outputs
        self._registers: Registers = [None] * len(types)
        self._lines: list[tuple[Callable[[Registers], None], list[int]]] = []
        equations, read = whole.leading_to(whole.outputs)
        for item in read.keys() & whole.constants.keys():
            self._registers[item] = in_numpy(whole.constants[item]).astype(types[item].dtype, copy=False)
        last = {item: equation for equation in equations for item in equation.inputs} | dict.fromkeys(whole.outputs)
        works = []
        for equation in equations:
            inputs, outputs = [types[item] for item in equation.inputs], [types[item] for item in equation.outputs]
            reader = last.get(equation.outputs[0])
            order = reader.parameters.get("permutation") if reader else None
            routine = _by_rule(equation, Site(inputs, outputs, lambda inner: Code(inner, fallback), order))
            routine = routine or Routine(fallback(equation, [whole.types[item] for item in equation.inputs]))
            work = routine.work or Work(1, max(item.size for item in inputs + outputs), loops=1)
            if work.elements <= _LARGE and all(self._registers[item] is not None for item in equation.inputs):
                with self.running():
                    _line(routine, equation, [], [])(self._registers)
                continue
            if _BRIEF_PRODUCTS[0] <= work.products < _BRIEF_PRODUCTS[1]:
                routine = routine._replace(function=on_one_thread(routine.function))
            dead = [item for item in equation.inputs if last[item] is equation and types[item].size >= _LARGE]
            sources = [equation.inputs[at] for at in routine.overwrites]
            heirs = [at for at, item in zip(routine.overwrites, sources) if item in dead and types[item] == outputs[0]]
            self._lines.append((_line(routine, equation, dead, heirs), equation.outputs))
            works.append(work)
        self.work = Work.total(works or [VIEW])

    @staticmethod
    @contextlib.contextmanager
    def running() -> Iterator[None]:
        """Silence NumPy's warnings of overflow and NaN, and have it report underflow."""
        with np.errstate(all="ignore", under="call", call=lambda *report: _underflow.reports.append(report)):
            yield

    def __call__(self, arrays: list[Any]) -> list[Any]:
        """Return the outputs. The list is emptied, so that an array which nothing else holds can be overwritten."""
        registers, underflows = self._registers.copy(), _underflow.reports
        registers[: self._inputs] = arrays
        arrays.clear()
        for line, outputs in self._lines:
            line(registers)
            if underflows:
                for item in outputs:
                    registers[item] = _without_denormals(registers[item])
                underflows.clear()
        return list(map(registers.__getitem__, self._outputs))


def _by_rule(equation: Equation, site: Site) -> Routine | None:
    """Return None if there is no rule, or if this version of JAX has given the primitive parameters that it lacks."""
    try:
        return as_routine(RULES[equation.primitive.name](site, **equation.parameters))
    except (KeyError, TypeError, NotImplementedError):
        return None


def _without_denormals(array: Any) -> Any:
    """XLA has zero in their place, so a logarithm or quotient that was finite here would cease to be when compiled."""
    return array * (abs(array) >= np.finfo(array.dtype).tiny) if array.dtype in (np.float32, np.float64) else array


def _line(routine: Routine, equation: Equation, dead: list[int], heirs: list[int]) -> Callable[[Registers], None]:
    """Return the call of a function on registers. It clears the `dead` ones, and may overwrite one of `heirs`."""
    function, sources, targets = routine.function, equation.inputs, equation.outputs
    target, has_several = targets[0], equation.primitive.multiple_results

    def unary(registers: Registers) -> None:
        registers[target] = function(registers[first])

    def binary(registers: Registers) -> None:
        registers[target] = function(registers[first], registers[second])

    def general(registers: Registers) -> None:
        arrays = list(map(registers.__getitem__, sources))
        for item in dead:
            registers[item] = None
        if has_several:
            for item, result in zip(targets, function(*arrays), strict=True):
                registers[item] = result
        elif heirs and (at := _free_among(arrays, heirs)) is not None:
            registers[target] = function(*arrays, out=arrays[at])
        else:
            registers[target] = function(*arrays)

    if dead or has_several or len(sources) not in (1, 2):
        return general
    first, second = sources[0], sources[-1]
    return unary if len(sources) == 1 else binary


def _free_among(arrays: list[Any], positions: Sequence[int]) -> int | None:
    """Return the position of an array that may be overwritten, and has the memory order that a new result would."""
    if len({array.strides for array in arrays if array.shape == arrays[positions[0]].shape and all(array.strides)}) > 1:
        return None
    return next((at for at in positions if owns_memory(operator.getitem, arrays, at)), None)
