"""Files from other exporters, in the notation of foreign.txt, against ONNX Runtime."""

from pathlib import Path

import numpy as np
import pytest

import mxlite as mx
from mxlite import nd
from mxlite.onnx import libraries, reading

MAPS, STEPS = "N,4,T,6", "N,T,4"


def case(text):
    (name, sizes), *lines = (line if at else line.split() for at, line in enumerate(text.splitlines()))
    parts = {f"part{at}": line for at, line in enumerate(lines) if " = " not in line}
    lines = [line for line in lines if " = " in line] + [f"{part} = {line}" for part, line in parts.items()]
    return pytest.param(sizes, " ".join(lines) + f" y = Concat<axis=-1>({', '.join(parts)})" * bool(parts), id=name)


CASES = list(map(case, Path(__file__).with_name("foreign.txt").read_text().split("\n\n")[1:]))


def constant(name, random):
    numbers = [int(part.replace("m", "-")) for part in name[1:].split("_")]
    if name[0] == "w":
        return random.uniform(-1, 1, numbers).astype("f")
    return np.array(numbers if name[0] == "i" else numbers[0], "f" if name[0] == "f" else "int64")


def written(folder, sizes, body, opset=20):
    onnx, random = libraries.onnx(), np.random.default_rng(0)
    header = f'<ir_version: 9, opset_import: ["" : {opset}]> net (float[{sizes}] x) => (y)'
    model = onnx.parser.parse_model(f"{header} {{ {body} }}")
    made = {"", "x", *(name for node in model.graph.node for name in node.output)}
    names = dict.fromkeys(name for node in model.graph.node for name in node.input if name not in made)
    model.graph.initializer.extend(onnx.numpy_helper.from_array(constant(name, random), name) for name in names)
    model.graph.output[0].ClearField("type")
    onnx.save(model, path := folder / "net.onnx")
    return str(path)


def example(sizes, rows=2, steps=5):
    shape = [int({"N": rows, "T": steps}.get(size, size)) for size in sizes.split(",")]
    return np.random.default_rng(1).normal(size=shape).astype("f")


@pytest.mark.parametrize(("sizes", "body"), CASES)
def test_a_file_gives_onnx_runtimes_results(sizes, body, tmp_path, run_file):
    path, data = written(tmp_path, sizes, body), example(sizes)
    with mx.engine.compiling("never"):
        found = mx.contrib.onnx.import_to_gluon(path, mx.cpu())(nd.array(data)).asnumpy()
    np.testing.assert_allclose(found, run_file(path, {"x": data})[0], rtol=1e-3, atol=1e-5, strict=True)


def test_an_early_file_has_attributes_for_inputs_and_a_softmax_over_several_axes(tmp_path, run_file):
    body = "a = Upsample<scales=[1.0,1.0,2.0,2.0]>(x) b = Clip<min=0.0>(a) "
    body += "c = Slice<starts=[1], ends=[9], axes=[2]>(b) y = Softmax(c)"
    path, data = written(tmp_path, MAPS, body, opset=8), example(MAPS)
    found = mx.contrib.onnx.import_to_gluon(path)(nd.array(data)).asnumpy()
    np.testing.assert_allclose(found, run_file(path, {"x": data})[0], rtol=1e-4)


def test_a_model_exported_for_one_example_is_fine_tuned_on_batches_and_keeps_its_constants(tmp_path):
    body = (
        "mask = Constant<value=float[4] {1,0,1,1}>() a = Mul(x, mask) v = Constant<value=float[4] {1,1,1,1}>() "
        "b = BatchNormalization(a, w4, v, w4, v) c = Reshape(b, i1_4) y = Gemm<transB=1>(c, w2_4, w2)"
    )
    net, arguments, states = mx.contrib.onnx.import_model(written(tmp_path, "1,4", body))
    assert (sorted(arguments), len(states)) == (["mask", "w2", "w2_4", "w4"], 2)
    rows = example("N,4", 32)
    batches = mx.io.NDArrayIter({"x": rows}, (rows[:, 0] > 0).astype("f"), 16)
    module = mx.mod.Module(mx.sym.SoftmaxOutput(net, name="softmax"), ["x"])
    options = {"optimizer_params": {"learning_rate": 0.5, "wd": 0.01}, "arg_params": arguments, "aux_params": states}
    module.fit(batches, num_epoch=15, **options)
    assert module.score(batches, "acc")[0][1] > 0.9
    assert module.get_params()[0]["mask"].asnumpy().tolist() == [1, 0, 1, 1]


def test_all_that_cannot_be_imported_is_listed(tmp_path):
    body = "a = Hardmax(x) b = Det(a) c = CumSum<reverse=1>(x, s0) d = Relu<shiny=1>(x) y = Sum(b, c, d)"
    with pytest.raises(mx.MXNetError, match=r"Hardmax \(a\)\n  Det \(b\)\n  CumSum \(c\): reverse=1.*\n.*shiny=1"):
        mx.contrib.onnx.import_model(written(tmp_path, STEPS, body))
    assert "Det" not in reading.supported()


@pytest.mark.parametrize("damage", [lambda whole: whole[:-40], lambda whole: b"", lambda whole: b'{"nodes": []}'])
def test_a_file_that_is_not_a_whole_model_is_refused(damage, tmp_path):
    path = written(tmp_path, STEPS, "y = MatMul(x, w4_9)")
    (tmp_path / "net.onnx").write_bytes(damage((tmp_path / "net.onnx").read_bytes()))
    with pytest.raises(mx.MXNetError, match="net.onnx"):
        mx.contrib.onnx.import_model(path)


@pytest.mark.parametrize("place", ["weights", "../weights", "absolute", "link", "missing"])
def test_external_data_is_read_only_from_beside_the_file(place, tmp_path):
    onnx, folder, values = libraries.onnx(), tmp_path / "model", np.arange(4, dtype="f")
    folder.mkdir()
    model = onnx.load(path := written(folder, STEPS, "y = Add(x, w4)"))
    for where in (folder, tmp_path):
        values.tofile(where / "weights")
    (folder / "link").symlink_to(tmp_path / "weights")
    tensor = model.graph.initializer[0]
    onnx.external_data_helper.set_external_data(tensor, str(tmp_path / "weights") if place == "absolute" else place)
    tensor.ClearField("raw_data")
    (folder / "net.onnx").write_bytes(model.SerializeToString())
    if place == "weights":
        assert mx.contrib.onnx.import_model(path)[1]["w4"].asnumpy().tolist() == values.tolist()
    else:
        with pytest.raises(mx.MXNetError, match="cannot be read" if place == "missing" else "not beside the model"):
            mx.contrib.onnx.import_model(path)
