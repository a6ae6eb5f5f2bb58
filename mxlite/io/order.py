"""Which examples make up each batch, for iterators that can reach any example at once."""

import numpy as np

from ..base import MXNetError, suggest
from .batch import State, state_values

_HANDLES = ("pad", "discard", "roll_over")
_NO_ROWS = np.zeros(0, np.int64)


class Order:
    """Cuts a permutation of `count` examples into batches, and deals with the short one at the end."""

    def __init__(self, count: int, batch_size: int, last_batch_handle: str) -> None:
        if last_batch_handle not in _HANDLES:
            raise MXNetError(
                f"last_batch_handle must be one of {_HANDLES}, not {last_batch_handle!r}."
                + suggest(last_batch_handle, _HANDLES)
            )
        self.batch_size, self.last_batch_handle = batch_size, last_batch_handle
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
        return {"rows": self.rows, "carried": self.carried, "leftover": self._leftover, "cursor": self.cursor}

    def set_state(self, owner: object, state: State) -> None:
        rows, carried, leftover, cursor = state_values(owner, state, "rows", "carried", "leftover", "cursor")
        if len(rows) != len(self.rows):
            raise MXNetError(
                f"The saved {type(owner).__name__} had {len(rows)} examples, but this one has {len(self.rows)}."
            )
        self.rows, self.carried, self._leftover = (np.array(part, np.int64) for part in (rows, carried, leftover))
        self.cursor = int(cursor)
