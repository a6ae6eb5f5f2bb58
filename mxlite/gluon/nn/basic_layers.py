"""Dense, Dropout, Embedding and Flatten."""

from collections.abc import Sequence
from typing import Any

from ..block import HybridBlock
from .activations import activation_after


class Dense(HybridBlock):
    """Compute `activation(x @ weight.T + bias)`, over all axes after the batch or, without `flatten`, the last."""

    def __init__(
        self,
        units: int,
        activation: str | None = None,
        use_bias: bool = True,
        flatten: bool = True,
        dtype: Any = "float32",
        weight_initializer: Any = None,
        bias_initializer: Any = "zeros",
        in_units: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self._units, self._in_units, self._flatten = units, in_units, flatten
        self.weight = self._deferred("weight", (units, in_units), weight_initializer, dtype=dtype)
        self.bias = self._deferred("bias", (units,), bias_initializer, dtype=dtype) if use_bias else None
        with self.name_scope():
            self.act = activation_after(activation)

    def __repr__(self) -> str:
        units, inputs = self.weight.shape
        return f"{type(self).__name__}({inputs or None} -> {units}, {self.act or 'linear'})"

    def hybrid_forward(self, F: Any, x: Any, weight: Any, bias: Any = None) -> Any:
        y = F.FullyConnected(
            x, weight, bias, num_hidden=self._units, no_bias=bias is None, flatten=self._flatten, name="fwd"
        )
        return y if self.act is None else self.act(y)


class Dropout(HybridBlock):
    """In training, zero a share `rate` of the values and scale up the rest. One draw covers each of `axes`."""

    def __init__(self, rate: float, axes: Sequence[int] = (), **kwargs: Any) -> None:
        if not 0 <= rate <= 1:
            raise ValueError(f"The rate of Dropout must be between 0 and 1, not {rate}.")
        super().__init__(**kwargs)
        self._rate, self._axes = rate, axes

    def __repr__(self) -> str:
        return f"{type(self).__name__}(p = {self._rate}, axes={self._axes})"

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return F.Dropout(x, p=self._rate, axes=self._axes, name="fwd") if self._rate else F.identity(x)


class Embedding(HybridBlock):
    """Look up a learned vector of `output_dim` values for each index below `input_dim`. The gradient is dense."""

    def __init__(
        self,
        input_dim: int,
        output_dim: int,
        dtype: Any = "float32",
        weight_initializer: Any = None,
        sparse_grad: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self._input_dim, self._output_dim = input_dim, output_dim
        self._kwargs = {"input_dim": input_dim, "output_dim": output_dim, "dtype": dtype, "sparse_grad": sparse_grad}
        storage = "row_sparse" if sparse_grad else "default"
        self.weight = self._deferred(
            "weight", (input_dim, output_dim), weight_initializer, dtype=dtype, grad_stype=storage
        )

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._input_dim} -> {self._output_dim}, {self._kwargs['dtype']})"

    def cast(self, dtype: Any) -> None:
        super().cast(dtype)
        self._kwargs["dtype"] = dtype

    def hybrid_forward(self, F: Any, x: Any, weight: Any) -> Any:
        return F.Embedding(x, weight, name="fwd", **self._kwargs)


class Flatten(HybridBlock):
    """Fold all axes after the batch into one."""

    def __repr__(self) -> str:
        return type(self).__name__

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return F.Flatten(x)
