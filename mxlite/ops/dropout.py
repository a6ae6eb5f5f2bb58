"""Dropout."""

import math
from typing import Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from .core.attributes import Shape
from .core.channels import without_axes
from .core.registry import operator
from .core.rules import normalize_axis, same_shape

# Odd multipliers from the golden ratio and from MurmurHash3's finalizer.
_FACTORS = (0x9E3779B1, 0x85EBCA6B, 0xC2B2AE35)


def _scrambled(key: Array, shape: list[int]) -> Array:
    """Return 32 random bits for each element, by a keyed hash of its position.

    JAX's own generator takes longer on a CPU than the layers that dropout sits between.
    """
    bits = jnp.arange(math.prod(shape), dtype="uint32").reshape(shape)
    for word, factor in zip(jax.random.bits(key, (len(_FACTORS),), "uint32"), _FACTORS):
        bits = (bits ^ word) * np.uint32(factor)
        bits ^= bits >> 15
    return bits


@operator("Dropout", hidden_outputs=1, shapes=same_shape, hints=("cudnn_off",), channels_last=without_axes)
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
    kept = _scrambled(key, shape) >= np.uint32(min(p * 2**32, 2**32 - 1))
    return jnp.where(kept, data * (1 / (1 - p) if p < 1 else 0), 0).astype(data.dtype)
