import numpy as np
import pytest

import mxlite as mx
from mxlite import gluon

A, B = np.array([1.0, 2.0]), np.array([3.0, -1.0])


def compute(block, a, b):
    """Return (a + b)^2 * ab, marking its parts."""
    block.intermediate("input", b)
    total, product, _ = block.intermediate(("total", "product", "unused"), (a + b, a * b, a - b))
    square = block.mark_vars(total * total)
    return block.intermediate("result", square * product)


class WithForward(gluon.HybridBlock):
    def forward(self, a, b):
        return compute(self, a, b)


class WithHybridForward(gluon.HybridBlock):
    def hybrid_forward(self, F, a, b):
        return compute(self, a, b)


@pytest.fixture(params=[(style, active) for style in (WithForward, WithHybridForward) for active in (False, True)])
def net(request):
    style, active = request.param
    net = gluon.nn.HybridSequential()
    net.add(style(), gluon.nn.HybridLambda(lambda F, x: x * 10))
    net.hybridize(active)
    return net


def run(net, a):
    a = mx.nd.array(a)
    a.attach_grad()
    with mx.autograd.record():
        return a, net(a, mx.nd.array(B))


def test_named_intermediates_of_the_latest_call_get_their_gradients(net):
    for values in (A + 1, A):
        a, y = run(net, values)
        net.attach_grad_intermediate()
        y.backward()
    total, product = A + B, A * B
    expected = {
        "total": 20 * total * product,
        "product": 10 * total**2,
        "unused": [0, 0],
        "result": [10, 10],
        "input": 20 * total * product + 10 * total**2 * A,
    }
    for name, gradient in expected.items():
        np.testing.assert_allclose(net[0].get_intermediate(name).data().grad.asnumpy(), gradient, err_msg=name)
    np.testing.assert_allclose(net.get_intermediate("0.total").data().asnumpy(), total)
    np.testing.assert_allclose(a.grad.asnumpy(), 20 * total * product + 10 * total**2 * B)
    assert {row.name for row in mx.gradients.report(net)} == {f"0.{name}" for name in expected}


def test_positional_marks_are_attached_by_hand(net):
    _, y = run(net, A)
    square = net[0].get_mark_vars(0)
    square.attach_grad()
    y.backward()
    np.testing.assert_allclose(square.grad.asnumpy(), 10 * A * B)
    with pytest.raises(IndexError, match="marked 1 arrays"):
        net[0].get_mark_vars(1)


@pytest.mark.parametrize("active", [False, True])
def test_an_intermediate_that_is_also_an_output_gets_both_gradients_and_can_add(active):
    class Fork(gluon.HybridBlock):
        def forward(self, x):
            hidden = self.intermediate("hidden", x * 2, grad_req="add")
            return hidden, hidden * 3

    block = Fork()
    block.hybridize(active)
    with mx.autograd.record():
        hidden, scaled = block(mx.nd.ones(1))
        loss = hidden + scaled
    block.attach_grad_intermediate()
    loss.backward(retain_graph=True)
    loss.backward()
    assert block.get_intermediate("hidden").data().grad.asscalar() == 8


def test_an_input_that_is_marked_after_its_use_is_refused():
    class Late(gluon.Block):
        def forward(self, x):
            y = x * x + 1
            self.intermediate("x", x)
            return y

    with mx.autograd.record(), pytest.raises(mx.MXNetError, match="'x' was used before it was marked"):
        Late()(mx.nd.ones(1))


def test_a_marked_input_may_be_detached_afterwards():
    class Detaching(gluon.Block):
        def forward(self, x):
            return self.intermediate("x", x) * x.detach()

    x = mx.nd.array([3])
    with mx.autograd.record():
        y = Detaching()(x)
    y.backward()
    assert x.grad.asscalar() == 3


def test_mistakes_are_named():
    block = WithForward()
    with pytest.raises(mx.MXNetError, match="run the block first"):
        block.attach_grad_intermediate()
    run(block, A)
    with pytest.raises(KeyError, match="Did you mean 'total'"):
        block.get_intermediate("totl")
    with pytest.raises(mx.MXNetError, match="one name for each"):
        block.intermediate(("a", "b"), mx.nd.ones(1))
