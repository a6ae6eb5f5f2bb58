"""What the callbacks log and save."""

import logging
from types import SimpleNamespace

import pytest

import mxlite as mx


def logged(callback, caplog, numbers=(0, 1, 2, 3, 4), with_metric=True):
    """Run batches whose error is their number."""
    metric = mx.metric.MAE()
    with caplog.at_level(logging.INFO):
        for number in numbers:
            metric.update([mx.nd.array([0])], [mx.nd.array([number])])
            callback(SimpleNamespace(epoch=7, nbatch=number, eval_metric=metric if with_metric else None))
    return caplog.messages


@pytest.mark.parametrize(("auto_reset", "window", "score"), [(True, "2-4", 3.5), (False, "0-4", 2)])
def test_speedometer_logs_speed_and_scores(auto_reset, window, score, caplog, monkeypatch):
    ticks = iter(range(100))
    monkeypatch.setattr(mx.callback.reporting, "time", SimpleNamespace(time=lambda: next(ticks)))
    assert logged(mx.callback.Speedometer(10, 2, auto_reset), caplog) == [
        "Epoch[7] Batch [0-2]\tSpeed: 20.00 samples/sec\tmae=1.000000",
        f"Epoch[7] Batch [{window}]\tSpeed: 20.00 samples/sec\tmae={score:f}",
    ]


def test_speedometer_starts_its_clock_again_each_epoch(caplog):
    lines = logged(mx.callback.Speedometer(10, 2), caplog, (0, 1, 2, 0, 1, 2), with_metric=False)
    assert [line.split("\t")[0] for line in lines] == ["Iter[7] Batch [2]"] * 2


@pytest.mark.parametrize(
    ("make", "last"),
    [
        (lambda: mx.callback.log_train_metric(2, auto_reset=True), "Iter[7] Batch[4] Train-mae=3.500000"),
        (lambda: mx.callback.ProgressBar(5, 10), "[========--] 80%\r"),
        (lambda: mx.callback.LogValidationMetricsCallback(), "Epoch[7] Validation-mae=2.000000"),
    ],
)
def test_log_lines_have_mxnets_form(make, last, caplog):
    assert logged(make(), caplog)[-1] == last


def test_checkpoints_are_saved_every_period(tmp_path):
    saved = []
    module = SimpleNamespace(save_checkpoint=lambda *args: saved.append(args))
    for callback in (
        mx.callback.do_checkpoint(tmp_path / "net", 2),
        mx.callback.module_checkpoint(module, "m", 2, True),
    ):
        for epoch in range(5):
            callback(epoch, mx.sym.var("w") + 1, {"w": mx.nd.array([epoch])}, {})
    assert sorted(path.name for path in tmp_path.iterdir()) == ["net-0002.params", "net-0004.params", "net-symbol.json"]
    assert mx.model.load_checkpoint(tmp_path / "net", 4)[1]["w"].asscalar() == 3
    assert saved == [("m", 2, True), ("m", 4, True)]
