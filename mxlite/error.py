"""The error types, under the path where MXNet keeps them."""

from .base import MXNetError


class InternalError(MXNetError):
    """A fault in a library, rather than in its use."""


# MXNet raises its own type or a built-in one, by whether C++ or Python finds the mistake. Programs catch either.


class ArgumentError(MXNetError, ValueError):
    """Arguments, shapes or dtypes that do not fit an operation."""


class OutOfRangeError(MXNetError, IndexError):
    """A position outside an array."""
