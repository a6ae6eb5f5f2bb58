"""Matrix products."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .rules import Function, Routine, Site, Type, Work, arithmetic


def _as_matrices(operand: Type, dtype: np.dtype, batch: Sequence[int], *groups: Sequence[int]) -> Function:
    """Return the function that makes one axis of each group of axes, after one for the batch if there is any."""
    order = (*batch, *groups[0], *groups[1])
    shape = tuple(math.prod(operand.shape[axis] for axis in group) for group in ((batch, *groups) if batch else groups))
    if order == (0, 1) and shape == operand.shape and dtype == operand.dtype:
        return lambda matrix: matrix
    return lambda data: data.transpose(order).reshape(shape).astype(dtype, copy=False)


@arithmetic("dot_general")
def _dot(site: Site, *, dimension_numbers: Any, **_: Any) -> Routine:
    (lhs, rhs), (shape, dtype) = site.inputs, site.output
    (left_sum, right_sum), (left_batch, right_batch) = dimension_numbers
    rows = [axis for axis in range(len(lhs.shape)) if axis not in (*left_sum, *left_batch)]
    columns = [axis for axis in range(len(rhs.shape)) if axis not in (*right_sum, *right_batch)]
    left = _as_matrices(lhs, dtype, left_batch, rows, left_sum)
    right = _as_matrices(rhs, dtype, right_batch, right_sum, columns)

    def product(first: Any, second: Any) -> Any:
        return (left(first) @ right(second)).reshape(shape)

    def to_be_transposed(first: Any, second: Any) -> Any:
        return (right(second).mT @ left(first).mT).mT.reshape(shape)

    # Gradients are often computed as their transposes. This order of memory spares them a slow copy.
    ends_with_rows = site.order is not None and site.order[-1] in range(len(left_batch), len(shape) - len(columns))
    products = site.output.size * math.prod(lhs.shape[axis] for axis in left_sum)
    work = Work(3, lhs.size + rhs.size + site.output.size, products, loops=1)
    return Routine(to_be_transposed if ends_with_rows else product, work)
