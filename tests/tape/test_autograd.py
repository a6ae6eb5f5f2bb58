"""Autograd beyond what MXNet does, against gradients worked out by hand."""

import gc
import weakref

import numpy as np
import pytest

import mxlite as mx
from mxlite import autograd, nd
from mxlite.engine.compile.log import compiles


def leaf(values, grad_req="write", dtype="float32"):
    x = nd.array(values, dtype=dtype)
    x.attach_grad(grad_req)
    return x


def listed(x):
    return x.asnumpy().tolist()


def test_an_intermediate_gets_its_gradient_and_the_leaves_keep_theirs():
    x = leaf([1, 2, 3])
    with autograd.record():
        u = x * x
        y = 3 * u + u * x
    u.attach_grad()
    y.backward()
    assert (listed(u.grad), listed(x.grad)) == ([4, 5, 6], [9, 24, 45])
    assert x.is_leaf and not u.is_leaf


def test_an_intermediate_is_a_leaf_to_later_uses():
    x = leaf([1, 2])
    with autograd.record():
        u = x * 2
        early = u * 10
        u.attach_grad()
        y = early + u * 100
    y.backward()
    assert (listed(u.grad), listed(x.grad)) == ([110, 110], [20, 20])


def test_backward_can_start_from_an_attached_intermediate():
    x = leaf([1, 2])
    with autograd.record():
        u = x * x
        u.attach_grad()
        y = u * 3
    y.backward()
    u.backward(u.grad.copy())
    assert listed(x.grad) == [6, 12]


def test_an_intermediate_of_a_heavy_operator_needs_no_leaf_above_it():
    with autograd.record():
        u = nd.ones((1, 2)) * 2
        y = nd.dot(u, nd.array([[3], [4]]))
    u.attach_grad()
    y.backward()
    assert listed(u.grad) == [[3, 4]]


def test_drop_grad_frees_the_gradient_and_restores_the_graph():
    x = leaf([1, 2])
    with autograd.record():
        u = x * x
        u.attach_grad()
        buffer = weakref.ref(u.grad)
        u.drop_grad()
        y = u * 5
    y.backward()
    assert (u.grad, buffer(), listed(x.grad)) == (None, None, [10, 20])


def test_updates_in_place_keep_a_leaf():
    p = leaf([4.0])
    buffer = p.grad
    for step in range(4):
        with autograd.record():
            loss = p * p
        loss.backward()
        if step % 2:
            p -= 0.25 * p.grad
        else:
            p[:] = p - 0.25 * p.grad
    assert p.is_leaf and p.grad is buffer and listed(p) == [0.25]


def test_rebinding_a_leaf_is_explained():
    p = leaf([4.0])
    p = p - 0.1 * p.grad
    with autograd.record():
        loss = p * p
    assert not p.is_leaf
    with pytest.raises(mx.MXNetError, match=r"p\[:\] = p - lr \* p.grad"):
        loss.backward()


def test_a_freed_graph_points_to_retain_graph():
    x = leaf([1.0])
    with autograd.record():
        trunk = x * 2
        first, second = trunk * 3, trunk * 4
    first.backward()
    for head in (first, second):
        with pytest.raises(mx.MXNetError, match="retain_graph"):
            head.backward()
    assert listed(x.grad) == [6]


def test_a_result_of_a_freed_graph_is_a_constant_to_the_next():
    w, state = leaf([2.0]), nd.ones(1)
    for _ in range(3):
        with autograd.record():
            state = state * w
        state.backward()
    assert listed(w.grad) == [4]


def test_gradients_of_any_order():
    x = leaf([0.7], dtype="float64")
    found = []
    with autograd.record():
        y = x**3 * nd.exp(x)
        for _ in range(4):
            (y,) = autograd.grad(y, [x], create_graph=True)
            found.append(y.asscalar())
    polynomial, wanted = np.poly1d([1, 0, 0, 0]), []
    for _ in range(4):
        polynomial += polynomial.deriv()
        wanted.append(polynomial(0.7) * np.exp(0.7))
    np.testing.assert_allclose(found, wanted, rtol=1e-12)


def test_a_gradient_penalty_through_convolution_matches_finite_differences():
    rng = np.random.RandomState(0)
    x, start = leaf(rng.randn(2, 2, 4, 4), dtype="float64"), rng.randn(3, 2, 3, 3) / 3

    def penalty(w):
        with autograd.record():
            y = nd.Convolution(x, w, kernel=(3, 3), pad=(1, 1), num_filter=3, no_bias=True).tanh()
            y = nd.Pooling(y, kernel=(2, 2), stride=(2, 2), pool_type="max")
            return autograd.grad(y, [x], create_graph=True)[0].square().sum()

    w, direction = leaf(start, dtype="float64"), rng.randn(*start.shape)
    penalty(w).backward()
    above, below = (penalty(leaf(start + step * direction, dtype="float64")).asscalar() for step in (1e-6, -1e-6))
    assert (w.grad.asnumpy() * direction).sum() == pytest.approx((above - below) / 2e-6, rel=1e-5)


class Sigmoid(autograd.Function):
    def forward(self, x):
        y = nd.array(1 / (1 + np.exp(-x.asnumpy())))
        self.save_for_backward(y)
        return y

    def backward(self, head):
        (y,) = self.saved_tensors
        return head * y * (1 - y)


def test_a_function_has_a_second_derivative():
    x = leaf([0.5])
    with autograd.record():
        (slope,) = autograd.grad(Sigmoid()(x), [x], create_graph=True)
    slope.backward()
    y = 1 / (1 + np.exp(-0.5))
    assert x.grad.asscalar() == pytest.approx(y * (1 - y) * (1 - 2 * y), rel=1e-5)


def test_gradients_are_summed_around_a_function():
    x = leaf([0.0], "add")
    for _ in range(2):
        with autograd.record():
            y = Sigmoid()(x) + Sigmoid()(x * 2) + x
        y.backward()
    assert listed(x.grad) == [3.5]


def test_a_functions_wrong_gradient_is_named():
    class Wrong(Sigmoid):
        def backward(self, head):
            return nd.ones(5)

    x = leaf([0.0])
    with autograd.record():
        y = Wrong()(x)
    with pytest.raises(mx.MXNetError, match=r"input 0 must be an NDArray of shape \(1,\)"):
        y.backward()


def test_a_long_tape_needs_no_recursion():
    x = leaf([1.0])
    with autograd.record():
        y = x
        for _ in range(1500):
            y = y + x
    y.backward()
    assert listed(x.grad) == [1501]


def test_backward_frees_what_the_graph_held():
    x = leaf([1.0, 2.0])
    with autograd.record():
        hidden = x.exp()
        y = hidden * hidden
    held = weakref.ref(hidden.value)
    del hidden
    gc.collect()
    assert held() is not None
    y.backward()
    nd.waitall()
    assert held() is None


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda x, y: y.backward(nd.ones(3)), r"shape \(3,\)"),
        (lambda x, y: autograd.grad(y, [leaf([1])]), "do not depend on variable 0"),
        (lambda x, y: autograd.grad(y, [nd.ones(1)]), "attach_grad"),
        (lambda x, y: (x * 2).backward(), "autograd.record"),
        (lambda x, y: x.attach_grad("ad"), "Did you mean 'add'"),
        (lambda x, y: autograd.mark_variables([x], [nd.ones(5)]), r"shape \(2,\)"),
    ],
)
def test_mistakes_are_named(mistake, message):
    x = leaf([1, 2])
    with autograd.record():
        y = x * x
    with pytest.raises((mx.MXNetError, ValueError), match=message):
        mistake(x, y)


def test_a_loop_of_a_new_length_reuses_the_backward_of_its_rounds():
    w = leaf([[0.5]])
    for rounds in (60, 61, 62):
        before = compiles.count
        with autograd.record():
            y = nd.ones((1, 1))
            for _ in range(rounds):
                y = nd.dot(y, w)
        y.backward()
        assert w.grad.asscalar() == rounds * 0.5 ** (rounds - 1)
    assert compiles.count == before
