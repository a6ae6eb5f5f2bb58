import copy

import numpy as np
import pytest
from small_networks import assert_close, fitted, weights

import mxlite as mx
from mxlite.optimizer.attaching import attach

NAMES = {0: "a_weight", 1: "a_bias", 2: "a_gamma"}


def stepped(optimizer, together=True, dtype=None):
    """Return three weights of 1 after one update with gradients of 1."""
    arrays, grads = [mx.nd.ones(1, dtype=dtype) for _ in NAMES], [mx.nd.ones(1, dtype=dtype)] * 3
    updater = mx.optimizer.get_updater(optimizer)
    for arguments in [(list(NAMES), grads, arrays)] if together else zip(NAMES, grads, arrays):
        updater(*arguments)
    return [array.asscalar() for array in arrays]


@pytest.mark.parametrize("together", [True, False])
def test_multipliers_apply_by_name_or_index_and_biases_do_not_decay(together):
    optimizer = mx.optimizer.SGD(learning_rate=0.1, wd=1, param_idx2name=NAMES)
    assert_close(stepped(optimizer, together), [0.8, 0.9, 0.8])
    optimizer.set_lr_mult({"a_weight": 2, 2: 0})
    optimizer.set_wd_mult({"a_bias": 3})
    assert_close(stepped(optimizer, together), [0.6, 0.6, 1])
    assert optimizer.num_update == 2


def test_a_users_optimizer_trains_as_the_built_in_one_does():
    @mx.optimizer.register
    class HeavyBall(mx.optimizer.Optimizer):
        def create_state(self, index, weight):
            return mx.nd.zeros_like(weight)

        def update(self, index, weight, grad, state):
            self._update_count(index)
            state[:] = 0.9 * state - self._get_lr(index) * self.rescale_grad * grad
            weight += state

    assert_close(weights(fitted(optimizer="heavyball", optimizer_params={"learning_rate": 0.1})), weights(fitted()))


@pytest.mark.parametrize("base", [mx.optimizer.NAG, mx.optimizer.SGD])
def test_a_subclass_that_replaces_a_hook_is_asked_for_each_parameter(base):
    class ByIndex(base):
        def _get_lr(self, index):
            return index / 10

    assert_close(stepped(ByIndex()), [1, 0.9, 0.8])


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize("name", ["SGD", "NAG", "LARS", "LAMB", "Adam"])
def test_the_update_of_a_subclass_is_called_for_each_parameter(name, dtype):
    base = getattr(mx.optimizer, name)

    class Doubling(base):
        def update(self, index, weight, grad, state):
            super().update(index, weight, grad, state)
            weight *= 2

    options = {"learning_rate": 0.25, "multi_precision": True}
    plain = stepped(base(**options), dtype=dtype)
    assert stepped(Doubling(**options), dtype=dtype) == [2 * weight for weight in plain]


def test_a_subclass_that_replaces_both_updates_acts_once():
    class Both(mx.optimizer.SGD):
        def update(self, *arguments):
            self.lr *= 2
            super().update(*arguments)

        def update_multi_precision(self, *arguments):
            self.lr *= 2
            super().update_multi_precision(*arguments)

    class Circular(mx.optimizer.SGD):
        def update(self, index, weight, grad, state):
            self.update_multi_precision(index, weight, 2 * grad, state)

    assert stepped(Both(learning_rate=0.25)) == stepped(Circular(learning_rate=0.25)) == [0.5] * 3


def test_a_library_that_wraps_the_subclasses_of_optimizer_finds_the_built_in_ones():
    assert {"SGD", "Adam", "RMSProp", "LAMB"} <= {klass.__name__ for klass in mx.optimizer.Optimizer.__subclasses__()}


FROZEN = {"a_bias": {"__lr_mult__": "0"}, "a_gamma": {"__lr_mult__": "0"}}


def test_variables_multipliers_apply_unless_the_optimizer_has_its_own():
    optimizer = mx.optimizer.SGD(learning_rate=0.25)
    attach(optimizer, list(NAMES.values()), FROZEN)
    optimizer.set_lr_mult({"a_gamma": 2})
    assert stepped(optimizer) == [0.75, 1, 0.5]
    attach(optimizer, list(NAMES.values()), {})
    assert stepped(optimizer) == [0.75, 0.75, 0.5]


@pytest.mark.parametrize(
    "names, key",
    [({at: NAMES[at // 2] for at in range(6)}, "a_bias"), ({at: NAMES[at // 2] for at in range(6)}, 2)]
    + [(dict(enumerate("xyz")), key) for key in ("y", 1)],
)
def test_a_programs_own_numbering_keeps_its_meaning(names, key):
    optimizer = mx.optimizer.SGD(learning_rate=0.25, param_idx2name=names)
    optimizer.set_lr_mult({key: 0})
    attach(optimizer, list(NAMES.values()), {})
    assert stepped(optimizer) == [0.75, 1, 0.75]


def test_an_optimizer_that_serves_two_models_keeps_their_multipliers_apart():
    optimizer, updaters = mx.optimizer.SGD(learning_rate=0.25), []
    for name in ("a_bias", "a_weight"):
        attach(optimizer, [name], FROZEN)
        updaters.append(mx.optimizer.get_updater(optimizer))
    arrays = [mx.nd.ones(1), mx.nd.ones(1)]
    for updater, array in zip(updaters, arrays):
        updater(0, mx.nd.ones(1), array)
    assert [array.asscalar() for array in arrays] == [1, 0.75]


def test_a_copy_counts_by_itself():
    original = mx.optimizer.SGD()
    stepped(original)
    twin = copy.deepcopy(original)
    stepped(twin)
    assert (original.num_update, twin.num_update) == (1, 2)


def test_a_refused_update_changes_nothing():
    optimizer, weight = mx.optimizer.Nadam(param_idx2name=NAMES), mx.nd.ones(1)
    with pytest.raises(mx.MXNetError, match=r"a_weight has shape \(1,\), but its gradient has \(2,\)"):
        mx.optimizer.get_updater(optimizer)(0, mx.nd.ones(2), weight)
    assert (optimizer.num_update, optimizer.m_schedule, weight.asscalar()) == (0, 1, 1)


@pytest.mark.parametrize(
    "action, error, words",
    [
        (lambda: mx.optimizer.create("adma"), ValueError, "adam"),
        (lambda: mx.optimizer.SGD(momentun=0.9), TypeError, "momentum"),
        (lambda: mx.optimizer.Adam(learning_rate="0.1"), TypeError, "learning_rate must be a number"),
        (lambda: stepped(mx.optimizer.SGD(momentum="high")), TypeError, "momentum must be a number"),
        (lambda: stepped(mx.optimizer.Adam(beta1=1)), ValueError, "beta1 must be below 1"),
        (lambda: mx.optimizer.SGD(lr_scheduler=0.1), TypeError, "must be callable"),
        (lambda: mx.optimizer.SGD(lr_scheduler=lambda count: 1).set_learning_rate(1), UserWarning, "lr_scheduler"),
        (lambda: mx.optimizer.get_updater("sgd"), TypeError, "Expected an Optimizer"),
        (lambda: mx.optimizer.SGD().update(0, np.ones(1), mx.nd.ones(1), None), TypeError, "must be NDArrays"),
        (lambda: stepped(mx.optimizer.Optimizer()), NotImplementedError, "must define update"),
        (lambda: stepped(mx.optimizer.contrib.GroupAdaGrad()), mx.MXNetError, "matrices only"),
        (lambda: mx.optimizer.LBSGD(warmup_strategy="linaer"), ValueError, "linear"),
    ],
)
def test_mistakes_are_named(action, error, words):
    with pytest.raises(error, match=words):
        action()


def test_many_parameters_are_updated_in_groups_all_or_none(monkeypatch):
    monkeypatch.setattr(mx.optimizer.fused, "MAX_GROUP", 2)
    optimizer = mx.optimizer.SGD(learning_rate=1, momentum=0.5)
    optimizer.set_lr_mult({index: index + 1 for index in range(5)})
    updater, weights = mx.optimizer.get_updater(optimizer), [mx.nd.zeros(1) for _ in range(5)]
    grads = [mx.nd.array([10**index]) for index in range(5)]
    updater(list(range(5)), grads, weights)
    with pytest.raises(mx.MXNetError, match="parameter 4 has shape"):
        updater(list(range(5)), [*grads[:4], mx.nd.ones(2)], weights)
    assert [weight.asscalar() for weight in weights] == [-1, -20, -300, -4000, -50000]
    assert optimizer.num_update == 1


def test_a_hand_written_update_on_two_devices_finds_the_multipliers():
    optimizer = mx.optimizer.SGD(learning_rate=0.25)
    attach(optimizer, ["a_weight", "a_bias"], FROZEN)
    arrays, grads = ([[mx.nd.ones(1, mx.cpu(at)) for at in range(2)] for _ in range(2)] for _ in range(2))
    mx.model._update_params(arrays, grads, mx.optimizer.get_updater(optimizer), 2)
    assert [[array.asscalar() for array in copies] for copies in arrays] == [[0.75, 0.75], [1, 1]]
