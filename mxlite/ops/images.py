"""The operators of `nd.image`. Images are (height, width, channels) with values up to 255, alone or in a batch."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..base import is_float
from . import resampling
from .core.attributes import Floats, Shape
from .core.colours import EIGENVALUES, EIGENVECTORS, jittered
from .core.image_rules import pair
from .core.registry import operator
from .core.rules import gives, same_shape

_LIGHTING = (EIGENVECTORS * EIGENVALUES).astype("float32")


def _check(data: Array, axes: str = "height, width, channels") -> Shape:
    if data.ndim not in (3, 4):
        raise ValueError(f"data must have the shape ({axes}), with or without a batch axis before")
    return data.shape[-3:]


@operator("_image_to_tensor", dtypes=gives("float32"))
def to_tensor(data: Array) -> Array:
    """Move the channels before the height and width, and scale from [0, 255] to [0, 1] in float32."""
    _check(data)
    return jnp.moveaxis(data, -1, -3).astype("float32") / 255


@operator("_image_normalize", shapes=same_shape)
def normalize(data: Array, *, mean: Floats = (0.0,), std: Floats = (1.0,)) -> Array:
    """Compute `(data - mean) / std` on what `to_tensor` gives, with one number for all channels or one for each."""
    channels = _check(data, "channels, height, width")[0]
    if not {len(mean), len(std)} <= {1, channels}:
        raise ValueError(f"mean and std must each be one number, or one for each of the {channels} channels")
    shift, scale = (np.array(values, jnp.promote_types(data.dtype, "float32"))[:, None, None] for values in (mean, std))
    return ((data - shift) / scale).astype(data.dtype)


@operator("_image_resize")
def resize(data: Array, *, size: Shape = (), keep_ratio: bool = False, interp: int = 1) -> Array:
    """Resize to (width, height), to a square, or with `keep_ratio` and one size to that shorter side.

    `interp` is 0 for nearest, 1 bilinear, 2 cubic, 3 area or 4 Lanczos.
    """
    rows, columns, _ = _check(data)
    width, height = pair("size", size)
    if keep_ratio and len(size) == 1:
        width, height = (size[0] * length // min(rows, columns) for length in (columns, rows))
    return resampling.resize(data, width, height, interp)


@operator("_image_crop")
def crop(data: Array, *, x: int, y: int, width: int, height: int) -> Array:
    """Cut out the rectangle whose top left corner is (x, y)."""
    rows, columns, _ = _check(data)
    if not (0 <= x < x + width <= columns and 0 <= y < y + height <= rows):
        raise ValueError(f"{width}x{height} pixels at x={x}, y={y} do not lie within the {columns}x{rows} image")
    return data[..., y : y + height, x : x + width, :]


@operator("_image_flip_left_right", shapes=same_shape)
def flip_left_right(data: Array) -> Array:
    """Mirror left and right."""
    _check(data)
    return jnp.flip(data, -2)


@operator("_image_flip_top_bottom", shapes=same_shape)
def flip_top_bottom(data: Array) -> Array:
    """Mirror top and bottom."""
    _check(data)
    return jnp.flip(data, -3)


@operator("_image_random_flip_left_right", shapes=same_shape)
def random_flip_left_right(data: Array, *, key: Array) -> Array:
    """Mirror left and right, half of the time."""
    return jnp.where(jax.random.bernoulli(key), flip_left_right(data), data)


@operator("_image_random_flip_top_bottom", shapes=same_shape)
def random_flip_top_bottom(data: Array, *, key: Array) -> Array:
    """Mirror top and bottom, half of the time."""
    return jnp.where(jax.random.bernoulli(key), flip_top_bottom(data), data)


def _colours(data: Array) -> Array:
    if _check(data)[2] not in (1, 3):
        raise ValueError(f"an image must have 1 or 3 channels on its last axis, not {data.shape[-1]}")
    return data.astype(jnp.promote_types(data.dtype, "float32"))


def _stored(colours: Array, data: Array) -> Array:
    if not is_float(data.dtype):
        colours = colours.clip(float(jnp.iinfo(data.dtype).min), float(jnp.iinfo(data.dtype).max))
    return colours.astype(data.dtype)


def _factor(key: Array, low: float, high: float) -> Array:
    if high < low:
        raise ValueError(f"min_factor={low} must not be above max_factor={high}")
    return jax.random.uniform(key, (), "float32", low, high)


@operator("_image_random_brightness", shapes=same_shape)
def random_brightness(data: Array, *, min_factor: float, max_factor: float, key: Array) -> Array:
    """Multiply by a random factor."""
    return _stored(jittered(_colours(data), "brightness", _factor(key, min_factor, max_factor)), data)


@operator("_image_random_contrast", shapes=same_shape)
def random_contrast(data: Array, *, min_factor: float, max_factor: float, key: Array) -> Array:
    """Scale the distance from the image's mean grey by a random factor."""
    colours, factor = _colours(data), _factor(key, min_factor, max_factor)
    return _stored(jittered(colours, "contrast", factor), data)


@operator("_image_random_saturation", shapes=same_shape)
def random_saturation(data: Array, *, min_factor: float, max_factor: float, key: Array) -> Array:
    """Scale each pixel's distance from its own grey by a random factor."""
    colours, factor = _colours(data), _factor(key, min_factor, max_factor)
    return data if data.shape[-1] == 1 else _stored(jittered(colours, "saturation", factor), data)


@operator("_image_random_hue", shapes=same_shape)
def random_hue(data: Array, *, min_factor: float, max_factor: float, key: Array) -> Array:
    """Rotate the hue by a random share of the colour circle."""
    colours, turn = _colours(data), _factor(key, min_factor, max_factor)
    if data.shape[-1] == 1:
        return data
    red, green, blue = jnp.split(colours, 3, axis=-1)
    top = colours.max(-1, keepdims=True)
    chroma = top - colours.min(-1, keepdims=True)
    sector = jnp.where(top == green, blue - red + 2 * chroma, red - green + 4 * chroma)
    hue = jnp.where(top == red, green - blue, sector) / jnp.where(chroma == 0, 1, chroma)
    phases = (hue + 6 * turn + np.array([5, 3, 1], "float32")) % 6
    rotated = top - chroma * jnp.minimum(phases, 4 - phases).clip(0, 1)
    return _stored(rotated if is_float(data.dtype) else rotated.round(), data)


@operator("_image_random_color_jitter", shapes=same_shape)
def random_color_jitter(
    data: Array, *, brightness: float, contrast: float, saturation: float, hue: float, key: Array
) -> Array:
    """Change brightness, contrast and saturation by factors within these distances of 1, and hue, in a random order."""
    _colours(data)
    changes = (random_brightness, random_contrast, random_saturation, random_hue)
    steps = [
        lambda image, key, change=change, low=centre - reach, high=centre + reach: change(
            image, min_factor=low, max_factor=high, key=key
        )
        for change, centre, reach in zip(changes, (1, 1, 1, 0), (brightness, contrast, saturation, hue))
        if reach > 0
    ]
    if not steps:
        return data
    keys = jax.random.split(key, len(steps) + 1)
    order = jax.random.permutation(keys[-1], len(steps))
    return lax.scan(lambda image, step: (lax.switch(step, steps, image, keys[step]), None), data, order)[0]


def _lit(data: Array, alpha: Array) -> Array:
    colours = _colours(data)
    return data if data.shape[-1] == 1 else _stored(colours + (_LIGHTING * alpha).sum(1), data)


@operator("_image_adjust_lighting", shapes=same_shape)
def adjust_lighting(data: Array, *, alpha: Floats) -> Array:
    """Add the three principal components of natural images' colours, weighted by `alpha`."""
    if len(alpha) != 3:
        raise ValueError(f"alpha must be 3 numbers, not {alpha}")
    return _lit(data, jnp.array(alpha, "float32"))


@operator("_image_random_lighting", shapes=same_shape)
def random_lighting(data: Array, *, alpha_std: float = 0.05, key: Array) -> Array:
    """Apply `adjust_lighting` with normally distributed weights."""
    return _lit(data, alpha_std * jax.random.normal(key, (3,), "float32"))
