"""Callbacks that log how training goes, and what they are called with."""

import logging
import math
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from ..base import MXNetError


class BatchEndParam(NamedTuple):
    """What a callback receives after a batch. `locals` holds the variables of the loop that calls it."""

    epoch: int
    nbatch: int
    eval_metric: Any
    locals: Any


def log_train_metric(period: int, auto_reset: bool = False) -> Callable[[Any], None]:
    """Return a `batch_end_callback` that logs the metric every `period` batches; `auto_reset` starts a new window."""

    def log(param: Any) -> None:
        if param.eval_metric is None or param.nbatch % period:
            return
        for name, value in param.eval_metric.get_name_value():
            logging.info("Iter[%d] Batch[%d] Train-%s=%f", param.epoch, param.nbatch, name, value)
        if auto_reset:
            param.eval_metric.reset_local()

    return log


class Speedometer:
    """A `batch_end_callback` that logs samples a second and the metric, every `frequent` batches.

    With `auto_reset` each line scores only the batches since the one before.
    """

    def __init__(self, batch_size: int, frequent: int = 50, auto_reset: bool = True) -> None:
        if frequent < 1:
            raise MXNetError(f"Speedometer's frequent is a number of batches, at least 1, not {frequent}.")
        self.batch_size = batch_size
        self.frequent = frequent
        self.auto_reset = auto_reset
        self.init = False
        self.tic = 0.0
        self.last_count = 0

    def __call__(self, param: Any) -> None:
        count, metric = param.nbatch, param.eval_metric
        starting = not self.init or count < self.last_count
        self.init, self.last_count = True, count
        if starting:
            self.tic = time.time()
        elif count % self.frequent == 0:
            # Reading the metric waits for the pending steps, whose time belongs to this window.
            scores = None if metric is None else metric.get_name_value()
            elapsed = time.time() - self.tic
            speed = self.frequent * self.batch_size / elapsed if elapsed > 0 else math.inf
            if scores is None:
                logging.info("Iter[%d] Batch [%d]\tSpeed: %.2f samples/sec", param.epoch, count, speed)
            else:
                first = count - self.frequent if self.auto_reset else 0
                text = "".join(f"\t{name}={float(value):f}" for name, value in scores)
                logging.info(
                    "Epoch[%d] Batch [%d-%d]\tSpeed: %.2f samples/sec%s", param.epoch, first, count, speed, text
                )
                if self.auto_reset:
                    metric.reset_local()
            self.tic = time.time()


class ProgressBar:
    """A `batch_end_callback` that logs a bar, `length` characters wide, of the way through `total` batches."""

    def __init__(self, total: int, length: int = 80) -> None:
        self.total = total
        self.bar_len = length

    def __call__(self, param: Any) -> None:
        bar = "=" * round(self.bar_len * param.nbatch / self.total)
        logging.info("[%s] %d%%\r", bar.ljust(self.bar_len, "-"), math.ceil(100 * param.nbatch / self.total))


class LogValidationMetricsCallback:
    """An `eval_end_callback` that logs the validation scores."""

    def __call__(self, param: Any) -> None:
        if param.eval_metric is not None:
            for name, value in param.eval_metric.get_name_value():
                logging.info("Epoch[%d] Validation-%s=%f", param.epoch, name, value)
