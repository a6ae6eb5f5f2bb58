"""Detection labels: one row for each object, of its class, its corners as shares of the image, and any extras."""

import numpy as np

from ..base import MXNetError
from .pixels import Box

CORNERS = np.s_[:, 1:5]


def split_label(raw: np.ndarray, source: str) -> tuple[np.ndarray, np.ndarray]:
    """Split a flat label, which starts with the width of its header and of an object, into header and objects."""
    flat = np.array(raw, np.float32).ravel()
    if len(flat) < 2 or not (2 <= flat[0] <= len(flat) and 5 <= flat[1] < 2**24) or (len(flat) - flat[0]) % flat[1]:
        raise MXNetError(
            f"{source} is not a detection label, which is [header width, object width, ..., then class, xmin, ymin, "
            f"xmax, ymax, ... for each object]: it has {len(flat)} values, starting {flat[:7].tolist()}."
        )
    return flat[: int(flat[0])], flat[int(flat[0]) :].reshape(-1, int(flat[1]))


def areas(corners: np.ndarray) -> np.ndarray:
    """Return the area of each (xmin, ymin, xmax, ymax), which is 0 if it is inside out."""
    return (corners[..., 2:] - corners[..., :2]).clip(0).prod(axis=-1)


def window_of(box: Box, shape: tuple[int, ...]) -> np.ndarray:
    """Return the corners of a box of pixels, as shares of an image of `shape`."""
    return np.array([box.left, box.top, box.left + box.width, box.top + box.height]) / np.tile(shape[1::-1], 2)


def overlaps(objects: np.ndarray, window: np.ndarray) -> np.ndarray:
    """Return the area that each object shares with a window, given by its corners."""
    return areas(objects[CORNERS].clip(np.tile(window[:2], 2), np.tile(window[2:], 2)))


def seen_through(objects: np.ndarray, window: np.ndarray) -> np.ndarray:
    """Return the objects with their corners as shares of a window, and cut at its edges."""
    moved = objects.copy()
    moved[CORNERS] = ((objects[CORNERS] - np.tile(window[:2], 2)) / np.tile(window[2:] - window[:2], 2)).clip(0, 1)
    return moved


def mirrored(objects: np.ndarray) -> np.ndarray:
    """Return the objects of the image's mirror image."""
    flipped = objects.copy()
    flipped[:, [1, 3]] = 1 - objects[:, [3, 1]]
    return flipped
