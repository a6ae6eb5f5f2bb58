"""Gradient rows for linear algebra, densities and the samplers that have a gradient."""

import numpy as np
from gradient_table import Row, between, each, fixed, positive

DEFINITE = np.array([[4, 1, 0.5], [1, 3, -0.7], [0.5, -0.7, 2]])
SAMPLES, COUNTS = positive(2, 3), fixed([[0, 2, 5], [1, 3, 4]])


def _symmetric_slopes(function):
    """The rule of operators that read one triangle of a symmetric matrix: finite differences on both triangles."""

    def rule(matrix, heads):
        def total(at):
            return sum(np.sum(output * head) for output, head in zip(function(at), heads))

        steps = 1e-6 * np.eye(9).reshape(9, 3, 3)
        slopes = [(total(matrix + step) - total(matrix - step)) / 2e-6 for step in (steps + steps.mT) / 2]
        return [np.reshape(slopes, (3, 3))]

    return rule


def _eigen(matrix):
    values, columns = np.linalg.eigh(matrix)
    return (columns * np.sign(columns[np.abs(columns).argmax(0), range(3)])).T, values


ROWS = [
    Row("_linalg_gemm", (2, 3, 2), (2, 3, 4), (2, 2, 4), transpose_a=True, alpha=2, beta=0.5),
    Row("_linalg_gemm2", (2, 2, 3), (4, 2, 3), transpose_b=True, axis=0),
    Row("_linalg_syrk", (2, 3), transpose=True, alpha=2),
    *each("_linalg_trmm _linalg_trsm", DEFINITE, (2, 3), rightside=True, lower=False, alpha=2),
    Row("_linalg_potrf", DEFINITE).follows(_symmetric_slopes(lambda matrix: [np.linalg.cholesky(matrix)]), heads=True),
    Row("_linalg_syevd", DEFINITE).follows(_symmetric_slopes(_eigen), heads=True),
    *each("_linalg_potri _linalg_inverse _linalg_det _linalg_slogdet _linalg_sumlogdiag", DEFINITE),
    Row("_linalg_gelqf", (2, 3)),
    *each("_linalg_extractdiag _linalg_makediag _linalg_extracttrian _linalg_maketrian", (3, 3), offset=1),
    Row("_random_pdf_uniform", SAMPLES, [0, 0.2], [3, 4]),
    *each("_random_pdf_normal _random_pdf_gamma", SAMPLES, [1.5, 0.7], [0.9, 2]),
    Row("_random_pdf_exponential", SAMPLES, positive(2), is_log=True),
    Row("_random_pdf_dirichlet", between(0.1, 0.6, (2, 3)), positive(2, 3)),
    Row("_random_pdf_poisson", COUNTS, positive(2)),
    *each("_random_pdf_negative_binomial _random_pdf_generalized_negative_binomial", COUNTS, [2, 3], [0.3, 0.6]),
    Row("_sample_multinomial", [[0.2, 0.5, 0.3]], shape=4, get_prob=True),
    Row("_shuffle", (4, 2)),
]
