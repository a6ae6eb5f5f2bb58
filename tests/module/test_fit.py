import logging
import sys

import pytest
from small_networks import (
    MOMENTUM,
    NET,
    START,
    TWO_DEVICES,
    Pieces,
    X,
    assert_close,
    batches,
    bound,
    by_hand,
    fitted,
    scores,
    weights,
)

import mxlite as mx
from mxlite import engine


def test_fit_follows_momentum_worked_out_by_hand():
    expected, velocity = dict(START), dict.fromkeys(START, 0)
    for first in (0, 8, 16) * 2:
        grads = by_hand(first, first + 8, expected)[1]
        for name in START:
            velocity[name] = 0.9 * velocity[name] - 0.1 / 8 * grads[name]
            expected[name] = expected[name] + velocity[name]
    assert_close(weights(fitted(num_epoch=2)), expected)


def test_fit_logs_and_calls_back_in_mxnets_order(caplog):
    seen = []
    with caplog.at_level(logging.INFO):
        fitted(
            eval_data=Pieces(8),
            batch_end_callback=lambda info: seen.append((info.nbatch, info.locals["end_of_batch"])),
            epoch_end_callback=lambda epoch, *_: seen.append("epoch"),
            eval_batch_end_callback=lambda info: seen.append("scored"),
            eval_end_callback=lambda info: seen.append(info.nbatch),
        )
    assert seen == [(0, False), (1, False), (2, True), "epoch", "scored", 1]
    logged = [message.split("=")[0] for message in caplog.messages]
    assert logged == ["Epoch[0] Train-accuracy", "Epoch[0] Time cost", "Epoch[0] Validation-accuracy"]


def test_a_debug_log_is_not_filled_with_jaxs_records(caplog):
    with caplog.at_level(logging.DEBUG):
        assert mx.nd.ones((2, 131)).sin().sum().asscalar() > 0
    assert [record.name for record in caplog.records if record.name.startswith("jax")] == []


@engine.compiling("always")
def test_fit_compiles_the_training_step_at_most_twice():
    # A width that no other test uses, so that nothing is compiled already.
    hidden = mx.sym.BatchNorm(mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=13))
    module = mx.mod.Module(mx.sym.SoftmaxOutput(mx.sym.FullyConnected(hidden, num_hidden=3), name="softmax"))
    before = engine.compiles.count
    module.fit(
        Pieces(7, 7, 7, 3),
        eval_data=Pieces(7, 3),
        eval_metric=["acc", "ce"],
        optimizer="adam",
        optimizer_params={"lr_scheduler": mx.lr_scheduler.FactorScheduler(2, 0.9)},
        batch_end_callback=mx.callback.Speedometer(7, 3),
        num_epoch=5,
    )
    steps = [entry for entry in engine.compiles.since(before) if "backward" in str(entry)]
    assert 1 <= len(steps) <= 2


LOSSES = {
    "summed": NET,
    "normalized": mx.sym.SoftmaxOutput(scores(), normalization="batch", name="softmax"),
    "mean": mx.sym.MakeLoss(mx.sym.mean(-mx.sym.pick(mx.sym.log_softmax(scores()), mx.sym.var("softmax_label")))),
}


@pytest.mark.parametrize(
    ("loss", "options"),
    [
        ("summed", {}),
        ("summed", {"context": TWO_DEVICES}),
        ("summed", {"optimizer_params": {**MOMENTUM, "rescale_grad": 0.2, "clip_gradient": 0.1, "wd": 0.1}}),
        ("normalized", {"optimizer_params": {**MOMENTUM, "rescale_grad": 1}}),
        ("mean", {"eval_metric": "loss"}),
    ],
)
def test_accumulating_equals_larger_batches_with_a_short_last_group(loss, options):
    small = fitted(Pieces(4, 4, 4, 4, 4), LOSSES[loss], num_epoch=2, accumulate=2, **options)
    large = fitted(Pieces(8, 8, 4), LOSSES[loss], num_epoch=2, **options)
    assert small._optimizer.num_update == 6
    assert_close(weights(small), weights(large))


def test_an_averaged_loss_weighs_a_short_batch_by_its_rows():
    small = fitted(Pieces(8, 4), LOSSES["normalized"], accumulate=2, optimizer_params={"learning_rate": 16})
    grads = by_hand(0, 12)[1]
    assert_close(weights(small), {name: value - grads[name] / 12 for name, value in START.items()})


@pytest.mark.filterwarnings("ignore:The parameters are already")
@pytest.mark.parametrize("grad_req", ["write", "add"])
def test_accumulating_works_on_a_module_that_is_bound_already(grad_req):
    module = bound(4, grad_req=grad_req)
    module.fit(batches(4), num_epoch=1, accumulate=2, optimizer_params=MOMENTUM)
    assert_close(weights(module), weights(fitted()))


def test_an_exhausted_iterator_is_reset():
    data = batches()
    list(data)
    assert_close(weights(fitted(data)), weights(fitted()))


def test_an_iterators_exception_reaches_the_caller():
    class Failing(Pieces):
        def next(self):
            raise OSError("row 9 is unreadable")

    with pytest.raises(OSError, match="row 9"):
        fitted(Failing(8))


@pytest.mark.parametrize(
    ("progress", "terminal", "shown"),
    [(None, False, False), (None, True, True), (True, False, True), (False, True, False)],
)
def test_the_bar_shows_on_a_terminal_or_when_asked(progress, terminal, shown, capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    fitted(progress=progress)
    text = capsys.readouterr().err
    assert ("3/3" in text and "accuracy=" in text) if shown else text == ""


def test_score_and_predict_drop_the_same_rows():
    module, data = bound(), mx.io.NDArrayIter(X[:12], X[:12, 0] * 0, 8)
    metric = mx.metric.Accuracy()
    module.score(data, metric)
    assert (metric.num_inst, len(module.predict(data)), len(module.predict(data, num_batch=1))) == (12, 12, 8)
