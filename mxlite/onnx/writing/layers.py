"""Products, convolution, normalization and softmax."""

from typing import Any

import numpy as np

from ...ops import Attrs
from .elementwise import common
from .rules import rule
from .tensor import Tensor, constant, count, op, ops, padded, product, reduce, where


@rule("FullyConnected")
def fully_connected(attrs: Attrs, data: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    if attrs.flatten or data.ndim == 2:
        return op("Gemm", flattened(data), weight, *([] if bias is None else [bias]), transB=1)
    return op("MatMul", data, weight.transpose(1, 0)) + (0 if bias is None else bias)


def flattened(data: Tensor) -> Tensor:
    """Merge all axes after the first."""
    return data if data.ndim == 2 else data.reshape(data.shape[0], -1)


def _contracted(lhs: Tensor, rhs: Tensor) -> Tensor:
    """Sum products over the last axis of one and the first of the other."""
    if rhs.ndim <= 2:
        return op("MatMul", lhs, rhs)
    return op("MatMul", lhs, flattened(rhs)).reshape(*lhs.shape[:-1], *rhs.shape[1:])


@rule("dot")
def dot(attrs: Attrs, lhs: Tensor, rhs: Tensor) -> Tensor:
    return _contracted(
        lhs.moveaxis(0, -1) if attrs.transpose_a else lhs, rhs.moveaxis(-1, 0) if attrs.transpose_b else rhs
    )


@rule("batch_dot")
def batch_dot(attrs: Attrs, lhs: Tensor, rhs: Tensor) -> Tensor:
    return op(
        "MatMul", lhs.moveaxis(-1, -2) if attrs.transpose_a else lhs, rhs.moveaxis(-1, -2) if attrs.transpose_b else rhs
    )


@rule("_linalg_gemm2")
def gemm2(attrs: Attrs, lhs: Tensor, rhs: Tensor) -> Tensor:
    return (
        batch_dot(attrs, lhs.moveaxis(attrs.axis, -2), rhs.moveaxis(attrs.axis, -2)).moveaxis(-2, attrs.axis)
        * attrs.alpha
    )


@rule("_npi_matmul")
def matmul(attrs: Attrs, lhs: Tensor, rhs: Tensor) -> Tensor:
    return op("MatMul", *common(lhs, rhs))


@rule("_np_dot")
def numpy_dot(attrs: Attrs, lhs: Tensor, rhs: Tensor) -> Tensor:
    lhs, rhs = common(lhs, rhs)
    return _contracted(lhs, rhs.moveaxis(max(rhs.ndim - 2, 0), 0)) if lhs.ndim and rhs.ndim else lhs * rhs


def channel_axis(attrs: Attrs) -> int:
    """Return where a layer's layout has the channels."""
    return (getattr(attrs, "layout", None) or "NC").index("C")


def _grid(attrs: Attrs) -> dict[str, Any]:
    ones = (1,) * len(attrs.kernel)
    return {
        "kernel_shape": attrs.kernel,
        "strides": attrs.stride or ones,
        "dilations": attrs.dilate or ones,
        "group": attrs.num_group,
    }


@rule("Convolution Convolution_v1")
def convolution(attrs: Attrs, data: Tensor, weight: Tensor, *bias: Tensor) -> Tensor:
    axis, pads = channel_axis(attrs), (attrs.pad or (0,) * len(attrs.kernel)) * 2
    return op("Conv", data.moveaxis(axis, 1), weight.moveaxis(axis, 1), *bias, pads=pads, **_grid(attrs)).moveaxis(
        1, axis
    )


@rule("Deconvolution")
def deconvolution(attrs: Attrs, data: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    axis, grid, zeros = channel_axis(attrs), _grid(attrs), (0,) * len(attrs.kernel)
    data, weight = data.moveaxis(axis, 1), weight.moveaxis(axis, 1)
    pad, adj = attrs.pad or zeros, attrs.adj or zeros
    if any(attrs.target_shape):
        output = op("ConvTranspose", data, weight, **grid)
        for at, wanted in enumerate(attrs.target_shape, 2):
            start = (output.shape[at] - wanted + 1) // 2
            output = output.cut(at, start, start + wanted)
    else:
        # ONNX takes no output_padding as large as the stride.
        extra = [max(more - margin, 0) for margin, more in zip(pad, adj)]
        pads = [*pad, *(max(margin - more, 0) for margin, more in zip(pad, adj))]
        if all(more < step for more, step in zip(adj, grid["strides"])):
            output = op("ConvTranspose", data, weight, bias, pads=pad * 2, output_padding=adj, **grid)
            return output.moveaxis(1, axis)
        output = padded(op("ConvTranspose", data, weight, pads=pads, **grid), [0] * data.ndim, [0, 0, *extra])
    return (output + (0 if bias is None else bias.along(1, data.ndim))).moveaxis(1, axis)


@rule("BatchNorm BatchNorm_v1 _contrib_SyncBatchNorm")
def batch_norm(attrs: Attrs, data: Tensor, *vectors: Tensor) -> list[Tensor]:
    axis = getattr(attrs, "axis", 1)
    gamma, beta, mean, variance = (item.astype(data.dtype) for item in vectors)
    if attrs.fix_gamma:
        if isinstance(gamma.shape[0], Tensor):
            raise ValueError("the size of its gamma must be fixed")
        gamma = constant(np.ones(gamma.shape), data.dtype)
    output = op("BatchNormalization", data.moveaxis(axis, 1), gamma, beta, mean, variance, epsilon=float(attrs.eps))
    spread = 1 / op("Sqrt", vectors[3] + attrs.eps) if hasattr(attrs, "axis") else vectors[3]
    return [output.moveaxis(1, axis), vectors[2], spread]


@rule("_contrib_BatchNormWithReLU")
def batch_norm_with_relu(attrs: Attrs, *inputs: Tensor) -> list[Tensor]:
    output, *rest = batch_norm(attrs, *inputs)
    return [op("Relu", output), *rest]


@rule("LayerNorm")
def layer_norm(attrs: Attrs, data: Tensor, gamma: Tensor, beta: Tensor) -> list[Tensor]:
    last = data.moveaxis(attrs.axis, -1)
    output, *rest = ops(
        "LayerNormalization", 3 if attrs.output_mean_var else 1, last, gamma, beta, epsilon=float(attrs.eps)
    )
    results = [output, rest[0], 1 / rest[1]] if rest else [output]
    return [item.astype(data.dtype).moveaxis(-1, attrs.axis) for item in results]


@rule("InstanceNorm")
def instance_norm(attrs: Attrs, data: Tensor, gamma: Tensor, beta: Tensor) -> Tensor:
    return op("InstanceNormalization", data, gamma, beta, epsilon=float(attrs.eps))


@rule("GroupNorm")
def group_norm(attrs: Attrs, data: Tensor, gamma: Tensor, beta: Tensor) -> list[Tensor]:
    groups = data.reshape(data.shape[0], attrs.num_groups, -1)
    mean = reduce("Mean", groups, [2])
    centered = groups - mean
    deviation = op("Sqrt", reduce("Mean", centered * centered, [2], False) + attrs.eps)
    return [instance_norm(attrs, groups, gamma, beta).reshape(*data.shape), mean.squeeze(2), deviation]


@rule("LRN")
def local_response_norm(attrs: Attrs, data: Tensor) -> Tensor:
    maps = data if data.ndim == 4 else data.reshape(*data.shape[:2], 1, product(data.shape[2:]))
    numbers: dict[str, Any] = {"alpha": float(attrs.alpha), "beta": float(attrs.beta), "bias": float(attrs.knorm)}
    return op("LRN", maps, size=attrs.nsize, **numbers).reshape(*data.shape)


@rule("L2Normalization")
def l2_normalization(attrs: Attrs, data: Tensor) -> Tensor:
    axes = {"instance": range(1, data.ndim), "channel": [1], "spatial": range(2, data.ndim)}[attrs.mode]
    return data / op("Sqrt", reduce("Sum", data * data, axes) + attrs.eps)


def _logits(attrs: Attrs, data: Tensor) -> Tensor:
    wide = data if attrs.dtype is None else data.astype(np.promote_types(data.dtype, attrs.dtype))
    return wide / (attrs.temperature or 1)


def _chosen(attrs: Attrs, data: Tensor) -> np.dtype:
    return data.dtype if attrs.dtype is None else attrs.dtype


@rule("softmax")
def softmax(attrs: Attrs, data: Tensor, length: Tensor | None = None) -> Tensor:
    logits, axis = _logits(attrs, data), attrs.axis % data.ndim
    if length is None:
        return op("Softmax", logits, axis=axis).astype(_chosen(attrs, data))
    limit = length.astype("int64").reshape(*(1 if at == axis else size for at, size in enumerate(data.shape)))
    inside = count(data.shape[axis]).along(axis, data.ndim) < limit
    output = op("Softmax", where(inside, logits, float(np.finfo(logits.dtype).min)), axis=axis)
    return where(inside, output, 0).astype(_chosen(attrs, data))


@rule("log_softmax")
def log_softmax(attrs: Attrs, data: Tensor) -> Tensor:
    return op("LogSoftmax", _logits(attrs, data), axis=attrs.axis).astype(_chosen(attrs, data))


@rule("softmin")
def softmin(attrs: Attrs, data: Tensor) -> Tensor:
    return op("Softmax", -_logits(attrs, data), axis=attrs.axis).astype(_chosen(attrs, data))


def _whole_samples(data: Tensor) -> Tensor:
    return op("Softmax", flattened(data), axis=1).reshape(*data.shape)


@rule("SoftmaxActivation")
def softmax_activation(attrs: Attrs, data: Tensor) -> Tensor:
    return op("Softmax", data, axis=1) if attrs.mode == "channel" else _whole_samples(data)


@rule("SoftmaxOutput")
def softmax_output(attrs: Attrs, data: Tensor) -> Tensor:
    if attrs.multi_output or attrs.preserve_shape:
        return op("Softmax", data, axis=1 if attrs.multi_output else -1)
    return _whole_samples(data)
