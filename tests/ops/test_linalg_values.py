"""Linear algebra and densities, against NumPy and SciPy."""

import numpy as np
import pytest
from scipy import stats

import mxlite as mx

pytestmark = pytest.mark.usefixtures("tier")

RNG = np.random.default_rng(0)
A, B = RNG.normal(size=(2, 2, 3, 3))
DEFINITE = A @ A.mT + np.eye(3)
FACTOR = np.linalg.cholesky(DEFINITE)
COUNTING = np.arange(9.0).reshape(3, 3)
X, COUNTS = np.array([[0.3, 0.7]]), np.array([[0.0, 3]])


def run(name, *inputs, **attributes):
    results = getattr(mx.nd, name)(*(mx.nd.array(item, dtype="float64") for item in inputs), **attributes)
    return [result.asnumpy() for result in mx.base.as_list(results)]


VALUES = [
    ("linalg_gemm", [A, B, A], {"transpose_b": True, "alpha": 2, "beta": 3}, [2 * A @ B.mT + 3 * A]),
    ("linalg_gemm2", [A.swapaxes(0, 1), B.swapaxes(0, 1)], {"axis": 0}, [(A @ B).swapaxes(0, 1)]),
    ("linalg_syrk", [A], {"transpose": True}, [A.mT @ A]),
    ("linalg_trmm", [A, B], {"rightside": True, "lower": False}, [B @ np.triu(A)]),
    ("linalg_trsm", [FACTOR, B], {"transpose": True, "alpha": 2}, [np.linalg.solve(FACTOR.mT, 2 * B)]),
    ("linalg_potrf", [DEFINITE], {}, [FACTOR]),
    ("linalg_potri", [FACTOR], {}, [np.linalg.inv(DEFINITE)]),
    ("linalg_inverse", [A], {}, [np.linalg.inv(A)]),
    ("linalg_det", [A], {}, [np.linalg.det(A)]),
    ("linalg_slogdet", [A], {}, np.linalg.slogdet(A)),
    ("linalg_sumlogdiag", [FACTOR], {}, [np.linalg.slogdet(FACTOR)[1]]),
    ("linalg_extractdiag", [COUNTING], {"offset": -1}, [[3, 7]]),
    ("linalg_makediag", [[3, 7]], {"offset": 1}, [np.diag([3, 7], 1)]),
    ("linalg_extracttrian", [COUNTING], {"lower": False}, [[0, 1, 4, 2, 5, 8]]),
    ("linalg_maketrian", [[3, 6, 7]], {"offset": -1}, [np.tril(COUNTING, -1)]),
    ("random_pdf_uniform", [X, [0], [4]], {}, [stats.uniform.pdf(X, 0, 4)]),
    ("random_pdf_normal", [X, [1], [2]], {"is_log": True}, [stats.norm.logpdf(X, 1, 2)]),
    ("random_pdf_gamma", [X, [3], [2]], {}, [stats.gamma.pdf(X, 3, scale=1 / 2)]),
    ("random_pdf_exponential", [X, [2]], {}, [stats.expon.pdf(X, scale=1 / 2)]),
    ("random_pdf_poisson", [COUNTS, [2]], {}, [stats.poisson.pmf(COUNTS, 2)]),
    ("random_pdf_negative_binomial", [COUNTS, [2], [0.3]], {}, [stats.nbinom.pmf(COUNTS, 2, 0.3)]),
    ("random_pdf_generalized_negative_binomial", [COUNTS, [6], [0.5]], {}, [stats.nbinom.pmf(COUNTS, 2, 0.25)]),
    ("random_pdf_dirichlet", [X, [[2, 3]]], {}, [[stats.dirichlet.pdf(X[0], [2, 3])]]),
]


@pytest.mark.parametrize(("name", "inputs", "attributes", "expected"), VALUES, ids=[row[0] for row in VALUES])
def test_operator_agrees_with_the_reference(name, inputs, attributes, expected):
    for result, wanted in zip(run(name, *inputs, **attributes), expected, strict=True):
        np.testing.assert_allclose(result, np.asarray(wanted, "float64"), atol=1e-10, strict=True)


def test_factorizations_multiply_back_to_the_matrix():
    orthonormal, lower = run("linalg_gelqf", A[:, :2])
    np.testing.assert_allclose(np.tril(lower) @ orthonormal, A[:, :2])
    np.testing.assert_allclose(orthonormal @ orthonormal.mT, [np.eye(2)] * 2, atol=1e-12)
    vectors, values = run("linalg_syevd", DEFINITE)
    np.testing.assert_allclose(values, np.linalg.eigvalsh(DEFINITE))
    np.testing.assert_allclose(vectors.mT * values[:, None] @ vectors, DEFINITE)


@pytest.mark.parametrize(
    ("name", "inputs", "message"),
    [("potrf", [A[:, :2]], "square"), ("gemm2", [A, A[0]], "batch axes"), ("maketrian", [[1, 2]], "triangle")],
)
def test_bad_shapes_are_explained(name, inputs, message):
    with pytest.raises(mx.MXNetError, match=message):
        run(f"linalg_{name}", *inputs)
