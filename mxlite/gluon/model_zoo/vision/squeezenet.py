"""SqueezeNet."""

from functools import partial
from typing import Any

from ... import nn
from ...arguments import one_of
from .catalogue import Classifier, branches, chain, model, relu

# The first convolution's channels and kernel, and the fire modules that pooling comes before.
_VERSIONS = {"1.0": (96, 7, (0, 3, 7)), "1.1": (64, 3, (0, 2, 4))}


def _fire(width: int) -> nn.HybridSequential:
    def unit(channels: int, kernel: int) -> nn.HybridSequential:
        return chain(nn.Conv2D(channels, kernel, padding=kernel // 2), relu())

    return chain(unit(width, 1), branches(unit(4 * width, 1), unit(4 * width, 3)))


class SqueezeNet(Classifier):
    """Eight fire modules. Version "1.1" pools earlier than "1.0", and so computes less."""

    def __init__(self, version: str, classes: int = 1000, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        channels, kernel, pooled = _VERSIONS[one_of("version", version, list(_VERSIONS))]
        with self.name_scope():
            self.features = chain(nn.Conv2D(channels, kernel, 2), relu())
            for at in range(8):
                if at in pooled:
                    self.features.add(nn.MaxPool2D(3, 2, ceil_mode=True))
                self.features.add(_fire(16 * (at // 2 + 1)))
            self.features.add(nn.Dropout(0.5))
            self.output = chain(nn.Conv2D(classes, 1), relu(), nn.AvgPool2D(13), nn.Flatten())


squeezenet1_0, squeezenet1_1 = (model(f"squeezenet{version}", partial(SqueezeNet, version)) for version in _VERSIONS)
