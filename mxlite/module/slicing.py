"""Moving arrays between a whole batch and its parts on several devices."""

from collections.abc import Sequence
from typing import Any

from .. import ndarray as nd
from ..base import MXNetError
from ..io.desc import DataDesc
from ..ndarray import NDArray


def as_array(item: Any) -> NDArray:
    """Return an NDArray as it is, and anything else as an NDArray of its own dtype."""
    if isinstance(item, NDArray):
        return item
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


def batch_size(descs: Sequence[DataDesc], axes: Sequence[int], devices: int) -> int:
    """Return the number of examples in inputs of these shapes and batch axes."""
    sizes = {}
    for desc, axis in zip(descs, axes):
        if axis >= len(desc.shape):
            raise MXNetError(f"{desc.name} has shape {desc.shape}, without the batch axis of layout {desc.layout}.")
        if axis >= 0 and desc.shape[axis] < 1:
            raise MXNetError(f"{desc.name} has shape {desc.shape}, with no rows. Bind any batch size: others work too.")
        if axis >= 0:
            sizes[desc.name] = desc.shape[axis]
    if devices > 1 and len(set(sizes.values())) != 1:
        raise MXNetError(f"To be divided among devices, the inputs must have one batch size, but they have {sizes}.")
    return next(iter(sizes.values()), 1)


def resized(desc: DataDesc, rows: int) -> DataDesc:
    """Return an input's description for another number of examples."""
    axis = DataDesc.get_batch_axis(desc.layout)
    return desc if axis < 0 else desc._replace(shape=(*desc.shape[:axis], rows, *desc.shape[axis + 1 :]))
