"""Batch normalization, under its present and its former names."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..engine.meetings import sum_over_contexts
from . import cpu
from .core.attributes import Attrs, Shape
from .core.channels import along_axis
from .core.layer_rules import along, wide, widened
from .core.registry import DTypes, Names, Operator, PythonOperator, operator
from .core.rules import keeps_shape, normalize_axis, same_shape
from .core.signatures import takes_attributes_of
from .cpu.batch_norm import normalize

_STATES = ("moving_mean", "moving_var")
_VECTORS = ("gamma", "beta", *_STATES)


def _weights(attrs: Attrs, data: Shape) -> dict[str, Shape]:
    return dict.fromkeys(_VECTORS, (data[normalize_axis(getattr(attrs, "axis", 1), len(data))],))


def _dtypes(attrs: Attrs, inputs: DTypes, outputs: DTypes) -> tuple[DTypes, DTypes]:
    data = outputs[0] if inputs[0] is None else inputs[0]
    if data is None:
        return inputs, outputs
    vectors = [wide(data) if dtype is None else dtype for dtype in inputs[1:]]
    return [data, *vectors], [data, *[wide(data)] * (len(outputs) - 1)]


def _outputs(attrs: Attrs) -> Names:
    return ("output", "mean", "var") if attrs.output_mean_var else ("output",)


def _rules(*hints: str, hidden: int = 0) -> dict[str, Any]:
    return {
        "outputs": _outputs,
        "hidden_outputs": lambda attrs: hidden + (0 if attrs.output_mean_var else 2),
        "weights": _weights,
        "shapes": keeps_shape,
        "loose": _VECTORS,
        "dtypes": _dtypes,
        "aux": _STATES,
        "momentum": lambda attrs: None if attrs.use_global_stats else attrs.momentum,
        "inits": {"moving_mean": "zero", "moving_var": "one"},
        "hints": hints,
    }


def _normalize(
    data: Array,
    vectors: tuple[Array, ...],
    axis: int,
    eps: float,
    fix_gamma: bool,
    from_batch: bool,
    statistics: tuple[Array, Array] | None = None,
) -> tuple[Array, Array, Array, list[Array]]:
    """Return the output, the mean and variance that it used, and the observations for the moving averages.

    `statistics` are the mean and variance of a larger batch, which `data` is a part of.
    """
    values, axis = widened(data), axis % data.ndim
    gamma, beta, mean, variance = (vector.astype(values.dtype) for vector in vectors)
    gamma = jnp.ones_like(gamma) if fix_gamma else gamma
    if statistics or not from_batch:
        mean, variance = (item.astype(values.dtype) for item in statistics or lax.stop_gradient((mean, variance)))
        scale = lax.rsqrt(variance + eps) * gamma
        output = (values - along(mean, axis, data.ndim)) * along(scale, axis, data.ndim) + along(beta, axis, data.ndim)
    elif axis == data.ndim - 1 and cpu.serves(values):
        output, mean, variance = normalize(values, gamma, beta, eps)
    else:
        others = tuple(i for i in range(data.ndim) if i != axis)
        mean = values.mean(others)
        centered = values - along(mean, axis, data.ndim)
        variance = (centered * centered).mean(others)
        output = centered * along(lax.rsqrt(variance + eps) * gamma, axis, data.ndim) + along(beta, axis, data.ndim)
    mean, variance = lax.stop_gradient((mean, variance))
    observed = [mean.astype(vectors[2].dtype), variance.astype(vectors[3].dtype)] if from_batch else []
    return output.astype(data.dtype), mean, variance, observed


# The calibration range only guides a later quantization.
_HINTS = ("cudnn_off", "min_calib_range", "max_calib_range")


@operator("BatchNorm", "CuDNNBatchNorm", **_rules(*_HINTS), channels_last=along_axis)
def batch_norm(
    data: Array,
    gamma: Array,
    beta: Array,
    moving_mean: Array,
    moving_var: Array,
    *,
    eps: float = 1e-3,
    momentum: float = 0.9,
    fix_gamma: bool = True,
    use_global_stats: bool = False,
    output_mean_var: bool = False,
    axis: int = 1,
    is_train: bool,
) -> list[Array]:
    """Compute `(data - mean) / sqrt(var + eps) * gamma + beta` for each channel along `axis`.

    Training takes the batch's statistics, unless `use_global_stats`, and its backward pass moves the stored ones
    towards them. `fix_gamma` treats gamma as 1. `output_mean_var` adds the mean and `1 / sqrt(var + eps)` as outputs.
    """
    vectors, from_batch = (gamma, beta, moving_mean, moving_var), is_train and not use_global_stats
    output, mean, variance, observed = _normalize(data, vectors, axis, eps, fix_gamma, from_batch)
    return [output, *([mean, lax.rsqrt(variance + eps)] if output_mean_var else []), *observed]


@operator("_contrib_BatchNormWithReLU", **_rules(*_HINTS, hidden=1), channels_last=along_axis)
@takes_attributes_of(batch_norm)
def batch_norm_with_relu(
    data: Array, gamma: Array, beta: Array, moving_mean: Array, moving_var: Array, **attributes: Any
) -> list[Array]:
    """Apply BatchNorm and then a ReLU."""
    output, *rest = batch_norm(data, gamma, beta, moving_mean, moving_var, **attributes)
    return [jax.nn.relu(output), *rest]


def _moments(data: Array) -> Array:
    """Return each channel's count, sum and sum of squares. In float64 their sums do not lose the spread."""
    values, others = widened(data), (0, *range(2, data.ndim))
    mean = values.mean(others)
    variance = jnp.square(values - along(mean, 1, data.ndim)).mean(others)
    mean, variance = mean.astype("float64"), variance.astype("float64")
    return data.size // data.shape[1] * jnp.stack([jnp.ones_like(mean), mean, variance + mean * mean])


def _summed(data: Array, *, ndev: int) -> Array:
    """Sum over `ndev` contexts when training."""
    raise NotImplementedError("it runs in Python")


class _SumOverContexts(PythonOperator):
    def run(
        self, attrs: Attrs, inputs: list[Any], is_train: bool, state: dict[Any, Any]
    ) -> tuple[list[Any], Callable[[list[Any]], Sequence[Any]]]:
        def total(arrays: list[Any]) -> list[Any]:
            (array,) = arrays
            value = sum_over_contexts(array.value, array._ctx, attrs.ndev) if is_train else array.value
            return [array._holding(value, array._ctx)]

        # Every context's loss depends on each one's part, so the gradient is the same sum.
        return total(inputs), total


def _by_moments(
    data: Array,
    gamma: Array,
    beta: Array,
    moving_mean: Array,
    moving_var: Array,
    moments: Array,
    *,
    eps: float,
    momentum: float,
    fix_gamma: bool,
    use_global_stats: bool,
    output_mean_var: bool,
    is_train: bool,
) -> list[Array]:
    """Apply BatchNorm along axis 1, with the statistics that `moments` give."""
    mean = moments[1] / moments[0]
    statistics = (mean, jnp.maximum(moments[2] / moments[0] - mean * mean, 0)) if is_train else None
    vectors = gamma, beta, moving_mean, moving_var
    output, mean, variance, observed = _normalize(data, vectors, 1, eps, fix_gamma, is_train, statistics)
    return [output, *([mean, variance] if output_mean_var else []), *observed]


_MOMENTS = Operator("SyncBatchNorm", _moments, dtypes=lambda attrs, inputs, outputs: (inputs, [np.dtype("float64")]))
_SUM = _SumOverContexts("SyncBatchNorm", _summed, shapes=same_shape)
_BY_MOMENTS = dataclasses.replace(Operator("SyncBatchNorm", _by_moments, **_rules()), loose=(*_VECTORS, "moments"))


def _in_steps(attrs: Attrs) -> Callable[[Sequence[Any], Callable[..., Any]], list[Any]] | None:
    def steps(inputs: Sequence[Any], apply: Callable[..., Any]) -> list[Any]:
        moments = apply(_SUM, apply(_MOMENTS, inputs[:1], {}), {"ndev": attrs.ndev})
        return apply(_BY_MOMENTS, [*inputs, *moments], {name: getattr(attrs, name) for name in _BY_MOMENTS.attributes})

    return steps if attrs.ndev > 1 and not attrs.use_global_stats else None


@operator("BatchNorm_v1", **_rules())
# `key` names the layer to the other devices. It is a hint because a keyword of that name would get a random key.
@operator("_contrib_SyncBatchNorm", **_rules("key"), joins_contexts=_in_steps)
def batch_norm_v1(
    data: Array,
    gamma: Array,
    beta: Array,
    moving_mean: Array,
    moving_var: Array,
    *,
    eps: float = 1e-3,
    momentum: float = 0.9,
    fix_gamma: bool = True,
    use_global_stats: bool = False,
    output_mean_var: bool = False,
    ndev: int = 1,
    is_train: bool,
) -> list[Array]:
    """Apply BatchNorm along axis 1; `output_mean_var` gives the variance itself. `ndev` contexts share statistics."""
    vectors, from_batch = (gamma, beta, moving_mean, moving_var), is_train and not use_global_stats
    if from_batch and ndev != 1:
        raise ValueError(f"only SyncBatchNorm, outside control flow and `to_jax`, shares statistics: ndev={ndev}")
    output, mean, variance, observed = _normalize(data, vectors, 1, eps, fix_gamma, from_batch)
    return [output, *([mean, variance] if output_mean_var else []), *observed]
