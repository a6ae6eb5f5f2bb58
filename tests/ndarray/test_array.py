"""Arrays against NumPy: indexing, views, conversions and errors."""

import inspect
import pickle

import jax.numpy as jnp
import numpy as np
import pytest

import mxlite as mx
from mxlite import nd

KEYS = [
    np.s_[1],
    np.s_[-1, 1:3],
    np.s_[:, 2],
    np.s_[::-1, ..., ::2],
    np.s_[None, 1:, None, -2],
    np.s_[2:0:-1, :, 1],
    np.s_[1:2, 3:4, :],
    np.s_[[2, 0]],
    np.s_[[0, 1], :, [1, -1]],
    np.s_[1, :, [0, 4]],
    np.s_[..., np.array([[0], [3]])],
    np.s_[np.array([True, False, True])],
]


def pair(computed):
    """The same array in mxlite, on the host or past it, and in NumPy."""
    source = np.arange(60, dtype="float32").reshape(3, 4, 5)
    return nd.array(source) + 0 if computed else nd.array(source), source


@pytest.mark.parametrize("computed", [False, True])
@pytest.mark.parametrize("key", KEYS, ids=str)
def test_indexing_follows_numpy(key, computed):
    x, source = pair(computed)
    np.testing.assert_array_equal(x[key].asnumpy(), source[key], strict=True)
    before = x.copy()
    value = -np.arange(source[key].size).reshape(source[key].shape)
    x[key] = source[key] = value
    np.testing.assert_array_equal(x.asnumpy(), source)
    assert before.sum().asscalar() == 1770


@pytest.mark.parametrize("computed", [False, True])
def test_overlapping_views_see_each_other(computed):
    x, source = pair(computed)
    for flat in (x.reshape(-1), source.reshape(-1)):
        left, right = flat[:40], flat[20:]
        left[:] = right
        right[5] = -1
        left *= 2
    np.testing.assert_array_equal(x.asnumpy(), source)


def test_a_pending_call_keeps_the_values_that_it_was_given():
    x = nd.zeros(3)
    y = x + 1
    x[0] = 5
    assert (x.asnumpy().tolist(), y.asnumpy().tolist()) == ([5, 0, 0], [1, 1, 1])


def test_numpy_and_dlpack_get_copies():
    x = nd.arange(3)
    exported = [np.asarray(x), np.from_dlpack(x), nd.from_dlpack(x.to_dlpack_for_read()).asnumpy()]
    x[:] = 9
    assert [item.tolist() for item in exported] == [[0, 1, 2]] * 3


def test_bfloat16_is_real():
    x = nd.array([256, 1], dtype="bfloat16")
    assert pickle.loads(pickle.dumps(x + 1)).astype("float32").asnumpy().tolist() == [256, 2]


def test_operators_show_their_signature_and_help():
    assert list(inspect.signature(nd.FullyConnected).parameters)[:4] == ["data", "weight", "bias", "num_hidden"]
    assert "weight.T" in mx.sym.FullyConnected.__doc__
    assert "Convolution" in dir(nd)


@pytest.mark.parametrize(
    ("mistake", "kind", "message"),
    [
        (lambda x: x + nd.ones(4), mx.MXNetError, r"lhs \(2, 3\), rhs \(4,\)"),
        (lambda x: x + x.astype("int32"), mx.MXNetError, "astype"),
        (lambda x: x + [1], TypeError, "mx.nd.array"),
        (lambda x: x[2], IndexError, "out of bounds for axis 0"),
        (lambda x: x[[0, 5]], IndexError, "Index 5"),
        (lambda x: x["a"], IndexError, "'a'"),
        (lambda x: x.__setitem__(0, [1, 2]), mx.MXNetError, r"shape \(2,\)"),
        (lambda x: x.reshape(4, -1), ValueError, r"\(2, 3\) cannot be reshaped"),
        (lambda x: x.sum(axes=1), mx.MXNetError, "Did you mean 'axis'"),
        (lambda x: nd.Activation(x, act_type="rleu"), mx.MXNetError, "Did you mean 'relu'"),
        (lambda x: nd.FullyConnected(x, x, num_hidden=2), mx.MXNetError, "'bias' is required"),
        (lambda x: nd.relu(x.asnumpy()), TypeError, "numpy.ndarray"),
        (lambda x: nd.relu(x, out=nd.ones(2)), mx.MXNetError, r"float32\[2\]"),
        (lambda x: nd.zeros((2, -1)), mx.MXNetError, "negative"),
        (lambda x: nd.array([[1], [1, 2]]), TypeError, "list cannot be converted"),
        (lambda x: nd.save("unused", {"a": 1}), TypeError, "'a' is a int"),
    ],
)
def test_mistakes_are_named_and_leave_the_array_whole(mistake, kind, message):
    x = nd.ones((2, 3))
    with pytest.raises(kind, match=message):
        mistake(x)
    assert x.sum().asscalar() == 6


@pytest.mark.parametrize("part", [lambda matrix: matrix[0], lambda matrix: matrix], ids=["view", "base"])
def test_an_array_from_numpy_keeps_its_values_when_its_source_changes(part):
    matrix = np.ones((2, 3), "float32")
    alias = matrix[:]
    taken = mx.nd.from_numpy(part(matrix))
    kept = taken.copy()
    alias[:] = 9
    assert (kept.asnumpy() == 1).all() and (taken.asnumpy() == 1).all()


def test_dlpack_refuses_to_share_memory():
    with pytest.raises(BufferError, match="allow a copy"):
        np.from_dlpack(mx.nd.ones(2), copy=False)


def test_dlpack_carries_bfloat16_both_ways():
    back = mx.nd.from_dlpack(jnp.from_dlpack(mx.nd.array([1.5, 2]).astype("bfloat16")))
    assert np.dtype(back.dtype).name == "bfloat16" and back.asnumpy().tolist() == [1.5, 2]


def test_an_array_that_is_not_writable_refuses_writes_and_shows_its_sources():
    source = mx.nd.ones((2, 2))
    guarded = mx.nd.NDArray(source.handle, writable=False)
    for write in (lambda: guarded.__setitem__(0, 3), lambda: guarded[1].__iadd__(1), lambda: source.copyto(guarded)):
        with pytest.raises(ValueError, match="writable=False"):
            write()
    source += 1
    assert not guarded.writable and guarded.asnumpy().tolist() == [[2, 2], [2, 2]]


def test_a_tiny_guard_keeps_a_logarithm_finite(tier):
    zero = mx.nd.zeros(1)
    for guarded in (zero + 1e-38, mx.nd.maximum(zero, 1e-38), mx.nd.clip(zero, 1e-38, 1)):
        assert mx.nd.log(guarded).asscalar() == pytest.approx(-87.5, abs=0.5)
