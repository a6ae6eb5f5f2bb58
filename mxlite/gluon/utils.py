"""Splitting batches across contexts, clipping gradients, and small helpers."""

import os
from collections.abc import Callable, Sequence
from typing import Any, Self

from .. import gradients, ndarray
from ..base import PathLike
from ..context import Context
from ..formats.narrowing import as_float32
from ..ndarray import NDArray
from ..util import is_np_array, is_np_shape
from .downloading import _get_repo_file_url, _get_repo_url, check_sha1, download  # noqa: F401


def split_data(data: NDArray, num_slice: int, batch_axis: int = 0, even_split: bool = True) -> list[NDArray]:
    """Cut an array into `num_slice` parts along `batch_axis`. Without `even_split`, the first may be one longer."""
    size = data.shape[batch_axis]
    if not 0 < num_slice <= size or (even_split and size % num_slice):
        way_out = "pass even_split=False" if 0 < num_slice <= size else "use fewer slices"
        raise ValueError(
            f"Axis {batch_axis} of an array of shape {data.shape} does not divide into {num_slice} slices: "
            f"change the batch size, or {way_out}."
        )
    least, longer = divmod(size, num_slice)
    ends = [part * least + min(part, longer) for part in range(num_slice + 1)]
    if data.stype == "csr" and batch_axis == 0:
        return [data[begin:end] for begin, end in zip(ends, ends[1:])]
    return [ndarray.slice_axis(data, axis=batch_axis, begin=begin, end=end) for begin, end in zip(ends, ends[1:])]


def split_and_load(
    data: Any, ctx_list: Sequence[Context], batch_axis: int = 0, even_split: bool = True
) -> list[NDArray]:
    """Cut a batch into a part for each context, and put each part there."""
    if not isinstance(data, NDArray):
        way_out = "Pass mx.nd.array(data, dtype='int64') to keep such numbers, or mx.nd.array(data) to round them."
        data = ndarray.array(as_float32(data, "split_and_load: data", way_out), ctx=ctx_list[0])
        data = data.as_np_ndarray() if is_np_array() else data
    parts = [data] if len(ctx_list) == 1 else split_data(data, len(ctx_list), batch_axis, even_split)
    return [part.as_in_context(context) for part, context in zip(parts, ctx_list)]


def clip_global_norm(arrays: Sequence[NDArray], max_norm: float, check_isfinite: bool = True) -> Any:
    """Scale arrays in place so that their joint 2-norm is at most `max_norm`, and return the norm that they had.

    The norm is a number, or without `check_isfinite` an array. If it is not finite, this warns and changes nothing.
    """
    norm = gradients.clip_global_norm(arrays, max_norm)
    return norm if check_isfinite else ndarray.array([norm], ctx=arrays[0].context)


def replace_file(src: PathLike, dst: PathLike) -> None:
    """Move a file onto another in one step."""
    os.replace(src, dst)


def shape_is_known(shape: Sequence[int] | None) -> bool:
    """Whether a shape has no unknown sizes: 0, or -1 under NumPy semantics."""
    if shape is None:
        return False
    return all(size >= 0 for size in shape) if is_np_shape() else len(shape) > 0 and all(size > 0 for size in shape)


class HookHandle:
    """The means to remove a hook: call `detach`, or use the handle as a `with` block."""

    def __init__(self) -> None:
        self._hooks: dict[Any, Callable[..., Any]] = {}

    def attach(self, hooks_dict: dict[Any, Callable[..., Any]], hook: Callable[..., Any]) -> Self:
        """Add `hook` to a block's hooks."""
        self._hooks = hooks_dict
        hooks_dict[self] = hook
        return self

    def detach(self) -> None:
        """Remove the hook."""
        self._hooks.pop(self, None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.detach()
