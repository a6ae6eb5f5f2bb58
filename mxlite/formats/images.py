"""Encoded images, through OpenCV as in MXNet. Colours are in OpenCV's order: blue, green, red."""

import os
from typing import Any

import numpy as np

from ..base import MXNetError, import_extra
from .files import HEAD_BYTES, wrong_kind
from .image_sizes import JPEG_MAGIC, claimed_size

MAX_PIXELS = 180_000_000
"""The most pixels of an image, unless the environment variable MXLITE_MAX_IMAGE_PIXELS says otherwise."""
MAX_JPEG_PIXELS_A_BYTE = 1024
"""Twice what one bit for each block of 8 x 8 gives. The decoder would fill in any missing part, however large."""

# OpenCV's flags for decoding.
AS_STORED, GREY, COLOUR, ANY_COLOUR, UNTURNED = -1, 0, 1, 4, 128

_JPEG_END = b"\xff\xd9"
# The extensions that can be written, with the dtypes that each keeps beside uint8.
_DEPTHS = {
    **dict.fromkeys((".jpg", ".jpeg", ".bmp", ".webp"), ()),
    **dict.fromkeys((".png", ".ppm", ".pgm", ".jp2"), ("uint16",)),
    **dict.fromkeys((".tif", ".tiff"), ("uint16", "float32")),
}


def opencv() -> Any:
    """Return `cv2`."""
    return import_extra("cv2", "image")


def decode(encoded: bytes, flags: int, source: str) -> np.ndarray:
    """Return pixels of shape (height, width, channels), by OpenCV's `flags`. `source` names the image in errors."""
    cv2 = opencv()
    try:
        _check_size(encoded, source)
        if encoded.startswith(JPEG_MAGIC) and not encoded.endswith(_JPEG_END):
            # The decoder makes up what a cut file lacks. If nothing does, the bytes that follow make no difference.
            image, other = (_decoded(encoded + filling + _JPEG_END, flags) for filling in (b"", b"\xaa" * 4))
            image = image if np.array_equal(image, other) else None
        else:
            image = _decoded(encoded, flags)
        if image is None and flags != AS_STORED:
            _refuse_deep(_decoded(encoded, AS_STORED), source)
    except (cv2.error, ValueError) as error:
        raise MXNetError(f"{source} is a truncated or damaged image: {str(error).strip()}.") from None
    if image is None:
        raise MXNetError(f"{source} is a truncated or damaged image.")
    return np.atleast_3d(image)


def _decoded(encoded: bytes, flags: int) -> Any:
    return opencv().imdecode(np.frombuffer(encoded, np.uint8), flags)


def _check_size(encoded: bytes, source: str) -> None:
    if (size := claimed_size(encoded)) is None:
        raise wrong_kind(source, "an image that can be decoded", encoded[:HEAD_BYTES])
    (width, height), limit = size, os.environ.get("MXLITE_MAX_IMAGE_PIXELS") or str(MAX_PIXELS)
    if not limit.isdecimal():
        raise MXNetError(f"MXLITE_MAX_IMAGE_PIXELS must be a whole number, not {limit!r}.")
    if width * height > int(limit):
        raise MXNetError(
            f"{source} is too large: it has {width} by {height} pixels, and the limit is {limit}. "
            "Set MXLITE_MAX_IMAGE_PIXELS to allow it."
        )
    if encoded.startswith(JPEG_MAGIC) and width * height > MAX_JPEG_PIXELS_A_BYTE * len(encoded):
        raise ValueError(f"{len(encoded)} bytes cannot hold {width} by {height} pixels")


def _refuse_deep(image: np.ndarray | None, source: str) -> None:
    if image is not None and image.itemsize > 2:
        raise MXNetError(
            f"{source} has {image.dtype} pixels, which have no one scale of 0 to 255. Save it with 8 or 16 bits, "
            "or read it with cv2.imread(path, cv2.IMREAD_UNCHANGED)."
        )


def decode_rgb(encoded: bytes, channels: int, source: str) -> np.ndarray:
    """Return uint8 grey, RGB or RGBA pixels for 1, 3 or 4 `channels`. Without alpha, EXIF orientation is applied."""
    image = decode(encoded, {1: GREY, 3: COLOUR, 4: AS_STORED}[channels], source)
    if channels < 4:
        return swap_red_and_blue(image)
    _refuse_deep(image, source)
    cv2, image = opencv(), image if image.itemsize == 1 else (image >> 8).astype(np.uint8)
    return cv2.cvtColor(image, {1: cv2.COLOR_GRAY2RGBA, 3: cv2.COLOR_BGR2RGBA, 4: cv2.COLOR_BGRA2RGBA}[image.shape[2]])


def swap_red_and_blue(image: np.ndarray) -> np.ndarray:
    """Turn an image of three channels from BGR to RGB or back, in place. A grey one stays as it is."""
    return opencv().cvtColor(image, opencv().COLOR_BGR2RGB, image) if image.shape[2] == 3 else image


def encode(image: np.ndarray, extension: str, quality: int) -> bytes:
    """Encode grey, BGR or BGRA pixels. `quality` is from 0 to 100 for ".jpg", and the compression to 9 for ".png"."""
    cv2, kind = opencv(), "." + extension.lower().lstrip(".")
    if kind not in _DEPTHS:
        raise MXNetError(f"img_fmt must be one of {', '.join(_DEPTHS)}, not {extension!r}.")
    if image.dtype.name not in ("uint8", *_DEPTHS[kind]):
        # Arithmetic may take a few pixels somewhat out of range.
        if image.max() >= 2 * 256:
            raise MXNetError(
                f"The image's {image.dtype} values reach {image.max()}, but would be stored in 8 bits. "
                "Scale them to 255, or pass uint16 values and img_fmt='.png'."
            )
        image = np.rint(image.clip(0, 255)).astype(np.uint8)
    settings = {".png": [cv2.IMWRITE_PNG_COMPRESSION, min(max(quality, 0), 9)]}
    settings[".jpg"] = settings[".jpeg"] = [cv2.IMWRITE_JPEG_QUALITY, min(max(quality, 0), 100)]
    try:
        done, encoded = cv2.imencode(kind, image, list(map(int, settings.get(kind, []))))
    except cv2.error:
        done = False
    if not done:
        raise MXNetError(f"An image of shape {image.shape} cannot be encoded as {kind}.")
    return encoded.tobytes()
