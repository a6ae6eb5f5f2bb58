"""The functions of `np.random`. Each takes the Front first. Parameters are numbers, or arrays that broadcast."""

from typing import Any

import numpy as np

from ..base import as_dtype, numeric_types
from .front import Front
from .tables import borrow

_POSITIVE = ("a", "shape")


def draw(F: Front, distribution: str, parameters: dict[str, Any], **options: Any) -> Any:
    """Apply the operator of a distribution: numbers become its attributes, and other parameters its inputs."""
    numbers = {name: value for name, value in parameters.items() if isinstance(value, numeric_types)}
    for name, value in numbers.items():
        if (name == "scale" and float(value) < 0) or (name in _POSITIVE and float(value) <= 0):
            raise ValueError(f"{name} must be {'positive' if name in _POSITIVE else 'zero or more'}, not {value}.")
    inputs = [value for name, value in parameters.items() if name not in numbers]
    out = options.get("out")
    if out is not None and options.get("size") is None:
        options["size"] = out.shape
    return F.call(f"_npi_{distribution}", *inputs, **numbers, **options)


def uniform(
    F: Front, low: Any = 0.0, high: Any = 1.0, size: Any = None, dtype: Any = None, ctx: Any = None, out: Any = None
) -> Any:
    """Draw evenly from [low, high)."""
    return draw(F, "uniform", {"low": low, "high": high}, size=size, dtype=dtype, ctx=ctx, out=out)


def normal(
    F: Front, loc: Any = 0.0, scale: Any = 1.0, size: Any = None, dtype: Any = None, ctx: Any = None, out: Any = None
) -> Any:
    """Draw from a normal distribution, given its mean and standard deviation."""
    return draw(F, "normal", {"loc": loc, "scale": scale}, size=size, dtype=dtype, ctx=ctx, out=out)


def rand(F: Front, *size: int, **kwargs: Any) -> Any:
    """Draw evenly from [0, 1), in the shape given size by size."""
    return uniform(F, size=size, **kwargs)


def randn(F: Front, *size: int, **kwargs: Any) -> Any:
    """Draw from the standard normal distribution, in the shape given size by size."""
    return normal(F, size=size, **kwargs)


def lognormal(
    F: Front, mean: Any = 0.0, sigma: Any = 1.0, size: Any = None, dtype: Any = None, ctx: Any = None, out: Any = None
) -> Any:
    """Draw values whose logarithms are normal, with this mean and standard deviation."""
    return F.call("_npi_exp", normal(F, mean, sigma, size, dtype, ctx), out=out)


def logistic(F: Front, loc: Any = 0.0, scale: Any = 1.0, size: Any = None, ctx: Any = None, out: Any = None) -> Any:
    """Draw from a logistic distribution."""
    return draw(F, "logistic", {"loc": loc, "scale": scale}, size=size, ctx=ctx, out=out)


def gumbel(F: Front, loc: Any = 0.0, scale: Any = 1.0, size: Any = None, ctx: Any = None, out: Any = None) -> Any:
    """Draw from a Gumbel distribution."""
    return draw(F, "gumbel", {"loc": loc, "scale": scale}, size=size, ctx=ctx, out=out)


def exponential(F: Front, scale: Any = 1.0, size: Any = None, ctx: Any = None, out: Any = None) -> Any:
    """Draw from an exponential distribution with the mean `scale`."""
    return draw(F, "exponential", {"scale": scale}, size=size, ctx=ctx, out=out)


def rayleigh(F: Front, scale: Any = 1.0, size: Any = None, ctx: Any = None, out: Any = None) -> Any:
    """Draw from a Rayleigh distribution with the mode `scale`."""
    return draw(F, "rayleigh", {"scale": scale}, size=size, ctx=ctx, out=out)


def weibull(F: Front, a: Any, size: Any = None, ctx: Any = None, out: Any = None) -> Any:
    """Draw from a Weibull distribution with the shape `a`."""
    return draw(F, "weibull", {"a": a}, size=size, ctx=ctx, out=out)


def pareto(F: Front, a: Any, size: Any = None, ctx: Any = None, out: Any = None) -> Any:
    """Draw from a Pareto distribution with the shape `a`, shifted to start at 0."""
    return draw(F, "pareto", {"a": a}, size=size, ctx=ctx, out=out)


def power(F: Front, a: Any, size: Any = None, ctx: Any = None, out: Any = None) -> Any:
    """Draw from [0, 1] with a density proportional to `x ** (a - 1)`."""
    return draw(F, "powerd", {"a": a}, size=size, ctx=ctx, out=out)


def gamma(
    F: Front, shape: Any, scale: Any = 1.0, size: Any = None, dtype: Any = None, ctx: Any = None, out: Any = None
) -> Any:
    """Draw from a gamma distribution. No gradient reaches `shape`."""
    return draw(F, "gamma", {"shape": shape, "scale": scale}, size=size, dtype=dtype, ctx=ctx, out=out)


def chisquare(F: Front, df: Any, size: Any = None, dtype: Any = None, ctx: Any = None) -> Any:
    """Draw from the chi-square distribution with `df` degrees of freedom."""
    return gamma(F, F.functions["true_divide"](df, 2), 2.0, size, dtype, ctx)


def beta(F: Front, a: Any, b: Any, size: Any = None, dtype: Any = None, ctx: Any = None) -> Any:
    """Draw from a beta distribution."""
    if size is None:
        # Both parameters need the whole shape, or elements would share a draw.
        zeros = F.functions["multiply"](F.functions["add"](a, b), 0)
        a, b = (F.functions["add"](zeros, each) for each in (a, b))
    first, second = (gamma(F, each, size=size, dtype="float64", ctx=ctx) for each in (a, b))
    return (first / (first + second)).astype(as_dtype(dtype))


def multivariate_normal(F: Front, mean: Any, cov: Any, size: Any = None) -> Any:
    """Draw vectors from a normal distribution. `cov` must be positive definite."""
    mean, factor = F.operand(mean), F.call("_npi_cholesky", cov)
    centre = borrow(F, "broadcast_arrays", mean, F.call("_np_sum", factor, axis=-1))[0]
    noise = draw(F, "normal_n", {"loc": F.functions["zeros_like"](centre), "scale": 1.0}, size=size)
    return centre + F.call("_npi_einsum", factor, noise, subscripts="...ij,...j->...i")


def randint(
    F: Front, low: int, high: int | None = None, size: Any = None, dtype: Any = None, ctx: Any = None, out: Any = None
) -> Any:
    """Draw integers evenly from [low, high), or from [0, low). They are int64 by default."""
    low, high = (0, low) if high is None else (low, high)
    if high <= low:
        raise ValueError(f"The range from low={low} to high={high} is empty.")
    return draw(F, "randint", {"low": int(low), "high": int(high)}, size=size, dtype=dtype, ctx=ctx, out=out)


def _check_probabilities(name: str, values: Any, whole: bool) -> None:
    """Check probabilities given as plain numbers. Unless they are `whole`, the last stands for the rest."""
    values = np.asarray(values, float)
    total = values.sum() if whole else values[:-1].sum()
    if (values < 0).any() or total > 1 + 1e-4 or (whole and total < 1 - 1e-4):
        raise ValueError(f"{name} must hold probabilities that add up to 1, but they add up to {values.sum():g}.")


def choice(
    F: Front, a: Any, size: Any = None, replace: bool = True, p: Any = None, ctx: Any = None, out: Any = None
) -> Any:
    """Draw rows of `a`, or integers below it, with the probabilities `p` or evenly."""
    if p is not None and not isinstance(p, F.kind):
        _check_probabilities("p", p, whole=True)
    weights = () if p is None else (p,)
    attrs = {"size": size, "replace": replace, "weighted": p is not None, "ctx": ctx}
    if isinstance(a, numeric_types):
        return F.call("_npi_choice", *weights, a=a, out=out, **attrs)
    return F.call("take", a, F.call("_npi_choice", a, *weights, **attrs), out=out)


def multinomial(F: Front, n: int, pvals: Any, size: Any = None, ctx: Any = None) -> Any:
    """Count how often each outcome comes up in `n` trials. The last outcome takes the probability that is left."""
    if isinstance(pvals, F.kind):
        return F.call("_npi_multinomial", pvals, n=n, size=size, ctx=ctx)
    _check_probabilities("pvals", pvals, whole=False)
    return F.call("_npi_multinomial", n=n, pvals=tuple(pvals), size=size, ctx=ctx)


def permutation(F: Front, x: Any) -> Any:
    """Return the rows of an array, or the integers below a number, in a random order."""
    return F.call("_shuffle", F.call("_npi_arange", start=x, dtype="int64") if isinstance(x, numeric_types) else x)
