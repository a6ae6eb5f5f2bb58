"""Tests that need four JAX devices. test_store.py runs them in a process of their own."""

import numpy as np
import pytest
from small_networks import (
    MOMENTUM,
    NET,
    START,
    Pieces,
    X,
    Y,
    assert_close,
    batch,
    batches,
    bound,
    by_hand,
    fitted,
    weights,
)

import mxlite as mx
from mxlite import engine
from mxlite.kvstore.collective import traffic

CONTEXTS = [mx.cpu(1), mx.cpu(2)]


@pytest.fixture(autouse=True)
def compiled():
    """The interpreter's results are NumPy's, and on no device of JAX's."""
    with engine.compiling("always"):
        yield


def test_interpreted_results_are_summed_over_the_devices_too():
    with engine.compiling("never"):
        assert_close(weights(fitted(context=CONTEXTS)), weights(fitted()))


def homes(arrays):
    return [engine.resolve(array.value).device.id for array in arrays]


def collectives(action):
    before = traffic.collectives, traffic.nbytes
    action()
    return traffic.collectives - before[0], traffic.nbytes - before[1]


def test_arrays_follow_their_context():
    array = mx.nd.ones(3, mx.cpu(2)) + 1
    target = array.copyto(mx.nd.zeros(3, mx.cpu(1)))
    # Values from the host move when they are first used.
    assert homes([array + 1, array.as_in_context(mx.cpu(3)), target, mx.nd.array([1], mx.cpu(3)) + 1]) == [2, 3, 1, 3]


def test_a_module_keeps_a_copy_on_each_device_and_sums_once():
    module = bound(context=CONTEXTS)
    module.init_optimizer(optimizer_params=MOMENTUM)
    module.forward_backward(batch())
    assert collectives(module.update) == (1, sum(value.nbytes for value in START.values()))
    group = module._exec_group
    for arrays in (*group.param_arrays, *group.grad_arrays, *module.get_outputs(merge_multi_context=False)):
        assert homes(arrays) == [1, 2]
    for name, copies, grads in zip(group.param_names, group.param_arrays, group.grad_arrays):
        for device in range(2):
            assert_close(grads[device], by_hand(4 * device, 4 * device + 4)[1][name])
            assert_close(copies[device], START[name] - 0.1 * by_hand()[1][name] / 8)


def test_fit_on_uneven_shares_equals_one_device():
    module = mx.mod.Module(NET, context=[mx.cpu(0), mx.cpu(1), mx.cpu(4)], work_load_list=[1, 2, 1])
    module.fit(batches(), num_epoch=1, arg_params=bound().get_params()[0], optimizer_params=MOMENTUM)
    assert [array.shape[0] for array in module.get_outputs(merge_multi_context=False)[0]] == [2, 4, 2]
    assert_close(weights(module), weights(fitted()))


def test_accumulated_gradients_are_summed_once_an_update():
    one_batch = collectives(lambda: fitted(Pieces(8), context=CONTEXTS))
    assert collectives(lambda: fitted(context=CONTEXTS, accumulate=3)) == one_batch
    assert collectives(lambda: fitted(context=CONTEXTS))[0] == one_batch[0] + 2


def test_a_trainer_keeps_a_copy_on_each_device_and_sums_once():
    net = mx.gluon.nn.Dense(1, in_units=4, weight_initializer="zeros")
    net.initialize(ctx=CONTEXTS)
    trainer = mx.gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 1})
    parts = (mx.gluon.utils.split_and_load(rows[:8], CONTEXTS) for rows in (X, Y[:, None]))
    with mx.autograd.record():
        losses = [(net(data) - label).square() / 2 for data, label in zip(*parts)]
    mx.autograd.backward(losses)
    assert collectives(lambda: trainer.step(8))[0] == 1
    assert homes(losses) == homes(net.weight.list_data()) == homes(net.weight.list_grad()) == [1, 2]
    for copy in net.weight.list_data():
        assert_close(copy, Y[None, :8] @ X[:8] / 8)


def test_a_store_sums_every_dtype_in_one_collective():
    store, dtypes = mx.kv.create("nccl"), ["float16", "float64", "int64"]
    values = [[mx.nd.array([ctx.device_id, 9], ctx, dtype) for ctx in CONTEXTS] for dtype in dtypes]
    store.init(dtypes, values)
    assert collectives(lambda: store.pushpull(dtypes, values))[0] == 1
    for dtype, group in zip(dtypes, values):
        assert homes(group) == [1, 2]
        for array in group:
            np.testing.assert_array_equal(array.asnumpy(), np.array([3, 18], dtype), strict=True)


def test_each_device_updates_the_rows_that_any_has_looked_up():
    table = mx.gluon.nn.Embedding(5, 1, weight_initializer="ones", sparse_grad=True)
    table.initialize(ctx=CONTEXTS)
    trainer = mx.gluon.Trainer(table.collect_params(), "sgd", {"learning_rate": 0.5, "wd": 2})
    for ctx in CONTEXTS * 2:
        with mx.autograd.record():
            found = table(mx.nd.array([0, ctx.device_id], ctx))
        found.backward()
        if ctx == CONTEXTS[-1]:
            trainer.step(1)
    assert homes(table.weight.list_data()) == [1, 2]
    assert [weight.asnumpy().ravel().tolist() for weight in table.weight.list_data()] == [[-1, -0.5, -0.5, 1, 1]] * 2
