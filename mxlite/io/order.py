"""Which examples make up each batch, for iterators that can reach any example at once."""

from typing import Any

import numpy as np

from ..base import MXNetError, suggest
from .batch import State, rewinding, state_values

_HANDLES = ("pad", "discard", "roll_over")
_NO_ROWS = np.zeros(0, np.int64)


def check_last_batch_handle(handle: str) -> str:
    """Return `handle`, or say why it is no way to deal with a short last batch."""
    if handle not in _HANDLES:
        raise MXNetError(f"last_batch_handle must be one of {_HANDLES}, not {handle!r}.{suggest(handle, _HANDLES)}")
    return handle


def handle_for_epoch(handle: str) -> str:
    """Return how the epoch that begins now deals with a short last batch. After `rewind`, none rolls over."""
    return "pad" if handle == "roll_over" and rewinding.get() else handle


def saved_rows(owner: object, count: int, order: Any, *others: Any) -> list[np.ndarray]:
    """Return a saved order of `count` examples, and other lists of them, as arrays that are safe to index with."""
    found = [np.array(rows, np.int64).ravel() for rows in (order, *others)]
    if len(found[0]) != count:
        raise MXNetError(f"The saved {type(owner).__name__} had {len(found[0])} examples, but this one has {count}.")
    if any(((rows < 0) | (rows >= count)).any() for rows in found):
        raise MXNetError(f"The saved {type(owner).__name__} is damaged: it names examples outside 0 to {count - 1}.")
    return found


class Order:
    """Cuts the first `count` of a permutation of examples into batches, and deals with the short one at the end."""

    def __init__(self, count: int, batch_size: int, last_batch_handle: str) -> None:
        self.batch_size, self.last_batch_handle = batch_size, check_last_batch_handle(last_batch_handle)
        self.count, self.rows = count, np.arange(count)
        self.carried = _NO_ROWS
        self._leftover = _NO_ROWS
        self.cursor = -batch_size

    def restart(self, keep_leftover: bool, batch_size: int, last_batch_handle: str) -> None:
        """Go back to before the first batch, which starts with the rows that the last epoch rolled over."""
        started = self.cursor != -self.batch_size - len(self.carried)
        self.carried = (self._leftover if started else self.carried) if keep_leftover else _NO_ROWS
        self._leftover, self.batch_size = _NO_ROWS, batch_size
        self.last_batch_handle = check_last_batch_handle(last_batch_handle)
        self.cursor = -batch_size - len(self.carried)

    def settle(self) -> bool:
        """Return whether the batch at the cursor is to be served. If it rolls over instead, keep its rows."""
        if self.cursor >= self.count:
            return False
        if self.cursor + self.batch_size <= self.count or self.last_batch_handle == "pad":
            return True
        if self.last_batch_handle == "roll_over":
            self._leftover = self._unpadded()
        return False

    def current(self) -> np.ndarray:
        """Return the examples of the current batch, padded from the start of the epoch."""
        if not -len(self.carried) <= self.cursor < self.count:
            raise MXNetError("The iterator has no current batch: call iter_next() first, and reset() after an epoch.")
        rows = self._unpadded()
        missing = self.batch_size - len(rows)
        return np.concatenate([rows, np.resize(self.rows[: min(missing, self.count)], missing)]) if missing else rows

    def pad(self) -> int:
        """Count the rows that are not this epoch's own. MXNet counts rolled-over rows too."""
        return max(0, -self.cursor if self.cursor < 0 else self.cursor + self.batch_size - self.count)

    def _unpadded(self) -> np.ndarray:
        rows = self.rows[max(self.cursor, 0) : min(self.cursor + self.batch_size, self.count)]
        return np.concatenate([self.carried, rows]) if self.cursor < 0 else rows

    def get_state(self) -> State:
        """Return the order and the position, for `set_state`."""
        return {"rows": self.rows, "carried": self.carried, "leftover": self._leftover, "cursor": self.cursor}

    def set_state(self, owner: object, state: State) -> None:
        """Undo `get_state`. `owner` is the iterator that errors name."""
        rows, carried, leftover, cursor = state_values(owner, state, "rows", "carried", "leftover", "cursor")
        self.rows, self.carried, self._leftover = saved_rows(owner, len(self.rows), rows, carried, leftover)
        self.cursor = int(cursor)
