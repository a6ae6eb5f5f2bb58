"""VGG."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from .... import initializer
from ... import nn
from .catalogue import Classifier, chain, get_model, model, relu

_DEPTHS = {11: (1, 1, 2, 2, 2), 13: (2, 2, 2, 2, 2), 16: (2, 2, 3, 3, 3), 19: (2, 2, 4, 4, 4)}
_WIDTHS = (64, 128, 256, 512, 512)


class VGG(Classifier):
    """Stages of 3x3 convolutions, `layers[i]` of them with `filters[i]` channels, and three dense layers."""

    def __init__(
        self,
        layers: Sequence[int],
        filters: Sequence[int],
        classes: int = 1000,
        batch_norm: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        spread = initializer.Xavier(rnd_type="gaussian", factor_type="out", magnitude=2)
        dense = partial(nn.Dense, weight_initializer="normal")
        with self.name_scope():
            self.features = chain()
            for depth, width in zip(layers, filters, strict=True):
                for _ in range(depth):
                    convolution = nn.Conv2D(width, 3, padding=1, weight_initializer=spread)
                    self.features.add(convolution, *([nn.BatchNorm()] if batch_norm else []), relu())
                self.features.add(nn.MaxPool2D())
            for _ in range(2):
                self.features.add(dense(4096, "relu"), nn.Dropout(0.5))
            self.output = dense(classes)


def get_vgg(num_layers: int, pretrained: bool = False, ctx: Any = None, root: Any = None, **kwargs: Any) -> VGG:
    """Return the VGG of 11, 13, 16 or 19 layers, with or without `batch_norm`."""
    name = f"vgg{num_layers}{'_bn' if kwargs.pop('batch_norm', False) else ''}"
    return get_model(name, pretrained=pretrained, ctx=ctx, root=root, **kwargs)


vgg11, vgg13, vgg16, vgg19 = (model(f"vgg{n}", partial(VGG, depths, _WIDTHS)) for n, depths in _DEPTHS.items())
vgg11_bn, vgg13_bn, vgg16_bn, vgg19_bn = (
    model(f"vgg{n}_bn", partial(VGG, depths, _WIDTHS, batch_norm=True)) for n, depths in _DEPTHS.items()
)
