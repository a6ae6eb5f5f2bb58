"""Metrics of the probability that an output gives to the label."""

import math
from typing import Any

import numpy as np

from ..base import Shape
from ..ndarray import NDArray
from .base import Names, alias, register, unusual
from .classification import one_score_row_each
from .deferred import DeferredMetric

_SMALLEST_PROBABILITY = 1e-10


def _pick(label: NDArray, pred: NDArray, axis: int, mode: str) -> NDArray:
    """Return the label's probability in each row, as a vector."""
    rows = pred.shape[: axis % pred.ndim] + pred.shape[axis % pred.ndim + 1 :]
    index = label.as_in_context(pred.context).reshape(rows)
    return pred.pick(index, axis=axis, mode=mode).reshape((-1,))


class _LogLoss(DeferredMetric):
    def __init__(self, eps: float, name: str, output_names: Names, label_names: Names) -> None:
        super().__init__(name, output_names, label_names, eps=eps)
        self.eps = eps

    def _check_shapes(self, label: Shape, pred: Shape) -> None:
        if len(pred) < 2 or math.prod(label) != pred[0]:
            raise self._mismatch(label, pred, "outputs of shape (samples, classes) and one label for each sample")

    def _check_labels(self, label: np.ndarray, pred: Shape) -> None:
        if label.size and not -pred[1] <= label.min() <= label.max() < pred[1]:
            span = f"from {label.min():g} to {label.max():g}"
            raise IndexError(f"The metric {self.name} got labels {span}, but the outputs have {pred[1]} classes.")

    def _condense(self, label: NDArray, pred: NDArray) -> NDArray:
        return _pick(label, pred, 1, "wrap") if pred.ndim == 2 else pred

    def _measure(self, label: np.ndarray, pred: np.ndarray) -> tuple[float, int]:
        if pred.ndim > 1:
            pred = pred[np.arange(label.size), label.astype(np.int64).ravel()]
        return -float(np.log(pred + self.eps).sum()), label.size


@register
@alias("ce")
class CrossEntropy(_LogLoss):
    """The mean of `-log(p + eps)`, where `p` is the probability given to the label."""

    def __init__(
        self, eps: float = 1e-12, name: str = "cross-entropy", output_names: Names = None, label_names: Names = None
    ) -> None:
        super().__init__(eps, name, output_names, label_names)


@register
@alias("nll_loss")
class NegativeLogLikelihood(_LogLoss):
    """`CrossEntropy` under another name."""

    def __init__(
        self, eps: float = 1e-12, name: str = "nll-loss", output_names: Names = None, label_names: Names = None
    ) -> None:
        super().__init__(eps, name, output_names, label_names)


@register
class Perplexity(DeferredMetric):
    """`exp` of the mean of `-log(p)` over the labels other than `ignore_label`, which may be None."""

    def __init__(
        self,
        ignore_label: int | None,
        axis: int = -1,
        name: str = "perplexity",
        output_names: Names = None,
        label_names: Names = None,
    ) -> None:
        super().__init__(name, output_names, label_names, ignore_label=ignore_label, **unusual(axis=(axis, -1)))
        self.ignore_label = ignore_label
        self.axis = axis

    def _check_shapes(self, label: Shape, pred: Shape) -> None:
        if len(pred) < 2 or not one_score_row_each(label, pred, self.axis):
            raise self._mismatch(label, pred, f"one label for each row of probabilities along axis {self.axis}")

    def _condense(self, label: NDArray, pred: NDArray) -> NDArray:
        return _pick(label, pred, self.axis, "clip")

    def _measure(self, label: np.ndarray, pred: np.ndarray) -> tuple[float, int]:
        label = label.ravel()
        if pred.ndim > 1:
            rows = np.moveaxis(pred, self.axis, -1).reshape(label.size, pred.shape[self.axis])
            pred = rows[np.arange(label.size), label.astype(np.int64).clip(0, rows.shape[1] - 1)]
        if self.ignore_label is not None:
            pred = pred[label != self.ignore_label]
        return -float(np.log(np.maximum(pred, _SMALLEST_PROBABILITY)).sum()), pred.size

    def _score(self, total: Any, count: Any) -> float:
        return math.exp(super()._score(total, count))
