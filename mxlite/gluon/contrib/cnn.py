"""Convolutions whose sampling positions are learned."""

from typing import Any

from ..arguments import one_of
from ..block import HybridBlock
from ..nn.activations import activation_after
from ..nn.conv_layers.convolution import Sizes, per_axis


class DeformableConvolution(HybridBlock):
    """A 2-D convolution whose taps are moved by offsets, which a second convolution computes from the input."""

    _operator = "DeformableConvolution"
    _values_per_tap = 2

    def __init__(
        self,
        channels: int,
        kernel_size: Sizes = 1,
        strides: Sizes = 1,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        num_deformable_group: int = 1,
        layout: str = "NCHW",
        use_bias: bool = True,
        in_channels: int = 0,
        activation: str | None = None,
        weight_initializer: Any = None,
        bias_initializer: Any = "zeros",
        offset_weight_initializer: Any = "zeros",
        offset_bias_initializer: Any = "zeros",
        offset_use_bias: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        sizes = {"kernel": kernel_size, "stride": strides, "pad": padding, "dilate": dilation}
        self._kwargs: dict[str, Any] = {key: per_axis(key, value, 2) for key, value in sizes.items()}
        self._kwargs |= {"num_group": groups, "layout": one_of("layout", layout, ("NCHW",))}
        height, width = self._kwargs["kernel"]
        self._channels, self._deformable_groups = channels, num_deformable_group
        self._taps = height * width * num_deformable_group
        parts = (
            (
                "offset",
                self._values_per_tap * self._taps,
                offset_weight_initializer,
                offset_use_bias,
                offset_bias_initializer,
            ),
            ("deformable_conv", channels, weight_initializer, use_bias, bias_initializer),
        )
        for part, rows, weight_init, has_bias, bias_init in parts:
            shape = (rows, in_channels // groups, height, width)
            setattr(self, f"{part}_weight", self._deferred(f"{part}_weight", shape, weight_init))
            setattr(self, f"{part}_bias", self._deferred(f"{part}_bias", (rows,), bias_init) if has_bias else None)
        with self.name_scope():
            self.act = activation_after(activation)

    def _alias(self) -> str:
        return "deformable_conv"

    def _steering(self, F: Any, predicted: Any) -> list[Any]:
        return [predicted]

    def hybrid_forward(
        self,
        F: Any,
        x: Any,
        offset_weight: Any,
        deformable_conv_weight: Any,
        offset_bias: Any = None,
        deformable_conv_bias: Any = None,
    ) -> Any:
        rows = self._values_per_tap * self._taps
        predicted = F.Convolution(
            x, offset_weight, offset_bias, num_filter=rows, no_bias=offset_bias is None, **self._kwargs
        )
        y = getattr(F.contrib, self._operator)(
            x,
            *self._steering(F, predicted),
            deformable_conv_weight,
            deformable_conv_bias,
            num_filter=self._channels,
            num_deformable_group=self._deformable_groups,
            no_bias=deformable_conv_bias is None,
            name="fwd",
            **self._kwargs,
        )
        return y if self.act is None else self.act(y)


class ModulatedDeformableConvolution(DeformableConvolution):
    """A DeformableConvolution that also scales each tap, by a learned factor between 0 and 2."""

    _operator = "ModulatedDeformableConvolution"
    _values_per_tap = 3

    def _alias(self) -> str:
        return "modulated_deformable_conv"

    def _steering(self, F: Any, predicted: Any) -> list[Any]:
        offsets = F.slice_axis(predicted, axis=1, begin=0, end=2 * self._taps)
        return [offsets, F.sigmoid(F.slice_axis(predicted, axis=1, begin=2 * self._taps, end=None)) * 2]
