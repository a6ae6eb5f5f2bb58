"""Changes to images of shape (height, width, channels), on the host."""

import functools
import importlib.util
from typing import NamedTuple

import numpy as np

from ..formats import images
from ..ops import resampling
from ..ops.core.colours import EIGENVALUES, EIGENVECTORS, jittered

BY_SIZE, AT_RANDOM = 9, 10
INTERPOLATIONS = (0, 1, 2, 3, 4, BY_SIZE, AT_RANDOM)

_HLS_LIMITS = np.array([180, 255, 255], np.float32)

_OPENCV_DTYPES = frozenset(map(np.dtype, ("uint8", "uint16", "int16", "float32", "float64")))


class Box(NamedTuple):
    """A rectangle of pixels."""

    left: int
    top: int
    width: int
    height: int


def crop(image: np.ndarray, box: Box) -> np.ndarray:
    """Return a view of part of an image."""
    return image[box.top : box.top + box.height, box.left : box.left + box.width]


def embed(image: np.ndarray, canvas: Box, fill: object) -> np.ndarray:
    """Return a canvas of the colour `fill`, with the image's corner at the box's `left` and `top`."""
    result = np.empty((canvas.height, canvas.width, image.shape[2]), image.dtype)
    result[...] = fill
    crop(result, Box(canvas.left, canvas.top, image.shape[1], image.shape[0]))[...] = image
    return result


def shorter_side_to(size: int, width: int, height: int) -> tuple[int, int]:
    """Return the width and height that keep the proportions and make the shorter side `size`."""
    return (size, size * height // width) if height > width else (size * width // height, size)


def interpolation_for(old: tuple[int, int], new: tuple[int, int]) -> int:
    """Choose cubic to enlarge, area to shrink, and bilinear for anything else."""
    if new[0] > old[0] and new[1] > old[1]:
        return resampling.CUBIC
    return resampling.AREA if new[0] < old[0] and new[1] < old[1] else resampling.BILINEAR


def _chosen(method: int, image: np.ndarray, width: int, height: int, random: np.random.Generator) -> int:
    if method == BY_SIZE:
        return interpolation_for((image.shape[0], image.shape[1]), (height, width))
    return int(random.integers(5)) if method == AT_RANDOM else method


def resize(image: np.ndarray, width: int, height: int, method: int, random: np.random.Generator) -> np.ndarray:
    """Resize by one of `INTERPOLATIONS`."""
    return resample(image, max(width, 1), max(height, 1), _chosen(method, image, width, height, random))


def resample(image: np.ndarray, width: int, height: int, method: int) -> np.ndarray:
    """Resize an image or a batch of them by a method from 0 to 4."""
    if image.dtype not in _OPENCV_DTYPES or image.shape[-1] > 4 or not _has_opencv():
        # The operator's formula takes any array, and needs no extra.
        return resampling.resize(image, width, height, method)
    if image.ndim == 4:
        return np.stack([resample(one, width, height, method) for one in image])
    cv2 = images.opencv()
    # Intel's routines, which MXNet's OpenCV lacked, round otherwise. The switch is this thread's own.
    uses_ipp = cv2.ipp.useIPP()
    cv2.ipp.setUseIPP(False)
    try:
        return np.atleast_3d(cv2.resize(image, (int(width), int(height)), interpolation=int(method)))
    finally:
        cv2.ipp.setUseIPP(uses_ipp)


@functools.cache
def _has_opencv() -> bool:
    return importlib.util.find_spec("cv2") is not None


def warp(
    image: np.ndarray,
    matrix: np.ndarray,
    size: tuple[float, float],
    method: int,
    fill: int,
    random: np.random.Generator,
) -> np.ndarray:
    """Apply a 2 x 2 matrix about the centre, onto a new canvas of a width and a height."""
    shift = (np.array(size) - matrix @ image.shape[1::-1]) / 2
    canvas = int(size[0]), int(size[1])
    affine, flags = np.column_stack([matrix, shift]).astype(np.float32), _chosen(method, image, *canvas, random)
    return np.atleast_3d(images.opencv().warpAffine(image, affine, canvas, flags=flags, borderValue=(fill,) * 4))


def as_type(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Convert to `dtype`. For an integer type, round to the nearest value that it holds."""
    if dtype.kind in "iu":
        values = np.rint(values).clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
    return values.astype(dtype, copy=False)


def saturate(values: np.ndarray) -> np.ndarray:
    """Round to the nearest 8-bit values."""
    return as_type(values, np.dtype(np.uint8))


def jitter(image: np.ndarray, quality: str, gain: float) -> np.ndarray:
    """Scale brightness, contrast or saturation, in float32 or wider."""
    return jittered(image, quality, np.float32(gain))


def relit(image: np.ndarray, deviation: float, random: np.random.Generator) -> np.ndarray:
    """Add a random colour along the principal components of natural images. A grey image stays as it is."""
    if image.shape[-1] < 3:
        return image
    shift = np.zeros(image.shape[-1], np.float32)
    shift[:3] = EIGENVECTORS @ (EIGENVALUES * random.normal(0, deviation, 3))
    return as_type(image + shift, image.dtype)


def shift_hls(image: np.ndarray, shifts: np.ndarray, turns: float = 0) -> np.ndarray:
    """Add to the hue (in steps of two degrees), lightness and saturation (to 255) of RGB pixels, clipping each.

    Then rotate the hue by `turns` of the colour wheel.
    """
    red, green, blue = planes = np.moveaxis(image[..., :3], -1, 0) * np.float32(1 / 255)
    high, low = np.maximum(np.maximum(red, green), blue), np.minimum(np.minimum(red, green), blue)
    spread, lightness = high - low, (high + low) / 2
    sector = np.where(
        high == red, green - blue, np.where(high == green, blue - red + 2 * spread, red - green + 4 * spread)
    )
    hue = sector / np.maximum(spread, 1e-6) % 6 / 6
    saturation = spread / np.maximum(1 - np.abs(2 * lightness - 1), 1e-6)
    hue, lightness, saturation = (
        (plane + np.float32(shift / limit)).clip(0, 1)
        for plane, shift, limit in zip((hue, lightness, saturation), shifts, _HLS_LIMITS)
    )
    reach = saturation * np.minimum(lightness, 1 - lightness)
    for plane, phase in zip(planes, (0, 8, 4)):
        angle = (12 * hue + np.float32(phase + 12 * turns)) % 12
        plane[...] = lightness - reach * np.minimum(angle - 3, 9 - angle).clip(-1, 1)
    return np.concatenate([np.moveaxis(as_type(planes * 255, image.dtype), 0, -1), image[..., 3:]], axis=-1)
