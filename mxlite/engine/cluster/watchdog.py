"""Ending a worker that has waited too long for the others."""

import contextlib
import os
import sys
import threading
import time
from collections.abc import Iterator
from typing import NoReturn

from .environment import DEPARTURES, timeout

_waits: list[tuple[float, str]] = []
_watcher: threading.Thread | None = None


@contextlib.contextmanager
def deadline(purpose: str) -> Iterator[None]:
    """End the process if the block outlasts the time-out. A wait inside XLA cannot be made to raise."""
    global _watcher
    if _watcher is None:
        _watcher = threading.Thread(target=_watch, name="mxlite time-out", daemon=True)
        _watcher.start()
    wait = (time.monotonic() + timeout(), purpose)
    _waits.append(wait)
    try:
        yield
    finally:
        _waits.remove(wait)


def _watch() -> None:
    while True:
        time.sleep(0.25)
        for end, purpose in list(_waits):
            if time.monotonic() > end:
                abandon(
                    f"MXNetError: this worker waited {timeout():g} s {purpose}, and gives up. Another worker is "
                    "missing, stuck or very slow. MXLITE_DIST_TIMEOUT sets how long to wait."
                )


def note_departure() -> None:
    """Tell `mxlite launch` that this worker's program is over. The process may end only after those of the others."""
    with contextlib.suppress(KeyError, OSError), open(os.environ[DEPARTURES], "a") as notes:
        print(os.environ["MXLITE_RANK"], file=notes)


def abandon(message: str = "") -> NoReturn:
    """End the process without JAX's shutdown, which waits for every other worker."""
    note_departure()
    with contextlib.suppress(OSError, ValueError):
        sys.stdout.flush()
        print(message, end="\n" if message else "", file=sys.stderr, flush=True)
    os._exit(1)
