"""Probability densities. `sample` has the parameters' shape, or one more axis for several samples of each."""

import jax.numpy as jnp
from jax import Array, lax
from jax.scipy.special import gammaln, xlog1py, xlogy

from .core.registry import operator


def _aligned(sample: Array, *parameters: Array) -> list[Array]:
    shape = parameters[0].shape
    if any(item.shape != shape for item in parameters) or shape not in (sample.shape, sample.shape[:-1]):
        raise ValueError("the parameters must all have the shape of sample, with or without its last axis")
    return [item if shape == sample.shape else item[..., None] for item in parameters]


def _density(logarithm: Array, is_log: bool) -> Array:
    return logarithm if is_log else jnp.exp(logarithm)


@operator("_random_pdf_uniform", "random_pdf_uniform")
def uniform(sample: Array, low: Array, high: Array, *, is_log: bool = False) -> Array:
    """The uniform density, `1 / (high - low)`, whether or not the sample lies between the two."""
    low, high = _aligned(sample, low, high)
    return jnp.broadcast_to(_density(-jnp.log(high - low), is_log), sample.shape)


@operator("_random_pdf_normal", "random_pdf_normal")
def normal(sample: Array, mu: Array, sigma: Array, *, is_log: bool = False) -> Array:
    """The normal density with mean `mu` and standard deviation `sigma`."""
    mu, sigma = _aligned(sample, mu, sigma)
    return _density(-0.5 * ((sample - mu) / sigma) ** 2 - jnp.log(sigma * (2 * jnp.pi) ** 0.5), is_log)


@operator("_random_pdf_gamma", "random_pdf_gamma")
def gamma(sample: Array, alpha: Array, beta: Array, *, is_log: bool = False) -> Array:
    """The gamma density with shape `alpha`. `beta` is a rate here, though it is a scale when sampling."""
    alpha, beta = _aligned(sample, alpha, beta)
    return _density(alpha * jnp.log(beta) + xlogy(alpha - 1, sample) - beta * sample - gammaln(alpha), is_log)


@operator("_random_pdf_exponential", "random_pdf_exponential")
def exponential(sample: Array, lam: Array, *, is_log: bool = False) -> Array:
    """The exponential density with rate `lam`."""
    (lam,) = _aligned(sample, lam)
    return _density(jnp.log(lam) - lam * sample, is_log)


@operator("_random_pdf_poisson", "random_pdf_poisson")
def poisson(sample: Array, lam: Array, *, is_log: bool = False) -> Array:
    """The Poisson probability of a count, for the mean `lam`."""
    (lam,), sample = _aligned(sample, lam), lax.stop_gradient(sample)
    return _density(xlogy(sample, lam) - lam - gammaln(sample + 1), is_log)


@operator("_random_pdf_negative_binomial", "random_pdf_negative_binomial")
def negative_binomial(sample: Array, k: Array, p: Array, *, is_log: bool = False) -> Array:
    """The probability of `sample` failures before `k` successes, each of probability `p`."""
    (k, p), sample = _aligned(sample, k, p), lax.stop_gradient(sample)
    orders = gammaln(sample + k) - gammaln(sample + 1) - gammaln(k)
    return _density(orders + k * jnp.log(p) + xlog1py(sample, -p), is_log)


@operator("_random_pdf_generalized_negative_binomial", "random_pdf_generalized_negative_binomial")
def generalized_negative_binomial(sample: Array, mu: Array, alpha: Array, *, is_log: bool = False) -> Array:
    """The negative binomial probability of a count, for the mean `mu` and the dispersion `alpha`."""
    return negative_binomial(sample, 1 / alpha, 1 / (1 + mu * alpha), is_log=is_log)


@operator("_random_pdf_dirichlet", "random_pdf_dirichlet")
def dirichlet(sample: Array, alpha: Array, *, is_log: bool = False) -> Array:
    """The Dirichlet density of the vectors on the last axis. Several samples of each go on the axis before it."""
    if alpha.shape not in (sample.shape, sample.shape[:-2] + sample.shape[-1:]):
        raise ValueError("alpha must have the shape of sample, with or without its last axis but one")
    alpha = alpha if alpha.shape == sample.shape else alpha[..., None, :]
    return _density((xlogy(alpha - 1, sample) - gammaln(alpha)).sum(-1) + gammaln(alpha.sum(-1)), is_log)
