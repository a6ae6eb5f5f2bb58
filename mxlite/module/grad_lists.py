"""The lists of gradient arrays that programs read, scale and replace through an executor group."""

from collections.abc import Sequence
from typing import Any

from ..base import MXNetError
from ..gradients.sources import Gradients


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
