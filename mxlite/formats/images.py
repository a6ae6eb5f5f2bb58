"""Encoded images, through Pillow, with the pixels that MXNet's OpenCV gives."""

import io
import struct
from typing import Any

import numpy as np

from ..base import MXNetError, import_extra
from .files import HEAD_BYTES, wrong_kind

MAX_JPEG_PIXELS_A_BYTE = 1024
"""Twice what one bit for each block of 8 x 8 gives. The decoder would fill in any missing part, however large."""

# Pillow knows more formats, but hands some of them to other programs.
_READ_FORMATS = ("JPEG", "PNG", "BMP", "PPM", "GIF", "TIFF", "WEBP", "JPEG2000")
_MODES = {1: "L", 3: "RGB", 4: "RGBA"}
_BASELINE_FRAME = 0xFFC0
# Tables, the restart interval, comments and applications' notes.
_BEFORE_A_FRAME = frozenset((0xFFC4, 0xFFDB, 0xFFDD, 0xFFFE, *range(0xFFE0, 0xFFF0)))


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
    """An image that is decoded, and copied out of Pillow, only as far as it is used. See `open_image`."""

    dtype = np.dtype(np.uint8)

    def __init__(self, encoded: bytes, channels: int, source: str) -> None:
        self._encoded, self._source, self._size_at = encoded, source, _baseline_jpeg_size_at(encoded)
        if self._size_at is None:
            self._image = open_image(encoded, channels, source)
            self.shape = self._image.height, self._image.width, channels
        else:
            height, width = struct.unpack_from(">HH", encoded, self._size_at)
            self._image, self.shape = None, (height, width, channels)

    def _down_to(self, bottom: int) -> Any:
        """Return a Pillow image whose first `bottom` rows are this one's."""
        # Colours are interpolated from the row below too.
        height = min(bottom + 4, self.shape[0])
        if self._size_at is not None and (self._image is None or self._image.height < height):
            # A JPEG whose header claims fewer rows decodes to the same first rows, and the rest is passed over.
            shorter = bytearray(self._encoded)
            struct.pack_into(">H", shorter, self._size_at, height)
            self._image = open_image(bytes(shorter), self.shape[2], self._source)
        return self._image

    def __getitem__(self, window: tuple[slice, slice]) -> np.ndarray:
        (top, bottom, _), (left, right, _) = (part.indices(size) for part, size in zip(window, self.shape))
        image = self._down_to(bottom)
        return pixels(image if (right - left, bottom - top) == image.size else image.crop((left, top, right, bottom)))

    def words(self, top: int, bottom: int) -> np.ndarray:
        """Return some rows with a 32-bit word for each pixel, whose lowest byte is the first channel."""
        image = self._down_to(bottom)
        if image.mode == "L":
            return np.asarray(image)[top:bottom].astype("<u4")
        # Pillow keeps four bytes for a pixel, so this is a plain copy.
        packed = image.tobytes("raw", "RGBX" if image.mode == "RGB" else "RGBA")
        return np.frombuffer(packed, "<u4").reshape(-1, image.width)[top:bottom]


def _baseline_jpeg_size_at(encoded: bytes) -> int | None:
    """Return where the height and the width stand in an ordinary JPEG, or None for any other image."""
    at = 2 if encoded.startswith(b"\xff\xd8") else len(encoded)
    while at + 9 <= len(encoded):
        marker, length, _, height, width = struct.unpack_from(">HHBHH", encoded, at)
        if marker == _BASELINE_FRAME:
            return at + 5 if 0 < height * width <= MAX_JPEG_PIXELS_A_BYTE * len(encoded) else None
        if marker not in _BEFORE_A_FRAME:
            break
        at += 2 + length
    return None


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
