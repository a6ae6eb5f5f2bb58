"""Functions of `mx.nd` that put an operator behind a NumPy-like signature."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..ops.core.calling import split_attributes
from . import op
from .creation import array
from .dispatch import invoke
from .ndarray import NDArray


def concatenate(arrays: Sequence[NDArray], axis: int = 0, always_copy: bool = True) -> NDArray:
    """Join arrays along an axis. Without `always_copy`, a single array is returned itself."""
    if len(arrays) == 1 and not always_copy:
        return arrays[0]
    return op.concat(*arrays, dim=axis)


def moveaxis(tensor: NDArray, source: Any, destination: Any) -> NDArray:
    """Move axes to new positions, keeping the order of the others."""
    marks = np.broadcast_to(0, range(tensor.ndim))
    return invoke("transpose", (tensor,), {"axes": np.moveaxis(marks, source, destination).shape})


def onehot_encode(indices: NDArray, out: NDArray) -> NDArray:
    """Fill each row of `out` with zeros, and a 1 in the column that `indices` gives."""
    return invoke("_onehot_encode", (indices, out), {}, out=out)


def split_v2(ary: NDArray, indices_or_sections: Any, axis: int = 0, squeeze_axis: bool = False) -> Any:
    """Split along an axis into a number of equal parts, or before each of a tuple of positions."""
    attrs = split_attributes(indices_or_sections, axis, squeeze_axis)
    if attrs.get("sections") and -ary.ndim <= axis < ary.ndim and ary.shape[axis] % attrs["sections"]:
        raise ValueError(
            f"split_v2: axis {axis} of the shape {ary.shape} does not make {attrs['sections']} equal parts."
        )
    return invoke("_split_v2", (ary,), attrs)


def histogram(a: NDArray, bins: Any = 10, range: tuple[float, float] | None = None) -> list[NDArray]:
    """Return the counts and the edges of bins: a number of equal ones over `range`, or those between given edges."""
    if isinstance(bins, NDArray):
        return invoke("_histogram", (a, bins), {})
    if range is None:
        counts, edges = np.histogram(a.asnumpy(), bins)
        return [array(counts, a.context), array(edges, a.context)]
    return invoke("_histogram", (a,), {"bin_cnt": bins, "range": range})
