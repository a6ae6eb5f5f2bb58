"""mx.np.ndarray: memory, printing, NumPy's protocols, gradients and files."""

import pickle

import numpy as onp
import pytest

import mxlite as mx
from mxlite import autograd, np, npx


def test_runs_of_elements_are_views_and_reshapes_are_copies():
    x = np.array([[0, 1], [2, 3]])
    row, element, flat, classic = x[1], x[0, 1], x.reshape(-1), x.as_nd_ndarray()
    x += np.array([10, 20], "float64")
    assert (row.tolist(), element.item(), flat.tolist()) == ([12, 23], 21, [0, 1, 2, 3])
    assert classic.asnumpy().tolist() == x.tolist()
    assert np.shares_memory(x, row) and not np.shares_memory(row, element) and not np.shares_memory(x, flat)


def test_masks_select_what_is_written():
    x = np.array([1, -2, 3, -4])
    x[x < 0] = 0
    assert x.tolist() == [1, 0, 3, 0]
    x[x > 0] = np.array([7, 8])
    x[False] = 5
    assert x.tolist() == [7, 0, 8, 0]


@pytest.mark.parametrize(
    ("values", "dtype", "text"),
    [
        (1.5, None, "array(1.5)"),
        ([[1], [2]], None, "array([[1.],\n       [2.]])"),
        ([1, 2], "int64", "array([1, 2], dtype=int64)"),
        ([1], bool, "array([ True])"),
        ([[], []], None, "array([], shape=(2, 0))"),
    ],
)
def test_repr_names_the_dtype_unless_it_is_the_default(values, dtype, text):
    assert repr(np.array(values, dtype)) == text


def test_an_array_without_axes_acts_as_a_number():
    two = np.array(2, "int32")
    assert (f"{np.array(0.25):.1%}", "abc"[two], np.zeros((two, 1)).shape) == ("25.0%", "c", (2, 1))
    assert pickle.loads(pickle.dumps(two)).shape == ()
    with pytest.raises(TypeError, match="no len"):
        len(two)


def test_numpys_own_functions_keep_the_class_and_the_gradient():
    x = np.array([0, 1])
    x.attach_grad()
    with autograd.record():
        y = onp.sum(onp.ones(2, "float32") * onp.exp(x))
    y.backward()
    assert type(y) is np.ndarray
    onp.testing.assert_allclose(x.grad, [1, onp.e], rtol=1e-6)


def test_numpy_computes_what_mxlite_lacks_and_never_drops_a_write_or_a_gradient():
    x = np.array([1, 3, 7])
    assert onp.gradient(x).tolist() == [2, 3, 4] and onp.add.reduce(x) == 11
    total = onp.ones(3, "float32")
    total += x
    assert type(total) is onp.ndarray and total.tolist() == [2, 4, 8]
    with pytest.raises(ValueError, match="read-only"):
        onp.copyto(x, 0)
    x.attach_grad()
    with autograd.record():
        assert np.argwhere(x).shape == (3, 1)
        with pytest.raises(mx.MXNetError, match="no gradient can flow"):
            np.unique(x)


def test_gradients_pass_through_masks_mixed_dtypes_and_lists():
    x, scale = np.array([1, -2, 3]), np.array(2, "float64")
    x.attach_grad()
    scale.attach_grad()
    with autograd.record():
        y = (x[x > 0] * scale).sum() + np.sum([x[1], x[1]])
    y.backward()
    assert (x.grad.tolist(), x.grad.dtype) == ([2, 2, 2], "float32")
    assert (scale.grad.tolist(), scale.grad.dtype) == (4, "float64")


def test_files_keep_shapes_and_dtypes(tmp_path):
    saved = {"number": np.array(2.5), "none": np.zeros((0, 2), "int64"), "mask": np.array([1, 0], bool)}
    npx.save(tmp_path / "arrays", saved)
    loaded = npx.load(tmp_path / "arrays")
    assert {name: repr(item) for name, item in loaded.items()} == {name: repr(item) for name, item in saved.items()}
