"""ImageRecordIter's augmentation: from a decoded image to one of the batch's size."""

import math

import numpy as np
from numpy.random import Generator

from ..ops.core import colours
from . import pixels
from .image_options import ClassificationOptions
from .pixels import Box

_CROP_ATTEMPTS = 10


def augment(image: np.ndarray, options: ClassificationOptions, random: Generator) -> np.ndarray:
    """Resize, warp, pad, crop, change the colours and mirror, in that order."""
    if options.aug_seq:
        image = _recolour(_reshape(image, options, random), options, random)
    return image[:, ::-1] if options.mirror or (options.rand_mirror and random.random() < 0.5) else image


def _reshape(image: np.ndarray, options: ClassificationOptions, random: Generator) -> np.ndarray:
    if options.resize > 0:
        size = pixels.shorter_side_to(options.resize, image.shape[1], image.shape[0])
        image = pixels.resize(image, *size, options.inter_method, random)
    if _warps(options):
        image = _warp(image, options, random)
    if (pad := options.pad) > 0:
        canvas = Box(pad, pad, image.shape[1] + 2 * pad, image.shape[0] + 2 * pad)
        image = pixels.embed(image, canvas, options.fill_value)
    return _crop(image, options, random)


def _warp_ratios(options: ClassificationOptions) -> tuple[float, float]:
    return (1, 1) if options.random_resized_crop else options.aspect_ratios


def _warps(options: ClassificationOptions) -> bool:
    turns = options.max_rotate_angle > 0 or options.rotate > 0 or options.rotate_list or options.max_shear_ratio > 0
    unscaled = _warp_ratios(options) == options.scales == (1, 1)
    return bool(turns) or not unscaled or (options.min_img_size, options.max_img_size) != (0, 1e10)


def _warp(image: np.ndarray, options: ClassificationOptions, random: Generator) -> np.ndarray:
    ratios, limits = _warp_ratios(options), (options.min_img_size, options.max_img_size)
    if options.rotate_list:
        degrees = random.choice(options.rotate_list)
    elif options.rotate > 0:
        degrees = options.rotate
    else:
        degrees = random.integers(-options.max_rotate_angle, options.max_rotate_angle + 1)
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    shear = random.uniform(-1, 1) * options.max_shear_ratio
    scale, ratio = random.uniform(*options.scales), random.uniform(*ratios)
    stretch = np.diag([1, ratio]) * 2 * scale / (1 + ratio)
    matrix = np.array([[1, shear], [0, 1]]) @ stretch @ np.array([[cos, sin], [-sin, cos]])
    height, width = (max(1, float(np.clip(scale * side, *limits))) for side in image.shape[:2])
    return pixels.warp(image, matrix, (width, height), options.inter_method, options.fill_value, random)


def _crop(image: np.ndarray, options: ClassificationOptions, random: Generator) -> np.ndarray:
    _, height, width = options.data_shape
    box = None
    if options.random_resized_crop and (options.aspect_ratios, options.min_random_area) != ((1, 1), 1):
        box = _box_of_random_area(image.shape, options, random)
    elif options.max_crop_size != -1:
        side = min(int(random.integers(options.min_crop_size, options.max_crop_size + 1)), *image.shape[:2])
        box = _place(image.shape, side, side, random if options.rand_crop else None)
    if box is not None:
        return pixels.resize(pixels.crop(image, box), width, height, options.inter_method, random)
    # A small image grows one side at a time, with the single-precision rounding that decides MXNet's sizes.
    if image.shape[0] < height:
        grown = int(np.float32(height) / np.float32(image.shape[0]) * np.float32(image.shape[1]))
        image = pixels.resize(image, grown, height, options.inter_method, random)
    if image.shape[1] < width:
        grown = int(np.float32(width) / np.float32(image.shape[1]) * np.float32(image.shape[0]))
        image = pixels.resize(image, width, max(grown, height), options.inter_method, random)
    return pixels.crop(image, _place(image.shape, width, height, random if options.rand_crop else None))


def _box_of_random_area(shape: tuple[int, ...], options: ClassificationOptions, random: Generator) -> Box | None:
    for _ in range(_CROP_ATTEMPTS):
        area = shape[0] * shape[1] * random.uniform(options.min_random_area, options.max_random_area)
        ratio = random.uniform(*options.aspect_ratios) ** (1 if random.random() < 0.5 else -1)
        width, height = round(math.sqrt(area * ratio)), round(math.sqrt(area / ratio))
        if 0 < width <= shape[1] and 0 < height <= shape[0]:
            return _place(shape, width, height, random)
    return None


def _place(shape: tuple[int, ...], width: int, height: int, random: Generator | None) -> Box:
    """Put a box anywhere in an image of `shape`, or with no generator in its centre."""
    spare = shape[1] - width, shape[0] - height
    left, top = (side // 2 if random is None else int(random.integers(side + 1)) for side in spare)
    return Box(left, top, width, height)


def _recolour(image: np.ndarray, options: ClassificationOptions, random: Generator) -> np.ndarray:
    wanted = [quality for quality in colours.QUALITIES if getattr(options, quality) > 0]
    for quality in random.permutation(wanted) if wanted else ():
        amount = getattr(options, quality)
        image = pixels.saturate(pixels.jitter(image, quality, 1 + random.uniform(-amount, amount)))
    reach = np.array([options.random_h, options.random_l, options.random_s])
    if reach.any():
        # A weighted sum of two uniform draws, which makes the extremes rarer.
        image = pixels.shift_hls(image, np.trunc(reach * (random.uniform(-1, 1, (3, 2)) @ [0.2, 0.8])))
    return pixels.relit(image, options.pca_noise, random) if options.pca_noise > 0 else image
