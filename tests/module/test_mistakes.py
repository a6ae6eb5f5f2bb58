import re
import warnings
from pathlib import Path

import numpy as np
import pytest
from small_networks import (
    NET,
    START,
    TWO_DEVICES,
    X,
    Y,
    assert_close,
    batch,
    batches,
    bound,
    by_hand,
    fitted,
    start,
    weights,
)

import mxlite as mx

SHAPES = [("data", (8, 4))], [("softmax_label", (8,))]


def bind(*shapes, **options):
    module = mx.mod.Module(NET)
    module.bind(*(shapes or SHAPES), **options)
    return module


def feed(module, *shape):
    module.forward(mx.io.DataBatch([mx.nd.ones(shape)], [mx.nd.ones(shape[0])]))


def load_saved(module, arrays):
    mx.nd.save("odd.params", arrays)
    module.load_params("odd.params")


REFUSED = [
    (lambda m: mx.mod.Module(NET).forward(batch()), r"call bind\("),
    (lambda m: mx.mod.Module(NET).zero_grad(), r"call bind\("),
    (lambda m: bind().forward(batch()), "init_params"),
    (lambda m: m.update(), "init_optimizer"),
    (lambda m: m.save_checkpoint("net", 1, save_optimizer_states=True), "init_optimizer"),
    (lambda m: m.get_input_grads(), "inputs_need_grad"),
    (lambda m: m.get_internal_grads(), "retain_grads"),
    (lambda m: bound(for_training=False).backward(), "for_training=True"),
    (lambda m: bound(for_training=False).get_grads(), "for_training=True"),
    (lambda m: mx.mod.Module([NET]), "sym.Group"),
    (lambda m: mx.mod.Module(NET, data_names=["dta"]), "Did you mean 'data'"),
    (lambda m: mx.mod.Module(NET, fixed_param_names=["fc1_wieght"]), "Did you mean 'fc1_weight'"),
    (lambda m: mx.mod.Module(NET, context=TWO_DEVICES, work_load_list=[1]), "work load"),
    (lambda m: bound(1, TWO_DEVICES), "fewer contexts"),
    (lambda m: bind((8, 4)), r"list of \(name, shape\)"),
    (lambda m: bind([("image", (8, 4))]), r"\['image'\].*\['data'\]"),
    (lambda m: bind(grad_req="ad"), "Did you mean 'add'"),
    (lambda m: bind(retain_grads=["fc1_outptu"]), "fc1_output"),
    (lambda m: bind(shared_module=bind()), "init_params"),
    (lambda m: feed(m, 8, 6), r"fc1_weight is \(5, 4\).*data of shape \(8, 6\)"),
    (lambda m: m.forward(mx.nd.ones((8, 4))), "DataBatch"),
    (lambda m: m.set_params({}, {}), "lacks fc1_bias"),
    (
        lambda m: m.set_params({"fc1_bias": mx.nd.ones(5), "fc2_bias": mx.nd.ones(4)}, {}, True),
        r"fc2_bias.*\(4,\).*\(3,\)",
    ),
    (lambda m: m.set_params({"fc1_bias": mx.nd.ones(5), "fc3_bias": mx.nd.ones(4)}, {}, True), "allow_extra"),
    (lambda m: bind(grad_req={"fc1_wieght": "add"}), "Did you mean 'fc1_weight'"),
    (lambda m: fitted(mx.io.NDArrayIter(X, Y + 1, 8)), "label 3, but softmax has 3 classes"),
    (lambda m: own_loop(mx.io.NDArrayIter(X, Y - 1, 8)), "label -1, but softmax has 3 classes"),
    (lambda m: fitted(holed(), num_epoch=3), "diverged: fc1_weight.*detect_anomaly"),
    (lambda m: m.init_optimizer(optimizer=mx.optimizer.Adam(), optimizer_params={"beta1": 0.5}), "beta1=0.5.*0.9"),
    (lambda m: m.fit(batches(), num_epoch=1, keep=2), "checkpoint=PREFIX"),
    (lambda m: m.fit(batches(), num_epoch=1, clip_global_norm=0), "positive"),
    (lambda m: m.fit(batches(), num_epoch=1, clip_global_norm=True), "positive number, not True"),
    (lambda m: m.fit(batches(), num_epoch=1, clip_global_norm=float("nan")), "positive number, not nan"),
    (lambda m: mx.callback.EarlyStopping("accuracy", min_delta=True), "min_delta.*not True"),
    (lambda m: mx.callback.ReduceLROnPlateau("accuracy", min_lr="0"), "min_lr.*'0'"),
    (lambda m: m.fit(batches(), num_epoch=1, batch_end_callback=mx.callback.EarlyStopping("a")), "eval_end_callback"),
    (lambda m: mx.callback.EarlyStopping("accuracy", patience=-1), "patience"),
    (lambda m: mx.callback.EarlyStopping("accuracy", mode="up"), "'max' or 'min'"),
    (lambda m: mx.callback.ReduceLROnPlateau("accuracy", factor=2), "factor"),
    (lambda m: fitted(eval_end_callback=mx.callback.EarlyStopping("accuracy")), "needs eval_data"),
    (lambda m: m.init_params(mx.init.Xavier, force_init=True), r"Xavier\(\)"),
    (lambda m: m.init_optimizer(optimizer="addam"), "adam"),
    (lambda m: m.init_optimizer(optimizer=mx.optimizer.Adam), "Optimizer object"),
    (lambda m: load_saved(m, start()), "odd.params.*'arg:'"),
    (lambda m: load_saved(m, [mx.nd.ones(1)]), "odd.params.*no names"),
    (lambda m: m.save_checkpoint("runs/net", 1), "^Cannot write runs/net-0001.params.*folder runs does not exist"),
    (lambda m: m.predict([X]), "DataIter"),
    (lambda m: m.fit(X, num_epoch=1), "NDArrayIter"),
    (lambda m: m.fit(batches()), "num_epoch"),
    (lambda m: m.fit(batches(), num_epoch=1, accumulate=0), "accumulate"),
    (lambda m: m.fit(batches(), num_epoch=1, batch_end_callback=[3]), "callback"),
    (lambda m: m.fit(batches(), num_epoch=1, begin_epoch=None), "begin_epoch"),
    (lambda m: m.fit(batches(), num_epoch=1, epoch_end_callback=mx.callback.Speedometer(8)), r"Speedometer takes \(p"),
    (lambda m: m.fit(batches(), num_epoch=1, batch_end_callback=mx.callback.do_checkpoint("x")), "do_checkpoint"),
    (lambda m: m.init_optimizer(optimizer_params=0.1), "optimizer_params"),
    (lambda m: m.install_monitor(True), "Monitor"),
    (lambda m: m.update_metric("acc", batch().label), r"Accuracy\(\)"),
    (lambda m: m.score(mx.io.NDArrayIter(X, None, 8), "acc"), "no labels"),
    (lambda m: m.set_params(m.get_params(), {}, True), "arg_params must be a dict"),
    (lambda m: bind([("data", (-1, 4))], for_training=False), "no rows"),
    (lambda m: mx.callback.Speedometer(8, 0), "frequent"),
    (lambda m: fitted(batches(25, last_batch_handle="discard")), "no batches"),
]


@pytest.mark.parametrize(("mistake", "message"), REFUSED, ids=[message for _, message in REFUSED])
def test_a_mistake_is_explained_and_leaves_the_module_whole(mistake, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    module = bound()
    with pytest.raises((mx.MXNetError, ValueError, TypeError), match=message):
        mistake(module)
    assert_close(weights(module), START)
    assert_close(module.predict(X[:8]), by_hand()[0])


def holed():
    rows = X.copy()
    rows[3, 1] = np.nan
    return mx.io.NDArrayIter(rows, Y, 8)


def own_loop(data):
    module = bound()
    module.init_optimizer()
    for _ in range(4):
        for item in data:
            module.forward_backward(item)
            module.update()
            mx.nd.waitall()
        data.reset()


WARNED = [
    (lambda: own_loop(holed()), "softmax_output holds NaN"),
    (lambda: bound().init_optimizer(optimizer=mx.optimizer.SGD()), "rescale_grad=1/8"),
    (lambda: bound().init_params(), "force_init=True"),
]


@pytest.mark.parametrize(("mistake", "message"), WARNED, ids=[message for _, message in WARNED])
def test_a_mistake_that_mxnet_allows_warns_once_at_the_users_line(mistake, message):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        mistake()
    (warning,) = caught
    assert re.search(message, str(warning.message)) and Path(__file__).parents[1] in Path(warning.filename).parents


@pytest.mark.filterwarnings("error")
def test_ignored_labels_are_no_mistake():
    net = mx.sym.SoftmaxOutput(NET.get_internals()["fc2_output"], use_ignore=True, name="softmax")
    module = fitted(mx.io.NDArrayIter(X, Y - 1, 8), net, eval_data=batches())
    assert (weights(module)["fc2_bias"] != START["fc2_bias"]).all()


def test_a_repeated_call_names_its_force_argument(caplog):
    module = bound()
    module.bind(*SHAPES)
    module.init_optimizer()
    module.init_optimizer(optimizer="adam")
    assert "force_rebind=True" in caplog.messages[0] and "force_init=True" in caplog.messages[1]


def test_labels_under_another_name_are_refused_with_both_names():
    with pytest.warns(UserWarning), pytest.raises(ValueError, match="verdict.*softmax_label"):
        fitted(batches(label_name="verdict"))
