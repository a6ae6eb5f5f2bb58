"""Matrix products whose operands change sides. The library copies the right one, and is slow to write short rows."""

import jax
from jax import Array, lax

from .thresholds import FEW_ROWS, LARGE_WEIGHTS, SHORT_ROW
from .windows import contiguous


def has_few_rows(rows: Array, weights: Array) -> bool:
    """Whether copying the weights would take much of the time of their product with these rows."""
    return 1 < len(rows) <= FEW_ROWS and weights.size >= LARGE_WEIGHTS


def few_rows_product(rows: Array, weights: Array) -> Array:
    """Return `rows @ weights.T`, reading the weights in place."""
    columns = lax.dot_general(weights, lax.optimization_barrier(rows), (((1,), (1,)), ((), ())))
    return contiguous(lax.optimization_barrier(columns).T)


def is_narrow(weights: Array) -> bool:
    """Whether a matrix has many short rows."""
    return 1 < weights.shape[1] < SHORT_ROW and len(weights) >= 8 * SHORT_ROW


@jax.custom_vjp
def narrow_product(rows: Array, weights: Array) -> Array:
    """Return `rows @ weights`, computing the gradient of the weights as its transpose."""
    return rows @ weights


def _narrow_gradients(residuals: tuple[Array, Array], head: Array) -> tuple[Array, Array]:
    rows, weights = residuals
    return head @ weights.T, contiguous(head.T @ rows).T


narrow_product.defvjp(lambda rows, weights: (rows @ weights, (rows, weights)), _narrow_gradients)
