"""Parallel containers, pixel shuffling, and other less common layers."""

from typing import Any

from ... import ndarray
from ...context import num_gpus
from ..block import HybridBlock
from ..nn import BatchNorm, Embedding, HybridSequential, Sequential
from ..nn.conv_layers.convolution import Sizes, per_axis
from ..parameter import ParameterDict


class Concurrent(Sequential):
    """Give one input to every child, and join their outputs along `axis`."""

    def __init__(self, axis: int = -1, prefix: str | None = None, params: ParameterDict | None = None) -> None:
        super().__init__(prefix, params)
        self.axis = axis

    def forward(self, x: Any, *args: Any) -> Any:
        return ndarray.concat(*[block(x, *args) for block in self], dim=self.axis)


class HybridConcurrent(HybridSequential):
    """Concurrent, for HybridBlocks."""

    def __init__(self, axis: int = -1, prefix: str | None = None, params: ParameterDict | None = None) -> None:
        super().__init__(prefix, params)
        self.axis = axis

    def hybrid_forward(self, F: Any, x: Any, *args: Any) -> Any:
        return F.concat(*[block(x, *args) for block in self], dim=self.axis)


class Identity(HybridBlock):
    """Return the input, as the shortcut among concurrent branches."""

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return x


class SparseEmbedding(Embedding):
    """An Embedding whose weight and gradient are row_sparse."""

    def __init__(
        self,
        input_dim: int,
        output_dim: int,
        dtype: Any = "float32",
        weight_initializer: Any = None,
        sparse_grad: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(input_dim, output_dim, dtype, weight_initializer, sparse_grad, **kwargs)
        self.weight._stype = "row_sparse"


class SyncBatchNorm(BatchNorm):
    """BatchNorm over the batches of `num_devices` contexts together, by default as many as there are GPUs."""

    _operator = "SyncBatchNorm"

    def __init__(self, in_channels: int = 0, num_devices: int | None = None, *args: Any, **kwargs: Any) -> None:
        kwargs["in_channels"] = in_channels
        super().__init__(1, *args, **kwargs)
        del self._kwargs["axis"]
        self._kwargs |= {"ndev": num_devices or max(num_gpus(), 1), "key": self.prefix}


class _PixelShuffle(HybridBlock):
    """Trade channels for size: each spatial axis grows by its `factor`, and the channels shrink by their product."""

    _rank: int

    def __init__(self, factor: Sizes) -> None:
        super().__init__()
        self._factors = per_axis("factor", factor, self._rank)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._factors if self._rank > 1 else self._factors[0]})"

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        # From the last axis back: split its factor off the channels, move that behind the axis, and merge the two.
        for axis, factor in reversed(list(enumerate(self._factors, 2))):
            x = F.Reshape(x, shape=(0, -4, -1, factor, -2))
            order = [0, 1, *range(3, self._rank + 3)]
            order.insert(axis + 1, 2)
            x = F.Reshape(F.transpose(x, axes=tuple(order)), shape=(*[0] * axis, -3, -2))
        return x


class PixelShuffle1D(_PixelShuffle):
    """Turn (N, C * f, W) into (N, C, W * f)."""

    _rank = 1


class PixelShuffle2D(_PixelShuffle):
    """Turn (N, C * f1 * f2, H, W) into (N, C, H * f1, W * f2)."""

    _rank = 2


class PixelShuffle3D(_PixelShuffle):
    """Turn (N, C * f1 * f2 * f3, D, H, W) into (N, C, D * f1, H * f2, W * f3)."""

    _rank = 3
