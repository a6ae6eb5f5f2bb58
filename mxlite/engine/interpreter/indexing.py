"""Primitives that read or write at positions which are themselves data."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from ...base import Shape
from .rules import Function, Routine, Site, Work, arithmetic, inverse, rule

# Rows of up to this many elements are scattered column by column.
_NARROW = 4
# Finding a window takes about as long as a pass over this many elements.
_WINDOW = 30


def _box(shape: Shape, starts: Sequence[Any], sizes: Shape) -> tuple[slice, ...]:
    """Return the slices of a box, moved back inside the array if it sticks out."""
    inside = (min(max(int(start), 0), whole - size) for start, whole, size in zip(starts, shape, sizes))
    return tuple(slice(start, start + size) for start, size in zip(inside, sizes))


@rule("dynamic_slice")
def _dynamic_slice(site: Site, *, slice_sizes: Shape) -> Routine:
    return Routine(lambda data, *starts: data[_box(data.shape, starts, slice_sizes)], Work(2, loops=1))


@rule("dynamic_update_slice")
def _dynamic_update_slice(site: Site) -> Routine:
    def update(data: Any, part: Any, *starts: Any, out: Any = None) -> Any:
        out = np.array(data, order="C") if out is None else out
        out[_box(out.shape, starts, part.shape)] = part
        return out

    return Routine(update, overwrites=[0])


class _Windows:
    """The windows of a gather or a scatter: one for each row of the indices, at the start that the row gives.

    Attributes:
        located: The operand's axes on which the windows have different starts.
        spanned: Those that are axes of a window too.
        order: From the axes of the rows, followed by those of a window, to the result's or the updates'.
        are_rows: Each window is a whole row, and `order` changes nothing. NumPy is several times faster at those.
    """

    def __init__(self, shape: Shape, indices: Shape, numbers: Sequence[Shape], sizes: Sequence[int]) -> None:
        window_axes, dropped, indexed, batched, batch_sources = numbers
        self.rows, self.sizes = indices[:-1], sizes
        self.located = (*indexed, *batched)
        self.spanned = [axis for axis in range(len(shape)) if axis not in (*dropped, *batched)]
        others = [axis for axis in range(len(self.rows) + len(window_axes)) if axis not in window_axes]
        self.order = inverse([*others, *window_axes])
        is_row = dropped == self.located == indexed == (0,) and tuple(sizes[1:]) == shape[1:] and 0 not in shape
        self.are_rows = is_row and self.order == tuple(range(len(self.order)))
        self._last = np.array([shape[axis] - sizes[axis] for axis in indexed], "int64")
        self._counters = [np.indices(self.rows, sparse=True)[source] for source in batch_sources]

    def starts(self, indices: Any, clips: bool) -> tuple[list[Any], Any]:
        """Return each window's start on the located axes, and a mask of those in bounds unless all count as that."""
        clipped = np.maximum(indices, 0, dtype="int64", casting="unsafe")
        np.minimum(clipped, self._last[0] if len(self._last) == 1 else self._last, out=clipped)
        inside = None
        if not (clips or (same := clipped == indices).all()):
            inside = same[..., 0] if len(self._last) == 1 else same.all(-1)
        return [*(clipped[..., column] for column in range(len(self._last))), *self._counters], inside


@rule("gather")
def _gather(site: Site, *, dimension_numbers: Any, slice_sizes: Shape, mode: Any, fill_value: Any, **_: Any) -> Routine:
    (shape, dtype), (indices, _dtype) = site.inputs
    windows = _Windows(shape, indices, dimension_numbers, slice_sizes)
    sizes = [slice_sizes[axis] for axis in windows.spanned]
    every = [shape[axis] - slice_sizes[axis] + 1 for axis in windows.located] + sizes

    def gather(data: Any, indices: Any) -> Any:
        if not site.output.size:
            return np.empty(*site.output)
        starts, inside = windows.starts(indices, mode.name != "FILL_OR_DROP")
        if windows.are_rows and data.flags.c_contiguous:
            found = np.asarray(data.take(starts[0], axis=0))
        else:
            steps = [data.strides[axis] for axis in (*windows.located, *windows.spanned)]
            # The array interface, which as_strided goes through, cannot name bfloat16.
            found = as_strided(data.view(f"V{dtype.itemsize}"), every, steps).view(dtype)[tuple(starts)]
        if found.shape != (*windows.rows, *sizes):
            found = np.broadcast_to(found, (*windows.rows, *sizes))
        if inside is not None:
            found = np.where(inside.reshape(*inside.shape, *[1] * len(sizes)), found, np.array(fill_value, dtype))
        return found.transpose(windows.order)

    return Routine(gather, Work(10, 2 * site.output.size + _WINDOW * math.prod(windows.rows), loops=1))


def _scatter(store: Function, site: Site, *, dimension_numbers: Any, mode: Any, **_: Any) -> Routine:
    shape, indices, updates = (item.shape for item in site.inputs)
    window_axes, dropped, _indexed, batched, _sources = dimension_numbers
    lengths = (updates[axis] for axis in window_axes)
    sizes = [1 if axis in (*dropped, *batched) else next(lengths) for axis in range(len(shape))]
    windows, steps = _Windows(shape, indices, dimension_numbers, sizes), _steps(shape)

    def scatter(data: Any, indices: Any, updates: Any, out: Any = None) -> Any:
        out = out if out is not None and out.flags.c_contiguous else np.array(data, order="C")
        starts, inside = windows.starts(indices, mode.name == "CLIP")
        if windows.are_rows and store is np.ndarray.__setitem__:
            rows, row = starts[0].ravel(), f"V{out.nbytes // len(out)}"
            new = np.ascontiguousarray(updates).reshape(-1).view(row)
            chosen = slice(None) if inside is None else inside.ravel()
            out.reshape(-1).view(row).put(rows[chosen], new[chosen])
            return out
        if windows.are_rows and out.size <= _NARROW * len(out):
            rows, columns = starts[0].ravel(), updates.reshape(-1, out.size // len(out)).T
            chosen = slice(None) if inside is None else inside.ravel()
            rows = rows[chosen]
            for target, column in zip(out.reshape(len(out), -1).T, columns):
                store(target, rows, column[chosen])
            return out
        corners = sum(
            (start * steps[axis] for start, axis in zip(starts, windows.located)), np.zeros(windows.rows, int)
        )
        ramps = [np.arange(sizes[axis]) * steps[axis] for axis in windows.spanned]
        updates = updates.transpose(inverse(windows.order))
        if inside is not None:
            corners, updates = corners[inside], updates.reshape(inside.size, -1).compress(inside.ravel(), axis=0)
        # NumPy is quick only with one vector of positions.
        store(out.reshape(-1), functools.reduce(np.add.outer, ramps, corners).ravel(), updates.ravel())
        return out

    elements = site.output.size + 10 * site.inputs[2].size + _WINDOW * math.prod(windows.rows)
    return Routine(scatter, Work(15, elements, loops=2), overwrites=[0])


def _steps(shape: Shape) -> list[int]:
    return [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]


rule("scatter")(functools.partial(_scatter, np.ndarray.__setitem__))
for _name, _ufunc in {"add": np.add, "mul": np.multiply, "max": np.maximum, "min": np.minimum}.items():
    arithmetic(f"scatter-{_name}")(functools.partial(_scatter, _ufunc.at))
