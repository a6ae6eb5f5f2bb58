"""How a worker leaves a run: in good order, or at once if its program has raised an exception.

Python tells exit handlers no status. So a worker that calls `sys.exit` leaves in good order, and the others follow it
out at their next exchange. Each then ends with its own status.
"""

import atexit
import os
import sys
import threading
from collections.abc import Callable

import jax

from .environment import TAKEN
from .watchdog import abandon, note_departure

# What a worker does as it leaves a run in good order.
farewells: list[Callable[[], None]] = []

_following = threading.Event()


def follow_out() -> None:
    """Leave in good order even after an exception, since another worker is waiting to end with its own status."""
    _following.set()


@atexit.register  # on import, so that it runs after the program's own handlers and before JAX's
def _leave() -> None:
    if jax.distributed.is_initialized() and (farewells or TAKEN in os.environ):
        if hasattr(sys, "last_value") and not hasattr(sys, "ps1") and not _following.is_set():
            abandon()  # an exception ended the program, and has been printed
        note_departure()
        for farewell in farewells:
            farewell()
