"""Primitives that only rearrange elements. Most give views."""

import itertools
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...base import Shape
from .rules import VIEW, Function, Routine, Site, Work, rule


@rule("copy", "stop_gradient")
def _same(site: Site) -> Routine:
    return Routine(lambda data: data, VIEW)


@rule("optimization_barrier")
def _barrier(site: Site) -> Routine:
    return Routine(lambda *arrays: arrays, VIEW)


@rule("reshape", "squeeze")
def _reshape(site: Site, *, dimensions: Shape | None, new_sizes: Shape | None = None, **_: Any) -> Routine:
    shape = site.output.shape
    if new_sizes is None or dimensions is None:
        return Routine(operator.methodcaller("reshape", shape), VIEW)
    return Routine(lambda data: data.transpose(dimensions).reshape(shape), VIEW)


@rule("transpose")
def _transpose(site: Site, *, permutation: Shape) -> Routine:
    return Routine(operator.methodcaller("transpose", permutation), VIEW)


@rule("rev")
def _reverse(site: Site, *, dimensions: Shape) -> Routine:
    key = tuple(slice(None, None, -1 if axis in dimensions else 1) for axis in range(len(site.output.shape)))
    return Routine(operator.itemgetter(key), VIEW)


@rule("broadcast_in_dim")
def _broadcast(site: Site, *, broadcast_dimensions: Shape, **_: Any) -> Routine:
    shape, sizes = site.output.shape, dict(zip(broadcast_dimensions, site.inputs[0].shape))
    spread = tuple(sizes.get(axis, 1) for axis in range(len(shape)))
    if spread == shape:
        return Routine(operator.methodcaller("reshape", shape), VIEW)
    return Routine(lambda data: np.broadcast_to(data.reshape(spread), shape), VIEW)


@rule("empty", "empty2")
def _empty(site: Site, **_: Any) -> Routine:
    return Routine(lambda: np.broadcast_to(np.zeros((), site.output.dtype), site.output.shape), VIEW)


@rule("iota")
def _iota(site: Site, *, dimension: int, **_: Any) -> Routine:
    shape, dtype = site.output
    spread = [-1 if axis == dimension else 1 for axis in range(len(shape))]
    work = Work(1, shape[dimension], loops=1)
    return Routine(lambda: np.broadcast_to(np.arange(shape[dimension]).astype(dtype).reshape(spread), shape), work)


@rule("slice")
def _slice(site: Site, *, start_indices: Shape, limit_indices: Shape, strides: Shape | None) -> Routine:
    key = tuple(map(slice, start_indices, limit_indices, strides or itertools.repeat(1)))
    return Routine(operator.itemgetter(key), VIEW)


# The compiler writes code for each part of an array that is divided or joined.
def _parts(axis: int, keys: Sequence[int | slice]) -> Routine:
    whole = [(*[slice(None)] * axis, key) for key in keys]
    return Routine(lambda data: [data[key] for key in whole], Work(calls=1 + len(keys) // 8, loops=2 * len(keys)))


@rule("split")
def _split(site: Site, *, sizes: Shape, axis: int) -> Routine:
    return _parts(axis, [slice(*pair) for pair in itertools.pairwise(itertools.accumulate(sizes, initial=0))])


@rule("unstack")
def _unstack(site: Site, *, axis: int) -> Routine:
    return _parts(axis, range(len(site.outputs)))


def _joining(site: Site, function: Function) -> Routine:
    return Routine(function, Work(1 + len(site.inputs) // 8, site.output.size, loops=len(site.inputs)))


@rule("concatenate")
def _concatenate(site: Site, *, dimension: int) -> Routine:
    return _joining(site, lambda *parts: np.concatenate(parts, dimension))


@rule("stack")
def _stack(site: Site, *, axis: int) -> Routine:
    key = (*[slice(None)] * axis, None)
    return _joining(site, lambda *parts: np.concatenate([part[key] for part in parts], axis))


@rule("tile")
def _tile(site: Site, *, reps: Shape) -> Function:
    return lambda data: np.tile(data, reps)


def padder(shape: Shape, margins: Sequence[Sequence[int]], order: Any = "K") -> Function:
    """Return the function `(data, fill)` that gives each axis its margins: before, after, and between the elements.

    A negative margin crops. By default the result has the memory order of the data.
    """
    sizes, inside, kept = [], [], []
    for size, (low, high, gap) in zip(shape, margins):
        span = max((size - 1) * (gap + 1) + 1, 0)
        sizes.append(max(low, 0) + span + max(high, 0))
        inside.append(slice(max(low, 0), max(low, 0) + span, gap + 1))
        kept.append(slice(max(-low, 0), high if high < 0 else None))
    target, result = tuple(inside), tuple(kept)

    def crop(data: Any, fill: Any) -> Any:
        return np.asarray(data, order=order)[result]

    def pad(data: Any, fill: Any) -> Any:
        whole = np.empty_like(data, order=order, shape=sizes)
        whole.fill(fill)
        whole[target] = data
        return whole[result]

    return crop if tuple(sizes) == shape else pad


@rule("pad")
def _pad(site: Site, *, padding_config: Sequence[Sequence[int]]) -> Function:
    return padder(site.inputs[0].shape, padding_config)
