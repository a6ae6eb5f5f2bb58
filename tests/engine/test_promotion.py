"""Which programs are compiled and when, and what is promised of the bits on either side."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import mxlite as mx
from mxlite import engine, nd, sym


def compiled_by(work):
    """Return the kernels of each program that `work` compiles under `auto`."""
    before = engine.compiles.count
    with engine.compiling("auto"):
        work()
    return [record.kernels for record in engine.compiles.since(before)]


def test_new_image_sizes_compile_nothing():
    net = sym.Convolution(sym.var("data"), kernel=(1, 1), num_filter=2, no_bias=True, name="conv")
    module = mx.mod.Module(net, label_names=None)
    module.bind([("data", (1, 3, 40, 40))], for_training=False)
    module.init_params(mx.init.One())

    def predict():
        for side in range(21, 33):
            module.forward(mx.io.DataBatch([nd.ones((1, 3, side, side + 3))]))
            np.testing.assert_array_equal(module.get_outputs()[0].asnumpy(), np.full((1, 2, side, side + 3), 3))

    assert compiled_by(predict) == []


def test_a_long_loop_ends_as_one_program_and_a_new_batch_size_stays_interpreted():
    module = mx.mod.Module(sym.SoftmaxOutput(sym.FullyConnected(sym.var("data"), num_hidden=17), name="softmax"))
    module.bind([("data", (8, 3))], [("softmax_label", (8,))])
    module.init_params()
    module.init_optimizer()

    def train(steps, rows=8):
        for _ in range(steps):
            module.forward_backward(mx.io.DataBatch([nd.ones((rows, 3))], [nd.zeros(rows)]))
            module.update()

    assert compiled_by(lambda: train(500)) == []
    assert compiled_by(lambda: train(600)) == [("forward", "backward", "SGD")]
    assert compiled_by(lambda: train(3, rows=5)) == []


def test_more_work_earns_its_compile_sooner():
    def runs_until_compiled(size):
        x = nd.ones((size, 1009))
        return next(run for run in range(2000) if compiled_by(lambda: (x * x + x).wait_to_read()))

    assert 1 < runs_until_compiled(2000) < 300 < runs_until_compiled(2) < 1100


def test_never_compiles_nothing_and_uses_no_earlier_compile(impatient):
    x = nd.ones(23)
    assert compiled_by(lambda: [x.cos().asnumpy() for _ in range(9)]) == [("cos",)]
    with engine.compiling("never"):
        assert {type(engine.resolve(x.cos().value)) for _ in range(9)} == {np.ndarray}


def test_an_unknown_mode_is_refused():
    with pytest.raises(mx.MXNetError, match="auto, always or never, not 'allways'.*Did you mean"):
        engine.compiling("allways").__enter__()


def test_an_accelerator_runs_a_new_list_call_by_call_and_then_as_one_program(monkeypatch):
    monkeypatch.setattr(engine.device_for(mx.cpu()), "is_cpu", False)
    programs = compiled_by(lambda: [(nd.ones((7, 11)).exp().sqrt() + 1).asnumpy() for _ in range(6)])
    assert list(map(len, programs)) == [1, 1, 1, 3]


VALUES = np.random.default_rng(0).uniform(1, 2, 1000).astype("float32")
# Fusing and rewriting would change each of these by more than rounding.
EXPRESSIONS = {
    "equal squares": lambda F, a, b: F.sqrt(a * a - b * b),
    "a variance": lambda F, a, b: F.sqrt(F.mean(F.reshape(a * a, (-1, 1)), axis=1) - F.square(b)),
    "an overflow": lambda F, a, b: F.log(F.exp(a * 60)),
    "two overflows": lambda F, a, b: F.exp(a * 60) * F.exp(b * -60),
    "two quotients": lambda F, a, b: (a * 1e-30) / (b * 1e-25) / (b * 1e-25),
    "whole quotients": lambda F, a, b: F.floor(F.round(a * 500) * 41 / 41),
    "a tiny number": lambda F, a, b: F.log(a - b + 1e-40) > -200,
    "an underflow": lambda F, a, b: F.log(F.exp(a * -50)),
}


@pytest.mark.parametrize("in_graph", [False, True])
@pytest.mark.parametrize("name", EXPRESSIONS)
def test_an_expression_keeps_its_value_when_it_is_compiled(name, in_graph, impatient):
    # A size of its own, so that nothing is compiled already.
    values, expression, results = VALUES[list(EXPRESSIONS).index(name) :], EXPRESSIONS[name], []
    a, b = nd.array(values), nd.array(values)
    graph = expression(sym, sym.var("a"), sym.var("b")).bind(mx.cpu(), {"a": a, "b": b})

    def repeat():
        results.extend((graph.forward()[0] if in_graph else expression(nd, a, b)).asnumpy() for _ in range(7))

    assert compiled_by(repeat)
    np.testing.assert_allclose(results[-1], results[0], rtol=1e-5)
    if name in ("equal squares", "a variance", "a tiny number"):
        np.testing.assert_array_equal(results[-1], name == "a tiny number")


def train(steps, hybridize=True, reads_early=False, width=4):
    """Return the losses and weights of a seeded run."""
    nn, random = mx.gluon.nn, np.random.default_rng(0)
    images, labels = nd.array(random.normal(size=(8, 2, 6, 6))), nd.array(random.integers(3, size=8))
    mx.random.seed(0)
    net = nn.HybridSequential()
    net.add(nn.Conv2D(width, 3, use_bias=False), nn.BatchNorm(), nn.Activation("tanh"), nn.Dropout(0.2), nn.Dense(3))
    net.initialize(mx.init.Xavier())
    net.hybridize(hybridize)
    objective, losses = mx.gluon.loss.SoftmaxCrossEntropyLoss(), []
    trainer = mx.gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 0.05, "momentum": 0.5})
    for _ in range(steps):
        with mx.autograd.record():
            loss = objective(net(images), labels)
        if reads_early:
            loss.wait_to_read()
        loss.backward()
        trainer.step(8)
        losses.append(loss.asnumpy())
    return np.concatenate([*losses, *(param.data().asnumpy().ravel() for param in net.collect_params().values())])


@pytest.mark.parametrize(
    "options", [{"width": 5}, {"width": 6, "reads_early": True}, {"width": 7, "hybridize": False}], ids=str
)
def test_training_across_the_promotion_agrees_with_both_tiers(options, impatient):
    crossing = []
    assert any("backward" in kernels for kernels in compiled_by(lambda: crossing.append(train(10, **options))))
    for mode in ("never", "always"):
        with engine.compiling(mode):
            np.testing.assert_allclose(crossing[0], train(10, **options), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(("forward", "backward"), [("never", "always"), ("always", "never")])
def test_a_backward_pass_takes_the_other_tiers_residuals(forward, backward):
    net = sym.Dropout(sym.Convolution(sym.var("data"), num_filter=16, kernel=(3, 3)), p=0.5)
    net = sym.Pooling(sym.BatchNorm(net, fix_gamma=False), kernel=(2, 2), stride=(2, 2))
    exe = sym.MakeLoss(sym.square(net)).simple_bind(mx.cpu(), data=(4, 16, 18, 18))
    for array in exe.arg_arrays:
        array[:] = np.random.default_rng(0).normal(size=array.shape)

    def gradient(*modes):
        mx.random.seed(0)
        for mode, work in zip(modes, (lambda: exe.forward(is_train=True), exe.backward)):
            with engine.compiling(mode):
                work()
        return exe.grad_dict["data"].asnumpy()

    np.testing.assert_allclose(gradient(forward, backward), gradient("never", "never"), atol=1e-3)


def test_history_changes_no_bit_when_everything_is_compiled(compiled):
    np.testing.assert_array_equal(train(70), train(70))


def test_the_disk_cache_changes_no_bit(tmp_path):
    code = (
        "from test_promotion import *; found = train(1100)\n"
        "print(found.tobytes().hex(), {record.cached for record in engine.compiles.latest})"
    )
    env = {**os.environ, "MXLITE_CACHE_DIR": str(tmp_path / "cache"), "MXLITE_COMPILE": "auto"}
    (cold, loaded_first), (cached, loaded_second) = (
        subprocess.check_output([sys.executable, "-c", code], cwd=Path(__file__).parent, env=env, text=True).split()
        for _ in range(2)
    )
    assert (cold, loaded_first, loaded_second) == (cached, "{False}", "{True}")


@pytest.mark.parametrize("bad", [np.nan, -3e38])
@pytest.mark.parametrize(
    ("layer", "options", "reach"),
    [
        (sym.Convolution, {"kernel": (3, 3), "pad": (1, 1)}, 9),
        (sym.Deconvolution, {"kernel": (3, 3), "pad": (1, 1)}, 9),
        (sym.Deconvolution, {"kernel": (3, 3), "stride": (2, 2)}, 9),
        (sym.Deconvolution, {"kernel": (2, 5), "stride": (3, 2), "num_group": 16}, 10),
    ],
)
def test_a_bad_pixel_reaches_only_the_outputs_whose_windows_hold_it(layer, options, reach, bad, tier):
    exe = layer(sym.var("data"), num_filter=16, no_bias=True, **options).simple_bind(mx.cpu(), data=(1, 16, 32, 32))
    for array in exe.arg_arrays:
        array[:] = np.random.default_rng(0).uniform(0.1, 0.2, array.shape)
    clean = exe.forward()[0].asnumpy()
    with engine.compiling("never"):
        np.testing.assert_allclose(exe.forward()[0].asnumpy(), clean, rtol=1e-5)
    exe.arg_dict["data"][0, :, 13, 13] = bad
    assert (exe.forward()[0].asnumpy() != clean).sum() == 16 * reach
