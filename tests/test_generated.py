"""The files that tools/generate.py writes from the operator registry."""

import ast

import pytest

import mxlite as mx
from tools import generate

GENERATED = generate.generated()


@pytest.mark.parametrize("path", GENERATED, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_generated_file_is_current(path):
    assert path.read_text(encoding="utf-8") == GENERATED[path], "run python tools/generate.py"


@pytest.mark.parametrize("package", [mx.nd, mx.sym], ids=["nd", "sym"])
def test_stub_declares_exactly_the_operator_functions(package):
    tree = ast.parse(GENERATED[generate.ROOT / package.__name__.replace(".", "/") / "op.pyi"])
    functions = {node.name for node in tree.body if isinstance(node, ast.FunctionDef)}
    aliases = {node.targets[0].id for node in tree.body if isinstance(node, ast.Assign)} - {"_T"}
    assert functions | aliases == {name for name in mx.ops.OPERATORS if not name.startswith("_")}
    assert all(callable(getattr(package.op, name)) for name in functions | aliases)


def test_only_internal_and_contrib_operators_of_mxnet_are_missing():
    absent = [name for names in generate.absent().values() for name in names]
    assert "_contrib_quantize" in absent and "_npx_relu" not in absent and "_sparse_abs" not in absent
    assert [name for name in absent if not name.startswith("_")] == []
