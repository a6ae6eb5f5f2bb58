"""The order in which a loader takes examples."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ...io.batch import check_batch_size
from ..arguments import one_of


class Sampler:
    """The base of samplers. A subclass defines `__iter__`, which yields positions in a data set, and `__len__`."""

    def __iter__(self) -> Iterator[Any]:
        raise NotImplementedError(f"{type(self).__name__} must define __iter__.")

    def __len__(self) -> int:
        raise NotImplementedError(f"{type(self).__name__} must define __len__.")


class _ListedSampler(Sampler):
    def __init__(self, positions: range | list[int]) -> None:
        self._indices, self._length = positions, len(positions)

    def __iter__(self) -> Iterator[int]:
        return iter(self._indices)

    def __len__(self) -> int:
        return self._length


class SequentialSampler(_ListedSampler):
    """Yield `length` positions in order, from `start`."""

    def __init__(self, length: int, start: int = 0) -> None:
        super().__init__(range(start, start + length))


class RandomSampler(SequentialSampler):
    """Yield the positions below `length`, in a new order from `np.random` each time."""

    def __init__(self, length: int) -> None:
        super().__init__(length)

    def __iter__(self) -> Iterator[int]:
        return iter(np.random.permutation(self._length).tolist())


class FilterSampler(_ListedSampler):
    """Yield the positions of the examples for which `fn` is true."""

    def __init__(self, fn: Callable[[Any], Any], dataset: Any) -> None:
        super().__init__([position for position in range(len(dataset)) if fn(dataset[position])])


class IntervalSampler(_ListedSampler):
    """Yield every `interval`-th position from 0 and then, with `rollover`, from 1, from 2 and so on."""

    def __init__(self, length: int, interval: int, rollover: bool = True) -> None:
        if not 0 < interval <= length:
            raise ValueError(f"interval must be from 1 to the length, {length}, not {interval}.")
        super().__init__([at for start in range(interval if rollover else 1) for at in range(start, length, interval)])


class BatchSampler(Sampler):
    """Group what `sampler` yields into lists. A short last one is kept, discarded or rolled over to the next epoch."""

    def __init__(self, sampler: Any, batch_size: int, last_batch: str = "keep") -> None:
        one_of("last_batch", last_batch, ("keep", "discard", "rollover"))
        self._sampler, self._batch_size, self._last_batch = sampler, check_batch_size(batch_size), last_batch
        self._prev: list[Any] = []

    def __iter__(self) -> Iterator[list[Any]]:
        group, self._prev = self._prev, []
        for position in self._sampler:
            group.append(position)
            if len(group) == self._batch_size:
                yield group
                group = []
        if self._last_batch == "rollover":
            self._prev = group
        elif group and self._last_batch == "keep":
            yield group

    def __len__(self) -> int:
        whole, rest = divmod(len(self._prev) + len(self._sampler), self._batch_size)
        return whole + (rest > 0 and self._last_batch == "keep")
