import numpy as np
import pytest
from small_networks import X, Y, assert_close

import mxlite as mx
from mxlite.optimizer import minimize

HALVING = {"optimizer": "sgd", "optimizer_params": {"learning_rate": 0.25}}


def bowl(x):
    return ((x - 3) ** 2).sum()


@pytest.mark.parametrize("make", [mx.nd.array, np.array, list, mx.np.array], ids=["nd", "numpy", "list", "mx.np"])
def test_it_stops_at_the_first_step_within_the_tolerance(make):
    # Each step halves the distance, so step n moves by 4 / 2 ** n.
    x0 = make([7, 4])
    found = minimize(bowl, x0, tol=1 / 16, **HALVING)
    assert (found.steps, found.converged, found.loss) == (6, True, 17 / 4096)
    assert found.x.asnumpy().tolist() == [3 + 1 / 16, 3 + 1 / 64]
    assert found.x.grad is None and x0[0] == 7


@pytest.mark.parametrize("max_steps, x", [(0, 7), (2, 4)])
def test_it_gives_up_after_max_steps(max_steps, x):
    found = minimize(bowl, [7, 3], max_steps=max_steps, **HALVING)
    assert (found.x[0].asscalar(), *found[1:]) == (x, (x - 3) ** 2, max_steps, False)


def test_the_defaults_find_a_minimum_nearby():
    found = minimize(bowl, mx.nd.array([2.9, 3.05]))
    assert found.converged
    np.testing.assert_allclose(found.x.asnumpy(), 3, atol=1e-3)


@pytest.mark.parametrize(
    "objective, x0, rate",
    [
        (lambda x: (x - 40_005) ** 2, [40_000], 1e-3),
        (bowl, [7], 1e-9),
        (lambda x: (x[0] - 40_005) ** 2 + 1e6 * x[1] ** 2, [40_000, 0], 1e-3),
    ],
    ids=["rounded away", "tiny rate", "beside a steep valley"],
)
def test_short_steps_on_a_slope_are_no_convergence(objective, x0, rate):
    found = minimize(objective, x0, optimizer_params={"learning_rate": rate}, max_steps=20)
    assert (found.converged, found.steps, found.x[0].asscalar()) == (False, 20, x0[0])


def test_weight_decay_is_part_of_what_is_minimized():
    found = minimize(bowl, [7], "sgd", {"learning_rate": 0.25, "wd": 1})
    assert found.converged and found.x.asscalar() == pytest.approx(2, abs=1e-5)


def test_a_dict_of_arrays_reaches_the_least_squares_fit():
    rows, targets = mx.nd.array(X), mx.nd.array(Y)
    x0 = {"line": [mx.nd.zeros(4), mx.nd.zeros(1)], "unused": mx.nd.ones(1)}
    optimizer = mx.optimizer.SGD(learning_rate=0.005, momentum=0.5)
    found = minimize(lambda x: (mx.nd.dot(rows, x["line"][0]) + x["line"][1] - targets) ** 2, x0, optimizer)
    best, (residual,), *_ = np.linalg.lstsq(np.c_[X, np.ones(len(X))], Y, rcond=None)
    assert_close(mx.nd.concat(*found.x["line"], dim=0), best)
    assert (found.loss, found.x["unused"].asscalar()) == (pytest.approx(residual, rel=1e-5), 1)


def test_a_float64_array_keeps_its_precision():
    found = minimize(bowl, mx.nd.array([7, 4], dtype="float64"), tol=1e-12, **HALVING)
    assert found.x.dtype == np.float64
    assert 0 < abs(found.x.asnumpy() - 3).max() < 1e-11


@pytest.mark.parametrize(
    "objective, x0, options, error, words",
    [
        (mx.nd.log, [-1, 1], {}, mx.MXNetError, "after 0 steps, because the loss is nan"),
        (mx.nd.sqrt, [0, 1], {}, mx.MXNetError, "the step, though not the loss"),
        (bowl, [7, 4], HALVING | {"optimizer_params": {"learning_rate": 1e6}}, mx.MXNetError, "not finite"),
        (lambda x: bowl(x).asscalar(), [7, 4], {}, TypeError, "must return an NDArray"),
        (lambda x: mx.nd.ones(1), [7, 4], {}, mx.MXNetError, "does not depend on"),
        (bowl, [], {}, ValueError, "at least one number"),
        (bowl, [7, 4], {"tol": -1}, ValueError, "tol"),
        (bowl, [7, 4], {"optimizer": "adma"}, ValueError, "adam"),
    ],
)
def test_failures_are_named(objective, x0, options, error, words):
    with pytest.raises(error, match=words):
        minimize(objective, x0, **options)
    assert not mx.autograd.is_recording()
