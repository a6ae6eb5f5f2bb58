"""Softmax and its logarithm."""

import functools

import jax
import jax.numpy as jnp
from jax import Array, lax

from . import serves
from .reductions import reduced, sums


def probabilities(logits: Array, axis: int, log: bool = False) -> Array:
    """Return the probabilities along `axis`, or their logarithms, on any platform."""
    if serves(logits):
        return _softmax(logits, axis, log)
    return (jax.nn.log_softmax if log else jax.nn.softmax)(logits, axis)


@functools.partial(jax.custom_vjp, nondiff_argnums=(1, 2))
def _softmax(logits: Array, axis: int, log: bool) -> Array:
    shifted = logits - reduced(lax.max, logits, axis)
    powers = jnp.exp(shifted)
    return shifted - jnp.log(sums(powers, axis)) if log else powers / sums(powers, axis)


def _gradient(axis: int, log: bool, output: Array, head: Array) -> tuple[Array]:
    return (head - jnp.exp(output) * sums(head, axis) if log else output * (head - sums(head * output, axis)),)


_softmax.defvjp(lambda logits, axis, log: (_softmax(logits, axis, log),) * 2, _gradient)
