import numpy as np
import pytest

import mxlite as mx
from mxlite import engine, gluon
from mxlite.gluon import nn

X = np.array([[1, 2], [0, -1], [3, 1], [-2, 2]], "float32")
Y = np.array([[1], [0], [2], [-1]], "float32")


def network(contexts=None, numbers=(0, 1)):
    net = nn.HybridSequential()
    for units, inputs, number in zip((2, 1), (2, 2), numbers):
        net.add(nn.Dense(units, in_units=inputs, prefix=f"dense{number}_"))
    net.initialize(mx.init.Constant(0.5), ctx=contexts)
    net.hybridize()
    return net


def backward(net, contexts=(mx.cpu(),), y=Y):
    with mx.autograd.record():
        parts = (gluon.utils.split_and_load(array, contexts, even_split=False) for array in (X, y))
        losses = [gluon.loss.L2Loss()(net(x), label) for x, label in zip(*parts)]
    mx.autograd.backward(losses)


def train(net, trainer, steps, **kwargs):
    for _ in range(steps):
        backward(net, **kwargs)
        trainer.step(len(X))
    return np.concatenate([param.data().asnumpy().ravel() for param in net.collect_params().values()])


@pytest.mark.parametrize(("devices", "on_kvstore"), [(1, None), (2, None), (3, False)])
def test_a_step_descends_the_mean_gradient_of_all_contexts(devices, on_kvstore):
    contexts = [mx.cpu(at) for at in range(devices)]
    layer = nn.Dense(1, use_bias=False)
    layer.initialize(mx.init.One(), ctx=contexts)
    trainer = gluon.Trainer(layer.collect_params(), "sgd", {"learning_rate": 0.1}, update_on_kvstore=on_kvstore)
    backward(layer, contexts)
    trainer.step(len(X))
    gradient = (X.sum(1, keepdims=True) - Y).T @ X
    for weight in layer.weight.list_data():
        np.testing.assert_allclose(weight.asnumpy(), 1 - 0.1 * gradient / len(X), rtol=1e-6)
    if on_kvstore is False:
        np.testing.assert_allclose(layer.weight.grad(contexts[-1]).asnumpy(), gradient)


def test_gradients_can_be_clipped_between_the_halves_of_a_step():
    contexts = [mx.cpu(0), mx.cpu(1)]
    param = gluon.Parameter("w", shape=(2,), init="zeros")
    param.initialize(ctx=contexts)
    trainer = gluon.Trainer([param], "sgd", {"learning_rate": 1}, update_on_kvstore=False)
    for context, slope in zip(contexts, ([3, 0], [0, 4])):
        with mx.autograd.record():
            y = param.data(context) * mx.nd.array(slope, context)
        y.backward()
    trainer.allreduce_grads()
    assert [gluon.utils.clip_global_norm([grad], 1) for grad in param.list_grad()] == [5, 5]
    trainer.update(1)
    np.testing.assert_allclose(param.data(contexts[1]).asnumpy(), [-0.6, -0.8])


def test_whole_steps_and_halves_can_follow_each_other():
    contexts = [mx.cpu(0), mx.cpu(1)]
    nets = network(contexts), network(contexts)
    whole, mixed = (gluon.Trainer(net.collect_params(), "adam", {"learning_rate": 0.1}) for net in nets)
    for step in range(4):
        for net in nets:
            backward(net, contexts)
        whole.step(4)
        if step == 2:
            mixed.allreduce_grads()
            mixed.update(4)
        else:
            mixed.step(4)
        np.testing.assert_allclose(*(net[1].weight.data(contexts[1]).asnumpy() for net in nets), rtol=1e-5)


def test_a_stale_gradient_stops_the_whole_step_unless_it_is_ignored():
    net = network()
    trainer = gluon.Trainer(net.collect_params(), "sgd", {"wd": 1})
    backward(net[1])
    with pytest.raises(UserWarning, match="dense0_bias.*ignore_stale_grad"):
        trainer.step(1)
    assert net[1].weight.data()[0, 0].asscalar() == 0.5
    trainer.step(1, ignore_stale_grad=True)
    assert net[0].weight.data()[0, 0].asscalar() == 0.5 != net[1].weight.data()[0, 0].asscalar()


@pytest.mark.parametrize("numbers", [(0, 1), (9, 10)], ids=["same names", "names that sort otherwise"])
def test_a_resumed_run_equals_the_uninterrupted_one(numbers, tmp_path):
    def start(net):
        schedule = mx.lr_scheduler.FactorScheduler(step=2, factor=0.5)
        return net, gluon.Trainer(net.collect_params(), "adam", {"learning_rate": 0.1, "lr_scheduler": schedule})

    net, trainer = start(network())
    train(net, trainer, 3)
    net.save_parameters(tmp_path / "net.params")
    trainer.save_states(tmp_path / "trainer.states")
    resumed, again = start(network(numbers=numbers))
    resumed.load_parameters(tmp_path / "net.params")
    again.load_states(tmp_path / "trainer.states")
    np.testing.assert_allclose(train(resumed, again, 3), train(net, trainer, 3), rtol=1e-6)


def test_a_settled_loop_compiles_nothing():
    net = network()
    trainer = gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 0.01})
    train(net, trainer, 8)
    before = engine.compiles.count
    trainer.set_learning_rate(0.02)
    train(net, trainer, 20)
    assert engine.compiles.count == before


def test_divergence_is_reported_once():
    net = network()
    trainer = gluon.Trainer(net.collect_params(), "sgd")
    with pytest.warns(UserWarning, match="diverged") as caught:
        for _ in range(4):
            train(net, trainer, 1, y=Y * np.nan)
    assert len(caught) == 1


@pytest.mark.parametrize("stray", [3, -1])
def test_a_label_outside_the_classes_is_refused_unless_it_is_masked(stray):
    loss, scores, labels = gluon.loss.SoftmaxCrossEntropyLoss(), mx.nd.ones((2, 3)), mx.nd.array([1, stray])
    assert loss(scores, labels, mx.nd.array([[1], [0]])).asnumpy().tolist() == pytest.approx([np.log(3), 0])
    for weights in ((), (mx.nd.array([[0], [1]]),)):
        with pytest.raises(mx.MXNetError, match=f"label {stray}, but there are 3 classes"):
            loss(scores, labels, *weights)


class WithSymbols(gluon.HybridBlock):
    def __init__(self):
        super().__init__()
        self.layer, self.loss = nn.Dense(3), gluon.loss.SoftmaxCrossEntropyLoss()

    def hybrid_forward(self, F, x, label):
        return self.loss(self.layer(x), label.reshape((-1,)))


class WithArrays(gluon.HybridBlock):
    def __init__(self):
        super().__init__()
        self.inner = WithSymbols()

    def forward(self, x, label):
        return self.inner(x, label)


@pytest.mark.parametrize("kind", [WithSymbols, WithArrays])
def test_a_loss_inside_a_hybridized_block_refuses_labels_too(kind):
    net = kind()
    net.initialize()
    net.hybridize()
    net(mx.nd.ones((2, 2)), mx.nd.array([[0], [2]]))
    with pytest.raises(mx.MXNetError, match="label 3, but there are 3 classes"):
        net(mx.nd.ones((2, 2)), mx.nd.array([[0], [3]]))


def test_a_computed_label_outside_the_classes_is_refused_some_calls_later(tier):
    loss, scores = gluon.loss.SoftmaxCrossEntropyLoss(), mx.nd.ones((2, 3))
    with pytest.raises(mx.MXNetError, match="label 3"):
        for shift in [0] * 20 + [1] + [0] * 20:
            loss(scores, mx.nd.array([0, 2]) + shift).wait_to_read()


def test_the_old_gradient_of_an_idle_context_stays_out_of_the_sum():
    param = gluon.Parameter("w", shape=1, init="zeros")
    param.initialize(ctx=[mx.cpu(0), mx.cpu(1)])
    trainer = gluon.Trainer([param], "sgd", {"learning_rate": 1})
    for used in (2, 1):
        with mx.autograd.record():
            losses = [array * 1 for array in param.list_data()[:used]]
        mx.autograd.backward(losses)
        trainer.step(1, ignore_stale_grad=True)
    assert param.data(mx.cpu(1)).asscalar() == -3


@pytest.mark.parametrize(
    ("action", "error", "words"),
    [
        (lambda: gluon.Trainer(network(), "sgd"), ValueError, "collect_params"),
        (lambda: gluon.Trainer([], "sgd"), ValueError, "at least one"),
        (lambda: gluon.Trainer(nn.Dense(1).params, "sgd"), mx.MXNetError, "initialize"),
        (lambda: gluon.Trainer([network()[0].bias, network(mx.cpu(1))[1].bias], "sgd"), mx.MXNetError, "contexts"),
        (lambda: gluon.Trainer(network()[0].params, "sgd").step(0), ValueError, "batch_size"),
        (lambda: network().collect_params().setattr("grad_reg", "null"), AttributeError, "mean 'grad_req'"),
        (lambda: gluon.utils.split_data(mx.nd.ones(5), 2), ValueError, "even_split=False"),
    ],
)
def test_mistakes_are_named(action, error, words):
    with pytest.raises(error, match=words):
        action()
