"""Batches from arrays that the program already holds."""

import functools
from collections.abc import Iterable
from typing import Any

import numpy as np

from .. import ndarray
from ..base import MXNetError
from ..ndarray import NDArray
from .batch import DataBatch, DataIter, State, check_batch_size, is_replaced, rewinding, state_values
from .desc import DataDesc
from .order import Order, handle_for_epoch, saved_rows
from .sources import Named, Reader, as_array, as_named, is_on_disk, with_rows


class NDArrayIter(DataIter):
    """Serve batches from NDArrays, NumPy or SciPy arrays, pandas frames, memory maps or HDF5 data sets.

    `data` and `label` are each one array, a list or a dict by name. Anything but an NDArray becomes float32.
    A short last batch is filled from the start ("pad"), dropped ("discard") or kept for the next epoch ("roll_over").
    """

    # Shuffling changes only `_order`. The arrays are laid out in that order when a program asks for them, and
    # `_places` then tells where each example stands.
    _laid: np.ndarray | None = None
    _places: np.ndarray | None = None

    def __init__(
        self,
        data: Any,
        label: Any = None,
        batch_size: int = 1,
        shuffle: bool = False,
        last_batch_handle: str = "pad",
        data_name: str = "data",
        label_name: str = "softmax_label",
        layout: str = "NCHW",
    ) -> None:
        super().__init__(check_batch_size(batch_size))
        self.shuffle, self.last_batch_handle, self.layout = shuffle, last_batch_handle, layout
        self._data, self._label = _adopted(as_named(data, data_name)), _adopted(as_named(label, label_name))
        if shuffle:
            # As in MXNet, only an iterator that does not shuffle sees later writes to the arrays.
            self._data, self._label = (
                [(name, array.copy() if isinstance(array, NDArray) else array) for name, array in arrays]
                for arrays in (self._data, self._label)
            )
        self.num_source, self._reader = len(self._data) + len(self._label), Reader()
        self._number_examples()
        self._check_rows(self._data + self._label)
        self.reset()

    @property
    def provide_data(self) -> list[DataDesc]:
        """The name, batch shape and dtype of each input."""
        return self._describe(self._data)

    @property
    def provide_label(self) -> list[DataDesc]:
        """The name, batch shape and dtype of each label."""
        return self._describe(self._label)

    @property
    def data(self) -> list[Named]:
        """Each whole input, in this epoch's order, with its name. What is written or assigned here is served."""
        self._lay_out()
        return self._data

    @data.setter
    def data(self, arrays: Iterable[Named]) -> None:
        self._lay_out()
        self._data = _adopted(arrays)
        if hasattr(self, "_order") and self._rows(self._data[0][1]) != len(self._order.rows):
            self._number_examples()

    @property
    def label(self) -> list[Named]:
        """The same for the labels."""
        self._lay_out()
        return self._label

    @label.setter
    def label(self, arrays: Iterable[Named]) -> None:
        self._lay_out()
        self._label = _adopted(arrays)

    @functools.cached_property
    def data_list(self) -> list[NDArray]:
        """The arrays of `data` and then those of `label`."""
        return [array for _, array in self.data + self.label]

    @property
    def num_data(self) -> int:
        """The number of rows in an epoch."""
        return self._order.count

    @num_data.setter
    def num_data(self, count: int) -> None:
        if hasattr(self, "_order"):
            self._order.count = count

    @property
    def cursor(self) -> int:
        """The position of the current batch's first row."""
        return self._order.cursor

    @cursor.setter
    def cursor(self, position: int) -> None:
        self._order.cursor = position

    def reset(self) -> None:
        """Begin a new epoch, in a new order if shuffling."""
        self._restart(keep_leftover=not rewinding.get())

    def hard_reset(self) -> None:
        """Begin a new epoch, and forget the rows that were to roll over."""
        self._restart(keep_leftover=False)

    def iter_next(self) -> bool:
        self._order.cursor += self._order.batch_size
        return self._order.settle()

    def next(self) -> DataBatch:
        # A subclass's `iter_next` may move the cursor to a short batch that is not to be served.
        if not self.iter_next() or (self.cursor < self.num_data and not self._order.settle()):
            raise StopIteration
        data, label = self.getdata(), self.getlabel()
        # With their names, several arrays reach the right inputs of a Module.
        names = _named(data, self, "provide_data"), _named(label, self, "provide_label")
        return DataBatch(data, label, self.getpad(), self.getindex(), None, *names)

    def example_numbers(self) -> np.ndarray:
        """Return where each row of the current batch stood in the arrays that were given."""
        return self._order.current()

    def getdata(self) -> list[NDArray]:
        return self._batchify(self.data if self._is_read_by_subclass() else self._data)

    def getlabel(self) -> list[NDArray]:
        return self._batchify(self.label if self._is_read_by_subclass() else self._label)

    def getpad(self) -> int:
        return self._order.pad()

    def get_state(self) -> State:
        """Return the order and position, for `set_state`. Later shuffles also depend on `np.random`."""
        return {**self._order.get_state(), "idx": self.idx}

    def set_state(self, state: State) -> None:
        """Go on from where `get_state` was called, on an iterator over the same data."""
        (idx,) = saved_rows(self, len(self._order.rows), *state_values(self, state, "idx"))
        self._order.set_state(self, state)
        self.idx = idx

    def _restart(self, keep_leftover: bool) -> None:
        # Programs set `batch_size` between epochs.
        self._order.restart(keep_leftover, self.batch_size, handle_for_epoch(self.last_batch_handle))
        self._reader.keep_only(array for _, array in self._data + self._label)
        if self.shuffle:
            self._shuffle_data()

    def _shuffle_data(self) -> None:
        # MXNet permutes rows that are already permuted. Doing so too gives its order for the same seed.
        self.idx = np.random.permutation(self.idx)
        self._order.rows = self._order.rows[self.idx]

    def _batchify(self, data_source: list[Named]) -> list[NDArray]:
        """Return the current batch of each array."""
        examples = self._order.current()
        if not is_replaced(self, NDArrayIter, "_getdata"):
            return self._take(data_source, examples)
        places = examples if self._places is None else self._places[examples]
        runs = np.split(places, np.flatnonzero(np.diff(places) != 1) + 1)
        pieces = zip(*(self._getdata(data_source, int(run[0]), int(run[-1]) + 1) for run in runs))
        return [ndarray.concat(*parts, dim=self._axis(parts[0])) if parts[1:] else parts[0] for parts in pieces]

    def _getdata(self, data_source: list[Named], start: int | None = None, end: int | None = None) -> list[NDArray]:
        """Return the rows of each array from `start` to `end`, in this epoch's order."""
        return self._take(data_source, self._order.rows[start:end])

    def _take(self, arrays: list[Named], examples: np.ndarray) -> list[NDArray]:
        self._check_rows(arrays)
        places = examples if self._places is None else self._places[examples]
        return [
            self._reader.take(name, array, examples if is_on_disk(array) else places, self._axis(array))
            for name, array in arrays
        ]

    def _is_read_by_subclass(self) -> bool:
        return is_replaced(self, NDArrayIter, "_batchify") or is_replaced(self, NDArrayIter, "_getdata")

    def _lay_out(self) -> None:
        if not hasattr(self, "_order") or self._laid is self._order.rows:
            return
        rows = self._order.rows
        for arrays in (self._data, self._label):
            arrays[:] = [pair if is_on_disk(pair[1]) else (pair[0], self._take([pair], rows)[0]) for pair in arrays]
        self._laid, self._places = rows, np.argsort(rows)

    def _number_examples(self) -> None:
        if not self._data:
            raise MXNetError("NDArrayIter needs at least one data array.")
        self._order = Order(self._rows(self._data[0][1]), self.batch_size, self.last_batch_handle)
        self.idx, self._laid, self._places = np.arange(self._order.count), self._order.rows, None

    def _check_rows(self, arrays: list[Named]) -> None:
        count = len(self._order.rows)
        for name, array in arrays:
            if self._rows(array) != count:
                raise MXNetError(
                    f"NDArrayIter: {self._data[0][0]} has {count} rows, but {name} has {self._rows(array)}. "
                    "Cut them to one length, so that the rows line up."
                )
        if self._order.count > count:
            raise MXNetError(f"NDArrayIter: num_data is {self._order.count}, but the arrays have {count} rows.")

    def _axis(self, array: Any) -> int:
        axis = DataDesc.get_batch_axis(self.layout)
        return axis if 0 <= axis < len(array.shape) else 0

    def _rows(self, array: Any) -> int:
        return array.shape[self._axis(array)]

    def _describe(self, arrays: list[Named]) -> list[DataDesc]:
        return [
            DataDesc(
                name,
                with_rows(tuple(array.shape), self._axis(array), self.batch_size),
                np.dtype(array.dtype).type if isinstance(array, NDArray) else np.float32,
                self.layout,
            )
            for name, array in arrays
        ]


def _adopted(arrays: Iterable[Named]) -> list[Named]:
    return [(name, as_array(name, value)) for name, value in arrays]


def _named(arrays: Any, iterator: NDArrayIter, field: str) -> list[Any] | None:
    if not isinstance(arrays, list) or len(arrays) < 2:
        return None
    descs = getattr(iterator, field)
    return descs if [tuple(desc[1]) for desc in descs] == [array.shape for array in arrays] else None
