"""ImageDetRecordIter's augmentation, which moves the objects with the pixels."""

import math

import numpy as np
from numpy.random import Generator

from . import boxes, pixels
from .image_options import DetectionOptions
from .pixels import Box

Example = tuple[np.ndarray, np.ndarray]

# A canvas hardly larger than the image is not worth a copy.
_SMALLEST_PAD_SCALE = 1.05


def augment(image: np.ndarray, objects: np.ndarray, options: DetectionOptions, random: Generator) -> Example:
    """Resize, change the colours, mirror, pad, crop and fit to the batch's size, in that order."""
    if options.resize > 0:
        size = pixels.shorter_side_to(options.resize, image.shape[1], image.shape[0])
        image = pixels.resize(image, *size, options.inter_method, random)
    image = _recolour(image, options, random)
    if random.random() < options.rand_mirror_prob:
        image, objects = image[:, ::-1], boxes.mirrored(objects)
    if random.random() < options.rand_pad_prob and options.max_pad_scale > 1:
        image, objects = _pad(image, objects, options, random)
    if random.random() < options.rand_crop_prob:
        image, objects = _crop(image, objects, options, random)
    return pixels.resize(image, *_final_size(image, options), options.inter_method, random), objects


def _recolour(image: np.ndarray, options: DetectionOptions, random: Generator) -> np.ndarray:
    reach = [options.max_random_hue, options.max_random_illumination, options.max_random_saturation]
    chances = [options.random_hue_prob, options.random_illumination_prob, options.random_saturation_prob]
    shifts = np.trunc(random.uniform(-1, 1, 3) * reach) * (random.random(3) < chances)
    if shifts.any():
        image = pixels.shift_hls(image, shifts)
    if random.random() < options.random_contrast_prob:
        image = pixels.saturate(image * np.float32(1 + random.uniform(-1, 1) * options.max_random_contrast))
    return image


def _pad(image: np.ndarray, objects: np.ndarray, options: DetectionOptions, random: Generator) -> Example:
    scale = random.uniform(1, options.max_pad_scale)
    if scale < _SMALLEST_PAD_SCALE:
        return image, objects
    size = np.array(image.shape[1::-1])
    grown = (scale * size).astype(int)
    corner = random.integers(grown - size + 1)
    window = boxes.window_of(Box(*-corner, *grown), image.shape)
    return pixels.embed(image, Box(*corner, *grown), options.fill_value), boxes.seen_through(objects, window)


def _crop(image: np.ndarray, objects: np.ndarray, options: DetectionOptions, random: Generator) -> Example:
    size = np.array(image.shape[1::-1])
    for sampler in random.permutation(options.num_crop_sampler):
        for _ in range(options.max_crop_trials[sampler % len(options.max_crop_trials)]):
            box = _propose(size, options, sampler, random)
            if box is None:
                continue
            window = boxes.window_of(box, image.shape)
            kept = _kept_objects(objects, window, options, sampler)
            if kept.any() or not len(objects):
                return pixels.crop(image, box), boxes.seen_through(objects[kept], window)
    return image, objects


def _propose(size: np.ndarray, options: DetectionOptions, sampler: int, random: Generator) -> Box | None:
    scale = max(random.uniform(*options.crop_range("scales", sampler)), 1e-6)
    low, high = np.array(options.crop_range("aspect_ratios", sampler)) * size[1] / size[0]
    low, high = max(low, scale**2), min(high, scale**-2)
    if low > high:
        return None
    stretch = math.sqrt(random.uniform(low, high))
    sides = (size * [scale * stretch, scale / stretch]).astype(int).clip(1, size)
    return Box(*random.integers(size - sides + 1), *sides)


def _kept_objects(objects: np.ndarray, window: np.ndarray, options: DetectionOptions, sampler: int) -> np.ndarray:
    """Return which objects stay in a crop: none, unless some object meets all of the sampler's bounds."""
    shared, own, area = boxes.overlaps(objects, window), boxes.areas(objects[boxes.CORNERS]), boxes.areas(window)
    coverage = shared / np.maximum(own, 1e-12)
    measures = {
        "overlaps": shared / (own + area - shared),
        "sample_coverages": shared / area,
        "object_coverages": coverage,
    }
    meets = np.ones(len(objects), bool)
    for name, measure in measures.items():
        low, high = options.crop_range(name, sampler)
        meets &= (low <= measure) & (measure <= high + 1e-6)
    if options.crop_emit_mode == "overlap":
        return meets.any() & (coverage > options.emit_overlap_thresh)
    centres = (objects[:, 1:3] + objects[:, 3:5]) / 2
    return meets.any() & ((window[:2] <= centres) & (centres < window[2:])).all(axis=1)


def _final_size(image: np.ndarray, options: DetectionOptions) -> tuple[int, int]:
    _, height, width = options.data_shape
    if options.resize_mode == "force":
        return width, height
    old = np.array(image.shape[1::-1], np.float32)
    zoom = (np.array([width, height], np.float32) / old).min()
    new = old * (min(zoom, 1) if options.resize_mode == "shrink" else zoom)
    return int(new[0]), int(new[1])
