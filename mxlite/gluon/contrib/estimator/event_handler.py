"""The handlers that count, update, score, log and stop."""

import math
import time
from collections.abc import Callable
from typing import Any

from ....base import as_list, is_whole
from ....metric import EvalMetric, Loss
from .checkpoints import CheckpointHandler
from .events import BatchBegin, BatchEnd, EpochBegin, EpochEnd, EventHandler, TrainBegin, TrainEnd
from .utils import _check_metrics, direction, fresh_score, scores

__all__ = [
    "BatchBegin",
    "BatchEnd",
    "CheckpointHandler",
    "EarlyStoppingHandler",
    "EpochBegin",
    "EpochEnd",
    "GradientUpdateHandler",
    "LoggingHandler",
    "MetricHandler",
    "StoppingHandler",
    "TrainBegin",
    "TrainEnd",
    "ValidationHandler",
]


def _check_event_handlers(handlers: Any) -> list[EventHandler]:
    """Return None, a handler or several as a new list."""
    found = [] if handlers is None else as_list(handlers)
    for handler in found:
        if not isinstance(handler, EventHandler):
            raise ValueError(
                f"An event handler derives from TrainBegin, BatchEnd or the like, and {handler!r} does not."
            )
    return found


class StoppingHandler(TrainBegin, BatchEnd, EpochEnd):
    """Stops after so many epochs or batches: by default, as many as `fit` was asked for."""

    def __init__(self, max_epoch: int | None = None, max_batch: int | None = None) -> None:
        self._limits = self.max_epoch, self.max_batch = max_epoch, max_batch
        self.current_epoch, self.current_batch, self.stop_training = 0, 0, False

    def train_begin(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        self.max_epoch, self.max_batch = (
            self._limits if any(self._limits) else (estimator.max_epoch, estimator.max_batch)
        )
        self.current_epoch, self.current_batch, self.stop_training = 0, 0, False

    def batch_end(self, estimator: Any, *args: Any, **kwargs: Any) -> bool:
        self.current_batch += 1
        self.stop_training |= self.current_batch == self.max_batch
        return self.stop_training

    def epoch_end(self, estimator: Any, *args: Any, **kwargs: Any) -> bool:
        self.current_epoch += 1
        self.stop_training |= self.current_epoch == self.max_epoch
        return self.stop_training


class GradientUpdateHandler(BatchEnd):
    """Has the trainer step after each batch, dividing by its number of losses."""

    def __init__(self, priority: float = -2000) -> None:
        self.priority = priority

    def batch_end(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        losses = as_list(kwargs["loss"])
        rows = sum(loss.shape[0] if loss.shape else 1 for loss in losses)
        estimator.trainer.step(rows, ignore_stale_grad=len(losses) < len(estimator.context))


class MetricHandler(EpochBegin, BatchEnd):
    """Resets metrics before each epoch, and gives them each batch. A `mx.metric.Loss` gets the losses."""

    def __init__(self, metrics: Any, priority: float = -1000) -> None:
        self.metrics, self.priority = _check_metrics(metrics), priority

    def epoch_begin(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        for metric in self.metrics:
            metric.reset()

    def batch_end(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        for metric in self.metrics:
            metric.update(kwargs["label"], kwargs["loss" if isinstance(metric, Loss) else "pred"])


class ValidationHandler(TrainBegin, BatchEnd, EpochEnd):
    """Calls `eval_fn`, usually `estimator.evaluate`, every `epoch_period` epochs and every `batch_period` batches."""

    def __init__(
        self,
        val_data: Any,
        eval_fn: Callable[..., Any],
        epoch_period: int | None = 1,
        batch_period: int | None = None,
        priority: float = -1000,
        event_handlers: Any = None,
    ) -> None:
        self.val_data, self.eval_fn, self.event_handlers = val_data, eval_fn, event_handlers
        self.epoch_period, self.batch_period, self.priority = epoch_period, batch_period, priority
        self.current_epoch = self.current_batch = 0

    def train_begin(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        self.current_epoch = self.current_batch = 0

    def batch_end(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        self.current_batch += 1
        self._validate_if_due(estimator, self.current_batch, self.batch_period)

    def epoch_end(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        self.current_epoch += 1
        self._validate_if_due(estimator, self.current_epoch, self.epoch_period)

    def _validate_if_due(self, estimator: Any, count: int, period: int | None) -> None:
        if period and count % period == 0:
            self.eval_fn(val_data=self.val_data, batch_axis=estimator.batch_axis, event_handlers=self.event_handlers)


class LoggingHandler(TrainBegin, TrainEnd, EpochBegin, EpochEnd, BatchBegin, BatchEnd):
    """Writes times and scores to the estimator's `logger`: after each epoch, and every `log_interval` batches."""

    def __init__(self, log_interval: int | str = "epoch", metrics: Any = None, priority: float = math.inf) -> None:
        if log_interval != "epoch" and not (is_whole(log_interval) and int(log_interval) > 0):
            raise ValueError(f"log_interval must be 'epoch' or a number of batches, not {log_interval!r}.")
        self.log_interval, self.metrics, self.priority = log_interval, _check_metrics(metrics), priority
        self.current_epoch = self.batch_index = self.processed_samples = 0
        self.train_start = self.epoch_start = self.batch_start = self.log_interval_time = 0.0

    def train_begin(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        self.current_epoch, self.train_start = 0, time.time()
        trainer = estimator.trainer
        length = f"{estimator.max_epoch} epochs" if estimator.max_epoch else f"{estimator.max_batch} batches"
        name = type(trainer.optimizer).__name__
        estimator.logger.info("Training for %s with %s, at a learning rate of %g", length, name, trainer.learning_rate)

    def train_end(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        seconds = time.time() - self.train_start
        estimator.logger.info("Trained %d epochs in %.1f s. %s", self.current_epoch, seconds, scores(self.metrics))

    def epoch_begin(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        self.batch_index, self.processed_samples, self.log_interval_time, self.epoch_start = 0, 0, 0.0, time.time()

    def epoch_end(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        seconds = time.time() - self.epoch_start
        estimator.logger.info("[Epoch %d] Finished in %.3fs, %s", self.current_epoch, seconds, scores(self.metrics))
        self.current_epoch += 1

    def batch_begin(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        self.batch_start = time.time()

    def batch_end(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        if self.log_interval != "epoch":
            self.processed_samples += sum(loss.shape[0] if loss.shape else 1 for loss in as_list(kwargs["loss"]))
            self.log_interval_time += time.time() - self.batch_start
            if self.batch_index % int(self.log_interval) == 0:
                place = f"[Epoch {self.current_epoch}][Batch {self.batch_index}][Samples {self.processed_samples}]"
                estimator.logger.info("%s %.3fs, %s", place, self.log_interval_time, scores(self.metrics))
                self.log_interval_time = 0.0
        self.batch_index += 1


class EarlyStoppingHandler(TrainBegin, EpochEnd, TrainEnd):
    """Stops once `monitor` has for `patience` epochs not beaten its best, or `baseline`, by more than `min_delta`.

    `mode` says whether the "min" or the "max" is best. With "auto", the metric knows.
    """

    def __init__(
        self,
        monitor: EvalMetric,
        min_delta: float = 0,
        patience: int = 0,
        mode: str = "auto",
        baseline: float | None = None,
    ) -> None:
        self._sign = direction(monitor, mode)
        self.monitor, self.min_delta, self.patience, self.baseline = monitor, min_delta, patience, baseline
        self.train_begin(None)

    def train_begin(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        self.best = -self._sign * math.inf if self.baseline is None else self.baseline
        self.wait, self.current_epoch, self.stopped_epoch, self.stop_training = 0, 0, 0, False

    def epoch_end(self, estimator: Any, *args: Any, **kwargs: Any) -> bool:
        score = fresh_score(self.monitor)
        if score is not None and self._sign * (score - self.best) > self.min_delta:
            self.best, self.wait = score, 0
        elif score is not None:
            self.wait += 1
            if self.wait >= self.patience:
                self.stopped_epoch, self.stop_training = self.current_epoch, True
        self.current_epoch += 1
        return self.stop_training

    def train_end(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        if self.stop_training:
            estimator.logger.info(
                "[Epoch %d] Stopped, since %s no longer improves", self.stopped_epoch, self.monitor.name
            )
