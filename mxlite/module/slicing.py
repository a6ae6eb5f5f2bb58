"""Moving arrays between a whole batch and its parts on several devices."""

from collections.abc import Sequence
from typing import Any

from .. import ndarray as nd
from ..base import MXNetError
from ..ndarray import NDArray


def as_array(item: Any) -> NDArray:
    """Return an NDArray as it is, and anything else as a dense NDArray of its own dtype."""
    if isinstance(item, NDArray):
        return item if item.stype == "default" else item.tostype("default")
    if not hasattr(item, "shape"):
        raise MXNetError(f"Expected an NDArray or a NumPy array, but got {type(item).__name__}.")
    return nd.array(item, dtype=item.dtype)


def part(array: NDArray, axis: int, rows: slice) -> NDArray:
    """Return one device's rows of an array, or all of it if it has no batch axis."""
    if axis < 0:
        return array
    return array[rows] if axis == 0 else nd.slice_axis(array, axis=axis, begin=rows.start, end=rows.stop)


def _merge_multi_context(outputs: Sequence[Sequence[NDArray]], major_axis: Sequence[int]) -> list[NDArray]:
    """Join each array's parts along its batch axis. With one part, or no batch axis, return the first itself."""
    return [
        parts[0]
        if len(parts) == 1 or axis < 0 or parts[0] is None
        else nd.concat(*[array.as_in_context(parts[0].context) for array in parts], dim=axis)
        for parts, axis in zip(outputs, major_axis)
    ]
