"""The samplers: their distributions, shapes and dtypes, seeding, and what they refuse."""

import numpy as np
import pytest
from scipy import stats

import mxlite as mx
from mxlite import engine

DRAWS = 4000
DISTRIBUTIONS = [
    ("uniform", (-1, 3), stats.uniform(-1, 4)),
    ("normal", (2, 3), stats.norm(2, 3)),
    ("exponential", (4,), stats.expon(scale=4)),
    ("gamma", (3, 2), stats.gamma(3, scale=2)),
    ("poisson", (4,), stats.poisson(4)),
    ("negative_binomial", (3, 0.4), stats.nbinom(3, 0.4)),
    ("generalized_negative_binomial", (6, 0.5), stats.nbinom(2, 0.25)),
    ("randint", (-2, 5), stats.randint(-2, 5)),
]


@pytest.fixture(autouse=True)
def seeded():
    mx.random.seed(1)


def assert_follows(samples, distribution):
    levels = distribution.ppf(np.linspace(0.05, 0.95, 10))
    np.testing.assert_allclose((samples.ravel()[:, None] <= levels).mean(0), distribution.cdf(levels), atol=0.03)


@pytest.mark.parametrize(("name", "parameters", "distribution"), DISTRIBUTIONS, ids=[row[0] for row in DISTRIBUTIONS])
def test_samples_follow_their_distribution(name, parameters, distribution):
    samples = getattr(mx.random, name)(*parameters, shape=DRAWS).asnumpy()
    assert (samples.shape, samples.dtype) == ((DRAWS,), "int32" if name == "randint" else "float32")
    assert_follows(samples, distribution)


# Gamma and Poisson samplers take seconds to compile. The negative binomial is made of both, and stands for them.
@pytest.mark.parametrize(("name", "parameters", "distribution"), [DISTRIBUTIONS[at] for at in (0, 1, 2, 5, 7)])
def test_symbols_draw_anew_in_each_forward(name, parameters, distribution):
    executor = getattr(mx.sym.random, name)(*parameters, shape=DRAWS).bind(mx.cpu(), {})
    first, second = (executor.forward()[0].asnumpy() for _ in range(2))
    assert (first != second).any()
    assert_follows(first, distribution)


def test_array_parameters_give_draws_for_each_element():
    samples = mx.nd.random.normal(mx.nd.array([0, 50]), mx.nd.array([1, 5]), shape=DRAWS).asnumpy()
    assert samples.shape == (2, DRAWS)
    assert_follows(samples[0], stats.norm(0, 1))
    assert_follows(samples[1], stats.norm(50, 5))


def test_a_seed_repeats_host_and_device_draws():
    def draws(seed):
        mx.random.seed(seed)
        return [mx.random.randn(3).asnumpy().tolist(), mx.random.shuffle(mx.nd.arange(9)).asnumpy().tolist()]

    assert draws(5) == draws(np.int64(5))
    assert all(first != second for first, second in zip(draws(5), draws(6)))


def test_initializing_fills_views_in_place_and_compiles_nothing():
    weight, before = mx.nd.zeros((3, 7), dtype="float16"), engine.compiles.count
    assert mx.random.uniform(1, 2, out=weight) is weight
    assert weight.asnumpy().dtype == "float16" and weight.asnumpy().min() >= 1
    assert mx.nd.random.randn(2, 9, ctx=mx.cpu(1)).context == mx.cpu(1)
    assert engine.compiles.count == before
    mx.random.normal(-9, 0.1, out=weight[1])
    assert (weight.asnumpy() < 0).all(1).tolist() == [False, True, False]


def test_multinomial_follows_the_probabilities_and_gives_their_logarithms():
    probabilities = np.array([0.2, 0, 0.8])
    drawn, logarithms = (item.asnumpy() for item in mx.random.multinomial(mx.nd.array(probabilities), DRAWS, True))
    np.testing.assert_allclose(np.bincount(drawn) / DRAWS, probabilities, atol=0.03)
    np.testing.assert_allclose(logarithms, np.log(probabilities[drawn]), rtol=1e-5)


def test_shuffle_keeps_rows_whole():
    rows = np.arange(40).reshape(20, 2).tolist()
    shuffled = mx.random.shuffle(mx.nd.array(rows)).asnumpy().tolist()
    assert shuffled != rows and sorted(shuffled) == rows


def test_like_samplers_take_shape_and_dtype_from_an_array():
    samples = mx.nd.random.uniform_like(mx.nd.zeros((2, DRAWS // 2), dtype="float64"), low=-1, high=3).asnumpy()
    assert (samples.shape, samples.dtype) == ((2, DRAWS // 2), "float64")
    assert_follows(samples, stats.uniform(-1, 4))


def test_zipfian_classes_are_drawn_as_often_as_expected():
    drawn, of_true, of_drawn = (item.asnumpy() for item in mx.nd.contrib.rand_zipfian(mx.nd.arange(5), DRAWS, 5))
    np.testing.assert_allclose(of_true, DRAWS * np.diff(np.log(np.arange(1, 7))) / np.log(6))
    np.testing.assert_allclose(np.bincount(drawn), of_true, rtol=0.15)
    np.testing.assert_allclose(of_drawn, of_true[drawn])


def test_unique_zipfian_never_repeats_a_class():
    drawn, tries = (item.asnumpy() for item in mx.nd._internal._sample_unique_zipfian(range_max=6, shape=(2, 6)))
    assert np.sort(drawn).tolist() == [list(range(6))] * 2 and tries.min() >= 6


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mx.random.seed(1.5), "must be an integer"),
        (lambda: mx.random.normal(0, -1), "scale must be zero or more"),
        (lambda: mx.random.gamma(0), "alpha must be positive"),
        (lambda: mx.random.exponential(0), "scale must be positive"),
        (lambda: mx.random.randint(3, 3), "is empty"),
        (lambda: mx.random.uniform(dtype="int32"), "use randint"),
        (lambda: mx.random.uniform(size=3), "unknown argument 'size'"),
        (lambda: mx.random.uniform(shape=2, out=mx.nd.zeros(3)), r"shape \(2,\)"),
        (lambda: mx.random.normal(mx.nd.zeros(2), 1), "all numbers or all of type NDArray"),
    ],
)
def test_bad_arguments_are_explained(call, message):
    with pytest.raises((ValueError, mx.MXNetError), match=message):
        call()


def test_dropout_masks_are_independent_between_positions_and_between_draws():
    mx.random.seed(0)
    masks = np.stack([mx.nd.Dropout(mx.nd.ones(2**16), p=0.3, mode="always").asnumpy() == 0 for _ in range(8)])
    centered = (masks - 0.3) / np.sqrt(0.21)
    products = [centered, centered[1:] * centered[:-1]]
    products += [centered[:, lag:] * centered[:, :-lag] for lag in (1, 2, 3, *(2**bit for bit in range(2, 16)))]
    assert max(abs(item.mean(1)).max() * np.sqrt(item.shape[1]) for item in products) < 4.5
