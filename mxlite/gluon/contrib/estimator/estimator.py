"""The loop itself."""

import copy
import logging
import sys
from collections.abc import Callable, Sequence
from typing import Any

from .... import metric
from ....base import MXNetError, as_list, is_whole, warn
from ....context import Context, cpu, gpu, num_gpus
from ...data import DataLoader
from ...loss import Loss, SoftmaxCrossEntropyLoss
from ...trainer import Trainer
from .batch_processor import BatchProcessor, Outcome
from .event_handler import (
    GradientUpdateHandler,
    LoggingHandler,
    MetricHandler,
    StoppingHandler,
    ValidationHandler,
    _check_event_handlers,
)
from .events import EventHandler, announce
from .utils import _check_metrics

_DEFAULT_RATE = 0.001


def _expect(name: str, value: Any, kind: type) -> Any:
    if not isinstance(value, kind):
        raise ValueError(f"{name} must be a {kind.__name__}, not a {type(value).__name__}.")
    return value


class Estimator:
    """Trains `net` on `loss`. Updating, scoring, validating, logging and stopping are the work of handlers.

    Without metrics it reports the loss, and a classifier's accuracy. `val_metrics` default to copies of
    `train_metrics`, and the names of both get a prefix. `initializer` is for the parameters that have no values yet.
    `context` defaults to where the network is, or to the first GPU if there is one.
    """

    def __init__(
        self,
        net: Any,
        loss: Loss,
        train_metrics: Any = None,
        val_metrics: Any = None,
        initializer: Any = None,
        trainer: Trainer | None = None,
        context: Any = None,
        val_net: Any = None,
        val_loss: Loss | None = None,
        batch_processor: BatchProcessor | None = None,
    ) -> None:
        self.net, self.val_net = net, net if val_net is None else val_net
        self.loss, self.val_loss = _expect("loss", loss, Loss), _expect("val_loss", val_loss or loss, Loss)
        self.batch_processor = _expect("batch_processor", batch_processor or BatchProcessor(), BatchProcessor)
        self._train_metrics = _check_metrics(train_metrics) or self._default_metrics()
        self._val_metrics = _check_metrics(val_metrics) or copy.deepcopy(self._train_metrics)
        # One object in both lists would have its training score replaced by each validation.
        self._val_metrics = [copy.deepcopy(m) if m in self._train_metrics else m for m in self._val_metrics]
        for prefix, metrics in (("training ", self._train_metrics), ("validation ", self._val_metrics)):
            for each in metrics:
                each.name = prefix + each.name.removeprefix("training ").removeprefix("validation ")
        self.logger = logging.Logger("Estimator", logging.INFO)
        self.logger.addHandler(logging.StreamHandler(sys.stdout))
        self.context = self._check_context(context)
        self._initialize(initializer)
        if trainer is None:
            warn(f"No trainer specified: the estimator uses SGD with a learning rate of {_DEFAULT_RATE}.")
            trainer = Trainer(net.collect_params(), "sgd", {"learning_rate": _DEFAULT_RATE})
        self.trainer = _expect("trainer", trainer, Trainer)
        self.max_epoch: int | None = None
        self.max_batch: int | None = None
        self.batch_axis = 0

    @property
    def train_metrics(self) -> list[metric.EvalMetric]:
        """The metrics of the current epoch's training batches."""
        return self._train_metrics

    @property
    def val_metrics(self) -> list[metric.EvalMetric]:
        """The metrics of the latest `evaluate`."""
        return self._val_metrics

    def _default_metrics(self) -> list[metric.EvalMetric]:
        mean_loss = metric.Loss(self.loss.name.rstrip("0123456789"))
        is_classifier = isinstance(self.loss, SoftmaxCrossEntropyLoss) and self.loss._sparse_label
        return [metric.Accuracy(self.loss._axis), mean_loss] if is_classifier else [mean_loss]

    def _check_context(self, context: Any) -> list[Context]:
        if context:
            return [_expect("context", each, Context) for each in as_list(context)]
        placed = [param for param in self.net.collect_params().values() if param._data or param._deferred_init]
        return placed[0].list_ctx() if placed else [gpu() if num_gpus() else cpu()]

    def _initialize(self, initializer: Any) -> None:
        params = self.net.collect_params()
        params._params = {name: each for name, each in params.items() if not (each._data or each._deferred_init)}
        if initializer is not None and not len(params):
            warn("Network already fully initialized, so it keeps its values: use net.initialize(force_reinit=True).")
        params.initialize(initializer, self.context)

    def fit(
        self,
        train_data: DataLoader,
        val_data: DataLoader | None = None,
        epochs: int | None = None,
        event_handlers: Any = None,
        batches: int | None = None,
        batch_axis: int = 0,
    ) -> None:
        """Train for a number of `epochs` or of `batches`. A given handler replaces the default one of its class."""
        _expect("train_data", train_data, DataLoader)
        if bool(epochs) == bool(batches) or not (is_whole(epochs or batches) and (epochs or batches or 0) > 0):
            raise ValueError(
                f"fit needs a positive number of either epochs or batches, but got {epochs} and {batches}."
            )
        self.max_epoch, self.max_batch, self.batch_axis = epochs, batches, batch_axis
        defaults = [
            GradientUpdateHandler(),
            MetricHandler(self.train_metrics),
            LoggingHandler(metrics=self.train_metrics),
        ]
        if val_data is not None:
            defaults.append(ValidationHandler(_expect("val_data", val_data, DataLoader), self.evaluate))
        # Last of its priority, so that it sees what is left to do after a handler has resumed a run.
        handlers = self._ordered([*_check_event_handlers(event_handlers), StoppingHandler()], defaults)
        announce("train_begin", handlers, self)
        while not self._run_epoch(train_data, handlers, self.batch_processor.fit_batch, batch_axis):
            pass
        announce("train_end", handlers, self)

    def evaluate(self, val_data: DataLoader, batch_axis: int = 0, event_handlers: Any = None) -> None:
        """Score `val_net` on all of `val_data`, in `val_metrics`."""
        _expect("val_data", val_data, DataLoader)
        for each in self.val_metrics:
            each.reset()
        defaults = [MetricHandler(self.val_metrics), LoggingHandler(metrics=self.val_metrics)]
        handlers = self._ordered(_check_event_handlers(event_handlers), defaults)
        self._run_epoch(val_data, handlers, self.batch_processor.evaluate_batch, batch_axis)

    def _ordered(self, given: list[EventHandler], defaults: Sequence[EventHandler]) -> list[EventHandler]:
        """Return the handlers in the order of their calls, with the defaults that no given one replaces."""
        handlers = given + [each for each in defaults if not any(isinstance(own, type(each)) for own in given)]
        # A subclass or a handler of the user's own may update any metric.
        if all(type(each).__module__.startswith(__package__) for each in handlers):
            updated = [*self.train_metrics, *self.val_metrics]
            updated += [each for own in handlers if isinstance(own, MetricHandler) for each in own.metrics]
            for handler in given:
                for watched in [*getattr(handler, "metrics", ()), getattr(handler, "monitor", None)]:
                    if watched is not None and watched not in updated:
                        raise ValueError(
                            f"Nothing updates the metric {watched.name!r} of the {type(handler).__name__}: give it one "
                            "of the estimator's train_metrics or val_metrics."
                        )
        return sorted(handlers, key=lambda handler: getattr(handler, "priority", 0))

    def _run_epoch(self, data: DataLoader, handlers: list[Any], process: Callable[..., Outcome], axis: int) -> bool:
        """Make one pass over the data, and return whether a handler asks to stop."""
        announce("epoch_begin", handlers, self)
        loss = None
        for batch in data:
            announce("batch_begin", handlers, self, batch=batch)
            _, label, pred, loss = process(self, batch, axis)
            if announce("batch_end", handlers, self, batch=batch, pred=pred, label=label, loss=loss):
                break
        if loss is None:
            raise MXNetError("The DataLoader gives no batches. Is the data set smaller than a batch that it discards?")
        return announce("epoch_end", handlers, self)
