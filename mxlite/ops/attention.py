"""The products of multi-head attention, on projections that are interleaved within each head.

Projections have the shape (length, batch, heads * parts * size), and scores (batch * heads, queries, keys).
"""

import math

import jax.numpy as jnp
from jax import Array

from .core.image_rules import check_shape
from .core.registry import operator
from .core.rules import same_shape


@operator("_contrib_div_sqrt_dim", shapes=same_shape)
def div_sqrt_dim(data: Array) -> Array:
    """Divide by the square root of the last axis's length."""
    return (data / math.sqrt(data.shape[-1])).astype(data.dtype)


def _parts(name: str, projections: Array, heads: int, parts: int) -> list[Array]:
    """Separate the parts, each of shape (length, batch * heads, size)."""
    if projections.ndim != 3 or heads < 1 or projections.shape[2] % (heads * parts):
        raise ValueError(f"{name} must have the shape (length, batch, {heads} heads * {parts} * size)")
    length, batch, _ = projections.shape
    return list(jnp.unstack(projections.reshape(length, batch * heads, parts, -1), axis=2))


def _scores(queries: Array, keys: Array) -> Array:
    if queries.shape[1:] != keys.shape[1:]:
        raise ValueError("queries and keys must have the same batch size, and the same size in each head")
    return jnp.einsum("qbd,kbd->bqk", div_sqrt_dim(queries), keys)


def _attended(values: Array, attention: Array, heads: int) -> Array:
    keys, rows, size = values.shape
    check_shape("attention", attention, (rows, *attention.shape[1:2], keys), "batch * heads, queries, keys")
    return jnp.einsum("bqk,kbd->qbd", attention, values).reshape(-1, rows // heads, heads * size)


@operator("_contrib_interleaved_matmul_selfatt_qk", keeps_residuals=True)
def self_attention_scores(queries_keys_values: Array, *, heads: int) -> Array:
    """Return the scaled products of a sequence's queries with its own keys."""
    return _scores(*_parts("queries_keys_values", queries_keys_values, heads, 3)[:2])


@operator("_contrib_interleaved_matmul_selfatt_valatt", keeps_residuals=True)
def self_attention_values(queries_keys_values: Array, attention: Array, *, heads: int) -> Array:
    """Sum a sequence's own values, weighted by `attention`."""
    return _attended(_parts("queries_keys_values", queries_keys_values, heads, 3)[2], attention, heads)


@operator("_contrib_interleaved_matmul_encdec_qk", keeps_residuals=True)
def cross_attention_scores(queries: Array, keys_values: Array, *, heads: int) -> Array:
    """Return the scaled products of queries with another sequence's keys."""
    return _scores(_parts("queries", queries, heads, 1)[0], _parts("keys_values", keys_values, heads, 2)[0])


@operator("_contrib_interleaved_matmul_encdec_valatt", keeps_residuals=True)
def cross_attention_values(keys_values: Array, attention: Array, *, heads: int) -> Array:
    """Sum another sequence's values, weighted by `attention`."""
    return _attended(_parts("keys_values", keys_values, heads, 2)[1], attention, heads)
