"""Cutting a data set into batches."""

import collections
import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future, wait
from typing import Any, Self

import numpy as np

from ...base import CODE_BY_DTYPE, MXNetError
from ...io import host
from ...ndarray import NDArray, dispatch
from .sampler import BatchSampler, RandomSampler, SequentialSampler
from .workers import Workers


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


def _make_batch(dataset: Any, batchify_fn: Callable[[list[Any]], Any], positions: Sequence[Any]) -> Any:
    return batchify_fn([dataset[position] for position in positions])


class DataLoader:
    """Serve a data set in batches, in the order of `sampler` or `batch_sampler`, joined by `batchify_fn`.

    `num_workers` threads, or with `spawn=True` processes, keep `prefetch` batches ahead, each within `timeout` seconds.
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
        self._processes: Workers | None = None

    def __len__(self) -> int:
        return len(self._batch_sampler)

    def __iter__(self) -> Iterator[Any]:
        make = functools.partial(_make_batch, self._dataset, self._batchify_fn)
        if not self._num_workers:
            return (make(positions) for positions in self._batch_sampler)
        # Processes are slow to start, so they stay for the next epoch.
        workers = self._processes or Workers(make, self._num_workers, self._spawn)
        self._processes = workers if self._spawn else None
        return _MultiWorkerIter(self, workers)

    def refresh(self) -> None:
        """Let go of the worker processes, so that the next epoch starts new ones with the data set as it is then."""
        self._processes = None

    clean = refresh


class _MultiWorkerIter:
    """One epoch of a loader with workers, in the sampler's order."""

    def __init__(self, loader: DataLoader, workers: Workers) -> None:
        self._loader, self._workers = loader, workers
        self._pending: collections.deque[Future[Any]] = collections.deque()
        self._batches = iter(loader._batch_sampler)
        self._request(loader._prefetch)

    def __del__(self) -> None:
        for future in self._pending:
            future.cancel()

    def __len__(self) -> int:
        return len(self._loader)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        try:
            self._request(self._loader._prefetch + 1 - len(self._pending))
            if not self._pending:
                raise StopIteration
            # The batch stays pending through a timeout or Ctrl-C, so that trying again skips nothing.
            if not wait([self._pending[0]], self._loader._timeout).done:
                raise MXNetError(f"DataLoader got no batch in {self._loader._timeout} seconds: pass a larger timeout.")
            return self._pending.popleft().result()
        except BrokenExecutor:
            self._loader.refresh()
            raise MXNetError(
                "A worker process of the DataLoader died. It may have run out of memory; with spawn=True, "
                "the script must also start its work under `if __name__ == '__main__':`."
            ) from None

    next = __next__

    def _request(self, count: int) -> None:
        self._pending.extend(map(self._workers.submit, itertools.islice(self._batches, count)))
