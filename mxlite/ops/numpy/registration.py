"""What the NumPy-style operator families share."""

import functools

import jax.numpy as jnp
from jax import Array

from ...base import is_float
from ..core.registry import OPERATORS, find, operator

np_operator = functools.partial(operator, numpy=True)


def alias(name: str, target: str) -> None:
    """Give a classic operator that already follows NumPy a further name."""
    op = OPERATORS[name] = find(target)
    op.aliases += (name,)


def common(*arrays: Array) -> list[Array]:
    """Convert arrays to one dtype: the widest float among them, or else the widest integer."""
    if not arrays:
        raise ValueError("it needs at least one array")
    dtype = functools.reduce(jnp.promote_types, (array.dtype for array in arrays))
    return [array.astype(dtype) for array in arrays]


def floating(data: Array) -> Array:
    """Convert integers and booleans to float32."""
    return data if is_float(data.dtype) else data.astype("float32")


def countable(data: Array) -> Array:
    """Convert booleans to int64."""
    return data.astype("int64") if data.dtype == bool else data
