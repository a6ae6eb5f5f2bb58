"""Batches from arrays that the program already holds."""

from typing import Any

import numpy as np

from ..base import MXNetError, warn
from ..ndarray import NDArray
from .batch import DataBatch, DataIter, State, check_batch_size, state_values
from .desc import DataDesc
from .order import Order, saved_rows
from .sources import Source, as_sources


class NDArrayIter(DataIter):
    """Serve batches from NDArrays, NumPy or SciPy arrays, pandas frames, memory maps or HDF5 data sets.

    `data` and `label` are each one array, a list or a dict by name. Anything but an NDArray becomes float32.
    A short last batch is filled from the start ("pad"), dropped ("discard") or kept for the next epoch ("roll_over").
    """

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
        self._data = as_sources(data, data_name, DataDesc.get_batch_axis(layout))
        self._label = as_sources(label, label_name, DataDesc.get_batch_axis(layout))
        self.num_data = _count_rows(self._data, self._label)
        self.num_source = len(self._data) + len(self._label)
        self.idx = np.arange(self.num_data)
        self._order = Order(self.num_data, self.batch_size, last_batch_handle)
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
    def data(self) -> list[tuple[str, NDArray]]:
        """A copy of each whole input, in this epoch's order, with its name."""
        return [(source.name, source.take(self._order.rows)) for source in self._data]

    @property
    def label(self) -> list[tuple[str, NDArray]]:
        """A copy of each whole label array, in this epoch's order, with its name."""
        return [(source.name, source.take(self._order.rows)) for source in self._label]

    @property
    def data_list(self) -> list[NDArray]:
        """The arrays of `data` and then those of `label`."""
        return [array for _, array in self.data + self.label]

    @property
    def cursor(self) -> int:
        """The position of the current batch's first row."""
        return self._order.cursor

    @cursor.setter
    def cursor(self, position: int) -> None:
        self._order.cursor = position

    def reset(self) -> None:
        """Begin a new epoch, in a new order if shuffling."""
        self._restart(keep_leftover=True)

    def hard_reset(self) -> None:
        """Begin a new epoch, and forget the rows that were to roll over."""
        self._restart(keep_leftover=False)

    def iter_next(self) -> bool:
        return self._order.advance()

    def next(self) -> DataBatch:
        if not self.iter_next():
            raise StopIteration
        return DataBatch(self.getdata(), self.getlabel(), self.getpad(), None)

    def getdata(self) -> list[NDArray]:
        return self._take(self._data)

    def getlabel(self) -> list[NDArray]:
        return self._take(self._label)

    def getpad(self) -> int:
        return self._order.pad()

    def get_state(self) -> State:
        """Return the order and position, for `set_state`. Later shuffles also depend on `np.random`."""
        return {**self._order.get_state(), "idx": self.idx}

    def set_state(self, state: State) -> None:
        """Go on from where `get_state` was called, on an iterator over the same data."""
        (idx,) = saved_rows(self, self.num_data, *state_values(self, state, "idx"))
        self._order.set_state(self, state)
        self.idx = idx

    def _restart(self, keep_leftover: bool) -> None:
        # Programs set `batch_size` between epochs.
        self._order.restart(keep_leftover, self.batch_size)
        if self.shuffle:
            # MXNet permutes rows that are already permuted. Doing so too gives its order for the same seed.
            self.idx = np.random.permutation(self.idx)
            self._order.rows = self._order.rows[self.idx]

    def _take(self, sources: list[Source]) -> list[NDArray]:
        rows = self._order.current()
        return [source.take(rows) for source in sources]

    def _describe(self, sources: list[Source]) -> list[DataDesc]:
        return [DataDesc(one.name, one.batch_shape(self.batch_size), one.dtype.type, self.layout) for one in sources]


def _count_rows(data: list[Source], label: list[Source]) -> int:
    if not data:
        raise MXNetError("NDArrayIter needs at least one data array.")
    first = data[0]
    for other in data[1:] + label:
        mismatch = f"NDArrayIter: {first.name} has {first.rows} rows, but {other.name} has {other.rows}."
        if other.rows < first.rows:
            raise MXNetError(mismatch)
        if other.rows > first.rows:
            warn(f"{mismatch} The extra rows are never used: cut both to one length.")
    return first.rows
