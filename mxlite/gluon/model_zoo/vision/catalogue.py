"""The networks by name, and the pieces from which they are all built."""

from collections.abc import Callable
from typing import Any

from ....base import PathLike, suggest
from ... import nn
from ...contrib.nn import HybridConcurrent
from ...parameter.single import Contexts
from ..model_store import with_weights

MODELS: dict[str, Callable[..., Any]] = {}


class Classifier(nn.HybridBlock):
    """A network in two parts: `features`, which fine-tuning keeps, and `output`, which it replaces."""

    features: Any
    output: Any

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return self.output(self.features(x))


def model(name: str, build: Callable[..., Classifier]) -> Callable[..., Any]:
    """Enter a network in the catalogue, and return its factory."""

    def factory(pretrained: bool = False, ctx: Contexts = None, root: PathLike | None = None, **kwargs: Any) -> Any:
        return with_weights(build(**kwargs), name, pretrained, ctx, root)

    factory.__doc__ = f"Return {name}, with the weights in the folder `root` if `pretrained`. It takes `classes` too."
    MODELS[name] = factory
    return factory


def get_model(name: str, **kwargs: Any) -> Any:
    """Return a network by a name such as "resnet50_v1". The keywords are `pretrained`, `ctx`, `root` and `classes`."""
    if name.lower() not in MODELS:
        raise ValueError(f"There is no model {name!r}.{suggest(name, MODELS)} The models are {', '.join(MODELS)}.")
    return MODELS[name.lower()](**kwargs)


def chain(*layers: nn.Block) -> nn.HybridSequential:
    """Return layers in sequence. The container adds nothing to their names."""
    block = nn.HybridSequential(prefix="")
    block.add(*layers)
    return block


def branches(*layers: nn.Block) -> HybridConcurrent:
    """Return layers side by side, joined along the channels."""
    block = HybridConcurrent(axis=1, prefix="")
    block.add(*layers)
    return block


def relu() -> nn.Activation:
    """Return a new ReLU layer."""
    return nn.Activation("relu")


def conv(channels: int, kernel: Any, stride: int = 1, padding: Any = 0, **kwargs: Any) -> nn.Conv2D:
    """Return a convolution without a bias, as one before a BatchNorm needs none."""
    return nn.Conv2D(channels, kernel, stride, padding, use_bias=False, **kwargs)


def stem(channels: int) -> list[nn.Block]:
    """Return the first layers of ResNet and DenseNet, which shrink an image to a quarter of its side."""
    return [conv(channels, 7, 2, 3), nn.BatchNorm(), relu(), nn.MaxPool2D(3, 2, 1)]
