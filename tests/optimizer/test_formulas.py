"""Every optimizer and update operator against its formula, written again in float64 NumPy."""

from collections import defaultdict
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.linalg import norm
from small_networks import assert_close

import mxlite as mx

pytestmark = pytest.mark.usefixtures("tier")

LR, WD, RESCALE, CLIP = 0.1, 0.2, 0.5, 0.3
COMMON = {"learning_rate": LR, "wd": WD, "rescale_grad": RESCALE, "clip_gradient": CLIP}
START, *GRADS = np.random.RandomState(0).uniform(-1, 1, (5, 2, 3)).astype("float32")
BETAS = {"beta1": 0.6, "beta2": 0.9, "epsilon": 0.05}

# A formula gets the weight, the raw gradient, the count of updates, its memory `s` and its options `o`.


def clipped(grad):
    return np.clip(RESCALE * grad, -CLIP, CLIP)


def clipped_with_decay(w, grad):
    return np.clip(RESCALE * grad + WD * w, -CLIP, CLIP)


def average(s, name, keep, sample):
    s[name] += (1 - keep) * (sample - s[name])
    return s[name]


def moments(s, o, g):
    return average(s, "m", o.beta1, g), average(s, "v", o.beta2, g**2)


def sgd(w, grad, t, s, o, lr=LR):
    s["m"] = getattr(o, "momentum", 0) * s["m"] - lr * (clipped(grad) + WD * w)
    return w + s["m"]


def nag(w, grad, t, s, o):
    g = clipped(grad) + WD * w
    s["m"] = o.momentum * s["m"] + g
    return w - LR * (g + o.momentum * s["m"])


def signum(w, grad, t, s, o):
    if not o.momentum:
        return (1 - LR * WD) * w - LR * np.sign(grad)
    return (1 - LR * o.wd_lh) * w - LR * np.sign(average(s, "m", o.momentum, clipped(grad) + WD * w))


def dcasgd(w, grad, t, s, o):
    g, previous, s["w"] = clipped(grad), s.get("w", w), w
    s["m"] = o.momentum * s["m"] - LR * (g + WD * w + o.lamda * g**2 * (w - previous))
    return w + s["m"]


def lars(w, grad, t, s, o):
    return sgd(w, grad, t, s, o, LR * o.eta * norm(w) / (norm(RESCALE * grad) + WD * norm(w) + o.eps))


def lbsgd(w, grad, t, s, o):
    s["total"] += grad
    if t % o.batch_scale:
        return w
    growth = 1 + (o.batch_scale - 1) * t / (o.warmup_epochs * o.updates_per_epoch)
    return sgd(w, s.pop("total") / o.batch_scale, t, s, o, LR * growth)


def adagrad(w, grad, t, s, o):
    s["n"] += clipped(grad) ** 2
    return w - LR * (clipped(grad) / np.sqrt(s["n"] + o.eps) + WD * w)


def groupadagrad(w, grad, t, s, o):
    s["n"] += (clipped(grad) ** 2).mean(axis=1, keepdims=True)
    return w - LR * clipped(grad) / np.sqrt(s["n"] + o.eps)


def adadelta(w, grad, t, s, o):
    g = clipped(grad)
    delta = g * np.sqrt((s["d"] + o.epsilon) / (average(s, "n", o.rho, g**2) + o.epsilon))
    average(s, "d", o.rho, delta**2)
    return w - delta - WD * w


def rmsprop(w, grad, t, s, o):
    h = clipped_with_decay(w, grad)
    spread = average(s, "n", o.gamma1, h**2) - o.centered * average(s, "m", o.gamma1, h) ** 2
    s["d"] = o.centered * o.gamma2 * s["d"] - LR * h / np.sqrt(spread + o.epsilon)
    return np.clip(w + s["d"], -o.clip_weights, o.clip_weights)


def adam(w, grad, t, s, o):
    m, v = moments(s, o, clipped_with_decay(w, grad))
    return w - LR * np.sqrt(1 - o.beta2**t) / (1 - o.beta1**t) * m / (np.sqrt(v) + o.epsilon)


def adamax(w, grad, t, s, o):
    h = clipped_with_decay(w, grad)
    s["u"] = np.maximum(o.beta2 * s["u"], abs(h))
    return w - LR / (1 - o.beta1**t) * average(s, "m", o.beta1, h) / s["u"]


def nadam(w, grad, t, s, o):
    h = clipped_with_decay(w, grad)
    m, v = moments(s, o, h)
    mu = o.beta1 * (1 - 0.5 * 0.96 ** (np.arange(1, t + 2) * o.schedule_decay))
    direction = (1 - mu[-2]) * h / (1 - mu[:-1].prod()) + mu[-1] * m / (1 - mu.prod())
    return w - LR * direction / (np.sqrt(v / (1 - o.beta2**t)) + o.epsilon)


def lamb(w, grad, t, s, o):
    m, v = moments(s, o, clipped(grad))
    if o.bias_correction:
        m, v = m / (1 - o.beta1**t), v / (1 - o.beta2**t)
    u = m / (np.sqrt(v) + o.epsilon) + WD * w
    return w - LR * np.clip(norm(w), o.lower_bound, o.upper_bound) / norm(u) * u


def ftrl(w, grad, t, s, o):
    g = clipped(grad)
    s["z"] += g - (np.sqrt(s["n"] + g**2) - np.sqrt(s["n"])) * w / LR
    s["n"] += g**2
    return -np.sign(s["z"]) * np.maximum(abs(s["z"]) - o.lamda1, 0) / ((o.beta + np.sqrt(s["n"])) / LR + WD)


def ftml(w, grad, t, s, o):
    h = clipped_with_decay(w, grad)
    d = (1 - o.beta1**t) / LR * (np.sqrt(average(s, "v", o.beta2, h**2) / (1 - o.beta2**t)) + o.epsilon)
    s["z"], s["d"] = o.beta1 * s["z"] + (1 - o.beta1) * h - (d - o.beta1 * s["d"]) * w, d
    return -s["z"] / d


def adamw(w, grad, t, s, o):
    m, v = moments(s, o, clipped(grad))
    return w - o.eta * (LR * m / (np.sqrt(v) + o.epsilon) + WD * w)


def expected(formula, options, begin=0):
    weight, memory = START.astype("float64"), defaultdict(float)
    for count, grad in enumerate(GRADS, begin + 1):
        weight = formula(weight, grad.astype("float64"), count, memory, SimpleNamespace(**options))
    return weight


def updated(optimizer, dtype="float32", grads=GRADS):
    weight, updater = mx.nd.array(START, dtype=dtype), mx.optimizer.get_updater(optimizer)
    for grad in grads:
        updater(0, grad if isinstance(grad, mx.nd.NDArray) else mx.nd.array(grad, dtype=dtype), weight)
    assert weight.dtype == np.dtype(dtype)
    return weight.asnumpy(), updater.states[0]


RMS = {"gamma1": 0.7, "gamma2": 0.5, "epsilon": 0.01, "clip_weights": 0.3}
LAMB = {**BETAS, "lower_bound": 0.1, "upper_bound": 0.5, "bias_correction": True}
TABLE = [
    (sgd, {}),
    (sgd, {"momentum": 0.8}),
    (nag, {"momentum": 0.8}),
    (nag, {"momentum": 0}),
    (signum, {"momentum": 0.6, "wd_lh": 0.1}),
    (signum, {"momentum": 0}),
    (dcasgd, {"momentum": 0, "lamda": 5}),
    (dcasgd, {"momentum": 0.8, "lamda": 5}),
    (lars, {"momentum": 0.8, "eta": 0.5, "eps": 0.01}),
    (lbsgd, {"momentum": 0.8, "batch_scale": 2, "warmup_epochs": 2, "updates_per_epoch": 3}),
    (adagrad, {"eps": 0.05}),
    (groupadagrad, {"eps": 0.05, "wd": 0}),
    (adadelta, {"rho": 0.7, "epsilon": 0.01}),
    (rmsprop, {**RMS, "centered": False}),
    (rmsprop, {**RMS, "centered": True}),
    (adam, BETAS),
    (adamax, {"beta1": 0.6, "beta2": 0.8}),
    (nadam, {**BETAS, "schedule_decay": 0.5}),
    (lamb, LAMB),
    (lamb, {**BETAS, "lower_bound": 3, "upper_bound": 9, "bias_correction": False}),
    (ftrl, {"lamda1": 0.2, "beta": 0.5}),
    (ftml, BETAS),
]


@pytest.mark.parametrize("formula, options", TABLE, ids=[formula.__name__ for formula, _ in TABLE])
def test_an_optimizer_follows_its_formula(formula, options):
    assert_close(updated(mx.optimizer.create(formula.__name__, **COMMON | options))[0], expected(formula, options))


def test_the_table_has_every_optimizer():
    built_in = {name for name, klass in mx.optimizer.Optimizer.opt_registry.items() if "mxlite." in klass.__module__}
    assert built_in - {formula.__name__ for formula, _ in TABLE} == {"ccsgd", "sgld", "test"}


def test_sgld_adds_noise_of_variance_lr_to_half_a_step():
    mx.random.seed(0)
    weight = mx.nd.zeros(20000)
    mx.optimizer.SGLD(learning_rate=0.04).update(0, weight, mx.nd.full(20000, 10), None)
    assert (weight.asnumpy().mean(), weight.asnumpy().var()) == pytest.approx((-0.2, 0.04), rel=0.04)


def test_begin_num_update_moves_the_bias_correction():
    optimizer = mx.optimizer.Adam(**COMMON, **BETAS, begin_num_update=7)
    assert_close(updated(optimizer)[0], expected(adam, BETAS, begin=7))


def test_float64_weights_are_updated_in_float64():
    got, _ = updated(mx.optimizer.Adam(**COMMON, **BETAS), "float64")
    np.testing.assert_allclose(got, expected(adam, BETAS), rtol=1e-12)


@pytest.mark.parametrize("name, master_at", [("sgd", 1), ("adam", 0)])
def test_multi_precision_keeps_steps_too_small_for_float16(name, master_at):
    optimizer = mx.optimizer.create(name, learning_rate=1e-5, multi_precision=True)
    weight, state = updated(optimizer, "float16", np.ones((40, 2, 3)))
    master = state[master_at].asnumpy()
    np.testing.assert_allclose(START.astype("float16") - master, 4e-4, rtol=0.01)
    np.testing.assert_array_equal(weight, master.astype("float16"))


@pytest.mark.parametrize("lazy", [True, False])
def test_a_lazy_update_leaves_the_rows_without_a_gradient(lazy):
    grad = mx.nd.sparse.row_sparse_array((np.ones((1, 3)), [1]), shape=(2, 3), dtype="float32")
    got, _ = updated(mx.optimizer.SGD(learning_rate=1, wd=0.5, lazy_update=lazy), grads=[grad])
    assert_close(got, [START[0] if lazy else START[0] / 2, START[1] / 2 - 1])


def uncorrected_adam(w, grad, t, s, o):
    return adam(w, grad, np.inf, s, o)


RMS_OPERATOR = {key: value for key, value in RMS.items() if key != "gamma2"}
OPERATORS = [
    ("sgd_update", 0, sgd, {}, {}),
    ("sgd_mom_update", 1, sgd, {"momentum": 0.8}, {}),
    ("nag_mom_update", 1, nag, {"momentum": 0.8}, {}),
    ("signsgd_update", 0, signum, {}, {"momentum": 0}),
    ("signum_update", 1, signum, {"momentum": 0.6, "wd_lh": 0.1}, {}),
    ("adam_update", 2, uncorrected_adam, BETAS, {}),
    ("rmsprop_update", 1, rmsprop, RMS_OPERATOR, {"centered": False, "gamma2": 0}),
    ("rmspropalex_update", 3, rmsprop, RMS, {"centered": True}),
    ("ftrl_update", 2, ftrl, {"lamda1": 0.2, "beta": 0.5}, {}),
]
SCALING = {"rescale_grad": RESCALE, "clip_gradient": CLIP}


def by_operator(step, states):
    """Return the weight after `step(count, weight, grad, *states)` for each gradient."""
    weight, arrays = mx.nd.array(START), [mx.nd.zeros(START.shape) for _ in range(states)]
    for count, grad in enumerate(GRADS, 1):
        step(count, weight, mx.nd.array(grad), *arrays)
    return weight


@pytest.mark.parametrize("name, states, formula, options, implied", OPERATORS, ids=[row[0] for row in OPERATORS])
def test_an_update_operator_follows_its_formula(name, states, formula, options, implied):
    def step(count, *arrays):
        getattr(mx.nd, name)(*arrays, lr=LR, wd=WD, **SCALING, **options, out=arrays[0])

    assert_close(by_operator(step, states), expected(formula, options | implied))


def ftml_step(t, w, *rest):
    mx.nd.ftml_update(w, *rest, lr=LR, wd=WD, t=t, rescale_grad=RESCALE, clip_grad=CLIP, **BETAS, out=w)


def master_step(t, w, grad, velocity):
    half = w.astype("float16")
    mx.nd.mp_sgd_mom_update(half, grad.astype("float16"), velocity, w, lr=LR, wd=WD, momentum=0.8, **SCALING, out=half)
    np.testing.assert_array_equal(half.asnumpy(), w.asnumpy().astype("float16"))


def several_sgd_step(t, *arrays):
    other = [array.copy() for array in arrays]
    options = {"lrs": [9, LR], "wds": [9, WD], "momentum": 0.8, "num_weights": 2}
    mx.nd.multi_sgd_mom_update(*other, *arrays, **options, **SCALING, out=[other[0], arrays[0]])


def preloaded_step(t, w, grad):
    mx.nd.preloaded_multi_sgd_update(w, grad, mx.nd.array([LR]), mx.nd.array([WD]), **SCALING, out=w)


def adamw_step(t, w, *rest):
    for rescale in (RESCALE, np.nan):  # the second changes nothing
        mx.nd.contrib.adamw_update(w, *rest, rescale, LR, 0.7, wd=WD, clip_gradient=CLIP, **BETAS, out=w)


def several_adamw_step(t, *arrays):
    lists = [[array] for array in arrays]
    mx.nd.contrib.multi_adamw_update(*lists, RESCALE, [LR], [WD], [0.7], clip_gradient=CLIP, **BETAS, out=lists[0])


def lamb_phases_step(t, w, *rest):
    direction = mx.nd.lamb_update_phase1(w, *rest, t=t, wd=WD, **BETAS, **SCALING)
    mx.nd.lamb_update_phase2(w, direction, w.norm(), direction.norm(), lr=LR, lower_bound=0.1, upper_bound=0.5, out=w)


def several_lamb_step(t, *arrays):
    lists = [[array] for array in arrays]
    mx.nd.contrib.multi_lamb_update(*lists, [t], [LR], [WD], **LAMB, **SCALING, out=lists[0])


@pytest.mark.parametrize(
    "step, states, formula, options, tolerance",
    [
        (ftml_step, 3, ftml, BETAS, 1e-5),
        (master_step, 1, sgd, {"momentum": 0.8}, 1e-4),
        (several_sgd_step, 1, sgd, {"momentum": 0.8}, 1e-5),
        (preloaded_step, 0, sgd, {}, 1e-5),
        (adamw_step, 2, adamw, {**BETAS, "eta": 0.7}, 1e-5),
        (several_adamw_step, 2, adamw, {**BETAS, "eta": 0.7}, 1e-5),
        (lamb_phases_step, 2, lamb, LAMB, 1e-5),
        (several_lamb_step, 2, lamb, LAMB, 1e-5),
    ],
)
def test_an_operator_with_arguments_of_its_own_follows_its_formula(step, states, formula, options, tolerance):
    np.testing.assert_allclose(by_operator(step, states).asnumpy(), expected(formula, options), atol=tolerance)


def test_operators_over_lists_of_arrays():
    arrays = [mx.nd.array([3, 4]), mx.nd.array([1, np.inf])]
    assert mx.nd.multi_sum_sq(*arrays, num_arrays=2).asnumpy().tolist() == [25, np.inf]
    assert [mx.nd.all_finite(array).asscalar() for array in arrays] == [1, 0]
    assert mx.nd.multi_all_finite(*arrays, num_arrays=2).asscalar() == 0
    mx.nd.reset_arrays(*arrays, num_arrays=2)
    assert not any(array.asnumpy().any() for array in arrays)
    rates = mx.nd.multi_lars(*map(mx.nd.array, ([2, 2], [9, 0], [16, 16], [1, 1])), eta=0.5, eps=1)
    assert_close(rates, [2 * 0.5 * 3 / (4 + 3 + 1), 2])
