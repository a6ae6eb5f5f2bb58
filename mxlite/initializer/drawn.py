"""Random initializers. They follow `mx.random.seed`, and draw on the host, where nothing needs compiling."""

import math

import numpy as np

from .. import engine
from ..base import Shape, suggest
from ..ndarray import NDArray
from .base import Initializer, fill, register


def _draw(distribution: str, scale: float, shape: Shape, dtype: type = np.float64) -> np.ndarray:
    """Draw uniformly from (-scale, scale), or else from a normal distribution whose deviation is `scale`."""
    generator = engine.random.host_generator()
    precision = np.float64 if dtype == np.float64 else np.float32
    if distribution == "uniform":
        return np.asarray((generator.random(shape, precision) * 2 - 1) * float(scale))
    return np.asarray(generator.standard_normal(shape, precision) * float(scale))


def _choice(argument: str, value: str, choices: tuple[str, ...]) -> str:
    if value not in choices:
        raise ValueError(f"{argument} must be one of {choices}, not {value!r}.{suggest(value, choices)}")
    return value


@register
class Uniform(Initializer):
    """Weights drawn uniformly from (-scale, scale)."""

    def __init__(self, scale: float = 0.07) -> None:
        super().__init__(scale=scale)
        self.scale = scale

    def _init_weight(self, name: str, arr: NDArray) -> None:
        fill(arr, _draw("uniform", self.scale, arr.shape, arr.dtype))


@register
class Normal(Initializer):
    """Weights drawn from a normal distribution with mean 0 and deviation `sigma`."""

    def __init__(self, sigma: float = 0.01) -> None:
        super().__init__(sigma=sigma)
        self.sigma = sigma

    def _init_weight(self, name: str, arr: NDArray) -> None:
        fill(arr, _draw("normal", self.sigma, arr.shape, arr.dtype))


@register
class Orthogonal(Initializer):
    """Weights whose rows or columns, whichever are fewer, are orthogonal and of length `scale`."""

    def __init__(self, scale: float = 1.414, rand_type: str = "uniform") -> None:
        super().__init__(scale=scale, rand_type=rand_type)
        self.scale = scale
        self.rand_type = _choice("rand_type", rand_type, ("uniform", "normal"))

    def _init_weight(self, name: str, arr: NDArray) -> None:
        matrix = _draw(self.rand_type, 1, (arr.shape[0], math.prod(arr.shape[1:])))
        left, _, right = np.linalg.svd(matrix, full_matrices=False)
        fill(arr, self.scale * (left if left.shape == matrix.shape else right).reshape(arr.shape))


@register
class Xavier(Initializer):
    """Weights of scale `sqrt(magnitude / fan)`: the bound if "uniform", the deviation if "gaussian".

    `factor_type` chooses the fan: the inputs of a unit ("in"), its outputs ("out"), or their mean ("avg").
    """

    def __init__(self, rnd_type: str = "uniform", factor_type: str = "avg", magnitude: float = 3) -> None:
        super().__init__(rnd_type=rnd_type, factor_type=factor_type, magnitude=magnitude)
        self.rnd_type = _choice("rnd_type", rnd_type, ("uniform", "gaussian"))
        self.factor_type = _choice("factor_type", factor_type, ("avg", "in", "out"))
        self.magnitude = float(magnitude)

    def _init_weight(self, name: str, arr: NDArray) -> None:
        if len(arr.shape) < 2:
            raise ValueError(
                f"{type(self).__name__} needs a weight of two or more dimensions, but {name} has shape {arr.shape}. "
                "Give it an initializer of its own, such as Uniform."
            )
        outputs, inputs, *window = arr.shape
        fan = {"in": inputs, "out": outputs, "avg": (inputs + outputs) / 2}[self.factor_type] * math.prod(window)
        fill(arr, _draw(self.rnd_type, math.sqrt(self.magnitude / (fan or 1)), arr.shape, arr.dtype))


@register
class MSRAPrelu(Xavier):
    """He's initialization, for layers followed by a rectifier whose negative side has this `slope`."""

    def __init__(self, factor_type: str = "avg", slope: float = 0.25) -> None:
        super().__init__("gaussian", factor_type, 2 / (1 + slope**2))
        self._kwargs = {"factor_type": factor_type, "slope": slope}
