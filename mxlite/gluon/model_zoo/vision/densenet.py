"""DenseNet."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from ... import nn
from ...contrib.nn import Identity
from .catalogue import Classifier, branches, chain, conv, model, relu, stem

_SIZES = {
    121: (64, 32, (6, 12, 24, 16)),
    161: (96, 48, (6, 12, 36, 24)),
    169: (64, 32, (6, 12, 32, 32)),
    201: (64, 32, (6, 12, 48, 32)),
}


def _preactivated(channels: int, kernel: int) -> list[nn.Block]:
    return [nn.BatchNorm(), relu(), conv(channels, kernel, padding=kernel // 2)]


class DenseNet(Classifier):
    """Stages of `block_config[i]` layers, each of which adds `growth_rate` channels to all that came before."""

    def __init__(
        self,
        num_init_features: int,
        growth_rate: int,
        block_config: Sequence[int],
        bn_size: int = 4,
        dropout: float = 0,
        classes: int = 1000,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        with self.name_scope():
            self.features, width = chain(*stem(num_init_features)), num_init_features
            for number, depth in enumerate(block_config, 1):
                stage = nn.HybridSequential(prefix=f"stage{number}_")
                with stage.name_scope():
                    for _ in range(depth):
                        grown = chain(*_preactivated(bn_size * growth_rate, 1), *_preactivated(growth_rate, 3))
                        if dropout:
                            grown.add(nn.Dropout(dropout))
                        stage.add(branches(Identity(), grown))
                self.features.add(stage)
                if number < len(block_config):
                    width = (width + depth * growth_rate) // 2
                    self.features.add(chain(*_preactivated(width, 1), nn.AvgPool2D()))
            self.features.add(nn.BatchNorm(), relu(), nn.AvgPool2D(7), nn.Flatten())
            self.output = nn.Dense(classes)


densenet121, densenet161, densenet169, densenet201 = (
    model(f"densenet{depth}", partial(DenseNet, *sizes)) for depth, sizes in _SIZES.items()
)
