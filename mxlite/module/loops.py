"""What the loops over an iterator share: checking their arguments, scoring a batch, and predicting."""

import inspect
import itertools
from collections.abc import Iterator
from typing import Any

from .. import metric as metrics
from ..base import MXNetError, as_list
from ..gradients.anomaly import Anomaly, bad_example
from ..io.batch import rewind
from .matching import described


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
    if reset:
        rewind(data)
    batches = data if num_batch is None else itertools.islice(data, max(num_batch, 0))
    for number, batch in enumerate(described(batches, data, module)):
        module.prepare(batch, sparse_row_id_fn=row_ids)
        try:
            module.forward(batch, is_train=False)
        except Anomaly as error:
            raise Anomaly(f"Batch {number}: {error}{bad_example(batch, data)}") from None
        yield number, batch
