"""Changing the colours of RGB images."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..base import FLOAT32, MXNetError, is_float, numeric_types
from ..io import host, pixels
from ..ndarray import NDArray
from ..ndarray.indexing import is_watched
from ..ops.core import colours

# The NTSC colour space, in which a change of hue is a rotation, with the rounded constants that MXNet uses.
_TO_YIQ = np.array([colours.LUMA, [0.596, -0.274, -0.321], [0.211, -0.523, 0.311]])
_FROM_YIQ = np.array([[1, 0.956, 0.621], [1, -0.272, -0.647], [1, -1.107, 1.705]])

TO_GREY = np.repeat([[0.21, 0.72, 0.07]], 3, axis=0)


def hue_rotation(half_turns: float) -> np.ndarray:
    """Return the matrix that turns the hue of a column of red, green and blue."""
    cos, sin = math.cos(half_turns * math.pi), math.sin(half_turns * math.pi)
    return _FROM_YIQ @ [[1, 0, 0], [0, cos, -sin], [0, sin, cos]] @ _TO_YIQ


def recoloured(src: Any, owner: str, change: Callable[[np.ndarray], np.ndarray], needs_rgb: bool = True) -> Any:
    """Apply `change` to an image's values, and keep its dtype."""
    image = host.image_values(src, owner)
    if needs_rgb and image.shape[-1] != 3:
        raise MXNetError(f"{owner} needs an RGB image of shape (height, width, 3), not {image.shape}.")
    return host.like(src, pixels.as_type(change(image), image.dtype))


def color_normalize(src: Any, mean: Any, std: Any = None) -> Any:
    """Subtract `mean` and divide by `std`; either may be None. A float image is changed in place, as in MXNet."""
    for name, term in (("mean", mean), ("std", std)):
        shape = term.shape if isinstance(term, NDArray) else np.shape(term)
        if len(shape) > src.ndim or any(own not in (1, side) for own, side in zip(shape[::-1], src.shape[::-1])):
            raise MXNetError(f"color_normalize: {name} has shape {shape}, which does not fit an image of {src.shape}.")
    dtype = np.dtype(src.dtype) if is_float(np.dtype(src.dtype)) else FLOAT32
    if not host.will_do(src):
        result = src.astype(dtype, copy=False)
        result = result if mean is None else result - _beside(src, mean, dtype)
        result = result if std is None else result / _beside(src, std, dtype)
        if is_watched():
            return result
    else:
        found = host.values(src).astype(dtype)
        if mean is not None:
            found -= host.values(mean).astype(dtype)
        if std is not None:
            found /= host.values(std).astype(dtype)
        result = host.like(src, found)
    if dtype != src.dtype:
        return result
    src[:] = result
    return src


def _beside(src: NDArray, term: Any, dtype: np.dtype) -> Any:
    if isinstance(term, NDArray):
        return term.as_in_context(src.context).astype(dtype, copy=False)
    return term if isinstance(term, numeric_types) else host.like(src, np.array(term, dtype))
