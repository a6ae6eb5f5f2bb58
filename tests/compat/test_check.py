"""`mxlite check`."""

import json

import pytest

from mxlite.cli import main
from mxlite.compat.check import check_file
from mxlite.compat.namespaces import PAGE


def lacking(path, text):
    path.write_text(text)
    return [(found.line, found.text.split()[-1]) for found in check_file(str(path))]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("import mxnet as mx\nmx.nd.ones(2).anything\nmx.nd.nope(1).sum()", [(3, "mxnet.nd.nope")]),
        ("import mxnet.rtc.tools\nfrom mxnet.gluon import (nn,\n nope)", [(1, "mxnet.rtc"), (3, "mxnet.gluon.nope")]),
        ("from mxnet.gluon import nn as layers\nclass A(layers.Nope): pass", [(2, "mxnet.gluon.nn.Nope")]),
        ("import mxnet\nS = mxnet.sym\nS.contrib.nope", [(3, "mxnet.sym.contrib.nope")]),
        ("try: import mxnet as mx\nexcept ImportError: mx = None\nmx.rtc", [(3, "mxnet.rtc")]),
        ("def hybrid_forward(self, F, x):\n return F.nope(F.relu(x))", [(2, "mxnet.ndarray.nope")]),
        ("import mxnet as mx\nmx.mod.Module.nope; mx.mod.Module.load", [(2, "mxnet.mod.Module.nope")]),
        ("from mxnet import image, metric\ndef f(image): return image.shape\n[metric.get() for metric in []]", []),
        ("from mxnet import image\nclass A:\n image = 1\n def f(self): image.nope", [(4, "mxnet.image.nope")]),
        ("import mxnet as mx\nmx.mine = 1\n'mx.nope'  # mx.nope\nfrom .mxnet import nope\nraise SystemExit", []),
        (
            "import numpy as np\nnp.int, np.NaN, np.lib.pad, np.ndarray.tostring, np.random.rand\nnp.cast",
            [(3, "numpy.cast")],
        ),
        ("from numpy.lib.function_base import interp\nimport numpy.matlib", [(1, "numpy.lib.function_base")]),
        ("import numpy\ndef f(F): F.nope", []),
        ("print 'hello'", [(1, "print(...)?")]),
    ],
)
def test_names_are_followed_through_imports_and_scopes(source, expected, tmp_path):
    assert lacking(tmp_path / "program.py", source) == expected


def test_operators_of_a_symbol_file_are_listed_by_line(tmp_path):
    nodes = [
        {"op": op, "name": op, "inputs": [[0, 0]] if op != "null" else []} for op in ("null", "Odd", "relu", "Odder")
    ]
    text = '{"heads": [[2, 0]], "nodes": [\n' + ",\n".join(map(json.dumps, nodes)) + "]}"
    assert lacking(tmp_path / "a.json", text) == [(3, "Odd"), (5, "Odder")]


def test_a_folder_is_searched_and_notebooks_are_read_by_cell(tmp_path, capsys):
    sources = ["%matplotlib inline\nimport mxnet as mx", "%%bash\nls mx.nope", "!ls\n%time mx.nd.nope()"]
    cells = [{"cell_type": "code", "source": source.splitlines(True)} for source in sources]
    (tmp_path / "good.py").write_text("from mxnet import nd")
    (tmp_path / "settings.json").write_text("{}")
    assert main(["check", str(tmp_path)]) == 0
    (tmp_path / "a.ipynb").write_text(json.dumps({"cells": cells}))
    assert main(["check", str(tmp_path)]) == 1
    assert capsys.readouterr().out.splitlines()[1:] == [
        f"{tmp_path / 'a.ipynb'}:cell 3:2: mxlite lacks mxnet.nd.nope",
        f"Files checked: 2. Findings: 1. See {PAGE}.",
    ]


def test_nothing_to_check_is_not_success(tmp_path):
    assert main(["check", str(tmp_path)]) == main(["check", str(tmp_path / "absent.py")]) == 1


def test_the_page_that_errors_name_comes_with_the_package():
    with open(PAGE, encoding="utf-8") as page:
        assert "Every known difference" in page.read()
