"""Sending a metric to TensorBoard from a callback. `fit(log_dir=)` logs a whole run without one."""

import weakref
from typing import Any

from ..base import PathLike
from ..formats.events import EventLog


class LogMetricsCallback:
    """A batch or validation callback that writes the metric's values, as `PREFIX-NAME`, with the epoch as the step."""

    def __init__(self, logging_dir: PathLike, prefix: str | None = None) -> None:
        self.prefix = prefix
        self._log = EventLog(logging_dir)
        weakref.finalize(self, self._log.close)

    def __call__(self, param: Any) -> None:
        if param.eval_metric is not None:
            start = "" if self.prefix is None else f"{self.prefix}-"
            self._log.add({f"{start}{name}": value for name, value in param.eval_metric.get_name_value()}, param.epoch)
