"""Operators at their edges. The numbers are MXNet's."""

import numpy as np
import pytest

import mxlite as mx
from mxlite import nd, sym

NAN = np.nan


def gradient(function, array):
    array.attach_grad()
    with mx.autograd.record():
        result = function(array)
    result.backward()
    return array.grad.asnumpy()


@pytest.mark.parametrize("in_graph", [False, True])
def test_a_gradient_passes_through_a_cast_to_integers_and_back(in_graph, tier):
    def rounded(x):
        return x.astype("int32").astype("float32") * 3.5

    function = nd.CachedOp(rounded(sym.var("x"))) if in_graph else rounded
    assert function(nd.array([1.5, -2.5])).asnumpy().tolist() == [3.5, -7]
    assert gradient(function, nd.array([1.5, -2.5])).tolist() == [3, 3]


def test_nan_wins_a_search_fails_comparisons_and_stays_in_a_gradient(tier):
    x = nd.array([[1, NAN, 3, NAN]])
    assert [search(x, axis=1).asscalar() for search in (nd.argmax, nd.argmin)] == [1, 1]
    assert (x >= 1).asnumpy().tolist() == [[1, 0, 1, 0]] and (x != x).asnumpy().tolist() == [[0, 1, 0, 1]]
    np.testing.assert_equal(gradient(nd.relu, nd.array([-1, 0, NAN, 2, np.inf])), [0, 0, NAN, 1, 1])


def test_ctc_ignores_what_lies_beyond_a_length():
    scores = np.random.RandomState(0).randn(5, 1, 4)
    scores[3:] = NAN
    lengths = {"use_data_lengths": True, "data_lengths": nd.array([3])}
    found = gradient(lambda x: nd.CTCLoss(x, nd.array([[1, 2]]), **lengths), nd.array(scores))
    assert np.isfinite(found).all() and found[:3].any() and not found[3:].any()


def test_an_upper_cholesky_factor_reads_the_upper_triangle():
    factor = nd.linalg.potrf(nd.array([[4, 2], [99, 3]]), lower=False)
    np.testing.assert_allclose(factor.asnumpy(), [[2, 1], [0, 2**0.5]], rtol=1e-6)
    np.testing.assert_allclose(
        nd.linalg.potri(factor, lower=False).asnumpy(), np.linalg.inv([[4, 2], [2, 3]]), rtol=1e-5
    )


def test_pooling_reads_as_many_paddings_as_its_kernel_has_axes():
    pooled = nd.Pooling(nd.arange(5).reshape(1, 1, 5), kernel=2, stride=2, pad=(0, 0, 0), pooling_convention="same")
    assert pooled.asnumpy().tolist() == [[[1, 3, 4]]]


def test_slice_like_may_name_an_axis_twice():
    assert nd.slice_like(nd.ones((3, 4, 5)), nd.ones((2, 3, 4)), axes=(0, 0, -1)).shape == (2, 4, 4)


def test_rotated_regions_adapt_their_samples_to_their_size():
    data = nd.array(np.random.RandomState(0).rand(1, 2, 9, 9))
    rois = nd.array([[0, 4, 4, 5.5, 5.5, 30], [0, 3, 4, 2, 2, -70]])
    adapted = nd.contrib.RROIAlign(data, rois, pooled_size=(2, 2), spatial_scale=1).asnumpy()
    for at, samples in enumerate((3, 1)):
        fixed = nd.contrib.RROIAlign(data, rois, pooled_size=(2, 2), spatial_scale=1, sampling_ratio=samples)
        np.testing.assert_allclose(adapted[at], fixed.asnumpy()[at], rtol=1e-6)


@pytest.mark.parametrize(
    ("mistake", "kind", "message"),
    [
        (lambda: nd.gather_nd(nd.ones((2, 2)), nd.array([[0, 1], [0, 1]]) * 2), IndexError, "index 2 is out of"),
        (lambda: nd.scatter_nd(nd.ones(1), nd.array([[-4]]), shape=(3,)), IndexError, "index -4 is out of"),
        (lambda: nd.ones((2, 2))[nd.array([3])], IndexError, "Index 3 is out of"),
        (lambda: nd.ones(2).__setitem__(nd.array([2]), 0), IndexError, "Index 2 is out of"),
        (lambda: nd.linalg.potrf(nd.array([[1, 2], [2, 1]])), ValueError, "not positive definite"),
        (lambda: mx.np.linalg.inv(mx.np.ones((2, 2))), ValueError, "singular"),
        (lambda: nd.ones(3).reshape(2, 2), ValueError, "cannot be reshaped"),
        (lambda: nd.ones(3).broadcast_to((2, 2)), ValueError, "axis 1 has size 3"),
        (lambda: nd.ones(3).__setitem__(slice(None), np.ones(2)), ValueError, "cannot be assigned"),
        (lambda: mx.np.split(mx.np.ones(3), 2), ValueError, "has size 3"),
    ],
)
def test_a_mistake_is_both_an_mxnet_error_and_the_built_in_kind(mistake, kind, message):
    with pytest.raises(kind, match=message) as caught:
        mistake()
    assert isinstance(caught.value, mx.MXNetError)


def test_arrays_take_numbers_as_text_in_either_byte_order_and_another_arrays_dtype():
    assert nd.array(["3.5", "-1e2"]).asnumpy().tolist() == [3.5, -100]
    assert mx.np.array(np.arange(3, dtype=">f4")).tolist() == [0, 1, 2]
    assert nd.ones(1, dtype="float16").astype(nd.zeros(2)).dtype == np.float32
    with pytest.raises(TypeError, match="cannot be converted"):
        nd.array(["three"])


def test_in_a_graph_a_position_out_of_range_gives_nan():
    data, places = sym.var("data"), sym.var("places")
    for taken in (sym.gather_nd(data, places), data.as_np_ndarray()[places.as_np_ndarray()].as_nd_ndarray()):
        np.testing.assert_equal(
            taken.eval(data=nd.array([5, 6]), places=nd.array([[1, 2]]))[0].asnumpy().ravel(), [6, NAN]
        )
