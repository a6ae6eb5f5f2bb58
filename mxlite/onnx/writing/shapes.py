"""Making, reshaping, cutting, joining and extending arrays."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ...base import is_float
from ...ops import Attrs
from .elementwise import common
from .layers import flattened
from .rules import rule
from .tensor import Size, Tensor, concat, constant, count, full, op, ops, product, vector

# What the special sizes mean, besides -1, to Reshape and to npx.reshape.
_CLASSIC = {0: "keep", -2: "rest", -3: "merge", -4: "split"}
_NUMPY = {-2: "keep", -3: "drop", -4: "rest", -5: "merge", -6: "split"}


def _decoded(data: Tensor, shape: Sequence[int], meanings: Mapping[int, str], reverse: bool) -> Tensor:
    direction = -1 if reverse else 1
    source, codes, sizes = list(data.shape[::direction]), list(shape[::direction]), []
    while codes:
        meaning = meanings.get(code := codes.pop(0))
        used = {"rest": len(source), "merge": 2}.get(meaning or "", 1)
        taken, source = source[:used], source[used:]
        if meaning == "split":
            first, second, *codes = codes
            sizes += [taken[0] // second if first == -1 else first, taken[0] // first if second == -1 else second]
        elif meaning != "drop":
            sizes += [code] if meaning is None else [product(taken)] if meaning == "merge" else taken
    return data.reshape(*sizes[::direction])


@rule("Reshape")
def reshape(attrs: Attrs, data: Tensor) -> Tensor:
    if attrs.shape:
        return _decoded(data, attrs.shape, _CLASSIC, attrs.reverse)
    codes = [0 if attrs.keep_highest and at == 0 else size or -1 for at, size in enumerate(attrs.target_shape)]
    return _decoded(data, codes, _CLASSIC, False)


@rule("_npx_reshape")
def reshape_by_codes(attrs: Attrs, data: Tensor) -> Tensor:
    return _decoded(data, attrs.newshape, _NUMPY, attrs.reverse)


@rule("_np_reshape")
def numpy_reshape(attrs: Attrs, data: Tensor) -> Tensor:
    if attrs.order == "C":
        return data.reshape(*attrs.newshape)
    return _reversed(_reversed(data).reshape(*attrs.newshape[::-1]))


def _fixed(data: Tensor) -> Tensor:
    if any(isinstance(size, Tensor) for size in data.shape):
        raise ValueError("it was traced for one shape, so the sizes of its input cannot be free")
    return data


@rule("_view")
def view(attrs: Attrs, data: Tensor) -> Tensor:
    return _fixed(data).reshape(*attrs.shape)


@rule("_strided")
def strided(attrs: Attrs, data: Tensor) -> Tensor:
    _fixed(data)
    for axis, (start, size, step) in enumerate(zip(attrs.starts, attrs.counts, attrs.steps)):
        if size != data.shape[axis] or step != 1:
            data = data.cut(axis, int(start), int(start) + (size - 1) * abs(step) + 1).cut(axis, step=step)
    return data.reshape(*attrs.shape)


@rule("reshape_like")
def reshape_like(attrs: Attrs, lhs: Tensor, rhs: Tensor) -> Tensor:
    sizes = list(lhs.shape)
    sizes[attrs.lhs_begin : attrs.lhs_end] = rhs.shape[attrs.rhs_begin : attrs.rhs_end]
    return lhs.reshape(*sizes)


@rule("Flatten")
def flatten(attrs: Attrs, data: Tensor) -> Tensor:
    return flattened(data)


@rule("expand_dims")
def expand_dims(attrs: Attrs, data: Tensor) -> Tensor:
    return data.unsqueeze(attrs.axis)


@rule("squeeze _np_squeeze")
def squeeze(attrs: Attrs, data: Tensor) -> Tensor:
    if attrs.axis is not None:
        return data.squeeze(*attrs.axis)
    if any(isinstance(size, Tensor) for size in data.shape):
        raise ValueError("without an axis its result's rank depends on sizes that are free")
    return data.squeeze(*(at for at, size in enumerate(data.shape) if size == 1))


def _reversed(data: Tensor) -> Tensor:
    return data.transpose(*reversed(range(data.ndim)))


@rule("transpose _np_transpose")
def transpose(attrs: Attrs, data: Tensor) -> Tensor:
    return data.transpose(*attrs.axes) if attrs.axes else _reversed(data)


@rule("SwapAxis")
def swap_axes(attrs: Attrs, data: Tensor) -> Tensor:
    order = list(range(data.ndim))
    order[attrs.dim1], order[attrs.dim2] = attrs.dim2, attrs.dim1
    return data.transpose(*order)


@rule("reverse _npi_flip")
def flip(attrs: Attrs, data: Tensor) -> Tensor:
    for axis in range(data.ndim) if attrs.axis is None else attrs.axis:
        data = data.cut(axis, step=-1)
    return data


@rule("depth_to_space")
def depth_to_space(attrs: Attrs, data: Tensor) -> Tensor:
    return op("DepthToSpace", data, blocksize=attrs.block_size)


@rule("space_to_depth")
def space_to_depth(attrs: Attrs, data: Tensor) -> Tensor:
    return op("SpaceToDepth", data, blocksize=attrs.block_size)


@rule("slice")
def slice_block(attrs: Attrs, data: Tensor) -> Tensor:
    for axis, (start, stop, step) in enumerate(itertools.zip_longest(attrs.begin, attrs.end, attrs.step)):
        data = data.cut(axis, start, stop, step or 1)
    return data


@rule("slice_axis")
def slice_axis(attrs: Attrs, data: Tensor) -> Tensor:
    return data.cut(attrs.axis, attrs.begin, attrs.end)


@rule("slice_like")
def slice_like(attrs: Attrs, data: Tensor, like: Tensor) -> Tensor:
    axes = [axis % data.ndim for axis in attrs.axes or range(data.ndim)]
    sizes = [like.shape[axis] if axis in axes else size for axis, size in enumerate(data.shape)]
    return op("Slice", data, [0] * len(axes), [sizes[axis] for axis in axes], axes, sizes=sizes)


@rule("Crop")
def crop(attrs: Attrs, data: Tensor, like: Tensor | None = None) -> Tensor:
    window = attrs.h_w if like is None else like.shape[2:]
    starts = (
        [(size - wanted) // 2 for size, wanted in zip(data.shape[2:], window)] if attrs.center_crop else attrs.offset
    )
    stops = [start + wanted for start, wanted in zip(starts, window)]
    return op("Slice", data, starts, stops, [2, 3], sizes=[*data.shape[:2], *window])


@rule("Concat _rnn_param_concat")
def concatenate(attrs: Attrs, *parts: Tensor) -> Tensor:
    return concat(parts, attrs.dim)


@rule("_npi_concatenate")
def numpy_concatenate(attrs: Attrs, *parts: Tensor) -> Tensor:
    return concat([item.reshape(-1) if attrs.axis is None else item for item in common(*parts)], attrs.axis or 0)


@rule("stack _npi_stack")
def stack(attrs: Attrs, *parts: Tensor) -> Tensor:
    return concat([item.unsqueeze(attrs.axis) for item in common(*parts)], attrs.axis)


@rule("SliceChannel")
def split(attrs: Attrs, data: Tensor) -> list[Tensor]:
    sizes = list(data.shape)
    sizes[attrs.axis] = 1 if attrs.squeeze_axis else sizes[attrs.axis] // attrs.num_outputs
    parts = ops("Split", attrs.num_outputs, data, axis=attrs.axis, sizes=sizes)
    return [item.squeeze(attrs.axis) for item in parts] if attrs.squeeze_axis else parts


@rule("_split_v2")
def split_at(attrs: Attrs, data: Tensor) -> list[Tensor]:
    starts: Sequence[Any] = attrs.indices
    if attrs.sections:
        size = data.shape[attrs.axis] // attrs.sections
        longer = data.shape[attrs.axis] - size * attrs.sections
        least = (lambda at: op("Min", longer, at)) if isinstance(longer, Tensor) else (lambda at: min(longer, at))
        starts = [size * at + least(at) for at in range(attrs.sections)]
    parts = [data.cut(attrs.axis, start, stop) for start, stop in zip(starts, [*starts[1:], None])]
    return [item.squeeze(attrs.axis) for item in parts] if attrs.squeeze_axis else parts


def _stretched(data: Tensor, axes: Sequence[int], wanted: Sequence[Size]) -> Tensor:
    sizes = list(data.shape)
    for axis, size in zip(axes, wanted):
        sizes[axis] = size
    return data.expand(*sizes)


@rule("broadcast_to")
def broadcast_to(attrs: Attrs, data: Tensor) -> Tensor:
    return data.expand(*(new or old for new, old in zip(attrs.shape, data.shape)))


@rule("broadcast_axis")
def broadcast_axis(attrs: Attrs, data: Tensor) -> Tensor:
    return _stretched(data, attrs.axis, attrs.size)


@rule("broadcast_like")
def broadcast_like(attrs: Attrs, lhs: Tensor, rhs: Tensor) -> Tensor:
    if attrs.lhs_axes is None:
        return lhs.expand(*rhs.shape)
    return _stretched(lhs, attrs.lhs_axes, [rhs.shape[axis] for axis in attrs.rhs_axes])


@rule("tile")
def tile(attrs: Attrs, data: Tensor) -> Tensor:
    data = data.unsqueeze(*range(len(attrs.reps) - data.ndim))
    reps = (1,) * (data.ndim - len(attrs.reps)) + attrs.reps
    return op("Tile", data, reps, sizes=[size * times for size, times in zip(data.shape, reps)])


@rule("repeat")
def repeat(attrs: Attrs, data: Tensor) -> Tensor:
    data, axis = (data.reshape(-1), 0) if attrs.axis is None else (data, attrs.axis % data.ndim)
    before, size, after = data.shape[:axis], data.shape[axis], data.shape[axis + 1 :]
    return (
        data.unsqueeze(axis + 1)
        .expand(*before, size, attrs.repeats, *after)
        .reshape(*before, size * attrs.repeats, *after)
    )


@rule("Pad")
def pad(attrs: Attrs, data: Tensor) -> Tensor:
    value = [attrs.constant_value] * (attrs.mode == "constant")
    return op("Pad", data, attrs.pad_width[::2] + attrs.pad_width[1::2], *value, mode=attrs.mode)


@rule("shape_array")
def shape_array(attrs: Attrs, data: Tensor) -> Tensor:
    return vector(data.shape)


@rule("size_array")
def size_array(attrs: Attrs, data: Tensor) -> Tensor:
    return vector([product(data.shape)])


@rule("_zeros _npi_zeros")
def zeros(attrs: Attrs) -> Tensor:
    return full(attrs.shape, 0, attrs.dtype)


@rule("_ones _npi_ones")
def ones(attrs: Attrs) -> Tensor:
    return full(attrs.shape, 1, attrs.dtype)


@rule("_full _constant")
def filled(attrs: Attrs) -> Tensor:
    return full(attrs.shape, attrs.value, attrs.dtype)


@rule("zeros_like")
def zeros_like(attrs: Attrs, data: Tensor) -> Tensor:
    return full(data.shape, 0, data.dtype)


@rule("ones_like")
def ones_like(attrs: Attrs, data: Tensor) -> Tensor:
    return full(data.shape, 1, data.dtype)


@rule("_eye")
def eye(attrs: Attrs) -> Tensor:
    return op("Equal", count(attrs.N).unsqueeze(1) + attrs.k, count(attrs.M or attrs.N)).astype(attrs.dtype)


def _progression(attrs: Attrs, size: Size, start: float, dtype: np.dtype) -> Tensor:
    steps = count(size) // attrs.repeat
    return ((steps.astype("float64") if is_float(dtype) else steps) * attrs.step + start).astype(dtype)


@rule("_arange")
def arange(attrs: Attrs) -> Tensor:
    start, stop = (0, attrs.start) if attrs.stop is None else (attrs.start, attrs.stop)
    return _progression(attrs, math.ceil((stop - start) / attrs.step) * attrs.repeat, start, attrs.dtype)


@rule("_contrib_arange_like")
def arange_like(attrs: Attrs, data: Tensor) -> Tensor:
    sizes = data.shape if attrs.axis is None else [data.shape[attrs.axis]]
    return _progression(attrs, product(sizes), attrs.start, data.dtype).reshape(*sizes)


@rule("_linspace")
def linspace(attrs: Attrs) -> Tensor:
    return constant(np.linspace(attrs.start, attrs.stop, attrs.num, attrs.endpoint), attrs.dtype)
