"""Holding Ctrl-C back while buffers have been donated and their replacements are not stored yet."""

import _signal  # type: ignore[import-not-found]  # `signal`'s wrappers cost more than a whole dispatch
import threading
from typing import Any

_MAIN_THREAD = threading.main_thread().ident


class Uninterrupted:
    """A block during which SIGINT waits. It is delivered when the block ends, so keep the block short."""

    __slots__ = ("handler", "received")

    def __enter__(self) -> None:
        self.received: tuple[Any, ...] | None = None
        self.handler = _signal.getsignal(_signal.SIGINT) if threading.get_ident() == _MAIN_THREAD else None
        if callable(self.handler):
            _signal.signal(_signal.SIGINT, self._receive)

    def _receive(self, *details: Any) -> None:
        self.received = details

    def __exit__(self, *error: object) -> None:
        if callable(self.handler):
            _signal.signal(_signal.SIGINT, self.handler)
            if self.received:
                self.handler(*self.received)
