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
# The label of a sample without a class: the default of the loss layers' `ignore_label`, and of padded sentences.
_NO_CLASS = -1


class _Likelihood(DeferredMetric):
    """A mean of `-log(p)` over the samples that have a class. A lone probability is that of class 1."""

    higher_is_better = False
    axis = 1
    ignore_label: int | None = None

    def _counted(self, label: np.ndarray) -> np.ndarray:
        return (label != _NO_CLASS) & (label != (_NO_CLASS if self.ignore_label is None else self.ignore_label))

    def _check_labels(self, label: np.ndarray, pred: Shape) -> None:
        label, classes = label[self._counted(label)], max(pred[self.axis], 2)
        if label.size and not 0 <= label.min() <= label.max() < classes:
            span = f"from {label.min():g} to {label.max():g}"
            raise IndexError(f"The metric {self.name} got labels {span}, but the outputs have {classes} classes.")

    def _condense(self, label: NDArray, pred: NDArray) -> NDArray:
        axis = self.axis % pred.ndim
        rows = pred.shape[:axis] + pred.shape[axis + 1 :]
        if pred.shape[axis] == 1 or math.prod(rows) != label.size:
            return pred
        return pred.pick(label.as_in_context(pred.context).reshape(rows), axis=axis).reshape((-1,))

    def _measure(self, label: np.ndarray, pred: np.ndarray) -> tuple[float, int]:
        at = np.flatnonzero(self._counted(label))
        if pred.ndim == 1:
            chances = pred[at]
        else:
            rows = np.moveaxis(pred, self.axis, 0).reshape(pred.shape[self.axis], label.size, -1)
            chances = (rows if len(rows) > 1 else np.concatenate([1 - rows, rows]))[label.ravel()[at].astype(int), at]
        return -float(np.log(self._guarded(chances)).sum(dtype=np.float64)), len(at)

    def _guarded(self, chances: np.ndarray) -> np.ndarray:
        """Return probabilities whose logarithms are finite."""
        raise NotImplementedError


class _LogLoss(_Likelihood):
    def __init__(self, eps: float, name: str, output_names: Names, label_names: Names) -> None:
        super().__init__(name, output_names, label_names, eps=eps)
        self.eps = eps

    def _check_shapes(self, label: Shape, pred: Shape) -> None:
        if len(pred) < 2 or math.prod(label) != pred[0]:
            raise self._mismatch(label, pred, "outputs of shape (samples, classes) and one label for each sample")

    def _guarded(self, chances: np.ndarray) -> np.ndarray:
        return chances + self.eps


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
class Perplexity(_Likelihood):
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

    def _guarded(self, chances: np.ndarray) -> np.ndarray:
        return np.maximum(chances, _SMALLEST_PROBABILITY)

    def _score(self, total: Any, count: Any) -> float:
        return math.exp(super()._score(total, count))
