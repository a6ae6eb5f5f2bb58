"""Normalization within each sample: by layer, instance, group, neighbouring channels and length."""

from typing import Literal

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from .core.attributes import Attrs, Shape
from .core.layer_rules import along, check_rank, widened
from .core.registry import Names, operator
from .core.rules import keeps_shape, normalize_axis, same_shape


def _standardize(data: Array, axes: Shape, eps: float, gamma: Array, beta: Array, axis: int) -> list[Array]:
    """Return the data standardized over `axes` and then scaled along `axis`, with its mean and standard deviation."""
    values = widened(data)
    mean = values.mean(axes, keepdims=True)
    centered = values - mean
    variance = (centered * centered).mean(axes, keepdims=True) + eps
    output = centered * lax.rsqrt(variance) * along(gamma, axis, data.ndim) + along(beta, axis, data.ndim)
    return [part.astype(data.dtype) for part in (output, *lax.stop_gradient((mean, jnp.sqrt(variance))))]


def _scale_and_shift(size: int) -> dict[str, Shape]:
    return {"gamma": (size,), "beta": (size,)}


def _outputs(attrs: Attrs) -> Names:
    return ("output", "mean", "std") if attrs.output_mean_var else ("output",)


def _hidden(attrs: Attrs) -> int:
    return 0 if attrs.output_mean_var else 2


def _layer_weights(attrs: Attrs, data: Shape) -> dict[str, Shape]:
    return _scale_and_shift(data[normalize_axis(attrs.axis, len(data))])


@operator("LayerNorm", outputs=_outputs, hidden_outputs=_hidden, weights=_layer_weights, shapes=keeps_shape)
def layer_norm(
    data: Array, gamma: Array, beta: Array, *, axis: int = -1, eps: float = 1e-5, output_mean_var: bool = False
) -> list[Array]:
    """Standardize along `axis`, then scale by gamma and add beta. `output_mean_var` adds the mean and deviation."""
    return _standardize(data, (axis,), eps, gamma, beta, axis)[: 3 if output_mean_var else 1]


def _instance_weights(attrs: Attrs, data: Shape) -> dict[str, Shape]:
    check_rank(data, 3, "(batch, channels, positions)")
    return _scale_and_shift(data[1])


@operator("InstanceNorm", hidden_outputs=2, weights=_instance_weights, shapes=keeps_shape)
def instance_norm(data: Array, gamma: Array, beta: Array, *, eps: float = 1e-3) -> Array:
    """Standardize each channel of each sample over its positions, then scale by gamma and add beta."""
    return _standardize(data, tuple(range(2, data.ndim)), eps, gamma, beta, 1)[0]


def _group_weights(attrs: Attrs, data: Shape) -> dict[str, Shape]:
    check_rank(data, 2, "(batch, channels)")
    if attrs.num_groups < 1 or data[1] % attrs.num_groups:
        raise ValueError(f"num_groups={attrs.num_groups} must divide the data's {data[1]} channels")
    return _scale_and_shift(attrs.num_groups)


@operator("GroupNorm", outputs=_outputs, hidden_outputs=_hidden, weights=_group_weights, shapes=keeps_shape)
def group_norm(
    data: Array, gamma: Array, beta: Array, *, num_groups: int = 1, eps: float = 1e-5, output_mean_var: bool = False
) -> list[Array]:
    """Standardize each group of channels of each sample. Gamma and beta have one entry for each group."""
    output, mean, deviation = _standardize(data.reshape(data.shape[0], num_groups, -1), (2,), eps, gamma, beta, 1)
    return [output.reshape(data.shape), mean[..., 0], deviation[..., 0]][: 3 if output_mean_var else 1]


@operator("LRN", names_input=True, hidden_outputs=1, shapes=same_shape)
def local_response_norm(
    data: Array, *, alpha: float = 1e-4, beta: float = 0.75, knorm: float = 2.0, nsize: int
) -> Array:
    """Divide by `(knorm + alpha / nsize * s) ** beta`, where s sums the squares of `nsize` neighbouring channels."""
    check_rank(data.shape, 2, "(batch, channels)")
    if nsize < 1 or nsize % 2 == 0:
        raise ValueError(f"nsize must be a positive odd number, not {nsize}")
    values = widened(data)
    window = [nsize if axis == 1 else 1 for axis in range(data.ndim)]
    squares = lax.reduce_window(values * values, np.zeros((), values.dtype), lax.add, window, [1] * data.ndim, "SAME")
    return (values * (knorm + alpha / nsize * squares) ** -beta).astype(data.dtype)


@operator("L2Normalization", names_input=True, hidden_outputs=1, shapes=same_shape)
def l2_normalization(
    data: Array, *, eps: float = 1e-10, mode: Literal["instance", "channel", "spatial"] = "instance"
) -> Array:
    """Divide by the Euclidean length of each sample, of each position's channels, or of each channel's positions."""
    first = 2 if mode == "spatial" else 1
    check_rank(data.shape, first + 1, f"for mode={mode!r}")
    values = widened(data)
    squares = (values * values).sum((1,) if mode == "channel" else tuple(range(first, data.ndim)), keepdims=True)
    return (values / jnp.sqrt(squares + eps)).astype(data.dtype)
