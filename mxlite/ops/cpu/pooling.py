"""Pooling over small two-dimensional windows."""

import functools
import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..core.attributes import Shape
from .windows import Grid, Phases, taps, total


def maximum(data: Array, grid: Grid) -> Array:
    """Return each window's largest element. Of equal ones, only the first gets the gradient."""
    return _maximum(data, grid, data.shape)


@functools.partial(jax.custom_vjp, nondiff_argnums=(1, 2))
def _maximum(data: Array, grid: Grid, shape: Shape) -> Array:
    return functools.reduce(lax.max, taps(data, grid, -np.inf))


def _with_winners(data: Array, grid: Grid, shape: Shape) -> tuple[Array, Array]:
    largest, *others = taps(lax.stop_gradient(data), grid, -np.inf)
    winners = jnp.zeros(largest.shape, "int8")
    for at, seen in enumerate(others, 1):
        winners, largest = jnp.where(seen > largest, np.int8(at), winners), lax.max(largest, seen)
    return _maximum(data, grid, shape), winners


def _to_winners(grid: Grid, shape: Shape, winners: Array, head: Array) -> tuple[Array]:
    places = np.arange(math.prod(grid.kernel), dtype="int8").reshape(*grid.kernel, 1)
    share = Phases(grid, shape).spread(
        lambda at, won, part: jnp.where(won == at, part, 0), places, winners, head, fill=-1
    )
    return (share,)


_maximum.defvjp(_with_winners, _to_winners)


def window_sums(data: Array, grid: Grid) -> Array:
    """Return each window's sum."""
    return _sums(data, grid, data.shape)


@functools.partial(jax.custom_vjp, nondiff_argnums=(1, 2))
def _sums(data: Array, grid: Grid, shape: Shape) -> Array:
    return total(taps(data, grid))


def _to_all(grid: Grid, shape: Shape, _: None, head: Array) -> tuple[Array]:
    return (Phases(grid, shape).spread(jnp.multiply, np.ones((*grid.kernel, 1), head.dtype), head),)


_sums.defvjp(lambda data, grid, shape: (_sums(data, grid, shape), None), _to_all)
