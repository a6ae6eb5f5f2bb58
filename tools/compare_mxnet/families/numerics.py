"""Cases for linear algebra and for the samplers."""

from collections.abc import Iterator

import numpy as np

from ..drawing import FLOATS, Case, Draw, call

SAMPLES = 20_000


def linalg(d: Draw) -> Iterator[Case]:
    """Products, factorizations and solvers, on batches of well-conditioned matrices."""
    batch, dtype, (n, m, k) = d.shape(0, 2), d.choice(FLOATS), d.sizes(3, 2, 4)

    def matrix(rows: int, columns: int, transposed: bool = False) -> np.ndarray:
        return d.real(batch + ((columns, rows) if transposed else (rows, columns)), dtype, -1, 1)

    square = matrix(n, n) + 4 * np.eye(n, dtype=dtype)
    definite = square @ square.swapaxes(-1, -2)
    first, second = d.flag(), d.flag()
    factors, options = (matrix(n, k, first), matrix(k, m, second)), {"transpose_a": first, "transpose_b": second}
    yield call("linalg.gemm2", *factors, **options, **d.some(alpha=d.number()))
    yield call("linalg.gemm", *factors, matrix(n, m), **options, **d.some(alpha=d.number(), beta=d.number()))
    yield call("linalg.gemm2", d.real((n, 2, k)), d.real((k, 2, m)), axis=d.pick(0, -3))
    for name in ("trmm", "trsm") * 2:
        right, lower = d.flag(), d.flag()
        triangle, options = (np.tril if lower else np.triu)(square), {"rightside": right, "lower": lower}
        yield call(f"linalg.{name}", triangle, matrix(n, m, right), transpose=d.flag(), alpha=d.number(), **options)
    yield call("linalg.syrk", matrix(n, m), **d.some(transpose=d.flag(), alpha=d.number()))
    yield call("linalg.potrf", definite)
    yield call("linalg.potri", np.tril(square))
    yield call("linalg.syevd", definite)
    yield call("linalg.gelqf", matrix(n, n + m - 2))
    for name in ("det", "slogdet", "inverse"):
        yield call(f"linalg.{name}", square * d.pick(1, -1))
    yield call("linalg.sumlogdiag", square)
    yield call("linalg.extractdiag", square, offset=d.randint(-1, 1))
    yield call("linalg.makediag", matrix(n, m), offset=d.randint(-2, 2))
    yield call("linalg.extracttrian", square, offset=d.randint(-1, 1), lower=d.flag())
    yield call("linalg.maketrian", matrix(n, d.pick(1, 3, 6)), offset=d.randint(-2, 2), lower=d.flag())


def _parameters(d: Draw) -> dict[str, tuple[float, ...]]:
    return {
        "uniform": (d.number(-2, 0), d.number()),
        "normal": (d.number(-2, 2), d.number()),
        "exponential": (d.number(),),
        "gamma": (d.number(0.3, 5), d.number()),
        "poisson": (d.number(0.2, 30),),
        "negative_binomial": (d.randint(1, 6), d.number(0.2, 0.8)),
        "generalized_negative_binomial": (d.number(1, 6), d.number(0.1, 1)),
    }


def random(d: Draw) -> Iterator[Case]:
    """Samplers by their first two moments, and densities by value."""
    others, drawn = _parameters(d), []
    for name, numbers in _parameters(d).items():
        arrays = [np.array(pair, "float32") for pair in zip(numbers, others[name])]
        drawn.append(call(f"random.{name}", *d.pick(numbers, arrays), shape=(SAMPLES,), dtype=d.choice(FLOATS)))
        samples = d.whole((2, 3), 0, 4) if "binomial" in name or name == "poisson" else d.real((2, 3), low=0.1)
        yield call(f"random_pdf_{name}", samples, *arrays, is_log=d.flag())
    weights = d.real((2, 4), low=0.1)
    weights /= weights.sum(-1, keepdims=True)
    yield call("random_pdf_dirichlet", weights, d.real((2, 4), low=0.5), is_log=d.flag())
    drawn.append(call("random.multinomial", weights, shape=SAMPLES, get_prob=d.flag()))
    drawn.append(call("random.randint", d.randint(-5, 0), d.randint(1, 9), shape=(SAMPLES,)))
    ones = call("ones", (SAMPLES,)).source
    drawn.append(Case(f"F.Dropout({ones}, p={d.number(0.1, 0.9)})"))
    drawn.append(Case(f"F.random.normal_like({ones}, loc={d.number()}, scale={d.number()})"))
    drawn.append(Case(f"F.random.shuffle(F.arange({SAMPLES})).reshape((4, -1))"))
    yield from (case.but(moments=True) for case in drawn)
