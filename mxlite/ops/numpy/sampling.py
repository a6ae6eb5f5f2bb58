"""NumPy's random distributions. Each parameter is a number, or an input where its attribute is None."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ...base import FLOAT32, Shape
from ..core.attributes import Attrs, Axes, DType, Floats, Scalar
from ..core.signatures import declare
from ..random import sample_dtype
from .registration import floating, np_operator

_INPUTS = ("input1", "input2")


def _standard(draw: Callable[..., Array], transform: Callable[..., Array]) -> Callable[..., Array]:
    """Return a sampler that transforms standard draws, so that gradients reach its parameters."""
    return lambda key, shape, *parameters: transform(draw(key, shape, parameters[0].dtype), *parameters)


def _located(draw: Callable[..., Array]) -> Callable[..., Array]:
    return _standard(draw, lambda noise, loc, scale: loc + scale * noise)


def _from_exponential(transform: Callable[..., Array]) -> Callable[..., Array]:
    return _standard(jax.random.exponential, transform)


def _gamma(key: Array, size: Shape, shape: Array, scale: Array) -> Array:
    return scale * jax.random.gamma(key, lax.stop_gradient(shape), size, scale.dtype)


# The parameters and the title of each, and its sampler: (key, shape, *parameters) -> samples.
DISTRIBUTIONS: dict[str, tuple[str, str, Callable[..., Array]]] = {
    "uniform": ("low high", "uniform", _standard(jax.random.uniform, lambda u, low, high: low + (high - low) * u)),
    "normal": ("loc scale", "normal", _located(jax.random.normal)),
    "logistic": ("loc scale", "logistic", _located(jax.random.logistic)),
    "gumbel": ("loc scale", "Gumbel", _located(jax.random.gumbel)),
    "gamma": ("shape scale", "gamma", _gamma),
    "exponential": ("scale", "exponential", _from_exponential(lambda e, scale: scale * e)),
    "rayleigh": ("scale", "Rayleigh", _from_exponential(lambda e, scale: scale * jnp.sqrt(2 * e))),
    "weibull": ("a", "Weibull", _from_exponential(lambda e, a: e ** (1 / a))),
    "pareto": ("a", "Pareto II", _from_exponential(lambda e, a: jnp.expm1(e / a))),
    "powerd": ("a", "power", _from_exponential(lambda e, a: jnp.exp(-e / a))),
}


def _result_shape(parameters: list[Array], size: Axes, batched: bool = False) -> Shape:
    shape = jnp.broadcast_shapes(*(parameter.shape for parameter in parameters))
    if size is None or batched:
        return (size or ()) + shape
    if len(shape) > len(size) or any(old not in (1, new) for old, new in zip(shape[::-1], size[::-1])):
        raise ValueError(f"parameters of shape {shape} cannot be broadcast to the size {size}")
    return size


def _register(name: str, operator_name: str, batched: bool = False) -> None:
    text, title, sampler = DISTRIBUTIONS[name]
    names = text.split()

    def body(key: Array, size: Axes, dtype: np.dtype, **given: Any) -> Array:
        arrays = (given[input_name] for input_name in _INPUTS)
        precise = jnp.promote_types(sample_dtype(dtype), FLOAT32)
        parameters = [jnp.asarray(next(arrays) if given[each] is None else given[each], precise) for each in names]
        return sampler(key, _result_shape(parameters, size, batched), *parameters).astype(dtype)

    def inputs(attrs: Attrs) -> tuple[str, ...]:
        return _INPUTS[: sum(getattr(attrs, each) is None for each in names)]

    attributes = dict.fromkeys(names, (Scalar | None, None)) | {"size": (Axes, None), "dtype": (DType, "float32")}
    doc = f"Draw from the {title} distribution" + (", `size` times for each set of parameters." if batched else ".")
    np_operator(operator_name, inputs=inputs)(declare(body, doc, _INPUTS[: len(names)], attributes))


for _name in DISTRIBUTIONS:
    _register(_name, f"_npi_{_name}")
for _name in ("uniform", "normal"):
    _register(_name, f"_npi_{_name}_n", batched=True)


@np_operator(
    "_npi_bernoulli",
    inputs=lambda attrs: _INPUTS[: attrs.prob is None and attrs.logit is None],
    differentiable=False,
)
def bernoulli(
    input1: Array | None = None,
    *,
    prob: Scalar | None = None,
    logit: Scalar | None = None,
    size: Axes = None,
    dtype: DType = "float32",
    is_logit: bool = False,
    key: Array,
) -> Array:
    """Draw ones with the probability `prob`, or `sigmoid(logit)`, and otherwise zeros."""
    level = jnp.asarray((logit if is_logit else prob) if input1 is None else input1, FLOAT32)
    chance = lax.logistic(level) if is_logit else level
    return jax.random.bernoulli(key, chance, _result_shape([level], size)).astype(dtype)


@np_operator("_npi_randint", differentiable=False)
def randint(*, low: Scalar, high: Scalar, size: Shape = (), dtype: DType = "int64", key: Array) -> Array:
    """Draw integers evenly from [low, high)."""
    return jax.random.randint(key, size, jnp.asarray(low, "int64"), jnp.asarray(high, "int64"), dtype)


@np_operator(
    "_npi_choice",
    inputs=lambda attrs: _INPUTS[: (attrs.a is None) + attrs.weighted],
    differentiable=False,
)
def choice(
    input1: Array | None = None,
    input2: Array | None = None,
    *,
    a: int | None = None,
    size: Axes = None,
    replace: bool = True,
    weighted: bool = False,
    key: Array,
) -> Array:
    """Draw positions below `a`, or below the length of the first input. The last input may give their weights."""
    arrays = [lax.stop_gradient(array) for array in (input1, input2) if array is not None]
    count = len(arrays[0]) if a is None else a
    return jax.random.choice(key, count, size or (), replace, floating(arrays[-1]) if weighted else None)


@np_operator("_npi_multinomial", inputs=lambda attrs: ("a",)[: attrs.pvals is None], differentiable=False)
def multinomial(
    a: Array | None = None, *, n: Scalar, pvals: Floats | None = None, size: Axes = None, key: Array
) -> Array:
    """Count how often each outcome comes up in `n` trials. The last outcome takes the probability that is left."""
    given = lax.stop_gradient(jnp.asarray(pvals if a is None else a, "float64"))
    chances = given.at[..., -1].set(jnp.maximum(1 - given[..., :-1].sum(-1), 0))
    return jax.random.multinomial(key, n, chances, shape=(size or ()) + chances.shape).astype("int64")
