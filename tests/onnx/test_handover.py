"""Predictions go to ONNX Runtime once that pays, and nobody can tell but by the rounding."""

import gc
import os
import subprocess
import sys
import types
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import mxlite as mx
from mxlite import engine, nd, sym
from mxlite.engine import policy
from mxlite.executor import handover
from mxlite.gluon import nn
from mxlite.onnx import libraries, session, writing

pytestmark = pytest.mark.usefixtures("compiled")

IMAGES = np.random.default_rng(0).normal(size=(2, 3, 8, 8)).astype("f")


@pytest.fixture
def calls(monkeypatch):
    """Count the sessions that are made, and their runs."""
    counts = types.SimpleNamespace(made=0, runs=0)

    class Counted(session.Session):
        def __init__(self, *args):
            counts.made += 1
            super().__init__(*args)

        def __call__(self, arrays):
            counts.runs += 1
            return super().__call__(arrays)

    monkeypatch.setattr(session, "Session", Counted)
    monkeypatch.delenv("MXNET_SUBGRAPH_BACKEND", raising=False)
    return counts


def network():
    net = sym.Convolution(sym.var("data"), num_filter=5, kernel=(3, 3), name="conv")
    net = sym.relu(sym.BatchNorm(net, fix_gamma=False, name="bn"))
    return sym.softmax(sym.Pooling(net, kernel=(2, 2), stride=(2, 2)), axis=1)


def bound(net=None, grad_req="null", seed=0):
    net = network() if net is None else net
    exe, random = net.simple_bind(mx.cpu(), grad_req, data=IMAGES.shape), np.random.default_rng(seed)
    for array in exe.arg_arrays + exe.aux_arrays:
        array[:] = random.uniform(0.1, 1, array.shape)
    exe.arg_dict["data"][:] = IMAGES
    return exe


def block():
    net = nn.HybridSequential()
    net.add(nn.Conv2D(4, 3, in_channels=3), nn.Dense(2, in_units=144))
    net.initialize(mx.init.Xavier())
    net.hybridize()
    return net


def assert_right(run):
    found = run().asnumpy()
    with engine.compiling("never"):
        np.testing.assert_allclose(found, run().asnumpy(), rtol=1e-4, atol=1e-6)


def first_output(exe):
    return lambda: exe.forward()[0]


def test_one_session_serves_a_module_at_every_size_and_nothing_is_compiled(calls):
    module = mx.mod.Module(network(), label_names=None)
    module.bind([("data", IMAGES.shape)], for_training=False)
    module.init_params(mx.init.Normal(1))
    compiles = engine.compiles.count
    for images in (IMAGES, IMAGES[:1], IMAGES[:, :, :5]):
        batch = mx.io.DataBatch([nd.array(images)])
        assert_right(lambda: module.forward(batch) or module.get_outputs()[0])  # noqa: B023
    assert (calls.made, calls.runs, engine.compiles.count) == (1, 3, compiles)


def test_each_model_of_one_graph_has_its_own_session_which_goes_with_it(calls):
    gc.collect()
    before, models = len(handover._leases), [bound(seed=1), bound(seed=2)]
    for exe in models * 2:
        assert_right(first_output(exe))
    assert (calls.made, len(handover._leases)) == (2, before + 2)
    del models, exe
    gc.collect()
    assert len(handover._leases) == before


def test_every_way_of_changing_an_executors_weight_is_seen(calls):
    exe = bound()
    weight, variance = exe.arg_dict["conv_weight"], exe.aux_dict["bn_moving_var"]
    changes = [
        lambda: None,
        lambda: weight.__setitem__(slice(0, 2), -1),
        lambda: variance.__imul__(4),
        lambda: weight[3].__iadd__(2),
        lambda: weight.reshape(-1).__setitem__(120, 9),
        lambda: exe.copy_params_from({"bn_beta": nd.arange(5)}),
        lambda: nd.sgd_update(weight, nd.ones_like(weight), lr=0.1, out=weight),
    ]
    for change in changes:
        change()
        assert_right(first_output(exe))
    assert calls.made == calls.runs == len(changes)


def test_a_block_sees_loaded_parameters_and_stays_on_jax_once_it_learns(calls, tmp_path):
    net, images = block(), nd.array(IMAGES)
    assert_right(lambda: net(images))
    block().save_parameters(tmp_path / "other.params")
    net.load_parameters(tmp_path / "other.params")
    assert_right(lambda: net(images))
    with engine.compiling("never"), mx.autograd.record():
        net(images).backward()
        mx.gluon.Trainer(net.collect_params(), "sgd").step(1)
    assert_right(lambda: net(images))
    assert (calls.made, calls.runs) == (2, 2)


@pytest.mark.parametrize("reason", ["never", "switch", "gradients", "training", "no rule", "not installed"])
def test_what_is_not_handed_over(reason, calls, monkeypatch, impatient):
    exe = bound(sym.gammaln(network()) if reason == "no rule" else None, "write" if reason == "gradients" else "null")
    monkeypatch.setenv("MXNET_SUBGRAPH_BACKEND", "NONE" if reason == "switch" else "MKLDNN")
    monkeypatch.setattr(handover, "is_installed", lambda: reason != "not installed")
    with engine.compiling("never" if reason == "never" else "auto"):
        for _ in range(policy.MAX_INTERPRETED_RUNS):
            exe.forward(is_train=reason == "training")[0].wait_to_read()
    assert calls.made == 0


def test_a_session_waits_until_it_pays_and_longer_once_weights_have_changed(calls, monkeypatch):
    exe = bound(sym.negative(network()))
    monkeypatch.setattr(policy, "_CALL_SECONDS", 1)
    monkeypatch.setattr(policy, "_SESSION_SECONDS", 4)
    monkeypatch.setattr(policy.Tenure, "has_loaded", True)
    monkeypatch.setattr(policy.promotions, "is_promoted", lambda program: False)

    def sessions_after(runs):
        exe.arg_dict["bn_beta"][:] += 1
        with engine.compiling("auto"):
            for _ in range(runs):
                exe.forward()[0].wait_to_read()
        return calls.made

    # The first weights soon get one. Short validations then get none, until one has been long enough to repay it.
    assert [sessions_after(runs) for runs in (8, 8, 8, 30, 1)] == [1, 1, 1, 1, 2]
    assert calls.runs == 3


def test_a_translation_that_disagrees_is_not_used(calls, monkeypatch):
    monkeypatch.setitem(writing.RULES, "cos", writing.RULES["sin"])
    exe = bound(sym.cos(network()))
    for _ in range(2):
        assert_right(first_output(exe))
    assert (calls.made, calls.runs) == (1, 1)


@pytest.mark.parametrize("value", [np.nan, -3e38, 1e20])
def test_a_missing_pixel_reaches_just_its_windows(value, calls):
    net = sym.Convolution(sym.var("data"), num_filter=16, kernel=(3, 3), pad=(1, 1))
    exe = bound(sym.Pooling(sym.abs(sym.Convolution(net, num_filter=16, kernel=(3, 3), pad=(1, 1))), kernel=(2, 2)))
    clean = exe.forward()[0].asnumpy()
    exe.arg_dict["data"][0, 0, 3, 3] = value
    is_changed = ~np.isclose(exe.forward()[0].asnumpy(), clean, atol=1e-3)
    assert is_changed[0, :, :6, :6].all() and is_changed.sum() == 16 * 36
    assert calls.runs == 1 + (not np.isnan(value))


def test_a_small_probability_keeps_its_digits(calls):
    exe = sym.sigmoid(sym.FullyConnected(sym.var("data"), num_hidden=1, name="fc")).simple_bind(
        mx.cpu(), "null", data=(2, 1)
    )
    exe.arg_dict["fc_weight"][:] = 1
    np.testing.assert_allclose(
        exe.forward(data=np.array([[0], [-40]]))[0].asnumpy().ravel(), [0.5, np.exp(-40)], rtol=1e-5
    )
    assert calls.runs == 1


def test_a_graph_that_needs_its_sizes_gets_a_session_for_each(calls):
    exe = bound(sym.squeeze(network()))
    for other in (exe, exe.reshape(data=(1, 3, 8, 8)), exe):
        assert_right(first_output(other))
    assert (calls.made, calls.runs) == (2, 3)


def test_a_wrong_shape_gets_the_usual_error(calls):
    net = block()
    net(nd.array(IMAGES))
    with pytest.raises(mx.MXNetError, match=r"dense\d+_fwd .* weight has shape \(2, 144\)"):
        net(nd.ones((1, 3, 9, 9)))


def test_the_sessions_that_are_kept_are_bounded(calls, monkeypatch):
    monkeypatch.setattr(policy, "SESSIONS_KEPT", 2)
    models = [bound(seed=seed) for seed in range(3)]
    for exe in [*models, models[2], models[1], models[0]]:
        exe.forward()
    assert calls.made == 4


def test_threads_share_a_session(calls):
    net = block()
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda at: net(nd.array(IMAGES * at)).asnumpy(), range(16)))
    with engine.compiling("never"):
        np.testing.assert_allclose(found, [net(nd.array(IMAGES * at)).asnumpy() for at in range(16)], atol=1e-4)
    assert (calls.made, calls.runs) == (1, 16)


FORKING = """
import os, sys, warnings
import mxlite as mx
net = mx.gluon.nn.Dense(2, in_units=3, weight_initializer="ones")
net.initialize()
net.hybridize()
print("onnxruntime" in sys.modules, net(mx.nd.ones((1, 3))).asnumpy()[0, 0], flush=True)
warnings.simplefilter("ignore")
if not os.fork():
    net.weight.set_data(mx.nd.zeros((2, 3)))
    print(net(mx.nd.ones((1, 3))).asnumpy()[0, 0], flush=True)
    os._exit(0)
print(os.wait()[1], net(mx.nd.ones((1, 3))).asnumpy()[0, 0])
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_program_loads_the_runtime_late_and_can_fork():
    settings = {**os.environ, "MXLITE_COMPILE": "always", "OMP_NUM_THREADS": "2"}
    done = subprocess.run([sys.executable, "-c", FORKING], env=settings, capture_output=True, text=True, timeout=120)
    assert done.stdout.split() == ["False", "3.0", "0.0", "0", "3.0"], done.stderr


@pytest.mark.parametrize(
    ("choice", "is_late", "wanted"), [(None, False, ["1"]), (None, True, ["1", "off"]), ("0", True, ["0"])]
)
def test_telemetry_is_off_unless_the_user_asks_for_it(choice, is_late, wanted, monkeypatch):
    libraries.runtime()
    seen, settings = [], {"ORT_DISABLE_TELEMETRY": choice} if choice else {}

    def stand_in(*names):
        seen.append(settings["ORT_DISABLE_TELEMETRY"])
        return types.SimpleNamespace(disable_telemetry_events=lambda: seen.append("off"))

    monkeypatch.setattr(libraries, "import_extra", stand_in)
    monkeypatch.setattr(libraries, "os", types.SimpleNamespace(environ=settings))
    monkeypatch.setattr(libraries, "sys", types.SimpleNamespace(modules=["onnxruntime"] * is_late))
    libraries.runtime.__wrapped__()
    assert seen == wanted
