"""Each array of a batch reaches the right place, and each result the right caller, without the padding."""

import collections
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from small_networks import NET, TWO_DEVICES, X, Y, assert_close, batch, batches, bound, by_hand, scores, start

import mxlite as mx

pytestmark = pytest.mark.filterwarnings("error")
DATA = mx.sym.var("data")
ROWS = np.random.RandomState(1).randn(10, 4, 2).astype("float32")


def predicting(net, data, **options):
    labels = [desc[0] for desc in data.provide_label]
    module = mx.mod.Module(net, [desc[0] for desc in data.provide_data], labels, **options)
    module.bind(data.provide_data, data.provide_label, for_training=False)
    module.init_params()
    return module


def time_major(rows):
    return rows.swapaxes(0, 1).reshape(-1, 2)


@pytest.mark.parametrize("size", [4, 8, 12])
@pytest.mark.parametrize(
    ("net", "formula"),
    [
        (lambda size: DATA * 2, lambda rows: rows * 2),
        (lambda size: DATA.reshape((-1, 2)), lambda rows: rows.reshape(-1, 2)),
        (lambda size: DATA.swapaxes(0, 1), lambda rows: rows.swapaxes(0, 1)),
        (lambda size: DATA.swapaxes(0, 1).reshape((-1, 2)), time_major),
        (lambda size: DATA.swapaxes(0, 1).reshape((4 * size, 2)), time_major),
        (lambda size: DATA.mean(axis=0), lambda rows: rows.mean(axis=0)),
        (lambda size: DATA.sum(), lambda rows: rows.sum().reshape(1)),
    ],
    ids=["rows", "flat", "TN", "flat TN", "flat TN of a fixed size", "mean", "sum"],
)
def test_predict_drops_the_padding_however_the_outputs_hold_it(net, formula, size):
    data = mx.io.NDArrayIter(ROWS, batch_size=size)
    found = predicting(net(size), data).predict(data, merge_batches=False)
    for (output,), first in zip(found, range(0, 10, size), strict=True):
        assert_close(output, formula(ROWS[first : first + size]))


def chained():
    body = mx.mod.Module(mx.sym.softmax(scores()), label_names=None)
    return mx.mod.SequentialModule().add(body).add(mx.mod.PythonLossModule(), take_labels=True, auto_wiring=True)


@pytest.mark.parametrize("size", [7, 10, 30])
@pytest.mark.parametrize(
    "make",
    [
        lambda: mx.mod.Module(NET),
        lambda: mx.mod.Module(NET, context=TWO_DEVICES),
        lambda: mx.mod.BucketingModule(lambda key: (NET, ["data"], ["softmax_label"]), 1),
        chained,
    ],
)
def test_scores_do_not_depend_on_the_batch_size(make, size):
    module, data, metric = make(), batches(size), mx.metric.CrossEntropy()
    module.bind(data.provide_data, data.provide_label, for_training=False)
    module.set_params(start(), {})
    chances = by_hand(0, 24)[0]
    wanted = -np.log(chances[np.arange(24), Y.astype(int)]).mean()
    for item in data:
        module.forward(item)
        module.update_metric(metric, item.label)
        assert len(module.get_outputs()[0]) == size
    assert metric.get()[1] == pytest.approx(wanted) == module.score(data, "ce")[0][1]
    assert_close(module.predict(data), chances)


def test_a_sequences_labels_lose_their_padding_with_its_outputs():
    label = mx.sym.var("softmax_label").reshape((-1,))
    data = mx.io.NDArrayIter(ROWS, np.arange(40).reshape(10, 4) % 3 % 2, 8)
    module = predicting(mx.sym.SoftmaxOutput(DATA.reshape((-1, 2)), label), data)
    assert module.score(data, "acc")[0][1] == np.mean(ROWS.argmax(2).ravel() == np.arange(40) % 3 % 2)


def test_predicting_twice_from_a_file_gives_the_same_rows(tmp_path):
    (tmp_path / "rows.csv").write_text("".join(f"{row}\n" for row in range(10)))
    rows = mx.io.CSVIter(data_csv=str(tmp_path / "rows.csv"), data_shape=(1,), batch_size=4)
    module = predicting(DATA + 0, mx.io.NDArrayIter(np.ones((4, 1)), batch_size=4))
    for _ in range(2):
        assert module.predict(rows).asnumpy().ravel().tolist() == list(range(10))


class Bare:
    """An iterator whose batches are named tuples without names for their arrays."""

    def __init__(self, inner):
        self.inner, self.provide_data, self.reset = inner, inner.provide_data, inner.reset

    def __iter__(self):
        return (collections.namedtuple("Batch", "data")(item.data) for item in self.inner)


def test_inputs_reach_the_variables_of_their_names():
    module = mx.mod.Module(mx.sym.var("user") - mx.sym.var("item"), ["user", "item"], None)
    module.bind([("user", (8, 4)), ("item", (8, 4))], for_training=False)
    module.init_params()
    data = mx.io.NDArrayIter({"user": 3 * X, "item": X}, batch_size=8)
    assert [desc.name for desc in data.provide_data] == ["item", "user"]
    module.forward(data.next())
    assert_close(module.get_outputs()[0], 2 * X[:8])
    assert_close(module.predict(data), 2 * X)
    assert_close(module.predict(Bare(data)), 2 * X)


def test_buckets_take_named_inputs_with_each_batchs_own_shapes():
    def difference(key):
        return (mx.sym.var("user") - mx.sym.var("item")).reshape((1, key)), ["user", "item"], None

    class Lengths(list):
        provide_data = [("item", (1, 3)), ("user", (1, 3))]

    module = mx.mod.BucketingModule(difference, 3)
    module.bind(Lengths.provide_data[::-1], for_training=False)
    module.init_params()
    data = Lengths([mx.io.DataBatch([mx.nd.ones((1, 2)), mx.nd.full((1, 2), 5)], bucket_key=2)])
    assert module.predict(data, reset=False).asnumpy().tolist() == [[4, 4]]


class FirstLabel(mx.metric.EvalMetric):
    def update(self, labels, preds):
        self.sum_metric, self.num_inst = labels[0].mean().asscalar(), 1


@pytest.mark.parametrize("declared", [["gender_label", "age_label"], ["age_label", "gender_label"]])
@pytest.mark.parametrize("is_bound_reversed", [False, True])
def test_each_output_is_scored_against_its_own_label(declared, is_bound_reversed):
    net = mx.sym.Group([mx.sym.SoftmaxOutput(DATA, name="gender"), mx.sym.SoftmaxOutput(-DATA, name="age")])
    rows = mx.io.NDArrayIter(np.tile([1.0, 0.0], (4, 1)), {"gender_label": np.zeros(4), "age_label": np.ones(4)}, 4)
    module = mx.mod.Module(net, label_names=declared)
    module.bind(rows.provide_data, rows.provide_label[:: -1 if is_bound_reversed else 1], for_training=False)
    module.init_params()
    assert module.score(rows, ["acc"])[0][1] == 1
    assert module.score(rows, FirstLabel("first"))[0][1] == (declared[0] == "age_label")


@pytest.mark.parametrize("context", [mx.cpu(), TWO_DEVICES])
def test_labels_that_were_not_bound_come_from_the_batch(context):
    module = mx.mod.Module(NET, context=context)
    module.bind([("data", (8, 4))])
    module.set_params(start(), {})
    assert module.score(batches(), "acc") == bound().score(batches(), "acc")
    module.forward(mx.io.DataBatch(batch().data))
    with pytest.raises(mx.MXNetError, match=r"backward\(\) needs the labels \['softmax_label'\]"):
        module.backward()
    module.forward_backward(batch())
    assert_close(module.get_grads(), by_hand()[1])


def test_a_loss_is_scored_with_its_labels_and_predicted_without():
    module = mx.mod.Module(mx.sym.MakeLoss(DATA.sum(axis=1) - mx.sym.var("softmax_label")))
    module.bind([("data", (8, 4))], for_training=False)
    module.init_params()
    assert module.predict(X).shape == (24,)
    with pytest.raises(mx.MXNetError, match="needs the labels"):
        module.score(mx.io.NDArrayIter(X, batch_size=8), "loss")
    assert module.score(batches(), "loss")[0][1] == pytest.approx((X.sum(axis=1) - Y).mean())


def doubling(key):
    return DATA * 2, ["data"], None


@pytest.mark.parametrize("make", [lambda: mx.mod.Module(*doubling(1)), lambda: mx.mod.BucketingModule(doubling, 1)])
def test_threads_that_share_a_module_get_their_own_predictions(make):
    def is_right(number):
        rows = mx.nd.full((1 + number % 2, 1), number)
        if number % 3:
            module.forward(mx.io.DataBatch([rows], bucket_key=len(rows)))
        output = module.get_outputs()[0] if number % 3 else module.predict(rows)
        return output.asnumpy().tolist() == [[2 * number]] * len(rows)

    module, interval = make(), sys.getswitchinterval()
    module.bind([("data", (1, 1))], for_training=False)
    module.init_params()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            assert all(pool.map(is_right, range(1000)))
    finally:
        sys.setswitchinterval(interval)
