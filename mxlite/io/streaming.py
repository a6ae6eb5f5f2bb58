"""Cutting a stream of rows into batches, the same way for every kind of file."""

import collections
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ..base import MXNetError, Shape
from ..ndarray import NDArray
from .batch import DataBatch, State, WholeBatchIter, rewinding, state_values
from .desc import DataDesc
from .options import Options
from .sources import hand_over

Block = tuple[Any, ...]
"""NumPy or SciPy arrays with a row for each of the same examples."""


class Position(NamedTuple):
    """How many rows of which pass over the file are used up, and whether the epoch is over."""

    lap: int
    row: int
    ended: bool


def count_rows(block: Block) -> int:
    """Return the number of examples in a block."""
    return block[0].shape[0]


def select(block: Block, rows: slice | np.ndarray) -> Block:
    """Return some examples of a block."""
    return tuple(part[rows] for part in block)


def join(blocks: list[Block]) -> Block:
    """Return a copy of blocks, one after the other."""
    return tuple(map(_stack, zip(*blocks)))


def _stack(parts: tuple[Any, ...]) -> Any:
    if isinstance(parts[0], np.ndarray):
        return np.concatenate(parts)
    import scipy.sparse

    return scipy.sparse.vstack(parts, "csr")


class Rows:
    """Gives the rows of a stream of blocks in pieces of any size."""

    def __init__(self, blocks: Iterable[Block]) -> None:
        self._blocks = iter(blocks)
        self._block: Block | None = None
        self._start = 0
        self.taken = 0

    def has_more(self) -> bool:
        """Whether a row is left. Finding out may read the next block."""
        while self._block is None or self._start == count_rows(self._block):
            self._block, self._start = next(self._blocks, None), 0
            if self._block is None:
                return False
        return True

    def take(self, count: int) -> Iterator[Block]:
        """Yield pieces that add up to `count` rows, or fewer at the end of the stream."""
        while count and self.has_more() and self._block is not None:
            size = min(count, count_rows(self._block) - self._start)
            self._start, self.taken, count = self._start + size, self.taken + size, count - size
            yield select(self._block, slice(self._start - size, self._start))

    def skip(self, count: int) -> None:
        """Pass over `count` rows."""
        collections.deque(self.take(count), maxlen=0)


class MXDataIter(WholeBatchIter):
    """The base of the iterators over files.

    With `round_batch`, the last batch is filled from the start of the file, and the next epoch begins after those rows.
    A pass that `rewind` began has every row, and so has the epoch after it.
    """

    _batches_ahead = 0
    _whole = False

    def __init__(self, options: type[Options], given: dict[str, Any]) -> None:
        self._options: Any = options.parse(type(self).__name__, given)
        super().__init__(self._options.batch_size)
        self._move_to(Position(0, 0, False))

    def reset(self) -> None:
        """Begin a new epoch."""
        lap, row, ended = self._position
        goes_on = ended and not (self._whole or rewinding.get())
        self._whole = rewinding.get()
        self._move_to(Position(lap + bool(row and not ended), row * goes_on, False))

    def getdata(self) -> NDArray:
        """Return the current batch's input, which is not in a list as with other iterators."""
        return self._current().data[0]

    def getlabel(self) -> NDArray:
        """Return the current batch's labels, likewise."""
        return self._current().label[0]

    def get_state(self) -> State:
        """Return the position, for `set_state`. The order and the augmentation follow from it and from `seed`."""
        return self._position._asdict()

    def set_state(self, state: State) -> None:
        """Go on from where `get_state` was called, on an iterator with the same arguments."""
        lap, row, ended = state_values(self, state, *Position._fields)
        self._whole = False
        self._move_to(Position(int(lap), int(row), bool(ended)))

    def _blocks(self, lap: int) -> Iterable[Block]:
        """Yield all the examples, in the order of one pass. By default a block is (index, data, label)."""
        raise NotImplementedError

    def _begin(self, block: Block) -> Callable[[], Block]:
        """Start to make a batch, and return the function that waits for its (index, data, label)."""
        return lambda: block

    def _provide(self, data_shape: Shape, data_type: np.dtype, label_shape: Shape, label_type: np.dtype) -> None:
        label_shape = () if label_shape == (1,) else label_shape
        self.provide_data = [DataDesc(self._options.data_name, (self.batch_size, *data_shape), data_type.type)]
        self.provide_label = [DataDesc(self._options.label_name, (self.batch_size, *label_shape), label_type.type)]

    def _random(self, *key: int) -> np.random.Generator:
        return np.random.default_rng([self._options.seed % 2**64, *key])

    def _move_to(self, position: Position) -> None:
        self._position = position
        self._cuts: Iterator[tuple[Block, int, Position]] | None = None
        self._begun: collections.deque[tuple[Callable[[], Block], int, Position]] = collections.deque()

    def _fetch(self) -> DataBatch | None:
        if self._position.ended:
            return None
        try:
            return self._next_batch()
        except BaseException:
            # The generators are spent. Starting again from the last batch served skips no rows.
            self._move_to(self._position)
            raise

    def _next_batch(self) -> DataBatch | None:
        self._cuts = self._cuts or self._cut(self._position)
        for block, pad, position in itertools.islice(self._cuts, self._batches_ahead + 1 - len(self._begun)):
            self._begun.append((self._begin(block), pad, position))
        if not self._begun:
            self._position = Position(self._position.lap + 1, 0, True)
            return None
        finish, pad, position = self._begun.popleft()
        index, data, label = finish()
        data, label = data.reshape(self.provide_data[0].shape), label.reshape(self.provide_label[0].shape)
        batch = DataBatch([hand_over(data)], [hand_over(label)], pad, index.astype(np.uint64))
        self._position = position
        return batch

    def _cut(self, start: Position) -> Iterator[tuple[Block, int, Position]]:
        rows, previous = Rows(self._blocks(start.lap)), None
        rows.skip(start.row)
        while pieces := list(rows.take(self.batch_size)):
            pad = self.batch_size - sum(map(count_rows, pieces))
            if not pad:
                previous = join(pieces)
                yield previous, 0, Position(start.lap, rows.taken, False)
            elif self._options.round_batch:
                filling, position = self._wrap(start.lap, pad)
                yield join(pieces + filling), pad, position
            else:
                # MXNet leaves the rows of the batch before in the unused places.
                spare = previous or join(pieces)
                filling = [select(spare, np.arange(-pad, 0) % count_rows(spare))]
                yield join(pieces + filling), pad, Position(start.lap + 1, 0, True)

    def _wrap(self, lap: int, missing: int) -> tuple[list[Block], Position]:
        pieces: list[Block] = []
        while True:
            lap += 1
            rows = Rows(self._blocks(lap))
            pieces += rows.take(missing)
            missing -= rows.taken
            if not rows.taken:
                raise MXNetError(f"{type(self).__name__}: the file became empty while it was being read.")
            if not missing:
                return pieces, Position(lap, rows.taken, True) if rows.has_more() else Position(lap + 1, 0, True)
