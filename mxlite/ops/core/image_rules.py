"""Checks and sampling that the vision layers share."""

import jax.numpy as jnp
from jax import Array, lax

from .attributes import Shape


def check_maps(shape: Shape, name: str = "data") -> Shape:
    """Return the shape of feature maps, having checked its rank."""
    if len(shape) != 4:
        raise ValueError(f"{name} must have 4 dimensions (batch, channels, height, width), but has shape {shape}")
    return shape


def check_shape(name: str, array: Array, wanted: Shape, meaning: str) -> None:
    """Check that an input has the shape `wanted`, whose axes `meaning` describes."""
    if array.shape != wanted:
        raise ValueError(f"{name} must have shape {wanted}, that is ({meaning}), not {array.shape}")


def pair(name: str, values: Shape) -> Shape:
    """Return an attribute that gives two sizes, or one for both."""
    if len(values) not in (1, 2) or min(values) < 1:
        raise ValueError(f"{name} must be one or two positive integers, not {values}")
    return values[0], values[-1]


def interpolate(images: Array, which: Array, y: Array, x: Array) -> Array:
    """Read `images[which]`, of shape (height, width, channels), between its pixels. Outside them it holds zeros.

    The three coordinates broadcast to the result's shape without its last axis, the channels.
    """
    _, height, width, channels = images.shape
    pixels = images.reshape(-1, channels)
    terms = []
    for row, row_weight in neighbours(y, height):
        for column, column_weight in neighbours(x, width):
            values = pixels.take((which * height + row) * width + column, axis=0, mode="clip")
            terms.append(values * (row_weight * column_weight)[..., None])
    return terms[0] + terms[1] + terms[2] + terms[3]


def neighbours(position: Array, length: int) -> list[tuple[Array, Array]]:
    low = lax.stop_gradient(jnp.floor(position))
    return [
        (pixel.clip(0, length - 1).astype("int32"), jnp.where((pixel >= 0) & (pixel < length), weight, 0))
        for pixel, weight in ((low, 1 - (position - low)), (low + 1, position - low))
    ]


def clamped(position: Array, length: int) -> Array:
    """Move positions beyond the first and last pixel onto them. On the first pixel itself the gradient passes."""
    return jnp.where(position < 0, 0, jnp.where(position >= length - 1, length - 1, position))
