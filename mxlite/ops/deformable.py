"""Deformable convolution, whose kernel elements move by learned offsets."""

from typing import Any, Literal, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from .convolution import convolution_weights
from .core.attributes import Attrs, Shape
from .core.image_rules import check_maps, check_shape, clamped, interpolate
from .core.layer_rules import along, channel_axis, keeps_batch, per_axis, widened
from .core.registry import Names, operator
from .core.signatures import takes_attributes_of


class _Window(NamedTuple):
    """A kernel's walk over one axis."""

    size: int
    stride: int
    dilate: int
    pad: int
    steps: int

    def positions(self) -> np.ndarray:
        """The pixel of the unpadded data under each (kernel element, step)."""
        return np.arange(self.size)[:, None] * self.dilate + np.arange(self.steps) * self.stride - self.pad


def _windows(data: Shape, kernel: Shape, stride: Shape, dilate: Shape, pad: Shape) -> list[_Window]:
    rank = len(kernel)
    channel_axis(None, data, rank)
    given = {"kernel": kernel, "stride": stride, "dilate": dilate, "pad": pad}
    axes = zip(data[2:], *(per_axis(name, values, rank, int(name != "pad")) for name, values in given.items()))
    windows = [
        _Window(size, step, gap, margin, (length + 2 * margin - gap * (size - 1) - 1) // step + 1)
        for length, size, step, gap, margin in axes
    ]
    if any(window.steps < 1 for window in windows):
        raise ValueError(f"the kernel {kernel} does not fit in data of size {data[2:]}")
    return windows


def _deformed_patches(data: Array, offset: Array, mask: Array | None, windows: list[_Window], groups: int) -> Array:
    """Return the moved patches, of shape (batch, channels, kernel elements, steps)."""
    batch, channels, height, width = data.shape
    if groups < 1 or channels % groups:
        raise ValueError(f"num_deformable_group={groups} must divide the data's {channels} channels")
    down, across = windows
    elements, steps = down.size * across.size, (down.steps, across.steps)
    axes = "num_deformable_group * kernel elements, output height, output width"
    check_shape("offset", offset, (batch, 2 * groups * elements, *steps), f"batch, 2 * {axes}")
    moves = widened(offset).reshape(batch * groups, down.size, across.size, 2, *steps)
    y = moves[:, :, :, 0] + down.positions()[:, None, :, None].astype(moves.dtype)
    x = moves[:, :, :, 1] + across.positions()[:, None, :].astype(moves.dtype)
    if mask is None:
        # The first version has no ramp at the border: it is zero outside the image, and flat in the last pixel.
        factors = (y >= 0) & (y < height) & (x >= 0) & (x < width)
        y, x = clamped(y, height), clamped(x, width)
    else:
        check_shape("mask", mask, (batch, groups * elements, *steps), f"batch, {axes}")
        factors = jnp.where((y > -1) & (x > -1), mask.reshape(y.shape), 0)
    images = data.reshape(batch * groups, -1, height, width).transpose(0, 2, 3, 1)
    which = along(jnp.arange(len(images), dtype="int32"), 0, y.ndim)
    patches = (interpolate(images, which, y, x) * factors[..., None]).astype(data.dtype)
    return jnp.moveaxis(patches, -1, 1).reshape(batch, channels, elements, -1)


def _deformable_weights(attrs: Attrs, data: Shape) -> dict[str, Shape]:
    return convolution_weights(attrs, check_maps(data))


def _inputs(attrs: Attrs, *leading: str) -> Names:
    return (*leading, "weight") if attrs.no_bias else (*leading, "weight", "bias")


_RULES = {
    "weights": _deformable_weights,
    "shapes": keeps_batch,
    "hints": ("workspace", "im2col_step"),
    "keeps_residuals": True,
}


@operator(
    "_contrib_ModulatedDeformableConvolution", inputs=lambda attrs: _inputs(attrs, "data", "offset", "mask"), **_RULES
)
def modulated_deformable_convolution(
    data: Array,
    offset: Array,
    mask: Array | None,
    weight: Array,
    bias: Array | None = None,
    *,
    kernel: Shape,
    stride: Shape = (),
    dilate: Shape = (),
    pad: Shape = (),
    num_filter: int,
    num_group: int = 1,
    num_deformable_group: int = 1,
    no_bias: bool = False,
    layout: Literal["NCHW"] | None = None,
) -> Array:
    """Convolve with each kernel element moved by its (y, x) in `offset`, and scaled by `mask` where there is one.

    The channels fall into `num_deformable_group` groups, each with its own offsets.
    """
    windows = _windows(data.shape, kernel, stride, dilate, pad)
    patches = _deformed_patches(data, offset, mask, windows, num_deformable_group)
    filters = weight.reshape(num_group, num_filter // num_group, -1)
    output = jnp.einsum("gfk,ngkp->ngfp", filters, patches.reshape(len(data), num_group, filters.shape[2], -1))
    output = output.reshape(len(data), num_filter, *offset.shape[2:])
    return output if bias is None else output + along(bias, 1, 4)


@operator("_contrib_DeformableConvolution", inputs=lambda attrs: _inputs(attrs, "data", "offset"), **_RULES)
@takes_attributes_of(modulated_deformable_convolution)
def deformable_convolution(
    data: Array, offset: Array, weight: Array, bias: Array | None = None, **attributes: Any
) -> Array:
    """Convolve with each kernel element moved by its (y, x) in `offset`, for each of `num_deformable_group` groups."""
    return modulated_deformable_convolution(data, offset, None, weight, bias, **attributes)
