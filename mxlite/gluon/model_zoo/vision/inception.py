"""Inception v3."""

from functools import partial
from typing import Any

from ... import nn
from ...contrib.nn import HybridConcurrent
from .catalogue import Classifier, branches, chain, conv, model, relu

_ROW3, _COLUMN3, _ROW7, _COLUMN7 = (1, 3), (3, 1), (1, 7), (7, 1)


def _unit(channels: int, kernel: Any = 1, stride: int = 1, same: bool = True) -> nn.HybridSequential:
    """Return a normalized convolution, padded to keep the size if it is `same` and has no stride."""
    sides = kernel if isinstance(kernel, tuple) else (kernel, kernel)
    padding = [side // 2 if same and stride == 1 else 0 for side in sides]
    return chain(conv(channels, kernel, stride, padding), nn.BatchNorm(epsilon=0.001), relu())


def _path(*units: tuple[Any, ...]) -> nn.HybridSequential:
    return chain(*(_unit(*unit) for unit in units))


def _smoothed(channels: int) -> nn.HybridSequential:
    return chain(nn.AvgPool2D(3, 1, 1), _unit(channels))


def _grid35(pooled: int) -> list[nn.Block]:
    return [_path((64,)), _path((48,), (64, 5)), _path((64,), (96, 3), (96, 3)), _smoothed(pooled)]


def _shrink35() -> list[nn.Block]:
    return [_path((384, 3, 2)), _path((64,), (96, 3), (96, 3, 2)), chain(nn.MaxPool2D(3, 2))]


def _grid17(width: int) -> list[nn.Block]:
    return [
        _path((192,)),
        _path((width,), (width, _ROW7), (192, _COLUMN7)),
        _path((width,), (width, _COLUMN7), (width, _ROW7), (width, _COLUMN7), (192, _ROW7)),
        _smoothed(192),
    ]


def _shrink17() -> list[nn.Block]:
    return [
        _path((192,), (320, 3, 2)),
        _path((192,), (192, _ROW7), (192, _COLUMN7), (192, 3, 2)),
        chain(nn.MaxPool2D(3, 2)),
    ]


def _grid8() -> list[nn.Block]:
    def forked(*start: tuple[int, ...]) -> nn.Block:
        return chain(_path(*start), branches(_path((384, _ROW3)), _path((384, _COLUMN3))))

    return [_path((320,)), forked((384,)), forked((448,), (384, 3)), _smoothed(192)]


# Each module's branches are made lazily, so that they are named within its scope.
_MODULES: dict[str, Any] = {
    **{f"A{number}": partial(_grid35, pooled) for number, pooled in enumerate((32, 64, 64), 1)},
    "B": _shrink35,
    **{f"C{number}": partial(_grid17, width) for number, width in enumerate((128, 160, 160, 192), 1)},
    "D": _shrink17,
    "E1": _grid8,
    "E2": _grid8,
}


class Inception3(Classifier):
    """Inception v3, for images of 299 by 299 pixels."""

    def __init__(self, classes: int = 1000, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        with self.name_scope():
            self.features = chain(_unit(32, 3, 2), _unit(32, 3, same=False), _unit(64, 3), nn.MaxPool2D(3, 2))
            self.features.add(_unit(80), _unit(192, 3, same=False), nn.MaxPool2D(3, 2))
            for name, paths in _MODULES.items():
                module = HybridConcurrent(axis=1, prefix=f"{name}_")
                with module.name_scope():
                    module.add(*paths())
                self.features.add(module)
            self.features.add(nn.AvgPool2D(8), nn.Dropout(0.5))
            self.output = nn.Dense(classes)


inception_v3 = model("inceptionv3", Inception3)
