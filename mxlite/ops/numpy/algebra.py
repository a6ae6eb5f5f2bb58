"""NumPy's products and linear algebra."""

import functools
from typing import Literal

import jax.numpy as jnp
from jax import Array

from .. import linalg
from ..core.attributes import Axes, Shape
from ..linalg import fails_if
from .registration import alias, common, floating, np_operator

_costly = functools.partial(np_operator, keeps_residuals=True)

alias("_npi_cholesky", "_linalg_potrf")
alias("_npi_inv", "_linalg_inverse")


def _check_inner(a: Array, b: Array) -> None:
    if a.ndim and b.ndim and a.shape[-1] != b.shape[max(b.ndim - 2, 0)]:
        which = "only" if b.ndim == 1 else "second-to-last"
        raise ValueError(f"the last axis of a must have the size of the {which} axis of b")


@_costly("_np_dot")
def dot(a: Array, b: Array) -> Array:
    """Sum products over the last axis of `a` and the second-to-last, or only, axis of `b`."""
    _check_inner(a, b)
    return jnp.dot(*common(a, b))


@_costly("_npi_matmul")
def matmul(a: Array, b: Array) -> Array:
    """Multiply the matrices in the last two axes, broadcasting the other axes."""
    _check_inner(a, b)
    return jnp.matmul(*common(a, b))


@_costly("_npi_tensordot")
def tensordot(a: Array, b: Array, *, a_axes_summed: Shape, b_axes_summed: Shape) -> Array:
    """Sum products over pairs of axes."""
    a, b = common(a, b)
    return jnp.tensordot(a, b, (a_axes_summed, b_axes_summed))


@_costly("_npi_tensordot_int_axes")
def tensordot_by_count(a: Array, b: Array, *, axes: int) -> Array:
    """Sum products over the last `axes` axes of `a` and as many first ones of `b`."""
    a, b = common(a, b)
    return jnp.tensordot(a, b, axes)


@_costly("_npi_einsum", hints=("optimize",))
def einsum(*data: Array, subscripts: str) -> Array:
    """Sum products as Einstein's notation in `subscripts` says."""
    return jnp.einsum(subscripts, *common(*data))


@np_operator("_npi_polyval")
def polyval(p: Array, x: Array) -> Array:
    """Evaluate at `x` the polynomial with the coefficients `p`, highest power first."""
    p, x = common(p, x)
    return functools.reduce(lambda total, coefficient: total * x + coefficient, p, jnp.zeros_like(x))


@_costly("_npi_det")
def det(A: Array) -> Array:
    """Return the determinant."""
    return linalg.det(A)


@_costly("_npi_slogdet", outputs=2)
def slogdet(A: Array) -> tuple[Array, Array]:
    """Return the determinant's sign, and the logarithm of its magnitude."""
    return linalg.slogdet(A)


@_costly("_npi_svd", outputs=3)
def svd(A: Array) -> tuple[Array, ...]:
    """Return `ut`, the singular values `s` and `v` of the reduced decomposition `A = ut @ diag(s) @ v`."""
    return tuple(jnp.linalg.svd(floating(A), full_matrices=False))


@_costly("_npi_eigh", outputs=2)
def eigh(A: Array, *, UPLO: Literal["L", "U"] = "L") -> tuple[Array, ...]:
    """Return a symmetric matrix's rising eigenvalues, and its eigenvectors as columns. `UPLO` is the triangle read."""
    lower = jnp.tril(floating(A) if UPLO == "L" else floating(A).mT)
    return tuple(jnp.linalg.eigh(lower + jnp.tril(lower, -1).mT))


@_costly("_npi_eigvalsh")
def eigvalsh(A: Array, *, UPLO: Literal["L", "U"] = "L") -> Array:
    """Return a symmetric matrix's rising eigenvalues. `UPLO` is the triangle read."""
    return eigh(A, UPLO=UPLO)[0]


@_costly("_npi_solve", verify=fails_if("singular"))
def solve(A: Array, B: Array) -> Array:
    """Solve `A @ x = B`. `B` holds vectors if it has one axis less than `A`, and otherwise matrices."""
    A, B = map(floating, common(A, B))
    return jnp.linalg.solve(A, B[..., None])[..., 0] if B.ndim == A.ndim - 1 else jnp.linalg.solve(A, B)


@_costly("_npi_pinv_scalar_rcond")
def pinv(A: Array, *, rcond: float = 1e-15, hermitian: bool = False) -> Array:
    """Return the pseudo-inverse, taking singular values below `rcond` times the largest for zero."""
    return jnp.linalg.pinv(floating(A), rcond, hermitian)


@_costly("_npi_tensorinv", verify=fails_if("singular"))
def tensorinv(a: Array, *, ind: int = 2) -> Array:
    """Return the inverse with respect to `tensordot` over `ind` axes."""
    return jnp.linalg.tensorinv(floating(a), ind)


@_costly("_npi_tensorsolve")
def tensorsolve(a: Array, b: Array, *, a_axes: Axes = None) -> Array:
    """Solve `tensordot(a, x, x.ndim) = b`, after moving the named axes of `a` to its end."""
    a, b = map(floating, common(a, b))
    return jnp.linalg.tensorsolve(a, b, a_axes)
