"""Changing the height and width of feature maps, and pooling over regions."""

from typing import Any

import numpy as np

from ...ops import Attrs
from .rules import RULES, rule
from .tensor import Size, Tensor, concat, constant, number, op, where


def _resized(data: Tensor, height: Size, width: Size, **attributes: Any) -> Tensor:
    sizes = [*data.shape[:2], height, width]
    return op("Resize", data, None, None, sizes, sizes=sizes, **attributes)


@rule("UpSampling")
def upsampling(attrs: Attrs, data: Tensor, *others: Tensor) -> Tensor:
    scale = attrs.scale
    if attrs.sample_type == "bilinear":
        grid = {"kernel_shape": [2 * scale - scale % 2] * 2, "strides": [scale] * 2, "pads": [scale // 2] * 4}
        return op("ConvTranspose", data, *others, group=others[0].shape[0], **grid)
    repeating: dict[str, Any] = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    sizes = [*data.shape[:2], *(size * scale for size in data.shape[2:])]
    first = op("Resize", data, None, constant([1, 1, scale, scale], "float32"), sizes=sizes, **repeating)
    parts = [first, *(_resized(item, *sizes[2:], **repeating) for item in others)]
    return concat(parts, 1) if attrs.multi_input_mode == "concat" else RULES["add_n"](attrs, *parts)


def _length(length: Any, given: int, scale: float | None, mode: str) -> Size:
    parity = length - length // 2 * 2
    if mode.startswith("to_"):
        return length + (1 - parity if "odd" in mode else parity) * (1 if mode.endswith("up") else -1)
    if scale is None:
        return given
    odd = parity if mode == "odd_scale" else 0
    if isinstance(length, Tensor):
        return ((length - odd).astype("float32") * scale).astype("int64") + odd
    return int(np.float32(length - odd) * np.float32(scale)) + odd


@rule("_contrib_BilinearResize2D")
def bilinear_resize(attrs: Attrs, data: Tensor, like: Tensor | None = None) -> Tensor:
    if like is None:
        height = _length(data.shape[2], attrs.height, attrs.scale_height, attrs.mode)
        width = _length(data.shape[3], attrs.width, attrs.scale_width, attrs.mode)
    else:
        height, width = like.shape[2:]
    rule = "align_corners" if attrs.align_corners else "pytorch_half_pixel"
    return _resized(data, height, width, mode="linear", coordinate_transformation_mode=rule)


@rule("_contrib_AdaptiveAvgPooling2D")
def adaptive_average_pooling(attrs: Attrs, data: Tensor) -> Tensor:
    targets = ((attrs.output_size or (1,)) * 2)[:2]
    if targets == (1, 1):
        return op("GlobalAveragePool", data)
    if all(isinstance(size, int) and size % target == 0 for size, target in zip(data.shape[2:], targets)):
        kernel = [size // target for size, target in zip(data.shape[2:], targets)]
        return op("AveragePool", data, kernel_shape=kernel, strides=kernel)
    for axis, target in enumerate(targets, 2):
        size = data.shape[axis]
        bins = (data.cut(axis, at * size // target, ((at + 1) * size + target - 1) // target) for at in range(target))
        data = concat([op("ReduceMean", item, axes=[axis]) for item in bins], axis)
    return data


def _in_batch(data: Tensor, rois: Tensor) -> tuple[Tensor, Tensor]:
    """Return the image of each region, and whether it names one."""
    which = rois.cut(1, 0, 1).squeeze(1).astype("int64")
    exists = (which >= 0) & (which < number(data.shape[0], "int64"))
    return where(exists, which, 0), exists.unsqueeze(1, 2, 3)


@rule("ROIPooling")
def roi_pooling(attrs: Attrs, data: Tensor, rois: Tensor) -> Tensor:
    which, exists = _in_batch(data, rois)
    regions, bins = concat([which.unsqueeze(1).astype(rois.dtype), rois.cut(1, 1)], 1), (attrs.pooled_size * 2)[:2]
    return where(
        exists, op("MaxRoiPool", data, regions, pooled_shape=bins, spatial_scale=float(attrs.spatial_scale)), 0
    )


@rule("_contrib_ROIAlign")
def roi_align(attrs: Attrs, data: Tensor, rois: Tensor) -> Tensor:
    if attrs.position_sensitive:
        raise ValueError("ONNX has no position_sensitive")
    (which, exists), (height, width) = _in_batch(data, rois), (attrs.pooled_size * 2)[:2]
    pooled = op(
        "RoiAlign",
        data,
        rois.cut(1, 1),
        which,
        output_height=height,
        output_width=width,
        sampling_ratio=max(attrs.sample_ratio, 0),
        spatial_scale=float(attrs.spatial_scale),
        coordinate_transformation_mode="half_pixel" if attrs.aligned else "output_half_pixel",
    )
    return where(exists, pooled, 0)


@rule("BilinearSampler")
def bilinear_sampler(attrs: Attrs, data: Tensor, grid: Tensor) -> Tensor:
    return op("GridSample", data, grid.moveaxis(1, -1), align_corners=1)
