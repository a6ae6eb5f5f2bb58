"""Products of matrices."""

import functools
from typing import Literal

import jax.numpy as jnp
from jax import Array, lax

from . import cpu
from .core.registry import operator
from .cpu.products import is_narrow, narrow_product

Storage = Literal["default", "csr", "row_sparse"] | None


def _contract(lhs: Array, left: int, rhs: Array, right: int, batch_axes: int = 0) -> Array:
    if lhs.shape[left] != rhs.shape[right]:
        raise ValueError(
            f"axis {left} of lhs has size {lhs.shape[left]}, but it is multiplied with axis {right} of rhs, "
            f"which has size {rhs.shape[right]}"
        )
    batch = tuple(range(batch_axes))
    return lax.dot_general(lhs, rhs, (((left,), (right,)), (batch, batch)))


@operator("dot", keeps_residuals=True, multiplies=True)
def dot(
    lhs: Array, rhs: Array, *, transpose_a: bool = False, transpose_b: bool = False, forward_stype: Storage = None
) -> Array:
    """Sum products over the last axis of `lhs` and the first of `rhs`. A transposed input uses its other end."""
    is_plain = lhs.ndim == rhs.ndim == 2 and lhs.shape[1] == len(rhs) and not (transpose_a or transpose_b)
    if is_plain and cpu.serves(rhs) and lhs.dtype == rhs.dtype and is_narrow(rhs):
        return narrow_product(lhs, rhs)
    return _contract(lhs, 0 if transpose_a else lhs.ndim - 1, rhs, rhs.ndim - 1 if transpose_b else 0)


@operator("batch_dot", keeps_residuals=True, multiplies=True)
def batch_dot(
    lhs: Array, rhs: Array, *, transpose_a: bool = False, transpose_b: bool = False, forward_stype: Storage = None
) -> Array:
    """Multiply the matrices in the last two axes, pair by pair."""
    if min(lhs.ndim, rhs.ndim) < 3 or lhs.shape[:-2] != rhs.shape[:-2]:
        raise ValueError("the inputs need at least three axes, and equal sizes in all but the last two")
    rows = lhs.ndim - 2
    return _contract(lhs, rows + (not transpose_a), rhs, rows + transpose_b, batch_axes=rows)


@operator("khatri_rao")
def khatri_rao(*args: Array) -> Array:
    """Compute the Kronecker product of matrices column by column."""
    if any(array.ndim != 2 for array in args) or len({array.shape[1] for array in args}) != 1:
        raise ValueError("it needs one or more matrices with the same number of columns")
    return functools.reduce(lambda left, right: jnp.reshape(left[:, None] * right, (-1, right.shape[1])), args)
