"""Two-dimensional convolution and its gradients, each by the formula that suits its shapes.

Filters have the shape (height, width, channels in a group, outputs).
"""

import functools
import itertools
import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..core.attributes import Shape
from . import winograd
from .products import few_rows_product, has_few_rows
from .reductions import channel_sums
from .thresholds import COPY_COST, FEW_WINDOWS, MAX_PRODUCTS, MAX_TERMS, WINOGRAD_CHANNELS, WINOGRAD_TILES
from .windows import Grid, Phases, contiguous, padded, slices, taps, total


def convolve(data: Array, filters: Array, grid: Grid) -> Array:
    """Correlate a map with filters. Unless the pass is differentiated, each output sees its own window alone."""
    tile = _winograd_tile(data.shape, filters.shape, grid)
    return _in_tiles(data, filters, grid, tile, data.shape) if tile else _convolve(data, filters, grid)


@functools.partial(jax.custom_vjp, nondiff_argnums=(2, 3, 4))
def _in_tiles(data: Array, filters: Array, grid: Grid, tile: int, shape: Shape) -> Array:
    # JAX runs this body only if nothing differentiates it, and otherwise the pair below.
    return _forward(data, filters, grid)


_in_tiles.defvjp(winograd.forward, winograd.gradients)


def _winograd_tile(data: Shape, filters: Shape, grid: Grid) -> int | None:
    if (grid.kernel, grid.stride, grid.dilate) != ((3, 3), (1, 1), (1, 1)) or filters[2] != data[3]:
        return None
    counts = grid.counts(data)
    for tile, channels in WINOGRAD_CHANNELS.items():
        tiles = data[0] * math.prod(-(-count // tile) for count in counts)
        if min(filters[2:]) >= channels and tiles >= WINOGRAD_TILES and min(counts) >= tile:
            return tile
    return None


def _is_depthwise(data: Shape, filters: Shape) -> bool:
    return filters[2:] == (1, data[3]) and math.prod(filters[:2]) <= MAX_TERMS


def _is_one_product(data: Shape, filters: Shape, grid: Grid) -> bool:
    is_few = data[0] * math.prod(grid.counts(data)) <= FEW_WINDOWS
    return filters[2] == data[3] and (grid.kernel == (1, 1) or is_few)


def _plain(data: Array, filters: Array, grid: Grid) -> Array:
    numbers, groups = ("NHWC", "HWIO", "NHWC"), data.shape[3] // filters.shape[2]
    return lax.conv_general_dilated(data, filters, grid.stride, grid.padding, None, grid.dilate, numbers, groups)


def _windows(data: Array, grid: Grid) -> Array:
    """Return the matrix with a row for each window."""
    data, channels, counts = padded(data, grid.padding), data.shape[3], grid.counts(data.shape)
    if grid.kernel == (1, 1):
        return slices(data, grid)[0].reshape(-1, channels)
    rows, columns = (
        np.add.outer(step * np.arange(count), gap * np.arange(size))
        for count, step, size, gap in zip(counts, grid.stride, grid.kernel, grid.dilate)
    )
    places = (rows[:, None, :, None] * data.shape[2] + columns[:, None]).astype("int32").reshape(-1, 1)
    pixels = lax.optimization_barrier(data).reshape(len(data), -1, channels)
    numbers = lax.GatherDimensionNumbers((0, 2), (1,), (1,))
    windows = lax.gather(pixels, places, numbers, (len(data), 1, channels), mode="promise_in_bounds")
    return windows.reshape(-1, math.prod(grid.kernel) * channels)


def _product(left: Array, right: Array) -> Array:
    if has_few_rows(left, right):
        return few_rows_product(left, contiguous(right.T))
    # The barriers keep the work on either side out of the matrix library, which is slow at it.
    return lax.optimization_barrier(lax.optimization_barrier(left) @ right)


@functools.partial(jax.jit, static_argnums=2)
def _forward(data: Array, filters: Array, grid: Grid) -> Array:
    channels, matrix = data.shape[3], filters.reshape(-1, filters.shape[3])
    if _is_depthwise(data.shape, filters.shape):
        return total(map(jnp.multiply, taps(data, grid), contiguous(matrix)))
    if filters.shape[2] == channels <= 4 and len(matrix) <= MAX_TERMS:
        # Images come with their channels first, so each of these few is a plane of its own.
        seen = itertools.chain(*zip(*(taps(data[..., at : at + 1], grid) for at in range(channels))))
        return lax.optimization_barrier(total(map(jnp.multiply, seen, contiguous(matrix))))
    if _is_one_product(data.shape, filters.shape, grid):
        return _product(_windows(data, grid), matrix).reshape(len(data), *grid.counts(data.shape), -1)
    return _plain(data, filters, grid)


@functools.partial(jax.jit, static_argnums=(2, 3))
def _data_gradient(head: Array, filters: Array, grid: Grid, data: Shape) -> Array:
    is_depthwise = _is_depthwise(data, filters.shape)
    if grid.dilate != (1, 1) or (filters.shape[2] != data[3] and not is_depthwise):
        return jax.linear_transpose(lambda data: _plain(data, filters, grid), jnp.zeros(data, head.dtype))(head)[0]
    phases = Phases(grid, data)
    if is_depthwise:
        return phases.spread(jnp.multiply, contiguous(filters[:, :, 0]), head)
    # A convolution with a stride of 1 gives all the elements of a block, as its channels.
    reverse = phases.arranged(filters)
    reverse = reverse.reshape(*reverse.shape[:2], -1, head.shape[3]).swapaxes(2, 3)
    by_taps = _prefers_products_by_tap(head.shape, reverse.shape, phases.grid)
    blocks = (_products_by_tap if by_taps else convolve)(head, reverse, phases.grid)
    return phases.joined(blocks.reshape(*blocks.shape[:3], *grid.stride, -1).swapaxes(2, 3))


def _prefers_products_by_tap(data: Shape, filters: Shape, grid: Grid) -> bool:
    """It copies an element for each output instead of each input, and multiplies no padding."""
    pixels, windows = math.prod(data[:3]), data[0] * math.prod(grid.counts(data))
    count, inputs, outputs = math.prod(grid.kernel), *filters[2:]
    is_cheaper = pixels * outputs * (inputs + 2 * COPY_COST) < windows * inputs * (outputs + COPY_COST)
    return count > 1 and is_cheaper and pixels * count * outputs <= MAX_PRODUCTS


def _products_by_tap(data: Array, filters: Array, grid: Grid) -> Array:
    """Correlate with a stride of 1: multiply each pixel by every tap, then shift and add, one axis at a time."""
    output = _product(data.reshape(-1, data.shape[3]), jnp.moveaxis(filters, 2, 0).reshape(data.shape[3], -1))
    output = output.reshape(*data.shape[:3], -1)
    for axis, (size, (low, high)) in enumerate(zip(grid.kernel, grid.padding)):
        margins = [[(low - at, high - size + 1 + at) if i == axis else (0, 0) for i in range(2)] for at in range(size)]
        output = lax.optimization_barrier(total(map(padded, jnp.split(output, size, 3), margins)))
    return output


@functools.partial(jax.jit, static_argnums=(2, 3))
def _filter_gradient(data: Array, head: Array, grid: Grid, filters: Shape) -> Array:
    if _is_depthwise(data.shape, filters):
        head = lax.optimization_barrier(head)
        return jnp.stack([channel_sums(seen * head) for seen in taps(data, grid)]).reshape(filters)
    if _is_one_product(data.shape, filters, grid):
        windows, rows = lax.optimization_barrier((_windows(data, grid), head.reshape(-1, filters[3])))
        return (windows.T @ rows).reshape(filters)
    # XLA transposes both, and would otherwise compute them again on the way, reading with strides.
    data, head = lax.optimization_barrier((data, head))
    return jax.linear_transpose(lambda filters: _plain(data, filters, grid), jnp.zeros(filters, head.dtype))(head)[0]


def _gradients(grid: Grid, residuals: tuple[Array, Array], head: Array) -> tuple[Array, Array]:
    data, filters = residuals
    return _data_gradient(head, filters, grid, data.shape), _filter_gradient(data, head, grid, filters.shape)


_convolve = jax.custom_vjp(_forward, nondiff_argnums=(2,))
_convolve.defvjp(lambda data, filters, grid: (_convolve(data, filters, grid), (data, filters)), _gradients)


@functools.partial(jax.custom_vjp, nondiff_argnums=(2, 3))
def deconvolve(data: Array, filters: Array, grid: Grid, shape: Shape) -> Array:
    """Apply the transpose of the convolution that takes a map of this `shape`."""
    is_grouped = filters.shape[2] != shape[3] and not _is_depthwise(shape, filters.shape)
    if is_grouped or grid.dilate != (1, 1) or not any(size % step for size, step in zip(grid.kernel, grid.stride)):
        return _data_gradient(data, filters, grid, shape)
    # Filling the filters up to whole strides would carry a NaN beyond its window. So each place in a block of one
    # stride gets a convolution with the taps that it has.
    phases, blocks = Phases(grid, shape), []
    for row, column in itertools.product(*map(range, grid.stride)):
        own = filters[row :: grid.stride[0], column :: grid.stride[1]][::-1, ::-1]
        own = own if own.shape[2] != shape[3] else own.swapaxes(2, 3)
        missing = [far - size for far, size in zip(phases.grid.kernel, own.shape)]
        margins = tuple((low - count, high) for (low, high), count in zip(phases.grid.padding, missing))
        empty = jnp.zeros((len(data), *phases.grid.counts(data.shape), shape[3]), data.dtype)
        blocks.append(_forward(data, own, Grid(own.shape[:2], (1, 1), margins)) if own.size else empty)
    joined = jnp.stack(blocks, 3)
    return phases.joined(joined.reshape(*joined.shape[:3], *grid.stride, -1).swapaxes(2, 3))


def _reverse_gradients(grid: Grid, shape: Shape, residuals: tuple[Array, Array], head: Array) -> tuple[Array, Array]:
    data, filters = residuals
    return convolve(head, filters, grid), _filter_gradient(head, data, grid, filters.shape)


deconvolve.defvjp(lambda data, filters, *rest: (deconvolve(data, filters, *rest), (data, filters)), _reverse_gradients)
