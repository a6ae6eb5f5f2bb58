"""Loss functions as blocks. Unless one says otherwise, it gives a value for each example along `batch_axis`.

`weight` scales a whole loss. `sample_weight` is broadcast against the elementwise loss, before that is averaged.
"""

import math
import numbers
from functools import partial
from typing import Any

import numpy as np

from ..base import MXNetError, Shape
from ..gradients.checks import Sampler
from ..ndarray import NDArray
from ..numpy.methods import NumpyMethods
from ..symbol import Symbol
from ..tape import state
from .arguments import one_of
from .block import HybridBlock


def _times(F: Any, x: Any, y: Any) -> Any:
    """Multiply with broadcasting. `mx.np` arrays may differ in dtype, as an integer mask does."""
    return x * y if isinstance(x, NumpyMethods) else F.broadcast_mul(x, y)


def _apply_weighting(F: Any, loss: Any, weight: float | None = None, sample_weight: Any = None) -> Any:
    """Multiply a loss by an array that broadcasts against it, and by a number."""
    if weight is not None and not isinstance(weight, numbers.Real):
        raise TypeError(f"weight must be a number, not a {type(weight).__name__}: pass an array as sample_weight.")
    weighted = loss if sample_weight is None else _times(F, loss, sample_weight)
    return weighted if weight is None else weighted * weight


def _reshape_like(F: Any, x: Any, y: Any) -> Any:
    """Give `x` the shape of `y`."""
    return x if isinstance(x, NDArray) and x.shape == y.shape else F.reshape_like(x, y)


def _softplus_tail(F: Any, logits: Any) -> Any:
    """Return `log(1 + exp(logits)) - relu(logits)`, which cannot overflow."""
    return F.Activation(-F.abs(logits), act_type="softrelu")


def _logistic(F: Any, logits: Any, probability: Any) -> Any:
    return F.relu(logits) - logits * probability + _softplus_tail(F, logits)


class Loss(HybridBlock):
    """The base of losses."""

    def __init__(self, weight: float | None, batch_axis: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._weight, self._batch_axis = weight, batch_axis

    def __repr__(self) -> str:
        return f"{type(self).__name__}(batch_axis={self._batch_axis}, w={self._weight})"

    def _per_example(self, F: Any, loss: Any, sample_weight: Any) -> Any:
        return F.mean(_apply_weighting(F, loss, self._weight, sample_weight), axis=self._batch_axis, exclude=True)


class _Elementwise(Loss):
    """A loss that compares each prediction with a label of its own."""

    def _of(self, F: Any, pred: Any, label: Any) -> Any:
        raise NotImplementedError

    def hybrid_forward(self, F: Any, pred: Any, label: Any, sample_weight: Any = None) -> Any:
        return self._per_example(F, self._of(F, pred, _reshape_like(F, label, pred)), sample_weight)


class L2Loss(_Elementwise):
    """Half the mean of `(label - pred)^2`."""

    def __init__(self, weight: float = 1.0, batch_axis: int = 0, **kwargs: Any) -> None:
        super().__init__(weight, batch_axis, **kwargs)

    def _of(self, F: Any, pred: Any, label: Any) -> Any:
        return F.square(label - pred) * 0.5


class L1Loss(_Elementwise):
    """The mean of `|label - pred|`."""

    def __init__(self, weight: float | None = None, batch_axis: int = 0, **kwargs: Any) -> None:
        super().__init__(weight, batch_axis, **kwargs)

    def _of(self, F: Any, pred: Any, label: Any) -> Any:
        return F.abs(label - pred)


class HuberLoss(_Elementwise):
    """For a distance `d` up to `rho`, `d^2 / (2 rho)`; beyond it, `d - rho / 2`."""

    def __init__(self, rho: float = 1, weight: float | None = None, batch_axis: int = 0, **kwargs: Any) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._rho = rho

    def _of(self, F: Any, pred: Any, label: Any) -> Any:
        distance = F.abs(label - pred)
        return F.where(distance > self._rho, distance - self._rho / 2, F.square(distance) * (0.5 / self._rho))


class HingeLoss(_Elementwise):
    """The mean of `max(0, margin - pred * label)`, for labels of -1 and 1."""

    def __init__(self, margin: float = 1, weight: float | None = None, batch_axis: int = 0, **kwargs: Any) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._margin = margin

    def _of(self, F: Any, pred: Any, label: Any) -> Any:
        return F.relu(self._margin - pred * label)


class SquaredHingeLoss(HingeLoss):
    """The mean of `max(0, margin - pred * label)^2`, for labels of -1 and 1."""

    def _of(self, F: Any, pred: Any, label: Any) -> Any:
        return F.square(super()._of(F, pred, label))


class LogisticLoss(_Elementwise):
    """The mean of `log(1 + exp(-pred * label))`. Labels are -1 and 1 ("signed"), or 0 and 1 ("binary")."""

    def __init__(
        self, weight: float | None = None, batch_axis: int = 0, label_format: str = "signed", **kwargs: Any
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._label_format = one_of("label_format", label_format, ("signed", "binary"))

    def _of(self, F: Any, pred: Any, label: Any) -> Any:
        return _logistic(F, pred, label if self._label_format == "binary" else (label + 1.0) / 2.0)


class SigmoidBinaryCrossEntropyLoss(Loss):
    """The cross-entropy of `sigmoid(pred)`, or of `pred` if `from_sigmoid`. `pos_weight` scales the positive term."""

    def __init__(
        self, from_sigmoid: bool = False, weight: float | None = None, batch_axis: int = 0, **kwargs: Any
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._from_sigmoid = from_sigmoid

    def hybrid_forward(self, F: Any, pred: Any, label: Any, sample_weight: Any = None, pos_weight: Any = None) -> Any:
        label = _reshape_like(F, label, pred)
        positive = label if pos_weight is None else _times(F, label, pos_weight)
        if self._from_sigmoid:
            loss = -(F.log(pred + 1e-12) * positive + F.log(1.0 - pred + 1e-12) * (1.0 - label))
        elif pos_weight is None:
            loss = _logistic(F, pred, label)
        else:
            surprise = F.relu(-pred) + _softplus_tail(F, pred)
            loss = (1.0 - label) * (pred + surprise) + positive * surprise
        return self._per_example(F, loss, sample_weight)


def _outside_classes(loss: str, classes: int, labels: np.ndarray) -> None:
    if labels.size and not 0 <= labels.min() <= labels.max() < classes:
        stray = float(labels[~((labels >= 0) & (labels < classes))][0])
        raise MXNetError(
            f"{loss} got the label {stray:g}, but there are {classes} classes, numbered 0 to {classes - 1}. Count "
            "labels from 0, widen the last layer, or give padding a sample_weight of 0."
        )


class SoftmaxCrossEntropyLoss(Loss):
    """The cross-entropy of `softmax(pred)` along `axis`. With `from_logits`, `pred` holds log-probabilities.

    Labels are class numbers or, without `sparse_label`, probabilities in the shape of `pred`.
    """

    def __init__(
        self,
        axis: int = -1,
        sparse_label: bool = True,
        from_logits: bool = False,
        weight: float | None = None,
        batch_axis: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._axis, self._sparse_label, self._from_logits = axis, sparse_label, from_logits
        self._sampler = Sampler()

    def _compute(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        loss = super()._compute(args, kwargs)
        # A subclass may give its arguments another meaning, or mask labels by itself.
        if self._sparse_label and type(self).hybrid_forward is SoftmaxCrossEntropyLoss.hybrid_forward:
            self._check_labels(*args, **kwargs)
        return loss

    def _check_labels(self, pred: Any, label: Any, sample_weight: Any = None) -> None:
        if isinstance(label, NDArray):
            self._refuse_strays(pred.shape, label, sample_weight)
        if sample_weight is None and (isinstance(label, Symbol) or state.tracer is not None):
            pair = [item if isinstance(item, Symbol) else state.tracer.symbol_of(item) for item in (pred, label)]
            vars(self).setdefault("_seen", []).append(pair)

    def _refuse_strays(self, scores: Shape, label: NDArray, sample_weight: Any = None) -> None:
        """Refuse labels outside the classes: at once if they are on the host, and else when they have been computed."""
        complaint = partial(_outside_classes, type(self).__name__, scores[self._axis])
        labels, weights = label.value.data, 1 if sample_weight is None else sample_weight.value.data
        if isinstance(labels, np.ndarray) and sample_weight is None:
            complaint(labels)
        elif isinstance(labels, np.ndarray) and isinstance(weights, np.ndarray):
            shape = [1 if axis == self._axis % len(scores) else size for axis, size in enumerate(scores)]
            labels, weights = np.broadcast_arrays(labels.reshape(shape), weights)
            complaint(labels[weights != 0])
        elif sample_weight is None:
            self._sampler.keep(label.value, "labels", complaint)
            if self._sampler.is_due():
                self._sampler.examine()

    def hybrid_forward(self, F: Any, pred: Any, label: Any, sample_weight: Any = None) -> Any:
        logs = pred if self._from_logits else F.log_softmax(pred, axis=self._axis)
        if self._sparse_label:
            likelihood = F.pick(logs, label, axis=self._axis, keepdims=True)
        else:
            likelihood = F.sum(logs * _reshape_like(F, label, logs), axis=self._axis, keepdims=True)
        return self._per_example(F, -likelihood, sample_weight)


SigmoidBCELoss = SigmoidBinaryCrossEntropyLoss
SoftmaxCELoss = SoftmaxCrossEntropyLoss


def _divergence(F: Any, logs: Any, probability: Any) -> Any:
    return probability * (F.log(probability + 1e-12) - logs)


class KLDivLoss(Loss):
    """The sum of `label * (log(label) - pred)`. Without `from_logits`, `pred` first goes through `log_softmax`."""

    def __init__(
        self, from_logits: bool = True, axis: int = -1, weight: float | None = None, batch_axis: int = 0, **kwargs: Any
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._from_logits, self._axis = from_logits, axis

    def hybrid_forward(self, F: Any, pred: Any, label: Any, sample_weight: Any = None) -> Any:
        logs = pred if self._from_logits else F.log_softmax(pred, axis=self._axis)
        weighted = _apply_weighting(F, _divergence(F, logs, label), self._weight, sample_weight)
        return F.sum(weighted, axis=self._batch_axis, exclude=True)


class CTCLoss(Loss):
    """Connectionist temporal classification. The last class is the blank, and labels are padded with -1."""

    def __init__(
        self, layout: str = "NTC", label_layout: str = "NT", weight: float | None = None, **kwargs: Any
    ) -> None:
        self._layout = one_of("layout", layout, ("NTC", "TNC"))
        self._label_layout = one_of("label_layout", label_layout, ("NT", "TN"))
        super().__init__(weight, label_layout.index("N"), **kwargs)

    def hybrid_forward(
        self,
        F: Any,
        pred: Any,
        label: Any,
        pred_lengths: Any = None,
        label_lengths: Any = None,
        sample_weight: Any = None,
    ) -> Any:
        loss = F.CTCLoss(
            data=pred if self._layout == "TNC" else F.swapaxes(pred, dim1=0, dim2=1),
            label=label if self._label_layout == "NT" else F.swapaxes(label, dim1=0, dim2=1),
            data_lengths=pred_lengths,
            label_lengths=label_lengths,
            use_data_lengths=pred_lengths is not None,
            use_label_lengths=label_lengths is not None,
            blank_label="last",
        )
        return _apply_weighting(F, loss, self._weight, sample_weight)


class TripletLoss(Loss):
    """`max(0, |positive - pred|^2 - |negative - pred|^2 + margin)`."""

    def __init__(self, margin: float = 1, weight: float | None = None, batch_axis: int = 0, **kwargs: Any) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._margin = margin

    def hybrid_forward(self, F: Any, pred: Any, positive: Any, negative: Any) -> Any:
        near, far = (F.square(_reshape_like(F, other, pred) - pred) for other in (positive, negative))
        excess = F.sum(near - far, axis=self._batch_axis, exclude=True) + self._margin
        return _apply_weighting(F, F.relu(excess), self._weight)


class PoissonNLLLoss(Loss):
    """The negative log-likelihood of counts, as one mean over everything. `from_logits` makes `pred` the log-rate.

    `compute_full` adds Stirling's approximation of `log(target!)`.
    """

    def __init__(
        self,
        weight: float | None = None,
        from_logits: bool = True,
        batch_axis: int = 0,
        compute_full: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._from_logits, self._compute_full = from_logits, compute_full

    def hybrid_forward(self, F: Any, pred: Any, target: Any, sample_weight: Any = None, epsilon: float = 1e-8) -> Any:
        counts = _reshape_like(F, target, pred)
        rate, log_rate = (F.exp(pred), pred) if self._from_logits else (pred, F.log(pred + epsilon))
        loss = rate - counts * log_rate
        if self._compute_full:
            n = F.where(counts > 1, counts, F.ones_like(counts))
            stirling = n * F.log(n) - n + F.log(n * math.tau) / 2
            loss = loss + F.where(counts > 1, stirling, F.zeros_like(counts))
        return F.mean(_apply_weighting(F, loss, self._weight, sample_weight))


class CosineEmbeddingLoss(Loss):
    """With `c` the cosine between two vectors: `1 - c` for the label 1, and `max(0, c - margin)` for -1."""

    def __init__(self, weight: float | None = None, batch_axis: int = 0, margin: float = 0, **kwargs: Any) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._margin = margin

    def hybrid_forward(self, F: Any, input1: Any, input2: Any, label: Any, sample_weight: Any = None) -> Any:
        input1 = _reshape_like(F, input1, input2)
        lengths = F.norm(input1, axis=-1) * F.norm(input2, axis=-1)
        cosine = F.sum(input1 * input2, axis=-1) / F.clip(lengths, a_min=1e-12, a_max=math.inf)
        cosine, label = F.Reshape(cosine, shape=(-1, 1)), F.Reshape(label, shape=(-1, 1))
        apart = F.where(label == -1, F.relu(cosine - self._margin), F.zeros_like(cosine))
        return _apply_weighting(F, F.where(label == 1, 1 - cosine, apart), self._weight, sample_weight)


class SDMLLoss(Loss):
    """Smoothed deep metric learning: row `i` of `x1` should be nearer to row `i` of `x2` than to the other rows."""

    def __init__(
        self, smoothing_parameter: float = 0.3, weight: float = 1.0, batch_axis: int = 0, **kwargs: Any
    ) -> None:
        if batch_axis != 0:
            raise ValueError(f"SDMLLoss compares rows, so batch_axis must be 0, not {batch_axis}.")
        super().__init__(weight, batch_axis, **kwargs)
        self.smoothing_parameter = smoothing_parameter

    def hybrid_forward(self, F: Any, x1: Any, x2: Any) -> Any:
        offsets = F.broadcast_sub(F.expand_dims(x1, axis=1), F.expand_dims(x2, axis=0))
        logs = F.log_softmax(-F.sum(F.square(offsets), axis=2), axis=1)
        paired = F.diag(F.diag(F.ones_like(logs)))
        spread = F.broadcast_div(1 - paired, F.sum(1 - paired, axis=1, keepdims=True))
        target = paired * (1 - self.smoothing_parameter) + spread * self.smoothing_parameter
        return _apply_weighting(F, F.sum(_divergence(F, logs, target), axis=1), self._weight)
