"""Resizing with OpenCV's results. The weights are plain NumPy, and `resize` takes NumPy and JAX arrays alike."""

import functools
from typing import Any, NamedTuple

import numpy as np

NEAREST, BILINEAR, CUBIC, AREA, LANCZOS = range(5)

# OpenCV computes 8-bit images with weights of this many binary places.
_PLACES = 11


class Taps(NamedTuple):
    """Output pixel `j` of one axis is the sum over `k` of `weights[k, j] * input[indices[k, j]]`."""

    indices: np.ndarray
    weights: np.ndarray


def blend(array: Any, taps: Taps, axis: int) -> Any:
    """Resample the axis `axis`, which is negative. The result has the dtype of `array * taps.weights`."""
    weights = taps.weights.reshape(taps.weights.shape + (1,) * (-1 - axis))
    terms = array.take(taps.indices, axis=axis, mode="clip") * weights
    return terms.sum(axis - 1, dtype=terms.dtype)


def linear_taps(positions: np.ndarray, source: int) -> Taps:
    """Return the taps that interpolate linearly at `positions`, repeating the edge pixels of `source` pixels."""
    left = np.floor(positions)
    return _around(left, np.stack([1 - (positions - left), positions - left]), source)


def _around(left: np.ndarray, weights: np.ndarray, source: int) -> Taps:
    reach = len(weights) // 2
    return Taps((left + np.arange(1 - reach, 1 + reach)[:, None]).clip(0, source - 1).astype(np.int32), weights)


def box_taps(starts: np.ndarray, ends: np.ndarray) -> Taps:
    """Return the taps that average each interval [start, end), counting a partly covered pixel by its share."""
    first, last = np.floor(starts), np.ceil(ends) - 1
    pixels = first + np.arange(int((last - first).max()) + 1)[:, None]
    covered = (np.minimum(pixels + 1, ends) - np.maximum(pixels, starts)).clip(0)
    return Taps(np.minimum(pixels, last).astype(np.int32), covered / (ends - starts))


def _cubic(distance: np.ndarray) -> np.ndarray:
    near = (1.25 * distance - 2.25) * distance**2 + 1
    return np.where(distance <= 1, near, -0.75 * (distance - 1) * (distance - 2) ** 2)


def _lanczos(distance: np.ndarray) -> np.ndarray:
    weights = np.sinc(distance) * np.sinc(distance / 4)
    return weights / weights.sum(0)


@functools.lru_cache(maxsize=256)
def axis_taps(source: int, target: int, interp: int, shrinks: bool) -> Taps:
    """Return OpenCV's taps for one axis. AREA averages only if the image `shrinks`, that is, grows on neither axis."""
    # OpenCV inverts the zoom, and that rounding decides some pixels.
    zoom = target / source
    step, pixels = 1 / zoom, np.arange(target)
    if interp == NEAREST:
        return Taps(np.minimum(pixels * step, source - 1).astype(np.int32)[None], np.ones((1, target)))
    if interp == AREA and shrinks:
        return box_taps(pixels * source / target, (pixels + 1) * source / target)
    if interp == AREA:
        left = np.floor(pixels * step)
        return linear_taps(left + (pixels + 1 - (left + 1) * zoom).astype(np.float32).clip(0) % 1, source)
    centres = ((pixels + 0.5) * step - 0.5).astype(np.float32).astype(np.float64)
    if interp == BILINEAR:
        return linear_taps(centres, source)
    kernel, reach = (_cubic, 2) if interp == CUBIC else (_lanczos, 4)
    left = np.floor(centres)
    return _around(left, kernel(np.abs(np.arange(1 - reach, 1 + reach)[:, None] - (centres - left))), source)


def resize(image: Any, width: int, height: int, interp: int = BILINEAR) -> Any:
    """Resize an image of shape (..., height, width, channels), keeping its dtype. Raises ValueError for bad input."""
    if interp not in range(5):
        raise ValueError(f"interp must be 0 (nearest), 1 (bilinear), 2 (cubic), 3 (area) or 4 (Lanczos), not {interp}")
    if image.ndim < 3 or min(width, height, *image.shape[-3:]) < 1:
        raise ValueError(f"cannot resize an image of shape {image.shape} to width {width} and height {height}")
    *batch, old_height, old_width, channels = image.shape
    if (old_height, old_width) == (height, width):
        return image.copy()
    shrinks = height <= old_height and width <= old_width
    down, across = axis_taps(old_height, height, interp, shrinks), axis_taps(old_width, width, interp, shrinks)
    if interp == NEAREST:
        return image.take(down.indices[0], axis=-3, mode="clip").take(across.indices[0], axis=-2, mode="clip")
    # With the channels folded into the rows, the inner loops are long.
    indices = (across.indices[..., None] * channels + np.arange(channels, dtype=np.int32)).reshape(-1, width * channels)
    across = Taps(indices, across.weights.repeat(channels, axis=1))
    rows = image.reshape(*batch, old_height, old_width * channels)
    averages = interp == AREA and shrinks
    if image.dtype == np.uint8 and (not averages or (old_height, old_width) == (2 * height, 2 * width)):
        rows = _resize_bytes(rows, down, across)
    else:
        rows = _resize_numbers(rows, down, across)
    return rows.astype(image.dtype).reshape(*batch, height, width, channels)


def _resize_numbers(rows: Any, down: Taps, across: Taps) -> Any:
    precise = np.float64 if rows.dtype.itemsize == 8 else np.float32
    down, across = (Taps(taps.indices, taps.weights.astype(precise)) for taps in (down, across))
    resized = blend(blend(rows, down, -2), across, -1)
    if rows.dtype.kind not in "iu":
        return resized
    limits = np.iinfo(rows.dtype)
    return resized.round().clip(float(limits.min), float(limits.max))


def _resize_bytes(rows: Any, down: Taps, across: Taps) -> Any:
    down, across = (Taps(taps.indices, np.rint(taps.weights * 2**_PLACES).astype(np.int32)) for taps in (down, across))
    rows = blend(rows, across, -1)
    if len(down.indices) > 2:
        return ((blend(rows, down, -2) + 2 ** (2 * _PLACES - 1)) >> (2 * _PLACES)).clip(0, 255)
    # Between two rows OpenCV multiplies 16-bit numbers and keeps the upper halves, which rounds down twice.
    terms = ((rows >> 4).take(down.indices, axis=-2, mode="clip") * down.weights[..., None]) >> 16
    return (terms[..., 0, :, :] + terms[..., 1, :, :] + 2) >> 2
