"""Metrics of the confusion matrix."""

import math

import numpy as np

from ..base import MXNetError, Shape
from .base import Names, register, unusual
from .classification import one_score_row_each, predicted_classes
from .deferred import DeferredMetric, Pairs, Settled


def check_average(average: str) -> str:
    """Return `average` if it names a way to combine batches."""
    if average not in ("macro", "micro"):
        raise MXNetError(
            f"average must be 'macro' (the mean over batches) or 'micro' (all samples at once), not {average!r}."
        )
    return average


def _correlation(counts: np.ndarray) -> float:
    """Return the Matthews correlation of a confusion matrix; NaN if either side has only one class."""
    total, rows, columns = counts.sum(), counts.sum(1), counts.sum(0)
    spread = (total**2 - rows @ rows) * (total**2 - columns @ columns)
    return float((total * counts.trace() - rows @ columns) / math.sqrt(spread)) if spread else math.nan


def _ratio(part: float, whole: float) -> float:
    return float(part / whole) if whole else 0.0


class BinaryCounts:
    """A confusion matrix in which class 1 is positive and any other is negative."""

    def __init__(self) -> None:
        self.counts = np.zeros((2, 2))  # [is positive, predicted positive]

    true_negatives = property(lambda self: int(self.counts[0, 0]))
    false_positives = property(lambda self: int(self.counts[0, 1]))
    false_negatives = property(lambda self: int(self.counts[1, 0]))
    true_positives = property(lambda self: int(self.counts[1, 1]))
    total_examples = property(lambda self: int(self.counts.sum()))
    precision = property(lambda self: _ratio(self.counts[1, 1], self.counts[:, 1].sum()))
    recall = property(lambda self: _ratio(self.counts[1, 1], self.counts[1].sum()))
    fscore = property(lambda self: _ratio(2 * self.precision * self.recall, self.precision + self.recall))

    def matthewscc(self) -> float:
        """Return the Matthews correlation, or 0 where it is undefined."""
        return float(np.nan_to_num(_correlation(self.counts)))


class _BinaryMetric(DeferredMetric):
    higher_is_better = True
    metrics = Settled()

    def __init__(self, name: str, output_names: Names, label_names: Names, average: str) -> None:
        self.average = check_average(average)
        super().__init__(name, output_names, label_names, **unusual(average=(average, "micro")))

    def reset(self) -> None:
        """Forget everything."""
        super().reset()
        self.metrics, self._overall = BinaryCounts(), BinaryCounts()
        self._classes = np.empty(0)

    def reset_local(self) -> None:
        """Start a new window for `get`, and keep the totals of `get_global`."""
        super().reset_local()
        self.metrics = BinaryCounts()

    def _check_shapes(self, label: Shape, pred: Shape) -> None:
        if label != pred and not one_score_row_each(label, pred):
            raise self._mismatch(label, pred, "a score for each class along axis 1, and one label for each sample")

    def _check_labels(self, label: np.ndarray, pred: Shape) -> None:
        classes = np.union1d(self._classes, np.rint(label))
        if len(classes) > 2:
            raise ValueError(f"The metric {self.name} is for two classes, but the labels have {len(classes)}: use PCC.")
        self._classes = classes

    def _fold(self, pairs: Pairs) -> None:
        batch = BinaryCounts()
        for label, pred in pairs:
            cells = 2 * (np.rint(label).ravel() == 1) + (predicted_classes(label, pred) == 1)
            batch.counts += np.bincount(cells, minlength=4).reshape(2, 2)
        if self.average == "macro":
            self._add(self._rate(batch), 1)
            return
        self.metrics.counts += batch.counts
        self._overall.counts += batch.counts
        self.num_inst, self.global_num_inst = self.metrics.total_examples, self._overall.total_examples
        self.sum_metric = self._rate(self.metrics) * self.num_inst
        self.global_sum_metric = self._rate(self._overall) * self.global_num_inst

    def _rate(self, counts: BinaryCounts) -> float:
        raise NotImplementedError


@register
class F1(_BinaryMetric):
    """The F1 score of class 1: that of all samples, or with `average="macro"` the mean of the batches' scores."""

    def __init__(
        self, name: str = "f1", output_names: Names = None, label_names: Names = None, average: str = "micro"
    ) -> None:
        super().__init__(name, output_names, label_names, average)

    def _rate(self, counts: BinaryCounts) -> float:
        return counts.fscore


@register
class MCC(_BinaryMetric):
    """The Matthews correlation of two classes, averaged as `F1` is."""

    def __init__(
        self, name: str = "mcc", output_names: Names = None, label_names: Names = None, average: str = "micro"
    ) -> None:
        super().__init__(name, output_names, label_names, average)

    def _rate(self, counts: BinaryCounts) -> float:
        return counts.matthewscc()


@register
class PCC(DeferredMetric):
    """The Matthews correlation of any number of classes. `lcm` and `gcm` count [predicted, true] pairs."""

    higher_is_better = True
    lcm = Settled()
    gcm = Settled()

    def __init__(
        self, name: str = "pcc", output_names: Names = None, label_names: Names = None, has_global_stats: bool = True
    ) -> None:
        super().__init__(name, output_names, label_names, has_global_stats=has_global_stats)

    def reset(self) -> None:
        """Forget everything."""
        super().reset()
        self.lcm, self.gcm = np.zeros((2, 2)), np.zeros((2, 2))

    def reset_local(self) -> None:
        """Start a new window for `get`, and keep the totals of `get_global`."""
        super().reset_local()
        self.lcm = np.zeros_like(self.gcm)

    def _check_shapes(self, label: Shape, pred: Shape) -> None:
        if label != pred and not one_score_row_each(label, pred):
            raise self._mismatch(label, pred, "one label for each row of scores along axis 1")

    def _fold(self, pairs: Pairs) -> None:
        for label, pred in pairs:
            classes = np.array([predicted_classes(label, pred), np.rint(label).ravel()])
            if not (classes >= 0).all():
                raise ValueError(f"The metric {self.name} counts classes from 0, but got the class {classes.min():g}.")
            cells = tuple(classes.astype(np.int64))
            missing = int(np.max(cells, initial=0)) + 1 - len(self.gcm)
            if missing > 0:
                self.lcm, self.gcm = np.pad(self.lcm, (0, missing)), np.pad(self.gcm, (0, missing))
            np.add.at(self.lcm, cells, 1)
            np.add.at(self.gcm, cells, 1)
        self._add(0.0, 1)
        self.sum_metric = _correlation(self.lcm) * self.num_inst
        self.global_sum_metric = _correlation(self.gcm) * self.global_num_inst
