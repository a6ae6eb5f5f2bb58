"""The methods and fields of Trainer and Parameter that libraries replace or read."""

import types

import pytest

import mxlite as mx
from mxlite import gluon

TWO = [mx.cpu(0), mx.cpu(1)]


def parameter(kind=gluon.Parameter, contexts=None):
    param = kind("w", shape=1, init="ones")
    param.initialize(ctx=contexts)
    return param


def stepped(param, trainer):
    """Return the weights after a step in which each context has the gradient 1."""
    with mx.autograd.record():
        losses = [param.data(ctx) * 1 for ctx in param.list_ctx()]
    mx.autograd.backward(losses)
    trainer.step(1)
    return [array.asscalar() for array in param.list_data()]


class Averaging(gluon.Trainer):
    def _allreduce_grads(self):
        super()._allreduce_grads()
        for grad in self._params[0].list_grad():
            grad /= len(self._contexts)


class Twice(gluon.Trainer):
    def _update(self, ignore_stale_grad=False):
        self._optimizer.rescale_grad *= 2
        super()._update(ignore_stale_grad)


class Rescaling(gluon.Trainer):
    def _check_and_rescale_grad(self, scale):
        super()._check_and_rescale_grad(scale / 4)


class Unconnected(gluon.Trainer):
    def _init_kvstore(self):
        self._kvstore, self._update_on_kvstore, self._kv_initialized = None, False, True


class OwnOptimizer(gluon.Trainer):
    def _init_optimizer(self, optimizer, optimizer_params):
        self._optimizer = mx.optimizer.SGD(learning_rate=3)
        self._updaters = [mx.optimizer.get_updater(self._optimizer) for _ in self._contexts]


@pytest.mark.parametrize(
    "kind, weight",
    [(gluon.Trainer, -1), (Averaging, 0), (Twice, -3), (Rescaling, 0.5), (Unconnected, 0), (OwnOptimizer, -5)],
)
def test_a_trainers_replaced_method_takes_effect(kind, weight):
    param = parameter(contexts=TWO)
    assert stepped(param, kind([param], "sgd", {"learning_rate": 1})) == [weight] * 2


@pytest.mark.parametrize("contexts", [TWO[:1], TWO])
def test_a_program_finds_the_states_where_mxnet_keeps_them(contexts, tmp_path):
    param = parameter(contexts=contexts)
    trainer = gluon.Trainer([param], "sgd", {"learning_rate": 1, "momentum": 0.5})
    stepped(param, trainer)
    assert trainer._kv_initialized and not trainer._params_to_init
    assert trainer._update_on_kvstore == (len(contexts) == 2)
    if trainer._update_on_kvstore:
        trainer._kvstore.save_optimizer_states(tmp_path / "run.states")
        stepped(param, trainer)
        trainer._kvstore.load_optimizer_states(tmp_path / "run.states")
    updater = trainer._kvstore._updater if trainer._update_on_kvstore else trainer._updaters[0]
    assert updater.states[0].asscalar() == -len(contexts)


def test_a_registered_store_gets_one_key_for_each_parameter():
    keys = []

    @mx.kv.KVStoreBase.register
    class Noting(mx.kv.TestStore):
        def broadcast(self, key, value, out, priority=0):
            keys.append(key)
            super().broadcast(key, value, out)

        def pushpull(self, key, value, out=None, priority=0):
            keys.append(key)
            super().pushpull(key, value, out)

    param = parameter(contexts=TWO)
    assert stepped(param, gluon.Trainer([param], "sgd", {"learning_rate": 1}, kvstore="noting")) == [-1, -1]
    assert set(keys) == {"w"} and mx.kv.create("teststore").type == "teststore"


class Tripled(gluon.Parameter):
    def data(self, ctx=None):
        return self._check_and_get(self._data, ctx) * 3


class Clipped(gluon.Parameter):
    def list_grad(self):
        return [grad.clip(0, 0.25) for grad in super().list_grad()]


@pytest.mark.parametrize("kind, weight, grad", [(Tripled, -2, 3), (Clipped, 0.75, 1)])
def test_a_parameters_replaced_method_takes_effect(kind, weight, grad):
    param = parameter(kind)
    assert stepped(param, gluon.Trainer([param], "sgd", {"learning_rate": 1})) == [weight]
    assert param.grad().asscalar() == grad


def test_a_deferred_initialization_goes_through_init_impl():
    layer = gluon.nn.Dense(1)
    layer.initialize(mx.init.One())
    inner = layer.weight._init_impl
    layer.weight._init_impl = types.MethodType(lambda self, data, contexts: inner(data * 2, contexts), layer.weight)
    assert layer(mx.nd.ones((1, 2))).asscalar() == 4


def test_a_parameter_that_is_given_anothers_fields_shares_its_arrays():
    old, new = parameter(), gluon.Parameter("w", shape=1)
    for field in ("_data", "_grad", "_ctx_list", "_ctx_map", "_trainer"):
        setattr(new, field, getattr(old, field))
    assert new.data(mx.cpu()) is old.data() and new.grad() is old.grad()


def test_moving_an_uninitialized_parameter_is_a_value_error():
    with pytest.raises(ValueError, match="not been initialized"):
        gluon.Parameter("w", shape=2).reset_ctx(mx.cpu())
