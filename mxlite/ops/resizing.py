"""Layers that change the height and width of NCHW feature maps."""

import functools
from typing import Literal

import jax.numpy as jnp
import numpy as np
from jax import Array

from .convolution import deconvolution
from .core.attributes import Attrs, Shape
from .core.image_rules import check_maps, pair
from .core.layer_rules import keeps_batch, widened
from .core.registry import Names, operator
from .resampling import Taps, blend, box_taps, linear_taps


def _upsampling_inputs(attrs: Attrs) -> Names:
    return ("data", "weight") if attrs.sample_type == "bilinear" else tuple(f"arg{i}" for i in range(attrs.num_args))


def _bilinear_kernel(scale: int) -> Shape:
    return (2 * scale - scale % 2,) * 2


def _upsampling_weights(attrs: Attrs, data: Shape) -> dict[str, Shape]:
    check_maps(data)
    if attrs.scale < 1:
        raise ValueError(f"scale must be positive, not {attrs.scale}")
    return {"weight": (data[1], 1, *_bilinear_kernel(attrs.scale))}


def _repeated(data: Array, height: int, width: int) -> Array:
    batch, channels, rows, columns = check_maps(data.shape)
    if height % rows or width % columns:
        raise ValueError(
            f"the output's size {height, width} must be a multiple of each input's, not of {rows, columns}"
        )
    blocks = (batch, channels, rows, height // rows, columns, width // columns)
    return jnp.broadcast_to(data[:, :, :, None, :, None], blocks).reshape(batch, channels, height, width)


@operator(
    "UpSampling",
    inputs=_upsampling_inputs,
    weights=_upsampling_weights,
    shapes=keeps_batch,
    inits={"weight": '["bilinear", {}]'},
    hints=("workspace",),
)
def upsampling(
    *data: Array,
    scale: int,
    num_filter: int = 0,
    sample_type: Literal["nearest", "bilinear"],
    multi_input_mode: Literal["concat", "sum"] = "concat",
) -> Array:
    """Enlarge by a whole factor.

    "nearest" repeats pixels, and brings further inputs to the same size to join or add them. "bilinear" is a
    deconvolution of each channel, with a weight that can be learned.
    """
    if sample_type == "bilinear":
        channels = data[0].shape[1]
        if num_filter not in (0, channels):
            raise ValueError(f"num_filter must be the data's {channels} channels, not {num_filter}")
        kernel, stride, pad = _bilinear_kernel(scale), (scale,) * 2, (scale // 2,) * 2
        return deconvolution(*data, kernel=kernel, stride=stride, pad=pad, num_filter=channels, num_group=channels)
    enlarged = [_repeated(item, scale * data[0].shape[2], scale * data[0].shape[3]) for item in data]
    if multi_input_mode == "concat":
        return jnp.concatenate(enlarged, axis=1)
    if len({item.shape for item in enlarged}) > 1:
        raise ValueError("to be summed, the inputs must have the same batch size and channels")
    return functools.reduce(jnp.add, enlarged)


def _resampled(data: Array, down: Taps, across: Taps) -> Array:
    result = widened(data)
    for axis, taps in ((-1, across), (-2, down)):
        result = blend(result, Taps(taps.indices, taps.weights.astype(result.dtype)), axis)
    return result.astype(data.dtype)


def _resized_length(length: int, given: int, scale: float | None, mode: str) -> int:
    if mode.startswith("to_"):
        fits = length % 2 == ("odd" in mode)
        return length if fits else length + (1 if mode.endswith("up") else -1)
    if scale is None:
        if mode == "odd_scale":
            raise ValueError("the mode 'odd_scale' needs scale_height and scale_width")
        return given
    odd = length % 2 if mode == "odd_scale" else 0
    return int(np.float32(length - odd) * np.float32(scale)) + odd


def _linear(source: int, target: int, align_corners: bool) -> Taps:
    if target < 1:
        raise ValueError(f"the output's height and width must be positive, but one is {target}")
    pixels = np.arange(target)
    if target == 1:
        return linear_taps(pixels, source)
    positions = pixels * (source - 1) / (target - 1) if align_corners else (pixels + 0.5) * source / target - 0.5
    return linear_taps(positions, source)


@operator(
    "_contrib_BilinearResize2D",
    inputs=lambda attrs: ("data", "like") if attrs.mode == "like" else ("data",),
    shapes=keeps_batch,
)
def bilinear_resize(
    data: Array,
    like: Array | None = None,
    *,
    height: int = 1,
    width: int = 1,
    scale_height: float | None = None,
    scale_width: float | None = None,
    mode: Literal["size", "odd_scale", "like", "to_even_down", "to_even_up", "to_odd_down", "to_odd_up"] = "size",
    align_corners: bool = True,
) -> Array:
    """Interpolate to a size, by a scale, to the size of `like`, or to the nearest even or odd size.

    "odd_scale" takes an odd length n to `(n - 1) * scale + 1`.
    """
    *_, rows, columns = check_maps(data.shape)
    if like is not None:
        *_, height, width = check_maps(like.shape, "like")
    else:
        height = _resized_length(rows, height, scale_height, mode)
        width = _resized_length(columns, width, scale_width, mode)
    return _resampled(data, _linear(rows, height, align_corners), _linear(columns, width, align_corners))


def _bins(source: int, target: int) -> Taps:
    edges = np.arange(target + 1) * source
    return box_taps(edges[:-1] // target, -(-edges[1:] // target))


@operator("_contrib_AdaptiveAvgPooling2D", shapes=keeps_batch)
def adaptive_average_pooling(data: Array, *, output_size: Shape = ()) -> Array:
    """Average over windows chosen to give `output_size`: one number for a square, and by default one pixel."""
    batch, channels, rows, columns = check_maps(data.shape)
    height, width = pair("output_size", output_size or (1,))
    if rows % height or columns % width:
        return _resampled(data, _bins(rows, height), _bins(columns, width))
    blocks = widened(data).reshape(batch, channels, height, rows // height, width, columns // width)
    return blocks.mean((3, 5)).astype(data.dtype)
