"""`mxlite convert`."""

import numpy as np
import pytest
from safetensors.numpy import load_file

from mxlite.base import BFLOAT16
from mxlite.cli import main
from mxlite.formats import arrays

ARRAYS = {
    "arg:z_weight": np.arange(6, dtype="float32").reshape(2, 3),
    "file": np.array([2**53 + 1]),
    "aux:a/b": np.array([0.5], "float16"),
    "empty": np.zeros((0, 2), "uint8"),
    "scalar": np.array(3.0),
}


def convert(source, target):
    return main(["convert", str(source), str(target)])


@pytest.mark.parametrize(("suffix", "load"), [(".npz", np.load), (".safetensors", load_file)])
@pytest.mark.parametrize("names", [list(ARRAYS), []])
def test_other_libraries_read_the_result_and_converting_back_gives_the_same_bytes(suffix, load, names, tmp_path):
    first, other, back = tmp_path / "a.params", tmp_path / f"a{suffix}", tmp_path / "b.params"
    arrays.save(first, list(ARRAYS.values()), names)
    assert convert(first, other) == convert(other, back) == 0
    loaded = dict(load(other))
    for position, (name, array) in enumerate(ARRAYS.items()):
        np.testing.assert_array_equal(loaded[name if names else f"arr_{position}"], array, strict=True)
    assert back.read_bytes() == first.read_bytes()


def test_bfloat16_goes_through_safetensors_and_is_refused_by_npz(tmp_path, capsys):
    first, other, back = tmp_path / "a.params", tmp_path / "a.safetensors", tmp_path / "b.params"
    arrays.save(first, [np.ones(2, BFLOAT16)], ["w"])
    assert convert(first, other) == convert(other, back) == 0
    assert back.read_bytes() == first.read_bytes()
    assert convert(first, tmp_path / "a.npz") == 1
    assert "bfloat16" in capsys.readouterr().err and not (tmp_path / "a.npz").exists()


def test_sparse_arrays_become_dense(tmp_path):
    csr = arrays.SparseRecord("csr", (2, 2), np.array([5.0]), (np.array([0, 0, 1]), np.array([1])))
    rows = arrays.SparseRecord("row_sparse", (2, 2), np.array([[1.0, 2.0]]), (np.array([1]),))
    arrays.save(tmp_path / "a.params", [csr, rows], ["csr", "rows"])
    convert(tmp_path / "a.params", tmp_path / "a.npz")
    with np.load(tmp_path / "a.npz") as loaded:
        assert [loaded["csr"].tolist(), loaded["rows"].tolist()] == [[[0, 0], [0, 5]], [[0, 0], [1, 2]]]


@pytest.mark.parametrize(
    ("write", "target", "words"),
    [
        (lambda path: np.savez(path, a=np.array([{}])), "b.params", "plain arrays"),
        (lambda path: np.savez(path, a=np.array([1j])), "b.params", "complex128"),
        (lambda path: np.savez(path, a=np.ones(1)), "b.h5", "must end in"),
        (lambda path: path.write_bytes(b"PK\3\4 cut short"), "b.params", "not a readable .npz"),
        (lambda path: path.write_bytes(b"\x09" + bytes(7) + b'{"cut'), "b.params", "not a readable safetensors"),
        (lambda path: path.write_text("<html>404</html>"), "b.params", "HTML"),
        (lambda path: arrays.save(path, [np.ones(1)] * 2, ["w", "w"]), "b.npz", "two arrays named 'w'"),
    ],
)
def test_bad_input_is_explained_and_the_target_is_kept(write, target, words, tmp_path, capsys):
    write(tmp_path / "a.npz")
    (tmp_path / target).write_text("old")
    assert convert(tmp_path / "a.npz", tmp_path / target) == 1
    assert words in capsys.readouterr().err
    assert (tmp_path / target).read_text() == "old"
