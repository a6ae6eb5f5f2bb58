"""What an estimator does with one batch."""

from typing import Any

from .... import autograd
from ...utils import split_and_load

# The data, labels, predictions and losses, each as a list by context.
Outcome = tuple[list[Any], list[Any], list[Any], list[Any]]


class BatchProcessor:
    """Runs batches of (data, label). Subclass it for other batches, or for networks with several inputs or outputs."""

    def _get_data_and_label(self, batch: Any, ctx: Any, batch_axis: int = 0) -> tuple[list[Any], list[Any]]:
        # The last batch may have fewer rows than there are contexts.
        contexts = ctx[: batch[0].shape[batch_axis]]
        data, label = (split_and_load(array, contexts, batch_axis, even_split=False) for array in batch[:2])
        return data, label

    def evaluate_batch(self, estimator: Any, val_batch: Any, batch_axis: int = 0) -> Outcome:
        """Run the estimator's `val_net` and `val_loss`."""
        data, label = self._get_data_and_label(val_batch, estimator.context, batch_axis)
        pred = list(map(estimator.val_net, data))
        return data, label, pred, list(map(estimator.val_loss, pred, label))

    def fit_batch(self, estimator: Any, train_batch: Any, batch_axis: int = 0) -> Outcome:
        """Run the estimator's `net` and `loss`, and compute the gradients. A handler makes the update."""
        data, label = self._get_data_and_label(train_batch, estimator.context, batch_axis)
        with autograd.record():
            pred = list(map(estimator.net, data))
            loss = list(map(estimator.loss, pred, label))
        autograd.backward(loss)
        return data, label, pred, loss
