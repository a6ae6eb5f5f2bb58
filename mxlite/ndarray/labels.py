"""Refusing labels outside a loss's classes, wherever they can be read without waiting."""

from typing import Any

import numpy as np

from ..base import MXNetError
from ..engine import Value
from ..ops.core.registry import Classes


def check_labels(labels: Value, classes: Classes | None, source: str, loss: str) -> bool:
    """Raise for a label that is no class. Return False, without looking, if the labels have not been computed yet."""
    data: Any = labels.data
    if classes is None or not labels.spec.size:
        return True
    if not isinstance(data, np.ndarray) and (not hasattr(data, "is_ready") or data.is_deleted() or not data.is_ready()):
        return False
    data = np.asarray(data)
    # On a batch of labels, these take a fifth of the time of `min` and `max`.
    if not (data.item(data.argmin()) >= 0 and data.item(data.argmax()) < classes.number):
        wrong = data[~((data >= 0) & (data < classes.number)) & (data != classes.ignored)]
        if wrong.size:
            raise MXNetError(
                f"{source} holds the label {float(wrong[0]):g}, but {loss} has {classes.number} classes, numbered 0 to "
                f"{classes.number - 1}. Count labels from 0, widen the last layer, or for padding use SoftmaxOutput's "
                "use_ignore and ignore_label."
            )
    return True
