"""Linear algebra on the last two axes, for every matrix of a batch."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from .core.registry import Body, operator
from .core.rules import keeps_shape, normalize_axis, same_shape


def _linalg(name: str, **rules: Any) -> Callable[[Body], Body]:
    return operator(f"_linalg_{name}", f"linalg_{name}", **rules)


def _order(matrix: Array) -> int:
    """Return the side of square matrices."""
    if matrix.ndim < 2 or matrix.shape[-1] != matrix.shape[-2]:
        raise ValueError("A must be square in its last two axes")
    return matrix.shape[-1]


def _check_factorable(matrix: Array) -> None:
    if matrix.dtype not in (np.float32, np.float64):
        raise ValueError(f"A must be float32 or float64, not {matrix.dtype}")


def _product(left: Array, right: Array) -> Array:
    if min(left.ndim, right.ndim) < 2 or left.shape[:-2] != right.shape[:-2]:
        raise ValueError("the inputs must be matrices, or batches of them with the same batch axes")
    if left.shape[-1] != right.shape[-2]:
        raise ValueError(f"cannot multiply a matrix of shape {left.shape[-2:]} by one of shape {right.shape[-2:]}")
    return left @ right


def _scaled(factor: float, array: Array) -> Array:
    return array if factor == 1 else (factor * array).astype(array.dtype)


@_linalg("gemm2", keeps_residuals=True)
def gemm2(
    A: Array, B: Array, *, transpose_a: bool = False, transpose_b: bool = False, alpha: float = 1.0, axis: int = -2
) -> Array:
    """Compute `alpha * A @ B`, after any transposes. The matrices' rows lie on `axis`, their columns on the last."""
    axis = normalize_axis(axis, A.ndim)
    if axis == A.ndim - 1:
        raise ValueError("axis names the rows, so it cannot be the last axis")
    A, B = jnp.moveaxis(A, axis, -2), jnp.moveaxis(B, axis, -2)
    return jnp.moveaxis(_scaled(alpha, _product(A.mT if transpose_a else A, B.mT if transpose_b else B)), -2, axis)


@_linalg("gemm", keeps_residuals=True)
def gemm(
    A: Array,
    B: Array,
    C: Array,
    *,
    transpose_a: bool = False,
    transpose_b: bool = False,
    alpha: float = 1.0,
    beta: float = 1.0,
    axis: int = -2,
) -> Array:
    """Compute `alpha * A @ B + beta * C`, with the transposes and `axis` of `gemm2`."""
    product = gemm2(A, B, transpose_a=transpose_a, transpose_b=transpose_b, alpha=alpha, axis=axis)
    if C.shape != product.shape:
        raise ValueError(f"C must have the shape of the product, {product.shape}")
    return product + _scaled(beta, C)


@_linalg("syrk")
def syrk(A: Array, *, transpose: bool = False, alpha: float = 1.0) -> Array:
    """Compute `alpha * A @ A.T`, or `alpha * A.T @ A` with `transpose`."""
    return gemm2(A, A, transpose_a=transpose, transpose_b=not transpose, alpha=alpha)


@_linalg("trmm")
def trmm(
    A: Array, B: Array, *, transpose: bool = False, rightside: bool = False, lower: bool = True, alpha: float = 1.0
) -> Array:
    """Multiply `alpha * B` by one triangle of `A`, from the left unless `rightside`."""
    _order(A)
    triangle = jnp.tril(A) if lower else jnp.triu(A)
    triangle = triangle.mT if transpose else triangle
    return _scaled(alpha, _product(B, triangle) if rightside else _product(triangle, B))


@_linalg("trsm")
def trsm(
    A: Array, B: Array, *, transpose: bool = False, rightside: bool = False, lower: bool = True, alpha: float = 1.0
) -> Array:
    """Solve `A @ X = alpha * B`, or `X @ A = alpha * B` with `rightside`, reading one triangle of `A`."""
    _check_factorable(A)
    if B.ndim != A.ndim or A.shape[:-2] != B.shape[:-2] or _order(A) != B.shape[-1 if rightside else -2]:
        raise ValueError(f"B must have the batch axes of A, and as many {'columns' if rightside else 'rows'}")
    return lax.linalg.triangular_solve(
        A, _scaled(alpha, B), left_side=not rightside, lower=lower, transpose_a=transpose
    )


@jax.custom_jvp
def _symmetric(matrix: Array) -> Array:
    """Mirror the lower triangle, as LAPACK reads it, but share the gradient between both triangles, as MXNet does."""
    return jnp.tril(matrix) + jnp.tril(matrix, -1).mT


_symmetric.defjvps(lambda tangent, result, matrix: (tangent + tangent.mT) / 2)


def fails_if(reason: str) -> Callable[[Sequence[Any], Sequence[Any]], None]:
    """Return the `verify` rule of a factorization, which refuses finite inputs whose result is not."""

    def verify(inputs: Sequence[Any], outputs: Sequence[Any]) -> None:
        if not np.isfinite(outputs[0].asnumpy()).all() and all(np.isfinite(item.asnumpy()).all() for item in inputs):
            raise ValueError(f"the matrix is {reason}")

    return verify


@_linalg("potrf", shapes=same_shape, verify=fails_if("not positive definite"))
def potrf(A: Array, *, lower: bool = True) -> Array:
    """Return the lower or the upper Cholesky factor of a positive definite matrix. In a graph, any other gives NaN."""
    _order(A)
    _check_factorable(A)
    return lax.linalg.cholesky(_symmetric(A), symmetrize_input=False) if lower else potrf(A.mT).mT


@_linalg("potri", shapes=same_shape)
def potri(A: Array, *, lower: bool = True) -> Array:
    """Return the inverse of the matrix whose lower or upper Cholesky factor is `A`."""
    identity = jnp.broadcast_to(jnp.eye(_order(A), dtype=A.dtype), A.shape)
    return syrk(trsm(A if lower else A.mT, identity), transpose=True)


@_linalg("gelqf", outputs=2)
def gelqf(A: Array) -> tuple[Array, Array]:
    """Return Q with orthonormal rows and a lower triangular L, such that `A = L @ Q`."""
    _check_factorable(A)
    if A.ndim < 2 or A.shape[-2] > A.shape[-1]:
        raise ValueError("A must be a matrix with no more rows than columns")
    orthonormal, upper = jnp.linalg.qr(A.mT)
    return orthonormal.mT, upper.mT


@_linalg("syevd", outputs=2)
def syevd(A: Array) -> tuple[Array, Array]:
    """Return a symmetric matrix's eigenvectors as rows, their largest entries positive, and rising eigenvalues."""
    _order(A)
    _check_factorable(A)
    values, columns = jnp.linalg.eigh(_symmetric(A), symmetrize_input=False)
    rows = columns.mT
    largest = jnp.take_along_axis(rows, jnp.abs(rows).argmax(-1, keepdims=True), axis=-1)
    return jnp.where(largest < 0, -rows, rows), values


@_linalg("inverse", shapes=keeps_shape, verify=fails_if("singular"))
def inverse(A: Array) -> Array:
    """Return the inverse. In a graph, that of a singular matrix holds infinities or NaN."""
    _order(A)
    _check_factorable(A)
    return jnp.linalg.inv(A)


@_linalg("det", outputs=("output0",), hidden_outputs=2)
def det(A: Array) -> Array:
    """Return the determinant."""
    _order(A)
    _check_factorable(A)
    return jnp.linalg.det(A)


@_linalg("slogdet", outputs=2, hidden_outputs=2)
def slogdet(A: Array) -> tuple[Array, Array]:
    """Return the determinant's sign, and the logarithm of its magnitude."""
    _order(A)
    _check_factorable(A)
    sign, logarithm = jnp.linalg.slogdet(A)
    return sign, logarithm


@_linalg("sumlogdiag")
def sumlogdiag(A: Array) -> Array:
    """Sum the logarithms of the diagonal."""
    return jnp.log(extractdiag(A)).sum(-1)


@_linalg("extractdiag")
def extractdiag(A: Array, *, offset: int = 0) -> Array:
    """Return the diagonal that lies `offset` above the main one."""
    _check_offset(_order(A), offset)
    return jnp.diagonal(A, offset, -2, -1)


@_linalg("makediag")
def makediag(A: Array, *, offset: int = 0) -> Array:
    """Make square matrices that hold the last axis on the diagonal `offset` above the main one."""
    steps = np.arange(A.shape[-1])
    return _placed(A, len(steps) + abs(offset), steps + max(-offset, 0), steps + max(offset, 0))


@_linalg("extracttrian")
def extracttrian(A: Array, *, offset: int = 0, lower: bool = True) -> Array:
    """Pack a lower triangle by rows, or an upper one by columns. The sign of `offset` chooses, or else `lower`."""
    _check_offset(_order(A), offset)
    rows, columns = _triangle(A.shape[-1], offset, lower)
    return A[..., rows, columns]


@_linalg("maketrian")
def maketrian(A: Array, *, offset: int = 0, lower: bool = True) -> Array:
    """Unpack what `extracttrian` packs, with zeros elsewhere."""
    side = math.isqrt(2 * A.shape[-1])
    if side * (side + 1) != 2 * A.shape[-1]:
        raise ValueError(f"{A.shape[-1]} values do not fill a triangle")
    return _placed(A, side + abs(offset), *_triangle(side + abs(offset), offset, lower))


def _check_offset(order: int, offset: int) -> None:
    if abs(offset) >= order:
        raise ValueError(f"offset {offset} lies outside a matrix of {order} rows")


def _triangle(order: int, offset: int, lower: bool) -> tuple[np.ndarray, np.ndarray]:
    rows, columns = np.tril_indices(order, -abs(offset))
    return (rows, columns) if offset < 0 or (offset == 0 and lower) else (columns, rows)


def _placed(values: Array, order: int, rows: np.ndarray, columns: np.ndarray) -> Array:
    zeros = jnp.zeros((*values.shape[:-1], order, order), values.dtype)
    return zeros.at[..., rows, columns].set(values, unique_indices=True)
