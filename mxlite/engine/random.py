"""The random state: a seed and a count of draws, from which every key and host generator is derived."""

import secrets
import threading

import jax
import numpy as np

KEY_NUMBERS = 2

_lock = threading.Lock()
_state = [secrets.randbits(32), 0]


def seed(value: int) -> None:
    """Restart the sequence of draws from `value`."""
    set_state((int(np.random.SeedSequence(value % 2**64).generate_state(1)[0]), 0))


def get_state() -> tuple[int, int]:
    """Return the whole state, as two integers."""
    return _state[0], _state[1]


def set_state(state: tuple[int, int]) -> None:
    """Continue from a state that `get_state` returned."""
    with _lock:
        _state[:] = map(int, state)


def draw() -> tuple[int, int]:
    """Return two 32-bit words never returned before under this seed, to push as a kernel's numbers."""
    with _lock:
        _state[1] += 1
        high, low = divmod(_state[1], 2**32)
        return (_state[0] + high) % 2**32, low


def key_from(numbers: jax.Array) -> jax.Array:
    """Turn the first numbers of a call, which came from `draw`, into a JAX key."""
    return jax.random.wrap_key_data(numbers[:KEY_NUMBERS].astype("uint32"), impl="threefry2x32")


def host_generator() -> np.random.Generator:
    """Return a NumPy generator for one draw on the host, where nothing needs compiling."""
    return np.random.default_rng(draw())
