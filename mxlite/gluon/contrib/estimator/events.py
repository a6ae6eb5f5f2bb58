"""The moments of a run at which handlers are called. A handler derives from those that it wants."""

from typing import Any


class EventHandler:
    """The base of handlers. They are called in the order of their attribute `priority`, 0 by default, lowest first."""


class TrainBegin(EventHandler):
    def train_begin(self, estimator: Any, *args: Any, **kwargs: Any) -> Any:
        """Called once, before the first epoch."""


class TrainEnd(EventHandler):
    def train_end(self, estimator: Any, *args: Any, **kwargs: Any) -> Any:
        """Called once, after the last epoch."""


class EpochBegin(EventHandler):
    def epoch_begin(self, estimator: Any, *args: Any, **kwargs: Any) -> Any:
        """Called before each pass over the data."""


class EpochEnd(EventHandler):
    def epoch_end(self, estimator: Any, *args: Any, **kwargs: Any) -> Any:
        """Called after each pass over the data. Return True to stop training."""
        return False


class BatchBegin(EventHandler):
    def batch_begin(self, estimator: Any, *args: Any, **kwargs: Any) -> Any:
        """Called with the keyword `batch`."""


class BatchEnd(EventHandler):
    def batch_end(self, estimator: Any, *args: Any, **kwargs: Any) -> Any:
        """Called with `batch`, and a list by context for `pred`, `label` and `loss`. Return True to end the epoch."""
        return False


_KINDS = {
    "train_begin": TrainBegin,
    "train_end": TrainEnd,
    "epoch_begin": EpochBegin,
    "epoch_end": EpochEnd,
    "batch_begin": BatchBegin,
    "batch_end": BatchEnd,
}


def announce(event: str, handlers: list[EventHandler], estimator: Any, **details: Any) -> bool:
    """Call every handler of an event, and return whether any asks to stop."""
    answers = [getattr(each, event)(estimator, **details) for each in handlers if isinstance(each, _KINDS[event])]
    return any(answers)
