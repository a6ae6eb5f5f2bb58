"""MXNet's older paths and interfaces."""

import numpy as np
import pytest
from small_networks import X, Y, assert_close, fitted, weights

import mxlite as mx


def loader(rows):
    return mx.gluon.data.DataLoader(mx.gluon.data.ArrayDataset(X[:rows], Y[:rows].astype("int32")), batch_size=8)


def test_the_contributed_operators_import_under_their_older_paths():
    from mxlite.contrib.ndarray import MultiBoxPrior
    from mxlite.contrib.symbol import MultiBoxTarget

    assert MultiBoxPrior is mx.contrib.nd.MultiBoxPrior is mx.nd.contrib.MultiBoxPrior
    assert MultiBoxTarget is mx.contrib.sym.MultiBoxTarget is mx.sym.contrib.MultiBoxTarget


def test_a_module_trains_on_a_loader_as_on_arrays():
    adapted = mx.contrib.io.DataLoaderIter(loader(24))
    assert_close(weights(fitted(adapted, num_epoch=2)), weights(fitted(num_epoch=2)))


def test_a_loaders_short_batch_is_padded_with_zeros():
    _, last = mx.contrib.io.DataLoaderIter(loader(11))
    assert last.pad == 5 and last.label[0].dtype == np.float32
    assert_close(last.data[0], np.concatenate([X[8:11], np.zeros((5, 4))]))
    with pytest.raises(mx.MXNetError, match="pair"):
        mx.contrib.io.DataLoaderIter(mx.gluon.data.DataLoader(X, batch_size=8))


def test_the_older_autograd_differentiates_functions_and_sections():
    old, left, right = mx.contrib.autograd, mx.nd.array([2]), mx.nd.array([3])
    grads, product = old.grad_and_loss(lambda a, b: a * b)(left, right)
    assert [array.asscalar() for array in (*grads, product)] == [3, 2, 6]
    assert [array.asscalar() for array in old.grad(lambda a, b: a * b, 1)(left, right)] == [2]
    old.mark_variables([left], [slope := mx.nd.zeros(1)])
    with old.train_section():
        square = left * left
        with old.test_section():
            assert not mx.autograd.is_recording()
    old.compute_gradient([square])
    assert slope.asscalar() == 4


def test_the_older_schedule_drops_at_its_boundary():
    assert list(map(mx.misc.FactorScheduler(3, 0.5), (2, 3, 5, 6))) == [0.01, 0.005, 0.005, 0.0025]


def test_a_loaders_large_ids_are_not_rounded():
    ids = mx.nd.array([2**24 + 1], dtype="int64")
    assert next(mx.contrib.io.DataLoaderIter([(ids, ids)], dtype="int64")).data[0].asscalar() == 2**24 + 1
    with pytest.raises(mx.MXNetError, match="wider dtype"):
        next(mx.contrib.io.DataLoaderIter([(ids, ids)]))
