"""Leaving out of the outputs what belongs to the rows that only fill a batch."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import engine
from .. import ndarray as nd
from ..base import MXNetError, Shape
from ..ndarray import NDArray
from .slicing import part

# From inputs by name, of any shapes, to the outputs of a separate prediction.
Predict = Callable[[Mapping[str, NDArray]], Sequence[NDArray]]


class Spread(NamedTuple):
    """Where an array has its examples: along `axis`, each in runs of `run` entries that may come round again."""

    axis: int
    run: int

    def by_example(self, array: np.ndarray, rows: int) -> np.ndarray:
        """Return the elements in three axes, of which the middle one counts the examples."""
        return array.reshape(-1, rows, self.run * math.prod(array.shape[self.axis + 1 :]))

    def first(self, array: NDArray, rows: int, count: int) -> NDArray:
        """Return what belongs to the first `count` of `rows` examples."""
        size = array.shape[self.axis]
        if size == self.run * rows:
            return part(array, self.axis, slice(0, self.run * count))
        shape = (*array.shape[: self.axis], size // rows * count, *array.shape[self.axis + 1 :])
        return nd.array(self.by_example(array.asnumpy(), rows)[:, :count].reshape(shape), array.context, array.dtype)


def spreads(shape: Shape, rows: int, axis: int) -> list[Spread]:
    """Return the ways in which an array could hold `rows` examples. The likeliest, along `axis`, comes first."""
    found = [
        Spread(at, run)
        for at, size in enumerate(shape)
        for run in range(size // rows if size % rows == 0 else 0, 0, -1)
        if size // rows % run == 0
    ]
    return sorted(found, key=lambda spread: (spread.axis != axis, shape[spread.axis] != rows))


def without_padding(array: NDArray, rows: int, count: int, axis: int = 0) -> NDArray:
    """Return the first `count` of an array's `rows` examples, taking them to be spread in the likeliest way."""
    found = spreads(array.shape, rows, axis) if axis >= 0 and count < rows else []
    return found[0].first(array, rows, count) if found else array


def unpadded(arrays: Sequence[NDArray], batch: Any) -> list[NDArray]:
    """Return arrays that were computed for a batch, or for None, without its padding, spread in the likeliest way."""
    if not (pad := getattr(batch, "pad", 0)):
        return list(arrays)
    rows = len(batch.data[0])
    return [without_padding(array, rows, max(0, rows - pad)) for array in arrays]


class Padding:
    """Drops the padding from the outputs of one executor, whose batches have `rows` examples.

    An output may have several rows for each example, in an order that only the graph knows. So once, a second
    prediction, of the batch rotated by one example, shows how they lie. What mixes the examples, as a mean does, is
    computed again without the padding, if the graph takes a smaller batch.
    """

    def __init__(self, rows: int, inputs: Mapping[str, tuple[NDArray, int]], predict: Predict) -> None:
        self._rows, self._inputs, self._predict = rows, inputs, predict
        self._spreads: list[Spread | None] | None = None

    def outputs(self, outputs: Sequence[NDArray], axes: Sequence[int], count: int) -> list[NDArray]:
        """Return the latest outputs, whose declared batch axes are `axes`, for the first `count` examples."""
        if count in (0, self._rows):
            return [without_padding(output, self._rows, count, axis) for output, axis in zip(outputs, axes)]
        if self._spreads is None:
            self._spreads = self._find(outputs, axes)
        whole = outputs
        if None in self._spreads:
            whole = self._changed(lambda array, axis: without_padding(array, self._rows, count, axis)) or outputs
        return [
            other if spread is None else spread.first(output, self._rows, count)
            for output, other, spread in zip(outputs, whole, self._spreads)
        ]

    def _changed(self, change: Callable[[NDArray, int], NDArray]) -> Sequence[NDArray] | None:
        # A resumed run does this at another time than the whole one, and must draw the same numbers all the same.
        state = engine.random.get_state()
        try:
            return self._predict({name: change(array, axis) for name, (array, axis) in self._inputs.items()})
        except MXNetError:  # the batch size is written into the graph
            return None
        finally:
            engine.random.set_state(state)

    def _find(self, outputs: Sequence[NDArray], axes: Sequence[int]) -> list[Spread | None]:
        options = [spreads(output.shape, self._rows, axis) if axis >= 0 else [] for output, axis in zip(outputs, axes)]
        moved = self._changed(self._rotated) if any(options) else None
        return [
            (_following(own, outputs[at].asnumpy(), moved[at].asnumpy(), self._rows) if moved else own[0])
            if own
            else None
            for at, own in enumerate(options)
        ]

    def _rotated(self, array: NDArray, axis: int) -> NDArray:
        if array.stype == "csr" and axis == 0:
            return array[np.roll(np.arange(len(array)), len(array) // self._rows)]
        values = array.asnumpy()
        for spread in spreads(array.shape, self._rows, axis)[:1] if axis >= 0 else ():
            values = np.roll(spread.by_example(values, self._rows), 1, axis=1).reshape(array.shape)
        return nd.array(values, array.context, array.dtype)


def _following(options: Sequence[Spread], before: np.ndarray, after: np.ndarray, rows: int) -> Spread | None:
    """Return the spread under which an output rotated with its examples, or None if it stayed as it was."""
    before, after = (np.nan_to_num(array.astype("float32")).astype("float64") for array in (before, after))
    errors: dict[Spread | None, float] = {
        spread: np.abs(np.roll(spread.by_example(before, rows), 1, axis=1).ravel() - after.ravel()).sum()
        for spread in options
    }
    errors[None] = np.abs(before - after).sum()
    # A random or constant output fits them all about equally, and is then taken to be spread in the likeliest way.
    least = min(errors.values())
    return next(spread for spread, error in errors.items() if error <= 10 * least)
