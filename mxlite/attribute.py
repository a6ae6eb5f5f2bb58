"""Attributes for all the symbols made in a block."""

from collections.abc import Mapping
from typing import Self

from .scopes import Scoped


class AttrScope(Scoped):
    """A `with` block whose symbols get these attributes, and those of the blocks around it, unless they set them."""

    def __init__(self, **kwargs: str) -> None:
        for name, value in kwargs.items():
            if not isinstance(value, str):
                raise ValueError(f"The attribute {name!r} must be a string, not {value!r}.")
        self._own = self._attr = kwargs

    def get(self, attr: Mapping[str, str] | None) -> dict[str, str]:
        """Return the scope's attributes, overridden by `attr`."""
        return {**self._attr, **(attr or {})}

    def __enter__(self) -> Self:
        self._attr = self.current.get(self._own)
        return super().__enter__()
