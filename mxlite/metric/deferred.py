"""Metrics that score a batch a few steps late, so that `update` never waits for the training step."""

from collections import deque
from typing import Any, Self

import numpy as np

from .. import engine
from ..base import MXNetError, Shape
from ..ndarray import NDArray
from .base import EvalMetric, Names, check_label_shapes

# The backlog is scored, oldest first, once it passes either bound. The newest batch always stays.
MAX_BATCHES = 8
MAX_BYTES = 64 * 2**20
# Outputs with more elements than this are reduced where they are, instead of being kept and copied to the host.
LARGE = 2**18

Snapshot = engine.Value | np.ndarray
Pairs = list[tuple[np.ndarray, np.ndarray]]


class Settled:
    """An attribute that brings its metric up to date before it is read or written, as subclasses do."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, metric: "DeferredMetric | None", owner: type | None = None) -> Any:
        if metric is None:
            return self
        metric._settle()
        try:
            return metric.__dict__[self.name]
        except KeyError:
            raise AttributeError(f"{type(metric).__name__} has no {self.name}: its reset() did not set it.") from None

    def __set__(self, metric: "DeferredMetric", value: Any) -> None:
        metric._settle()
        metric.__dict__[self.name] = value


def _snapshot(array: Any) -> Snapshot:
    if not isinstance(array, NDArray):
        return np.array(array)
    value = array.value
    return value.data if isinstance(value.data, np.ndarray) else value


def _read(snapshot: Snapshot) -> np.ndarray:
    array = snapshot if isinstance(snapshot, np.ndarray) else engine.read(snapshot)
    return array.astype(np.float32) if array.itemsize == 2 else array


class DeferredMetric(EvalMetric):
    """The base of the built-in metrics: `update` checks shapes and keeps the values, and NumPy scores them later."""

    sum_metric = Settled()
    num_inst = Settled()
    global_sum_metric = Settled()
    global_num_inst = Settled()

    _backlog: deque[tuple[list[tuple[Snapshot, Snapshot, Shape]], int]]
    _scoring: bool

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        # Not in __init__, which unpickling skips and a subclass may too.
        metric = super().__new__(cls)
        metric._backlog, metric._scoring = deque(), False
        return metric

    def __init__(self, name: str, output_names: Names = None, label_names: Names = None, **kwargs: Any) -> None:
        super().__init__(name, output_names, label_names, **{"has_global_stats": True, **kwargs})

    def __getstate__(self) -> dict[str, Any]:
        self._settle()
        return {name: value for name, value in vars(self).items() if name != "_backlog"}

    def update(self, labels: Any, preds: Any) -> None:
        """Add one batch, with the values that the arrays hold now."""
        batch, nbytes = [], 0
        for label, pred in zip(*check_label_shapes(labels, preds, wrap=True)):
            if not (hasattr(label, "shape") and hasattr(pred, "shape")):
                kinds = f"{type(label).__name__} and {type(pred).__name__}"
                raise MXNetError(
                    f"The metric {self.name} takes a list of labels and a list of outputs, but got {kinds} in them."
                )
            shape = pred.shape
            self._check_shapes(label.shape, shape)
            kept = _snapshot(label)
            if isinstance(kept, np.ndarray):
                self._check_labels(kept, shape)
            if pred.size > LARGE and isinstance(pred, NDArray) and isinstance(label, NDArray):
                pred = self._condense(label.detach().as_nd_ndarray(), pred.detach().as_nd_ndarray())
            if pred.size:
                batch.append((kept, _snapshot(pred), shape))
            nbytes += 4 * (label.size + pred.size)
        self._backlog.append((batch, nbytes))
        self._settle(min(MAX_BATCHES, max(1, MAX_BYTES // (nbytes + 1))))

    def reset(self) -> None:
        """Forget everything, with no wait for batches that were not scored yet."""
        self._backlog.clear()
        super().reset()

    def _settle(self, keep: int = 0) -> None:
        if len(self._backlog) <= keep or self._scoring:
            return
        try:
            self._scoring = True
            while len(self._backlog) > keep:
                pairs = []
                for label, pred, shape in self._backlog.popleft()[0]:
                    pairs.append((_read(label), _read(pred)))
                    if not isinstance(label, np.ndarray):
                        self._check_labels(pairs[-1][0], shape)
                self._fold(pairs)
        finally:
            self._scoring = False

    def _mismatch(self, label: Shape, pred: Shape, expected: str) -> ValueError:
        return ValueError(
            f"The metric {self.name} got labels of shape {label} and outputs of shape {pred}: it needs {expected}."
        )

    def _check_shapes(self, label: Shape, pred: Shape) -> None:
        """Raise if arrays of these shapes cannot be scored."""

    def _check_labels(self, label: np.ndarray, pred: Shape) -> None:
        """Raise if these labels cannot be scored. Labels that are on the host are checked at `update`."""

    def _condense(self, label: NDArray, pred: NDArray) -> NDArray:
        """Return a smaller array that `_measure` accepts in place of a large output."""
        return pred

    def _fold(self, pairs: Pairs) -> None:
        """Add the labels and outputs of one `update` to the totals."""
        for label, pred in pairs:
            self._add(*self._measure(label, pred))

    def _measure(self, label: np.ndarray, pred: np.ndarray) -> tuple[float, int]:
        """Return what one output adds to `sum_metric` and `num_inst`."""
        raise NotImplementedError
