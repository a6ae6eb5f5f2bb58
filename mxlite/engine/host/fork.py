"""Knowing that this process was forked from one in which JAX ran. The threads that XLA waits for were left behind."""

import os
import sys

from ...base import MXNetError

is_child = False


def has_backend() -> bool:
    """Whether JAX has started its threads, for mxlite or for the host program. It has no public way to ask."""
    return getattr(sys.modules.get("jax._src.xla_bridge"), "backends_are_initialized", lambda: True)()


def refuse(work: str) -> None:
    """Raise in a forked child, where this work would never end."""
    if is_child:
        raise MXNetError(
            f"{work} needs XLA, which cannot work after a fork. Start the process with "
            "multiprocessing.get_context('spawn'), or use a thread."
        )


def _note_child() -> None:
    global is_child
    is_child = has_backend()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_child)
