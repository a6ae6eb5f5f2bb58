"""The functions of mx.np against NumPy's, and where MXNet's rules differ against stated results."""

import numpy as onp
import pytest

import mxlite as mx
from mxlite import np, npx
from mxlite.executor import CachedOp

INPUTS = {
    "x": onp.array([[0.5, -1.25, 2], [3, 0.75, -4]], "float32"),
    "y": onp.array([[1.5, 2, -0.5], [-1, 0.25, 3]], "float32"),
    "s": onp.array([[4, 1, 0], [1, 3, -1], [0, -1, 2]], "float32"),
    "i": onp.array([[0, 1, 2], [2, 2, 1]], "int32"),
}

AS_IN_NUMPY = """
    2 - x; 3 / x; x // y; 3 % x; 2 ** x; x ** 2; -x; abs(x); x @ s; (x > 0) & (y > 0); ~(1 > x); i | 4; x != y
    np.arctan2(1, x); np.copysign(x, y); np.lcm(i, 4); np.logical_xor(x > 0, y); np.isnan(x); np.fabs(x)
    np.round(x * 2); np.clip(x, None, 1); x.clip(y, 2); np.where(x > 0, x, y[0]); np.where(x > 0, 7, y)
    np.where(x > 0, x, 7); np.nan_to_num(x / (x - x)); x.sum(); x.sum(()); x.prod(0); x.max(1, keepdims=True)
    np.sum(x, dtype="float64", initial=2); np.amin(x); x.mean(-1); x.std(); x.var(0, ddof=1); (x > 0).sum()
    x.argmax(); x.argmin(1); (x > 0).all(0); x.any(); x.cumsum(1); np.trace(s, 1); np.average(x, 1, abs(y[0]))
    np.percentile(x, 30, 1); np.quantile(x, 0.25); np.diff(x); np.diff(x, prepend=y); np.median(x, 1); np.ptp(x)
    x.reshape(3, -1); x.reshape((6,), order="F"); x.T; x[None].transpose(1, 2, 0); x[:1, :1].squeeze(); x.flatten()
    np.moveaxis(x[None], 0, -1); x.swapaxes(0, 1); np.expand_dims(x.sum(), 0); np.roll(x, 1); np.flip(x); np.rot90(x)
    np.broadcast_to(x, (2, 2, 3)); np.tile(x, 2); x.repeat(2, 0); x.repeat([1, 2], 0); np.diag(s); np.diagflat(x[0])
    np.tril(s, -1); np.triu(s); s.diagonal(1); np.pad(x, ((1, 0), (0, 2)), constant_values=3); np.pad(x, 1, "reflect")
    np.concatenate([x, y], axis=None); np.stack([x, y], 1); np.vstack([x[0], y]); np.hstack([x, y]); np.dstack([x, y])
    np.column_stack([x[0], y[0]]); np.append(x, y); np.split(x, 3, 1); np.split(x, [1, 5], 1); np.hsplit(x[0], 3)
    np.array_split(x, 2, 1); np.vsplit(x, 1); np.atleast_3d(x, y[0]); np.meshgrid(x[0], y[:, 0])
    np.delete(x, [0, 2], 1)
    np.delete(x, slice(1, 3)); np.insert(x, 1, 9, 0); np.sort(x, None); np.argsort(x); np.take(x, i, 1)
    x[1, 2]; x[::-1, None, ..., -1]; x[:, i[1]]; np.dot(x[0], y[0]); np.tensordot(x, y); np.tensordot(x, y, (0, 0))
    np.einsum("ij,jk->ki", x, s); np.outer(x, y[0]); np.polyval(x[0], y); np.cov(x); np.divmod(x, y); np.ones_like(i)
    np.linalg.norm(x); np.linalg.norm(x, 1); np.linalg.norm(x, float("inf"), 1); np.linalg.det(s); np.linalg.inv(s)
    np.linalg.slogdet(s); np.linalg.cholesky(s); np.linalg.solve(s, x[0]); np.linalg.eigvalsh(s); np.linalg.svd(x)[1]
    np.linalg.multi_dot([x, s, s]); np.eye(2, 3, 1, "float32"); np.arange(1, 9, 3, dtype="int32")
    np.full((), 2, "int8")
    np.linspace(0, 1, 4, False, dtype="float32"); np.logspace(0, 2, 3, dtype="float64"); np.indices((2, 1), "int32")
"""
EXPRESSIONS = [text.strip() for line in AS_IN_NUMPY.strip().splitlines() for text in line.split(";")]


def evaluate(expression, library, convert=lambda name, values: values):
    with onp.errstate(all="ignore"):
        result = eval(
            expression, {"np": library, "npx": npx} | {name: convert(name, item) for name, item in INPUTS.items()}
        )
    return list(result) if isinstance(result, (list, tuple)) else [result]


def on_arrays(expression):
    return evaluate(expression, np, lambda name, values: np.array(values))


def check(results, expected):
    for result, wanted in zip(results, map(onp.asarray, expected), strict=True):
        assert (type(result), result.shape, result.dtype) == (np.ndarray, wanted.shape, wanted.dtype)
        onp.testing.assert_allclose(result.asnumpy(), wanted, rtol=1e-5, atol=1e-6)


@pytest.fixture(scope="module")
def from_one_graph():
    """Evaluate all expressions in one saved and reloaded graph, because that takes one compile."""
    variables = {name: mx.sym.var(name).as_np_ndarray() for name in INPUTS}
    heads = {text: evaluate(text, mx.sym.np, lambda name, _: variables[name]) for text in EXPRESSIONS}
    graph = mx.sym.load_json(mx.sym.Group([head for group in heads.values() for head in group]).tojson())
    results = iter(CachedOp(graph)(*(np.array(INPUTS[name]) for name in graph.list_inputs())))
    return {text: [next(results) for _ in group] for text, group in heads.items()}


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_symbols_compute_what_numpy_does(expression, from_one_graph):
    check(from_one_graph[expression], evaluate(expression, onp))


@pytest.mark.parametrize(
    "expression",
    [
        *EXPRESSIONS[::12],
        *EXPRESSIONS[-6:],
        *("x[x > 0]", "x[True]", "x[i[:, 0] > 0]", "np.take(x, [-1, 0])", "np.where(x > 0)", "np.isclose(x, y)"),
        *("np.unique(i, return_counts=True)", "np.argwhere(i)", "x + np.array([1, 2, 3], 'float64')", "x[2:].sum(0)"),
    ],
)
def test_arrays_compute_what_numpy_does(expression):
    check(on_arrays(expression), evaluate(expression, onp))


@pytest.mark.parametrize(
    ("expression", "values", "dtype"),
    [
        ("np.array([1, 2])", [1, 2], "float32"),
        ("np.arange(3)", [0, 1, 2], "float32"),
        ("np.full(1, True)", [True], "bool"),
        ("i[0] / 2", [0, 0.5, 1], "float32"),
        ("i[0] * 0.5", [0, 0.5, 1], "float32"),
        ("(i[0] > 0) * 0.5", [0, 0.5, 0.5], "float32"),
        ("i[0] >= 1.5", [False, False, True], "bool"),
        ("np.where(i[0] > 0, i[0], 0.5)", [0.5, 1, 2], "float32"),
        ("np.clip(i[0], 0.5, None)", [0.5, 1, 2], "float32"),
        ("np.sqrt(i[0] * 2)[1:] ** 2 > 1.5", [True, True], "bool"),
        ("np.std(i[0, :2])", 0.5, "float32"),
        ("np.ones(300, 'uint8').sum()", 300, "int64"),
        ("np.array([2, 1]).sort()", [1, 2], "float32"),
        ("i[0] * 2.0", [0, 2, 4], "int32"),
        ("i[0] + x[0]", [0.5, -0.25, 4], "float32"),
        ("i.sum()", 8, "int32"),
        ("i[0].mean()", 1, "float32"),
        ("-(i[0] > 0)", [0, -1, -1], "int64"),
        ("np.where(i[0], 1, 2)", [2, 1, 1], "float32"),
        ("np.bincount(i[1])", [0, 1, 2], "int32"),
        ("npx.reshape(i[None], (-3, -6, 1, -1, -2))", [[[0, 1, 2], [2, 2, 1]]], "int32"),
        ("npx.nonzero(i[0])", [[1], [2]], "int64"),
        ("npx.pick(x, i[:, 0])", [0.5, -4], "float32"),
    ],
)
def test_dtypes_and_extensions_follow_mxnet(expression, values, dtype):
    check(on_arrays(expression), [onp.array(values, dtype)])


@pytest.mark.parametrize(
    ("expression", "error", "message"),
    [
        ("np.sum(x, axsi=1)", TypeError, "Did you mean 'axis'"),
        ("np.sum(x, 0, axis=1)", TypeError, "second value for 'axis'"),
        ("np.reshape(x)", TypeError, "needs a and newshape"),
        ("np.concatenat", AttributeError, "Did you mean 'concatenate'"),
        ("x + x.as_nd_ndarray()", TypeError, "as_np_ndarray"),
        ("x + x.T", mx.MXNetError, r"cannot be broadcast.*\(2, 3\).*\(3, 2\)"),
        ("x @ x", mx.MXNetError, "last axis of a"),
        ("x.reshape(4, -1)", mx.MXNetError, "cannot be reshaped to"),
        ("npx.reshape(x, (-3, -4))", mx.MXNetError, "code -3 does not apply"),
        ("np.split(x, 2, 1)", mx.MXNetError, "does not make 2 equal parts"),
        ("np.outer(x)", mx.MXNetError, "in outer"),
        ("np.arange(0, 1, 0)", mx.MXNetError, "arange"),
        ("x[i]", IndexError, "Index 2 is out of bounds"),
        ("np.take(x, [6])", IndexError, "index 6 is out of range"),
        ("np.zeros(2, order='F')", NotImplementedError, "order must be 'C'"),
        ("np.quantile(x, 2)", ValueError, "quantiles from 0 to 1"),
        ("x.astype('int32', casting='safe')", TypeError, "does not allow"),
        ("npx.constraint_check(x > 0, 'Must be positive.')", ValueError, "Must be positive"),
        ("np.random.normal(0, -1)", ValueError, "scale must be zero or more"),
        ("np.random.normal(x, 1, size=2)", mx.MXNetError, "cannot be broadcast to the size"),
        ("np.random.choice(2, p=[0.5, 0.1])", ValueError, "add up to 0.6"),
    ],
)
def test_bad_input_names_its_cause(expression, error, message):
    with pytest.raises(error, match=message):
        on_arrays(expression)


def test_a_graph_can_call_only_listed_functions():
    text = mx.sym.np.outer(mx.sym.var("a"), mx.sym.var("a")).tojson().replace('"outer"', '"load"')
    with pytest.raises(mx.MXNetError, match="'load' is not a function that a graph may call"):
        mx.sym.load_json(text).infer_shape(a=(2,))


DRAWS = 4000
# Each distribution with its mean and standard deviation.
MOMENTS = {
    "uniform(1, 3, n)": (2, 0.577),
    "normal(x[1, 0], 2, n)": (3, 2),
    "logistic(1, 2, n)": (1, 3.628),
    "gumbel(1, 2, n)": (2.154, 2.565),
    "exponential(2, n)": (2, 2),
    "rayleigh(2, n)": (2.507, 1.310),
    "weibull(2, n)": (0.886, 0.463),
    "pareto(9, n)": (0.125, 0.142),
    "power(3, n)": (0.75, 0.194),
    "chisquare(4, n)": (4, 2.828),
    "randint(2, 6, n)": (3.5, 1.118),
    "choice(2, n, p=x[1, 1] * np.arange(2) + 0.25 * (1 - np.arange(2)))": (0.75, 0.433),
    "multivariate_normal(x[0], s, n).sum(1)": (1.25, 3),
}


def test_distributions_have_their_moments():
    variables = {name: mx.sym.var(name).as_np_ndarray() for name in INPUTS}
    scope = variables | {"np": mx.sym.np, "n": DRAWS}
    graph = mx.sym.Group([eval(f"np.random.{text}", scope) for text in MOMENTS])
    npx.random.seed(0)
    samples = CachedOp(graph)(*(np.array(INPUTS[name]) for name in graph.list_inputs()))
    for (text, (mean, deviation)), drawn in zip(MOMENTS.items(), samples, strict=True):
        assert drawn.shape == (DRAWS,), text
        assert abs(drawn.asnumpy().mean() - mean) < 4 * deviation / DRAWS**0.5, text
        assert drawn.asnumpy().std() == pytest.approx(deviation, rel=0.12), text


def test_draws_repeat_after_a_seed_and_shuffle_works_in_place():
    runs = []
    for _ in range(2):
        np.random.seed(3)
        rows = np.arange(20)
        np.random.shuffle(rows)
        runs.append((rows.tolist(), np.random.rand().item(), npx.random.bernoulli(np.array([0, 1])).tolist()))
    assert runs[0] == runs[1]
    assert sorted(runs[0][0]) == list(range(20)) != runs[0][0]
    assert runs[0][2] == [0, 1]
