"""ResNet: version 1 normalizes after each convolution, and version 2 before it."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from ... import nn
from .catalogue import Classifier, chain, conv, get_model, model, relu, stem

_DEPTHS = {18: (2, 2, 2, 2), 34: (3, 4, 6, 3), 50: (3, 4, 6, 3), 101: (3, 4, 23, 3), 152: (3, 8, 36, 3)}


class _Residual(nn.HybridBlock):
    """A body and a shortcut, which with `downsample` is a 1x1 convolution."""

    def __init__(
        self, channels: int, stride: int, downsample: bool = False, in_channels: int = 0, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self._build(self._convolutions(channels, stride, in_channels))
        self.downsample = self._shortcut(conv(channels, 1, stride, in_channels=in_channels)) if downsample else None

    def _convolutions(self, channels: int, stride: int, in_channels: int) -> list[nn.Conv2D]:
        return [_square(channels, stride, in_channels), _square(channels, 1, channels)]

    def _build(self, convolutions: list[nn.Conv2D]) -> None:
        raise NotImplementedError

    def _shortcut(self, projection: nn.Block) -> nn.Block:
        return projection


def _square(channels: int, stride: int, in_channels: int) -> nn.Conv2D:
    return conv(channels, 3, stride, 1, in_channels=in_channels)


class BasicBlockV1(_Residual):
    """Two 3x3 convolutions and a shortcut, with a ReLU after their sum."""

    def _build(self, convolutions: list[nn.Conv2D]) -> None:
        self.body = chain()
        for at, convolution in enumerate(convolutions):
            self.body.add(*([relu()] if at else []), convolution, nn.BatchNorm())

    def _shortcut(self, projection: nn.Block) -> nn.Block:
        return chain(projection, nn.BatchNorm())

    def _sum(self, body: Any, shortcut: Any) -> Any:
        return shortcut + body

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        body, shortcut = self.body(x), x if self.downsample is None else self.downsample(x)
        return F.Activation(self._sum(body, shortcut), act_type="relu")


class BottleneckV1(BasicBlockV1):
    """A 3x3 convolution on a quarter of the channels, between two 1x1 convolutions, the first of which strides."""

    def _convolutions(self, channels: int, stride: int, in_channels: int) -> list[nn.Conv2D]:
        narrow = channels // 4
        # The published weights have biases in the 1x1 convolutions.
        return [nn.Conv2D(narrow, 1, stride), _square(narrow, 1, narrow), nn.Conv2D(channels, 1)]

    def _sum(self, body: Any, shortcut: Any) -> Any:
        # The order of the operands decides that of an exported graph's arguments.
        return body + shortcut


class BasicBlockV2(_Residual):
    """Two 3x3 convolutions, each after a BatchNorm and a ReLU, and a shortcut."""

    def _build(self, convolutions: list[nn.Conv2D]) -> None:
        self._depth = len(convolutions)
        for number, convolution in enumerate(convolutions, 1):
            setattr(self, f"bn{number}", nn.BatchNorm())
            setattr(self, f"conv{number}", convolution)

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        shortcut = x
        for number in range(1, self._depth + 1):
            x = F.Activation(getattr(self, f"bn{number}")(x), act_type="relu")
            if number == 1 and self.downsample is not None:
                shortcut = self.downsample(x)
            x = getattr(self, f"conv{number}")(x)
        return x + shortcut


class BottleneckV2(BasicBlockV2):
    """A striding 3x3 convolution on a quarter of the channels, between two 1x1 convolutions."""

    def _convolutions(self, channels: int, stride: int, in_channels: int) -> list[nn.Conv2D]:
        narrow = channels // 4
        return [conv(narrow, 1), _square(narrow, stride, narrow), conv(channels, 1)]


class ResNetV1(Classifier):
    """Stages of `layers[i]` blocks with `channels[i + 1]` channels. `thumbnail` keeps small images at full size."""

    def __init__(
        self,
        block: Any,
        layers: Sequence[int],
        channels: Sequence[int],
        classes: int = 1000,
        thumbnail: bool = False,
        **kwargs: Any,
    ) -> None:
        if len(channels) != len(layers) + 1:
            raise ValueError(f"{len(layers)} stages need {len(layers) + 1} channel counts, the stem's first.")
        super().__init__(**kwargs)
        with self.name_scope():
            self.features = chain(*self._opening(), *([_square(channels[0], 1, 0)] if thumbnail else stem(channels[0])))
            for number, (depth, incoming, width) in enumerate(zip(layers, channels, channels[1:]), 1):
                stage = nn.HybridSequential(prefix=f"stage{number}_")
                with stage.name_scope():
                    stage.add(block(width, min(number, 2), width != incoming, in_channels=incoming, prefix=""))
                    stage.add(*(block(width, 1, False, in_channels=width, prefix="") for _ in range(depth - 1)))
                self.features.add(stage)
            self.features.add(*self._closing())
            self.output = nn.Dense(classes, in_units=channels[-1])

    def _opening(self) -> list[nn.Block]:
        return []

    def _closing(self) -> list[nn.Block]:
        return [nn.GlobalAvgPool2D()]


class ResNetV2(ResNetV1):
    """ResNetV1's layout for the blocks of version 2, with a BatchNorm on the image and another at the end."""

    def _opening(self) -> list[nn.Block]:
        return [nn.BatchNorm(scale=False, center=False)]

    def _closing(self) -> list[nn.Block]:
        return [nn.BatchNorm(), relu(), nn.GlobalAvgPool2D(), nn.Flatten()]


def get_resnet(
    version: int, num_layers: int, pretrained: bool = False, ctx: Any = None, root: Any = None, **kwargs: Any
) -> Any:
    """Return the ResNet of version 1 or 2 with 18, 34, 50, 101 or 152 layers."""
    return get_model(f"resnet{num_layers}_v{version}", pretrained=pretrained, ctx=ctx, root=root, **kwargs)


def _family(version: int, network: Any, basic: Any, bottleneck: Any) -> list[Any]:
    shallow, deep = (basic, (64, 64, 128, 256, 512)), (bottleneck, (64, 256, 512, 1024, 2048))
    return [
        model(f"resnet{depth}_v{version}", partial(network, block, layers, channels))
        for depth, layers in _DEPTHS.items()
        for block, channels in [shallow if depth < 50 else deep]
    ]


resnet18_v1, resnet34_v1, resnet50_v1, resnet101_v1, resnet152_v1 = _family(1, ResNetV1, BasicBlockV1, BottleneckV1)
resnet18_v2, resnet34_v2, resnet50_v2, resnet101_v2, resnet152_v2 = _family(2, ResNetV2, BasicBlockV2, BottleneckV2)
