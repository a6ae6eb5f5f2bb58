"""Files of arrays, against files that MXNet 1.9.1 and mxlite 0.1 saved, and the atomic write under every save."""

import errno
import os
import stat
import struct
import tempfile
from pathlib import Path

import numpy as np
import pytest

import mxlite as mx
from mxlite.formats import arrays
from mxlite.formats.atomic import atomic_write

FIXTURES = Path(__file__).parent.parent / "fixtures"
VALUES = [[0, 1, 0, 2], [0, 0, 0, 0], [3, 0, 4, 0]]
DTYPES = ["float32", "float64", "float16", "uint8", "int8", "int32", "int64"]
ONE_ARRAY = struct.pack("<3Q", 0x112, 0, 1)


@pytest.mark.parametrize("writer", ["mxnet-1.9.1", "mxlite-0.1"])
def test_saved_file_loads_and_is_written_again_byte_for_byte(writer, tmp_path):
    path = FIXTURES / f"arrays-{writer}.params"
    loaded = mx.nd.load(path)
    assert list(loaded) == [*DTYPES, "csr", "row_sparse"]
    for name, array in loaded.items():
        assert array.asnumpy().tolist() == VALUES
        assert name == (np.dtype(array.dtype).name if name in DTYPES else array.stype)
    mx.nd.save(tmp_path / "again", loaded)
    assert (tmp_path / "again").read_bytes() == path.read_bytes()


@pytest.mark.parametrize("shape", [struct.pack("<3I", 2, 1, 2), struct.pack("<Ii2q", 0xF993FAC8, 2, 1, 2)])
def test_array_versions_0_and_1_load(shape):
    (array,), names = arrays.loads(ONE_ARRAY + shape + struct.pack("<3i2fQ", 2, 3, 0, 1.5, -2, 0))
    assert (array.tolist(), names) == ([[1.5, -2]], [])


@pytest.mark.parametrize("array", [np.array(2.5), np.zeros((0, 3)), np.array([True, False]), np.eye(3)[::2].T])
def test_scalar_empty_boolean_and_strided_arrays_survive(array):
    (loaded,), names = arrays.loads(arrays.dumps([array], ["größe"]))
    np.testing.assert_array_equal(loaded, array, strict=True)
    assert names == ["größe"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b"<!DOCTYPE html><title>404</title>", "HTML"),
        (b'{"nodes": []}', "JSON"),
        (bytes(100), "zeros"),
        (ONE_ARRAY + struct.pack("<Iiiq3i", 0xF993FAC9, 0, 1, 2**40, 1, 0, 0), "needs 4398046511104 bytes"),
        (ONE_ARRAY + struct.pack("<Iii", 0xF993FAC9, 0, 33), "33 dimensions"),
    ],
)
def test_wrong_file_is_named_with_what_it_is(content, cause, tmp_path):
    (tmp_path / "net.params").write_bytes(content)
    with pytest.raises(mx.MXNetError, match=f"net.params.*{cause}"):
        mx.nd.load(tmp_path / "net.params")


def test_missing_file_suggests_its_neighbour():
    with pytest.raises(FileNotFoundError, match="arrays-mxlite-0.1.params"):
        mx.nd.load(FIXTURES / "arrays-mxlite-0.2.params")


def test_interrupted_write_leaves_only_the_old_file(tmp_path):
    path = tmp_path / "file"
    path.write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt), atomic_write(path) as stream:
        stream.write(b"new")
        raise KeyboardInterrupt
    assert (path.read_bytes(), os.listdir(tmp_path)) == (b"old", ["file"])


def test_write_keeps_permissions_and_symbolic_links(tmp_path):
    path, link = tmp_path / "file", tmp_path / "link"
    path.touch(0o600)
    link.symlink_to(path)
    with atomic_write(link) as stream:
        stream.write(b"new")
    assert (link.is_symlink(), path.read_bytes(), stat.S_IMODE(path.stat().st_mode)) == (True, b"new", 0o600)


def test_saves_reach_an_open_temporary_file(tmp_path):
    with tempfile.NamedTemporaryFile(dir=tmp_path) as stream:
        for size in (2, 50, 1):
            mx.nd.save(stream.name, {"w": mx.nd.ones(size)})
            assert os.pread(stream.fileno(), 1000, 0) == arrays.dumps([np.ones(size, "float32")], ["w"])
        assert os.listdir(tmp_path) == [os.path.basename(stream.name)]


def test_reader_of_a_file_keeps_its_contents_through_a_save(tmp_path):
    (tmp_path / "file").write_bytes(b"old")
    with open(tmp_path / "file", "rb") as reader:
        mx.nd.save(f"file://{tmp_path}/file", [mx.nd.ones(1)])
        assert (reader.read(), mx.nd.load(tmp_path / "file")[0].asscalar()) == (b"old", 1)


def test_where_nothing_can_be_renamed_only_new_files_are_saved(tmp_path, monkeypatch):
    def refuse(*paths):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(os, "replace", refuse)
    mx.nd.save(tmp_path / "file", [mx.nd.ones(1)])
    with pytest.raises(mx.MXNetError, match="Cannot write"):
        mx.nd.save(tmp_path / "file", [mx.nd.zeros(1)])
    assert (mx.nd.load(tmp_path / "file")[0].asscalar(), os.listdir(tmp_path)) == (1, ["file"])


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.ones((1,) * 33), "33 dimensions"),
        (arrays.SparseRecord("row_sparse", (2, 1), np.ones((1, 1)), (np.array([5]),)), "outside 0 to 1"),
    ],
)
def test_what_could_not_be_loaded_is_not_saved(array, cause, tmp_path):
    with pytest.raises(mx.MXNetError, match=f"Cannot save array 'w'.*{cause}"):
        arrays.save(tmp_path / "file", [array], ["w"])
    assert not os.listdir(tmp_path)


def test_scalar_makes_every_array_of_its_file_the_newer_version():
    stored = arrays.dumps([np.ones(2, "float32"), np.array(7)], [])
    assert [stored.count(struct.pack("<I", magic)) for magic in (0xF993FAC9, 0xF993FACA)] == [0, 2]
