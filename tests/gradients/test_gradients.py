import numpy as np
import pytest
from small_networks import START, TWO_DEVICES, X, Y, assert_close, batch, bound, by_hand, start

import mxlite as mx

GRADS = {name: grad for name, grad in by_hand()[1].items() if name in START}
NORM = np.sqrt(sum((grad**2).sum() for grad in GRADS.values()))


def module(context=None, **options):
    made = bound(context=context, **options)
    made.forward_backward(batch())
    return made


def executor():
    return module()._exec_group.execs[0]


def variables():
    arrays = start()
    for name, array in arrays.items():
        array.attach_grad()
        array.grad[:] = GRADS[name]
    return arrays


def block():
    net = mx.gluon.nn.Sequential()
    net.add(mx.gluon.nn.Dense(5, "tanh", in_units=4, prefix="fc1_"), mx.gluon.nn.Dense(3, in_units=5, prefix="fc2_"))
    net.initialize()
    for name, parameter in net.collect_params().items():
        parameter.set_data(mx.nd.array(START[name]))
    with mx.autograd.record():
        loss = mx.gluon.loss.SoftmaxCrossEntropyLoss()(net(mx.nd.array(X[:8])), mx.nd.array(Y[:8]))
    loss.backward()
    return net


SOURCES = {
    "module": module,
    "module on two devices": lambda: module(TWO_DEVICES),
    "grad_arrays on two devices": lambda: module(TWO_DEVICES)._exec_group.grad_arrays,
    "executor": executor,
    "grad_dict": lambda: executor().grad_dict,
    "variables": variables,
    "the same twice": lambda: [variables()] * 2,
    "nested gradients": lambda: [[array.grad] for array in variables().values()],
    "block": block,
    "trainer": lambda: mx.gluon.Trainer(block().collect_params(), "sgd"),
    "parameters": lambda: block().collect_params().values(),
}


def norms(source):
    return sorted(row.norm for row in mx.gradients.report(source))


@pytest.mark.parametrize("kind", SOURCES)
def test_every_source_is_reported_clipped_and_reset(kind):
    source, expected = SOURCES[kind](), np.sort([np.linalg.norm(grad) for grad in GRADS.values()])
    assert mx.gradients.clip_global_norm(source, 2 * NORM) == pytest.approx(NORM, rel=1e-5)
    assert_close(norms(source), expected)
    assert mx.gradients.clip_global_norm(source, NORM / 4) == pytest.approx(NORM, rel=1e-5)
    assert_close(norms(source), expected / 4)
    mx.gradients.zero_grad(source)
    assert norms(source) == [0] * 4


def test_variables_keep_their_values():
    arrays = variables()
    mx.gradients.zero_grad(arrays)
    assert_close(arrays, START)
    arrays["fc1_bias"] = mx.nd.ones(5)
    with pytest.raises(mx.MXNetError, match="fc1_bias has no attached gradient"):
        mx.gradients.zero_grad(arrays)


def test_inputs_and_retained_outputs_are_reported_but_not_clipped():
    source = module(inputs_need_grad=True, retain_grads=["fc1_output"])
    assert mx.gradients.clip_global_norm(source, 0.01) == pytest.approx(NORM, rel=1e-5)
    rows = mx.gradients.report(source)
    assert [row.name for row in rows] == [*START, "data", "fc1_output"]
    assert rows["data"].norm == pytest.approx(np.linalg.norm(by_hand()[1]["data"]), rel=1e-5)


@pytest.mark.parametrize(
    ("dtype", "sizes"),
    [("float32", [3e38, 1e30, 1e15, 1, 1e-15, 1e-30, 1e-36]), ("float16", [6e4, 1e-3]), ("float64", [1e170, 1e-170])],
)
def test_the_norm_is_right_at_every_size(tier, dtype, sizes):
    elements = np.random.RandomState(0).uniform(0.25, 1, (50, 100)) * (np.arange(50) % 2)[:, None]
    tolerance = 2e-3 if dtype == "float16" else 1e-6
    for size in sizes:
        arrays = [mx.nd.array(elements * size, dtype=dtype).tostype(kind) for kind in ("default", "row_sparse", "csr")]
        norm = 3**0.5 * np.linalg.norm(elements) * size
        assert mx.gradients.clip_global_norm(arrays, norm / 4) == pytest.approx(norm, rel=tolerance, abs=0)
        for array in arrays:
            np.testing.assert_allclose(array.asnumpy(), elements * size / 4, rtol=tolerance)


def test_huge_gradients_are_clipped_zeros_kept_and_infinite_ones_left():
    huge, zeros = mx.nd.array([3e30, 4e30]), mx.nd.zeros(2)
    assert mx.gradients.clip_global_norm(huge, 5) == pytest.approx(5e30)
    assert_close(huge, [3, 4])
    assert mx.gradients.clip_global_norm(zeros, 5) == 0 and not zeros.asnumpy().any()
    broken = mx.nd.array([np.inf, 1])
    with pytest.warns(UserWarning, match="not clipped"):
        assert mx.gradients.clip_global_norm(broken, 5) == np.inf
    assert broken.asnumpy().tolist() == [np.inf, 1]


@pytest.mark.parametrize(
    ("source", "limit", "message"),
    [([np.ones(2)], 1, r"ndarray at \[0\]"), ([], 1, "no gradients"), ([], -1, "max_norm")],
)
def test_bad_input_is_explained(source, limit, message):
    with pytest.raises(mx.MXNetError, match=message):
        mx.gradients.clip_global_norm(source, limit)


ODD = {"<b>$a_b_c$": [0, 0, 3, -4], "dead": [0, 0], "broken": [np.nan, np.inf], "sparse": [0] * 9999 + [1]}


def odd_report():
    return mx.gradients.report({name: mx.nd.array(values) for name, values in ODD.items()})


def test_a_report_is_rows_a_table_and_escaped_html():
    rows = odd_report()
    assert rows[0] == ("<b>$a_b_c$", (4,), 5, 4, 0.5, 0) and rows["broken"].nonfinite == 2
    lines = [line.split() for line in str(rows).splitlines()]
    assert lines[0] == ["name", "shape", "norm", "max_abs", "zero_fraction", "nonfinite"]
    assert [line[4] for line in lines[1:]] == ["0.500", "1.000", "0.000", "0.999"]
    assert "&lt;b&gt;" in rows._repr_html_() and "<b>" not in rows._repr_html_()


def test_the_plot_has_a_bar_for_each_gradient_and_keeps_names_as_text():
    from matplotlib.figure import Figure

    axes = mx.gradients.plot(odd_report(), Figure().subplots())
    axes.figure.draw_without_rendering()
    assert [bar.get_width() for bar in axes.patches] == [5, 0, 0, 1]
    assert [label.get_text() for label in axes.get_yticklabels()] == list(ODD)
    assert [text.get_text().strip() for text in axes.texts] == ["all zero", "not finite"]
