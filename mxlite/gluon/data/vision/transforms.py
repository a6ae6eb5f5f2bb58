"""Blocks that change one image, of shape (height, width, channels) until `ToTensor`.

They compute in NumPy, and use the `image` operators only under `record()`, when hybridized and on a GPU.
"""

import random
from collections.abc import Sequence
from typing import Any

import numpy as np

from .... import engine, image
from ....base import FLOAT32, MXNetError, as_dtype, numeric_types
from ....image.geometry import resized
from ....io import host, pixels
from ...block import Block, HybridBlock
from ...nn import Sequential


def _pair(size: Any) -> tuple[int, int]:
    pair: Any = (size, size) if isinstance(size, numeric_types) else size
    width, height = pair
    return width, height


class Compose(Sequential):
    """Apply `transforms` in order. They may be blocks or plain functions."""

    def __init__(self, transforms: Sequence[Any]) -> None:
        super().__init__()
        self.add(*(step if isinstance(step, Block) else _Function(step) for step in transforms))


class _Function(Block):
    def __init__(self, function: Any) -> None:
        if not callable(function):
            raise TypeError(f"Compose needs blocks or functions, not {type(function).__name__}.")
        super().__init__()
        self._function = function

    def forward(self, x: Any) -> Any:
        return self._function(x)


class RandomApply(Block):
    """Apply the block `transforms`, or a list of them, with probability `p`."""

    def __init__(self, transforms: Any, p: float = 0.5) -> None:
        super().__init__()
        self.transforms, self.p = Compose(transforms) if isinstance(transforms, (list, tuple)) else transforms, p

    def forward(self, x: Any) -> Any:
        return self.transforms(x) if random.random() < self.p else x


class Cast(HybridBlock):
    """Convert to `dtype`."""

    def __init__(self, dtype: Any = "float32") -> None:
        super().__init__()
        self._dtype = as_dtype(dtype)

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return x.astype(self._dtype.name)


class _Transform(HybridBlock):
    """A change that is both the operator `image.NAME` and a function of NumPy images."""

    def __init__(self, name: str, **attributes: Any) -> None:
        super().__init__()
        self._operator, self._attributes = name, attributes

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        if host.will_do(x):
            return host.like(x, self._change(host.image_values(x, type(self).__name__, batches=True)))
        return self._operate(F.npx.image if getattr(x, "numpy_semantics", False) else F.image, x)

    def _operate(self, operators: Any, x: Any) -> Any:
        return getattr(operators, self._operator)(x, **self._attributes)

    def _change(self, picture: np.ndarray) -> np.ndarray:
        raise NotImplementedError


class ToTensor(_Transform):
    """Put the channels first, and turn values up to 255 into float32 up to 1."""

    def __init__(self) -> None:
        super().__init__("to_tensor")

    def _change(self, picture: np.ndarray) -> np.ndarray:
        planes = picture.swapaxes(-1, -2).swapaxes(-2, -3).astype(FLOAT32, order="C")
        planes /= 255
        return planes


class Normalize(_Transform):
    """Subtract `mean` and divide by `std`, each a number or one for each channel of (channels, height, width)."""

    def __init__(self, mean: Any = 0.0, std: Any = 1.0) -> None:
        self._mean, self._std = (host.values(term).astype(FLOAT32).reshape(-1, 1, 1) for term in (mean, std))
        super().__init__("normalize", mean=self._mean.ravel().tolist(), std=self._std.ravel().tolist())

    def _change(self, picture: np.ndarray) -> np.ndarray:
        if picture.dtype.kind != "f" or {len(self._mean), len(self._std)} - {1, picture.shape[-3]}:
            raise MXNetError(
                f"Normalize has {len(self._mean)} means and {len(self._std)} deviations for floats of shape (channels, "
                f"height, width), as ToTensor gives, but got {picture.dtype} of shape {picture.shape}."
            )
        planes = picture - self._mean.astype(picture.dtype)
        planes /= self._std
        return planes


class Resize(_Transform):
    """Resize to `size`, a number or (width, height). With `keep_ratio`, a number is the size of the shorter side."""

    def __init__(self, size: Any, keep_ratio: bool = False, interpolation: int = 1) -> None:
        super().__init__("resize", size=size, keep_ratio=keep_ratio, interp=interpolation)
        self._size, self._keep_ratio, self._interpolation = size, keep_ratio, interpolation

    def _change(self, picture: np.ndarray) -> np.ndarray:
        size = _pair(self._size)
        if self._keep_ratio and isinstance(self._size, numeric_types):
            size = pixels.shorter_side_to(size[0], picture.shape[-2], picture.shape[-3])
        return resized(picture, *size, self._interpolation)


class CropResize(_Transform):
    """Cut out `width` by `height` pixels from (`x`, `y`), and resize them to `size` if given."""

    def __init__(
        self, x: int, y: int, width: int, height: int, size: Any = None, interpolation: int | None = None
    ) -> None:
        super().__init__("crop", x=x, y=y, width=width, height=height)
        self._box, self._size = pixels.Box(x, y, width, height), size and _pair(size)
        self._interpolation = 1 if interpolation is None else interpolation

    def _operate(self, operators: Any, x: Any) -> Any:
        part = super()._operate(operators, x)
        return operators.resize(part, size=self._size, interp=self._interpolation) if self._size else part

    def _change(self, picture: np.ndarray) -> np.ndarray:
        left, top, width, height = self._box
        part = picture[..., top : top + height, left : left + width, :]
        if min(left, top, width - 1, height - 1) < 0 or part.shape[-3:-1] != (height, width):
            raise MXNetError(f"CropResize: {self._box} does not lie in an image of shape {picture.shape}.")
        return resized(part, *self._size, self._interpolation) if self._size else part


class CenterCrop(Block):
    """Cut `size`, a number or (width, height), from the middle. From a small image the crop is enlarged."""

    def __init__(self, size: Any, interpolation: int = 1) -> None:
        super().__init__()
        self._args = _pair(size), interpolation

    def forward(self, x: Any) -> Any:
        return image.center_crop(x, *self._args)[0]


class RandomResizedCrop(Block):
    """Crop a random share `scale` of the area, with a random width-to-height `ratio`, and resize it to `size`."""

    def __init__(
        self, size: Any, scale: Any = (0.08, 1.0), ratio: Sequence[float] = (3 / 4, 4 / 3), interpolation: int = 1
    ) -> None:
        super().__init__()
        self._args = _pair(size), scale, ratio, interpolation

    def forward(self, x: Any) -> Any:
        return image.random_size_crop(x, *self._args)[0]


class Rotate(Block):
    """Apply `mx.image.imrotate`, after ToTensor."""

    def __init__(self, rotation_degrees: Any, zoom_in: bool = False, zoom_out: bool = False) -> None:
        super().__init__()
        self._args = rotation_degrees, zoom_in, zoom_out

    def forward(self, x: Any) -> Any:
        return image.imrotate(x, *self._args)


class RandomRotation(Block):
    """Apply `mx.image.random_rotate`, after ToTensor, with probability `rotate_with_proba`."""

    def __init__(
        self,
        angle_limits: Sequence[float],
        zoom_in: bool = False,
        zoom_out: bool = False,
        rotate_with_proba: float = 1.0,
    ) -> None:
        super().__init__()
        if angle_limits[0] >= angle_limits[1] or not 0 <= rotate_with_proba <= 1:
            raise ValueError(
                "angle_limits must rise, and rotate_with_proba must be from 0 to 1, "
                f"not {angle_limits} and {rotate_with_proba}."
            )
        self._args, self._rotate_with_proba = (angle_limits, zoom_in, zoom_out), rotate_with_proba

    def forward(self, x: Any) -> Any:
        return image.random_rotate(x, *self._args) if np.random.random() < self._rotate_with_proba else x


class _RandomFlip(_Transform):
    _axis: int

    def _change(self, picture: np.ndarray) -> np.ndarray:
        return np.flip(picture, self._axis) if engine.random.host_generator().random() < 0.5 else picture


class RandomFlipLeftRight(_RandomFlip):
    """Mirror the image half of the time."""

    _axis = -2

    def __init__(self) -> None:
        super().__init__("random_flip_left_right")


class RandomFlipTopBottom(_RandomFlip):
    """Turn the image upside down half of the time."""

    _axis = -3

    def __init__(self) -> None:
        super().__init__("random_flip_top_bottom")


def _factors(amount: float) -> tuple[float, float]:
    return max(0, 1 - amount), 1 + amount


def _jittered(picture: np.ndarray, amounts: dict[str, float]) -> np.ndarray:
    """Change each quality that has an amount, in random order."""
    generator = engine.random.host_generator()
    qualities = [quality for quality, amount in amounts.items() if amount > 0]
    generator.shuffle(qualities)
    for quality in qualities:
        gain = generator.uniform(*_factors(amounts[quality]))
        if quality != "hue":
            picture = pixels.as_type(pixels.jitter(picture, quality, gain), picture.dtype)
        elif picture.shape[-1] >= 3:
            picture = pixels.shift_hls(picture, np.zeros(3), turns=gain)
    return picture


class _RandomQuality(_Transform):
    def __init__(self, quality: str, amount: float) -> None:
        low, high = _factors(amount)
        super().__init__(f"random_{quality}", min_factor=low, max_factor=high)
        self._amounts = {quality: amount}

    def _change(self, picture: np.ndarray) -> np.ndarray:
        return _jittered(picture, self._amounts)


class RandomBrightness(_RandomQuality):
    """Scale the brightness by up to `brightness` more or less than 1."""

    def __init__(self, brightness: float) -> None:
        super().__init__("brightness", brightness)


class RandomContrast(_RandomQuality):
    """Scale the contrast by up to `contrast` more or less than 1."""

    def __init__(self, contrast: float) -> None:
        super().__init__("contrast", contrast)


class RandomSaturation(_RandomQuality):
    """Scale the saturation by up to `saturation` more or less than 1."""

    def __init__(self, saturation: float) -> None:
        super().__init__("saturation", saturation)


class RandomHue(_RandomQuality):
    """Rotate the hue by up to `hue` turns either way."""

    def __init__(self, hue: float) -> None:
        super().__init__("hue", hue)


class RandomColorJitter(_Transform):
    """Change the brightness, contrast, saturation and hue as the four transforms do, in random order."""

    def __init__(self, brightness: float = 0, contrast: float = 0, saturation: float = 0, hue: float = 0) -> None:
        super().__init__(
            "random_color_jitter", brightness=brightness, contrast=contrast, saturation=saturation, hue=hue
        )

    def _change(self, picture: np.ndarray) -> np.ndarray:
        return _jittered(picture, self._attributes)


class RandomLighting(_Transform):
    """Add noise of deviation `alpha` along the principal components of the colours of natural images."""

    def __init__(self, alpha: float) -> None:
        super().__init__("random_lighting", alpha_std=alpha)

    def _change(self, picture: np.ndarray) -> np.ndarray:
        return pixels.relit(picture, self._attributes["alpha_std"], engine.random.host_generator())
