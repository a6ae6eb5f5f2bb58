"""`foreach`, `while_loop` and `cond`: the graph forms against the array forms, saved graphs, and mistakes."""

import json

import numpy as np
import pytest

import mxlite as mx

pytestmark = pytest.mark.usefixtures("tier")

VALUES = {"x": [[1, 2], [3, 4], [5, 6]], "s": [0.5, -1], "w": [2, 0.5], "n": [2]}


def recurrence(F, x, s, w, n):
    doubled = w * 2

    def body(rows, states):
        new = states[0] * doubled + rows[0]
        return [new, [rows[0]]], [new, rows[0]]

    (sums, (rows,)), states = F.contrib.foreach(body, [x, x * 0], [s, s])
    return [sums, rows, *states]


def nested(F, x, s, w, n):
    def body(row, total):
        _, inner = F.contrib.foreach(lambda item, part: ([], part * n + item), row * w, total)
        return [], inner

    return [F.contrib.foreach(body, x, F.sum(s))[1]]


def countdown(F, x, s, w, n):
    rows, last = F.contrib.while_loop(lambda i, v: i > 0, lambda i, v: (v * s, [i - 1, v * w]), [n, s], 3)
    return [rows, *last]


def limited(F, x, s, w, n):
    return [F.contrib.while_loop(lambda v: n > 0, lambda v: (None, v * w), s, max_iterations=3)[1]]


def branches(F, x, s, w, n):
    return [F.contrib.cond(n > bound, lambda: s * w, lambda: s) for bound in (1, 3)]


PROGRAMS = {
    recurrence: [[[3, 1], [15, 5], [65, 11]], VALUES["x"], [65, 11], [5, 6]],
    nested: [[np.polyval([-0.5, 2, 1, 6, 2, 10, 3], 2)]],
    countdown: [[[0.25, 1], [0.5, 0.5], [0, 0]], [0], [2, -0.25]],
    limited: [[4, -0.125]],
    branches: [[1, -0.5], [0.5, -1]],
}


def arrays():
    return {name: mx.nd.array(values) for name, values in VALUES.items()}


@pytest.mark.parametrize("program", PROGRAMS)
def test_arrays_and_saved_graphs_give_the_worked_results_and_equal_gradients(program):
    inputs = arrays()
    for array in inputs.values():
        array.attach_grad()
    with mx.autograd.record():
        outputs = program(mx.nd, **inputs)
    mx.autograd.backward(outputs)

    symbol = mx.sym.load_json(mx.sym.Group(program(mx.sym, *map(mx.sym.var, VALUES))).tojson())
    bound = {name: inputs[name].copy() for name in symbol.list_arguments()}
    executor = symbol.bind(mx.cpu(), bound, {name: mx.nd.zeros(array.shape) for name, array in bound.items()})
    executor.forward(is_train=True)
    executor.backward([mx.nd.ones(output.shape) for output in outputs])

    assert [output.asnumpy().tolist() for output in outputs] == PROGRAMS[program]
    assert [output.asnumpy().tolist() for output in executor.outputs] == PROGRAMS[program]
    assert np.any(inputs["w"].grad.asnumpy())
    for name, gradient in executor.grad_dict.items():
        np.testing.assert_allclose(gradient.asnumpy(), inputs[name].grad.asnumpy(), err_msg=name)


def test_weights_and_open_states_are_inferred_through_the_body():
    def body(row, state):
        new = mx.sym.FullyConnected(row, num_hidden=4, name="fc") + state
        return new.astype("int32"), new

    loop = mx.sym.Group(mx.sym.contrib.foreach(body, mx.sym.var("x"), mx.sym.zeros((0, 4), dtype="float64")))
    assert loop.list_arguments() == ["x", "fc_weight", "fc_bias"]
    assert loop.infer_shape(x=(5, 2, 3)) == ([(5, 2, 3), (4, 3), (4,)], [(5, 2, 4), (2, 4)], [])
    assert loop.infer_type(x="float64")[:2] == ([np.float64] * 3, [np.int32, np.float64])


def test_each_step_draws_its_own_mask_and_moves_the_averages():
    def body(row, states):
        return [mx.sym.Dropout(mx.sym.ones(64)), mx.sym.BatchNorm(row, momentum=0.5, name="bn")], states

    outputs, _ = mx.sym.contrib.foreach(body, mx.sym.var("x"), [])
    executor = mx.sym.Group(outputs).simple_bind(mx.cpu(), x=(2, 2, 1))
    masks, _ = executor.forward(is_train=True, x=mx.nd.array([[[3], [5]], [[7], [9]]]))
    executor.backward([mx.nd.ones(output.shape) for output in executor.outputs])
    assert (masks.asnumpy()[0] != masks.asnumpy()[1]).any()
    assert executor.aux_dict["bn_moving_mean"].asscalar() == (0 / 2 + 4 / 2) / 2 + 8 / 2


def test_a_hybridized_block_loops_over_its_own_layers():
    class Recurrent(mx.gluon.HybridBlock):
        def __init__(self):
            super().__init__()
            self.dense = mx.gluon.nn.Dense(2)

        def hybrid_forward(self, F, x, state):
            return F.contrib.foreach(lambda row, old: (old, self.dense(row + old)), x, state)

    net, inputs = Recurrent(), (mx.nd.ones((3, 1, 2)), mx.nd.ones((1, 2)))
    net.initialize(mx.init.One())
    net.hybridize()
    states, last = net(*inputs)
    assert (states.asnumpy()[:, 0, 0].tolist(), last.asnumpy().tolist()) == ([1, 4, 10], [[22, 22]])


MISTAKES = [
    (lambda F, x, s, w, n: F.contrib.foreach(lambda row, state: row, x, s), "must return a pair"),
    (lambda F, x, s, w, n: F.contrib.foreach(lambda row, state: (row, []), x, s), "given 1 states, but returned 0"),
    (lambda F, x, s, w, n: F.contrib.foreach(lambda row, state: (row, state), [1, 2], s), "data must be of type"),
    (lambda F, x, s, w, n: F.contrib.while_loop(lambda v: v, lambda v: ([], v), n), "max_iterations must be"),
]


@pytest.mark.parametrize(("program", "message"), MISTAKES)
def test_mistakes_are_explained_for_arrays_and_symbols(program, message):
    for F, inputs in ((mx.nd, arrays().values()), (mx.sym, map(mx.sym.var, VALUES))):
        with pytest.raises((mx.MXNetError, TypeError, ValueError), match=message):
            program(F, *inputs)


def test_a_state_that_changes_its_shape_is_refused():
    _, state = mx.sym.contrib.foreach(lambda row, old: ([], mx.sym.concat(row, old, dim=0)), *map(mx.sym.var, "xs"))
    with pytest.raises(mx.MXNetError, match=r"\(2,\) and \(4,\)"):
        state.infer_shape(x=(3, 2), s=(2,))


@pytest.mark.parametrize("damage", [{"func_var_locs": "[7, 0]"}, {"num_args": "9999999999"}, {"num_out_data": "3"}])
def test_a_graph_with_inconsistent_wiring_does_not_load(damage):
    table = json.loads(countdown(mx.sym, *map(mx.sym.var, VALUES))[0].tojson())
    table["nodes"][-1]["attrs"] |= damage
    with pytest.raises(mx.MXNetError, match="cannot be loaded"):
        mx.sym.load_json(json.dumps(table))


@pytest.mark.parametrize(("name", "expected"), [("isnan", [1, 0, 0]), ("isinf", [0, 1, 0]), ("isfinite", [0, 0, 1])])
def test_special_values_are_found(name, expected):
    assert getattr(mx.nd.contrib, name)(mx.nd.array([np.nan, -np.inf, 3e38])).asnumpy().tolist() == expected
