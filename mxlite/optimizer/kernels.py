"""The kernel that applies one rule to many parameters."""

import functools
import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..engine import Kernel
from ..ops import update_rules
from ..ops.update_rules import Rule
from ..target import on_cpu

# How a hyper-parameter reaches the kernel. None, True and False stand for themselves, and are compiled in.
SHARED, EACH = "shared", "each"

Kinds = tuple[tuple[str, Any], ...]


class Layout(NamedTuple):
    """One parameter's arrays, in order: its weight, its float32 master copy if any, and its states."""

    master: bool
    states: int
    # Only rows with a gradient change, as MXNet has it for a row_sparse gradient.
    lazy: bool


def flatten(hyper: Mapping[str, Any]) -> tuple[Kinds, list[float]]:
    """Divide hyper-parameters into what shapes the kernel and the numbers that travel with each call.

    A list holds one number for each parameter.
    """
    kinds: list[tuple[str, Any]] = []
    numbers: list[float] = []
    for name, value in hyper.items():
        if value is None or value is True or value is False:
            kinds.append((name, value))
        elif type(value) is list:
            kinds.append((name, EACH))
            numbers += map(float, value)
        else:
            kinds.append((name, SHARED))
            numbers.append(float(value))
    return tuple(kinds), numbers


def _unflatten(kinds: Kinds, numbers: Array, count: int) -> Iterator[dict[str, Any]]:
    """Yield the hyper-parameters of each of `count` parameters."""
    common, starts, at = {}, {}, 0
    for name, kind in kinds:
        if kind == EACH:
            starts[name], at = at, at + count
        elif kind == SHARED:
            common[name], at = numbers[at], at + 1
        else:
            common[name] = kind
    vectors = {name: numbers[start : start + count] for name, start in starts.items()}
    for position in range(count):
        # Hidden from XLA, the position leaves parameters of one shape with the same code, which it compiles once.
        index = lax.optimization_barrier(np.uint32(position))
        yield common | {name: lax.dynamic_index_in_dim(own, index, keepdims=False) for name, own in vectors.items()}


@functools.lru_cache(maxsize=512)
def update_kernel(name: str, rule: Rule, kinds: Kinds, layouts: tuple[tuple[Any, ...], ...], heavy: bool) -> Kernel:
    """Return the kernel from every parameter's arrays, followed by the gradients, to the new arrays."""
    parameters = [Layout(*layout) for layout in layouts]
    written = sum(1 + layout.master + layout.states for layout in parameters)

    def update(numbers: Array, *arrays: Array) -> list[Array]:
        results: list[Array] = []
        for layout, hyper, grad in zip(parameters, _unflatten(kinds, numbers, len(parameters)), arrays[written:]):
            old = arrays[len(results) : len(results) + 1 + layout.master + layout.states]
            weight, *states = old[layout.master :]
            new = update_rules.run(rule, hyper, weight, grad, states)
            if layout.master:
                new = (new[0].astype(old[0].dtype), *new)
            if layout.lazy:
                touched = jnp.any(grad != 0, axis=tuple(range(1, grad.ndim)), keepdims=True)
                new = tuple(jnp.where(touched, after, before) for after, before in zip(new, old))
            results += new
        return results

    def update_anywhere(numbers: Array, *arrays: Array) -> list[Array]:
        if not on_cpu():
            return update(numbers, *arrays)
        # XLA vectorizes only the last axis, which is short in a filter. The first barrier also makes the update wait
        # for the whole backward pass: XLA copies a weight that it overwrites while that may still read it.
        rows = [array.reshape(len(array), math.prod(array.shape[1:])) if array.ndim > 2 else array for array in arrays]
        results = lax.optimization_barrier(update(numbers, *lax.optimization_barrier(rows)))
        return [result.reshape(array.shape) for result, array in zip(results, arrays)]

    donates = tuple((at, at) for at in range(written))
    return Kernel(update_anywhere, name, heavy=heavy, donates=donates, operations=len(parameters))
