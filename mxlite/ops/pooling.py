"""Pooling over windows of one to three dimensions, with the channels first or last."""

import functools
import math
from collections.abc import Callable
from typing import Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..base import is_float
from . import cpu
from .core.attributes import Attrs, Shape
from .core.channels import by_layout
from .core.layer_rules import Layout, channel_axis, keeps_batch, per_axis, wide
from .core.registry import operator
from .cpu.pooling import maximum, window_sums
from .cpu.reductions import sums
from .cpu.thresholds import MAX_TAPS
from .cpu.windows import Grid


class Windows(NamedTuple):
    """Where the windows lie. Each shape has an entry for every axis of the data, batch and channels included."""

    kernel: Shape
    stride: Shape
    pad: Shape
    # How far the last window reaches past the padding, under a convention that rounds up.
    overhang: Shape
    channels: int

    @property
    def padding(self) -> list[tuple[int, int]]:
        """The padding before and after each axis, overhang included."""
        return [(margin, margin + extra) for margin, extra in zip(self.pad, self.overhang)]


def _place_windows(
    data: Shape, layout: Layout, kernel: Shape, stride: Shape, pad: Shape, convention: str, global_pool: bool
) -> Windows:
    if not kernel and not global_pool:
        raise ValueError("it needs a kernel, or global_pool=True")
    spatial = len(data) - 2 if global_pool else len(kernel)
    axis = channel_axis(layout, data, spatial)

    def on_all_axes(name: str, values: Shape, neutral: int) -> Shape:
        spread = [neutral, *per_axis(name, values, spatial, neutral)]
        spread.insert(axis, neutral)
        return tuple(spread)

    # MXNet reads only as many as the kernel has, and programs pass three.
    stride, pad = stride[:spatial], pad[:spatial]
    if global_pool:
        kernel, stride, pad = data[1:axis] + data[axis + 1 :], (), ()
    elif convention == "same" and (spatial != 1 or any(pad)):
        raise ValueError("pooling_convention='same' is for one spatial dimension and no padding")
    sizes, steps, margins = (
        on_all_axes("kernel", kernel, 1),
        on_all_axes("stride", stride, 1),
        on_all_axes("pad", pad, 0),
    )
    overhang = []
    for length, size, step, margin in zip(data, sizes, steps, margins):
        room = length + 2 * margin - size
        if room < 0:
            raise ValueError(f"the kernel {kernel} is larger than the padded data")
        # Under jax.export a size may be symbolic, and then cannot be compared.
        last_start = (-(-room // step) if convention == "full" else (length - 1) // step) * step
        overhang.append(0 if convention == "valid" else jax.core.max_dim(last_start - room, 0))
    return Windows(sizes, steps, margins, tuple(overhang), axis)


def _whole_axes(data: Array, windows: Windows) -> Shape | None:
    """Return the pooled axes if one window covers them exactly, which makes pooling a plain reduction."""
    axes = tuple(axis for axis, size in enumerate(windows.kernel) if size > 1)
    covered = all(windows.kernel[axis] == data.shape[axis] for axis in axes)
    skips = any(step > 1 and axis not in axes for axis, step in enumerate(windows.stride))
    return axes if axes and covered and not skips and not any(windows.pad + windows.overhang) else None


def _by_slices(formula: Callable[[Array, Grid], Array], data: Array, windows: Windows) -> Array | None:
    """Pool with one of the CPU's formulas, if the windows are small and two-dimensional."""
    if data.ndim != 4 or not cpu.serves(data) or math.prod(windows.kernel) > MAX_TAPS:
        return None
    spatial = [axis for axis in (1, 2, 3) if axis != windows.channels]
    fields = (windows.kernel, windows.stride, windows.padding)
    grid = Grid(*(tuple(field[axis] for axis in spatial) for field in fields))  # type: ignore[arg-type]
    return jnp.moveaxis(formula(jnp.moveaxis(data, windows.channels, 3), grid), 3, windows.channels)


def _maximum(data: Array, windows: Windows) -> Array:
    """Of equal elements only the first gets the gradient."""
    axes = _whole_axes(data, windows)
    if axes:
        start, stop = axes[0], axes[-1] + 1
        if math.prod(data.shape[start:stop]) == math.prod(windows.kernel):
            flat = data.reshape(*data.shape[:start], -1, *data.shape[stop:])
            largest = jnp.take_along_axis(flat, flat.argmax(start, keepdims=True), start, mode="promise_in_bounds")
            return jnp.expand_dims(largest, range(start + 1, stop))
    output = _by_slices(maximum, data, windows)
    if output is None:
        lowest = np.array(-np.inf if is_float(data.dtype) else np.iinfo(data.dtype).min, data.dtype)
        output = lax.reduce_window(data, lowest, lax.max, windows.kernel, windows.stride, windows.padding)
    # As in MXNet, a window that lies wholly past the data gives a finite number, which a zero weight can cancel.
    has_empty = any(
        margin + extra >= size for size, margin, extra in zip(windows.kernel, windows.pad, windows.overhang)
    )
    return jnp.maximum(output, jnp.finfo(data.dtype).min) if has_empty and is_float(data.dtype) else output


def _total(data: Array, windows: Windows) -> Array:
    axes = _whole_axes(data, windows)
    if axes and windows.channels == data.ndim - 1 and cpu.serves(data):
        return functools.reduce(sums, axes, data)
    if axes:
        return data.sum(axes, keepdims=True, dtype=data.dtype)
    if (output := _by_slices(window_sums, data, windows)) is not None:
        return output
    return lax.reduce_window(data, np.zeros((), data.dtype), lax.add, windows.kernel, windows.stride, windows.padding)


def _counts(data: Shape, windows: Windows, include_pad: bool) -> np.ndarray:
    """Return the number of elements in each window, in an array that broadcasts against the output."""
    counts = []
    for length, size, step, margin, extra in zip(data, *windows[:4]):
        if not extra and (include_pad or not margin):
            counts.append(np.array([size]))
            continue
        starts = np.arange(-margin, length + margin + extra - size + 1, step)
        low, high = (-margin, length + margin) if include_pad else (0, length)
        inside = np.maximum(np.minimum(starts + size, high) - np.maximum(starts, low), 1)
        counts.append(inside[:1] if (inside == inside[:1]).all() else inside)
    return functools.reduce(np.multiply.outer, counts)


def _norm(data: Array, windows: Windows, power: int | None) -> Array:
    if power not in (1, 2, 3):
        raise ValueError(f"pool_type='lp' needs a p_value of 1, 2 or 3, not {power}")
    total = _total(data**power, windows)
    if power == 1:
        return total
    # The root has no slope at zero.
    root = (jnp.sqrt if power == 2 else jnp.cbrt)(jnp.where(total == 0, 1, total))
    return jnp.where(total == 0, 0, root)


def _stores_winners(attrs: Attrs) -> int:
    return int(attrs.pool_type == "max" and bool(attrs.kernel) and attrs.layout in (None, "NCW", "NCHW", "NCDHW"))


@operator(
    "Pooling",
    names_input=True,
    shapes=keeps_batch,
    hidden_outputs=_stores_winners,
    hints=("cudnn_off",),
    channels_last=by_layout,
)
def pooling(
    data: Array,
    *,
    kernel: Shape = (),
    pool_type: Literal["max", "avg", "sum", "lp"] = "max",
    global_pool: bool = False,
    cudnn_off: bool = False,
    pooling_convention: Literal["valid", "full", "same"] = "valid",
    stride: Shape = (),
    pad: Shape = (),
    p_value: int | None = None,
    count_include_pad: bool | None = None,
    layout: Layout = None,
) -> Array:
    """Reduce each window to its maximum, average, sum or p-norm. `global_pool` makes one window of the whole map.

    The number of windows is rounded down under the convention "valid" and up under "full". An average counts the
    padding unless `count_include_pad` is False, and never counts what lies beyond the padding.
    """
    windows = _place_windows(data.shape, layout, kernel, stride, pad, pooling_convention, global_pool)
    if pool_type == "max":
        return _maximum(data, windows)
    values = data.astype(wide(data.dtype) if is_float(data.dtype) else "float64")
    output = _norm(values, windows, p_value) if pool_type == "lp" else _total(values, windows)
    if pool_type == "avg":
        output = output / _counts(data.shape, windows, count_include_pad is not False).astype(output.dtype)
    return output.astype(data.dtype)


@operator("Pooling_v1", names_input=True, shapes=keeps_batch)
def pooling_v1(
    data: Array,
    *,
    kernel: Shape = (),
    pool_type: Literal["max", "avg", "sum"] = "max",
    global_pool: bool = False,
    pooling_convention: Literal["valid", "full"] = "valid",
    stride: Shape = (),
    pad: Shape = (),
) -> Array:
    """Pool as early releases did: the padding is zeros even for a maximum, and an average divides by the kernel."""
    windows = _place_windows(data.shape, None, kernel, stride, pad, pooling_convention, global_pool)
    padded = jnp.pad(data, [(margin, margin) for margin in windows.pad])
    windows = windows._replace(pad=(0,) * data.ndim)
    if pool_type == "max":
        return _maximum(padded, windows)
    total = _total(padded.astype(wide(data.dtype)), windows)
    return (total / math.prod(windows.kernel) if pool_type == "avg" else total).astype(data.dtype)
