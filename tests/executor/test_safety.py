"""No gradient is dropped, no weight becomes an integer, and no label outside the classes is trained on."""

import numpy as np
import pytest

import mxlite as mx
from mxlite import nd, sym


@pytest.mark.parametrize("view", [lambda grad: grad, lambda grad: grad.reshape(2)], ids=["same", "view"])
@pytest.mark.parametrize(("grad_req", "totals"), [("add", [6, 11]), ("write", [5, 5]), (["write", "add"], [5, 5])])
def test_tied_weights_sum_into_one_gradient_array(grad_req, totals, view, tier):
    weight, grad = nd.ones(2), nd.ones(2)
    net = sym.MakeLoss(sym.var("a") * 2 + sym.var("b") * 3)
    executor = net.bind(mx.cpu(), [weight, weight], [grad, view(grad)], grad_req)
    for total in totals:
        executor.forward(is_train=True)
        executor.backward()
        assert grad.asnumpy().tolist() == [total, total]


@pytest.mark.parametrize(("grad_req", "total"), [("add", 6), ("write", 5)])
def test_variables_marked_with_one_gradient_array_sum_into_it(grad_req, total):
    a, b, grad = nd.ones(2), nd.ones(2), nd.ones(2)
    for variable in (a, b):
        mx.autograd.mark_variables(variable, grad, grad_req)
    with mx.autograd.record():
        result = a * 2 + b * 3
    result.backward()
    assert grad.asnumpy().tolist() == [total, total]


@pytest.mark.parametrize(
    "layer",
    [
        lambda x: sym.FullyConnected(x, num_hidden=2),
        lambda x: sym.Convolution(x, kernel=1, num_filter=2),
        sym.BatchNorm,
    ],
)
def test_integer_data_does_not_make_integer_weights(layer):
    net = layer(sym.var("data"))
    with pytest.raises(mx.MXNetError, match="data is uint8.*astype"):
        net.infer_type(data="uint8")
    with pytest.raises(mx.MXNetError, match="data is uint8.*astype"):
        net.simple_bind(mx.cpu(), data=(2, 3, 4), type_dict={"data": "uint8"})
    assert set(layer(sym.var("data").astype("float32")).infer_type(data="uint8")[0][1:]) == {np.float32}


def step(net, labels):
    executor = net.bind(mx.cpu(), {"data": nd.ones((2, 3)), "label": labels}, {"data": nd.zeros((2, 3))})
    executor.forward(is_train=True)
    executor.backward()
    return executor


@pytest.mark.parametrize("layer", ["SoftmaxOutput", "SVMOutput"])
@pytest.mark.parametrize("wrong", [3, -1, np.nan])
def test_a_label_outside_the_classes_stops_training_but_not_prediction(layer, wrong):
    labels, data = nd.array([0, wrong]), nd.ones((2, 3))
    with pytest.raises(mx.MXNetError, match=f"label holds the label {wrong}, but out has 3 classes"):
        step(getattr(sym, layer)(sym.var("data"), sym.var("label").reshape(-1), name="out"), labels)
    assert getattr(nd, layer)(data, labels).shape == (2, 3)
    with pytest.raises(mx.MXNetError, match="3 classes"), mx.autograd.record():
        getattr(nd, layer)(data, labels)


def test_an_ignored_label_is_no_mistake():
    net = sym.SoftmaxOutput(sym.var("data"), sym.var("label"), use_ignore=True, ignore_label=255)
    assert step(net, nd.array([0, 255])).grad_dict["data"].asnumpy()[1].tolist() == [0, 0, 0]


def test_labels_that_were_still_pending_are_checked_at_the_next_step():
    labels = nd.array([0, 2]) + 1
    with pytest.raises(mx.MXNetError, match="holds the label 3"):
        executor = step(sym.SoftmaxOutput(sym.var("data"), sym.var("label")), labels)
        nd.waitall()
        labels[:] = 0
        executor.forward(is_train=True)
        executor.backward()


def test_losses_that_give_a_value_refuse_labels_outside_the_classes():
    with pytest.raises(mx.MXNetError, match="3 classes"):
        nd.softmax_cross_entropy(nd.ones((2, 3)), nd.array([1, 3]))
    with pytest.raises(mx.MXNetError, match="3 classes"):
        nd.CTCLoss(nd.ones((4, 1, 3)), nd.array([[1, 3]]))


def test_a_hybridized_loss_refuses_labels_outside_the_classes():
    loss = mx.gluon.loss.CTCLoss()
    loss.hybridize()
    with mx.autograd.record():
        assert loss(nd.ones((1, 4, 3)), nd.array([[1, -1]])).asscalar() > 0
        with pytest.raises(mx.MXNetError, match="holds the label 3"):
            loss(nd.ones((1, 4, 3)), nd.array([[1, 3]]))
