"""Mistakes."""

import numpy as np
import pytest
from faulting import (
    batch,
    batches,
    bound_module,
    fitted,
    flat,
    mentions,
    network,
    notices,
    refused,
    same,
    start_params,
    weights,
)
from small_networks import X, Y

import mxlite as mx


def test_calls_in_the_wrong_order_say_what_is_missing():
    fitted().forward(batch())
    module = mx.mod.Module(network())
    with refused("bind"):
        module.forward(batch())
    module.bind([("data", (8, 4))], [("softmax_label", (8,))])
    with refused("param"):
        module.forward(batch())
    module.init_params()
    module.forward_backward(batch())
    with refused("optimizer"):
        module.update()


def test_parameter_of_the_wrong_shape_is_named():
    module = bound_module()
    assert same(weights(module), flat(start_params()))
    with refused("fc2_weight"):
        module.set_params(dict(start_params(), fc2_weight=mx.nd.ones((4, 5))), {})


def test_module_survives_a_batch_of_the_wrong_width():
    module = bound_module()
    before = module.predict(batches()).asnumpy()
    with pytest.raises(Exception, match="data|fc1"):
        module.forward(mx.io.DataBatch([mx.nd.ones((8, 6))], [mx.nd.ones(8)]))
        module.get_outputs()[0].asnumpy()
    assert same(module.predict(batches()), before)


def test_wrong_label_name_shows_both_names():
    fitted()
    with notices() as told, pytest.raises(Exception, match="verdict") as caught:
        fitted(batches(label_name="verdict"))
    assert mentions(told + [str(caught.value)], "softmax_label")


def test_misspelt_optimizer_or_operator_argument_is_named():
    bound_module().init_optimizer(optimizer="adam", optimizer_params={"learning_rate": 0.1})
    mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=3, no_bias=True)
    assert same(mx.nd.sum(mx.nd.ones((2, 3)), axis=1), [3, 3])
    with refused("addam"):
        bound_module().init_optimizer(optimizer="addam")
    with refused("lerning_rate"):
        bound_module().init_optimizer(optimizer="adam", optimizer_params={"lerning_rate": 0.1})
    with refused("no_bais"):
        mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=3, no_bais=True)
    with refused("axsi"):
        mx.nd.sum(mx.nd.ones((2, 3)), axsi=1).asnumpy()


def test_fit_reports_labels_beyond_the_last_class():
    with notices() as told:
        fitted()
    assert not mentions(told, "label")
    with pytest.raises(Exception, match="label"):
        fitted(mx.io.NDArrayIter(X, Y + 1, 8))  # classes counted from 1


def test_fit_reports_that_training_turned_to_nan():
    pattern = r"\bnans?\b|finite"
    with notices() as told:
        fitted(epochs=2)
    assert not mentions(told, pattern)
    holed = X.copy()
    holed[3, 1] = np.nan
    with pytest.raises(Exception, match=f"(?i){pattern}"):
        fitted(mx.io.NDArrayIter(holed, Y, 8), epochs=2)
