"""MobileNet, versions 1 and 2."""

from collections.abc import Callable
from functools import partial
from typing import Any

from ... import nn
from ..model_store import with_weights
from .catalogue import Classifier, chain, conv, model, relu

_MULTIPLIERS = (1.0, 0.75, 0.5, 0.25)
# For each stage: channels, layers, and the first layer's stride.
_STAGES_V1 = ((64, 1, 1), (128, 2, 2), (256, 2, 2), (512, 6, 2), (1024, 2, 2))
_STAGES_V2 = ((16, 1, 1), (24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1))


class RELU6(nn.HybridBlock):
    """Clip to the range from 0 to 6."""

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return F.clip(x, a_min=0, a_max=6, name="relu6")


def _unit(
    activation: Callable[[], nn.Block] | None, channels: int, kernel: int = 1, stride: int = 1, groups: int = 1
) -> list[nn.Block]:
    layers: list[nn.Block] = [conv(channels, kernel, stride, kernel // 2, groups=groups), nn.BatchNorm()]
    return [*layers, activation()] if activation else layers


def _layers(stages: tuple[tuple[int, int, int], ...], multiplier: float) -> list[tuple[int, int, int]]:
    """Return the input channels, output channels and stride of each layer."""
    widths = [int(width * multiplier) for width in (32, *(width for width, count, _ in stages for _ in range(count)))]
    strides = [1 if at else stride for _, count, stride in stages for at in range(count)]
    return list(zip(widths, widths[1:], strides))


class MobileNet(Classifier):
    """Depthwise and pointwise convolutions in turn. `multiplier` scales the number of channels."""

    def __init__(self, multiplier: float = 1.0, classes: int = 1000, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        with self.name_scope():
            self.features = chain(*_unit(relu, int(32 * multiplier), 3, 2))
            for incoming, outgoing, stride in _layers(_STAGES_V1, multiplier):
                self.features.add(*_unit(relu, incoming, 3, stride, groups=incoming), *_unit(relu, outgoing))
            self.features.add(nn.GlobalAvgPool2D(), nn.Flatten())
            self.output = nn.Dense(classes)


class LinearBottleneck(nn.HybridBlock):
    """Widen `t` times, convolve each channel, and narrow again. The input is added if the shapes allow it."""

    def __init__(self, in_channels: int, channels: int, t: int, stride: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.use_shortcut = (in_channels, stride) == (channels, 1)
        wide = in_channels * t
        with self.name_scope():
            self.out = chain(*_unit(RELU6, wide), *_unit(RELU6, wide, 3, stride, groups=wide), *_unit(None, channels))

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return F.elemwise_add(self.out(x), x) if self.use_shortcut else self.out(x)


class MobileNetV2(Classifier):
    """Inverted residual blocks. `multiplier` scales the number of channels."""

    def __init__(self, multiplier: float = 1.0, classes: int = 1000, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        with self.name_scope():
            self.features, self.output = (nn.HybridSequential(prefix=f"{part}_") for part in ("features", "output"))
        with self.features.name_scope():
            self.features.add(*_unit(RELU6, int(32 * multiplier), 3, 2))
            for at, (incoming, outgoing, stride) in enumerate(_layers(_STAGES_V2, multiplier)):
                self.features.add(LinearBottleneck(incoming, outgoing, 6 if at else 1, stride))
            self.features.add(*_unit(RELU6, int(1280 * max(multiplier, 1))), nn.GlobalAvgPool2D())
        with self.output.name_scope():
            self.output.add(conv(classes, 1, prefix="pred_"), nn.Flatten())


def get_mobilenet(multiplier: float, pretrained: bool = False, ctx: Any = None, root: Any = None, **kwargs: Any) -> Any:
    """Return a MobileNet of any width."""
    return with_weights(MobileNet(multiplier, **kwargs), f"mobilenet{float(multiplier)}", pretrained, ctx, root)


def get_mobilenet_v2(
    multiplier: float, pretrained: bool = False, ctx: Any = None, root: Any = None, **kwargs: Any
) -> Any:
    """Return a MobileNetV2 of any width."""
    return with_weights(MobileNetV2(multiplier, **kwargs), f"mobilenetv2_{float(multiplier)}", pretrained, ctx, root)


mobilenet1_0, mobilenet0_75, mobilenet0_5, mobilenet0_25 = (
    model(f"mobilenet{multiplier}", partial(MobileNet, multiplier)) for multiplier in _MULTIPLIERS
)
mobilenet_v2_1_0, mobilenet_v2_0_75, mobilenet_v2_0_5, mobilenet_v2_0_25 = (
    model(f"mobilenetv2_{multiplier}", partial(MobileNetV2, multiplier)) for multiplier in _MULTIPLIERS
)
