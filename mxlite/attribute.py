"""Attributes for all the symbols made in a block."""

from .symbol.scopes import AttrScope

__all__ = ["AttrScope"]
