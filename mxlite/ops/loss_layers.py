"""Loss layers: the output is a prediction, and the gradient is that of a loss, whatever the head gradient."""

import math
from collections.abc import Callable
from typing import Any, Literal

import jax
import jax.numpy as jnp
from jax import Array, lax

from .core.attributes import Attrs, Scalar, Shape
from .core.layer_rules import along_last_axis, check_rank, follows_data, proposes, widened
from .core.registry import Classes, operator
from .core.rules import keeps_shape, like, same_shape
from .cpu.softmax import probabilities

_Normalization = Literal["null", "batch", "valid"]
_LABELLED = {"loss": True, "loose": ("label",), "dtypes": follows_data}


def _with_gradient(predict: Callable[[Array], Array], gradient: Callable[..., Array], data: Array, *kept: Any) -> Array:
    """Return `predict(data)`, whose gradient is `gradient(head, output, *kept)`.

    `kept` reaches the rule untouched, so that backward sees a label which was written after forward.
    """

    def forward(data: Array, *kept: Any) -> tuple[Array, tuple[Any, ...]]:
        output = predict(data)
        return output, (output, *kept)

    def backward(residuals: tuple[Any, ...], head: Array) -> tuple[Array | None, ...]:
        return gradient(head, *residuals).astype(head.dtype), *[None] * (len(residuals) - 1)

    layer = jax.custom_vjp(lambda data, *kept: predict(data))
    layer.defvjp(forward, backward)
    return layer(data, *kept)


def _identity(data: Array) -> Array:
    return data


def _check_label(label: Array, data: Array, usual: Shape, *sizes: int) -> None:
    """Accept any shape that holds the right number of labels, such as a column for a vector."""
    if label.size not in (math.prod(usual), *sizes):
        raise ValueError(f"label has shape {label.shape}, but data of shape {data.shape} needs {usual}")


def _class_label_shape(data: Shape, multi_output: bool = False) -> Shape:
    return (data[0], math.prod(data[2:])) if multi_output else data[:-1] or (1,)


def _softmax_classes(attrs: Attrs, data: Shape, label: Shape) -> Classes | None:
    if label == data:
        return None
    count = data[1] if attrs.multi_output else data[-1] if attrs.preserve_shape else math.prod(data[1:])
    return Classes(count, attrs.ignore_label if attrs.use_ignore else None)


@operator(
    "SoftmaxOutput",
    "Softmax",
    shapes=proposes(lambda attrs, data: _class_label_shape(data, attrs.multi_output)),
    **_LABELLED,
    classes=_softmax_classes,
)
def softmax_output(
    data: Array,
    label: Array,
    *,
    grad_scale: Scalar = 1.0,
    ignore_label: float = -1.0,
    multi_output: bool = False,
    use_ignore: bool = False,
    preserve_shape: bool = False,
    normalization: _Normalization = "null",
    out_grad: bool = False,
    smooth_alpha: float = 0.0,
) -> Array:
    """Output a softmax, with the gradient of its cross entropy: `(output - one_hot(label)) * grad_scale`.

    The classes lie along axis 1 with `multi_output`, along the last with `preserve_shape`, and otherwise along all but
    the first. The gradient is divided by the batch size or the number of valid labels if `normalization` says so, and
    with `multi_output` also by the positions in a sample, except under "valid". `smooth_alpha` is spread over the
    wrong classes, except with `multi_output`. `out_grad` multiplies by the head gradient. A label shaped like the data
    holds probabilities, and is neither normalized, ignored nor smoothed.
    """
    if multi_output:
        check_rank(data.shape, 2, "(batch, classes)")
    rows = math.prod(data.shape[:-1]) if preserve_shape and not multi_output else data.shape[0]
    positions = math.prod(data.shape[2:]) if multi_output else 1
    grid = (rows, -1, positions) if multi_output else (rows, -1)
    if label.shape != data.shape:
        _check_label(label, data, _class_label_shape(data.shape, multi_output), rows * positions)

    def predict(data: Array) -> Array:
        return probabilities(widened(data).reshape(grid), 1).reshape(data.shape).astype(data.dtype)

    def class_errors(output: Array, label: Array) -> Array:
        output, classes = output.reshape(rows, -1, positions), label.astype("int32").ravel()
        count = output.shape[1]
        wanted = classes[: rows * positions].reshape(rows, 1, positions)
        target = (wanted == jnp.arange(count, dtype="int32")[:, None]).astype(output.dtype)
        if smooth_alpha and not multi_output:
            target = target * (1 - smooth_alpha) + (1 - target) * (smooth_alpha / max(count - 1, 1))
        errors = jnp.where(wanted == int(ignore_label), 0, output - target) if use_ignore else output - target
        if normalization == "valid":
            return errors / jnp.maximum((classes != int(ignore_label)).sum(), 1).astype(output.dtype)
        return errors / (label.size if normalization == "batch" else positions)

    def gradient(head: Array, output: Array, label: Array, scale: Any) -> Array:
        output = widened(output)
        errors = output - label.astype(output.dtype) if label.shape == output.shape else class_errors(output, label)
        return errors.reshape(head.shape) * like(scale, output) * (head if out_grad else 1)

    return _with_gradient(predict, gradient, data, label, grad_scale)


def _target_shape(data: Shape) -> Shape:
    return data[:1] if data[1:] == (1,) else data


def _regression(
    predict: Callable[[Array], Array], slope: Callable[[Array], Array], data: Array, label: Array, grad_scale: Any
) -> Array:
    _check_label(label, data, _target_shape(data.shape))

    def gradient(head: Array, output: Array, label: Array, scale: Any) -> Array:
        output = widened(output)
        errors = output - label.reshape(output.shape).astype(output.dtype)
        return slope(errors) * like(scale / math.prod(output.shape[1:]), output)

    return _with_gradient(predict, gradient, data, label, grad_scale)


_REGRESSION = {"shapes": proposes(lambda attrs, data: _target_shape(data)), **_LABELLED}


@operator("LinearRegressionOutput", **_REGRESSION)
def linear_regression_output(data: Array, label: Array, *, grad_scale: Scalar = 1.0) -> Array:
    """Output the data, with the gradient `(data - label) * grad_scale / outputs per sample`."""
    return _regression(_identity, _identity, data, label, grad_scale)


@operator("LogisticRegressionOutput", **_REGRESSION)
def logistic_regression_output(data: Array, label: Array, *, grad_scale: Scalar = 1.0) -> Array:
    """Output `sigmoid(data)`, with the gradient `(output - label) * grad_scale / outputs per sample`."""
    return _regression(jax.nn.sigmoid, _identity, data, label, grad_scale)


@operator("MAERegressionOutput", **_REGRESSION)
def mae_regression_output(data: Array, label: Array, *, grad_scale: Scalar = 1.0) -> Array:
    """Output the data, with the gradient `sign(data - label) * grad_scale / outputs per sample`."""
    return _regression(_identity, lambda errors: jnp.where(errors > 0, 1, -1), data, label, grad_scale)


@operator(
    "SVMOutput",
    shapes=proposes(lambda attrs, data: _class_label_shape(data)),
    **_LABELLED,
    classes=along_last_axis,
)
def svm_output(
    data: Array, label: Array, *, margin: float = 1.0, regularization_coefficient: float = 1.0, use_linear: bool = False
) -> Array:
    """Output the scores, with the gradient of a one-against-all hinge loss, which is squared unless `use_linear`."""
    _check_label(label, data, _class_label_shape(data.shape))

    def gradient(head: Array, scores: Array, label: Array) -> Array:
        correct = label.astype("int32").reshape(*scores.shape[:-1], 1) == jnp.arange(scores.shape[-1])
        side = jnp.where(correct, 1, -1).astype(scores.dtype)
        shortfall = margin - side * scores
        return jnp.where(shortfall > 0, -regularization_coefficient * side * (1 if use_linear else 2 * shortfall), 0)

    return _with_gradient(_identity, gradient, data, label)


@operator("MakeLoss", names_input=True, loss=True, shapes=same_shape)
def scaled_loss(
    data: Array, *, grad_scale: Scalar = 1.0, valid_thresh: float = 0.0, normalization: _Normalization = "null"
) -> Array:
    """Treat the data as a loss: each element's gradient is `grad_scale`.

    "valid" divides that by the number of elements above `valid_thresh`. "batch" divides it by the product of all
    dimensions but the last, which is the batch size only for a matrix.
    """
    count: Array | int = math.prod(data.shape[:-1]) if normalization == "batch" else 1
    if normalization == "valid":
        count = jnp.maximum((data > valid_thresh).sum(), 1)
    return _with_gradient(_identity, lambda head, _, slope: jnp.full_like(head, slope), data, grad_scale / count)


@operator("make_loss", loss=True, outputs=("loss",), shapes=same_shape)
def make_loss(data: Array) -> Array:
    """Treat the data as a loss: each element's gradient is 1."""
    return _with_gradient(_identity, lambda head, _: jnp.ones_like(head), data)


def _unit_averages(attrs: Attrs, data: Shape) -> dict[str, Shape]:
    if len(data) != 2:
        raise ValueError(f"data must have the shape (batch, units), not {data}")
    return {"moving_avg": data[1:]}


@operator(
    "IdentityAttachKLSparseReg",
    weights=_unit_averages,
    shapes=keeps_shape,
    aux=("moving_avg",),
    momentum=lambda attrs: attrs.momentum,
    inits={"moving_avg": "zero"},
)
def attach_sparseness_penalty(
    data: Array,
    moving_avg: Array,
    *,
    sparseness_target: float = 0.1,
    penalty: float = 1e-3,
    momentum: float = 0.9,
    is_train: bool,
) -> list[Array]:
    """Pass sigmoid activations through, adding the gradient of a penalty on each unit's moving average.

    The penalty is the Kullback-Leibler divergence of that average from `sparseness_target`.
    """
    observed = lax.stop_gradient(data.mean(0))
    average = momentum * moving_avg + (1 - momentum) * observed
    slope = penalty * ((1 - sparseness_target) / (1 - average) - sparseness_target / average)
    output = _with_gradient(_identity, lambda head, _, slope: head + slope, data, slope)
    return [output, observed] if is_train else [output]
