"""`mx.test_utils`: each check passes on what is right and fails on what is wrong."""

import os
import struct
import zipfile

import numpy as np
import pytest

import mxlite as mx
from mxlite import test_utils as tu

X, Y = mx.sym.var("x"), mx.sym.var("y")
AT = {"x": np.array([1.0, -2.0]), "y": np.array([3.0, 0.5])}


@pytest.mark.parametrize(
    ("a", "b", "options", "close"),
    [
        (np.float32([1]), np.float32([1.0005]), {}, True),
        (np.float64([1]), np.float64([1.0005]), {}, False),
        (np.float16([1]), np.float64([1.05]), {}, True),
        (np.int64([2**60]), np.int64([2**60 + 1]), {}, False),
        ([1.0], [1.5], {"atol": 0.6}, True),
        ([np.nan], [np.nan], {}, False),
        ([np.nan], [np.nan], {"equal_nan": True}, True),
        (mx.nd.ones(3), 1, {}, True),
    ],
)
def test_tolerances_follow_the_less_precise_dtype(a, b, options, close):
    assert tu.almost_equal(a, b, **options) is close


def test_a_failed_comparison_says_where():
    with pytest.raises(AssertionError, match=r"(?s)1 of 4 .*at \(1, 0\): got = 3, want = 9"):
        tu.assert_almost_equal(mx.nd.array([[1, 2], [3, 4]]), np.array([[1, 2], [9, 4]]), names=("got", "want"))
    with pytest.raises(AssertionError, match="shapes"):
        tu.assert_almost_equal(np.ones(3), np.ones(1), use_broadcast=False)
    tu.assert_almost_equal_ignore_nan([np.nan, 1], [5.0, 1])
    tu.assert_exception(tu.assert_allclose, AssertionError, [1.0], [1.001])
    with pytest.raises(AssertionError, match="did not raise"):
        tu.assert_exception(int, ValueError, "1")


def test_same_array_tells_views_from_copies():
    array = mx.nd.array([4, 5])
    assert tu.same_array(array, array.reshape(2)) and not tu.same_array(array, array.copy())
    assert tu.same(array, [4, 5])


def test_forward_and_backward_checks():
    assert tu.simple_forward(X * Y, **AT).tolist() == [3, -1]
    tu.check_symbolic_forward(X * Y, list(AT.values()), [[3, -1]])
    tu.check_symbolic_backward(X * Y, AT, [[1, 2]], {"x": [3, 1], "y": [1, -4]})
    with pytest.raises(AssertionError):
        tu.check_symbolic_forward(X * Y, AT, [[3, 1]])
    with pytest.raises(AssertionError, match="gradient of y"):
        tu.check_symbolic_backward(X * Y, AT, [[1, 2]], {"x": [3, 1], "y": [1, 4]})
    with pytest.raises(ValueError, match=r"\['x', 'y'\]"):
        tu.check_symbolic_forward(X * Y, {"x": AT["x"]}, [[3, -1]])


def test_the_numeric_check_catches_a_wrong_gradient():
    tu.check_numeric_gradient(X * Y, AT)
    blocked = X * mx.sym.BlockGrad(Y)
    tu.check_numeric_gradient(blocked, AT, grad_nodes=["x"])
    with pytest.raises(AssertionError, match="gradient of y"):
        tu.check_numeric_gradient(blocked, AT)
    executor = (X * Y).simple_bind(mx.cpu(), x=(2,))
    np.testing.assert_allclose(tu.numeric_grad(executor, AT, eps=0.1)["x"], AT["y"], rtol=1e-4)


def test_random_inputs_and_settings():
    assert [array.shape for array in tu.random_arrays((2,), (1, 3))] == [(2,), (1, 3)]
    assert tu.rand_shape_nd(3, 1) == (1, 1, 1)
    assert tu.rand_ndarray((2, 3), dtype="float16").dtype == np.float16
    with mx.cpu(1), tu.environment("MXLITE_TRIAL", "1"):
        tu.set_default_context(mx.cpu(2))
        assert (tu.default_context(), os.environ["MXLITE_TRIAL"]) == (mx.cpu(2), "1")
    assert tu.default_context() == mx.cpu() and "MXLITE_TRIAL" not in os.environ


def test_retry_gives_that_many_tries():
    def fails_twice(tries):
        tries.append(1)
        assert len(tries) > 2
        return len(tries)

    assert tu.retry(3)(fails_twice)([]) == 3
    tu.assert_exception(tu.retry(2)(fails_twice), AssertionError, [])


def test_download_makes_its_folder(tmp_path):
    (tmp_path / "words.txt").write_text("hello")
    path = tu.download((tmp_path / "words.txt").as_uri(), dirname=tmp_path / "new")
    assert path == str(tmp_path / "new/words.txt") and (tmp_path / "new/words.txt").read_text() == "hello"


def test_mnist_is_read_from_the_data_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data").mkdir()
    for part in ("train", "t10k"):
        (tmp_path / f"data/{part}-images-idx3-ubyte").write_bytes(struct.pack(">4I", 2051, 4, 28, 28) + b"\xff" * 3136)
        (tmp_path / f"data/{part}-labels-idx1-ubyte").write_bytes(struct.pack(">2I", 2049, 4) + bytes([5, 6, 7, 8]))
    arrays = tu.get_mnist()
    assert arrays["train_data"].shape == (4, 1, 28, 28) and arrays["test_data"].max() == 1
    batch = next(tu.get_mnist_iterator(2, (784,), num_parts=2, part_index=1)[1])
    assert batch.data[0].shape == (2, 784) and batch.label[0].asnumpy().tolist() == [7, 8]


def test_a_zip_file_is_fetched_and_unpacked_within_its_folder(tmp_path):
    with zipfile.ZipFile(tmp_path / "set.zip", "w") as archive:
        archive.writestr("../words.txt", "hello")
    tu.get_zip_data(tmp_path / "data", (tmp_path / "set.zip").as_uri(), "kept.zip")
    assert sorted(os.listdir(tmp_path / "data")) == ["kept.zip", "words.txt"]
    with pytest.raises(mx.MXNetError, match="Cannot unpack .*words.txt"):
        tu.get_zip_data(tmp_path / "data", "file:///unused", "words.txt")


def test_a_dummy_iterator_repeats_the_first_batch():
    endless = tu.DummyIter(mx.io.NDArrayIter(np.arange(4), batch_size=2))
    assert [next(endless).data[0].asnumpy().tolist() for _ in range(3)] == [[0, 1]] * 3
