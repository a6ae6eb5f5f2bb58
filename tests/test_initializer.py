import logging

import numpy as np
import pytest
from small_networks import assert_close

import mxlite as mx
from mxlite import init

# 2700 inputs and 360 outputs for each unit.
KERNEL = (40, 300, 3, 3)


def filled(initializer, shape=(2, 3), name="a_weight", dtype="float32", **desc):
    array = mx.nd.array(np.full(shape, np.nan), dtype=dtype)
    initializer(init.InitDesc(name, **desc), array)
    assert array.dtype == np.dtype(dtype)
    return array.asnumpy()


DRAWN = [
    (init.Uniform(), "uniform", 0.07),
    (init.Uniform(2), "uniform", 2),
    (init.Normal(), "normal", 0.01),
    (init.Xavier(), "uniform", (3 / 1530) ** 0.5),
    (init.Xavier(factor_type="in", magnitude=6), "uniform", (6 / 2700) ** 0.5),
    (init.Xavier("gaussian", "out", 2), "normal", (2 / 360) ** 0.5),
    (init.MSRAPrelu("in", slope=0.5), "normal", (2 / 1.25 / 2700) ** 0.5),
]


@pytest.mark.parametrize("initializer, distribution, scale", DRAWN, ids=repr)
def test_random_weights_have_their_distribution_and_follow_the_seed(initializer, distribution, scale):
    mx.random.seed(0)
    first, second = filled(initializer, KERNEL), filled(initializer, KERNEL)
    quantiles = [-0.9, -0.5, 0, 0.5, 0.9] if distribution == "uniform" else [-1.645, -0.674, 0, 0.674, 1.645]
    np.testing.assert_allclose(np.quantile(first / scale, [0.05, 0.25, 0.5, 0.75, 0.95]), quantiles, atol=0.025)
    mx.random.seed(0)
    assert (filled(init.create(initializer.dumps()), KERNEL) == first).all() and (first != second).any()


@pytest.mark.parametrize("shape", [(3, 2, 4), (8, 3)])
def test_orthogonal_weights(shape):
    matrix = filled(init.Orthogonal(2, "normal"), shape).reshape(shape[0], -1)
    assert_close(np.linalg.svd(matrix, compute_uv=False), [2, 2, 2])


TENT = [0.25, 0.75, 0.75, 0.25]


@pytest.mark.parametrize(
    "initializer, name, want",
    [
        (init.create("zeros"), "a_weight", [0, 0]),
        (init.create("ones"), "a_weight", [1, 1]),
        (init.Constant(3), "a_weight", [3, 3]),
        (init.Constant([1, 2]), "a_weight", [[1, 2], [1, 2]]),
        (init.Constant(3), "a_bias", [0, 0]),
        (init.Constant(3), "a_beta", [0, 0]),
        (init.Constant(3), "a_gamma", [1, 1]),
        (init.LSTMBias(5), "a_weight", [0, 0, 5, 5, 0, 0, 0, 0]),
        (init.Bilinear(), "a_weight", [[np.outer(TENT, TENT)]] * 2),
        (init.Mixed(["b", "a_", ".*"], [init.One(), init.Constant(2), init.Zero()]), "a_weight", [2, 2]),
        (init.Load({"arg:a_weight": mx.nd.array([4, 5])}), "a_weight", [4, 5]),
        (init.Load({}, default_init=init.One()), "a_weight", [1, 1]),
    ],
)
@pytest.mark.parametrize("dtype", ["float16", "float64"])
def test_fixed_values(initializer, name, want, dtype):
    np.testing.assert_array_equal(filled(initializer, np.shape(want), name, dtype), want)


def test_a_variables_own_initializer_wins_whatever_its_name():
    assert (filled(init.Zero(), name="a_bias", attrs={"__init__": init.Constant(2).dumps()}) == 2).all()


def test_a_plain_name_has_rules_for_moving_statistics():
    array = mx.nd.zeros(2)
    init.Uniform()("norm_moving_var", array)
    assert array.asnumpy().tolist() == [1, 1]


def test_a_fused_lstm_gets_its_forget_bias():
    # 4 gates of 2 units, on 3 inputs and 2 states, then the two biases.
    values = filled(init.FusedRNN(init.Constant(7), 2, 1, "lstm", forget_bias=3), (56,))
    assert values.tolist() == [7] * 40 + [0, 0, 3, 3, 0, 0, 0, 0] * 2


def test_a_users_initializer_is_created_by_name_and_logs(caplog):
    @init.register
    class Counting(init.Initializer):
        def _init_weight(self, name, array):
            array[:] = np.arange(array.size)

    with caplog.at_level(logging.INFO):
        values = filled(init.create("counting").set_verbosity(True, lambda array: array.size), (3,))
    assert values.tolist() == [0, 1, 2]
    assert "Initialized a_weight as weight: 3" in caplog.text


@pytest.mark.parametrize(
    "action, words",
    [
        (lambda: init.create("xavire"), "xavier"),
        (lambda: init.Xavier(factor_type="inn"), "factor_type"),
        (lambda: filled(init.Xavier(), (3,)), "two or more dimensions, but a_weight"),
        (lambda: filled(init.One(), name="label"), "data_names or label_names"),
        (lambda: filled(init.Constant([1, 2])), r"its Constant has shape \(2,\)"),
        (lambda: filled(init.Bilinear()), "four dimensions"),
        (lambda: filled(init.Mixed(["b"], [init.One()])), "a_weight matches none"),
        (lambda: filled(init.Load({"a_weight": mx.nd.ones(2)})), r"loaded one has \(2,\)"),
        (lambda: filled(init.Load({"a_weigth": mx.nd.ones(2)})), "a_weigth"),
    ],
)
def test_mistakes_are_named(action, words):
    with pytest.raises((ValueError, mx.MXNetError), match=words):
        action()
