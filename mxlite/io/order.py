"""Which examples make up each batch, for iterators that can reach any example at once."""

from typing import Any

import numpy as np

from ..base import MXNetError, suggest
from .batch import State, state_values

_HANDLES = ("pad", "discard", "roll_over")
_NO_ROWS = np.zeros(0, np.int64)


def check_last_batch_handle(handle: str) -> str:
    """Return `handle`, or say why it is no way to deal with a short last batch."""
    if handle not in _HANDLES:
        raise MXNetError(f"last_batch_handle must be one of {_HANDLES}, not {handle!r}.{suggest(handle, _HANDLES)}")
    return handle


def saved_rows(owner: object, count: int, order: Any, *others: Any) -> list[np.ndarray]:
    """Return a saved order of `count` examples, and other lists of them, as arrays that are safe to index with."""
    found = [np.array(rows, np.int64).ravel() for rows in (order, *others)]
    if len(found[0]) != count:
        raise MXNetError(f"The saved {type(owner).__name__} had {len(found[0])} examples, but this one has {count}.")
    if any(((rows < 0) | (rows >= count)).any() for rows in found):
        raise MXNetError(f"The saved {type(owner).__name__} is damaged: it names examples outside 0 to {count - 1}.")
    return found


class Order:
    """Cuts a permutation of `count` examples into batches, and deals with the short one at the end."""

    def __init__(self, count: int, batch_size: int, last_batch_handle: str) -> None:
        self.batch_size, self.last_batch_handle = batch_size, check_last_batch_handle(last_batch_handle)
        self.rows = np.arange(count)
        self.carried = _NO_ROWS
        self._leftover = _NO_ROWS
        self.cursor = -batch_size

    def restart(self, keep_leftover: bool, batch_size: int) -> None:
        """Go back to before the first batch, which starts with the rows that the last epoch rolled over."""
        started = self.cursor != -self.batch_size - len(self.carried)
        self.carried = (self._leftover if started else self.carried) if keep_leftover else _NO_ROWS
        self._leftover, self.batch_size = _NO_ROWS, batch_size
        self.cursor = -batch_size - len(self.carried)

    def advance(self) -> bool:
        """Move to the next batch, and return whether it is to be served."""
        self.cursor += self.batch_size
        if self.cursor >= len(self.rows):
            return False
        if self.cursor + self.batch_size <= len(self.rows) or self.last_batch_handle == "pad":
            return True
        if self.last_batch_handle == "roll_over":
            self._leftover = self._unpadded()
        return False

    def current(self) -> np.ndarray:
        """Return the examples of the current batch, padded from the start of the epoch."""
        if not -len(self.carried) <= self.cursor < len(self.rows):
            raise MXNetError("The iterator has no current batch: call iter_next() first, and reset() after an epoch.")
        rows = self._unpadded()
        missing = self.batch_size - len(rows)
        return np.concatenate([rows, np.resize(self.rows[:missing], missing)]) if missing else rows

    def pad(self) -> int:
        """Count the rows that are not this epoch's own. MXNet counts rolled-over rows too."""
        return max(0, -self.cursor if self.cursor < 0 else self.cursor + self.batch_size - len(self.rows))

    def _unpadded(self) -> np.ndarray:
        rows = self.rows[max(self.cursor, 0) : self.cursor + self.batch_size]
        return np.concatenate([self.carried, rows]) if self.cursor < 0 else rows

    def get_state(self) -> State:
        """Return the order and the position, for `set_state`."""
        return {"rows": self.rows, "carried": self.carried, "leftover": self._leftover, "cursor": self.cursor}

    def set_state(self, owner: object, state: State) -> None:
        """Undo `get_state`. `owner` is the iterator that errors name."""
        rows, carried, leftover, cursor = state_values(owner, state, "rows", "carried", "leftover", "cursor")
        self.rows, self.carried, self._leftover = saved_rows(owner, len(self.rows), rows, carried, leftover)
        self.cursor = int(cursor)
