"""Changes to images of shape (height, width, channels), on the host, as OpenCV makes them."""

from typing import NamedTuple

import numpy as np

from ..formats import images
from ..ops import resampling
from ..ops.core.colours import EIGENVALUES, EIGENVECTORS, jittered

BY_SIZE, AT_RANDOM = 9, 10
INTERPOLATIONS = (0, 1, 2, 3, 4, BY_SIZE, AT_RANDOM)

_HLS_LIMITS = np.array([180, 255, 255], np.float32)

Image = np.ndarray | images.Unread


class Box(NamedTuple):
    """A rectangle of pixels."""

    left: int
    top: int
    width: int
    height: int


def crop(image: Image, box: Box) -> np.ndarray:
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


def resize(
    image: Image, width: int, height: int, method: int, random: np.random.Generator, part: Box | None = None
) -> np.ndarray:
    """Resize by one of `INTERPOLATIONS`, and return only `part` of the result if given."""
    return resize_box(image, _whole(image), width, height, method, random, part)


def resize_box(
    image: Image, box: Box, width: int, height: int, method: int, random: np.random.Generator, part: Box | None = None
) -> np.ndarray:
    """Like `resize`, for what lies in `box`."""
    if method == BY_SIZE:
        method = interpolation_for((box.height, box.width), (height, width))
    elif method == AT_RANDOM:
        method = int(random.integers(5))
    target = Box(0, 0, max(width, 1), max(height, 1))
    if _is_usual(image, method) and box[2:] != target[2:]:
        return _bilinear(image, box, target.width, target.height, part or target)
    return crop(resampling.resize(crop(image, box), target.width, target.height, method), part or target)


def resample(image: np.ndarray, width: int, height: int, method: int) -> np.ndarray:
    """Resize an image or a batch of them by a method from 0 to 4."""
    if _is_usual(image, method) and image.shape[:2] != (height, width):
        return _bilinear(image, _whole(image), width, height, Box(0, 0, width, height))
    return resampling.resize(image, width, height, method)


def _whole(image: Image) -> Box:
    return Box(0, 0, image.shape[1], image.shape[0])


def _is_usual(image: Image, method: int) -> bool:
    return method == resampling.BILINEAR and image.dtype == np.uint8 and len(image.shape) == 3 and image.shape[2] <= 4


def _bilinear(image: Image, box: Box, width: int, height: int, part: Box) -> np.ndarray:
    """Give the same bytes as `resampling.resize`, faster: pixels move as whole words, and planes fit in cache."""
    rows, row_weights = _byte_taps(box.height, height, part.top, part.height)
    columns, column_weights = _byte_taps(box.width, width, part.left, part.width)
    words = _words(image, box.top + rows[0, 0], box.top + rows[1, -1] + 1)
    rows -= rows[0, 0]
    if len(words) > rows.size:
        words, rows = words[rows.ravel()], np.arange(rows.size).reshape(rows.shape)
    left, right = (words.take(box.left + side, axis=1) for side in columns)
    planes = np.empty((image.shape[2], part.height, part.width), np.uint8)
    for channel, plane in enumerate(planes):
        if channel:
            left >>= 8
            right >>= 8
        across, other = left & 255, right & 255
        across *= column_weights[0]
        other *= column_weights[1]
        across += other
        across >>= 4
        upper, lower = terms = across.take(rows, axis=0)
        terms *= row_weights[..., None]
        terms >>= 16
        upper += lower
        upper += 2
        upper >>= 2
        plane[...] = upper
    return planes.transpose(1, 2, 0)


def rough_bilinear(image: Image, box: Box, width: int, height: int) -> np.ndarray:
    """Resize `box` with 16-bit arithmetic: faster again, and within two levels. It serves for random crops."""
    words = _words(image, box.top, box.top + box.height)[:, box.left : box.left + box.width]
    rows, weights = _byte_taps(box.height, height, 0, height)
    words = _mixed(words[rows[0]], words[rows[1]], weights[1, :, None])
    columns, weights = _byte_taps(box.width, width, 0, width)
    words = _mixed(words.take(columns[0], axis=1), words.take(columns[1], axis=1), weights[1].repeat(4))
    return words.view(np.uint8).reshape(height, width, 4)[..., : image.shape[2]]


def _mixed(first: np.ndarray, second: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Move each byte of `first` towards that of `second`. A negative step wraps around, and back when it is added."""
    start, step = first.view(np.uint8), second.view(np.uint8).astype(np.uint16)
    step -= start
    step *= ((weights + 4) >> 3).astype(np.uint16)
    step += 128
    step >>= 8
    start += step.astype(np.uint8)
    return first


def _words(image: Image, top: int, bottom: int) -> np.ndarray:
    """Return some rows as `Unread.words` does. The bytes above the last channel mean nothing."""
    if isinstance(image, images.Unread):
        return image.words(top, bottom)
    height, (width, channels) = bottom - top, image.shape[1:]
    padded = np.empty(height * width * channels + 3, np.uint8)
    padded[:-3].reshape(height, width, channels)[...] = image[top:bottom]
    return np.ndarray((height, width), "<u4", padded, strides=(width * channels, channels)).copy()


def _byte_taps(source: int, target: int, start: int, count: int) -> tuple[np.ndarray, np.ndarray]:
    indices, weights = resampling.axis_taps(source, target, resampling.BILINEAR, False)
    wanted = np.s_[:, start : start + count]
    return indices[wanted].astype(np.intp), np.rint(weights[wanted] * 2**11).astype(np.uint32)


def warp(image: np.ndarray, matrix: np.ndarray, width: float, height: float, method: int, fill: int) -> np.ndarray:
    """Apply a 2 x 2 matrix about the centre, onto a new canvas."""
    library, inverse = images.pillow(), np.linalg.inv(matrix)
    # With a border, the edges blend into the fill as they do in OpenCV.
    image = embed(image, Box(1, 1, image.shape[1] + 2, image.shape[0] + 2), fill)
    # OpenCV numbers pixels by their centres, and Pillow by their corners.
    shift = np.array(image.shape[1::-1]) / 2 + 0.5 - inverse @ (np.array([width, height]) / 2 + 0.5)
    kernel = {0: library.NEAREST, 2: library.BICUBIC, 4: library.BICUBIC}.get(method, library.BILINEAR)
    coefficients = np.column_stack([inverse, shift]).ravel().tolist()
    colour = (fill,) * image.shape[2]
    warped = images.from_pixels(image).transform(
        (int(width), int(height)), library.AFFINE, coefficients, kernel, fillcolor=colour
    )
    return images.pixels(warped)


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
