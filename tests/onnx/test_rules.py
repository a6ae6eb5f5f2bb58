"""Each export rule against its operator, with fixed and with free sizes, and the file read back."""

import numpy as np
import pytest
from onnx_rows import ELEMENTWISE, ROWS

import mxlite as mx
from mxlite.onnx import libraries
from mxlite.ops import find


def test_every_rule_has_a_row():
    assert sorted({find(row.name).name for row in ROWS}) == mx.onnx.get_operator_support()


@pytest.mark.parametrize("row", ROWS, ids=repr)
def test_a_rule_computes_its_operator(row, tmp_path, predict, run_file, assert_close):
    net, data, weights = row.model()
    wanted = predict(net, data | weights)
    shapes, dtypes = ({name: getattr(array, key) for name, array in data.items()} for key in ("shape", "dtype"))
    for is_free in sorted({row in ELEMENTWISE, row.free}):
        path = mx.onnx.export_model(net, weights, shapes, dtypes, tmp_path / "net.onnx", dynamic=is_free)
        libraries.onnx().checker.check_model(path, full_check=True)
        assert_close(run_file(path, data), wanted)
    again, arguments, states = mx.contrib.onnx.import_model(path)
    stored = {name: array.asnumpy() for name, array in (arguments | states).items()}
    assert_close(predict(again, data | stored), list(map(np.atleast_1d, wanted)))
