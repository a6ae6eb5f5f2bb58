"""CSR and row-sparse arrays, against NumPy on their dense values."""

import pickle

import numpy as np
import pytest
import scipy.sparse

import mxlite as mx
from mxlite import nd
from mxlite.ndarray import sparse_storage

A = np.array([[0, 1, 0, 2], [0, 0, 0, 0], [3, 0, -4, 0]], np.float32)
W = np.arange(8, dtype=np.float32).reshape(4, 2)
LAZY_SGD = {"learning_rate": 0.1, "momentum": 0.9, "wd": 0.1}

EITHER = {
    "scale": (lambda x: -x * 2 / 4, -A / 2),
    "add": (lambda x: x + x.abs(), A + abs(A)),
    "times dense": (lambda x: x * nd.array(A), A * A),
    "concat": (lambda x: nd.concat(x, x, dim=0), np.vstack([A, A])),
    "astype": (lambda x: x.astype("float64").copy(), A),
    "pickle": (lambda x: pickle.loads(pickle.dumps(x)), A),
}
CSR = {
    "row": (lambda x: x[-1], "csr", A[-1:]),
    "rows": (lambda x: x[1:], "csr", A[1:]),
    "slice": (lambda x: nd.slice(x, (0, 1), (2, 3)), "csr", A[:2, 1:3]),
    "take": (lambda x: nd.take(x, nd.array([7, 0])), "csr", A[[2, 0]]),
    "scale columns": (lambda x: nd.broadcast_mul(x, nd.array(W[None, :, 1])), "csr", A * W[:, 1]),
    "divide rows": (lambda x: nd.broadcast_div(x, nd.array(W[1:, :1])), "csr", A / W[1:, :1]),
    "sum": (lambda x: x.sum(axis=1), "default", A.sum(1)),
    "mean": (lambda x: x.mean(axis=0), "default", A.mean(0)),
    "norm": (lambda x: x.norm(), "default", [np.linalg.norm(A)]),
    "dot": (lambda x: nd.dot(x, nd.array(W)), "default", A @ W),
    "dot transposed": (lambda x: nd.dot(x, nd.array(A), transpose_a=True), "row_sparse", A.T @ A),
}


def check_without_densifying(function, stype, result_stype, expected, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sparse_storage, "to_dense", lambda record: pytest.fail("the array became dense"))
        result = function(nd.array(A).tostype(stype))
    assert (result.stype, result.shape) == (result_stype, np.shape(expected))
    np.testing.assert_allclose(result.asnumpy(), expected, rtol=1e-6)


@pytest.mark.parametrize("stype", ["csr", "row_sparse"])
@pytest.mark.parametrize("case", EITHER)
def test_operation_keeps_either_storage(case, stype, monkeypatch):
    check_without_densifying(EITHER[case][0], stype, stype, EITHER[case][1], monkeypatch)


@pytest.mark.parametrize("case", CSR)
def test_operation_reads_only_the_stored_values_of_a_matrix(case, monkeypatch):
    check_without_densifying(CSR[case][0], "csr", *CSR[case][1:], monkeypatch)


def test_operation_that_fills_the_zeros_gives_a_dense_array():
    result = nd.sparse.csr_matrix(A) + 1
    assert (result.stype, result.asnumpy().tolist()) == ("default", (A + 1).tolist())


@pytest.mark.parametrize(
    "source",
    [A, scipy.sparse.coo_matrix(A), ([2, 1, 3, -4], [3, 1, 0, 2], [0, 2, 2, 4])]
    + [([3, 1, 2, -1, -3], ([2, 0, 0, 2, 2], [0, 1, 3, 2, 2]))],
)
def test_every_source_gives_sorted_parts(source):
    matrix = nd.sparse.csr_matrix(source, shape=(3, 4))
    parts = [part.asnumpy().tolist() for part in (matrix.data, matrix.indices, matrix.indptr)]
    assert parts == [[1, 2, 3, -4], [1, 3, 0, 2], [0, 2, 2, 4]]


def test_index_outside_the_shape_is_refused():
    with pytest.raises(mx.MXNetError, match="outside 0 to 3"):
        nd.sparse.csr_matrix(([1], [4], [0, 1]), shape=(1, 4))


def test_rows_are_retained_and_written():
    array = nd.sparse.row_sparse_array((A[[0, 2]], [0, 2]), shape=(3, 4))
    assert nd.sparse.retain(array, nd.array([2])).asnumpy().tolist() == (A * [[0], [0], [1]]).tolist()
    array[:] = np.roll(A, 1, axis=0)
    assert (array.stype, array.indices.asnumpy().tolist()) == ("row_sparse", [0, 1])


def test_gradient_flows_through_dot_to_the_weights():
    weight = nd.array(W)
    weight.attach_grad()
    with mx.autograd.record():
        product = nd.sparse.dot(nd.sparse.csr_matrix(A), weight)
    product.backward()
    np.testing.assert_array_equal(weight.grad.asnumpy(), A.T @ np.ones((3, 2)))


def test_module_takes_csr_batches():
    module = mx.mod.Module(
        mx.sym.sparse.dot(mx.sym.var("data", stype="csr"), mx.sym.var("w", shape=W.shape)), ["data"], []
    )
    batches = mx.io.NDArrayIter(nd.sparse.csr_matrix(A), batch_size=2)
    module.bind(batches.provide_data, for_training=False)
    module.set_params({"w": nd.array(W)}, {})
    np.testing.assert_array_equal(module.predict(batches).asnumpy(), A @ W)


# The weights that MXNet 1.9.1 has after looking up row 0 and then row 1.
@pytest.mark.parametrize(
    ("use", "expected"), [("dot", [1.19, 1.19, 1]), ("sparse", [1.19, 1.19, 1]), ("dense", [1.3491, 1.1721, 0.9711])]
)
def test_module_updates_only_the_rows_that_a_sparse_gradient_has(use, expected):
    weight = mx.sym.var("w_weight", shape=(3, 1))
    if use == "dot":
        net, rows = mx.sym.dot(mx.sym.var("data", stype="csr"), weight), nd.sparse.csr_matrix(np.eye(3, dtype="f")[:2])
    else:
        net, rows = mx.sym.Embedding(mx.sym.var("data"), weight, 3, 1, sparse_grad=use == "sparse"), nd.array([0, 1])
    module = mx.mod.Module(mx.sym.LinearRegressionOutput(net, name="softmax"))
    options = {"initializer": mx.init.One(), "optimizer_params": LAZY_SGD, "eval_metric": "mse"}
    module.fit(mx.io.NDArrayIter(rows, np.full((2, 1), 3)), num_epoch=1, **options)
    np.testing.assert_allclose(module.get_params()[0]["w_weight"].asnumpy().ravel(), expected, atol=1e-4)


def test_trainer_updates_only_the_rows_that_were_looked_up_also_after_loading_states(tmp_path):
    table = mx.gluon.nn.Embedding(3, 1, sparse_grad=True)
    table.initialize(mx.init.One())
    trainer = mx.gluon.Trainer(table.collect_params(), "sgd", LAZY_SGD)
    for row in range(2):
        with mx.autograd.record():
            loss = (table(nd.array([row])) - 3) ** 2
        loss.backward()
        trainer.step(1)
        trainer.save_states(tmp_path / "a.states")
        trainer.load_states(tmp_path / "a.states")
    np.testing.assert_allclose(table.weight.data().asnumpy().ravel(), [1.39, 1.39, 1], atol=1e-6)
