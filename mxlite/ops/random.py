"""Random operators. Each distribution is one sampler, registered for numbers, for arrays and after another array."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..base import FLOAT32, is_float
from .core.attributes import Attrs, DType, Scalar, Shape
from .core.registry import DTypes, operator
from .core.rules import equal_inputs, gives, keeps_shape, same_shape
from .core.signatures import declare

# (key, shape, *parameters) -> samples. The parameters broadcast to `shape`, and have the dtype to compute in.
Sampler = Callable[..., Array]

_POSITIVE = ("positive", lambda value: value > 0)
_NOT_NEGATIVE = ("zero or more", lambda value: value >= 0)
_DOMAINS: dict[str, dict[str, tuple[str, Callable[[float], bool]]]] = {
    "normal": {"scale": _NOT_NEGATIVE},
    "gamma": {"alpha": _POSITIVE, "beta": _POSITIVE},
    "exponential": {"lam": _POSITIVE},
    "poisson": {"lam": _NOT_NEGATIVE},
    "negative_binomial": {"k": _POSITIVE, "p": ("above 0 and at most 1", lambda value: 0 < value <= 1)},
    "generalized_negative_binomial": {"mu": _NOT_NEGATIVE, "alpha": _NOT_NEGATIVE},
}


def check_parameters(distribution: str, parameters: Mapping[str, Any]) -> None:
    """Raise ValueError for a parameter outside the distribution's domain. Arrays and traced numbers pass."""
    numbers = {name: value for name, value in parameters.items() if isinstance(value, (int, float, np.number))}
    for name, (wanted, holds) in _DOMAINS.get(distribution, {}).items():
        if name in numbers and not holds(float(numbers[name])):
            raise ValueError(f"{name} must be {wanted}, not {numbers[name]}")
    if "low" in numbers and "high" in numbers:
        low, high = numbers["low"], numbers["high"]
        if high < low or (high == low and distribution == "randint"):
            raise ValueError(f"the range from low={low} to high={high} is empty")


def sample_dtype(dtype: np.dtype | None, integers: bool = False) -> np.dtype:
    """Return the dtype of samples, by default float32 or int32. Raises ValueError for one of the wrong kind."""
    if dtype is None:
        return np.dtype("int32") if integers else FLOAT32
    if integers and dtype.kind not in "iu":
        raise ValueError(f"the dtype must be an integer type, not {dtype}")
    if not integers and not is_float(dtype):
        raise ValueError(f"the dtype must be a floating-point type, not {dtype}. For integers use randint")
    return dtype


def _draw(sampler: Sampler, key: Array, shape: Shape, dtype: np.dtype | None, parameters: Any) -> Array:
    dtype = sample_dtype(dtype)
    precise = jnp.promote_types(dtype, FLOAT32)
    return sampler(key, shape, *(lax.stop_gradient(jnp.asarray(item, precise)) for item in parameters)).astype(dtype)


def _float32_by_default(attrs: Attrs, inputs: DTypes, outputs: DTypes) -> tuple[DTypes, DTypes]:
    return inputs, [FLOAT32 if attrs.dtype is None else attrs.dtype]


def _distribution(name: str, *aliases: str, arrays: tuple[str, ...] = (), **defaults: float) -> Callable[..., Sampler]:
    """Register a sampler as `_random_X`, `_random_X_like` and `_sample_X`, whose inputs `arrays` may rename."""
    arrays = arrays or tuple(defaults)
    numbers = {parameter: (Scalar, default) for parameter, default in defaults.items()}
    layout = {"shape": (Shape | None, None), "dtype": (DType | None, None)}

    def decorate(sampler: Sampler) -> Sampler:
        def from_numbers(key: Array, shape: Shape | None, dtype: np.dtype | None, **given: Any) -> Array:
            check_parameters(name, given)
            return _draw(sampler, key, shape or (1,), dtype, [given[parameter] for parameter in defaults])

        def after_array(key: Array, data: Array, **given: Any) -> Array:
            return from_numbers(key, data.shape, data.dtype, **given)

        def from_arrays(key: Array, shape: Shape | None, dtype: np.dtype | None, **given: Array) -> Array:
            if len({array.shape for array in given.values()}) > 1:
                raise ValueError("the parameters must have one shape")
            batch, each = given[arrays[0]].shape, shape or ()
            parameters = [given[parameter].reshape(batch + (1,) * len(each)) for parameter in arrays]
            return _draw(sampler, key, batch + each, dtype, parameters)

        doc = str(sampler.__doc__)
        operator(f"_random_{name}", f"random_{name}", *aliases, dtypes=_float32_by_default, differentiable=False)(
            declare(from_numbers, doc, (), numbers | layout)
        )
        operator(f"_random_{name}_like", shapes=same_shape, differentiable=False)(
            declare(after_array, f"{doc} The result has the shape and dtype of `data`.", ("data",), numbers)
        )
        operator(
            f"_sample_{name}",
            f"sample_{name}",
            shapes=equal_inputs,
            dtypes=_float32_by_default,
            differentiable=False,
        )(declare(from_arrays, f"{doc} Each element of the parameters gets `shape` draws.", arrays, layout))
        return sampler

    return decorate


@_distribution("uniform", "uniform", low=0, high=1)
def _uniform(key: Array, shape: Shape, low: Array, high: Array) -> Array:
    """Draw evenly from [low, high)."""
    return low + (high - low) * jax.random.uniform(key, shape, low.dtype)


@_distribution("normal", "normal", arrays=("mu", "sigma"), loc=0, scale=1)
def _normal(key: Array, shape: Shape, loc: Array, scale: Array) -> Array:
    """Draw from a normal distribution, given its mean and standard deviation."""
    return loc + scale * jax.random.normal(key, shape, loc.dtype)


@_distribution("gamma", alpha=1, beta=1)
def _gamma(key: Array, shape: Shape, alpha: Array, beta: Array) -> Array:
    """Draw from a gamma distribution with shape `alpha` and scale `beta`."""
    return beta * jax.random.gamma(key, alpha, shape, alpha.dtype)


@_distribution("exponential", lam=1)
def _exponential(key: Array, shape: Shape, lam: Array) -> Array:
    """Draw from an exponential distribution with rate `lam`."""
    return jax.random.exponential(key, shape, lam.dtype) / lam


@_distribution("poisson", lam=1)
def _poisson(key: Array, shape: Shape, lam: Array) -> Array:
    """Draw from a Poisson distribution with mean `lam`."""
    return jax.random.poisson(key, lam, shape)


@_distribution("negative_binomial", k=1, p=1)
def _negative_binomial(key: Array, shape: Shape, k: Array, p: Array) -> Array:
    """Draw the number of failures before `k` successes, each of probability `p`."""
    return _generalized_negative_binomial(key, shape, k * (1 - p) / p, 1 / k)


@_distribution("generalized_negative_binomial", mu=1, alpha=1)
def _generalized_negative_binomial(key: Array, shape: Shape, mu: Array, alpha: Array) -> Array:
    """Draw counts with mean `mu` and variance `mu + alpha * mu**2`."""
    for_rates, for_counts = jax.random.split(key)
    rates = _gamma(for_rates, shape, 1 / jnp.where(alpha == 0, 1, alpha), alpha * mu)
    return _poisson(for_counts, shape, jnp.where(alpha == 0, mu, rates))


def _int32_by_default(attrs: Attrs, inputs: DTypes, outputs: DTypes) -> tuple[DTypes, DTypes]:
    return inputs, [np.dtype("int32") if attrs.dtype is None else attrs.dtype]


@operator("_random_randint", "random_randint", dtypes=_int32_by_default, differentiable=False)
def randint(*, low: Scalar, high: Scalar, shape: Shape | None = None, dtype: DType | None = None, key: Array) -> Array:
    """Draw integers evenly from [low, high), as int32 unless `dtype` says otherwise."""
    check_parameters("randint", {"low": low, "high": high})
    dtype = sample_dtype(dtype, integers=True)
    return jax.random.randint(key, shape or (1,), jnp.asarray(low, "int64"), jnp.asarray(high, "int64"), dtype)


def _multinomial_dtypes(attrs: Attrs, inputs: DTypes, outputs: DTypes) -> tuple[DTypes, DTypes]:
    return inputs, [attrs.dtype, inputs[0]][: len(outputs)]


@operator(
    "_sample_multinomial",
    "sample_multinomial",
    outputs=lambda attrs: 2 if attrs.get_prob else ("output",),
    dtypes=_multinomial_dtypes,
)
def multinomial(
    data: Array, *, shape: Shape = (), get_prob: bool = False, dtype: DType = "int32", key: Array
) -> list[Array]:
    """Draw indices by the probabilities on the last axis. `get_prob` adds their logarithms, which have a gradient."""
    classes = data.shape[-1]
    if classes - 1 > (2 ** (jnp.finfo(dtype).nmant + 1) if is_float(dtype) else jnp.iinfo(dtype).max):
        raise ValueError(f"{dtype} cannot hold the indices of {classes} classes")
    rows = data.reshape(-1, classes)
    totals = jnp.cumsum(lax.stop_gradient(rows), axis=1, dtype=jnp.promote_types(data.dtype, FLOAT32))
    # Levels in (0, 1] never select a class of probability zero.
    levels = 1 - jax.random.uniform(key, (len(rows), math.prod(shape)), totals.dtype)
    chosen = jax.vmap(jnp.searchsorted)(totals, levels * totals[:, -1:]).clip(max=classes - 1)
    results = [chosen.astype(dtype)]
    if get_prob:
        results.append(jnp.log(jnp.take_along_axis(rows, chosen, axis=1)))
    return [result.reshape(data.shape[:-1] + shape) for result in results]


@operator("_sample_unique_zipfian", outputs=2, dtypes=gives("int64"), differentiable=False)
def unique_zipfian(*, range_max: int, shape: Shape, key: Array) -> tuple[Array, Array]:
    """Fill each row with distinct log-uniform classes below `range_max`. Also return the draws that each row took."""
    if len(shape) != 2 or not 0 < shape[1] <= range_max:
        raise ValueError(f"shape must be (rows, classes in each), with at most range_max={range_max} classes")

    def draw(state: tuple[Array, Array, Array], key: Array) -> tuple[Array, Array, Array]:
        chosen, found, tries = state
        level = jax.random.uniform(jax.random.fold_in(key, tries), (), "float64", 0, math.log(range_max))
        candidate = jnp.round(jnp.exp(level)).astype("int64") - 1
        is_new = (chosen != candidate).all()
        return chosen.at[found].set(jnp.where(is_new, candidate, -1)), found + is_new, tries + 1

    def fill(key: Array) -> tuple[Array, Array]:
        start = jnp.full(shape[1], -1, "int64"), jnp.zeros((), "int64"), jnp.zeros((), "int64")
        chosen, _, tries = lax.while_loop(lambda state: state[1] < shape[1], lambda state: draw(state, key), start)
        return chosen, tries

    return jax.vmap(fill)(jax.random.split(key, shape[0]))


@operator("_shuffle", "shuffle", shapes=keeps_shape)
def shuffle(data: Array, *, key: Array) -> Array:
    """Put the rows (the first axis) in a random order."""
    return data[jax.random.permutation(key, len(data))]
