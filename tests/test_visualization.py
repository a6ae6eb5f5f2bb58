"""`print_summary`, `plot_network` and `mxlite inspect`."""

import json
import shutil
from xml.etree import ElementTree

import pytest

import mxlite as mx
from mxlite.cli import main

SHAPE = {"data": (1, 3, 9, 9)}


def network():
    net = mx.sym.Convolution(mx.sym.var("data"), kernel=(3, 3), stride=(2, 2), num_filter=4, name="conv")
    normal = mx.sym.BatchNorm(net, name="bn")
    net = mx.sym.FullyConnected(mx.sym.elemwise_add(normal, net, name="sum"), num_hidden=5, name="fc")
    return mx.sym.SoftmaxOutput(net, name="softmax")


def rows(capsys):
    return [line.split() for line in capsys.readouterr().out.splitlines() if line.strip("_=")]


def test_the_summary_has_mxnets_rows(capsys):
    mx.viz.print_summary(network(), SHAPE)
    assert rows(capsys)[1:] == [
        ["data(null)", "3x9x9", "0"],
        ["conv(Convolution)", "4x4x4", "112", "data"],
        ["bn(BatchNorm)", "4x4x4", "8", "conv"],
        ["sum(elemwise_add)", "4x4x4", "0", "bn"],
        ["conv"],
        ["fc(FullyConnected)", "5", "325", "sum"],
        ["softmax(SoftmaxOutput)", "5", "0", "fc"],
        ["Total", "params:", "445"],
    ]


def test_a_shared_weight_counts_once(capsys):
    net, weight = mx.sym.var("data"), mx.sym.var("w")
    for _ in range(2):
        net = mx.sym.FullyConnected(net, weight, num_hidden=3, no_bias=True)
    mx.viz.print_summary(net, {"data": (1, 3)})
    assert rows(capsys)[-1][-1] == "9"


@pytest.mark.parametrize(
    ("shape", "error", "words"),
    [({}, ValueError, "data"), ({"dat": (1,)}, mx.MXNetError, "'data'"), ((1, 3), TypeError, "dict")],
)
def test_bad_shapes_are_explained(shape, error, words):
    with pytest.raises(error, match=words):
        mx.viz.print_summary(network(), shape)


def test_the_drawing_has_layers_and_shapes_and_hides_weights():
    source = mx.viz.plot_network(network(), shape=SHAPE, dtype={"data": "float16"}, node_attrs={"width": "2"}).source
    assert r"conv\nConvolution\n3x3/2x2, 4" in source and '"4x4x4(float16)"' in source and "width=2" in source
    assert source.count("->") == 7 and "fc_weight" not in source
    assert "bn_moving_var" in mx.viz.plot_network(network(), hide_weights=False).source


@pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz's dot program")
def test_names_stay_text_in_the_drawing():
    names = ["<<b>bold</b>>", 'a" URL="x', "a:b", "\\N\\", "&lt;", '\\"']
    drawing = mx.viz.plot_network(mx.sym.Group(list(map(mx.sym.var, names))), title='"}\\', save_format="svg")
    texts = ElementTree.fromstring(drawing.pipe()).iter("{http://www.w3.org/2000/svg}text")
    assert sorted(text.text for text in texts) == sorted(names)


def test_inspect_reads_the_latest_checkpoint(tmp_path, capsys):
    net = network()
    values = dict(zip(net.list_arguments(), map(mx.nd.zeros, net.infer_shape(**SHAPE)[0])))
    for epoch in (9, 10):
        mx.model.save_checkpoint(
            tmp_path / "net", epoch, net, {name: values[name] for name in values if name[:2] in ("co", "bn", "fc")}, {}
        )
    assert main(["inspect", str(tmp_path / "net"), "--shape", "data=1,3,9,9"]) == 0
    found = rows(capsys)
    assert found[1][-1].endswith("net-0010.params")
    for row in (
        "Inputs: data 1x3x9x9, softmax_label 1",
        "Outputs: softmax_output 1x5",
        "fc FullyConnected 1x5 325 sum",
        "Parameters: 445 in 6 arrays",
        "Missing from the file: bn_moving_mean, bn_moving_var",
        "Unsupported operators: none",
    ):
        assert row.split() in found
    assert main(["inspect", str(tmp_path / "net-0009.params"), "--shape", "image=1,3"]) == 1
    assert "no input 'image'" in capsys.readouterr().err


def test_inspect_describes_a_graph_that_cannot_run(tmp_path, capsys):
    table = json.loads(network().tojson())
    for node in table["nodes"]:
        if node["name"] == "bn":
            node.update(op="Quantum", name="bn\x1b[2J")
        if node["name"] == "softmax":
            node.update(op="Custom", attrs={"op_type": "mine"})
    (tmp_path / "odd-symbol.json").write_text(json.dumps(table))
    assert main(["inspect", str(tmp_path / "odd"), "--shape", "1,3,9,9"]) == 0
    found = rows(capsys)
    assert ["conv", "Convolution", "1x4x4x4", "112", "data"] in found
    assert ["bn\\x1b[2J", "Quantum"] in [row[:2] for row in found]
    assert found[-2][-1] == "mine" and found[-1] == ["Unsupported", "operators:", "Quantum"]


@pytest.mark.parametrize(
    "text", ["<html>", "[]", '{"nodes": [{"op": "X", "name": "x", "inputs": [[5, 0]]}], "heads": []}']
)
def test_inspect_refuses_what_is_no_graph_in_one_line(text, tmp_path, capsys):
    (tmp_path / "bad.json").write_text(text)
    assert main(["inspect", str(tmp_path / "bad.json")]) == 1
    assert "bad.json" in capsys.readouterr().err
