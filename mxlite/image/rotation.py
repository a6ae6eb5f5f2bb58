"""Rotating images whose channels come first."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..base import FLOAT32
from ..io import host
from ..ndarray import NDArray, dispatch


def imrotate(src: NDArray, rotation_degrees: Any, zoom_in: bool = False, zoom_out: bool = False) -> NDArray:
    """Rotate a float32 (channels, height, width) image, or a batch by one angle or one each, anticlockwise.

    `zoom_in` leaves no empty corners, and `zoom_out` keeps the whole image.
    """
    if zoom_in and zoom_out:
        raise ValueError("imrotate takes zoom_in or zoom_out, not both.")
    if src.dtype != FLOAT32:
        raise TypeError(f"imrotate needs a float32 image, as ToTensor gives, not {np.dtype(src.dtype)}.")
    if src.ndim not in (3, 4):
        raise ValueError(f"imrotate needs the shape (channels, height, width), or a batch of it, not {src.shape}.")
    batch = src if src.ndim == 4 else src.reshape((1, *src.shape))
    angles = np.radians(host.values(rotation_degrees).astype(np.float64))
    if angles.ndim and angles.shape != batch.shape[:1]:
        raise ValueError(f"imrotate got angles of shape {angles.shape} for {batch.shape[0]} images.")
    grid = _grid(np.broadcast_to(angles, batch.shape[:1]), batch.shape[2], batch.shape[3], zoom_in, zoom_out)
    return dispatch.invoke("BilinearSampler", [batch, host.like(src, grid)], {}).reshape(src.shape)


def _grid(angles: np.ndarray, height: int, width: int, zoom_in: bool, zoom_out: bool) -> np.ndarray:
    """Return where each output pixel lies in the input, from -1 to 1."""
    cos, sin = np.cos(angles)[:, None, None], np.sin(angles)[:, None, None]
    down, across = np.ogrid[:height, :width]
    down, across = down - (height - 1) / 2, across - (width - 1) / 2
    # How many times as large as the image its rotated bounding box is.
    growth = np.abs(cos) + np.abs(sin) * max(width / height, height / width)
    zoom = growth ** (zoom_out - zoom_in)
    x = (across * cos - down * sin) * zoom * 2 / max(width - 1, 1)
    y = (across * sin + down * cos) * zoom * 2 / max(height - 1, 1)
    return np.stack([x, y], axis=1).astype(FLOAT32)


def random_rotate(src: NDArray, angle_limits: Sequence[float], zoom_in: bool = False, zoom_out: bool = False) -> Any:
    """Call `imrotate` with an angle for each image, drawn by `np.random` between the two `angle_limits`."""
    angles = np.random.uniform(angle_limits[0], angle_limits[1], src.shape[0] if src.ndim == 4 else None)
    return imrotate(src, angles, zoom_in, zoom_out)
