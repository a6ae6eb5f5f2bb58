"""How much of a GPU's memory JAX takes when it starts."""

import os

_SETTINGS = ("XLA_PYTHON_CLIENT_PREALLOCATE", "XLA_PYTHON_CLIENT_MEM_FRACTION", "XLA_CLIENT_MEM_FRACTION")


def grow_on_demand() -> None:
    """Have JAX take memory as it needs it, as MXNet did, and not three quarters at once. The user's settings win.

    Call this before any backend starts, since JAX starts them all together. It has no other way to say so.
    """
    if not any(map(os.environ.get, _SETTINGS)):
        os.environ[_SETTINGS[0]] = "false"
