"""In prediction, work on the weights alone is done once, and again when they change."""

import gc

import numpy as np
import pytest

import mxlite as mx
from mxlite import engine, sym
from mxlite.engine import hoisting
from mxlite.graph import lower

pytestmark = pytest.mark.usefixtures("compiled")


@pytest.fixture
def exe(monkeypatch):
    monkeypatch.setenv("MXNET_SUBGRAPH_BACKEND", "NONE")
    net = sym.Convolution(sym.var("data"), num_filter=40, kernel=(3, 3), pad=(1, 1), name="conv")
    net = sym.FullyConnected(sym.BatchNorm(net, fix_gamma=False, name="bn").mean(axis=(2, 3)), num_hidden=3)
    exe, random = net.simple_bind(mx.cpu(), "null", data=(1, 36, 28, 28)), np.random.default_rng(0)
    for array in exe.arg_arrays + exe.aux_arrays:
        array[:] = random.uniform(0.1, 1, array.shape)
    return exe


def assert_predicts_as_the_plain_graph(exe):
    arrays = {name: array.asnumpy() for name, array in {**exe.arg_dict, **exe.aux_dict}.items()}
    np.testing.assert_allclose(exe.forward()[0].asnumpy(), lower(exe._graph)(arrays)[0][0], rtol=1e-4)


def test_every_way_of_changing_a_weight_reaches_the_prediction(exe):
    weight, variance = exe.arg_dict["conv_weight"], exe.aux_dict["bn_moving_var"]
    changes = [
        lambda: None,
        lambda: weight.__setitem__(slice(0, 20), -1),
        lambda: variance.__imul__(4),
        lambda: weight[5:].__iadd__(2),
        lambda: exe.arg_dict["bn_beta"].__setitem__(slice(None), 500),
    ]
    for change in changes:
        change()
        assert_predicts_as_the_plain_graph(exe)


def test_prepared_weights_are_shared_between_shapes_and_go_with_their_sources(exe):
    gc.collect()
    before = len(hoisting._results)
    exe.forward()[0].wait_to_read()
    compiles = engine.compiles.count
    assert_predicts_as_the_plain_graph(exe.reshape(allow_up_sizing=True, data=(1, 36, 32, 28)))
    assert [record.kernels for record in engine.compiles.since(compiles)] == [("forward",)]
    assert len(hoisting._results) == before + 1
    exe.arg_dict["conv_weight"][:] = 0
    assert len(hoisting._results) == before
