"""Automatic names for symbols."""

from .symbol.scopes import NameManager, Prefix

__all__ = ["NameManager", "Prefix"]
