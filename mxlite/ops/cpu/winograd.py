"""3 x 3 convolutions with a stride of 1, by Winograd's minimal filtering.

For a tile of `m` x `m` outputs, `y = A [(G w G') * (B x B')] A'` takes (m + 2)² products in place of 9m². The gradients
are the transposes of the same stages. Transformed maps have the shape (entries of a tile, tiles, channels).

The transforms mix all the elements of a tile, so a NaN or a huge value reaches outputs whose windows do not hold it.
"""

import functools
import math
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..core.attributes import Shape
from .reductions import sums
from .thresholds import NARROW
from .windows import Grid, contiguous, padded, total

# Where the polynomials are evaluated, besides infinity. These round less than whole numbers do.
_POINTS = {2: (0, 1, -1), 4: (0, 0.625, -0.625, 1.5, -1.5)}


@functools.cache
def _matrices(tile: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return A, G and B."""

    def evaluation(terms: int) -> np.ndarray:
        return np.vstack([np.vander(_POINTS[tile], terms, increasing=True), np.eye(terms)[-1]])

    return evaluation(tile).T, evaluation(3), np.linalg.inv(evaluation(tile + 2)).T


def _mixed(matrix: np.ndarray, parts: Sequence[Array], axis: int) -> Array:
    """Multiply the stack of `parts` by a matrix, whose rows make a new `axis`."""
    shape = [-1 if i == axis else 1 for i in range(parts[0].ndim + 1)]
    columns = matrix.T.astype(parts[0].dtype)
    terms = [column.reshape(shape) * lax.expand_dims(part, (axis,)) for column, part in zip(columns, parts)]
    return sum(terms[1:], terms[0])


def _cut(data: Array, matrix: np.ndarray, tile: int) -> Array:
    """Cut a map into tiles, which overlap if the matrix is wider than `tile`, and apply it along both axes."""
    size = matrix.shape[1]
    for axis, new in ((1, 0), (3, 1)):
        data = lax.optimization_barrier(data)
        last = data.shape[axis] - size + 1
        data = _mixed(matrix, [lax.slice_in_dim(data, at, at + last, tile, axis) for at in range(size)], new)
    return lax.optimization_barrier(data.reshape(len(matrix) ** 2, -1, data.shape[-1]))


def _joined(entries: Array, matrix: np.ndarray, tile: int, tiles: Shape) -> Array:
    """The transpose of `_cut`, for (batch, down, across) tiles."""
    size = len(matrix)
    data = lax.optimization_barrier(entries).reshape(size, size, *tiles, -1)
    for source, axis in ((1, 3), (0, 1)):
        parts = jnp.unstack(lax.optimization_barrier(data), axis=source)
        weights = matrix.T[:tile]
        if matrix.shape[1] > tile:
            # The rest of each tile reaches into the next.
            rest = np.pad(matrix.T[tile:], [(0, 2 * tile - size), (0, 0)])
            reaching = np.flatnonzero(abs(rest).max(0) > 1e-12)
            weights = np.hstack([weights, rest[:, reaching]])
            parts = (*(_moved(part, axis, 0) for part in parts), *(_moved(parts[at], axis, 1) for at in reaching))
        data = _mixed(weights, parts, axis + 1)
        data = data.reshape(*data.shape[:axis], -1, *data.shape[axis + 2 :])
    return data


def _moved(part: Array, axis: int, shift: int) -> Array:
    return jnp.pad(part, [(shift, 1 - shift) if i == axis else (0, 0) for i in range(part.ndim)])


def _on_filters(matrix: np.ndarray, filters: Array) -> Array:
    both = np.kron(matrix, matrix).astype(filters.dtype)
    return (both @ filters.reshape(both.shape[1], -1)).reshape(-1, *filters.shape[-2:])


def _product(entries: Array, filters: Array) -> Array:
    channels = entries.shape[2]
    if channels > NARROW:
        # Older versions of XLA spread a batch of products over the cores only if an operation follows it.
        return -(entries @ contiguous(-filters))
    filters = contiguous(filters)
    return total(entries[..., at : at + 1] * filters[:, at : at + 1] for at in range(channels))


def _inner_product(entries: Array, heads: Array) -> Array:
    """Sum over the tiles the outer products of their channels."""
    count, tiles, channels = entries.shape
    chunk = math.gcd(tiles, NARROW)
    if channels > NARROW or chunk < NARROW // 2:
        return jnp.einsum("etc,etf->ecf", entries, heads)
    left, right = entries.reshape(count, -1, chunk, channels, 1), heads.reshape(count, -1, chunk, 1, heads.shape[2])
    return sums(lax.optimization_barrier(total(left[:, :, at] * right[:, :, at] for at in range(chunk))), 1)[:, 0]


def _tiles(data: Shape, grid: Grid, tile: int) -> Shape:
    return data[0], *(-(-count // tile) for count in grid.counts(data))


@functools.partial(jax.jit, static_argnums=(2, 3, 4))
def forward(data: Array, filters: Array, grid: Grid, tile: int, shape: Shape) -> tuple[Array, tuple[Array, Array]]:
    """Correlate with filters of shape (3, 3, channels, outputs) in tiles of 2 or 4, and return residuals too."""
    back, lift, spread = _matrices(tile)
    height, width = counts = grid.counts(shape)
    padding = [(low, high + -count % tile) for (low, high), count in zip(grid.padding, counts)]
    entries, filters = _cut(padded(data, padding), spread, tile), _on_filters(lift, filters)
    output = _joined(_product(entries, filters), back.T, tile, _tiles(shape, grid, tile))
    return output[:, :height, :width], (entries, filters)


@functools.partial(jax.jit, static_argnums=(0, 1, 2))
def gradients(grid: Grid, tile: int, shape: Shape, residuals: tuple[Array, Array], head: Array) -> tuple[Array, Array]:
    """Return the gradients of data of this `shape` and of the filters."""
    (back, lift, spread), (entries, filters) = _matrices(tile), residuals
    heads = _cut(padded(head, [(0, -count % tile) for count in head.shape[1:3]]), back.T, tile)
    whole = _joined(_product(heads, filters.swapaxes(1, 2)), spread, tile, _tiles(shape, grid, tile))
    margins = [(-low, size + low - full) for (low, _), size, full in zip(grid.padding, shape[1:], whole.shape[1:])]
    to_filters = _on_filters(lift.T, _inner_product(entries, heads))
    return padded(whole, margins), to_filters.reshape(3, 3, *filters.shape[1:])
