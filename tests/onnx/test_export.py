"""Whole networks go to ONNX and come back, from Python and from the command line."""

import json

import numpy as np
import pytest

import mxlite as mx
from mxlite import nd, sym
from mxlite.cli import main
from mxlite.gluon import nn, rnn
from mxlite.onnx import libraries, session, writing

RANDOM = np.random.default_rng(0)


def weights_for(net, **shapes):
    arguments, _, states = net.infer_shape(**shapes)
    named = zip(net.list_arguments() + net.list_auxiliary_states(), arguments + states)
    kept = {name: shape for name, shape in named if name not in shapes and "label" not in name}
    return {name: RANDOM.uniform(-0.5, 0.5, shape).astype("f") + name.endswith("var") for name, shape in kept.items()}


def vision():
    net = sym.BatchNorm(sym.Convolution(sym.var("data"), kernel=(3, 3), num_filter=4, name="conv"), name="bn")
    net = sym.Pooling(sym.relu(net), kernel=(3, 3), stride=(2, 2), pooling_convention="full")
    net = sym.Pooling(net, global_pool=True, pool_type="avg")
    return sym.softmax(sym.FullyConnected(net, num_hidden=3, name="fc"), name="out")


def detector():
    data = sym.var("data")
    maps = sym.Convolution(data, kernel=(3, 3), num_filter=7).transpose((0, 2, 3, 1)).reshape((0, -1, 7))
    anchors = sym.contrib.MultiBoxPrior(sym.Pooling(data, kernel=(3, 3)), sizes=(0.5,))
    scores = maps.slice_axis(2, 0, 3).transpose((0, 2, 1)).softmax(axis=1)
    return sym.contrib.MultiBoxDetection(scores, maps.slice_axis(2, 3, 7).flatten(), anchors)


def recurrent(cell):
    words = sym.Embedding(sym.var("data"), input_dim=5, output_dim=3)
    outputs, states = cell.unroll(3, words, merge_outputs=True)
    return sym.Group([sym.FullyConnected(outputs, num_hidden=2, flatten=False), *states])


def attention():
    mixed = sym.FullyConnected(sym.LayerNorm(sym.var("data")), num_hidden=12, flatten=False)
    scores = sym.contrib.interleaved_matmul_selfatt_qk(mixed, heads=2).softmax()
    return sym.contrib.interleaved_matmul_selfatt_valatt(mixed, scores, heads=2)


NETWORKS = {
    "vision": (vision, (1, 2, 8, 8), (3, 2, 9, 12)),
    "detector": (detector, (1, 2, 4, 5), (2, 2, 6, 4)),
    "unrolled": (lambda: recurrent(mx.rnn.LSTMCell(4)), (3, 3), (2, 3)),
    "fused": (lambda: recurrent(mx.rnn.FusedRNNCell(4, 2, "gru", True, get_next_state=True)), (3, 3), (2, 3)),
    "attention": (attention, (3, 1, 5), (4, 2, 5)),
}


@pytest.mark.parametrize(("make", "first", "second"), NETWORKS.values(), ids=NETWORKS)
def test_a_network_runs_at_other_sizes_and_comes_back(make, first, second, tmp_path, predict, run_file, assert_close):
    net, data = make(), {"data": RANDOM.uniform(0, 4, second).astype("f")}
    weights, free = weights_for(net, data=first), [a if a == b else None for a, b in zip(first, second)]
    path = mx.onnx.export_model(net, weights, [first], np.float32, tmp_path / "net.onnx", False, True, [free])
    wanted = predict(net, data | weights)
    assert_close(run_file(path, data), wanted)
    again, arguments, states = mx.contrib.onnx.import_model(path)
    assert_close(predict(again, data | {name: item.asnumpy() for name, item in (arguments | states).items()}), wanted)


@pytest.mark.parametrize("family", ["alexnet", "densenet121", "inceptionv3", "mobilenetv2_0.25", "resnet18_v2"])
def test_the_model_zoo_has_no_operator_without_a_rule(family):
    nodes = json.loads(mx.gluon.model_zoo.vision.get_model(family)(sym.var("data")).tojson())["nodes"]
    assert {node["op"] for node in nodes} <= {"null", *mx.onnx.get_operator_support()}


def test_a_hybridized_block_brings_its_weights_in_the_form_that_the_layers_read(tmp_path, run_file, assert_close):
    net, steps = nn.HybridSequential(), RANDOM.normal(size=(4, 3, 2)).astype("f")
    net.add(rnn.LSTM(3), nn.Dense(2, flatten=False))
    net.initialize(mx.init.Normal(1))
    with pytest.raises(mx.MXNetError, match="call hybridize"):
        mx.onnx.export_model(net, None, [(2, 1, 2)])
    net.hybridize()
    wanted = net(nd.array(steps)).asnumpy()
    path = mx.contrib.onnx.export_model(net, input_shape=[(2, 1, 2)], onnx_file_path=tmp_path / "a.onnx", dynamic=True)
    assert_close(run_file(path, {"data": steps}), [wanted])
    graph = libraries.onnx().load(path).graph
    layers = [node for node in graph.node if node.op_type in ("LSTM", "MatMul")]
    assert [node.input[1] in [item.name for item in graph.initializer] for node in layers] == [True, True]


@pytest.fixture
def checkpoint(tmp_path):
    net = sym.SoftmaxOutput(vision(), sym.gammaln(sym.var("label")), name="softmax")
    weights = {name: nd.array(value) for name, value in weights_for(vision(), data=(1, 2, 8, 8)).items()}
    states = {name: weights.pop(name) for name in net.list_auxiliary_states()}
    mx.model.save_checkpoint(tmp_path / "net", 3, net, weights, states)
    return str(tmp_path / "net")


@pytest.mark.parametrize("shapes", [[(1, 2, 8, 8)], [(1, 2, 8, 8), (1,)], {"data": (1, 2, 8, 8)}])
def test_labels_and_what_makes_them_drop_out(shapes, checkpoint):
    path = mx.onnx.export_model(
        f"{checkpoint}-symbol.json", f"{checkpoint}-0003.params", shapes, "float32", f"{checkpoint}.onnx"
    )
    assert mx.contrib.onnx.get_model_metadata(path) == {
        "input_tensor_data": [("data", (1, 2, 8, 8))],
        "output_tensor_data": [("softmax_output", (1, 3))],
    }


def test_all_that_cannot_be_exported_is_listed_and_the_old_file_stays(tmp_path):
    data, path = sym.var("data"), tmp_path / "net.onnx"
    net = sym.Group([sym.gamma(sym.gammaln(data, name="a"), name="b"), sym.Dropout(data, mode="always", name="c")])
    path.write_text("old")
    with pytest.raises(mx.MXNetError, match=r"gammaln \(a\)\n  gamma \(b\)\n  Dropout \(c\): .*random"):
        mx.onnx.export_model(net, {}, [(2, 2)], onnx_file_path=path)
    assert [item.read_text() for item in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"params": {}}, "inputs are .*conv_weight.* params lacks"),
        ({"in_shapes": [(1, 5, 8, 8)]}, "conv_weight has shape"),
        ({"in_shapes": [(None, 2, 8, 8)]}, "pass dynamic=True"),
        ({"in_shapes": {"date": (1, 2, 8, 8)}}, "Did you mean 'data'"),
        ({"dynamic_input_shapes": [(None, 2, 8, 8)]}, "needs dynamic=True"),
        ({"dynamic": True, "dynamic_input_shapes": [(None, 2, 9, 8)]}, "does not fit"),
    ],
)
def test_mistakes_are_named(options, message, tmp_path):
    usual = {"params": weights_for(vision(), data=(1, 2, 8, 8)), "in_shapes": [(1, 2, 8, 8)]}
    with pytest.raises(mx.MXNetError, match=message):
        mx.onnx.export_model(vision(), **usual | options, onnx_file_path=tmp_path / "net.onnx")


@pytest.mark.parametrize(
    ("flags", "sizes"),
    [
        ([], "?, 2, ?, ?"),
        (["--shape", "data=1,2,8,9"], "?, 2, 8, 9"),
        (["--shape", "1,2,8,9", "--free", "none"], "1, 2, 8, 9"),
    ],
)
def test_the_command_writes_one_checked_file(flags, sizes, checkpoint, capsys):
    assert main(["export", checkpoint, f"{checkpoint}.onnx", *flags]) == 0
    assert f"Input: data, float32 ({sizes})" in capsys.readouterr().out
    assert {"conv_weight", "bn_moving_var"} <= {
        item.name for item in libraries.onnx().load(f"{checkpoint}.onnx").graph.initializer
    }


def test_the_command_writes_nothing_if_the_outputs_differ(checkpoint, capsys, monkeypatch, tmp_path):
    monkeypatch.setitem(writing.RULES, "relu", writing.RULES["exp"])
    assert main(["export", checkpoint, f"{checkpoint}.onnx", "--shape", "1,2,8,8"]) == 1
    assert "softmax_output differs" in capsys.readouterr().err and not (tmp_path / "net.onnx").exists()


def test_the_command_says_what_it_needs_to_know(tmp_path, capsys):
    net = sym.FullyConnected(sym.Embedding(sym.var("data"), input_dim=9, output_dim=2).reshape((4, 6)), num_hidden=2)
    weights = {name: nd.array(value) for name, value in weights_for(net, data=(4, 3)).items()}
    mx.model.save_checkpoint(tmp_path / "net", 0, net, weights, {})
    command = ["export", str(tmp_path / "net"), str(tmp_path / "net.onnx")]
    assert main(command) == 1 and "give it, as in --shape data=" in capsys.readouterr().err
    assert main([*command, "--shape", "4,3"]) == 1 and "--free" in capsys.readouterr().err
    assert main([*command, "--shape", "4,3", "--free", "none", "--dtype", "int32"]) == 0
    assert "data, int32 (4, 3)" in capsys.readouterr().out


def test_a_check_lets_rows_change_places_only_after_a_suppression():
    rows = np.array([[0, 0.5, 9], [1, 0.5, 3]])
    assert [session.difference(rows[::-1], rows, choice) for choice in (True, False)] == [0, 6 / 9]
    assert session.difference(np.where(rows == 3, np.nan, rows), rows, True) == np.inf


def test_a_blocks_inputs_go_in_the_order_of_its_arguments(tmp_path):
    net = nn.HybridLambda(lambda F, rows, scale: F.broadcast_mul(scale, rows))
    net.hybridize()
    net(nd.ones((2, 3)), nd.ones(3))
    path = mx.onnx.export_model(net, None, [(2, 3), (3,)], "float32", tmp_path / "a", False, True, [("N", 3), (3,)])
    assert mx.contrib.onnx.get_model_metadata(path)["input_tensor_data"] == [("data0", (0, 3)), ("data1", (3,))]
