"""Initializers that draw nothing."""

from typing import Any

import numpy as np

from ..ndarray import NDArray
from .base import Initializer, alias, fill, register


@register
@alias("zeros")
class Zero(Initializer):
    """Weights of 0."""

    def __init__(self) -> None:
        super().__init__()

    _init_weight = Initializer._init_zero


@register
@alias("ones")
class One(Initializer):
    """Weights of 1."""

    def __init__(self) -> None:
        super().__init__()

    _init_weight = Initializer._init_one


@register
class Constant(Initializer):
    """Weights of `value`: a number, or an array that broadcasts to them."""

    def __init__(self, value: Any) -> None:
        super().__init__(value=value)
        self.value = value

    def _init_weight(self, name: str, arr: NDArray) -> None:
        value = np.asarray(self.value.asnumpy() if isinstance(self.value, NDArray) else self.value)
        try:
            # Leading dimensions of 1 are spare, as they are in any assignment.
            spare = max(0, value.ndim - len(arr.shape))
            values = np.broadcast_to(value.reshape(value.shape[spare:]), arr.shape)
        except ValueError:
            raise ValueError(f"{name} has shape {arr.shape}, but its Constant has shape {value.shape}.") from None
        fill(arr, values)


@register
class Bilinear(Initializer):
    """The kernel with which a deconvolution upsamples bilinearly."""

    def __init__(self) -> None:
        super().__init__()

    _init_weight = Initializer._init_bilinear


@register
class LSTMBias(Initializer):
    """An LSTM's bias: `forget_bias` for the second of its four gates, and 0 for the others."""

    def __init__(self, forget_bias: float = 1.0) -> None:
        super().__init__(forget_bias=forget_bias)
        self.forget_bias = forget_bias

    def _init_weight(self, name: str, arr: NDArray) -> None:
        values, hidden = np.zeros(arr.shape), arr.shape[0] // 4
        values[hidden : 2 * hidden] = self.forget_bias
        fill(arr, values)
