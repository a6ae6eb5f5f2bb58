"""The kernel that applies one rule to many parameters."""

import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array, lax

from ..base import FLOAT32
from ..engine import Kernel, sparse
from ..engine.target import on_cpu
from ..ops import update_rules
from ..ops.core.rounding import normal
from ..ops.update_rules import Rule

# How a hyper-parameter reaches the kernel. None, True and False stand for themselves, and are compiled in.
SHARED, EACH = "shared", "each"

Kinds = tuple[tuple[str, Any], ...]


class Holding(NamedTuple):
    """One parameter's arrays, in order: its weight, its float32 master copy if any, and its states."""

    master: bool
    states: int
    # The gradient is row_sparse, and only its rows change.
    lazy: bool


def flatten(hyper: Mapping[str, Any], chosen: slice) -> tuple[Kinds, list[float]]:
    """Divide hyper-parameters into what shapes the kernel and the numbers that travel with each call.

    A list holds one number for each parameter, of which the `chosen` are taken.
    """
    kinds: list[tuple[str, Any]] = []
    numbers: list[float] = []
    for name, value in hyper.items():
        if value is None or value is True or value is False:
            kinds.append((name, value))
        elif type(value) is list:
            kinds.append((name, EACH))
            numbers += map(float, value[chosen])
        else:
            kinds.append((name, SHARED))
            numbers.append(normal(float(value), FLOAT32))
    return tuple(kinds), numbers


def _unflatten(kinds: Kinds, numbers: Array, count: int) -> tuple[dict[str, Array], dict[str, Array]]:
    """Return the hyper-parameters that `count` parameters share, and those that are a vector with an entry for each."""
    shared, each, at = {}, {}, 0
    for name, kind in kinds:
        if kind == EACH:
            each[name], at = numbers[at : at + count], at + count
        elif kind == SHARED:
            shared[name], at = numbers[at], at + 1
    return shared, each


@functools.lru_cache(maxsize=512)
def update_kernel(name: str, rule: Rule, kinds: Kinds, holdings: tuple[tuple[Any, ...], ...], heavy: bool) -> Kernel:
    """Return the kernel from every parameter's arrays, followed by the gradients, to the new arrays."""
    parameters = [Holding(*holding) for holding in holdings]
    written = sum(1 + holding.master + holding.states for holding in parameters)
    fixed = {name: kind for name, kind in kinds if kind not in (SHARED, EACH)}

    # With jit, parameters of one shape share a trace.
    @functools.partial(jax.jit, static_argnums=0)
    def update_one(holding: Holding, position: Array, numbers: Any, old: Sequence[Array], grad: Any) -> Sequence[Array]:
        shared, each = numbers
        # Hidden from XLA, the position leaves parameters of one shape with the same code, which it compiles once.
        index = lax.optimization_barrier(position)
        own = {name: lax.dynamic_index_in_dim(vector, index, keepdims=False) for name, vector in each.items()}

        def step(grad: Array, *old: Array) -> Sequence[Array]:
            weight, *states = old[holding.master :]
            new = update_rules.run(rule, fixed | shared | own, weight, grad, states)
            return (new[0].astype(old[0].dtype), *new) if holding.master else new

        if holding.lazy:
            if grad.shape != old[0].shape or any(len(array) != len(old[0]) for array in old):
                raise ValueError("the gradient and the states must have the weight's rows")
            return sparse.update_rows(step, grad, old)
        new = step(sparse.dense(grad, name), *old)
        return lax.optimization_barrier(new) if on_cpu() else new

    def update(numbers: Array, *arrays: Array) -> list[Array]:
        results: list[Array] = []
        hyper = _unflatten(kinds, numbers, len(parameters))
        for position, (holding, grad) in enumerate(zip(parameters, arrays[written:])):
            old = arrays[len(results) : len(results) + 1 + holding.master + holding.states]
            results += update_one(holding, np.uint32(position), hyper, old, grad)
        return results

    def update_anywhere(numbers: Array, *arrays: Array) -> list[Array]:
        arrays = (*map(sparse.dense, arrays[:written]), *arrays[written:])
        if not on_cpu() or any(isinstance(array, sparse.Sparse) for array in arrays):
            return update(numbers, *arrays)
        # XLA vectorizes only the last axis, which is short in a filter. The barrier also makes the update wait for
        # the whole backward pass: XLA copies a weight that it overwrites while that may still read it.
        rows = [array.reshape(len(array), math.prod(array.shape[1:])) if array.ndim > 2 else array for array in arrays]
        results = update(numbers, *lax.optimization_barrier(rows))
        return [result.reshape(array.shape) for result, array in zip(results, arrays)]

    donates = tuple((at, at) for at in range(written))
    return Kernel(update_anywhere, name, heavy=heavy, donates=donates, operations=len(parameters), takes_sparse=True)
