"""The loops over an iterator: training, scoring and predicting."""

import contextlib
import inspect
import itertools
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from .. import engine
from .. import metric as metrics
from ..base import MXNetError, as_list
from ..callback import BatchEndParam
from .accumulate import Accumulator
from .checks import check_order
from .progress import count_batches, progress_bar
from .resume import Checkpoints


def as_metric(metric: Any) -> Any:
    """Return a metric object as it is, and create one from a name, a function or a list."""
    return metric if hasattr(metric, "update_dict") else metrics.create(metric)


def as_callbacks(callbacks: Any) -> list[Any]:
    """Return None, one callback or several as a list."""
    found = [] if callbacks is None else as_list(callbacks)
    for callback in found:
        if not callable(callback):
            raise MXNetError(f"A callback must be a function, not {callback!r}.")
    return found


def check_callbacks(callbacks: Any, argument: str, *parameters: str) -> None:
    """Refuse a callback of the wrong kind now, and not after an epoch's work."""
    for callback in as_callbacks(callbacks):
        try:
            signature = inspect.signature(callback, follow_wrapped=False)
        except (TypeError, ValueError):
            continue  # some built-ins do not say what they take
        try:
            signature.bind(*parameters)
        except TypeError:
            name = getattr(callback, "__qualname__", type(callback).__name__)
            raise TypeError(
                f"{argument} is called with ({', '.join(parameters)}), but {name} takes "
                f"({', '.join(signature.parameters)}). Is it meant for another of fit's callback arguments?"
            ) from None


def check_iterator(iterator: Any, argument: str, *needs: str) -> None:
    """Refuse what is not an iterator over batches with the attributes that are needed."""
    if not all(hasattr(iterator, name) for name in ("__iter__", *needs)) or hasattr(iterator, "shape"):
        raise ValueError(
            f"{argument} must be a DataIter{' with ' + ' and '.join(needs) if needs else ''}, not "
            f"{type(iterator).__name__}. For arrays, use mx.io.NDArrayIter(data, label, batch_size), and for a "
            "DataLoader, mx.contrib.io.DataLoaderIter(loader)."
        )


def update_metric(module: Any, metric: Any, batch: Any) -> None:
    """Update a metric with the labels of a batch, or of a list with one batch for each device."""
    if isinstance(batch, list):
        module.update_metric(metric, [part.label for part in batch], pre_sliced=True)
    else:
        module.update_metric(metric, batch.label)


def inference(module: Any, data: Any, num_batch: int | None, reset: bool, row_ids: Any) -> Iterator[tuple[int, Any]]:
    """Run the module forward on each batch, and yield the batch with its number."""
    check_iterator(data, "eval_data", *["reset"] * reset)
    check_order(module, data, module._once)
    if reset:
        data.reset()
    for number, batch in enumerate(data if num_batch is None else itertools.islice(data, max(num_batch, 0))):
        module.prepare(batch, sparse_row_id_fn=row_ids)
        module.forward(batch, is_train=False)
        yield number, batch


@dataclass
class Training:
    """One call of `fit`, on a module that is ready. `scope` is what callbacks see as `locals`."""

    module: Any
    scope: dict[str, Any]
    accumulator: Accumulator | None
    checkpoints: Checkpoints | None
    progress: bool

    def run(self) -> None:
        """Train, evaluate and save, epoch by epoch."""
        # A resumed run must round as the whole one would have, although its process has run nothing yet.
        with engine.repeatable() if self.checkpoints else contextlib.nullcontext():
            self._run()

    def _run(self) -> None:
        module, scope = self.module, self.scope
        data, begin, end = scope["train_data"], scope["begin_epoch"], scope["num_epoch"]
        check_order(module, data, module._once)
        if self.checkpoints:
            begin = self.checkpoints.restore(begin, end)
        length = count_batches(data) if self.progress else None
        for epoch in range(begin, end):
            scope.update(epoch=epoch, tic=time.time())
            scope["eval_metric"].reset()
            bar = progress_bar(f"Epoch[{epoch}]", length, scope["eval_metric"])
            with bar if self.progress else contextlib.nullcontext() as advance:
                length, results = self._train(epoch, advance)
            self._finish(epoch, results)
            if self.checkpoints:
                self.checkpoints.save(epoch + 1)
            data.reset()

    def _first_batch(self) -> tuple[Iterator[Any], Any]:
        data = self.scope["train_data"]
        # An interrupted run, or the user's own loop, may have left the iterator at its end.
        for _ in range(2):
            batches = iter(data)
            if (batch := next(batches, None)) is not None:
                return batches, batch
            data.reset()
        raise MXNetError("train_data gives no batches, even after reset(). Is the batch size larger than the data?")

    def _train(self, epoch: int, advance: Any) -> tuple[int, list[tuple[str, float]]]:
        """Make one pass over the data, and return the number of batches and the metric's values."""
        module, scope, accumulator = self.module, self.scope, self.accumulator
        metric, monitor, callbacks = scope["eval_metric"], scope["monitor"], as_callbacks(scope["batch_end_callback"])
        (batches, batch), number, results = self._first_batch(), 0, []
        while batch is not None:
            if monitor is not None:
                monitor.tic()
            if accumulator:
                accumulator.before_batch()
            module.forward_backward(batch)
            if not accumulator:
                module.update()
            # The metric comes before the next batch, which may reuse this one's arrays.
            update_metric(module, metric, batch)
            following = next(batches, None)
            if accumulator and accumulator.add(last=following is None):
                module.update()
            if following is None:
                # Read before the callbacks, one of which may reset it.
                results = metric.get_global_name_value()
            else:
                module.prepare(following, sparse_row_id_fn=scope["sparse_row_id_fn"])
            if monitor is not None:
                monitor.toc_print()
            if advance:
                advance()
            if callbacks:
                scope.update(nbatch=number, data_iter=batches, data_batch=batch, next_data_batch=following)
                scope["end_of_batch"] = following is None
                for callback in callbacks:
                    callback(BatchEndParam(epoch, number, metric, scope))
            batch, number = following, number + 1
        return number, results

    def _finish(self, epoch: int, results: list[tuple[str, float]]) -> None:
        module, scope = self.module, self.scope
        for name, value in results:
            module.logger.info("Epoch[%d] Train-%s=%f", epoch, name, value)
        module.logger.info("Epoch[%d] Time cost=%.3f", epoch, time.time() - scope["tic"])
        module._end_epoch()
        # Writing the means back brings the devices' moving statistics together.
        arg_params, aux_params = module.get_params()
        module.set_params(arg_params, aux_params)
        scope.update(arg_params=arg_params, aux_params=aux_params)
        for callback in as_callbacks(scope["epoch_end_callback"]):
            callback(epoch, module.symbol, arg_params, aux_params)
        if scope["eval_data"] is not None:
            for name, value in module.score(
                scope["eval_data"],
                scope["validation_metric"],
                score_end_callback=scope["eval_end_callback"],
                batch_end_callback=scope["eval_batch_end_callback"],
                epoch=epoch,
            ):
                module.logger.info("Epoch[%d] Validation-%s=%f", epoch, name, value)
