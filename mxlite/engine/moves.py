"""Running a step that only moves elements in NumPy, which gives the same bits and needs no compile.

A program that slices a growing sequence, as a decoder does, makes a thousand such steps and runs each of them once.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from jax.extend.core import Literal

from .devices import tracing
from .kernel import Step, numbers_struct

# Beyond this, the copies to and from NumPy cost too much.
MAX_BYTES = 4 * 2**20


def _slice(x: Any, *, start_indices: Any, limit_indices: Any, strides: Any, **_: Any) -> Any:
    return x[tuple(map(slice, start_indices, limit_indices, strides or [1] * x.ndim))]


def _broadcast(x: Any, *, shape: Any, broadcast_dimensions: Any, **_: Any) -> Any:
    missing = [axis for axis in range(len(shape)) if axis not in broadcast_dimensions]
    return np.broadcast_to(np.expand_dims(x, missing), shape)


def _reshape(x: Any, *, new_sizes: Any, dimensions: Any, **_: Any) -> Any:
    return (x if dimensions is None else x.transpose(dimensions)).reshape(new_sizes)


_MOVES: dict[str, Callable[..., Any]] = {
    "broadcast_in_dim": _broadcast,
    "concatenate": lambda *parts, dimension, **_: np.concatenate(parts, dimension),
    "reshape": _reshape,
    "rev": lambda x, *, dimensions, **_: np.flip(x, dimensions),
    "slice": _slice,
    "split": lambda x, *, sizes, axis, **_: np.split(x, np.cumsum(sizes)[:-1], axis),
    "squeeze": lambda x, *, dimensions, **_: x.squeeze(tuple(dimensions)),
    "stack": lambda *parts, axis, **_: np.stack(parts, axis),
    "transpose": lambda x, *, permutation, **_: x.transpose(permutation),
}


def _literal(item: Any) -> np.ndarray:
    return np.asarray(item.val, item.aval.dtype)


def in_numpy(step: Step) -> Callable[[Sequence[Any]], list[np.ndarray]] | None:
    """Return a function from a step's inputs to new arrays of its outputs, if the step is a small move on a CPU."""
    specs = (*step.inputs, *step.outputs)
    if step.platform != "cpu" or step.count or step.kernel.heavy or any(item.nbytes > MAX_BYTES for item in specs):
        return None
    if any(item.is_bundle for item in specs):
        return None
    with tracing(step.platform):
        jaxpr = step.function.trace(numbers_struct(0), *(item.struct for item in step.inputs)).jaxpr.jaxpr
    if jaxpr.constvars or any(equation.primitive.name not in _MOVES for equation in jaxpr.eqns):
        return None

    def run(inputs: Sequence[Any]) -> list[np.ndarray]:
        known = dict(zip(jaxpr.invars, map(np.asarray, [(), *inputs])))

        def read(item: Any) -> np.ndarray:
            return known[item] if type(item) is not Literal else _literal(item)

        for equation in jaxpr.eqns:
            results = _MOVES[equation.primitive.name](*map(read, equation.invars), **equation.params)
            known.update(zip(equation.outvars, results if equation.primitive.multiple_results else [results]))
        return [np.array(read(item), order="C") for item in jaxpr.outvars]

    return run
