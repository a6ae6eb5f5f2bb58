"""Resizing, cropping and padding images of shape (height, width, channels).

Random choices come from Python's `random`, in MXNet's order, so that a seed gives the same crops.
"""

import math
import random
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..base import MXNetError, numeric_types, warn
from ..io import host, pixels
from ..ndarray import NDArray
from ..ops import resampling
from .decoding import delivered

Size = Sequence[int]
"""A width and a height."""
Cropped = tuple[Any, tuple[int, int, int, int]]

_CROP_ATTEMPTS = 10
_BORDERS: tuple[Any, ...] = ("constant", "edge", "symmetric", "wrap", "reflect")


def _get_interp_method(interp: int, sizes: Sequence[int] = ()) -> int:
    """Turn 9 (by `sizes`: old height and width, then new) and 10 (at random) into a method from 0 to 4."""
    if interp not in pixels.INTERPOLATIONS:
        raise ValueError(
            "interp must be 0 (nearest), 1 (bilinear), 2 (cubic), 3 (area), 4 (Lanczos), 9 (by size) "
            f"or 10 (at random), not {interp!r}."
        )
    if interp == pixels.BY_SIZE:
        return pixels.interpolation_for((sizes[0], sizes[1]), (sizes[2], sizes[3])) if sizes else resampling.CUBIC
    return random.randint(0, 4) if interp == pixels.AT_RANDOM else interp


def resized(image: np.ndarray, width: int, height: int, interp: int) -> np.ndarray:
    """Do the work of `imresize` on a NumPy image, or on a batch of them."""
    if min(width, height) < 1 or (width, height) != (int(width), int(height)):
        raise MXNetError(f"An image's width and height must be positive integers, not {width!r} and {height!r}.")
    method = _get_interp_method(interp, (*image.shape[-3:-1], height, width))
    return pixels.resample(image, int(width), int(height), method)


def imresize(src: Any, w: int, h: int, interp: int = 1, out: NDArray | None = None) -> Any:
    """Resize by `interp`: 0 nearest, 1 bilinear, 2 cubic, 3 area, 4 Lanczos, 9 chosen by size, 10 at random."""
    return delivered(host.like(src, resized(host.image_values(src, "imresize"), w, h, interp)), out)


def resize_short(src: Any, size: int, interp: int = 2) -> Any:
    """Resize so that the shorter side is `size`, keeping the proportions."""
    return imresize(src, *pixels.shorter_side_to(size, *_size_of(src, "resize_short")), interp)


def scale_down(src_size: Size, size: Size) -> tuple[int, int]:
    """Shrink `size`, keeping its proportions, until it fits in `src_size`. Both are (width, height)."""
    width, height = map(float, size)
    if height > src_size[1]:
        width, height = width * src_size[1] / height, src_size[1]
    if width > src_size[0]:
        width, height = src_size[0], height * src_size[0] / width
    return int(width), int(height)


def fixed_crop(src: Any, x0: int, y0: int, w: int, h: int, size: Size | None = None, interp: int = 2) -> Any:
    """Cut out `w` by `h` pixels from (`x0`, `y0`), as far as the image goes, and resize them to `size` if given."""
    window = np.s_[int(y0) : int(y0 + h), int(x0) : int(x0 + w)]
    if len(src.shape) < 2 or not all(range(side)[part] for side, part in zip(src.shape, window)):
        raise MXNetError(f"A crop of {w} by {h} at ({x0}, {y0}) holds nothing of an image of shape {src.shape}.")
    if size is not None and (w, h) != tuple(size):
        return host.like(src, resized(host.image_values(src, "fixed_crop")[window], size[0], size[1], interp))
    return host.like(src, host.values(src)[window]) if host.will_do(src) else src[window].copy()


def center_crop(src: Any, size: Size, interp: int = 2) -> Cropped:
    """Return the middle `size` pixels, and their (x, y, width, height). From a small image the crop is enlarged."""
    width, height = _size_of(src, "center_crop")
    inner = scale_down((width, height), size)
    box = (width - inner[0]) // 2, (height - inner[1]) // 2, *inner
    return fixed_crop(src, *box, size, interp), box


def random_crop(src: Any, size: Size, interp: int = 2) -> Cropped:
    """Like `center_crop`, at a random place."""
    outer = _size_of(src, "random_crop")
    return _crop_anywhere(src, outer, scale_down(outer, size), size, interp)


def random_size_crop(
    src: Any, size: Size, area: Any, ratio: Sequence[float], interp: int = 2, *, min_area: float | None = None
) -> Cropped:
    """Crop a random share `area` (a range, or its lower end) of width-to-height `ratio`, and resize it to `size`."""
    width, height = _size_of(src, "random_size_crop")
    shares = area_range(area, min_area)
    for _ in range(_CROP_ATTEMPTS):
        count = random.uniform(*shares) * (width * height)
        stretch = math.exp(random.uniform(math.log(ratio[0]), math.log(ratio[1])))
        inner = round(math.sqrt(count * stretch)), round(math.sqrt(count / stretch))
        if 0 < inner[0] <= width and 0 < inner[1] <= height:
            return _crop_anywhere(src, (width, height), inner, size, interp)
    return center_crop(src, size, interp)


def area_range(area: Any, min_area: float | None) -> tuple[float, float]:
    """Return the range meant by `area`, or by its old name."""
    if min_area is not None:
        warn("min_area is the old name of area.", DeprecationWarning)
        area = min_area
    return (float(area), 1.0) if isinstance(area, numeric_types) else (area[0], area[1])


def _crop_anywhere(src: Any, outer: Size, inner: tuple[int, int], size: Size, interp: int) -> Cropped:
    box = random.randint(0, outer[0] - inner[0]), random.randint(0, outer[1] - inner[1]), *inner
    return fixed_crop(src, *box, size, interp), box


def _size_of(src: Any, owner: str) -> tuple[int, int]:
    if len(src.shape) != 3:
        raise MXNetError(f"{owner} needs an image of shape (height, width, channels), not {src.shape}.")
    return src.shape[1], src.shape[0]


def copyMakeBorder(
    src: Any,
    top: int,
    bot: int,
    left: int,
    right: int,
    type: int = 0,
    value: float = 0,
    values: Sequence[float] = (),
    out: NDArray | None = None,
) -> Any:
    """Add a border of OpenCV's `type`.

    0 is `value`, or `values` by channel; 1 repeats the edge; 2 mirrors; 3 wraps; 4 mirrors without repeating the edge.
    """
    image = host.image_values(src, "copyMakeBorder")
    if type not in range(len(_BORDERS)) or min(top, bot, left, right) < 0:
        raise MXNetError(
            f"copyMakeBorder needs a type from 0 to 4 and widths from 0, not {type} and {top, bot, left, right}."
        )
    if type:
        padded = np.pad(image, ((top, bot), (left, right), (0, 0)), _BORDERS[type])
    else:
        height, width, channels = image.shape
        colour = np.array([*values, *[0] * channels][:channels] if len(values) else value, np.float64)
        canvas = pixels.Box(left, top, left + width + right, top + height + bot)
        padded = pixels.embed(image, canvas, pixels.as_type(colour, image.dtype))
    return delivered(host.like(src, padded), out)
