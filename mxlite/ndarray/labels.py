"""Refusing labels outside a loss's classes, wherever they can be read without waiting."""

from typing import Any

import numpy as np

from ..base import MXNetError
from ..engine import Value
from ..ops.core.registry import Classes


def extent_of(labels: Value) -> tuple[float, float] | None:
    """Return the least and the greatest of some labels, or None if they have not been computed yet."""
    if labels.extent is None:
        data: Any = labels.data
        if isinstance(data, np.ndarray) or (hasattr(data, "is_ready") and not data.is_deleted() and data.is_ready()):
            data = np.asarray(data)
            # On a batch, these take a fifth of the time of `min` and `max`.
            labels.extent = data.item(data.argmin()), data.item(data.argmax())
    return labels.extent


def check_labels(labels: Value, classes: Classes | None, source: str, loss: str) -> bool:
    """Raise for a label that is no class. Return False, without looking, if the labels have not been computed yet."""
    if classes is None or not labels.spec.size:
        return True
    if (extent := extent_of(labels)) is None:
        return False
    if not (extent[0] >= 0 and extent[1] < classes.number):
        data = np.asarray(labels.data)
        wrong = data[~((data >= 0) & (data < classes.number)) & (data != classes.ignored)]
        if wrong.size:
            raise MXNetError(
                f"{source} holds the label {float(wrong[0]):g}, but {loss} has {classes.number} classes, numbered 0 to "
                f"{classes.number - 1}. Count labels from 0, widen the last layer, or for padding use SoftmaxOutput's "
                "use_ignore and ignore_label."
            )
    return True
