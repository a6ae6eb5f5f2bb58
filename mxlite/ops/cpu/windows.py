"""Sliding windows as slices: from a map to what each tap of a kernel sees, and back."""

import itertools
from collections.abc import Callable, Iterable
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..core.attributes import Shape


class Grid(NamedTuple):
    """Where the windows lie. Each field has an entry for the height and one for the width."""

    kernel: Shape
    stride: Shape
    padding: tuple[tuple[int, int], ...]
    dilate: Shape = (1, 1)

    @property
    def spans(self) -> Shape:
        """The height and width that a dilated window covers."""
        return tuple(step * (size - 1) + 1 for size, step in zip(self.kernel, self.dilate))

    def counts(self, data: Shape) -> Shape:
        """Return the number of windows down and across a map of this shape."""
        axes = zip(data[1:3], self.padding, self.spans, self.stride)
        return tuple((size + sum(margins) - span) // step + 1 for size, margins, span, step in axes)


def contiguous(weights: Array) -> Array:
    """Have XLA store an array in row-major order. It would otherwise read a transposed one in place, with strides."""
    return lax.optimization_barrier(weights.ravel()).reshape(weights.shape)


def padded(data: Array, padding: Iterable[tuple[int, int]], fill: float = 0) -> Array:
    """Pad the height and width, or crop them by negative amounts."""
    config = [(0, 0, 0), *((low, high, 0) for low, high in padding), (0, 0, 0)]
    return lax.pad(data, jnp.asarray(fill, data.dtype), config) if any(map(any, config)) else data


def taps(data: Array, grid: Grid, fill: float = 0) -> list[Array]:
    """Return, for each position in the kernel, row by row, the elements that it meets."""
    # Without the barrier, each slice would get its own copy of the work that led to it.
    return slices(lax.optimization_barrier(padded(data, grid.padding, fill)), grid)


def slices(data: Array, grid: Grid) -> list[Array]:
    """Like `taps`, for a map that has its padding already."""
    counts = grid._replace(padding=((0, 0), (0, 0))).counts(data.shape)
    found = []
    for position in itertools.product(*map(range, grid.kernel)):
        starts = [at * step for at, step in zip(position, grid.dilate)]
        stops = [start + (count - 1) * step + 1 for start, count, step in zip(starts, counts, grid.stride)]
        found.append(lax.slice(data, (0, *starts, 0), (len(data), *stops, data.shape[3]), (1, *grid.stride, 1)))
    return found


def total(terms: Iterable[Array]) -> Array:
    """Add in four chains, which a processor works on at the same time."""
    terms = list(terms)
    chains = [sum(terms[first + 4 :: 4], terms[first]) for first in range(min(4, len(terms)))]
    return sum(chains[1:], chains[0])


class Phases:
    """The reverse view of undilated windows: the padded map as blocks of one stride, and the windows over each block.

    Attributes:
        grid: The windows, over the map of outputs, that hold the outputs which each block affects.
    """

    def __init__(self, grid: Grid, data: Shape) -> None:
        self._forward, self._data = grid, data
        reach = tuple(-(-size // step) for size, step in zip(grid.kernel, grid.stride))
        padding = []
        for size, (low, _), step, count, far in zip(data[1:3], grid.padding, grid.stride, grid.counts(data), reach):
            padding.append((far - 1 - low // step, -(-(low + size) // step) - count))
        self.grid = Grid(reach, (1, 1), tuple(padding))

    def arranged(self, kernel: Array | np.ndarray, fill: float = 0) -> Array:
        """Turn (height, width, ...) by tap into (*grid.kernel, *stride, ...): by window, then by place in the block."""
        (down, across), stride = self.grid.kernel, self._forward.stride
        extra = [(0, down * stride[0] - kernel.shape[0]), (0, across * stride[1] - kernel.shape[1])]
        whole = jnp.pad(kernel, extra + [(0, 0)] * (kernel.ndim - 2), constant_values=fill)
        return whole.reshape(down, stride[0], across, stride[1], *kernel.shape[2:]).swapaxes(1, 2)[::-1, ::-1]

    def joined(self, blocks: Array) -> Array:
        """Turn (batch, blocks down, stride, blocks across, stride, channels) into the map."""
        grid, (batch, height, width, channels) = self._forward, self._data
        top, left = (low % step for (low, _), step in zip(grid.padding, grid.stride))
        whole = blocks.reshape(batch, blocks.shape[1] * blocks.shape[2], -1, channels)
        return whole[:, top : top + height, left : left + width]

    def spread(self, term: Callable[..., Array], kernel: Array | np.ndarray, *outputs: Array, fill: float = 0) -> Array:
        """Give each element of the map the sum of `term(kernel's entry, *outputs)` over the windows that hold it."""
        entries = self.arranged(kernel, fill)
        entries = entries.reshape(-1, 1, 1, entries.shape[2], 1, *entries.shape[3:])
        seen = [taps(output, self.grid) for output in outputs]
        terms = (term(entry, *(lax.expand_dims(a, (2, 4)) for a in parts)) for entry, *parts in zip(entries, *seen))
        return self.joined(total(terms))
