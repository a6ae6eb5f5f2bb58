"""Metrics of real-valued outputs."""

import math
from typing import Any

import numpy as np

from ..base import Shape, as_list
from .base import Names, alias, register, unusual
from .confusion import check_average
from .deferred import DeferredMetric, Pairs


def _aligned(label: Shape, pred: Shape) -> tuple[Shape, Shape]:
    """Return the shapes in which labels meet outputs: axes of size 1 do not count, a vector runs along the batch."""
    if [size for size in label if size != 1] == [size for size in pred if size != 1]:
        return pred, pred
    ones = (1,) * (max(len(label), len(pred)) - 1)
    return label + ones if len(label) == 1 else label, pred + ones if len(pred) == 1 else pred


class _Error(DeferredMetric):
    """A mean, over the elements of all batches, of a measure of `label - output`."""

    higher_is_better = False

    def _check_shapes(self, label: Shape, pred: Shape) -> None:
        if any(a != b and 1 not in (a, b) for a, b in zip(*map(reversed, _aligned(label, pred)))):
            raise self._mismatch(label, pred, "shapes that broadcast together")

    def _measure(self, label: np.ndarray, pred: np.ndarray) -> tuple[float, int]:
        left, right = map(np.reshape, (label, pred), _aligned(label.shape, pred.shape))
        error = np.subtract(left, right, dtype=np.float64)
        return float(self._size(error).sum()), error.size

    def _size(self, error: np.ndarray) -> np.ndarray:
        return np.square(error)


@register
class MAE(_Error):
    """The mean absolute error."""

    def __init__(self, name: str = "mae", output_names: Names = None, label_names: Names = None) -> None:
        super().__init__(name, output_names, label_names)

    def _size(self, error: np.ndarray) -> np.ndarray:
        return np.abs(error)


@register
class MSE(_Error):
    """The mean squared error."""

    def __init__(self, name: str = "mse", output_names: Names = None, label_names: Names = None) -> None:
        super().__init__(name, output_names, label_names)


@register
class RMSE(_Error):
    """The root of the mean squared error."""

    def __init__(self, name: str = "rmse", output_names: Names = None, label_names: Names = None) -> None:
        super().__init__(name, output_names, label_names)

    def _add(self, total: Any, count: Any) -> None:
        # The score stays `sum_metric / num_inst`, on which subclasses rely.
        def joined(scaled: float, seen: int) -> tuple[float, int]:
            squares = scaled * scaled / seen if seen else 0.0
            return math.sqrt((squares + total) * (seen + count)), seen + count

        self.sum_metric, self.num_inst = joined(self.sum_metric, self.num_inst)
        self.global_sum_metric, self.global_num_inst = joined(self.global_sum_metric, self.global_num_inst)


class _Scatter:
    """The running means and centred products of two variables, which raw sums would lose to a large offset."""

    def __init__(self) -> None:
        self.count, self.mean, self.products = 0, np.zeros(2), np.zeros((2, 2))

    def add(self, samples: np.ndarray) -> "_Scatter":
        count, mean = samples.shape[1], samples.mean(1)
        centred, shift, share = samples - mean[:, None], mean - self.mean, count / (self.count + count)
        self.products += centred @ centred.T + np.outer(shift, shift) * self.count * share
        self.mean += shift * share
        self.count += count
        return self

    def correlation(self) -> float:
        spread = math.sqrt(self.products[0, 0] * self.products[1, 1])
        return float(self.products[0, 1] / spread) if spread else math.nan


@register
@alias("pearsonr")
class PearsonCorrelation(DeferredMetric):
    """Pearson's correlation: that of all samples, or with `average="macro"` the mean of the batches' scores."""

    higher_is_better = True

    def __init__(
        self, name: str = "pearsonr", output_names: Names = None, label_names: Names = None, average: str = "micro"
    ) -> None:
        self.average = check_average(average)
        super().__init__(name, output_names, label_names, **unusual(average=(average, "micro")))

    def reset(self) -> None:
        """Forget everything."""
        super().reset()
        self._window, self._overall = _Scatter(), _Scatter()

    def reset_local(self) -> None:
        """Start a new window for `get`, and keep the totals of `get_global`."""
        super().reset_local()
        self._window = _Scatter()

    def _check_shapes(self, label: Shape, pred: Shape) -> None:
        if label != pred:
            raise self._mismatch(label, pred, "equal shapes")

    def _fold(self, pairs: Pairs) -> None:
        for label, pred in pairs:
            samples = np.array([label.ravel(), pred.ravel()], np.float64)
            self._add(_Scatter().add(samples).correlation(), 1)
            if self.average == "micro":
                self.sum_metric = self._window.add(samples).correlation() * self.num_inst
                self.global_sum_metric = self._overall.add(samples).correlation() * self.global_num_inst


@register
class Loss(DeferredMetric):
    """The mean of all elements of the outputs, for networks that output their loss. Labels are not used."""

    higher_is_better = False

    def __init__(self, name: str = "loss", output_names: Names = None, label_names: Names = None) -> None:
        super().__init__(name, output_names, label_names)

    def update(self, _: Any, preds: Any) -> None:
        """Add one batch of losses."""
        losses = as_list(preds)
        super().update([np.empty(0)] * len(losses), losses)

    def _measure(self, label: np.ndarray, pred: np.ndarray) -> tuple[float, int]:
        return float(pred.sum(dtype=np.float64)), pred.size


@register
class Torch(Loss):
    """`Loss` under another name."""

    def __init__(self, name: str = "torch", output_names: Names = None, label_names: Names = None) -> None:
        super().__init__(name, output_names, label_names)


@register
class Caffe(Loss):
    """`Loss` under another name."""

    def __init__(self, name: str = "caffe", output_names: Names = None, label_names: Names = None) -> None:
        super().__init__(name, output_names, label_names)
