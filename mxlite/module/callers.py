"""Letting several threads predict with one module."""

import threading
import weakref
from collections.abc import Callable
from typing import Any, Generic, TypeVar

Results = TypeVar("Results")


class Callers(Generic[Results]):
    """Threads take turns under `lock`. When another's turn comes, a thread's results are set aside for it."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self._latest: threading.Thread | None = None
        self._aside: weakref.WeakKeyDictionary[threading.Thread, Results] = weakref.WeakKeyDictionary()

    def __reduce__(self) -> tuple[Any, ...]:
        return Callers, ()

    def take_turn(self, set_aside: Callable[[], Results]) -> None:
        """Begin this thread's turn. `set_aside()` gives the results of the one before, and frees their place."""
        thread = threading.current_thread()
        if thread is not self._latest:
            if self._latest is not None:
                self._aside[self._latest] = set_aside()
            self._aside.pop(thread, None)
            self._latest = thread

    def waiting(self) -> Results | None:
        """Return this thread's results, if another has had a turn since."""
        return self._aside.get(threading.current_thread()) if self._aside else None
