"""In-memory iterators, evaluation metrics and initializers."""

import json

import numpy as np


def raises(action):
    try:
        action()
    except Exception:
        return True
    return False


# Iterators


def rows(count, width=2):
    return np.arange(count * width, dtype="float32").reshape(count, width), np.arange(count, dtype="float32")


def epochs(data, count=2):
    results = []
    for _ in range(count):
        results.append([[[a.asnumpy() for a in b.data], [a.asnumpy() for a in b.label or []], b.pad] for b in data])
        data.reset()
    return results


def describe(descs):
    return [[desc.name, desc.shape, np.dtype(desc.dtype).name, desc.layout] for desc in descs]


def case_ndarray_iter_pad(mx):
    return [epochs(mx.io.NDArrayIter(*rows(7), batch_size=3)), epochs(mx.io.NDArrayIter(*rows(2), batch_size=5), 1)]


def case_ndarray_iter_discard(mx):
    return epochs(mx.io.NDArrayIter(*rows(7), batch_size=3, last_batch_handle="discard"))


def case_ndarray_iter_roll_over(mx):
    return epochs(mx.io.NDArrayIter(*rows(7), batch_size=3, last_batch_handle="roll_over"), 4)


def case_ndarray_iter_names_orders_and_types_its_inputs(mx):
    data, label = rows(4)
    iterators = [
        mx.io.NDArrayIter({"z": data, "a": data + 100}, {"target": label}, 2),
        mx.io.NDArrayIter([data, data + 100], None, 2),
        mx.io.NDArrayIter(data.astype("float64"), label.astype("int64"), 2, data_name="x", label_name="y"),
        mx.io.NDArrayIter(mx.nd.array(data, dtype="float16"), mx.nd.array(label, dtype="int32"), 2),
    ]
    return [[describe(it.provide_data), describe(it.provide_label), epochs(it, 1)] for it in iterators]


def case_ndarray_iter_shuffle_keeps_rows_with_their_labels(mx):
    data = mx.io.NDArrayIter(*rows(12), batch_size=4, shuffle=True)
    orders = [
        [(label, *row) for (x,), (y,), _ in epoch for row, label in zip(x.tolist(), y.tolist())]
        for epoch in epochs(data)
    ]
    return [[sorted(order) for order in orders], orders[0] != orders[1]]


def case_resize_iter_wraps_around(mx):
    return [
        epochs(mx.io.ResizeIter(mx.io.NDArrayIter(*rows(5), batch_size=2), size, reset))
        for size, reset in ((4, True), (2, False))
    ]


def case_prefetching_iter_merges_and_renames(mx):
    sources = [mx.io.NDArrayIter(*rows(5, width), batch_size=2) for width in (1, 3)]
    data = mx.io.PrefetchingIter(
        sources, [{"data": "a"}, {"data": "b"}], [{"softmax_label": "y"}, {"softmax_label": "z"}]
    )
    return [describe(data.provide_data), describe(data.provide_label), epochs(data)]


def case_user_iterator_that_reuses_its_buffers(mx):
    """fit fetches the next batch right after update, which overwrites the one just used."""

    class Lines(mx.io.DataIter):
        provide_data, provide_label = [("data", (4, 2))], [("out_label", (4, 1))]

        def __init__(self):
            super().__init__(batch_size=4)
            self.x, self.y, self.served = mx.nd.zeros((4, 2)), mx.nd.zeros((4, 1)), 0

        def reset(self):
            self.served = 0

        def next(self):
            if self.served == 3:
                raise StopIteration
            self.served += 1
            x = np.random.RandomState(self.served).uniform(-1, 1, (4, 2))
            self.x[:], self.y[:] = x, x @ [[2], [-1]]
            return mx.io.DataBatch([self.x], [self.y], pad=0)

    net = mx.sym.LinearRegressionOutput(mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=1, name="fc"), name="out")
    mod, errors = mx.mod.Module(net, label_names=["out_label"]), mx.metric.MSE()
    mod.fit(
        Lines(), eval_metric=errors, initializer=mx.init.Zero(), optimizer_params={"learning_rate": 0.5}, num_epoch=2
    )
    return [errors.get(), mod.get_params()[0], mod.predict(Lines())]


# Metrics. Batches differ in size, which shows whether a metric averages over samples or over batches.


def classes(count):
    def make(rng, size):
        return rng.randint(0, count, size), rng.dirichlet(np.ones(count), size)

    return make


def values(rng, size):
    return rng.uniform(-1, 1, (size, 2)), rng.uniform(-1, 1, (size, 2))


def feed(mx, metric, make, sizes=(9, 5)):
    rng, seen = np.random.RandomState(0), []
    for size in sizes:
        label, pred = make(rng, size)
        metric.update([mx.nd.array(label)], [mx.nd.array(pred)])
        seen.append(metric.get_name_value())
    return seen


METRICS = {
    "accuracy": [("acc", {}, classes(3)), ("top_k_accuracy", {"top_k": 2}, classes(4))],
    "likelihood": [
        ("ce", {}, classes(3)),
        ("nll_loss", {"eps": 0.1}, classes(3)),
        ("perplexity", {"ignore_label": None}, classes(3)),
        ("perplexity", {"ignore_label": 0}, classes(3)),
    ],
    "confusion": [(name, {"average": average}, classes(2)) for name in ("f1", "mcc") for average in ("macro", "micro")]
    + [("pcc", {}, classes(3))],
    "regression": [("pearsonr", {"average": average}, values) for average in ("macro", "micro")],
    "loss": [(name, {}, values) for name in ("loss", "torch", "caffe")],
}


def measuring(table):
    return lambda mx: [feed(mx, mx.metric.create(name, **options), make) for name, options, make in table]


for title, table in METRICS.items():
    globals()[f"case_{title}_metrics"] = measuring(table)


def case_errors_of_one_batch(mx):
    """Over several batches MXNet averages the batches' errors, which is wrong for RMSE and for unequal sizes."""
    return [feed(mx, mx.metric.create(name), values, [9]) for name in ("mae", "mse", "rmse")]


def case_metric_keeps_local_and_global_totals(mx):
    metric = mx.metric.Accuracy()
    seen = [metric.get(), feed(mx, metric, classes(2)), [metric.sum_metric, metric.num_inst]]
    metric.reset_local()
    seen += [feed(mx, metric, classes(2), [4]), metric.get_global(), metric.get_config()]
    metric.reset()
    return seen + [metric.get_global()]


def case_metric_takes_its_values_at_update(mx):
    metric, label, pred = mx.metric.create(["acc", "ce"]), mx.nd.array([0, 1]), mx.nd.array([[0.9, 0.1], [0.2, 0.8]])
    metric.update([label], [pred])
    pred[:] = 1 - pred
    metric.update([label], [pred])
    label[:] = 1
    return [metric.get(), raises(lambda: metric.update([label, label], [pred]))]


def case_composite_metric_selects_outputs_by_name(mx):
    metric = mx.metric.CompositeEvalMetric()
    metric.add(mx.metric.Accuracy(name="kind", output_names=["kind_output"], label_names=["kind_label"]))
    metric.add(mx.metric.MAE(output_names=["size_output"], label_names=["size_label"]))
    rng = np.random.RandomState(0)
    (kind, scores), (size, guess) = classes(3)(rng, 6), values(rng, 6)
    labels = {"size_label": mx.nd.array(size), "kind_label": mx.nd.array(kind)}
    metric.update_dict(labels, {"kind_output": mx.nd.array(scores), "size_output": mx.nd.array(guess)})
    return [metric.get(), metric.get_metric(1).get()]


def case_custom_metrics(mx):
    def worst(label, pred):
        return float(np.abs(label - pred).max())

    class Positives(mx.metric.EvalMetric):
        def __init__(self):
            super().__init__("positives")

        def update(self, labels, preds):
            self.sum_metric += int((preds[0].asnumpy() > 0).sum())
            self.num_inst += preds[0].size

    weighted = mx.metric.CustomMetric(lambda label, pred: (float((label * pred).sum()), len(label)))
    return [
        feed(mx, metric, values) for metric in (mx.metric.np(worst), mx.metric.create(worst), weighted, Positives())
    ]


# Initializers


def initialized(mx, initializer, name, shape=(2,)):
    array = mx.nd.full(shape, 7)
    initializer(mx.init.InitDesc(name), array)
    return array


def case_deterministic_initializers(mx):
    table = [
        (mx.init.Zero(), (2,)),
        (mx.init.One(), (2,)),
        (mx.init.Constant(0.5), (2,)),
        (mx.init.Constant(np.array([[1, 2], [3, 4]])), (2, 2)),
        (mx.init.Bilinear(), (2, 1, 4, 4)),
        (mx.init.LSTMBias(forget_bias=2), (8,)),
    ]
    return [initialized(mx, initializer, "layer_weight", shape) for initializer, shape in table]


def case_the_end_of_the_name_picks_the_rule(mx):
    found = {
        name: initialized(mx, mx.init.Constant(3), name)
        for name in ("a_weight", "a_bias", "a_gamma", "a_beta", "myweight")
    }
    return [found, raises(lambda: initialized(mx, mx.init.Constant(3), "embedding"))]


def case_a_variables_own_initializer_wins(mx):
    @mx.init.register
    class Ramp(mx.init.Initializer):
        def __init__(self, step=1):
            super().__init__(step=step)
            self.step = step

        def _init_weight(self, name, array):
            array[:] = np.arange(array.size).reshape(array.shape) * self.step

    net = mx.sym.FullyConnected(mx.sym.var("data"), bias=mx.sym.var("fc_bias", init=Ramp(0.5)), num_hidden=3, name="fc")
    net = mx.sym.LeakyReLU(mx.sym.BatchNorm(net, name="bn"), act_type="prelu", name="prelu")
    mod = mx.mod.Module(mx.sym.broadcast_mul(net, mx.sym.var("scale", shape=(1, 3), init="ones")), label_names=None)
    mod.bind([("data", (2, 2))])
    mod.init_params(Ramp())
    return mod.get_params()


def case_mixed_takes_the_first_matching_pattern(mx):
    mixed = mx.init.Mixed(["fc1_", ".*weight"], [mx.init.Constant(1.5), mx.init.Constant(2.5)])
    found = {name: initialized(mx, mixed, name) for name in ("fc1_weight", "fc1_bias", "my_fc1_weight")}
    return [found, raises(lambda: initialized(mx, mixed, "fc2_bias"))]


def case_load_falls_back_to_a_default(mx):
    mx.nd.save("saved.params", {"arg:a_weight": mx.nd.array([1, 2]), "aux:a_moving_var": mx.nd.array([3, 4])})
    load = mx.init.Load("saved.params", default_init=mx.init.Constant(5))
    strict = mx.init.Load({"a_weight": mx.nd.array([1, 2])})
    found = [initialized(mx, load, name) for name in ("a_weight", "a_moving_var", "b_weight")]
    return [
        found,
        raises(lambda: initialized(mx, strict, "b_weight")),
        raises(lambda: initialized(mx, strict, "a_weight", (3,))),
    ]


def case_initializers_describe_themselves(mx):
    table = [
        mx.init.Uniform(),
        mx.init.Normal(),
        mx.init.Xavier(),
        mx.init.MSRAPrelu(),
        mx.init.Orthogonal(),
        mx.init.create("zeros"),
    ]
    return [json.loads(initializer.dumps()) for initializer in table]
