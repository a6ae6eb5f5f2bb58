"""Convolution and its transpose, in one to three dimensions, with the channels first or last."""

from typing import Literal

import jax.numpy as jnp
from jax import Array, lax

from . import cpu
from .core.attributes import Attrs, Shape
from .core.channels import with_filters
from .core.layer_rules import Layout, along, channel_axis, keeps_batch, per_axis, with_optional_bias
from .core.registry import Shapes, operator
from .cpu.convolution import convolve, deconvolve
from .cpu.reductions import add_bias
from .cpu.windows import Grid

_Tuning = Literal["off", "limited_workspace", "fastest"] | None
_RULES = {
    "inputs": with_optional_bias,
    "hints": ("workspace", "cudnn_tune", "cudnn_off"),
    "multiplies": True,
    "channels_last": with_filters,
}


def _channels(attrs: Attrs, data: Shape) -> tuple[int, int]:
    """Return the axis and the number of the data's channels, having checked that they divide into groups."""
    axis = channel_axis(attrs.layout, data, len(attrs.kernel))
    if min(*attrs.kernel, attrs.num_filter, attrs.num_group) < 1:
        raise ValueError("kernel, num_filter and num_group must be positive")
    if data[axis] % attrs.num_group or attrs.num_filter % attrs.num_group:
        raise ValueError(
            f"num_group={attrs.num_group} must divide both the data's {data[axis]} channels "
            f"and num_filter={attrs.num_filter}"
        )
    return axis, data[axis]


def _filter_shapes(attrs: Attrs, axis: int, leading: int, grouped: int) -> dict[str, Shape]:
    weight = [leading, *attrs.kernel]
    weight.insert(axis, grouped // attrs.num_group)
    return {"weight": tuple(weight), "bias": (attrs.num_filter,)}


def convolution_weights(attrs: Attrs, data: Shape) -> dict[str, Shape]:
    """The shapes of a convolution's weight and bias, for data of the shape `data`."""
    axis, channels = _channels(attrs, data)
    return _filter_shapes(attrs, axis, attrs.num_filter, channels)


def _deconvolution_weights(attrs: Attrs, data: Shape) -> dict[str, Shape]:
    axis, channels = _channels(attrs, data)
    return _filter_shapes(attrs, axis, channels, attrs.num_filter)


def _spatial_axes(ndim: int, channels: int) -> Shape:
    return tuple(axis for axis in range(1, ndim) if axis != channels)


def _numbers(ndim: int, channels: int) -> lax.ConvDimensionNumbers:
    """Data, weight and output share one order of axes: NCHW goes with OIHW, and NHWC with OHWI."""
    order = (0, channels, *_spatial_axes(ndim, channels))
    return lax.ConvDimensionNumbers(order, order, order)


def _spans(kernel: Shape, dilate: Shape) -> Shape:
    return tuple(step * (size - 1) + 1 for size, step in zip(kernel, dilate))


def _data_shape(attrs: Attrs, inputs: Shapes, outputs: Shapes) -> tuple[Shapes, Shapes]:
    """Complete the data's shape from the output's, along the axes without a stride."""
    (data, *others), output = keeps_batch(attrs, inputs, outputs)[0], outputs[0]
    if data and output and len(data) == len(output) and 0 in data:
        spatial, sizes = len(attrs.kernel), list(data)
        axes = _spatial_axes(len(data), channel_axis(attrs.layout, data, spatial))
        spans = _spans(attrs.kernel, per_axis("dilate", attrs.dilate, spatial, 1))
        strides, margins = per_axis("stride", attrs.stride, spatial, 1), per_axis("pad", attrs.pad, spatial, 0)
        for axis, span, stride, margin in zip(axes, spans, strides, margins):
            if stride == 1 and output[axis] and not sizes[axis]:
                sizes[axis] = max(output[axis] + span - 1 - 2 * margin, 0)
        data = tuple(sizes)
    return [data, *others], outputs


@operator("Convolution", weights=convolution_weights, shapes=_data_shape, **_RULES)
@operator("Convolution_v1", weights=convolution_weights, shapes=_data_shape, **_RULES)
def convolution(
    data: Array,
    weight: Array,
    bias: Array | None = None,
    *,
    kernel: Shape,
    stride: Shape = (),
    dilate: Shape = (),
    pad: Shape = (),
    num_filter: int,
    num_group: int = 1,
    workspace: int = 1024,
    no_bias: bool = False,
    cudnn_tune: _Tuning = None,
    cudnn_off: bool = False,
    layout: Layout = None,
) -> Array:
    """Correlate the data with `num_filter` filters, each of which sees one of `num_group` groups of channels.

    The weight has shape (num_filter, channels / num_group, *kernel), with the channels last if the layout's are.
    """
    spatial = len(kernel)
    axis = channel_axis(layout, data.shape, spatial)
    stride, dilate = per_axis("stride", stride, spatial, 1), per_axis("dilate", dilate, spatial, 1)
    pad = per_axis("pad", pad, spatial, 0)
    padded = tuple(data.shape[i] + 2 * margin for i, margin in zip(_spatial_axes(data.ndim, axis), pad))
    spans = _spans(kernel, dilate)
    if any(span > size for span, size in zip(spans, padded)):
        raise ValueError(f"the kernel spans {spans}, which is more than the padded data's {padded}")
    if spatial == 2 and cpu.serves(data):
        filters = jnp.moveaxis(weight, (axis, 0), (2, 3))
        output = convolve(jnp.moveaxis(data, axis, 3), filters, Grid(kernel, stride, tuple(zip(pad, pad)), dilate))
        return jnp.moveaxis(output if bias is None else add_bias(output, bias), 3, axis)
    output = lax.conv_general_dilated(
        data,
        weight,
        stride,
        list(zip(pad, pad)),
        rhs_dilation=dilate,
        dimension_numbers=_numbers(data.ndim, axis),
        feature_group_count=num_group,
    )
    return output if bias is None else output + along(bias, axis, data.ndim)


def _transposed_filters(weight: Array, axis: int, groups: int) -> Array:
    """Return the weight of the convolution that computes a Deconvolution: mirrored, inputs and outputs swapped."""
    mirrored = jnp.flip(weight, _spatial_axes(weight.ndim, axis))
    swapped = mirrored.reshape(groups, -1, *weight.shape[1:]).swapaxes(1, axis + 1)
    return swapped.reshape(-1, *swapped.shape[2:])


def _crop_to(target: Shape, full: Shape) -> tuple[Shape, Shape]:
    """Return the `pad` and `adj` that cut an output of size `full` down to `target`."""
    if len(target) != len(full) or not all(0 < wanted <= size for wanted, size in zip(target, full)):
        raise ValueError(f"target_shape must be positive and at most {full}, not {target}")
    excess = [size - wanted for wanted, size in zip(target, full)]
    return tuple((extra + 1) // 2 for extra in excess), tuple(extra % 2 for extra in excess)


@operator("Deconvolution", weights=_deconvolution_weights, shapes=keeps_batch, **_RULES)
def deconvolution(
    data: Array,
    weight: Array,
    bias: Array | None = None,
    *,
    kernel: Shape,
    stride: Shape = (),
    dilate: Shape = (),
    pad: Shape = (),
    adj: Shape = (),
    target_shape: Shape = (),
    num_filter: int,
    num_group: int = 1,
    workspace: int = 512,
    no_bias: bool = True,
    cudnn_tune: _Tuning = None,
    cudnn_off: bool = False,
    layout: Layout = None,
) -> Array:
    """Apply the transpose of a convolution, whose weight has shape (channels, num_filter / num_group, *kernel).

    An axis of size n grows to `stride * (n - 1) + dilate * (kernel - 1) + 1 - 2 * pad + adj`. A `target_shape` chooses
    `pad` and `adj`.
    """
    spatial = len(kernel)
    axis = channel_axis(layout, data.shape, spatial)
    stride, dilate = per_axis("stride", stride, spatial, 1), per_axis("dilate", dilate, spatial, 1)
    spans = _spans(kernel, dilate)
    sizes = [data.shape[i] for i in _spatial_axes(data.ndim, axis)]
    full = tuple(step * (size - 1) + span for size, step, span in zip(sizes, stride, spans))
    # Old files write the absence of a target as zeros.
    if any(target_shape):
        pad, adj = _crop_to(target_shape, full)
    pad, adj = per_axis("pad", pad, spatial, 0), per_axis("adj", adj, spatial, 0)
    if any(size - 2 * margin + extra < 1 for size, margin, extra in zip(full, pad, adj)):
        raise ValueError(f"pad={pad} leaves nothing of an output of size {full}")
    if spatial == 2 and cpu.serves(data):
        grid = Grid(kernel, stride, tuple((margin, margin - extra) for margin, extra in zip(pad, adj)), dilate)
        shape = (len(data), *(size - sum(margins) for size, margins in zip(full, grid.padding)), num_filter)
        output = deconvolve(jnp.moveaxis(data, axis, 3), jnp.moveaxis(weight, (axis, 0), (2, 3)), grid, shape)
        return jnp.moveaxis(output if bias is None else add_bias(output, bias), 3, axis)
    output = lax.conv_general_dilated(
        data,
        _transposed_filters(weight, axis, num_group),
        (1,) * spatial,
        [(span - 1 - margin, span - 1 - margin + extra) for span, margin, extra in zip(spans, pad, adj)],
        lhs_dilation=stride,
        rhs_dilation=dilate,
        dimension_numbers=_numbers(data.ndim, axis),
        feature_group_count=num_group,
    )
    return output if bias is None else output + along(bias, axis, data.ndim)
