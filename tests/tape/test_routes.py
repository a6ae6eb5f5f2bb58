"""A backward pass is worked out once for each outline of a tape, and tapes that differ never share one."""

import gc
import weakref

import numpy as np
import pytest

import mxlite as mx
from mxlite import autograd, engine, gluon, nd, sym
from mxlite.engine import kernel, policy
from mxlite.engine.compile import program
from mxlite.tape import route


def leaf(value, grad_req="write"):
    x = nd.array([value])
    x.attach_grad(grad_req)
    return x


def bound(net, **options):
    module = mx.mod.Module(sym.SoftmaxOutput(sym.FullyConnected(net, num_hidden=3), name="softmax"))
    module.bind([("data", (4, 5))], [("softmax_label", (4,))], **options)
    module.init_params()
    module.init_optimizer()
    return module, mx.io.DataBatch([nd.random.normal(shape=(4, 5))], [nd.array([0, 1, 2, 0])])


def module_loop():
    module, batch = bound(sym.var("data"), grad_req="add")
    return lambda: module.forward_backward(batch)


def gluon_loop():
    net, loss = gluon.nn.Dense(3), gluon.loss.L2Loss()
    net.initialize()
    net.hybridize()

    def step():
        with autograd.record():
            total = loss(net(nd.ones((4, 5))), nd.ones((4, 3)))
        total.backward()

    return step


def loop_with_new_leaves():
    def step():
        x, y = leaf(2), leaf(3)
        with autograd.record():
            z = (x * y).tanh() + x
        z.backward()

    return step


@pytest.fixture
def plans(monkeypatch):
    made, plan = [], route._Planner.route
    monkeypatch.setattr(route._Planner, "route", lambda planner: made.append(1) or plan(planner))
    monkeypatch.setattr(route.routes, "size", policy.ROUTED_ENTRIES_KEPT)
    route.routes.clear()
    return made


@pytest.mark.parametrize("loop", [module_loop, gluon_loop, loop_with_new_leaves])
def test_a_loop_works_out_its_backward_pass_once(loop, plans):
    step = loop()
    # The first gradient is added to zeros.
    step()
    step()
    early = len(plans)
    for _ in range(5):
        step()
    assert 1 <= early == len(plans) <= 2


def test_only_so_many_routes_are_kept(plans, monkeypatch):
    monkeypatch.setattr(policy, "ROUTED_ENTRIES_KEPT", 20)
    for length in range(1, 12):
        x = y = leaf(1)
        with autograd.record():
            for _ in range(length):
                y = y * 2
        y.backward()
        assert x.grad.asscalar() == 2**length
        assert 0 < sum(len(forms) for forms, *_ in route.routes) <= 20
    assert len(plans) == 11


def test_tapes_of_the_same_operators_differ_by_their_wiring():
    for chosen, expected in {(0, 0, 1): [12, 4], (0, 1, 1): [9, 12], (1, 0, 0): [12, 4], (1, 1, 0): [9, 12]}.items():
        leaves = leaf(2), leaf(3)
        first, second, third = (leaves[at] for at in chosen)
        with autograd.record():
            product = first * second * third
        product.backward()
        assert [x.grad.asscalar() for x in leaves] == expected


def test_a_loop_follows_changes_to_its_leaves():
    def gradients(head=None):
        with autograd.record():
            z = x * y
        z.backward(head)
        return [None if array.grad is None else array.grad.asscalar() for array in (x, y)]

    x, y = leaf(2), leaf(3)
    assert gradients() == gradients() == [3, 2]
    assert gradients(nd.array([10])) == [30, 20]
    x.attach_grad("add")
    assert [gradients(), gradients()] == [[3, 2], [6, 2]]
    y.drop_grad()
    assert gradients() == [9, None]


@pytest.mark.parametrize(("brief", "inputs"), [(2**20, [2, 3, 2, 3]), (0, [3, 3, 3, 3])])
def test_only_a_brief_pass_leaves_out_the_zeros_of_a_cleared_gradient(brief, inputs, plans, monkeypatch, tier):
    def gradient():
        with autograd.record():
            y = x * x
        y.backward()
        counts.append(len(engine.queue_for(x.context).calls[-1][0].inputs))
        return x.grad.asnumpy().tolist()

    monkeypatch.setattr(policy, "BRIEF_BYTES", brief)
    x, counts = nd.array([1, 2]), []
    x.attach_grad("add")
    assert [gradient(), gradient()] == [[2, 4], [4, 8]]
    x.grad[:] = 0
    assert gradient() == [2, 4]
    x.grad[:] = 0
    x.grad[1] = 5
    assert gradient() == [2, 9]
    assert counts == inputs
    route.routes.clear()


def test_python_code_may_give_a_gradient_in_one_step_and_none_in_the_next():
    class Gate(autograd.Function):
        def forward(self, a, b):
            return a + b

        def backward(self, head):
            return (head, head) if is_open else (None, None)

    # A gradient of zero, in place of none, would become NaN at the root of 0.
    for is_open in (True, False, True):
        x, y = leaf(0), leaf(3)
        with autograd.record():
            z = Gate()(x.sqrt(), y)
        z.backward()
        assert [x.grad.asscalar(), y.grad.asscalar()] == ([np.inf, 1] if is_open else [0, 0])


def test_a_route_keeps_no_array_alive():
    x = leaf(2, "add")
    with autograd.record():
        y = x * x
    y.backward()
    nd.waitall()
    held = [weakref.ref(item) for item in (x.grad, x.grad.value, x.value)]
    del x, y
    gc.collect()
    assert [item() for item in held] == [None] * 3


def test_a_pass_that_starts_before_its_averages_move_returns_no_residuals(compiled, monkeypatch):
    returned, take = [], program.Program.take

    def note(self):
        specs = [None] * self.arity + [spec for step in self.steps for spec in step.outputs]
        returned.extend(specs[at] for at in self.outputs)
        return take(self)

    module, batch = bound(sym.BatchNorm(sym.var("data")))
    monkeypatch.setattr(policy, "MAX_UNTRIED_BYTES", 0)
    monkeypatch.setattr(program.Program, "take", note)
    module.forward_backward(batch)
    module.update()
    engine.wait_all()
    assert returned
    assert not any(isinstance(spec, kernel.BundleSpec) for spec in returned)
