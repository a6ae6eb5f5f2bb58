"""Dropout."""

import math
from collections.abc import Sequence
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from .core.attributes import Shape
from .core.channels import Rewritten, each_element
from .core.operation import Operation, configure
from .core.registry import Operator, operator
from .core.rules import normalize_axis, same_shape

# Odd multipliers from the golden ratio and from MurmurHash3's finalizer.
_FACTORS = (0x9E3779B1, 0x85EBCA6B, 0xC2B2AE35)


def _scrambled(key: Array, positions: Array) -> Array:
    """Return 32 random bits for each element, by a keyed hash of its position.

    JAX's own generator takes longer on a CPU than the layers that dropout sits between.
    """
    bits = positions
    for word, factor in zip(jax.random.bits(key, (len(_FACTORS),), "uint32"), _FACTORS):
        bits = (bits ^ word) * np.uint32(factor)
        bits ^= bits >> 15
    return bits


def _positions(shape: Sequence[int]) -> Array:
    return jnp.arange(math.prod(shape), dtype="uint32").reshape(shape)


def _dropped(data: Array, positions: Array, p: float, key: Array) -> Array:
    kept = _scrambled(key, positions) >= np.uint32(min(p * 2**32, 2**32 - 1))
    return jnp.where(kept, data * (1 / (1 - p) if p < 1 else 0), 0).astype(data.dtype)


def _last(data: Array, *, p: float, mode: str, key: Array, is_train: bool) -> Array:
    """Drop, from a map with its channels last, the elements that `dropout` would in MXNet's order."""
    if p == 0 or not (is_train or mode == "always"):
        return data
    return _dropped(data, jnp.moveaxis(_positions((len(data), data.shape[-1], *data.shape[1:-1])), 1, -1), p, key)


_LAST = Operator("Dropout", _last)


def _with_channels_last(operation: Operation, inputs: Sequence[Any]) -> Rewritten:
    attrs = operation.attrs
    is_plain = not attrs.axes and 0 <= attrs.p <= 1
    return each_element(configure(_LAST, {"p": attrs.p, "mode": attrs.mode}), inputs) if is_plain else None


@operator(
    "Dropout",
    names_input=True,
    hidden_outputs=1,
    shapes=same_shape,
    hints=("cudnn_off",),
    channels_last=_with_channels_last,
)
def dropout(
    data: Array,
    *,
    p: float = 0.5,
    mode: Literal["training", "always"] = "training",
    axes: Shape = (),
    key: Array,
    is_train: bool,
) -> Array:
    """Zero each element with probability `p` and divide the rest by `1 - p`. One draw is shared along each of `axes`.

    Outside training it changes nothing, unless `mode` is "always".
    """
    if not 0 <= p <= 1:
        raise ValueError(f"p must be between 0 and 1, not {p}")
    shared = {normalize_axis(axis, data.ndim) for axis in axes}
    if p == 0 or not (is_train or mode == "always"):
        return data
    shape = [1 if axis in shared else size for axis, size in enumerate(data.shape)]
    return _dropped(data, _positions(shape), p, key)
