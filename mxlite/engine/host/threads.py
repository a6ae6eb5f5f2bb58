"""Keeping the arithmetic threads of XLA and of NumPy from getting in the way of small steps."""

import contextlib
import functools
import os
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any


def _is_wanted() -> bool:
    return os.environ.get("MXLITE_BATCH_THREADS") != "0" and hasattr(os, "SCHED_BATCH")


def _switch(thread: int, old: int, new: int) -> bool:
    """Give a thread the policy `new` if it has `old`, and return whether that was done."""
    with contextlib.suppress(OSError):  # the thread has ended, or a sandbox forbids it
        if os.sched_getscheduler(thread) == old:
            os.sched_setscheduler(thread, new, os.sched_param(0))
            return True
    return False


@contextlib.contextmanager
def starting_as_batch() -> Iterator[None]:
    """On Linux, have the threads that the block starts wait for a core when they wake. They inherit that."""
    is_switched = _is_wanted() and _switch(0, os.SCHED_OTHER, os.SCHED_BATCH)
    try:
        yield
    finally:
        if is_switched:
            _switch(0, os.SCHED_BATCH, os.SCHED_OTHER)


@functools.cache
def mark_as_batch() -> None:
    """On Linux, have XLA's arithmetic threads wait for a core when they wake. Their share of it stays the same.

    There is one for each core. By default a waking one interrupts Python, which is preparing the next small step.
    """
    tasks = Path("/proc/self/task")
    if not _is_wanted() or not os.access(tasks, os.R_OK):
        return
    for thread in os.listdir(tasks):
        with contextlib.suppress(OSError):  # the thread has ended
            if b"XLAEigen" in (tasks / thread / "comm").read_bytes():
                _switch(int(thread), os.SCHED_OTHER, os.SCHED_BATCH)


class _Blas:
    """NumPy's matrix library, whose number of threads is one setting for the whole process."""

    def __init__(self) -> None:
        import threadpoolctl

        self._libraries = threadpoolctl.ThreadpoolController().select(user_api="blas").lib_controllers
        self._lock, self._users = threading.Lock(), 0
        self._counts: list[int] = []

    def __enter__(self) -> None:
        with self._lock:
            self._users += 1
            if self._users == 1:
                self._counts = [library.num_threads for library in self._libraries]
                for library in self._libraries:
                    library.set_num_threads(1)

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._users -= 1
            for library, count in () if self._users else zip(self._libraries, self._counts):
                library.set_num_threads(count)


_blas = functools.cache(_Blas)


def on_one_thread(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return a function whose matrix products stay on the calling thread."""
    blas = _blas()

    def alone(*arrays: Any) -> Any:
        with blas:
            return function(*arrays)

    return alone
