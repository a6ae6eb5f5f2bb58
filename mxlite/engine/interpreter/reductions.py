"""Primitives that combine or order the elements along axes."""

import functools
import math
from typing import Any

import numpy as np

from ...base import Shape
from .rules import Function, Routine, Site, Work, arithmetic, extreme

# The most terms that one float32 total may take in turn. A product with ones, which is the fastest sum, keeps a total
# in each lane of a vector along rows. NumPy sums longer rows in pairs, and longer columns need float64.
_MAX_RUNNING_SUM = 4096
_LANES = 16
# Sorting takes about as long as this many passes.
_SORTING_PASSES = 50

_UFUNCS: dict[str, np.ufunc] = {
    "max": np.maximum,
    "min": np.minimum,
    "prod": np.multiply,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}


def _reduce(ufunc: np.ufunc, site: Site, *, axes: Shape, **_: Any) -> Function:
    dtype = site.output.dtype
    start = {"initial": extreme(dtype, ufunc is np.minimum)} if ufunc in (np.maximum, np.minimum) else {}
    return functools.partial(ufunc.reduce, axis=tuple(axes), dtype=dtype, **start)


for _name, _ufunc in _UFUNCS.items():
    arithmetic(f"reduce_{_name}")(functools.partial(_reduce, _ufunc))


@arithmetic("reduce_sum")
def _sum(site: Site, *, axes: Shape, **_: Any) -> Function:
    shape, dtype = site.inputs[0]
    plain, count = _reduce(np.add, site, axes=axes), math.prod(shape[axis] for axis in axes)
    kept = [axis for axis in range(len(shape)) if axis not in axes]

    def large_sum(data: Any) -> Any:
        inner = sorted(axes, key=data.strides.__getitem__, reverse=True)
        rows, columns = data.transpose(*kept, *inner), data.transpose(*inner, *kept)
        if rows.flags.c_contiguous:
            return plain(data) if count > _MAX_RUNNING_SUM * _LANES else as_product(rows.reshape(-1, count))
        if count > _MAX_RUNNING_SUM:
            return np.add.reduce(data, tuple(axes), np.float64).astype(dtype)
        return as_product(columns.reshape(count, -1).T) if columns.flags.c_contiguous else plain(data)

    def as_product(matrix: Any) -> Any:
        return (matrix @ np.ones(count, dtype)).reshape(site.output.shape)

    return large_sum if dtype == np.float32 and site.inputs[0].size > _MAX_RUNNING_SUM else plain


def _accumulate(ufunc: np.ufunc, site: Site, *, axis: int, reverse: bool) -> Function:
    dtype, key = site.output.dtype, (*[slice(None)] * axis, slice(None, None, -1 if reverse else 1))
    wide = np.float64 if dtype == np.float32 else dtype
    return lambda data: ufunc.accumulate(data[key], axis, wide).astype(dtype, copy=False)[key]


for _name, _ufunc in {"sum": np.add, "prod": np.multiply, "max": np.maximum, "min": np.minimum}.items():
    arithmetic(f"cum{_name}")(functools.partial(_accumulate, _ufunc))


def _position(method: str, site: Site, *, axes: Shape, **_: Any) -> Function:
    return lambda data: getattr(data, method)(*axes).astype(site.output.dtype)


for _name in ("argmax", "argmin"):
    arithmetic(_name)(functools.partial(_position, _name))


def _sorting(site: Site, function: Function) -> Routine:
    return Routine(function, Work(10, _SORTING_PASSES * site.inputs[0].size, loops=2))


@arithmetic("sort")
def _sort(site: Site, *, dimension: int, num_keys: int, **_: Any) -> Routine:
    def sort(*arrays: Any) -> list[Any]:
        if len(arrays) == 1 and arrays[0].dtype.kind in "iu":
            return [np.sort(arrays[0], dimension)]
        order = np.lexsort(arrays[:num_keys][::-1], dimension)
        return [np.take_along_axis(array, order, dimension) for array in arrays]

    return _sorting(site, sort)


@arithmetic("top_k")
def _top_k(site: Site, *, k: int, axis: int = -1, **_: Any) -> Routine:
    def top_k(data: Any) -> list[Any]:
        # Sorted upward from the far end, equal elements come out with the first in front.
        upward = np.argsort(np.flip(data, axis), axis, kind="stable")
        order = data.shape[axis] - 1 - upward.take(range(-1, -1 - k, -1), axis)
        return [np.take_along_axis(data, order, axis), order.astype(site.outputs[1].dtype)]

    return _sorting(site, top_k)
