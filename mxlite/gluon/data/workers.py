"""The threads or processes that make a loader's batches. They are never forked: a fork hangs once JAX has started."""

import multiprocessing
import pickle
import random
import weakref
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from typing import Any

import jax
import numpy as np

from ... import engine, util
from ...base import MXNetError

MakeBatch = Callable[[Sequence[Any]], Any]

_in_this_process: list[MakeBatch] = []


class Workers:
    """A pool that calls `make` with the positions of each batch."""

    def __init__(self, make: MakeBatch, count: int, spawn: bool) -> None:
        self._make, self._spawn = make, spawn
        self._pool: Executor
        if spawn:
            self._pool = ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), _start, (_pickled(make),))
        else:
            self._pool = ThreadPoolExecutor(count, "mxlite-loader")
        weakref.finalize(self, self._pool.shutdown, wait=False, cancel_futures=True)

    def submit(self, positions: Sequence[Any]) -> Future[Any]:
        """Start on a batch, under this thread's NumPy switches."""
        switches = util.is_np_shape(), util.is_np_array()
        if self._spawn:
            return self._pool.submit(_make_seeded, positions, switches, engine.random.draw())
        return self._pool.submit(_make_switched, self._make, positions, switches)


def _pickled(make: MakeBatch) -> bytes:
    try:
        return pickle.dumps(make)
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise MXNetError(
            f"With spawn=True the data set, its transforms and batchify_fn must be picklable: {error}. "
            "Define them at the top level of a module, or leave out spawn to use threads."
        ) from None


def _start(pickled: bytes) -> None:
    # A worker must not claim the parent's GPU.
    jax.config.update("jax_platforms", "cpu")
    _in_this_process.append(pickle.loads(pickled))


def _make_switched(make: MakeBatch, positions: Sequence[Any], switches: tuple[bool, bool]) -> Any:
    util.set_np(*switches)
    return make(positions)


def _make_seeded(positions: Sequence[Any], switches: tuple[bool, bool], seed: tuple[int, int]) -> Any:
    """Seed every generator for each batch, so that it does not matter which process makes it."""
    np.random.seed(seed)
    random.seed(seed[0] << 32 | seed[1])
    engine.random.seed(seed[0] << 32 | seed[1])
    return _make_switched(_in_this_process[0], positions, switches)
