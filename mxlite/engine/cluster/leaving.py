"""How a worker leaves a run: in good order, or at once if its program has failed."""

import atexit
import os
import sys
import traceback
from collections.abc import Callable
from types import FrameType
from typing import NoReturn

import jax

from .environment import TAKEN
from .watchdog import abandon

# What a worker does as it leaves a run in good order.
farewells: list[Callable[[], None]] = []


# The last call of `sys.exit`: its status, the outermost frame, and the instruction that frame had reached.
_last_exit: tuple[object, FrameType, int] | None = None


def noting_exit(status: object = None, /) -> NoReturn:
    """`sys.exit` for a worker. Python tells exit handlers no status, and one that has failed must not wait."""
    global _last_exit
    *_, (outermost, _) = traceback.walk_stack(sys._getframe())
    _last_exit = status, outermost, outermost.f_lasti
    raise SystemExit(status)


def _exit_status() -> int:
    """Return the status with which the program is ending, as far as that can be known."""
    if hasattr(sys, "last_value") and not hasattr(sys, "ps1"):
        return 1  # an exception ended the program, and has been printed
    if _last_exit is None:
        return 0
    status, outermost, instruction = _last_exit
    if status is None or outermost.f_lasti != instruction:  # it ran on, so the exit was caught
        return 0
    return status if isinstance(status, int) else 1


@atexit.register  # on import, so that it runs after the program's own handlers and before JAX's
def _leave() -> None:
    if jax.distributed.is_initialized() and (farewells or TAKEN in os.environ):
        if status := _exit_status():
            abandon(status=status)
        for farewell in farewells:
            farewell()
