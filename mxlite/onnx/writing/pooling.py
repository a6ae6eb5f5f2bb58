"""Pooling. ONNX drops a last window that starts in the padding, where MXNet keeps it."""

import math
from typing import Any, NamedTuple

import numpy as np

from ...base import Shape, is_float
from ...ops import Attrs
from .elementwise import cube_root
from .layers import channel_axis
from .rules import rule
from .tensor import Tensor, full, number, op, padded, product, reduce


class _Windows(NamedTuple):
    """`reach` is how far beyond the padding a window may go, at the size that takes it furthest."""

    kernel: Shape
    stride: Shape
    pad: Shape
    reach: Shape

    @classmethod
    def of(cls, attrs: Attrs) -> "_Windows":
        zeros = (0,) * len(attrs.kernel)
        stride = attrs.stride or (1,) * len(zeros)
        limits = {"valid": (1,) * len(zeros), "full": stride, "same": attrs.kernel}[attrs.pooling_convention]
        return cls(attrs.kernel, stride, attrs.pad or zeros, tuple(limit - 1 for limit in limits))

    @property
    def suit_onnx(self) -> bool:
        """Whether every window holds some of the data."""
        return all(margin + extra < size for size, margin, extra in zip(self.kernel, self.pad, self.reach))

    def pool(self, kind: str, data: Tensor, **attributes: Any) -> Tensor:
        """Apply one of ONNX's operators, which leaves the padding out."""
        if any(self.reach) and self.reach == tuple(step - 1 for step in self.stride):
            pads, attributes = self.pad * 2, {**attributes, "ceil_mode": 1}
        else:
            pads = (*self.pad, *np.add(self.pad, self.reach).tolist())
        return op(kind, data, kernel_shape=self.kernel, strides=self.stride, pads=pads, **attributes)

    def filled(self, data: Tensor, value: float = 0) -> tuple["_Windows", Tensor]:
        """Make the padding part of the data."""
        margins = [0, 0, *self.pad]
        return self._replace(pad=(0,) * len(self.pad)), padded(data, margins, margins, value)

    def over_all(self, kind: str, data: Tensor, value: float) -> Tensor:
        """Pool with a value in place of all that lies outside."""
        whole = padded(data, [0, 0, *self.pad], [0, 0, *np.add(self.pad, self.reach).tolist()], value)
        return op(kind, whole, kernel_shape=self.kernel, strides=self.stride)

    def maximum(self, data: Tensor) -> Tensor:
        lowest = (np.finfo if is_float(data.dtype) else np.iinfo)(data.dtype).min
        return self.pool("MaxPool", data) if self.suit_onnx else self.over_all("MaxPool", data, lowest)

    def total(self, data: Tensor) -> Tensor:
        return self.over_all("AveragePool", data, 0) * math.prod(self.kernel)

    def average(self, data: Tensor, counts_padding: bool) -> Tensor:
        if counts_padding and self.suit_onnx and not any(self.reach):
            return self.pool("AveragePool", data, count_include_pad=1)
        windows, data = self.filled(data) if counts_padding else (self, data)
        if windows.suit_onnx:
            return windows.pool("AveragePool", data)
        counts = windows.total(full([1, 1, *data.shape[2:]], 1, data.dtype))
        return windows.total(data) / op("Max", counts, 1)


@rule("Pooling")
def pooling(attrs: Attrs, data: Tensor) -> Tensor:
    axis = channel_axis(attrs)
    return _pooled(attrs, data.moveaxis(axis, 1)).moveaxis(1, axis)


def _pooled(attrs: Attrs, data: Tensor) -> Tensor:
    windows = None if attrs.global_pool else _Windows.of(attrs)
    if attrs.pool_type == "max":
        return windows.maximum(data) if windows else op("GlobalMaxPool", data)
    if attrs.pool_type == "avg":
        return windows.average(data, attrs.count_include_pad is not False) if windows else op("GlobalAveragePool", data)
    power = attrs.p_value if attrs.pool_type == "lp" else 1
    powers = product([data] * power)
    total = windows.total(powers) if windows else reduce("Sum", powers, range(2, data.ndim))
    return total if power == 1 else op("Sqrt", total) if power == 2 else cube_root(total)


@rule("Pooling_v1")
def early_pooling(attrs: Attrs, data: Tensor) -> Tensor:
    if attrs.global_pool:
        total = op("GlobalMaxPool" if attrs.pool_type == "max" else "GlobalAveragePool", data)
        return total * number(product(data.shape[2:]), data.dtype) if attrs.pool_type == "sum" else total
    windows, data = _Windows.of(attrs).filled(data)
    if attrs.pool_type == "max":
        return windows.maximum(data)
    return windows.total(data) if attrs.pool_type == "sum" else windows.over_all("AveragePool", data, 0)
