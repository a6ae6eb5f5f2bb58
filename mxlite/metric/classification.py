"""How often the label is among the highest scores."""

import math

import numpy as np

from ..base import MXNetError, Shape
from ..ndarray import NDArray
from .base import Names, alias, register
from .deferred import DeferredMetric


def predicted_classes(label: np.ndarray, pred: np.ndarray, axis: int = 1) -> np.ndarray:
    """Return the flat classes of an output: the best along `axis`, or the nearest if a sample has only one number."""
    return (np.rint(pred) if pred.size == label.size else pred.argmax(axis)).ravel()


def one_score_row_each(label: Shape, pred: Shape, axis: int = 1) -> bool:
    """Whether an output has one row of scores along `axis` for each label."""
    return -len(pred) <= axis < len(pred) and math.prod(label) * pred[axis] == math.prod(pred)


@register
@alias("acc")
class Accuracy(DeferredMetric):
    """The share of samples whose highest score along `axis` is the label's.

    An output with one number for each sample, a class or the probability of class 1, counts as the nearest class.
    """

    higher_is_better = True

    def __init__(
        self, axis: int = 1, name: str = "accuracy", output_names: Names = None, label_names: Names = None
    ) -> None:
        super().__init__(name, output_names, label_names, axis=axis)
        self.axis = axis

    def _check_shapes(self, label: Shape, pred: Shape) -> None:
        if label != pred and not one_score_row_each(label, pred, self.axis):
            raise self._mismatch(label, pred, f"one label for each row of scores along axis {self.axis}")

    def _condense(self, label: NDArray, pred: NDArray) -> NDArray:
        if label.size == pred.size:
            return pred
        # argmax answers in its input's dtype, and 16 bits cannot count to a large vocabulary.
        wide = pred if np.dtype(pred.dtype).itemsize > 2 else pred.astype("float32")
        return wide.argmax(axis=self.axis).reshape(label.shape)

    def _measure(self, label: np.ndarray, pred: np.ndarray) -> tuple[float, int]:
        hits = predicted_classes(label, pred, self.axis) == np.rint(label).ravel()
        return int(np.count_nonzero(hits)), hits.size


@register
@alias("top_k_accuracy", "top_k_acc")
class TopKAccuracy(DeferredMetric):
    """The share of samples whose label is among the `top_k` highest scores."""

    higher_is_better = True

    def __init__(
        self, top_k: int = 1, name: str = "top_k_accuracy", output_names: Names = None, label_names: Names = None
    ) -> None:
        if top_k <= 1:
            raise MXNetError(f"TopKAccuracy needs top_k of 2 or more, but got {top_k}: use Accuracy for the top score.")
        # The name in a configuration already ends in top_k.
        super().__init__(f"{name.removesuffix(f'_{top_k}')}_{top_k}", output_names, label_names, top_k=top_k)
        self.top_k = top_k

    def _check_shapes(self, label: Shape, pred: Shape) -> None:
        if len(pred) != 2 or not one_score_row_each(label, pred):
            raise self._mismatch(label, pred, "outputs of shape (samples, classes) and one label for each sample")

    def _measure(self, label: np.ndarray, pred: np.ndarray) -> tuple[float, int]:
        count = min(self.top_k, pred.shape[1])
        best = np.argpartition(pred, -count, axis=1)[:, -count:]
        return int(np.count_nonzero(best == label.astype(np.int64).reshape(-1, 1))), len(pred)
