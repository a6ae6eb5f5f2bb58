"""Reductions that fold an axis onto itself, a vectorized loop, until little is left for XLA's own."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

_SLICES = 16
# The elements of the widest vector.
_LANES = 16
_PLAIN: dict[Any, Callable[..., Array]] = {lax.add: jnp.sum, lax.max: jnp.max, lax.min: jnp.min}


def reduced(
    combine: Callable[[Array, Array], Array], values: Array, axis: int, each: Callable[[Array], Array] = jnp.asarray
) -> Array:
    """Reduce one axis to length 1 with `lax.add`, `lax.max` or `lax.min`.

    `each` is first applied to the elements, within the same loop: applied before, its results would be stored.
    """
    length, unit = values.shape[axis], _LANES if axis % values.ndim == values.ndim - 1 else 1
    if length < 4 * unit or values.size < 4096:
        return _PLAIN[combine](each(values), axis, keepdims=True)
    width = -(-length // (_SLICES * unit)) * unit
    *parts, rest = jnp.split(values, list(range(width, length + 1, width)), axis)
    output = reduced(combine, lax.optimization_barrier(functools.reduce(combine, map(each, parts))), axis)
    return combine(output, reduced(combine, rest, axis, each)) if rest.size else output


@functools.partial(jax.custom_vjp, nondiff_argnums=(1, 2))
def _sums(values: Array, axis: int, length: int) -> Array:
    return reduced(lax.add, values, axis)


def _repeated(axis: int, length: int, _: None, head: Array) -> tuple[Array]:
    return (jnp.broadcast_to(head, (*head.shape[:axis], length, *head.shape[axis + 1 :])),)


_sums.defvjp(lambda values, axis, length: (_sums(values, axis, length), None), _repeated)


def sums(values: Array, axis: int) -> Array:
    """Sum along an axis, which keeps a length of 1."""
    return _sums(values, axis % values.ndim, values.shape[axis])


def channel_sums(values: Array) -> Array:
    """Sum over all axes but the last."""
    return sums(values.reshape(-1, values.shape[-1]), 0)[0]


@jax.custom_vjp
def add_bias(values: Array, bias: Array) -> Array:
    """Add a vector along the last axis."""
    return values + bias


def _bias_gradients(_: None, head: Array) -> tuple[Array, Array]:
    head = lax.optimization_barrier(head)
    return head, channel_sums(head)


add_bias.defvjp(lambda values, bias: (values + bias, None), _bias_gradients)


def first_largest(values: Array, axis: int) -> Array:
    """Return the position of the first largest element, or of the first NaN, on an axis of length 1."""
    found = (values == reduced(lax.max, values, axis)) | jnp.isnan(values)
    positions = lax.broadcasted_iota("int32", values.shape, axis % values.ndim)
    return reduced(lax.min, jnp.where(found, positions, jnp.int32(values.shape[axis])), axis)
