"""Convolutions and transposed convolutions in one to three dimensions, and padding by reflection."""

import numbers
from collections.abc import Sequence
from typing import Any

from ....base import Shape
from ...arguments import one_of
from ...block import HybridBlock
from ..activations import activation_after

Sizes = int | Sequence[int]
LAYOUTS = {1: ("NCW", "NWC"), 2: ("NCHW", "NHWC"), 3: ("NCDHW", "NDHWC")}


def per_axis(argument: str, sizes: Any, rank: int) -> Shape:
    """Return a number, or one for each of `rank` axes, as a tuple of that length."""
    sizes = (sizes,) * rank if isinstance(sizes, numbers.Real) else tuple(sizes)
    if len(sizes) != rank or any(size != int(size) for size in sizes):
        raise ValueError(f"{argument} must be a whole number, or {rank} of them, not {sizes}.")
    return tuple(map(int, sizes))


def weight_shape(layout: str, first: int, second: int, kernel: Shape) -> Shape:
    """Return the shape of a filter bank, whose second channel axis is where `layout` has its channels."""
    return (first, second, *kernel) if layout[1] == "C" else (first, *kernel, second)


class _Conv(HybridBlock):
    """A convolution. Sizes are a number or one for each spatial axis; `layout` defaults to channels first."""

    _rank: int
    _op_name = "Convolution"

    def __init__(
        self,
        channels: int,
        kernel_size: Sizes,
        strides: Sizes = 1,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        layout: str | None = None,
        activation: str | None = None,
        use_bias: bool = True,
        weight_initializer: Any = None,
        bias_initializer: Any = "zeros",
        in_channels: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        rank = self._rank
        layout = one_of("layout", layout or LAYOUTS[rank][0], LAYOUTS[rank])
        if groups < 1 or channels % groups or in_channels % groups:
            raise ValueError(f"groups={groups} must divide both channels={channels} and in_channels={in_channels}.")
        self._channels, self._in_channels = channels, in_channels
        self._kwargs: dict[str, Any] = {
            "kernel": per_axis("kernel_size", kernel_size, rank),
            "stride": per_axis("strides", strides, rank),
            "dilate": per_axis("dilation", dilation, rank),
            "pad": per_axis("padding", padding, rank),
            "num_filter": channels,
            "num_group": groups,
            "no_bias": not use_bias,
            "layout": layout,
        }
        first, second = (channels, in_channels) if self._op_name == "Convolution" else (in_channels, channels)
        shape = weight_shape(layout, first, second // groups, self._kwargs["kernel"])
        self.weight = self._deferred("weight", shape, weight_initializer)
        self.bias = self._deferred("bias", (channels,), bias_initializer) if use_bias else None
        with self.name_scope():
            self.act = activation_after(activation)

    def _alias(self) -> str:
        return "conv"

    def __repr__(self) -> str:
        given, shape = self._kwargs, self.weight.shape
        parts = [
            f"{shape[given['layout'].index('C')] or None} -> {shape[0]}",
            f"kernel_size={given['kernel']}",
            f"stride={given['stride']}",
            any(given["pad"]) and f"padding={given['pad']}",
            max(given["dilate"]) > 1 and f"dilation={given['dilate']}",
            given["num_group"] > 1 and f"groups={given['num_group']}",
            self.bias is None and "bias=False",
            self.act,
        ]
        return f"{type(self).__name__}({', '.join(str(part) for part in parts if part)})"

    def hybrid_forward(self, F: Any, x: Any, weight: Any, bias: Any = None) -> Any:
        y = getattr(F, self._op_name)(x, weight, bias, name="fwd", **self._kwargs)
        return y if self.act is None else self.act(y)


class _ConvTranspose(_Conv):
    """The gradient of a convolution, as a layer. `output_padding` lengthens the end of each spatial axis."""

    _op_name = "Deconvolution"

    def __init__(
        self,
        channels: int,
        kernel_size: Sizes,
        strides: Sizes = 1,
        padding: Sizes = 0,
        output_padding: Sizes = 0,
        *args: Any,
        **kwargs: Any,
    ) -> None:
        super().__init__(channels, kernel_size, strides, padding, *args, **kwargs)
        self.outpad = self._kwargs["adj"] = per_axis("output_padding", output_padding, self._rank)


class Conv1D(_Conv):
    """Convolve sequences of shape (batch, channels, width)."""

    _rank = 1


class Conv2D(_Conv):
    """Convolve images of shape (batch, channels, height, width)."""

    _rank = 2


class Conv3D(_Conv):
    """Convolve volumes of shape (batch, channels, depth, height, width)."""

    _rank = 3


class Conv1DTranspose(_ConvTranspose):
    """The transpose of Conv1D, whose arguments from `dilation` on follow `output_padding`."""

    _rank = 1


class Conv2DTranspose(_ConvTranspose):
    """The transpose of Conv2D, whose arguments from `dilation` on follow `output_padding`."""

    _rank = 2


class Conv3DTranspose(_ConvTranspose):
    """The transpose of Conv3D, whose arguments from `dilation` on follow `output_padding`."""

    _rank = 3


class ReflectionPad2D(HybridBlock):
    """Pad images with their mirror image: by one width on all sides, or by the eight widths of `nd.pad`."""

    def __init__(self, padding: Sizes = 0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        widths = per_axis("padding", padding, 8)
        self._padding = (0, 0, 0, 0, *widths[4:]) if isinstance(padding, numbers.Real) else widths

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return F.pad(x, mode="reflect", pad_width=self._padding)
