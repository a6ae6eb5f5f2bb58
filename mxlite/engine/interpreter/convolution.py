"""Convolution and its gradients, as matrix products. An output depends on the elements of its window alone.

Maps are worked on as (channels, ..., batch). Copies of windows are then long runs even of a small map, and one product
serves the whole batch. Results are views in that memory order, which NumPy keeps through the layers between.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...base import Shape
from .moves import padder
from .rules import Function, Routine, Site, Work, arithmetic, inverse

# A piece of the matrix of windows should stay in the caches, but be wide enough to repay reading the filters.
_PIECE_ELEMENTS = 2**19
_PIECE_COLUMNS = 512


class _Grid(NamedTuple):
    """The sizes of the data, of the kernel and of the output along the spatial axes, and how the windows lie."""

    data: Shape
    kernel: Shape
    output: Shape
    strides: Shape
    dilation: Shape
    # Before, after and between the elements of the data.
    margins: list[tuple[int, int, int]]

    def padder(self, channels: int, batch: int) -> Function:
        return padder((channels, *self.data, batch), [(0, 0, 0), *self.margins, (0, 0, 0)], "C")


def _pieces(rows: int, height: int, width: int) -> Iterator[tuple[slice, slice]]:
    """Divide the first spatial axis. Yield a part of it, and its columns in a matrix with `width` for each step."""
    step = max(_PIECE_ELEMENTS // max(rows * width, 1), -(-_PIECE_COLUMNS // width))
    for start in range(0, height, step):
        yield slice(start, start + step), slice(start * width, (start + step) * width)


def _windows(data: Any, groups: int, inner: Sequence[Shape], outer: Sequence[Shape]) -> Iterator[tuple[slice, Any]]:
    """Yield pieces of the matrices with a row for each channel and `inner` offset, and a column for each `outer` one.

    Both are given as their counts and their steps along each axis.
    """
    data, rank = np.ascontiguousarray(data), len(inner[0])
    steps = [step * stride for _, steps in (inner, outer) for step, stride in zip(steps, data.strides[1:])]
    shape = (len(data), *inner[0], *outer[0], data.shape[-1])
    windows = np.ndarray(shape, data.dtype, data, 0, (data.strides[0], *steps, data.itemsize))
    rows = math.prod(shape[: rank + 1])
    for part, columns in _pieces(rows, outer[0][0], math.prod(shape[rank + 2 :])):
        yield columns, windows[(*[slice(None)] * (rank + 1), part)].reshape(groups, rows // groups, -1)


def _gathering(grid: _Grid, channels: int, batch: int, groups: int) -> Function:
    """Multiply the filters with a copy of each window."""
    padded = grid.padder(channels, batch)

    def convolve(data: Any, filters: Any) -> Any:
        matrices = filters.reshape(groups, len(filters) // groups, -1)
        output = np.empty((*matrices.shape[:2], math.prod(grid.output) * batch), data.dtype)
        pieces = _windows(padded(data, 0), groups, (grid.kernel, grid.dilation), (grid.output, grid.strides))
        for columns, windows in pieces:
            np.matmul(matrices, windows, out=output[..., columns])
        return output.reshape(len(filters), *grid.output, batch)

    return convolve


def _spreading(grid: _Grid, channels: int, batch: int, groups: int) -> Function:
    """Multiply each element with every tap, and add the products where they belong. It multiplies no padding."""
    gaps = [gap + 1 for _, _, gap in grid.margins]
    spans = [(size - 1) * step for size, step in zip(grid.kernel, grid.dilation)]
    whole = [(size - 1) * gap + 1 + span for size, gap, span in zip(grid.data, gaps, spans)]
    margins = [(low - span, high - span, 0) for (low, high, _), span in zip(grid.margins, spans)]
    offsets = list(itertools.product(*(range(span, -1, -step) for span, step in zip(spans, grid.dilation))))
    width = math.prod(grid.data[1:]) * batch

    def convolve(data: Any, filters: Any) -> Any:
        count = len(filters)
        matrices = filters.reshape(groups, count // groups, channels // groups, -1).swapaxes(2, 3)
        matrices, data = matrices.reshape(groups, -1, channels // groups), data.reshape(groups, channels // groups, -1)
        total = np.zeros((count, *whole, batch), data.dtype)
        for part, columns in _pieces(count * len(offsets), grid.data[0], width):
            products = (matrices @ data[..., columns]).reshape(count, len(offsets), -1, *grid.data[1:], batch)
            below, sizes = total[:, part.start * gaps[0] :], products.shape[2:]
            for tap, starts in enumerate(offsets):
                places = [slice(start, start + size * gap, gap) for start, size, gap in zip(starts, sizes, gaps)]
                below[:, *places] += products[:, tap]
        return padder(total.shape, [(0, 0, 0), *margins, (0, 0, 0)])(total, 0)

    return convolve


def _summing(grid: _Grid, channels: int, batch: int, groups: int) -> Function:
    """The gradient of filters, whose kernel is a whole map and whose sum runs over the batch."""
    padded = grid.padder(channels, batch)

    def convolve(data: Any, heads: Any) -> Any:
        matrices = heads.reshape(groups, len(heads) // groups, -1)
        pieces = _windows(padded(data, 0), groups, (grid.output, grid.strides), (grid.kernel, grid.dilation))
        total: Any = sum(windows @ matrices[..., columns].mT for columns, windows in pieces)
        return np.reshape(total.mT, (len(heads), channels // groups, *grid.output))

    return convolve


@arithmetic("conv_general_dilated")
def _convolution(
    site: Site,
    *,
    window_strides: Shape,
    padding: Sequence[tuple[int, int]],
    lhs_dilation: Shape,
    rhs_dilation: Shape,
    dimension_numbers: Any,
    feature_group_count: int,
    batch_group_count: int,
    **_: Any,
) -> Routine:
    (lhs, rhs), (shape, dtype) = site.inputs, site.output
    if not (lhs.size and rhs.size and site.output.size):
        return Routine(lambda data, filters: np.zeros(shape, dtype))
    (batch, feature, *axes), (outputs, inputs, *kernel_axes), (out_batch, out_feature, *out_axes) = dimension_numbers
    sizes = ((lhs.shape, axes), (rhs.shape, kernel_axes), (shape, out_axes))
    data, kernel, output = (tuple(whole[axis] for axis in spatial) for whole, spatial in sizes)
    margins = [(low, high, gap - 1) for (low, high), gap in zip(padding, lhs_dilation)]
    grid = _Grid(data, kernel, output, window_strides, rhs_dilation, margins)

    # JAX writes the gradient of filters as a convolution in which the batch and the channels have changed places.
    if batch > feature and feature_group_count == 1:
        copied, rows = output, (batch, *axes, feature)
        orders = rows, (outputs, *kernel_axes, inputs), (out_feature, out_batch, *out_axes)
        formula = _summing(grid, lhs.shape[batch], lhs.shape[feature], batch_group_count)
    else:
        spreads = max(window_strides) == 1 and math.prod(output) > math.prod(data)
        copied, rows = kernel, (feature, *axes, batch)
        orders = rows, (outputs, inputs, *kernel_axes), (out_feature, *out_axes, out_batch)
        counts = lhs.shape[feature] * batch_group_count, shape[out_batch], feature_group_count * batch_group_count
        formula = (_spreading if spreads else _gathering)(grid, *counts)
        if batch_group_count > 1:
            formula = _with_batch_groups(formula, batch_group_count)
    back = inverse(orders[2])

    def convolve(*arrays: Any) -> Any:
        data, filters = (array.astype(dtype, copy=False).transpose(order) for array, order in zip(arrays, orders))
        return formula(data, filters).transpose(back)

    products = site.output.size * rhs.size // rhs.shape[outputs] // math.prod(lhs_dilation)
    elements = lhs.size * (1 + math.prod(copied) // math.prod(window_strides)) + site.output.size
    return Routine(convolve, Work(20, elements, products, loops=1, convolutions=1))


def _with_batch_groups(formula: Function, count: int) -> Function:
    """Treat the groups of the batch as groups of channels."""

    def convolve(data: Any, filters: Any) -> Any:
        groups = np.moveaxis(data.reshape(*data.shape[:-1], count, -1), -2, 0)
        return formula(groups.reshape(-1, *groups.shape[2:]), filters)

    return convolve
