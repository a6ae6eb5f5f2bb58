"""Layers that standardize their input, and then scale it by `gamma` and shift it by `beta`.

In each, `scale=False` leaves gamma untrained and `center=False` leaves beta untrained.
"""

from typing import Any

from ...base import as_dtype, is_float
from ..block import HybridBlock
from ..parameter import Parameter, ParameterDict


class _Normalization(HybridBlock):
    _kwargs: dict[str, Any]

    def _vector(self, name: str, size: int, init: Any, trained: bool, **kwargs: Any) -> Parameter:
        return self._deferred(name, (size,), init, grad_req="write" if trained else "null", **kwargs)

    def _affine(self, size: int, scale: bool, center: bool, gamma_init: Any, beta_init: Any) -> None:
        self.gamma = self._vector("gamma", size, gamma_init, scale)
        self.beta = self._vector("beta", size, beta_init, center)

    def _shown(self) -> dict[str, Any]:
        return {**self._kwargs, "in_channels": self.gamma.shape[0]}

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{key}={value!r}' for key, value in self._shown().items())})"


class BatchNorm(_Normalization):
    """Standardize each channel along `axis`: by the batch in training, and otherwise by running averages."""

    _operator = "BatchNorm"

    def __init__(
        self,
        axis: int = 1,
        momentum: float = 0.9,
        epsilon: float = 1e-5,
        center: bool = True,
        scale: bool = True,
        use_global_stats: bool = False,
        beta_initializer: Any = "zeros",
        gamma_initializer: Any = "ones",
        running_mean_initializer: Any = "zeros",
        running_variance_initializer: Any = "ones",
        in_channels: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self._kwargs = {
            "axis": axis,
            "eps": epsilon,
            "momentum": momentum,
            "fix_gamma": not scale,
            "use_global_stats": use_global_stats,
        }
        if in_channels:
            self.in_channels = in_channels
        # These are not differentiable, so that setting grad_req on a whole network leaves them alone.
        self.gamma = self._vector("gamma", in_channels, gamma_initializer, scale, differentiable=scale)
        self.beta = self._vector("beta", in_channels, beta_initializer, center, differentiable=center)
        self.running_mean, self.running_var = (
            self._vector(name, in_channels, init, False, differentiable=False)
            for name, init in (
                ("running_mean", running_mean_initializer),
                ("running_var", running_variance_initializer),
            )
        )

    def _shown(self) -> dict[str, Any]:
        return {**self._kwargs, "in_channels": self.gamma.shape[0] or None}

    def cast(self, dtype: Any) -> None:
        """Convert the parameters, but to no less than float32: the statistics need the precision."""
        super().cast("float32" if is_float(as_dtype(dtype)) and as_dtype(dtype).itemsize < 4 else dtype)

    def hybrid_forward(self, F: Any, x: Any, gamma: Any, beta: Any, running_mean: Any, running_var: Any) -> Any:
        normalize = getattr(F if self._operator == "BatchNorm" else F.contrib, self._operator)
        return normalize(x, gamma, beta, running_mean, running_var, name="fwd", **self._kwargs)


class BatchNormReLU(BatchNorm):
    """BatchNorm, and then a ReLU."""

    _operator = "BatchNormWithReLU"


class InstanceNorm(_Normalization):
    """Standardize each channel along `axis` of each example on its own."""

    def __init__(
        self,
        axis: int = 1,
        epsilon: float = 1e-5,
        center: bool = True,
        scale: bool = False,
        beta_initializer: Any = "zeros",
        gamma_initializer: Any = "ones",
        in_channels: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self._axis, self._epsilon = axis, epsilon
        self._kwargs = {"eps": epsilon, "axis": axis, "center": center, "scale": scale}
        self._affine(in_channels, scale, center, gamma_initializer, beta_initializer)

    def hybrid_forward(self, F: Any, x: Any, gamma: Any, beta: Any) -> Any:
        def swapped(array: Any) -> Any:
            return array if self._axis == 1 else F.swapaxes(array, dim1=1, dim2=self._axis)

        return swapped(F.InstanceNorm(swapped(x), gamma, beta, eps=self._epsilon, name="fwd"))


class LayerNorm(_Normalization):
    """Standardize along `axis`."""

    def __init__(
        self,
        axis: int = -1,
        epsilon: float = 1e-5,
        center: bool = True,
        scale: bool = True,
        beta_initializer: Any = "zeros",
        gamma_initializer: Any = "ones",
        in_channels: int = 0,
        prefix: str | None = None,
        params: ParameterDict | None = None,
    ) -> None:
        super().__init__(prefix, params)
        self._axis, self._epsilon = axis, epsilon
        self._kwargs = {"eps": epsilon, "axis": axis, "center": center, "scale": scale}
        self._affine(in_channels, scale, center, gamma_initializer, beta_initializer)

    def hybrid_forward(self, F: Any, data: Any, gamma: Any, beta: Any) -> Any:
        return F.LayerNorm(data, gamma, beta, axis=self._axis, eps=self._epsilon)


class GroupNorm(_Normalization):
    """Standardize each of `num_groups` groups of channels of each example. Each group has one gamma and one beta."""

    def __init__(
        self,
        num_groups: int = 1,
        epsilon: float = 1e-5,
        center: bool = True,
        scale: bool = True,
        beta_initializer: Any = "zeros",
        gamma_initializer: Any = "ones",
        prefix: str | None = None,
        params: ParameterDict | None = None,
    ) -> None:
        super().__init__(prefix, params)
        self._num_groups, self._epsilon = num_groups, epsilon
        self._kwargs = {"eps": epsilon, "num_groups": num_groups, "center": center, "scale": scale}
        self._affine(num_groups, scale, center, gamma_initializer, beta_initializer)

    def _shown(self) -> dict[str, Any]:
        return self._kwargs

    def hybrid_forward(self, F: Any, data: Any, gamma: Any, beta: Any) -> Any:
        return F.GroupNorm(data, gamma, beta, num_groups=self._num_groups, eps=self._epsilon)
