"""Normalizing by a batch's statistics, with the channels last."""

import functools

import jax
from jax import Array, lax

from .reductions import channel_sums


def _means(values: Array) -> Array:
    return channel_sums(values) * (values.shape[-1] / values.size)


def _statistics(data: Array) -> tuple[Array, Array]:
    mean = _means(data)
    return mean, _means(lax.square(data - mean))


@functools.partial(jax.custom_vjp, nondiff_argnums=(3,))
def normalize(data: Array, gamma: Array, beta: Array, eps: float) -> tuple[Array, Array, Array]:
    """Return the output, the mean and the variance. No gradient passes through the last two."""
    return _forward(data, gamma, beta, eps)[0]


@functools.partial(jax.jit, static_argnums=3)
def _forward(data: Array, gamma: Array, beta: Array, eps: float) -> tuple[tuple[Array, ...], tuple[Array, ...]]:
    data = lax.optimization_barrier(data)
    mean, variance = _statistics(data)
    inverse = lax.rsqrt(variance + eps)
    mean, scale = lax.optimization_barrier((mean, inverse * gamma))
    return ((data - mean) * scale + beta, mean, variance), (data, mean, inverse, scale)


@jax.jit
def _gradients(residuals: tuple[Array, ...], head: Array) -> tuple[Array, Array, Array]:
    data, mean, inverse, scale = residuals
    head, share = lax.optimization_barrier(head), data.shape[-1] / data.size
    to_beta, to_gamma = channel_sums(head), channel_sums(head * (data - mean)) * inverse
    offset, slope = lax.optimization_barrier((to_beta * share, to_gamma * inverse * share))
    return lax.optimization_barrier((head - offset - (data - mean) * slope) * scale), to_gamma, to_beta


normalize.defvjp(_forward, lambda eps, residuals, heads: _gradients(residuals, heads[0]))
