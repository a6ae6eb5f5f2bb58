"""Encoded images, through Pillow, with the pixels that MXNet's OpenCV gives."""

import io
from typing import Any

import numpy as np

from ..base import MXNetError, import_extra
from .files import HEAD_BYTES, wrong_kind

MAX_JPEG_PIXELS_A_BYTE = 1024
"""Twice what one bit for each block of 8 x 8 gives. The decoder would fill in any missing part, however large."""

# Pillow knows more formats, but hands some of them to other programs.
_READ_FORMATS = ("JPEG", "PNG", "BMP", "PPM", "GIF", "TIFF", "WEBP", "JPEG2000")
_MODES = {1: "L", 3: "RGB", 4: "RGBA"}


def pillow() -> Any:
    """Return `PIL.Image`."""
    return import_extra("PIL.Image", "image")


def open_image(encoded: bytes, channels: int | None, source: str) -> Any:
    """Decode to a Pillow image of 1, 3 or 4 eight-bit channels, or with None as many as it has.

    EXIF orientation is not applied, as in MXNet. `source` names the image in errors.
    """
    library = pillow()
    try:
        image = library.open(io.BytesIO(encoded), formats=_READ_FORMATS)
        if image.format in ("JPEG", "MPO") and image.width * image.height > MAX_JPEG_PIXELS_A_BYTE * len(encoded):
            raise ValueError(f"{len(encoded)} bytes cannot hold {image.width} by {image.height} pixels")
        if channels == 1:
            image.draft("L", None)
        image.load()
        if image.mode.startswith("I"):
            image = library.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        mode = _MODES[channels or _own_channels(image)]
        if image.mode == "P" and image.has_transparency_data:
            image = image.convert("RGBA")
        return image if image.mode == mode else image.convert(mode)
    except library.UnidentifiedImageError:
        raise wrong_kind(source, "an image that can be decoded", encoded[:HEAD_BYTES]) from None
    except library.DecompressionBombError as error:
        raise MXNetError(f"{source} is too large: {error} Raise PIL.Image.MAX_IMAGE_PIXELS to allow it.") from None
    except Exception as error:  # Pillow's decoders raise many types for bad data
        raise MXNetError(f"{source} is a truncated or damaged image: {error}.") from None


def _own_channels(image: Any) -> int:
    return 4 if image.has_transparency_data else 1 if image.mode in ("1", "L", "F") else 3


def pixels(image: Any) -> np.ndarray:
    """Return a Pillow image as a read-only array of shape (height, width, channels)."""
    return np.asarray(image).reshape(image.height, image.width, -1)


class Unread:
    """A decoded image whose pixels are copied out of Pillow only as far as two slices select them."""

    dtype = np.dtype(np.uint8)

    def __init__(self, image: Any) -> None:
        self._image = image
        self.shape = image.height, image.width, len(image.mode)

    def __getitem__(self, window: tuple[slice, slice]) -> np.ndarray:
        (top, bottom, _), (left, right, _) = (part.indices(size) for part, size in zip(window, self.shape))
        whole = (bottom - top, right - left) == self.shape[:2]
        return pixels(self._image if whole else self._image.crop((left, top, right, bottom)))

    def words(self) -> np.ndarray:
        """Return a 32-bit word for each pixel, with the first channel in its lowest byte."""
        if self._image.mode == "L":
            return self[:, :][..., 0].astype("<u4")
        # Pillow keeps four bytes for a pixel, so this is a plain copy.
        packed = self._image.tobytes("raw", "RGBX" if self._image.mode == "RGB" else "RGBA")
        return np.frombuffer(packed, "<u4").reshape(self.shape[:2])


def from_pixels(array: np.ndarray) -> Any:
    """Undo `pixels`."""
    return pillow().fromarray(array[..., 0] if array.shape[2] == 1 else array)


def decode(encoded: bytes, channels: int | None, source: str) -> np.ndarray:
    """Return the pixels of `open_image`."""
    return pixels(open_image(encoded, channels, source))


def swap_red_and_blue(array: np.ndarray) -> np.ndarray:
    """Return a copy of an image with its channels turned from RGB(A) to OpenCV's BGR(A), or back."""
    return array.take([2, 1, 0, 3][: array.shape[2]], axis=2) if array.shape[2] > 2 else array.copy()


def encode(array: np.ndarray, extension: str, quality: int) -> bytes:
    """Encode RGB(A) or grey pixels. `quality` is from 0 to 100 for ".jpg", and the compression up to 9 for ".png"."""
    kind = {"jpg": "JPEG", "jpeg": "JPEG", "png": "PNG"}.get(extension.lower().lstrip("."))
    if kind is None:
        raise MXNetError(f"img_fmt must be '.jpg', '.jpeg' or '.png', not {extension!r}.")
    if array.dtype != np.uint8:
        array = np.rint(array.clip(0, 255)).astype(np.uint8)
    stream = io.BytesIO()
    if kind == "JPEG":
        from_pixels(array[..., :3]).save(stream, kind, quality=min(max(quality, 0), 100))
    else:
        from_pixels(array).save(stream, kind, compress_level=min(max(quality, 0), 9))
    return stream.getvalue()
