"""Keeping XLA's arithmetic threads from pushing Python off its core."""

import contextlib
import functools
import os
from pathlib import Path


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
