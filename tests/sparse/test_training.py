"""Training with csr batches and row_sparse gradients: it agrees with dense training, and nothing becomes dense."""

import pickle
import tracemalloc
import warnings

import numpy as np
import pytest

import mxlite as mx
from mxlite import nd, sym
from mxlite.base import manual_page
from mxlite.contrib.amp.loss_scaler import LossScaler
from mxlite.engine import policy, sparse

WIDTH = 50
RANDOM = np.random.RandomState(0)
ROWS = (RANDOM.rand(24, WIDTH) * (RANDOM.rand(24, WIDTH) < 0.06) * (np.arange(WIDTH) < 40)).astype("float32")
LABELS = RANDOM.randint(2, size=(24, 1)).astype("float32")
START = RANDOM.randn(WIDTH, 1).astype("float32")
LAZY = {"optimizer": "adam", "optimizer_params": {"learning_rate": 0.1, "wd": 0.1}}


@pytest.fixture(autouse=True)
def never_dense(monkeypatch):
    """Fail where an array of a table's size or more becomes dense without the program's asking."""
    monkeypatch.setattr(policy, "LARGE_DENSE_BYTES", 4 * WIDTH)
    monkeypatch.setattr(sparse, "_told", set())
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".* dense, which takes")
        yield


def close(got, wanted):
    np.testing.assert_allclose(np.asarray(got), np.asarray(wanted), rtol=1e-5, atol=1e-6)


def linear(is_sparse=True, width=WIDTH):
    data = sym.var("data", stype="csr" if is_sparse else None)
    weight = sym.var("w_weight", shape=(width, 1), stype="row_sparse" if is_sparse else None)
    return sym.LogisticRegressionOutput(sym.dot(data, weight), name="softmax")


def batches(size=8, is_sparse=True):
    return mx.io.NDArrayIter(nd.sparse.csr_matrix(ROWS) if is_sparse else ROWS, LABELS, size)


def fitted(size=8, is_sparse=True, context=mx.cpu(), num_epoch=2, **options):
    module = mx.mod.Module(linear(is_sparse), context=context)
    start = {"w_weight": nd.array(START)}
    history = module.fit(batches(size, is_sparse), eval_metric="mse", arg_params=start, num_epoch=num_epoch, **options)
    return module, history


def weight_of(module):
    return module.get_params()[0]["w_weight"]


def bound(grad_req="write", **options):
    module = mx.mod.Module(linear(), **options)
    module.bind(batches().provide_data, batches().provide_label, grad_req=grad_req)
    module.set_params({"w_weight": nd.array(START)}, {})
    module.init_optimizer(**LAZY)
    return module


def table(**options):
    layer = mx.gluon.nn.Embedding(WIDTH, 1, sparse_grad=True)
    layer.initialize(mx.init.Constant(nd.array(START)), **options)
    return layer


def look_up(layer, indices, ctx=None):
    with mx.autograd.record():
        found = layer(nd.array(indices, ctx))
    found.backward()


@pytest.mark.parametrize("options", [{}, {"accumulate": 2}, {"clip_global_norm": 0.05}, {"size": 7}], ids=str)
def test_fit_without_decay_or_momentum_equals_the_dense_run(options):
    (ours, history), (theirs, wanted) = (fitted(is_sparse=is_sparse, **options) for is_sparse in (True, False))
    close(weight_of(ours), weight_of(theirs))
    close(history.gradient_norm, wanted.gradient_norm)
    close(ours.predict(batches(7)), theirs.predict(batches(7, False)))


@pytest.mark.parametrize(
    "options", [{"size": 4, "accumulate": 2}, {"context": [mx.cpu(0), mx.cpu(1)]}], ids=["accumulated", "two contexts"]
)
def test_parts_of_a_batch_touch_the_same_rows_as_the_whole(options):
    clipped = {**LAZY, "clip_global_norm": 0.1}
    weight = weight_of(fitted(**options, **clipped)[0])
    close(weight, weight_of(fitted(**clipped)[0]))
    close(weight.asnumpy()[40:], START[40:])


def test_training_goes_on_across_the_change_of_tier(impatient):
    weight = weight_of(fitted(num_epoch=6, **LAZY)[0])
    with mx.engine.compiling("never"):
        close(weight, weight_of(fitted(num_epoch=6, **LAZY)[0]))


def test_a_resumed_run_has_the_same_bits(tmp_path):
    whole = fitted(checkpoint=tmp_path / "whole", **LAZY)[0]
    fitted(num_epoch=1, checkpoint=tmp_path / "cut", **LAZY)
    np.testing.assert_array_equal(weight_of(fitted(checkpoint=tmp_path / "cut", **LAZY)[0]), weight_of(whole))


def test_a_pickled_module_goes_on_alike():
    module = fitted(**LAZY)[0]
    twin = pickle.loads(pickle.dumps(module))
    for each in (module, twin):
        each.forward_backward(next(batches()))
        each.update()
    assert (weight_of(twin).stype, twin.get_grads()["w_weight"].stype) == ("row_sparse", "row_sparse")
    close(weight_of(twin), weight_of(module))


@pytest.mark.parametrize("stype", ["default", "row_sparse"])
def test_a_checkpoint_has_all_rows_since_mxnet_updates_no_other_weight(stype, tmp_path):
    start = nd.array(START * (np.arange(WIDTH) % 2)[:, None])
    mx.model.save_checkpoint(tmp_path / "old", 1, linear(), {"w_weight": start.tostype(stype)}, {})
    module = mx.mod.Module.load(tmp_path / "old", 1)
    module.bind(batches().provide_data, batches().provide_label)
    module.forward_backward(next(batches()))
    module.init_optimizer(optimizer_params={"learning_rate": 0})
    module.update()
    module.save_checkpoint(tmp_path / "new", 1)
    saved = nd.load(tmp_path / "new-0001.params")["arg:w_weight"]
    assert (saved.stype, len(saved.indices)) == ("row_sparse", WIDTH)
    close(saved, start)


def test_gradients_add_up_and_are_reported_clipped_and_cleared(tier):
    module = bound("add")
    for batch in batches():
        module.forward_backward(batch)
    wanted = ROWS.T @ (1 / (1 + np.exp(-ROWS @ START)) - LABELS)
    grad = module.get_grads()["w_weight"]
    assert grad.indices.asnumpy().tolist() == np.flatnonzero(ROWS.any(axis=0)).tolist()
    close(grad, wanted)
    close(mx.gradients.report(module)[0][2:5], [np.linalg.norm(wanted), abs(wanted).max(), (wanted == 0).mean()])
    close(mx.gradients.clip_global_norm(module, 0.5), np.linalg.norm(wanted))
    close(module.get_grads()["w_weight"].norm(), [0.5])
    module.zero_grad()
    assert module.get_grads()["w_weight"].data.shape == (0, 1)


def test_a_long_sum_of_gradients_takes_the_room_of_its_rows():
    layer = mx.gluon.nn.Embedding(10**4, 1, sparse_grad=True)
    layer.initialize()
    layer.weight.grad_req, total = "add", nd.sparse.zeros("row_sparse", (10**4, 1))
    for _ in range(30):
        look_up(layer, [3, 7, 3])
        total += layer.weight.grad()
    assert layer.weight.grad().data.asnumpy().tolist() == [[60], [30]]
    assert total.data.asnumpy().tolist() == [[930], [465]]
    assert max(layer.weight.grad().stored.spec.capacity, total.stored.spec.capacity) <= 2 * policy.LEAST_CAPACITY


@pytest.mark.parametrize("index", [-1, WIDTH])
def test_an_index_outside_the_table_stops_the_update(index, tier):
    layer = table()
    trainer = mx.gluon.Trainer(layer.collect_params(), "adam")
    look_up(layer, [2, index])
    with pytest.raises(mx.MXNetError, match="Nothing was updated.*weight.*outside 0 to 49"):
        trainer.step(1)
    assert trainer.optimizer.num_update == 0
    close(layer.weight.data(), START)


def test_a_trainer_sums_the_rows_of_its_contexts():
    contexts = [mx.cpu(0), mx.cpu(1)]
    for update_on_kvstore in (True, False):
        layer = table(ctx=contexts)
        options = {"learning_rate": 1, "wd": 1}
        trainer = mx.gluon.Trainer(layer.collect_params(), "sgd", options, update_on_kvstore=update_on_kvstore)
        look_up(layer, [1, 2], contexts[0])
        look_up(layer, [2, 3], contexts[1])
        trainer.step(1)
        for weight in layer.weight.list_data():
            close(weight, np.r_[START[:1], [[-1], [-2], [-1]], START[4:]])


def test_a_row_sparse_parameter_learns_through_its_rows(tmp_path):
    weight = mx.gluon.Parameter("w", shape=START.shape, stype="row_sparse", grad_stype="row_sparse")
    weight.initialize(mx.init.Constant(nd.array(START)))
    indices = nd.array([4, 9, 4])
    with mx.autograd.record():
        rows = weight.row_sparse_data(indices)
        found = nd.Embedding(indices, rows, WIDTH, 1, sparse_grad=True)
    found.backward()
    assert (rows.indices.asnumpy().tolist(), weight.grad().indices.asnumpy().tolist()) == ([4, 9], [4, 9])
    close(found, START[[4, 9, 4]])
    close(weight.grad().data, [[2], [1]])
    layer = mx.gluon.contrib.nn.SparseEmbedding(WIDTH, 1)
    layer.initialize()
    layer.save_parameters(tmp_path / "a.params")
    assert nd.load(tmp_path / "a.params")["weight"].stype == "row_sparse"


@pytest.mark.parametrize("hybrid", [False, True])
def test_a_block_takes_csr_batches(hybrid, tier):
    class Machine(mx.gluon.HybridBlock):
        def __init__(self):
            super().__init__()
            self.w = self.params.get("w", shape=START.shape, grad_stype="row_sparse")
            self.layer = mx.gluon.nn.Dense(1, in_units=WIDTH)

        def hybrid_forward(self, F, x, w):
            return F.dot(F.square(x), w) + self.layer(x * 2) + F.sum(x, axis=1, keepdims=True), F.abs(x)

    net = Machine()
    net.initialize(mx.init.One())
    net.hybridize(hybrid)
    with mx.autograd.record():
        score, same = net(nd.sparse.csr_matrix(ROWS))
    score.backward()
    assert (same.stype, net.w.grad().stype) == ("csr", "row_sparse")
    close(score, (ROWS**2 + 3 * ROWS).sum(axis=1, keepdims=True))
    close(net.w.grad(), (ROWS**2).sum(axis=0)[:, None])
    close(net.layer.weight.grad(), 2 * ROWS.sum(axis=0)[None])


def test_an_executor_has_sparse_outputs_and_differentiates_through_them():
    net = sym.dot(sym.var("data", stype="csr"), sym.var("other"), transpose_a=True)
    executor = net.simple_bind(mx.cpu(), {"other": "write"}, data=ROWS.shape, other=LABELS.shape)
    (output,) = executor.forward(True, data=nd.sparse.csr_matrix(ROWS), other=LABELS)
    executor.backward(nd.array(START))
    assert output.stype == "row_sparse"
    close(output, ROWS.T @ LABELS)
    close(executor.grad_dict["other"], ROWS @ START)


def test_a_store_updates_and_hands_out_rows():
    store, out = mx.kv.create(), nd.sparse.zeros("row_sparse", START.shape)
    store.init("w", nd.array(START).tostype("row_sparse"))
    store.set_optimizer(mx.optimizer.SGD(learning_rate=1, wd=1))
    store.push("w", [nd.sparse.row_sparse_array(([[1.0], [2.0]], rows), START.shape) for rows in ([1, 2], [2, 3])])
    store.row_sparse_pull("w", out, row_ids=nd.array([[4, 2], [2, 1]]))
    assert out.indices.asnumpy().tolist() == [1, 2, 4]
    close(out.data, [[-1], [-3], START[4]])


def test_pulling_rows_from_a_modules_store_gives_and_keeps_its_weights():
    module, store, out = bound(), mx.kv.create(), nd.sparse.zeros("row_sparse", START.shape)
    module.init_optimizer(store, **LAZY, force_init=True)
    for batch in batches():
        module.prepare(batch, sparse_row_id_fn=lambda batch: {"w_weight": batch.data[0].indices})
        store.row_sparse_pull("w_weight", module._exec_group.param_arrays[0], row_ids=batch.data[0].indices)
        module.forward_backward(batch)
        module.update()
    store.row_sparse_pull("w_weight", out, row_ids=nd.arange(WIDTH))
    close(out, weight_of(fitted(num_epoch=1, **LAZY)[0]))


def test_a_sparse_gradient_is_that_of_finite_differences():
    net = sym.dot(sym.var("data").square(), sym.var("w").square())
    location = {"data": nd.sparse.csr_matrix(ROWS[:4, :8] + np.eye(4, 8, dtype="f")), "w": nd.array(START[:8])}
    mx.test_utils.check_numeric_gradient(
        net, location, grad_nodes=["w"], grad_stype_dict={"w": "row_sparse"}, atol=1e-2
    )


def test_a_gradient_flows_through_sparse_results(tier):
    scales = nd.array(START.T)
    scales.attach_grad()
    with mx.autograd.record():
        scaled = nd.sparse.csr_matrix(ROWS) * scales
        loss = scaled.square().sum(axis=1) + nd.dot(scaled, nd.ones(WIDTH))
    loss.backward()
    close(scales.grad, (2 * ROWS**2 * START.T + ROWS).sum(axis=0, keepdims=True))


def test_a_batch_is_split_and_an_overflow_is_found_in_the_stored_values():
    layer = table()
    parts = mx.gluon.utils.split_and_load(nd.sparse.csr_matrix(ROWS), [mx.cpu(0), mx.cpu(0)])
    for part, factor in zip(parts, (1, np.inf)):
        with mx.autograd.record():
            loss = nd.dot(part, layer.weight.data()) * factor
        loss.backward()
        assert LossScaler().has_overflow([layer.weight]) == np.isinf(factor)


def test_what_becomes_dense_is_said_once():
    matrix = nd.sparse.csr_matrix(ROWS)
    with pytest.warns(UserWarning, match=r"exp makes a csr array of shape \(24, 50\) dense") as caught:
        close(nd.exp(matrix), np.exp(ROWS))
        nd.exp(matrix * matrix + matrix).wait_to_read()
    assert [item.filename for item in caught] == [__file__]
    assert manual_page("data.md") in str(caught[0].message)


def test_a_sparse_input_gets_its_gradient_where_it_stores_nothing_too():
    matrix = nd.sparse.csr_matrix(ROWS)
    matrix.attach_grad(stype="default")
    with pytest.warns(UserWarning, match="The gradient of dot makes a csr array"), mx.autograd.record():
        nd.dot(matrix, nd.array(START)).backward()
    close(matrix.grad, np.tile(START.T, (24, 1)))


def test_a_table_that_is_also_used_whole_gets_the_whole_gradient():
    layer = table()
    with pytest.warns(UserWarning, match="The backward pass makes a row_sparse array"), mx.autograd.record():
        (layer(nd.array([3])).sum() + layer.weight.data().sum()).backward()
    close(layer.weight.grad(), 1 + np.eye(WIDTH)[3][:, None])


def test_the_gradient_of_a_sparse_gradient_is_right():
    layer = table()
    weight = layer.weight.data()
    with warnings.catch_warnings(action="ignore"), mx.autograd.record():
        (first,) = mx.autograd.grad((layer(nd.array([3, 3])) ** 3).sum(), [weight], create_graph=True)
        first.sum().backward()
    close(weight.grad, 12 * START * np.eye(WIDTH)[3][:, None])


def test_detect_anomaly_names_the_stored_value():
    module, spoiled = bound(), ROWS[:8].copy()
    spoiled[5, 7] = np.nan
    with mx.gradients.detect_anomaly():
        module.forward_backward(next(batches()))
        look_up(table(), [1, 2])
        with pytest.raises(mx.MXNetError, match=r"dot.*data is not finite \(nan in row 5, at \(5, 7\)\)"):
            module.forward(mx.io.DataBatch([nd.sparse.csr_matrix(spoiled)], [nd.array(LABELS[:8])]))


@pytest.mark.parametrize("contexts", [1, 2])
def test_a_step_allocates_nothing_of_the_size_of_the_table(contexts):
    width = 10**6
    module = mx.mod.Module(linear(width=width), context=list(map(mx.cpu, range(contexts))))
    module.bind([("data", (8, width))], [("softmax_label", (8, 1))])
    module.init_params()
    module.init_optimizer(**LAZY)
    data = nd.sparse.csr_matrix((np.ones(8, "float32"), np.arange(8) * 1000, np.arange(9)), shape=(8, width))

    def train(steps):
        for _ in range(steps):
            module.forward_backward(mx.io.DataBatch([data], [nd.array(LABELS[:8])]))
            mx.gradients.clip_global_norm(module, 1)
            module.update()
        nd.waitall()

    with mx.engine.compiling("never"):
        train(2)
        tracemalloc.start()
        try:
            train(5)
            assert tracemalloc.get_traced_memory()[1] < width
        finally:
            tracemalloc.stop()


def test_a_new_count_of_rows_does_not_take_a_compiled_table_back_to_the_interpreter(impatient):
    weight, update = nd.zeros((10**6, 1)), mx.optimizer.get_updater(mx.optimizer.SGD(learning_rate=1))
    for count in [3] * 6 + [40]:
        update(0, nd.sparse.row_sparse_array((np.ones((count, 1), "float32"), np.arange(count)), weight.shape), weight)
        weight.wait_to_read()
    assert not isinstance(weight.value.data, np.ndarray)
    assert weight.asnumpy()[[2, 39, 40], 0].tolist() == [-7, -1, 0]
