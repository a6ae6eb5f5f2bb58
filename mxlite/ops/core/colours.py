"""Colour constants and jitter, for NumPy's arrays and JAX's alike. Images have their channels last."""

from typing import Any

import numpy as np

LUMA = np.array([0.299, 0.587, 0.114], np.float32)

# The principal components of ImageNet's RGB pixels, from Krizhevsky, Sutskever and Hinton's lighting noise.
EIGENVALUES = np.array([55.46, 4.794, 1.148])
EIGENVECTORS = np.array([[-0.5675, 0.7192, 0.4009], [-0.5808, -0.0045, -0.8140], [-0.5836, -0.6948, 0.4203]])

QUALITIES = ("brightness", "contrast", "saturation")


def grey(image: Any) -> Any:
    """Return the brightness, in one channel."""
    return image if image.shape[-1] < 3 else (image[..., :3] @ LUMA)[..., None]


def jittered(image: Any, quality: str, gain: Any) -> Any:
    """Scale one of `QUALITIES`: the distance from black, from the mean grey or from each pixel's grey. Gives floats."""
    scaled = image * gain
    if quality != "brightness":
        anchor = grey(image) * (1 - gain)
        scaled += anchor.mean(axis=(-3, -2), keepdims=True) if quality == "contrast" else anchor
    return scaled
