"""The interpreter gives XLA's results, primitive by primitive, and writes to nothing that is not its own."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from mxlite import engine, nd
from mxlite.engine.compile.primitives import compiled_primitive
from mxlite.engine.interpreter import Code, convolution

RANDOM = np.random.default_rng(0)
ODD = np.array([0, -0.0, 0.5, -0.5, 1.5, 2.5, -7.25, 300, -300, 3e9, -3e9, 1e30, np.inf, -np.inf, np.nan], "float32")
WHOLE = np.array([0, 1, -1, 7, -7, 31, 32, 40, 2**31 - 1], "int32")
KEY = np.array([7, 9], "uint32")


def normal(*shape, dtype="float32"):
    return RANDOM.normal(size=shape).astype(dtype)


def interpreted(function, *arrays):
    with engine.tracing(None):
        traced = jax.jit(function).trace(*arrays).lojax.jaxpr
    with Code.running():
        return list(map(np.asarray, Code(traced, compiled_primitive)(list(arrays))))


def assert_as_xla(function, *arrays, tolerance=2e-5):
    before, compiles = [array.tobytes() for array in arrays], engine.compiles.count
    found = interpreted(function, *arrays)
    assert engine.compiles.count == compiles, "a primitive has no rule"
    with engine.tracing(None):
        wanted = jax.tree.leaves(jax.jit(function)(*arrays))
    for ours, theirs in zip(found, map(np.asarray, wanted), strict=True):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        if ours.dtype.kind in "biu":
            np.testing.assert_array_equal(ours, theirs)
        else:
            np.testing.assert_allclose(ours.astype(float), theirs.astype(float), rtol=tolerance, atol=tolerance)
    assert [array.tobytes() for array in arrays] == before


def pairs(values):
    return np.repeat(values, len(values)), np.tile(values, len(values))


def each(*functions):
    return lambda *arrays: [function(*arrays) for function in functions]


def with_gradient(function):
    def both(*arrays):
        output, pull = jax.vjp(function, *arrays)
        return output, pull(jnp.cos(jnp.arange(output.size, dtype=output.dtype)).reshape(output.shape))

    return both


def drawn(words):
    key = jax.random.wrap_key_data(words)
    bits = [jax.random.bits(key, size, f"uint{width}") for size in ((3,), (5, 7)) for width in (8, 32, 64)]
    return bits, jax.vmap(lambda own: jax.random.normal(jax.random.fold_in(own, 5), (2,)))(jax.random.split(key, 9))


def doubled(values):
    start = lax.cond(values[0] > 0, abs, jnp.exp, values)
    return jax.vmap(lambda value: lax.while_loop(lambda z: z < 9, lambda z: z * 2, value))(start)


TARGETS = ("bool", "int8", "uint8", "int32", "uint32", "int64", "float16", "bfloat16", "float64")
ROWS = np.array([3, -9, 0, 3, 12, 4])
CASES = {
    "real functions": (each(lax.exp, lax.log, lax.sqrt, lax.rsqrt, lax.logistic, lax.tanh, lax.erf, lax.sign), ODD),
    "rounding": (each(lax.floor, lax.ceil, lax.round, jnp.rint, lax.is_finite), ODD),
    "pairs of floats": (each(lax.max, lax.min, lax.div, lax.rem, lax.lt, lax.ne, lax.atan2), *pairs(ODD)),
    "pairs of integers": (each(lax.div, lax.rem, lax.mul, lax.bitwise_xor), *pairs(WHOLE)),
    "shifts": (each(lax.shift_left, lax.shift_right_logical, lax.shift_right_arithmetic), *pairs(WHOLE)),
    "powers": (lambda x: [lax.integer_pow(x, power) for power in (-2, 0, 1, 2, 5, 6)], ODD[:9]),
    "conversions": (lambda x: [x.astype(name) for name in TARGETS], ODD),
    "conversions of float16": (lambda x: [x.astype("int32"), x.astype("uint8")], np.float16([-1, 6e4, np.inf])),
    "bits": (lambda x: [lax.bitcast_convert_type(x, name) for name in ("int32", "uint8")], ODD[:-1]),
    "denormal results": (lambda x, y: [1 / lax.exp(x), lax.log(y * y)], ODD * -40, ODD * 1e-20),
    "large selections": (
        lambda x, y: [jnp.where(x > 0, x, y), jnp.where(x > 0, y, 0), jnp.where(x > 0, 0, y), jnp.where(x > 0, 2, y)],
        normal(300, 15),
        np.tile(ODD, (300, 1)),
    ),
    "overwritten intermediates": (
        lambda x: [(y := x + 1).T * 2, lax.exp(y) + y[::-1], y.reshape(-1) - 1],
        normal(99, 99),
    ),
    "sums": (
        lambda x: [y.sum(axes) for y in (x, x.T) for axes in (0, 1, 2, (0, 1), (0, 2), (1, 2))],
        normal(9, 20, 31),
    ),
    "orders": (each(jnp.sort, jnp.argsort, jnp.argmax, jnp.argmin, lambda x: lax.top_k(x, 9)), np.tile(ODD[2:], 2)),
    "searches": (lambda x: [jnp.searchsorted(jnp.sort(x), x, side=side) for side in ("left", "right")], ODD),
    "running totals": (lambda x: [lax.cumsum(x, 1, reverse=True), lax.cumprod(x, 0), lax.cummax(x, 1)], normal(4, 5)),
    "empty arrays": (lambda x: [x.sum(0), x.T @ x, jnp.sort(x), x[np.zeros(0, int)], x.astype(int)], normal(0, 3)),
    "padding": (lambda x: [lax.pad(y, x[0, 0], [(2, -1, 1), (-1, 3, 0)]) for y in (x, x.T)], normal(4, 5)),
    "slices": (
        lambda x, at: lax.dynamic_update_slice(x, lax.dynamic_slice(x, at, (2, 3)), at[::-1]),
        normal(4, 5),
        ROWS[:2],
    ),
    "gathers": (
        lambda x, at: [x.at[at].get(mode=mode) for mode in ("clip", "fill")] + [x[:, at, at], x[at, 1:3, at]],
        normal(5, 6, 7),
        ROWS,
    ),
    "windows of gathers": (
        with_gradient(lambda x: jax.vmap(lambda y, at: lax.dynamic_slice(y, (at, 1), (2, 3)))(x, ROWS)),
        normal(6, 6, 7),
    ),
    "scatters": (
        lambda x, at: [x.at[at].add(1), x.at[:, at].max(1), x.at[at].add(1, mode="clip"), x.at[at[:3], 1].set(2)],
        normal(5, 6, 7),
        ROWS,
    ),
    "products": (with_gradient(lambda x, y: jnp.einsum("abcd,dbe->eabc", x, y)), normal(2, 3, 4, 5), normal(5, 3, 6)),
    "integer products": (lambda x: [x @ x, jnp.outer(x, x)], WHOLE[:-1]),
    "random numbers": (drawn, KEY),
    "scans": (
        with_gradient(lambda x, w: lax.scan(lambda h, row: (jnp.tanh(h @ w + row),) * 2, x[0], x, reverse=True)[1]),
        normal(5, 3),
        normal(3, 3),
    ),
    "loops and branches": (doubled, normal(4)),
}


@pytest.mark.parametrize("name", CASES)
def test_primitives_give_xlas_results(name):
    assert_as_xla(*CASES[name])


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_narrow_floats_are_computed_in_float32(dtype):
    def function(x):
        return [x @ x.T, (x * x).sum(1), x[ROWS[::2]], jnp.sort(x), jnp.zeros_like(x).at[ROWS].add(x[0]), x / 3]

    assert_as_xla(function, normal(5, 400, dtype=dtype), tolerance=3e-2)


@pytest.mark.parametrize("seed", range(24))
def test_convolutions_and_their_gradients_give_xlas_results(seed, monkeypatch):
    # Small pieces, so that these small maps have several.
    monkeypatch.setattr(convolution, "_PIECE_ELEMENTS", 64)
    monkeypatch.setattr(convolution, "_PIECE_COLUMNS", 8)
    random = np.random.default_rng(seed)
    rank, groups = 1 + seed % 3, 1 + seed % 4 // 3
    kernel, strides, gaps, dilation = (tuple(random.integers(1, top, rank).tolist()) for top in (4, 3, 3, 3))
    order = (0, *range(2, rank + 2), 1) if seed % 5 == 0 else tuple(range(rank + 2))
    function = functools.partial(
        lax.conv_general_dilated,
        window_strides=strides,
        padding=random.integers(0, 4, (rank, 2)).tolist(),
        lhs_dilation=gaps if seed % 2 else None,
        rhs_dilation=dilation,
        dimension_numbers=lax.ConvDimensionNumbers(*[tuple(np.argsort(order).tolist())] * 3),
        feature_group_count=groups,
    )
    data, filters = normal(3, 2 * groups, *random.integers(5, 8, rank)), normal(3 * groups, 2, *kernel)

    def filter_gradient(*arrays):
        return with_gradient(function)(*arrays)[1][1]

    both = each(with_gradient(function), with_gradient(filter_gradient))
    assert_as_xla(both, data.transpose(order).copy(), filters.transpose(order).copy(), tolerance=5e-4)


@pytest.mark.parametrize(("combine", "start"), [(lax.max, -np.inf), (lax.min, np.inf), (lax.add, 0.0)])
def test_pooling_and_its_gradient_give_xlas_results(combine, start):
    def pool(x):
        return lax.reduce_window(x, np.float32(start), combine, (1, 3, 2), (1, 2, 1), [(0, 0), (1, 2), (0, 1)])

    assert_as_xla(with_gradient(pool), normal(2, 7, 6).round())


@pytest.mark.parametrize(("shape", "axis"), [((2**22, 2), 0), ((2, 2**22), 1), ((2**11, 2, 2**11), (0, 2))])
def test_long_sums_keep_their_accuracy(shape, axis):
    (total,) = interpreted(lambda x: x.sum(axis), np.full(shape, 0.1, "float32"))
    np.testing.assert_allclose(total, 0.1 * 2**22, rtol=1e-5)


def test_a_primitive_without_a_rule_is_compiled_by_itself():
    matrix, before = nd.array(np.eye(11) * 4), engine.compiles.count
    with engine.compiling("never"):
        for _ in range(2):
            np.testing.assert_allclose(nd.linalg.potrf(matrix).asnumpy(), 2 * np.eye(11))
    assert [record.kernels for record in engine.compiles.since(before)] == [("cholesky",)]


def test_results_share_no_memory_that_is_written_later():
    with engine.compiling("never"):
        source = nd.ones((99, 99)) + 0
        twins = [nd.identity(source), nd.reshape(source, -1), nd.slice_axis(source, axis=0, begin=0, end=50)]
        nd.waitall()
        for at, array in enumerate([source, *twins[:2]]):
            array[0] = at + 2
            array += 1
        assert [array.asnumpy().flat[0] for array in (source, *twins)] == [3, 4, 5, 1]
