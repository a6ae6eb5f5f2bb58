"""Gradients."""

import numpy as np
from faulting import (
    batch,
    bound_module,
    flat,
    gradient,
    isolated,
    same,
    start_params,
    weights,
)
from small_networks import X

import mxlite as mx


def test_two_accumulated_half_batches_equal_one_whole_batch():  # #18659
    def step(parts, **options):
        module = bound_module(**options)
        module.init_optimizer(optimizer_params={"learning_rate": 0.1, "rescale_grad": 1.0})
        for part in parts:
            module.forward_backward(part)
        module.update()
        return weights(module)

    whole = step([batch(0, 16)], size=16)
    assert not same(whole, flat(start_params()))
    assert same(step([batch(0, 8), batch(8, 16)], grad_req="add"), whole)


def test_accumulated_gradients_can_be_reset_through_grad_dict():  # #10328
    executor = mx.sym.square(mx.sym.var("x")).simple_bind(mx.cpu(), x=(2,), grad_req="add")
    total = executor.grad_dict["x"]
    for _ in range(2):
        total[:] = 0
        for count in (1, 2):
            executor.forward(is_train=True, x=mx.nd.array([1, 3]))
            executor.backward(mx.nd.ones(2))
            assert same(total, [2 * count, 6 * count])


def test_loss_layers_accumulate_with_grad_req_add():  # #9497
    labels, targets = mx.nd.array([0, 1, 2]), mx.nd.ones((3, 4))
    layers = {
        "square": mx.nd.square,
        "SoftmaxOutput": lambda x: mx.nd.SoftmaxOutput(x, labels),
        "LinearRegressionOutput": lambda x: mx.nd.LinearRegressionOutput(x, targets),
    }
    for name, layer in layers.items():
        once = gradient(layer, X[:3])
        assert once.any()
        x = mx.nd.array(X[:3])
        x.attach_grad(grad_req="add")
        for _ in range(2):
            with mx.autograd.record():
                y = layer(x)
            y.backward()
        assert same(x.grad, 2 * once), name


def test_gradient_of_prod_with_a_zero_factor():  # #18078
    assert same(gradient(mx.nd.prod, [4, 2, 3]), [6, 12, 8])
    assert same(gradient(mx.nd.prod, [4, 0, 3]), [0, 12, 0])


@isolated
def test_head_gradient_of_the_wrong_shape_is_broadcast_or_refused():  # #19021
    assert same(gradient(lambda x: x * x, X, head=np.full(X.shape, 1.5)), 3 * X)
    try:
        got = gradient(lambda x: x * x, X, head=[1.5])
    except Exception as error:
        assert "shape" in str(error).lower()
    else:
        assert same(got, 3 * X)
