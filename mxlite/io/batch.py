"""The protocol between iterators and training: a batch, and the base class of iterators."""

import contextvars
from collections.abc import Iterable, Sequence
from typing import Any, Self

from ..base import MXNetError, integer_types

State = dict[str, Any]
"""Where an iterator stands, as JSON values and NumPy arrays."""

rewinding = contextvars.ContextVar("rewinding", default=False)
"""Whether the running `reset` was called by `rewind`."""


class DataBatch:
    """A list of input arrays and a list of label arrays. The last `pad` rows only fill the batch."""

    def __init__(
        self,
        data: Any,
        label: Any = None,
        pad: int | None = None,
        index: Any = None,
        bucket_key: Any = None,
        provide_data: Any = None,
        provide_label: Any = None,
    ) -> None:
        for name, arrays in (("data", data), ("label", label)):
            if arrays is not None and not isinstance(arrays, (list, tuple)):
                raise MXNetError(
                    f"DataBatch takes {name} as a list of arrays, not {type(arrays).__name__}: write {name}=[array]."
                )
        self.data, self.label = data, label
        self.pad, self.index = pad, index
        self.bucket_key = bucket_key
        self.provide_data, self.provide_label = provide_data, provide_label

    def __str__(self) -> str:
        labels = [array.shape for array in self.label] if self.label else None
        return f"{type(self).__name__}: data shapes: {[array.shape for array in self.data]} label shapes: {labels}"


class DataIter:
    """The base of iterators over batches.

    A subclass has `provide_data`, `provide_label` and `reset`, and either `next` or `iter_next` with the `get` methods.
    """

    provide_data: Any
    provide_label: Any

    def __init__(self, batch_size: int = 0) -> None:
        self.batch_size = batch_size

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> DataBatch:
        return self.next()

    def reset(self) -> None:
        """Begin a new epoch."""

    def next(self) -> DataBatch:
        """Return the next batch, or raise StopIteration at the end of the epoch."""
        if not self.iter_next():
            raise StopIteration
        return DataBatch(self.getdata(), self.getlabel(), self.getpad(), self.getindex())

    def iter_next(self) -> bool:
        """Move to the next batch, and return whether there is one."""
        return False

    def getdata(self) -> Any:
        """Return the inputs of the current batch."""

    def getlabel(self) -> Any:
        """Return the labels of the current batch."""

    def getindex(self) -> Any:
        """Return the numbers of the current batch's examples, if the iterator knows them."""

    def getpad(self) -> Any:
        """Return how many rows of the current batch only fill it."""


class WholeBatchIter(DataIter):
    """An iterator that makes each batch in one piece, in `_fetch`, and answers the `get` methods from it."""

    current_batch: DataBatch | None = None

    def _fetch(self) -> DataBatch | None:
        raise NotImplementedError

    def _current(self) -> DataBatch:
        if self.current_batch is None:
            raise MXNetError(f"{type(self).__name__} has no current batch: call iter_next() first.")
        return self.current_batch

    def iter_next(self) -> bool:
        batch = self._fetch()
        if batch is not None:
            self.current_batch = batch
        return batch is not None

    def next(self) -> DataBatch:
        if not self.iter_next():
            raise StopIteration
        return self._current()

    def getdata(self) -> Any:
        return self._current().data

    def getlabel(self) -> Any:
        return self._current().label

    def getindex(self) -> Any:
        return self._current().index

    def getpad(self) -> Any:
        return self._current().pad


def rewind(iterator: Any) -> None:
    """Reset an iterator for scoring or predicting: the pass has every example once, and `pad` counts only filling.

    An epoch of training may instead leave examples to the next one. This goes through `reset`, so that it also reaches
    the iterators inside a program's own.
    """
    token = rewinding.set(True)
    try:
        iterator.reset()
    finally:
        rewinding.reset(token)


def is_replaced(instance: object, base: type, method: str) -> bool:
    """Whether a subclass, or the program, has put a method of its own in the place of `base`'s."""
    return method in vars(instance) or getattr(type(instance), method) is not getattr(base, method)


def check_batch_size(batch_size: Any) -> int:
    """Return a batch size as an int, or say why it is none."""
    if not isinstance(batch_size, integer_types) or batch_size < 1:
        raise MXNetError(f"batch_size must be a positive integer, not {batch_size!r}.")
    return int(batch_size)


def check_part(index: int, count: int, names: tuple[str, str] = ("part_index", "num_parts")) -> None:
    """Refuse a part that does not exist."""
    if not 0 <= index < count:
        raise MXNetError(f"{names[0]} must be at least 0 and below {names[1]}={count}, not {index}.")


def inner_states(iterators: Iterable[Any]) -> State:
    """Merge the states of wrapped iterators, with each one's position before its keys."""
    return {
        f"{position}.{key}": value
        for position, iterator in enumerate(iterators)
        if hasattr(iterator, "get_state")
        for key, value in iterator.get_state().items()
    }


def restore_inner_states(iterators: Sequence[Any], state: State) -> None:
    """Undo `inner_states`."""
    for position, iterator in enumerate(iterators):
        prefix = f"{position}."
        if own := {key.removeprefix(prefix): value for key, value in state.items() if key.startswith(prefix)}:
            iterator.set_state(own)


def state_values(iterator: Any, state: State, *keys: str) -> list[Any]:
    """Return the entries of a saved state, or say that another kind of iterator saved it."""
    if missing := [key for key in keys if key not in state]:
        raise MXNetError(f"This state was not saved by a {type(iterator).__name__}: it has no {missing[0]!r}.")
    return [state[key] for key in keys]
