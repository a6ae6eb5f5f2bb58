"""The history, stopping, clipping and the log of `fit`, against a training loop in NumPy."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas
import pytest
from small_networks import NET, START, TWO_DEVICES, X, Y, assert_close, batches, by_hand, start, weights
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import mxlite as mx
from mxlite.callback import EarlyStopping, ReduceLROnPlateau, StopTraining

TRAIN, HELD = slice(0, 16), slice(7, 24)


def reference(rates, size=8, bound=np.inf):
    """Yield each epoch's weights, training and validation loss, and the last update's norms."""

    def losses(chances, first, last):
        return -np.log(chances[np.arange(last - first), Y[first:last].astype(int)])

    present = START
    for rate in rates:
        seen = []
        for first in range(0, 16, size):
            chances, grads = by_hand(first, first + size, present)
            seen += list(losses(chances, first, first + size))
            norms = {name: np.linalg.norm(grads[name]) / size for name in present}
            factor = min(1, bound / np.linalg.norm(list(norms.values())))
            present = {name: value - rate * factor * grads[name] / size for name, value in present.items()}
        yield present, np.mean(seen), losses(by_hand(7, 24, present)[0], 7, 24).mean(), norms


def chain():
    body = mx.mod.Module(NET.get_internals()["act_output"], label_names=None)
    head = mx.sym.SoftmaxOutput(mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=3, name="fc2"), name="softmax")
    return mx.mod.SequentialModule().add(body).add(mx.mod.Module(head), take_labels=True, auto_wiring=True)


KINDS = {
    "module": lambda: mx.mod.Module(NET),
    "two devices": lambda: mx.mod.Module(NET, context=TWO_DEVICES),
    "buckets": lambda: mx.mod.BucketingModule(lambda key: (NET, ["data"], ["softmax_label"]), 1),
    "chain": chain,
}


def train(kind="module", epochs=3, rate=0.5, size=8, **options):
    module = KINDS[kind]()
    options = {"eval_metric": "ce", "optimizer_params": {"learning_rate": rate}, "arg_params": start()} | options
    data = mx.io.NDArrayIter(X[TRAIN], Y[TRAIN], size), mx.io.NDArrayIter(X[HELD], Y[HELD], 6)
    return module, module.fit(*data, num_epoch=epochs, **options)


def scalars(folder):
    events = EventAccumulator(str(folder)).Reload()
    return {tag: {event.step: event.value for event in events.Scalars(tag)} for tag in events.Tags()["scalars"]}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("accumulate", "bound"), [(1, None), (1, 0.25), (2, 0.25), (1, 100)])
def test_weights_history_and_log_are_those_of_the_formulas(kind, accumulate, bound, tmp_path):
    module, history = train(kind, size=8 // accumulate, accumulate=accumulate, clip_global_norm=bound, log_dir=tmp_path)
    trained, training, validation, norms = zip(*reference([0.5] * 3, bound=bound or np.inf))
    joint = [np.linalg.norm(list(own.values())) for own in norms]
    assert_close(weights(module), trained[-1])
    assert min(joint) > 0.25 and history.epoch == [0, 1, 2] and min(history.seconds) > 0
    wanted = {"train/cross-entropy": training, "validation/cross-entropy": validation, "gradient_norm": joint}
    wanted |= {"learning_rate": [0.5] * 3}
    assert_close(wanted, history.to_dict())
    assert_close([history.train["cross-entropy"], history.validation["cross-entropy"]], [training, validation])
    wanted |= {f"gradient_norm/{name}": [own[name] for own in norms] for name in START}
    assert_close(wanted, {tag: [values[step] for step in range(3)] for tag, values in scalars(tmp_path).items()})


@pytest.mark.parametrize(("size", "bound"), [(1e30, 5), (1e-30, 5e-31), (1e-30, 5), (1e30, 5e29), (1e30, np.inf)])
def test_gradients_too_large_or_small_to_square_in_float32_are_clipped(tier, size, bound):
    net = mx.sym.MakeLoss(mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=1, no_bias=True))
    module, data = mx.mod.Module(net, label_names=None), mx.io.NDArrayIter(np.array([[3, 4]]) * size)
    options = {"initializer": mx.init.Zero(), "optimizer_params": {"learning_rate": 1}, "eval_metric": "loss"}
    history = module.fit(data, num_epoch=1, clip_global_norm=bound, **options)
    np.testing.assert_allclose(history.gradient_norm, [5 * size], rtol=1e-6)
    step = np.array([[-3, -4]]) * min(size, bound / 5)
    np.testing.assert_allclose(next(iter(weights(module).values())), step, rtol=1e-6)


def test_clipping_is_part_of_the_compiled_step(compiled):
    module = mx.mod.Module(
        mx.sym.SoftmaxOutput(mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=7), name="softmax")
    )
    before = mx.engine.compiles.count
    module.fit(batches(), num_epoch=2, clip_global_norm=1)
    (step,) = [record.kernels for record in mx.engine.compiles.since(before) if record.heavy]
    assert {"forward", "backward", "clip_global_norm", "SGD"} <= set(step)


def test_a_history_is_a_table_a_frame_and_a_chart():
    metric = [mx.metric.Accuracy(name="<b>$x^$"), "ce", "ce"]
    schedule = mx.lr_scheduler.FactorScheduler(2, 0.5)
    history = train(eval_metric=metric, optimizer_params={"learning_rate": 1, "lr_scheduler": schedule})[1]
    assert list(history.train) == ["<b>$x^$", "cross-entropy", "cross-entropy 2"]
    assert history.learning_rate == [1, 0.5, 0.25]
    assert pandas.DataFrame(history.to_dict()).shape == pandas.DataFrame(dict(history)).shape == (3, 10)
    assert len(str(history).splitlines()) == 5 and "validation/cross-entropy" in str(history)
    assert "&lt;b&gt;" in history._repr_html_() and "<b>" not in history._repr_html_()
    axes = history.plot()
    axes[0].figure.canvas.draw()
    assert [list(line.get_ydata()) for line in axes[1].lines] == [
        history[f"{part}/cross-entropy"] for part in ("train", "validation")
    ]


def test_a_metric_of_ones_own_may_give_arrays():
    class Tables(mx.metric.EvalMetric):
        def update(self, labels, preds):
            pass

        def get(self):
            return ["one", "many"], [mx.nd.array([3]), np.eye(2)]

    np.testing.assert_equal(
        train(epochs=1, eval_metric=Tables("t"), progress=True)[1].train, {"one": [3], "many": [np.nan]}
    )


def test_the_bar_shows_the_validation_scores(capsys):
    history = train(epochs=1, progress=True)[1]
    assert f"validation cross-entropy={history.validation['cross-entropy'][0]:.4g}" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("argument", "epochs"),
    [("batch_end_callback", 1), ("epoch_end_callback", 2), ("eval_batch_end_callback", 2), ("eval_end_callback", 2)],
)
def test_any_callback_stops_the_run(argument, epochs, tmp_path):
    def stop(first, *_):
        if getattr(first, "epoch", first) == 1:
            raise StopTraining

    history = train(epochs=5, checkpoint=tmp_path / "run", **{argument: stop})[1]
    assert len(history) == len(list(tmp_path.glob("run-*.resume"))) == epochs


def test_an_epoch_is_on_disk_before_its_validation_callback_runs(tmp_path):
    found = []
    train(checkpoint=tmp_path / "run", eval_end_callback=lambda _: found.append(len(list(tmp_path.glob("*.resume")))))
    assert found == [1, 2, 3]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("restore_best", [True, False])
def test_early_stopping_ends_with_the_best_weights(kind, restore_best):
    trained, _, losses, _ = zip(*reference([0.5] * 30))
    best = int(np.argmin(losses))
    assert 0 < best < 20 and sorted(losses[: best + 1], reverse=True) == list(losses[: best + 1])
    stopping = EarlyStopping("cross-entropy", patience=2, restore_best=restore_best)
    module, history = train(kind, 30, eval_metric=["acc", "ce"], eval_end_callback=stopping)
    assert (history.epoch[-1], stopping.best_epoch) == (best + 2, best)
    assert_close(weights(module), trained[best if restore_best else best + 2])


def scripted(*values):
    class Scripted(mx.metric.EvalMetric):
        def update(self, labels, preds):
            pass

        def get(self):
            return self.name, values[len(passes) - 2]

        def reset(self):
            passes.append(self)

    passes = []
    return Scripted("score")


def test_small_gains_and_nan_do_not_count():
    stopping = EarlyStopping("score", patience=3, min_delta=0.5, mode="max")
    history = train(
        epochs=9, validation_metric=scripted(np.nan, 1, 2, 2.3, np.nan, 2.5, 9), eval_end_callback=stopping
    )[1]
    assert (len(history), stopping.best_epoch, stopping.best) == (6, 2, 2)


@pytest.mark.parametrize("kind", KINDS)
def test_the_rate_falls_after_each_plateau(kind):
    reducing = ReduceLROnPlateau("score", patience=2, factor=0.5, min_lr=0.2, mode="min")
    metric = scripted(3, 3, 3, 2, 2, 2, 2, 2, 2)
    module, history = train(kind, 9, validation_metric=metric, eval_end_callback=reducing)
    assert history.learning_rate == [0.5] * 3 + [0.25] * 3 + [0.2] * 3
    assert_close(weights(module), list(reference(history.learning_rate))[-1][0])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"eval_end_callback": EarlyStopping("cross_entropy")}, r"\['cross-entropy'\]. Did you mean"),
        ({"eval_end_callback": EarlyStopping("score"), "validation_metric": scripted(1)}, "mode='max'"),
        (
            {"eval_end_callback": ReduceLROnPlateau("x"), "optimizer_params": {"lr_scheduler": lambda count: 0.1}},
            "lr_scheduler",
        ),
    ],
)
def test_what_cannot_be_watched_is_refused_by_the_first_validation(options, message):
    with pytest.raises(mx.MXNetError, match=message):
        train(epochs=1, **options)


def test_early_stopping_also_serves_a_programs_own_loop():
    module, stopping = train(epochs=0)[0], EarlyStopping("cross-entropy", patience=1)
    module.score(batches(), "ce", score_end_callback=stopping)
    module.set_params({name: 9 * array for name, array in start().items()}, {})
    with pytest.raises(StopTraining):
        module.score(batches(), "ce", score_end_callback=stopping, epoch=1)
    assert_close(weights(module), START)


def steered(prefix, first=None, last=None):
    """Return the history, without its times, and the weights of a run with every kind of state."""
    np.random.seed(0)
    watchers = [ReduceLROnPlateau("cross-entropy", 1, factor=0.7), EarlyStopping("cross-entropy", 4)]
    callbacks = [callback for callback in (first, *watchers, last) if callback]
    options = {"optimizer_params": {"learning_rate": 0.3, "momentum": 0.5}, "clip_global_norm": 0.5, "keep": 1}
    module, history = train(epochs=40, checkpoint=prefix, eval_end_callback=callbacks, **options)
    return [[row[:-1] for row in history.rows], {name: value.tolist() for name, value in weights(module).items()}]


def test_a_run_that_is_killed_and_resumed_in_new_processes_ends_the_same(tmp_path):
    straight = json.loads(json.dumps(steered(tmp_path / "straight")))
    end = len(straight[0]) - 1
    assert end < 39 and straight[0][end - 1][3] > straight[0][end][3]
    code = (
        "import json, os, sys; from test_watching import steered\n"
        "def kill(info): info.epoch == int(sys.argv[2]) and os.kill(os.getpid(), 9)\n"
        "print(json.dumps(steered('run', **{sys.argv[1]: kill})))"
    )
    env = {**os.environ, "PYTHONPATH": os.pathsep.join([str(Path(__file__).parent), *sys.path])}
    for place, epoch in (("first", end - 2), ("last", end - 1), ("last", -1)):
        command = [sys.executable, "-c", code, place, str(epoch)]
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True, timeout=120)
        assert done.returncode == (0 if epoch < 0 else -signal.SIGKILL), done.stderr
    assert json.loads(done.stdout) == straight
    with pytest.warns(UserWarning, match="trains nothing. Raise patience"):
        assert json.loads(json.dumps(steered(tmp_path / "run"))) == straight


def test_what_a_validation_callback_changes_is_resumed(tmp_path):
    def halve(info):
        info.locals["self"]._optimizer.lr /= 2

    train(epochs=2, checkpoint=tmp_path / "run", eval_end_callback=halve)
    assert train(checkpoint=tmp_path / "run", eval_end_callback=halve)[1].learning_rate == [0.5, 0.25, 0.125]


def test_mxnets_callback_writes_the_metric(tmp_path):
    history = train(eval_end_callback=mx.contrib.tensorboard.LogMetricsCallback(tmp_path / "log", prefix="held"))[1]
    assert_close(list(scalars(tmp_path / "log")["held-cross-entropy"].values()), history.validation["cross-entropy"])
