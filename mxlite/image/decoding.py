"""From encoded images to arrays."""

from typing import Any

from ..base import MXNetError, PathLike
from ..formats import images
from ..formats.files import check_path, open_input
from ..io import host
from ..ndarray import NDArray


def imdecode(buf: Any, flag: int = 1, to_rgb: bool = True, out: NDArray | None = None) -> NDArray:
    """Decode bytes to uint8 (height, width, channels): colour, or grey if `flag` is 0. `to_rgb=False` gives BGR."""
    if isinstance(buf, NDArray):
        buf = buf.asnumpy()
    try:
        encoded = buf if isinstance(buf, bytes) else bytes(memoryview(buf))
    except TypeError:
        raise ValueError(f"imdecode needs bytes, not {type(buf).__name__}. For a file's name, use imread.") from None
    return decode(encoded, "The buffer", flag, to_rgb, out)


def imread(filename: PathLike, flag: int = 1, to_rgb: bool = True, out: NDArray | None = None) -> NDArray:
    """Read an image file and decode it as `imdecode` does."""
    with open_input(filename) as stream:
        return decode(stream.read(), check_path(filename), flag, to_rgb, out)


def decode(encoded: bytes, source: str, flag: int = 1, to_rgb: bool = True, out: NDArray | None = None) -> NDArray:
    """Do the work of `imdecode`. `source` names the image in errors."""
    if flag < 0:
        raise MXNetError(f"flag must be 0 for grey or 1 for colour, not {flag}.")
    # MXNet applies EXIF orientation in its record iterators, but not here.
    pixels = images.decode(encoded, (images.COLOUR if flag else images.GREY) | images.UNTURNED, source)
    return delivered(host.fresh(images.swap_red_and_blue(pixels) if to_rgb else pixels), out)


def delivered(result: NDArray, out: NDArray | None) -> Any:
    """Return `result`, or `out` with `result` written to it."""
    return result if out is None else result.copyto(out)
