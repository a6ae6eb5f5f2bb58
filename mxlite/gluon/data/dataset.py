"""Data sets: sequences of examples, and views that filter, split or transform them."""

import functools
import os
from collections.abc import Callable, Iterator
from typing import Any

from ...base import MXNetError, PathLike
from ...formats.files import check_path
from ...io.batch import check_part
from ...ndarray import NDArray
from ...recordio import MXIndexedRecordIO, MXRecordIO
from .sampler import FilterSampler, SequentialSampler


class Dataset:
    """The base of data sets. A subclass defines `__getitem__` and `__len__`."""

    def __getitem__(self, idx: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define __getitem__.")

    def __len__(self) -> int:
        raise NotImplementedError(f"{type(self).__name__} must define __len__.")

    def __iter__(self) -> Iterator[Any]:
        return (self[position] for position in range(len(self)))

    def sample(self, sampler: Any) -> "Dataset":
        """Return the examples at the positions that `sampler` yields."""
        return _SampledDataset(self, sampler)

    def filter(self, fn: Callable[[Any], Any]) -> "Dataset":
        """Return the examples for which `fn` is true."""
        return self.sample(FilterSampler(fn, self))

    def take(self, count: int | None) -> "Dataset":
        """Return the first `count` examples, or with None all."""
        return self.sample(SequentialSampler(len(self) if count is None else min(count, len(self))))

    def shard(self, num_shards: int, index: int) -> "Dataset":
        """Return one of `num_shards` runs of examples. The first ones are longer by one if they cannot be equal."""
        check_part(index, num_shards, ("index", "num_shards"))
        size, longer = divmod(len(self), num_shards)
        return self.sample(SequentialSampler(size + (index < longer), size * index + min(index, longer)))

    def transform(self, fn: Callable[..., Any], lazy: bool = True) -> "Dataset":
        """Return what `fn` makes of each example, whose parts are its arguments: on each use if `lazy`, or else now."""
        view = _LazyTransformDataset(self, fn)
        return view if lazy else SimpleDataset(list(view))

    def transform_first(self, fn: Callable[[Any], Any], lazy: bool = True) -> "Dataset":
        """Like `transform`, for only the first part of each example."""
        return self.transform(functools.partial(_on_first, fn), lazy)


def transformed(example: Any, fn: Callable[..., Any]) -> Any:
    """Call `fn` with the parts of an example."""
    return fn(*example) if isinstance(example, tuple) else fn(example)


def _on_first(fn: Callable[[Any], Any], first: Any, *rest: Any) -> Any:
    return (fn(first), *rest) if rest else fn(first)


class SimpleDataset(Dataset):
    """The items of a list, or of anything else with a length and positions."""

    def __init__(self, data: Any) -> None:
        self._data = data

    def __len__(self) -> int:
        return len(self._data)

    def __getitem__(self, idx: Any) -> Any:
        return self._data[idx]


class _LazyTransformDataset(SimpleDataset):
    def __init__(self, data: Dataset, fn: Callable[..., Any]) -> None:
        super().__init__(data)
        self._fn = fn

    def __getitem__(self, idx: Any) -> Any:
        return transformed(self._data[idx], self._fn)


class _SampledDataset(Dataset):
    def __init__(self, dataset: Dataset, sampler: Any) -> None:
        self._dataset, self._indices = dataset, list(iter(sampler))

    def __len__(self) -> int:
        return len(self._indices)

    def __getitem__(self, idx: Any) -> Any:
        return self._dataset[self._indices[idx]]


class ArrayDataset(Dataset):
    """Arrays, lists or data sets of one length. An example is the tuple of their items, or the item if there is one."""

    def __init__(self, *args: Any) -> None:
        lengths = [len(part) for part in args]
        if len(set(lengths)) != 1:
            raise MXNetError(f"ArrayDataset needs one or more arrays of one length, but got the lengths {lengths}.")
        self._length = lengths[0]
        # An item of an NDArray is never a scalar, so a batch of them would gain an axis.
        self._data = [part.asnumpy() if isinstance(part, NDArray) and part.ndim == 1 else part for part in args]

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, idx: Any) -> Any:
        items = tuple(part.iloc[idx] if hasattr(part, "iloc") else part[idx] for part in self._data)
        return items if len(items) > 1 else items[0]


class RecordFileDataset(Dataset):
    """The records of a RecordIO file, in the order of the .idx file beside it, or without one in their own."""

    def __init__(self, filename: PathLike) -> None:
        self.filename = check_path(filename)
        self.idx_file = os.path.splitext(self.filename)[0] + ".idx"
        self._record: Any
        if os.path.exists(self.idx_file):
            self._record, self._offsets = MXIndexedRecordIO(self.idx_file, self.filename, "r"), None
        else:
            self._record = MXRecordIO(self.filename, "r")
            self._offsets = self._record.offsets()

    def __len__(self) -> int:
        return len(self._record.keys if self._offsets is None else self._offsets)

    def __getitem__(self, idx: Any) -> Any:
        if self._offsets is None:
            return self._record.read_idx(self._record.keys[idx])
        return self._record.read_at(self._offsets[idx])
