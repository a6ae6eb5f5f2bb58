"""Dropout."""

from typing import Literal

import jax
import jax.numpy as jnp
from jax import Array

from .attributes import Shape
from .registry import operator
from .rules import normalize_axis, same_shape


@operator("Dropout", hidden_outputs=1, shapes=same_shape, hints=("cudnn_off",))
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
    kept = jax.random.uniform(key, shape, "float32") >= p
    return jnp.where(kept, data * (1 / (1 - p) if p < 1 else 0), 0).astype(data.dtype)
