"""Pooling and its gradient, as a few passes over slices."""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...base import Shape
from .elements import masked
from .moves import padder
from .rules import Routine, Site, Work, arithmetic, extreme

Padding = Sequence[tuple[int, int]]


def taps(size: int, dilation: int, count: int, stride: int) -> list[slice]:
    """Return, for each position in a window, what it meets along one axis in `count` windows."""
    return [slice(at * dilation, at * dilation + count * stride, stride) for at in range(size)]


def _folded(ufunc: np.ufunc, parts: Sequence[Any]) -> Any:
    result = parts[0] if len(parts) == 1 else ufunc(parts[0], parts[1])
    for part in parts[2:]:
        ufunc(result, part, out=result)
    return result


def _pool(
    ufunc: np.ufunc,
    site: Site,
    *,
    window_dimensions: Shape,
    window_strides: Shape,
    padding: Padding,
    base_dilation: Shape,
    window_dilation: Shape,
) -> Routine:
    shape, dtype = site.inputs[0]
    padded = padder(shape, [(*pair, gap - 1) for pair, gap in zip(padding, base_dilation)])
    neutral = 0 if ufunc is np.add else extreme(dtype, ufunc is np.minimum)
    axes = enumerate(map(taps, window_dimensions, window_dilation, site.output.shape, window_strides))
    keys = [[(*[slice(None)] * axis, tap) for tap in along] for axis, along in axes]

    def pool(data: Any) -> Any:
        data = padded(data, neutral)
        for along in keys:
            data = _folded(ufunc, [data[key] for key in along])
        return data

    passes = sum(window_dimensions)
    return Routine(pool, Work(passes, passes * site.output.size + site.inputs[0].size, loops=1, convolutions=1))


for _name, _ufunc in {"sum": np.add, "max": np.maximum, "min": np.minimum}.items():
    arithmetic(f"reduce_window_{_name}")(functools.partial(_pool, _ufunc))


@arithmetic("select_and_scatter_add")
def _to_winners(
    site: Site, *, select_prim: Any, window_dimensions: Shape, window_strides: Shape, padding: Padding
) -> Routine:
    """Give each window's gradient to the first of its largest elements, or of its smallest."""
    (shape, dtype), ufunc = site.output, np.maximum if select_prim.name == "ge" else np.minimum
    padded = padder(shape, [(*pair, 0) for pair in padding])
    keys = list(
        itertools.product(*map(taps, window_dimensions, [1] * len(shape), site.inputs[0].shape, window_strides))
    )
    inside = tuple(slice(low, low + size) for (low, _), size in zip(padding, shape))

    def to_winners(head: Any, data: Any) -> Any:
        data = padded(data, extreme(dtype, ufunc is np.minimum))
        best, total = _folded(ufunc, [data[key] for key in keys]), np.zeros_like(data)
        unclaimed, share = np.ones_like(best, bool), np.empty_like(best)
        share[...] = head
        for key in keys:
            wins = (data[key] == best) & unclaimed
            unclaimed ^= wins
            total[key] += masked(share, wins)
        return total[inside]

    passes = 5 * math.prod(window_dimensions)
    return Routine(to_winners, Work(passes, passes * site.inputs[0].size, loops=1, convolutions=1))
