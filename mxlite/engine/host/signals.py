"""Holding signals back while buffers have been given up and their replacements are not stored yet."""

import _signal  # type: ignore[import-not-found]  # `signal`'s wrappers cost more than a whole dispatch
import threading
from typing import Any

_MAIN_THREAD = threading.main_thread().ident
# Those whose handlers stop a program or save its state: Ctrl-C, time limits, and a scheduler's notice.
_NAMES = ("SIGINT", "SIGTERM", "SIGALRM", "SIGHUP", "SIGUSR1", "SIGUSR2")
_SIGNALS = [getattr(_signal, name) for name in _NAMES if hasattr(_signal, name)]


class Uninterrupted:
    """A block during which Python's signal handlers wait. They are called when it ends."""

    __slots__ = ("handlers", "received")

    def __enter__(self) -> None:
        self.handlers: dict[int, Any] = {}
        self.received: dict[int, Any] = {}
        if threading.get_ident() == _MAIN_THREAD:
            for number in _SIGNALS:
                if callable(handler := _signal.getsignal(number)):
                    self.handlers[number] = handler
                    _signal.signal(number, self._receive)

    def _receive(self, number: int, frame: Any) -> None:
        self.received[number] = frame

    def __exit__(self, *error: object) -> None:
        for number, handler in self.handlers.items():
            _signal.signal(number, handler)
        for number, frame in self.received.items():
            self.handlers[number](number, frame)
