"""Knowing that this process was forked from one in which JAX ran. The threads that XLA waits for were left behind."""

import os
import sys
import warnings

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


def _quiet_jax() -> None:
    """Hide JAX's warning of a deadlock at each fork, which is untrue of mxlite's work and true of the host's own JAX.

    So it stays in a program that imported JAX before mxlite, and under any filter of the program's that shows it.
    """
    modules = list(sys.modules)
    if "jax" not in modules[: modules.index(__name__.partition(".")[0])]:
        warnings.filterwarnings("ignore", r"os\.fork\(\) was called.*JAX", RuntimeWarning, append=True)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_child)
    _quiet_jax()
