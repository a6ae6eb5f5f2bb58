"""Keeping the arithmetic threads of XLA and of NumPy from getting in the way of small steps."""

import contextlib
import functools
import os
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any


@functools.cache
def mark_as_batch() -> None:
    """On Linux, have those threads wait for a core when they wake. Their share of the processor stays the same.

    There is one for each core. By default a waking one interrupts Python, which is preparing the next small step.
    """
    tasks = Path("/proc/self/task")
    if os.environ.get("MXLITE_BATCH_THREADS") == "0" or not hasattr(os, "SCHED_BATCH") or not os.access(tasks, os.R_OK):
        return
    for thread in map(int, os.listdir(tasks)):
        with contextlib.suppress(OSError):  # the thread has ended, or a sandbox forbids it
            name = (tasks / str(thread) / "comm").read_bytes()
            if b"XLAEigen" in name and os.sched_getscheduler(thread) == os.SCHED_OTHER:
                os.sched_setscheduler(thread, os.SCHED_BATCH, os.sched_param(0))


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
