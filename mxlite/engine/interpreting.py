"""The first tier: running a stage's calls one by one in the interpreter."""

from typing import Any

import jax
import numpy as np

from . import policy
from .compile.primitives import compiled_primitive
from .interpreter import Code, Work, in_numpy
from .kernel import Step
from .schedule import Stage
from .sparse import Sparse
from .value import Failure


def interpret(stage: Stage, data: list[Any], numbers: list[float]) -> Work:
    """Fill a stage's slots in `data`, clearing those that are no longer needed, and return the work that this took."""
    works: list[Work] = []
    with Code.running():
        for (step, _, first, inputs, outputs), dead in zip(stage.calls, stage.last_uses):
            arrays = [np.array(numbers[first : first + step.count], np.float64), *map(data.__getitem__, inputs)]
            for slot in dead:
                data[slot] = None
            try:
                with jax.profiler.TraceAnnotation(step.kernel.name, span_of="interpreted"):
                    results = _call(step, arrays, works)
            except Exception as error:
                results = [Failure(f"Running {step.kernel.name} failed: {error}")] * len(outputs)
            for slot in outputs:
                data[slot] = None if slot in dead else results[0]
                del results[0]
    return Work.total(works)


def interpret_step(step: Step, arrays: list[Any]) -> list[Any]:
    """Return a step's results for its numbers and inputs, at once and outside any queue."""
    with Code.running():
        return _call(step, list(arrays), [])


def _call(step: Step, arrays: list[Any], works: list[Work]) -> list[Any]:
    """Return a step's results. The list of its numbers and inputs is emptied."""
    origins: tuple[str, ...] = ()
    if set(map(type, arrays)) != {np.ndarray}:
        if spoiled := [item for item in arrays if isinstance(item, Failure)]:
            return spoiled[:1] * len(step.outputs)
        origins = tuple(origin for item in arrays if isinstance(item, dict) for origin in item)
        arrays[:] = map(in_numpy, jax.tree.leaves(arrays))
    target = policy.settings.interpreter_target
    if (key := (target, *origins)) not in step.codes:
        traced = step.trace(target, origins)
        step.codes[key] = Code(traced.lojax.jaxpr, compiled_primitive), traced.out_tree
    code, tree = step.codes[key]
    works.append(code.work)
    return [item if isinstance(item, dict) else _compacted(item) for item in tree.unflatten(code(arrays))]


def _compacted(item: Any) -> Any:
    return jax.tree.map(_compact, item) if type(item) is Sparse else _compact(item)


def _compact(array: Any) -> np.ndarray:
    """Return a result in row-major order, and without a hold on a larger array or on a buffer that JAX may donate."""
    base = array.base
    is_whole = base is None or (type(base) is np.ndarray and base.flags.owndata and base.nbytes == array.nbytes)
    return array if is_whole and type(array) is np.ndarray and array.flags.c_contiguous else np.array(array, order="C")
