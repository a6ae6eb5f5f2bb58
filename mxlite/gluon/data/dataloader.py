"""Cutting a data set into batches."""

import pickle
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from multiprocessing.reduction import ForkingPickler  # noqa: F401
from typing import Any, Self

import numpy as np

from ...base import CODE_BY_DTYPE, MXNetError
from ...context import Context
from ...io import host
from ...ndarray import NDArray, dispatch
from .sampler import BatchSampler, RandomSampler, SequentialSampler
from .turns import make_in_turns
from .workers import Batchify, Workers, _thread_worker_fn, _worker_fn, _worker_initializer  # noqa: F401


def default_batchify_fn(data: Sequence[Any]) -> Any:
    """Stack examples into an array of their dtype. Examples that are tuples give a list with an array for each part."""
    first = data[0]
    if isinstance(first, tuple) or (isinstance(first, list) and any(isinstance(part, NDArray) for part in first)):
        if len(lengths := set(map(len, data))) > 1:
            raise MXNetError(f"The examples of a batch must have as many parts, but have {sorted(lengths)}.")
        return [default_batchify_fn(parts) for parts in zip(*data)]
    if not isinstance(first, NDArray):
        return host.fresh(_stacked(data))
    if host.will_do(first):
        return host.like(first, _stacked([host.values(example) for example in data]))
    return dispatch.invoke("stack", list(data), {"num_args": len(data)})


default_mp_batchify_fn = default_batchify_fn


def _stacked(examples: Sequence[Any]) -> np.ndarray:
    try:
        batch = np.array(examples)
    except ValueError:
        shapes = list(dict.fromkeys(np.asarray(example, object).shape for example in examples))
        raise MXNetError(
            f"The examples of a batch must have one shape, but have {', '.join(map(str, shapes[:4]))}: "
            "resize or pad them in a transform, or pass batchify_fn."
        ) from None
    if batch.dtype not in CODE_BY_DTYPE:
        raise MXNetError(f"A batch holds numbers, not {type(examples[0]).__name__} values: pass batchify_fn.")
    return batch


def _as_in_context(data: Any, ctx: Context) -> Any:
    """Put the arrays of a batch, which may be nested in lists or tuples, on a context. Toolkits' loaders call this."""
    if isinstance(data, (list, tuple)):
        return [_as_in_context(part, ctx) for part in data]
    return data.as_in_context(ctx) if isinstance(data, NDArray) else data


class DataLoader:
    """Serve a data set in batches, in the order of `sampler` or `batch_sampler`, joined by `batchify_fn`.

    `num_workers` threads, or with `spawn=True` processes, keep `prefetch` batches ahead, each within `timeout` seconds.
    Threads take turns in the program's own code, unless `thread_pool=True` says that it is safe for them.
    `pin_memory`, `pin_device_id` and `auto_reload` are tuning hints.
    """

    def __init__(
        self,
        dataset: Any,
        batch_size: int | None = None,
        shuffle: bool = False,
        sampler: Any = None,
        last_batch: str | None = None,
        batch_sampler: Any = None,
        batchify_fn: Callable[[list[Any]], Any] | None = None,
        num_workers: int = 0,
        pin_memory: bool = False,
        pin_device_id: int = 0,
        prefetch: int | None = None,
        thread_pool: bool = False,
        timeout: float | None = 120,
        auto_reload: bool = False,
        *,
        spawn: bool = False,
    ) -> None:
        if batch_sampler is not None:
            if shuffle or any(option is not None for option in (batch_size, sampler, last_batch)):
                raise ValueError(
                    "batch_sampler decides the batches: leave out batch_size, shuffle, sampler and last_batch."
                )
        elif batch_size is None:
            raise ValueError("DataLoader needs batch_size or batch_sampler.")
        elif shuffle and sampler is not None:
            raise ValueError("sampler decides the order: leave out shuffle.")
        else:
            if sampler is None:
                sampler = (RandomSampler if shuffle else SequentialSampler)(len(dataset))
            batch_sampler = BatchSampler(sampler, batch_size, last_batch or "keep")
        if spawn and thread_pool:
            raise ValueError("Workers are threads (thread_pool=True) or processes (spawn=True), not both.")
        if timeout is not None and timeout <= 0:
            raise ValueError(f"timeout must be a positive number of seconds or None, not {timeout}.")
        self._dataset, self._batch_sampler = dataset, batch_sampler
        self._batchify_fn = default_batchify_fn if batchify_fn is None else batchify_fn
        self._num_workers, self._spawn, self._timeout = max(num_workers, 0), spawn, timeout
        self._prefetch = max(2 * self._num_workers if prefetch is None else prefetch, 0)
        self._thread_pool, self._pin_memory, self._pin_device_id = thread_pool, pin_memory, pin_device_id
        self.auto_reload = auto_reload
        self._pool: Any = None

    def __len__(self) -> int:
        return len(self._batch_sampler)

    def __iter__(self) -> Iterator[Any]:
        return self._prefetch_iter()

    @property
    def _worker_pool(self) -> Any:
        if self._pool is not None or not self._num_workers:
            return self._pool
        workers = Workers(self._dataset, self._num_workers, self._spawn)
        # Processes are slow to start, so they stay for the next epoch.
        self._pool = workers if self._spawn else None
        return workers

    @_worker_pool.setter
    def _worker_pool(self, pool: Any) -> None:
        self._pool = pool

    def _prefetch_iter(self) -> Iterator[Any]:
        if not self._num_workers:
            return (_thread_worker_fn(samples, self._batchify_fn, self._dataset) for samples in self._batch_sampler)
        pool = self._worker_pool
        # Processes have their own copy of the data set, and so have those of a pool that a subclass made.
        shares = self._thread_pool or pool is not self._pool
        return _MultiWorkerIter(
            pool,
            self._batchify_fn,
            self._batch_sampler,
            worker_fn=_thread_worker_fn if self._thread_pool else make_in_turns if shares else _worker_fn,
            prefetch=self._prefetch,
            dataset=self._dataset if shares else None,
            data_loader=self,
            timeout=self._timeout,
        )

    def refresh(self) -> None:
        """Let go of the worker processes, so that the next epoch starts new ones with the data set as it is then."""
        if isinstance(self._pool, Workers):
            self._pool = None

    clean = refresh


class _MultiWorkerIter:
    """One epoch from a pool, in the sampler's order. Toolkits subclass it, and replace `_push_next`.

    `worker_fn` returns a batch if it is given a `dataset`, and otherwise a pickle of one.
    """

    def __init__(
        self,
        worker_pool: Any,
        batchify_fn: Batchify,
        batch_sampler: Any,
        pin_memory: bool = False,
        pin_device_id: int = 0,
        worker_fn: Callable[..., Any] = _worker_fn,
        prefetch: int = 0,
        dataset: Any = None,
        data_loader: Any = None,
        timeout: float | None = 120,
    ) -> None:
        self._worker_pool, self._worker_fn, self._timeout = worker_pool, worker_fn, timeout
        self._dataset, self._batchify_fn, self._data_loader = dataset, batchify_fn, data_loader
        self._pin_memory, self._pin_device_id = pin_memory, pin_device_id
        self._batch_sampler, self._iter = batch_sampler, iter(batch_sampler)
        self._data_buffer: dict[int, Any] = {}
        self._sent_idx = self._rcvd_idx = 0
        for _ in range(prefetch):
            self._push_next()

    def __len__(self) -> int:
        return len(self._batch_sampler)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        try:
            self._push_next()
            if self._rcvd_idx not in self._data_buffer:
                raise StopIteration
            return self._receive()
        except BrokenExecutor:
            if self._data_loader is not None:
                self._data_loader.refresh()
            raise MXNetError(
                "A worker process of the DataLoader died. It may have run out of memory; with spawn=True, "
                "the script must also start its work under `if __name__ == '__main__':`."
            ) from None

    def next(self) -> Any:
        """Return the next batch."""
        return self.__next__()

    def _push_next(self) -> None:
        """Ask the pool for one more batch, if one is left."""
        if (samples := next(self._iter, None)) is not None:
            arguments = samples, self._batchify_fn, self._dataset
            self._data_buffer[self._sent_idx] = self._worker_pool.apply_async(self._worker_fn, arguments)
            self._sent_idx += 1

    def _receive(self) -> Any:
        job = self._data_buffer[self._rcvd_idx]
        # The batch stays pending through a timeout or Ctrl-C, so that trying again skips nothing.
        job.wait(self._timeout)
        if not job.ready():
            raise MXNetError(f"DataLoader got no batch in {self._timeout} seconds: pass a larger timeout.")
        del self._data_buffer[self._rcvd_idx]
        self._rcvd_idx += 1
        try:
            return pickle.loads(job.get()) if self._dataset is None else job.get()
        except StopIteration as error:
            raise MXNetError("The data set raised StopIteration, which would have cut the epoch short.") from error
