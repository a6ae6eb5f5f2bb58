"""The activation layers."""

from collections.abc import Callable
from typing import Literal

import jax
import jax.numpy as jnp
from jax import Array

from .core.attributes import Attrs, Shape
from .core.channels import with_slopes
from .core.layer_rules import along, proposes, widened
from .core.registry import operator
from .core.rules import same_shape

_SELU_ALPHA, _SELU_SCALE = 1.6732632423543772, 1.0507009873554805

_SMOOTH: dict[str, Callable[[Array], Array]] = {
    "sigmoid": jax.nn.sigmoid,
    "tanh": jnp.tanh,
    "softrelu": jax.nn.softplus,
    "softsign": jax.nn.soft_sign,
}


@operator("Activation", shapes=same_shape, elementwise=True)
def activation(data: Array, *, act_type: Literal["relu", "sigmoid", "tanh", "softrelu", "softsign"]) -> Array:
    """Apply a function to each element. "softrelu" is `log(1 + exp(x))`, and "softsign" is `x / (1 + abs(x))`."""
    return jax.nn.relu(data) if act_type == "relu" else _SMOOTH[act_type](widened(data)).astype(data.dtype)


@jax.custom_jvp
def _selu(data: Array) -> Array:
    return _SELU_SCALE * jax.nn.elu(data, _SELU_ALPHA)


# Below zero MXNet's slope is up to 0.09 less than the derivative, and training reproduces its numbers.
_selu.defjvps(lambda tangent, output, data: tangent * _SELU_SCALE * jnp.where(data > 0, 1, _SELU_ALPHA + output))


def _usual_gamma(attrs: Attrs, data: Shape) -> Shape:
    return data[1:2] or data


def _learned_slope(gamma: Array, data: Array) -> Array:
    slope = along(gamma, min(1, data.ndim - 1), data.ndim) if gamma.ndim == 1 else gamma
    if gamma.ndim == data.ndim - 1 > 1:
        slope = gamma[None]
    if slope.ndim != data.ndim or any(size not in (1, full) for size, full in zip(slope.shape, data.shape)):
        usual = data.shape[1:2] or data.shape
        raise ValueError(f"gamma must have shape {usual} or (1,), or broadcast against the data")
    return slope


@operator(
    "LeakyReLU",
    inputs=lambda attrs: ("data", "gamma") if attrs.act_type == "prelu" else ("data",),
    hidden_outputs=lambda attrs: int(attrs.act_type == "rrelu"),
    shapes=proposes(_usual_gamma),
    inits={"gamma": '["Constant", {"value": 0.25}]'},
    channels_last=with_slopes,
)
def leaky_relu(
    data: Array,
    gamma: Array | None = None,
    *,
    act_type: Literal["leaky", "prelu", "rrelu", "elu", "selu", "gelu"] = "leaky",
    slope: float = 0.25,
    lower_bound: float = 0.125,
    upper_bound: float = 0.334,
    key: Array,
    is_train: bool,
) -> Array:
    """Apply a rectifier that lets some of a negative input through.

    Below zero, "leaky" gives `slope * x`, "prelu" learns a slope `gamma` for each channel, "rrelu" draws each slope
    between the two bounds in training and takes their mean otherwise, and "elu" gives `slope * (exp(x) - 1)`. "selu" is
    the self-normalizing "elu", and "gelu" is `x` times the normal distribution function.
    """
    values = widened(data)
    if act_type == "gelu":
        return jax.nn.gelu(values, approximate=False).astype(data.dtype)
    if act_type in ("elu", "selu"):
        return (jax.nn.elu(values, slope) if act_type == "elu" else _selu(values)).astype(data.dtype)
    factor: Array | float = slope
    if gamma is not None:
        factor = _learned_slope(gamma, data)
    elif act_type == "rrelu" and is_train:
        factor = jax.random.uniform(key, data.shape, values.dtype, lower_bound, upper_bound)
    elif act_type == "rrelu":
        factor = (lower_bound + upper_bound) / 2
    return jnp.where(values > 0, values, values * factor).astype(data.dtype)
