"""Augmenters for detection, which are called with an image and its objects and move both."""

import math
import random
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..base import MXNetError, numeric_types
from ..io import boxes, host
from ..io.pixels import Box
from . import geometry
from .augmenters import Augmenter, Described, ForceResizeAug, ResizeAug, colour_steps

Example = tuple[Any, np.ndarray]
"""An image, and a row of class, xmin, ymin, xmax, ymax and any extras for each object. Corners run from 0 to 1."""


class DetAugmenter(Described):
    """The base of augmenters for detection. A subclass defines `__call__`."""

    def __call__(self, src: Any, label: np.ndarray) -> Example:
        raise NotImplementedError(f"{type(self).__name__} must define __call__(self, src, label).")


class DetBorrowAug(DetAugmenter):
    """Apply an Augmenter that leaves the objects where they are, as shares of the image."""

    def __init__(self, augmenter: Augmenter) -> None:
        if not isinstance(augmenter, Augmenter):
            raise TypeError(f"DetBorrowAug needs an Augmenter, not {type(augmenter).__name__}.")
        self._keep(augmenter=augmenter)

    def dumps(self) -> Any:
        """Return the class's name and the `dumps` of the augmenter."""
        return [type(self).__name__.lower(), self.augmenter.dumps()]

    def __call__(self, src: Any, label: np.ndarray) -> Example:
        return self.augmenter(src), label


class DetRandomSelectAug(DetAugmenter):
    """Apply one of `aug_list`, or with probability `skip_prob` none."""

    def __init__(self, aug_list: Any, skip_prob: float = 0) -> None:
        choices = [aug_list] if isinstance(aug_list, DetAugmenter) else list(aug_list)
        if not all(isinstance(choice, DetAugmenter) for choice in choices):
            raise ValueError("DetRandomSelectAug chooses among DetAugmenters: wrap an Augmenter in DetBorrowAug.")
        self._keep(aug_list=choices, skip_prob=skip_prob)

    def dumps(self) -> Any:
        """Return the class's name and the `dumps` of each choice."""
        return [type(self).__name__.lower(), [choice.dumps() for choice in self.aug_list]]

    def __call__(self, src: Any, label: np.ndarray) -> Example:
        if random.random() < self.skip_prob or not self.aug_list:
            return src, label
        return random.choice(self.aug_list)(src, label)


class DetHorizontalFlipAug(DetAugmenter):
    """Mirror the image and its objects with probability `p`."""

    def __init__(self, p: float) -> None:
        self._keep(p=p)

    def __call__(self, src: Any, label: np.ndarray) -> Example:
        if random.random() >= self.p:
            return src, label
        return host.like(src, host.values(src)[:, ::-1]), boxes.mirrored(label)


def _range(name: str, given: Any) -> tuple[float, float]:
    pair: Any = (given, given) if isinstance(given, numeric_types) else given
    low, high = pair
    if not 0 <= low <= high or not high or (name == "aspect_ratio_range" and not low):
        raise MXNetError(f"{name} must be a positive number or a rising pair of them, not {given!r}.")
    return low, high


def _heights(src: Any, areas: tuple[float, float], ratio: float) -> tuple[int, int]:
    """Return the heights at which a box of width-to-height `ratio` has the least and the most of the image's area."""
    low, high = (round(math.sqrt(share * src.shape[0] * src.shape[1] / ratio)) for share in areas)
    return low, high


class DetRandomCropAug(DetAugmenter):
    """Crop so that every object touched keeps over `min_object_covered` of its area, or leave the image as it is.

    Objects that keep no more than `min_eject_coverage` are dropped.
    """

    def __init__(
        self,
        min_object_covered: float = 0.1,
        aspect_ratio_range: Any = (0.75, 1.33),
        area_range: Any = (0.05, 1.0),
        min_eject_coverage: float = 0.3,
        max_attempts: int = 50,
    ) -> None:
        self._keep(
            min_object_covered=min_object_covered,
            aspect_ratio_range=_range("aspect_ratio_range", aspect_ratio_range),
            area_range=_range("area_range", area_range),
            min_eject_coverage=min_eject_coverage,
            max_attempts=max_attempts,
        )

    def __call__(self, src: Any, label: np.ndarray) -> Example:
        for _ in range(self.max_attempts):
            if (box := self._propose(src)) is None:
                continue
            window = boxes.window_of(box, src.shape)
            coverage = boxes.overlaps(label, window) / np.maximum(boxes.areas(label[boxes.CORNERS]), 1e-12)
            kept = coverage > self.min_eject_coverage
            if kept.any() and (coverage[coverage > 0] > self.min_object_covered).all():
                return geometry.fixed_crop(src, *box), boxes.seen_through(label[kept], window)
        return src, label

    def _propose(self, src: Any) -> Box | None:
        ratio = random.uniform(*self.aspect_ratio_range)
        low, high = _heights(src, self.area_range, ratio)
        high = min(high, src.shape[0], int((src.shape[1] + 0.499) / ratio))
        if max(low, 1) > high:
            return None
        height = random.randint(max(low, 1), high)
        width = max(round(height * ratio), 1)
        top = random.randint(0, src.shape[0] - height)
        return Box(random.randint(0, src.shape[1] - width), top, width, height)


class DetRandomPadAug(DetAugmenter):
    """Put the image somewhere on a canvas of the colour `pad_val` and of `area_range` times its area."""

    def __init__(
        self,
        aspect_ratio_range: Any = (0.75, 1.33),
        area_range: Any = (1.0, 3.0),
        max_attempts: int = 50,
        pad_val: Any = (128, 128, 128),
    ) -> None:
        self._keep(
            aspect_ratio_range=_range("aspect_ratio_range", aspect_ratio_range),
            area_range=_range("area_range", area_range),
            max_attempts=max_attempts,
            pad_val=(pad_val,) * 4 if isinstance(pad_val, numeric_types) else pad_val,
        )

    def __call__(self, src: Any, label: np.ndarray) -> Example:
        old_height, old_width = src.shape[:2]
        for _ in range(self.max_attempts):
            ratio = random.uniform(*self.aspect_ratio_range)
            low, high = _heights(src, self.area_range, ratio)
            height = random.randint(min(max(low, old_height, round(old_width / ratio)), high), high)
            spare_down, spare_across = height - old_height, round(height * ratio) - old_width
            if min(spare_down, spare_across) < 2:
                continue
            top, left = random.randint(0, spare_down), random.randint(0, spare_across)
            padded = geometry.copyMakeBorder(src, top, spare_down - top, left, spare_across - left, values=self.pad_val)
            window = boxes.window_of(Box(-left, -top, old_width + spare_across, height), src.shape)
            return padded, boxes.seen_through(label, window)
        return src, label


def CreateMultiRandCropAugmenter(
    min_object_covered: Any = 0.1,
    aspect_ratio_range: Any = (0.75, 1.33),
    area_range: Any = (0.05, 1.0),
    min_eject_coverage: Any = 0.3,
    max_attempts: Any = 50,
    skip_prob: float = 0,
) -> DetRandomSelectAug:
    """Choose among several DetRandomCropAugs. An argument given as a list has an entry for each."""
    given = min_object_covered, aspect_ratio_range, area_range, min_eject_coverage, max_attempts
    lists = [one if isinstance(one, list) else [one] for one in given]
    count = max(map(len, lists))
    if any(len(one) not in (1, count) for one in lists):
        raise MXNetError(f"The lists must have one entry or {count}, but have {[len(one) for one in lists]}.")
    crops = [DetRandomCropAug(*(one[at % len(one)] for one in lists)) for at in range(count)]
    return DetRandomSelectAug(crops, skip_prob)


def CreateDetAugmenter(
    data_shape: Sequence[int],
    resize: int = 0,
    rand_crop: float = 0,
    rand_pad: float = 0,
    rand_gray: float = 0,
    rand_mirror: bool = False,
    mean: Any = None,
    std: Any = None,
    brightness: float = 0,
    contrast: float = 0,
    saturation: float = 0,
    pca_noise: float = 0,
    hue: float = 0,
    inter_method: int = 2,
    min_object_covered: Any = 0.1,
    aspect_ratio_range: Any = (0.75, 1.33),
    area_range: Any = (0.05, 3.0),
    min_eject_coverage: Any = 0.3,
    max_attempts: Any = 50,
    pad_val: Any = (127, 127, 127),
) -> list[DetAugmenter]:
    """Return the usual list: resize, crop, mirror, pad, fit to `data_shape`, cast, change the colours and normalize.

    `rand_crop`, `rand_pad` and `rand_gray` are probabilities.
    """
    steps: list[DetAugmenter] = [DetBorrowAug(ResizeAug(resize, inter_method))] if resize > 0 else []
    if rand_crop > 0:
        crops = min_object_covered, aspect_ratio_range, area_range, min_eject_coverage, max_attempts
        steps.append(CreateMultiRandCropAugmenter(*crops, skip_prob=1 - rand_crop))
    if rand_mirror:
        steps.append(DetHorizontalFlipAug(0.5))
    if rand_pad > 0:
        pad = DetRandomPadAug(aspect_ratio_range, (1.0, max(area_range[1], 1.0)), max_attempts, pad_val)
        steps.append(DetRandomSelectAug([pad], 1 - rand_pad))
    fit = ForceResizeAug((data_shape[2], data_shape[1]), inter_method)
    colours = colour_steps(mean, std, (brightness, contrast, saturation), hue, pca_noise, rand_gray)
    return steps + [DetBorrowAug(step) for step in (fit, *colours)]
