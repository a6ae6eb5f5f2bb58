"""Checking the metrics that an estimator and its handlers are given."""

import math
from typing import Any

from ....base import as_list
from ....metric import CompositeEvalMetric, EvalMetric
from ...arguments import one_of


def _check_metrics(metrics: Any) -> list[EvalMetric]:
    """Return None, a metric, a composite or a list of these as a list of single metrics."""
    found = []
    for metric in [] if metrics is None else as_list(metrics):
        if not isinstance(metric, EvalMetric):
            raise ValueError(f"Expected an EvalMetric such as mx.metric.Accuracy(), or a list of them, not {metric!r}.")
        found += _check_metrics(metric.metrics) if isinstance(metric, CompositeEvalMetric) else [metric]
    return found


def scores(metrics: list[EvalMetric]) -> str:
    """Return the metrics' names and scores, for the log."""
    return ", ".join(f"{name}: {value:.4f}" for metric in metrics for name, value in metric.get_name_value())


def direction(monitor: Any, mode: str) -> int:
    """Return 1 if a higher score of this metric is better under `mode`, and -1 if a lower one is."""
    if not isinstance(monitor, EvalMetric) or isinstance(monitor, CompositeEvalMetric):
        raise ValueError(f"monitor must be one of the estimator's train_metrics or val_metrics, not {monitor!r}.")
    if one_of("mode", mode, ("auto", "min", "max")) != "auto":
        return 1 if mode == "max" else -1
    higher = monitor.higher_is_better
    if higher is None:
        words = {"acc": True, "f1": True, "loss": False, "err": False}
        higher = next((verdict for word, verdict in words.items() if word in monitor.name.lower()), None)
    if higher is None:
        raise ValueError(f"It is not known which way {monitor.name!r} improves: pass mode='min' or mode='max'.")
    return 1 if higher else -1


def fresh_score(monitor: EvalMetric) -> float | None:
    """Return a metric's score, or None if it has seen nothing yet, as before the first validation."""
    score = float(monitor.get()[1])
    return None if math.isnan(score) and not getattr(monitor, "num_inst", 0) else score
