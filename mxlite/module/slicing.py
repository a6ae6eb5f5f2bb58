"""Moving arrays between a whole batch and its parts on several devices."""

from collections.abc import Sequence
from typing import Any

from .. import ndarray as nd
from ..base import MXNetError
from ..gradients.sources import Gradients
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


class GradList(list[Any]):
    """A list of gradient arrays, of Nones in their place, or of such lists."""

    def __imul__(self, factor: Any) -> "GradList":  # type: ignore[misc]
        """Scale the gradients. On a plain list, `*= 0` would empty it and silently stop training."""
        for item in self:
            if isinstance(item, list):
                GradList(item).__imul__(factor)
            elif item is not None:
                item[:] = item * factor if factor else 0
        return self


class GradArrays(GradList):
    """For each name, a list of its gradient on each device, or of None if it has none."""

    def __init__(self, names: Sequence[str], arrays: Sequence[list[Any]]) -> None:
        super().__init__(map(GradList, arrays))
        self.names = names

    def named_gradients(self) -> Gradients:
        """Return the arrays by name, for `mx.gradients`."""
        return by_name(self.names, self)


def by_name(names: Sequence[str], grad_arrays: Sequence[list[Any]]) -> Gradients:
    """Name the gradients in a `grad_arrays`, which a program may have replaced in whole or in part."""
    if len(grad_arrays) != len(names) or not all(grad_arrays):
        raise MXNetError(
            f"grad_arrays must hold a list of arrays for each of the {len(names)} parameters, but it was emptied or "
            "cut. To reset gradients, call zero_grad(); bind(..., force_rebind=True) restores the lists."
        )
    return {name: copies for name, copies in zip(names, grad_arrays) if copies[0] is not None}
