"""The error types, under the path where MXNet keeps them."""

from .base import MXNetError


class InternalError(MXNetError):
    """A fault in a library, rather than in its use."""
