"""The threads or processes that make a loader's batches. They are never forked: XLA's threads do not survive it."""

import multiprocessing
import pickle
import random
import threading
import weakref
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor, wait
from typing import Any

import jax
import numpy as np

from ... import engine, util
from ...base import MXNetError
from .turns import make_in_turns

Batchify = Callable[[list[Any]], Any]

_this_worker = threading.local()


def _worker_initializer(dataset: Any, active_shape: bool = False, active_array: bool = False) -> None:
    """Give a worker of any pool the data set that `_worker_fn` reads."""
    _this_worker.dataset = dataset
    util.set_np(active_shape, active_array)


def _worker_fn(samples: Sequence[Any], batchify_fn: Batchify, dataset: Any = None) -> bytes:
    """Return a pickled batch of the worker's data set."""
    return pickle.dumps(make_in_turns(samples, batchify_fn, _this_worker.dataset), pickle.HIGHEST_PROTOCOL)


def _thread_worker_fn(samples: Sequence[Any], batchify_fn: Batchify, dataset: Any) -> Any:
    """Return a batch, without a care for other threads."""
    return batchify_fn([dataset[position] for position in samples])


class Job:
    """A batch that is being made, with the methods of `multiprocessing`'s results."""

    def __init__(self, future: Future[Any]) -> None:
        self._future = future
        weakref.finalize(self, future.cancel)

    def wait(self, timeout: float | None = None) -> None:
        """Wait for the batch."""
        wait([self._future], timeout)

    def ready(self) -> bool:
        """Whether the batch is made, or has failed."""
        return self._future.done()

    def get(self, timeout: float | None = None) -> Any:
        """Return the batch, or raise its error."""
        return self._future.result(timeout)


class Workers:
    """A pool over one data set, with the method of `multiprocessing`'s pools that loaders call."""

    def __init__(self, dataset: Any, count: int, spawn: bool) -> None:
        self._spawn = spawn
        self._pool: Executor
        if spawn:
            self._pool = ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), _start, (_pickled(dataset),))
        else:
            self._pool = ThreadPoolExecutor(count, "mxlite-loader", _worker_initializer, (dataset,))
        weakref.finalize(self, self._pool.shutdown, wait=False, cancel_futures=True)

    def apply_async(self, func: Callable[..., Any], args: Sequence[Any] = ()) -> Job:
        """Start on a batch, under this thread's NumPy switches."""
        switches = util.is_np_shape(), util.is_np_array()
        if self._spawn:
            return Job(self._pool.submit(_call_seeded, _pickled((func, args)), switches, engine.random.draw()))
        return Job(self._pool.submit(_call_switched, func, args, switches))


def _pickled(part: Any) -> bytes:
    try:
        return pickle.dumps(part)
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise MXNetError(
            f"With spawn=True the data set, its transforms and batchify_fn must be picklable: {error}. "
            "Define them at the top level of a module, or leave out spawn to use threads."
        ) from None


def _start(pickled: bytes) -> None:
    # A worker must not claim the parent's GPU.
    jax.config.update("jax_platforms", "cpu")
    _worker_initializer(pickle.loads(pickled))


def _call_switched(func: Callable[..., Any], args: Sequence[Any], switches: tuple[bool, bool]) -> Any:
    util.set_np(*switches)
    return func(*args)


def _call_seeded(call: bytes, switches: tuple[bool, bool], seed: tuple[int, int]) -> Any:
    """Seed every generator for each batch, so that it does not matter which process makes it."""
    np.random.seed(seed)
    random.seed(seed[0] << 32 | seed[1])
    engine.random.seed(seed[0] << 32 | seed[1])
    func, args = pickle.loads(call)
    return _call_switched(func, args, switches)
