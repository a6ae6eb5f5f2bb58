"""SyncBatchNorm on parts of a batch equals BatchNorm on the whole."""

import numpy as np
import pytest

import mxlite as mx
from mxlite.gluon import nn
from mxlite.gluon.contrib.nn import HybridConcurrent, SyncBatchNorm

CONTEXTS = [mx.cpu(0), mx.cpu(1)]
ROWS = mx.nd.array(np.random.default_rng(0).normal(3, 2, (7, 4)))


def network(norm, contexts):
    net, branches = nn.HybridSequential(), HybridConcurrent()
    branches.add(norm(), norm())
    net.add(nn.Dense(3, in_units=4), branches, nn.Dense(3, "tanh", in_units=6), norm())
    net.initialize(ctx=contexts)
    for at, param in enumerate(net.collect_params().values()):
        param.set_data(np.random.default_rng(at).uniform(0.1, 0.5, param.shape))
    return net


def trained(norm, contexts, hybridize=False, together=True):
    net = network(norm, contexts)
    net.hybridize(hybridize)
    trainer = mx.gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 0.05})
    for _ in range(3):
        losses = []
        for part in mx.gluon.utils.split_and_load(ROWS, contexts, even_split=False):
            with mx.autograd.record():
                losses.append((net(part) ** 3).sum(1))
            if not together:
                losses[-1].backward()
        if together:
            mx.autograd.backward(losses)
        trainer.step(len(ROWS))
    results = [np.concatenate([loss.asnumpy() for loss in losses]), net(ROWS.as_in_context(contexts[0])).asnumpy()]
    return results + [param.list_data()[-1].asnumpy() for param in net.collect_params().values()]


@pytest.mark.parametrize("together", [True, False])
@pytest.mark.parametrize("hybridize", [False, True])
def test_uneven_parts_train_as_the_whole_batch(hybridize, together):
    got = trained(lambda: SyncBatchNorm(3, 2), CONTEXTS, hybridize, together)
    for ours, whole in zip(got, trained(lambda: nn.BatchNorm(in_channels=3), [mx.cpu()]), strict=True):
        np.testing.assert_allclose(ours, whole, rtol=1e-3, atol=1e-4)


def test_a_module_on_three_contexts_trains_as_on_one():
    results = []
    for contexts in ([*CONTEXTS, mx.cpu(2)], CONTEXTS[:1]):
        net = mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=2, name="fc")
        net = mx.sym.contrib.SyncBatchNorm(net, ndev=len(contexts), key="norm", fix_gamma=False, name="norm")
        module = mx.mod.Module(mx.sym.SoftmaxOutput(net, name="softmax"), context=contexts)
        mx.random.seed(0)
        module.fit(mx.io.NDArrayIter(ROWS, ROWS[:, 0] > 3, 7), num_epoch=3, initializer=mx.init.Xavier())
        results.append({name: array.asnumpy() for own in module.get_params() for name, array in own.items()})
    for name, array in results[0].items():
        np.testing.assert_allclose(array, results[1][name], rtol=1e-4, atol=1e-6)


def test_a_read_before_all_contexts_have_come_raises_and_loses_nothing():
    layer = SyncBatchNorm(4, 2)
    layer.initialize(ctx=CONTEXTS)
    with mx.autograd.record():
        output = layer(ROWS)
    with pytest.raises(mx.MXNetError, match=r"between 2 contexts.*only cpu\(0\)"):
        output.asnumpy()
    np.testing.assert_allclose(output.asnumpy().std(0), 1, rtol=1e-4)
