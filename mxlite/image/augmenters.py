"""Augmenters: objects that are called with an image and return a changed one."""

import json
import random
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..base import FLOAT32, MXNetError, as_dtype
from ..io import host, pixels
from ..ndarray import NDArray
from ..ops.core import colours
from . import colour, geometry
from .geometry import Size

_IMAGENET = {"mean": (123.68, 116.28, 103.53), "std": (58.395, 57.12, 57.375)}


class Described:
    """Keeps the arguments that `dumps` reports."""

    def __init__(self, **kwargs: Any) -> None:
        self._kwargs = kwargs

    def _keep(self, **settings: Any) -> None:
        """Make each setting an attribute too."""
        self._kwargs = settings
        vars(self).update(settings)

    def dumps(self) -> Any:
        """Return the class's name in lower case and its arguments, as JSON."""
        return json.dumps([type(self).__name__.lower(), self._kwargs], default=lambda one: host.values(one).tolist())

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...


class Augmenter(Described):
    """The base of augmenters. A subclass defines `__call__`."""

    def __call__(self, src: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define __call__(self, src).")


class SequentialAug(Augmenter):
    """Apply the augmenters `ts` in order."""

    def __init__(self, ts: Sequence[Augmenter]) -> None:
        super().__init__()
        self.ts = list(ts)

    def dumps(self) -> Any:
        """Return the class's name and the `dumps` of each part."""
        return [type(self).__name__.lower(), [part.dumps() for part in self.ts]]

    def __call__(self, src: Any) -> Any:
        for part in self.ts:
            src = part(src)
        return src


class RandomOrderAug(SequentialAug):
    """Apply the augmenters `ts` in a new order each time."""

    def __call__(self, src: Any) -> Any:
        # Other threads may be going through the old list.
        order = list(self.ts)
        random.shuffle(order)
        self.ts = order
        return super().__call__(src)


class _SizedAug(Augmenter):
    def __init__(self, size: Any, interp: int = 2) -> None:
        self._keep(size=size, interp=interp)


class ResizeAug(_SizedAug):
    """Resize so that the shorter side is `size`."""

    def __call__(self, src: Any) -> Any:
        return geometry.resize_short(src, self.size, self.interp)


class ForceResizeAug(_SizedAug):
    """Resize to `size`, a width and a height, whatever the proportions."""

    def __call__(self, src: Any) -> Any:
        return geometry.imresize(src, self.size[0], self.size[1], self.interp)


class RandomCropAug(_SizedAug):
    """Crop `size`, a width and a height, at a random place."""

    def __call__(self, src: Any) -> Any:
        return geometry.random_crop(src, self.size, self.interp)[0]


class CenterCropAug(_SizedAug):
    """Crop `size`, a width and a height, from the middle."""

    def __call__(self, src: Any) -> Any:
        return geometry.center_crop(src, self.size, self.interp)[0]


class RandomSizedCropAug(Augmenter):
    """Apply `random_size_crop`."""

    def __init__(
        self, size: Size, area: Any, ratio: Sequence[float], interp: int = 2, *, min_area: float | None = None
    ) -> None:
        area = area if min_area is None else geometry.area_range(area, min_area)
        self._keep(size=size, area=area, ratio=ratio, interp=interp)

    def __call__(self, src: Any) -> Any:
        return geometry.random_size_crop(src, self.size, self.area, self.ratio, self.interp)[0]


class _JitterAug(Augmenter):
    _quality: str

    def __call__(self, src: Any) -> Any:
        amount = getattr(self, self._quality)
        gain = 1 + random.uniform(-amount, amount)
        return colour.recoloured(
            src, type(self).__name__, lambda image: pixels.jitter(image, self._quality, gain), needs_rgb=False
        )


class BrightnessJitterAug(_JitterAug):
    """Scale the brightness by up to `brightness` more or less than 1."""

    _quality = "brightness"

    def __init__(self, brightness: float) -> None:
        self._keep(brightness=brightness)


class ContrastJitterAug(_JitterAug):
    """Scale the contrast by up to `contrast` more or less than 1."""

    _quality = "contrast"

    def __init__(self, contrast: float) -> None:
        self._keep(contrast=contrast)


class SaturationJitterAug(_JitterAug):
    """Scale the saturation by up to `saturation` more or less than 1."""

    _quality = "saturation"

    def __init__(self, saturation: float) -> None:
        self._keep(saturation=saturation)


class ColorJitterAug(RandomOrderAug):
    """Jitter the brightness, contrast and saturation, in random order."""

    def __init__(self, brightness: float, contrast: float, saturation: float) -> None:
        kinds = (BrightnessJitterAug, brightness), (ContrastJitterAug, contrast), (SaturationJitterAug, saturation)
        super().__init__([kind(amount) for kind, amount in kinds if amount > 0])


class HueJitterAug(Augmenter):
    """Turn the hue by up to `hue` half turns either way."""

    def __init__(self, hue: float) -> None:
        self._keep(hue=hue)

    def __call__(self, src: Any) -> Any:
        matrix = colour.hue_rotation(random.uniform(-self.hue, self.hue)).T.astype(FLOAT32)
        return colour.recoloured(src, "HueJitterAug", lambda image: image @ matrix)


class LightingAug(Augmenter):
    """Add noise of deviation `alphastd` along the principal components `eigvec` of the colours, scaled by `eigval`."""

    def __init__(self, alphastd: float, eigval: Any, eigvec: Any) -> None:
        self._keep(alphastd=alphastd, eigval=eigval, eigvec=eigvec)

    def __call__(self, src: Any) -> Any:
        shift = host.values(self.eigvec) @ (host.values(self.eigval) * np.random.normal(0, self.alphastd, 3))
        return colour.recoloured(src, "LightingAug", lambda image: image + shift.astype(FLOAT32))


class ColorNormalizeAug(Augmenter):
    """Apply `color_normalize`."""

    def __init__(self, mean: Any, std: Any) -> None:
        self._keep(mean=mean, std=std)

    def __call__(self, src: Any) -> Any:
        return colour.color_normalize(src, self.mean, self.std)


class _ChanceAug(Augmenter):
    def __init__(self, p: float) -> None:
        self._keep(p=p)


class RandomGrayAug(_ChanceAug):
    """Turn the image grey with probability `p`."""

    def __call__(self, src: Any) -> Any:
        if random.random() >= self.p:
            return src
        return colour.recoloured(src, "RandomGrayAug", lambda image: image @ colour.TO_GREY.T.astype(FLOAT32))


class HorizontalFlipAug(_ChanceAug):
    """Mirror the image with probability `p`."""

    def __call__(self, src: Any) -> Any:
        return host.like(src, host.values(src)[:, ::-1]) if random.random() < self.p else src


class CastAug(Augmenter):
    """Convert to the dtype `typ`."""

    def __init__(self, typ: Any = "float32") -> None:
        super().__init__(type=as_dtype(typ).name)
        self.typ = typ

    def __call__(self, src: Any) -> Any:
        return src.astype(self.typ)


def CreateAugmenter(
    data_shape: Sequence[int],
    resize: int = 0,
    rand_crop: bool = False,
    rand_resize: bool = False,
    rand_mirror: bool = False,
    mean: Any = None,
    std: Any = None,
    brightness: float = 0,
    contrast: float = 0,
    saturation: float = 0,
    hue: float = 0,
    pca_noise: float = 0,
    rand_gray: float = 0,
    inter_method: int = 2,
) -> list[Augmenter]:
    """Return the usual list: resize, crop to `data_shape`, mirror, cast, change the colours and normalize.

    `mean=True` and `std=True` stand for ImageNet's.
    """
    if rand_resize and not rand_crop:
        raise MXNetError("rand_resize=True chooses the size of a random crop, so it needs rand_crop=True.")
    steps: list[Augmenter] = [ResizeAug(resize, inter_method)] if resize > 0 else []
    size = data_shape[2], data_shape[1]
    if rand_resize:
        steps.append(RandomSizedCropAug(size, 0.08, (3 / 4, 4 / 3), inter_method))
    else:
        steps.append((RandomCropAug if rand_crop else CenterCropAug)(size, inter_method))
    if rand_mirror:
        steps.append(HorizontalFlipAug(0.5))
    return steps + colour_steps(mean, std, (brightness, contrast, saturation), hue, pca_noise, rand_gray)


def colour_steps(
    mean: Any, std: Any, jitter: tuple[float, float, float], hue: float, pca_noise: float, rand_gray: float
) -> list[Augmenter]:
    """Return the steps from the cast onwards, which classification and detection share."""
    mean, std = per_channel("mean", mean), per_channel("std", std)
    wanted = [
        (True, CastAug()),
        (any(jitter), ColorJitterAug(*jitter)),
        (hue, HueJitterAug(hue)),
        (pca_noise > 0, LightingAug(pca_noise, colours.EIGENVALUES, colours.EIGENVECTORS)),
        (rand_gray > 0, RandomGrayAug(rand_gray)),
        (mean is not None or std is not None, ColorNormalizeAug(mean, std)),
    ]
    return [step for needed, step in wanted if needed]


def per_channel(name: str, given: Any) -> Any:
    """Return a "mean" or "std" as an array or None. True stands for ImageNet's."""
    if given is None or given is False or isinstance(given, NDArray):
        return None if given is False else given
    return np.array(_IMAGENET[name] if given is True else given, np.float64)
