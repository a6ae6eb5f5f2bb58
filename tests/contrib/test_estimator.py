import numpy as np
import pytest

import mxlite as mx
from mxlite import gluon
from mxlite.gluon.contrib import estimator as est

X = np.random.RandomState(0).randn(7, 2).astype("float32")
Y = (X[:, 0] > 0).astype("float32")


def loader(rows=X):
    return gluon.data.DataLoader(gluon.data.ArrayDataset(rows, Y), 2)


def make(contexts=None, rate=0.5, **options):
    net = gluon.nn.Dense(2)
    net.initialize(mx.init.Zero(), contexts)
    net.hybridize()
    trainer = gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": rate, "momentum": 0.5})
    return est.Estimator(net, gluon.loss.SoftmaxCELoss(), trainer=trainer, **options)


def weight(estimator):
    return estimator.net.weight.list_data()[0].asnumpy()


@pytest.mark.parametrize("contexts", [None, [mx.cpu(0), mx.cpu(1)]])
@pytest.mark.parametrize("length, steps", [({"epochs": 2}, 8), ({"batches": 5}, 5)])
def test_fit_equals_the_hand_written_loop(contexts, length, steps, capsys):
    fitted, by_hand = make(contexts), make()
    fitted.fit(loader(), loader(), **length)
    for rows, labels in (2 * list(loader()))[:steps]:
        with mx.autograd.record():
            loss = by_hand.loss(by_hand.net(rows), labels)
        loss.backward()
        by_hand.trainer.step(len(rows))
    np.testing.assert_allclose(weight(fitted), weight(by_hand), atol=1e-6)
    name, mean = fitted.val_metrics[1].get()
    assert mean == pytest.approx(by_hand.loss(by_hand.net(mx.nd.array(X)), mx.nd.array(Y)).mean().asscalar(), rel=1e-5)
    assert name == "validation softmaxcrossentropyloss" and "training accuracy" in capsys.readouterr().out


def test_handlers_hear_every_event_in_the_order_of_their_priority():
    heard, events = [], ["train_begin", "epoch_begin", "batch_begin", "batch_end", "epoch_end", "train_end"]

    class Ear(est.TrainBegin, est.EpochBegin, est.BatchBegin, est.BatchEnd, est.EpochEnd, est.TrainEnd):
        def __init__(self, priority):
            self.priority = priority
            for event in events:
                setattr(self, event, lambda _, event=event, **kwargs: heard.append((event, priority, *sorted(kwargs))))

    make().fit(loader(), batches=1, event_handlers=[Ear(1), Ear(-1)])
    assert [row[1] for row in heard] == [-1, 1] * 6
    assert [row[0] for row in heard[::2]] == events
    assert heard[6][2:] == ("batch", "label", "loss", "pred")


def test_periods_decide_when_to_validate_and_to_log(capsys):
    calls, estimator = [], make()
    validation = est.ValidationHandler(None, lambda **_: calls.append(estimator.trainer.optimizer.num_update), 2, 3)
    estimator.fit(loader(), epochs=2, event_handlers=[validation, est.LoggingHandler(2, estimator.train_metrics)])
    assert calls == [3, 6, 8] and capsys.readouterr().out.count("[Batch") == 4


@pytest.mark.parametrize(
    "rate, options, epochs",
    [(0, {}, 2), (0, {"patience": 2}, 3), (0.5, {}, 5), (0.5, {"min_delta": 9}, 2), (0.5, {"mode": "max"}, 2)],
)
def test_early_stopping_waits_for_an_improvement(rate, options, epochs):
    estimator = make(rate=rate)
    stopper = est.EarlyStoppingHandler(estimator.val_metrics[1], **options)
    estimator.fit(loader(), loader(), epochs=5, event_handlers=stopper)
    assert stopper.current_epoch == epochs


def test_a_resumed_run_equals_the_uninterrupted_one(tmp_path):
    whole, first, second = make(), make(), make()
    whole.fit(loader(), epochs=4)
    first.fit(loader(), epochs=2, event_handlers=est.CheckpointHandler(tmp_path, max_checkpoints=1))
    assert {path.name for path in tmp_path.glob("*.params")} == {"model-epoch1batch8.params"}
    second.fit(loader(), epochs=4, event_handlers=est.CheckpointHandler(tmp_path, resume_from_checkpoint=True))
    np.testing.assert_allclose(weight(second), weight(whole), atol=1e-6)
    assert (tmp_path / "model-epoch3batch16.states").exists() and (tmp_path / "model-symbol.json").exists()
    with pytest.raises(ValueError, match="already"):
        make().fit(loader(), epochs=4, event_handlers=est.CheckpointHandler(tmp_path, resume_from_checkpoint=True))


def test_an_unfinished_epoch_does_not_count_as_done(tmp_path):
    options = {"epoch_period": None, "batch_period": 2, "resume_from_checkpoint": True}
    make().fit(loader(), batches=2, event_handlers=est.CheckpointHandler(tmp_path, **options))
    resumed = make()
    resumed.fit(loader(), epochs=1, event_handlers=est.CheckpointHandler(tmp_path, **options))
    assert resumed.trainer.optimizer.num_update == 6


def test_no_later_run_costs_a_checkpoint(tmp_path):
    def run(rows, epochs, resume=True):
        estimator = make()
        handler = est.CheckpointHandler(
            tmp_path, monitor=estimator.train_metrics[1], save_best=True, resume_from_checkpoint=resume
        )
        estimator.fit(loader(rows), epochs=epochs, event_handlers=handler)

    run(X, 2)
    before = {path: path.read_bytes() for path in tmp_path.glob("*.params")}
    with pytest.raises(mx.MXNetError, match="another run"):
        run(X, 2, resume=False)
    with pytest.raises(mx.MXNetError, match="diverged"), pytest.warns(UserWarning, match="diverged"):
        run(X * np.nan, 3)
    run(-X, 3)
    assert len(before) == 3 and all(path.read_bytes() == data for path, data in before.items())


def test_defaults_initialize_only_what_has_no_values():
    net = gluon.nn.Dense(1, in_units=2)
    net.bias.initialize(mx.init.Constant(3))
    with pytest.warns(UserWarning, match="No trainer"):
        estimator = est.Estimator(net, gluon.loss.L2Loss(), initializer=mx.init.One())
    assert (net.bias.data().asscalar(), weight(estimator).tolist()) == (3, [[1, 1]])
    assert [metric.name for metric in estimator.train_metrics] == ["training l2loss"]


@pytest.mark.parametrize(
    "action, words",
    [
        (lambda: make(train_metrics="acc"), "EvalMetric"),
        (lambda: make(context="cpu"), "Context"),
        (lambda: make().fit(mx.io.NDArrayIter(X, Y), epochs=1), "DataLoader"),
        (lambda: make().fit(loader(), epochs=1, batches=1), "either epochs or batches"),
        (lambda: make().fit(loader(), epochs=-1), "positive"),
        (lambda: make().fit(loader(), epochs=1, event_handlers=[print]), "event handler"),
        (lambda: make().fit(loader(), None, 1, est.EarlyStoppingHandler(mx.metric.MSE())), "Nothing updates"),
        (lambda: est.EarlyStoppingHandler(mx.metric.np(np.vdot)), "which way"),
        (lambda: est.CheckpointHandler(".", save_best=True), "monitor"),
        (lambda: est.LoggingHandler("batch"), "log_interval"),
    ],
)
def test_mistakes_are_named(action, words):
    with pytest.raises(ValueError, match=words):
        action()
