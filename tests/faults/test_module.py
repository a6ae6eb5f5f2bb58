"""Module."""

import numpy as np
from faulting import (
    batches,
    bound_module,
    fitted,
    mentions,
    notices,
    same,
    start_params,
)
from small_networks import START, X, Y

import mxlite as mx


def test_score_leaves_out_padding():  # #6769
    module = bound_module()
    right = np.mean(module.predict(batches()).asnumpy().argmax(axis=1) == Y)
    with notices() as told:
        assert same(module.score(batches(8), "acc")[0][1], right)
    assert not mentions(told, "pad")
    assert same(module.score(batches(17), "acc")[0][1], right)


def test_predict_without_labels_at_another_batch_size():  # #8802
    module = fitted()
    want = module.predict(mx.io.NDArrayIter(X, batch_size=8)).asnumpy()
    assert want.shape == (24, 3)
    assert same(module.predict(mx.io.NDArrayIter(X, batch_size=3)), want)


def test_named_inputs_are_not_silently_swapped():  # #8215
    def difference(order):
        module = mx.mod.Module(mx.sym.var("user") - mx.sym.var("item"), data_names=order, label_names=None)
        module.bind([(name, (2, 1)) for name in order], for_training=False)
        module.init_params()
        inputs = {"user": np.full((4, 1), 5.0), "item": np.ones((4, 1))}
        return module.predict(mx.io.NDArrayIter(inputs, batch_size=2)).asnumpy()

    with notices() as told:
        assert same(difference(["item", "user"]), np.full((4, 1), 4))
    assert not mentions(told, "user")
    assert same(difference(["user", "item"]), np.full((4, 1), 4))


def test_lr_mult_on_a_variable_holds_for_an_optimizer_object():  # #15718
    def stays_frozen(optimizer):
        weight = mx.sym.var("fc1_weight", lr_mult=0)
        layer = mx.sym.FullyConnected(mx.sym.var("data"), weight, num_hidden=5, name="fc1")
        module = mx.mod.Module(mx.sym.SoftmaxOutput(layer, name="softmax"))
        params = {name: value for name, value in start_params().items() if name.startswith("fc1")}
        module.fit(batches(), num_epoch=1, optimizer=optimizer, arg_params=params)
        assert not same(module.get_params()[0]["fc1_bias"], START["fc1_bias"])
        return same(module.get_params()[0]["fc1_weight"], START["fc1_weight"])

    with notices() as told:
        assert stays_frozen("sgd")
    assert not mentions(told, "lr_mult")
    assert stays_frozen(mx.optimizer.SGD(learning_rate=0.1, rescale_grad=1 / 8))
