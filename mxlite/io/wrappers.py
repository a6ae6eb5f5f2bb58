"""Iterators made from other iterators."""

import queue
import threading
import weakref
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, wait
from typing import Any

from ..base import MXNetError, as_list, suggest
from ..ndarray import NDArray
from .batch import DataBatch, State, WholeBatchIter, inner_states, is_replaced, restore_inner_states, state_values
from .desc import DataDesc

Renaming = Sequence[Mapping[str, str]] | None


def _next_or_none(iterator: Any) -> DataBatch | None:
    try:
        return iterator.next()
    except StopIteration:
        return None


class ResizeIter(WholeBatchIter):
    """Make an epoch `size` batches long, starting `data_iter` again whenever it runs out."""

    def __init__(self, data_iter: Any, size: int, reset_internal: bool = True) -> None:
        super().__init__(data_iter.batch_size)
        self.data_iter, self.size, self.reset_internal = data_iter, size, reset_internal
        self.cur = 0
        self.provide_data, self.provide_label = data_iter.provide_data, data_iter.provide_label
        if hasattr(data_iter, "default_bucket_key"):
            self.default_bucket_key = data_iter.default_bucket_key

    def reset(self) -> None:
        """Begin a new epoch: at the start of `data_iter` if `reset_internal`, otherwise where it stands."""
        self.cur = 0
        if self.reset_internal:
            self.data_iter.reset()

    def get_state(self) -> State:
        """Return the position in this iterator and in the inner one, for `set_state`."""
        return {"cur": self.cur, **inner_states([self.data_iter])}

    def set_state(self, state: State) -> None:
        """Go on from where `get_state` was called."""
        (self.cur,) = state_values(self, state, "cur")
        restore_inner_states([self.data_iter], state)

    def _fetch(self) -> DataBatch | None:
        if self.cur >= self.size:
            return None
        batch = _next_or_none(self.data_iter)
        if batch is None:
            self.data_iter.reset()
            batch = _next_or_none(self.data_iter)
        if batch is None:
            raise MXNetError(f"ResizeIter cannot make {self.size} batches: the inner iterator gives none.")
        self.cur += 1
        return batch


class PrefetchingIter(WholeBatchIter):
    """Read one batch ahead from one or more iterators, each in a thread, and join their batches.

    `rename_data` and `rename_label` hold, for each iterator, a dict from its names to new ones.
    """

    def __init__(self, iters: Any, rename_data: Renaming = None, rename_label: Renaming = None) -> None:
        self.iters = as_list(iters)
        self.n_iter = len(self.iters)
        if not self.iters:
            raise MXNetError("PrefetchingIter needs at least one iterator.")
        self.rename_data, self.rename_label = rename_data, rename_label
        super().__init__(self.provide_data[0][1][0])
        self._pending: list[Future[DataBatch | None]] = []
        self._state_before_pending: State = {}
        self._requests: list[queue.SimpleQueue[Future | None]] = [queue.SimpleQueue() for _ in self.iters]
        for iterator, requests in zip(self.iters, self._requests):
            # A daemon, since an iterator that waits on a dead worker process must not keep the program alive.
            threading.Thread(target=_serve, args=(iterator, requests), daemon=True).start()
            weakref.finalize(self, requests.put, None)

    @property
    def provide_data(self) -> list[Any]:
        """The inputs of all the iterators, renamed."""
        return _renamed([iterator.provide_data for iterator in self.iters], self.rename_data, "rename_data")

    @property
    def provide_label(self) -> list[Any]:
        """The labels of all the iterators, renamed."""
        return _renamed([iterator.provide_label for iterator in self.iters], self.rename_label, "rename_label")

    def reset(self) -> None:
        """Begin a new epoch in every iterator."""
        self._drop_pending()
        for iterator in self.iters:
            iterator.reset()

    def get_state(self) -> State:
        """Return the position of the inner iterators, not counting the batch read ahead, for `set_state`."""
        return self._state_before_pending if self._pending else inner_states(self.iters)

    def set_state(self, state: State) -> None:
        """Go on from where `get_state` was called."""
        self._drop_pending()
        restore_inner_states(self.iters, state)

    def _drop_pending(self) -> None:
        wait(self._pending)
        self._pending = []

    def _request(self) -> None:
        self._state_before_pending = inner_states(self.iters)
        futures: list[Future[DataBatch | None]] = [Future() for _ in self.iters]
        for requests, future in zip(self._requests, futures):
            requests.put(future)
        self._pending = futures

    def _fetch(self) -> DataBatch | None:
        # Nothing is read between epochs, so a checkpoint taken there sees settled random states.
        if not self._pending:
            self._request()
        futures = self._pending
        self._drop_pending()
        batches = [batch for future in futures if (batch := future.result()) is not None]
        if not batches:
            return None
        if len(batches) < self.n_iter or any(batch.pad != batches[0].pad for batch in batches):
            raise MXNetError("PrefetchingIter: the iterators do not all have the same number of examples.")
        joined = self._join(batches)
        self._request()
        return joined

    def _join(self, batches: list[DataBatch]) -> DataBatch:
        return DataBatch(
            # An iterator may write its next batch into the arrays of this one.
            [_own(array) for batch in batches for array in batch.data],
            [_own(array) for batch in batches for array in batch.label or ()],
            batches[0].pad,
            getattr(batches[0], "index", None),
            getattr(batches[0], "bucket_key", None),
            self._describe(batches, "data"),
            self._describe(batches, "label"),
        )

    def _describe(self, batches: list[DataBatch], kind: str) -> list[Any]:
        field = f"provide_{kind}"
        if is_replaced(self, PrefetchingIter, field):
            return getattr(self, field)
        found = [getattr(batch, field, None) or getattr(inner, field) for batch, inner in zip(batches, self.iters)]
        return _renamed(found, getattr(self, f"rename_{kind}"), f"rename_{kind}")


def _own(array: Any) -> Any:
    return array.copy() if isinstance(array, NDArray) else array


def _serve(iterator: Any, requests: "queue.SimpleQueue[Future | None]") -> None:
    while (future := requests.get()) is not None:
        try:
            future.set_result(_next_or_none(iterator))
        except BaseException as error:
            future.set_exception(error)


def _renamed(described: list[Any], renaming: Renaming, argument: str) -> list[Any]:
    if renaming is None:
        return [desc for descs in described for desc in descs or ()]
    if len(renaming) != len(described):
        raise MXNetError(f"{argument} has {len(renaming)} dicts for {len(described)} iterators.")
    renamed = []
    for descs, names in zip(described, renaming):
        for desc in descs or ():
            if desc[0] not in names:
                raise MXNetError(f"{argument} has no new name for {desc[0]!r}.{suggest(desc[0], names)}")
            whole = desc if isinstance(desc, DataDesc) else DataDesc(*desc)
            renamed.append(whole._replace(name=names[whole.name]))
    return renamed
