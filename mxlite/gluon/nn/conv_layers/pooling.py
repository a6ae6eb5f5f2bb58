"""Pooling layers. Sizes are a number or one for each spatial axis, and `strides` defaults to the window's size."""

from typing import Any

from ...arguments import one_of
from ...block import HybridBlock
from .convolution import LAYOUTS, Sizes, per_axis


class _Pooling(HybridBlock):
    _rank: int
    _kind: str

    def __init__(
        self,
        pool_size: Sizes = 2,
        strides: Sizes | None = None,
        padding: Sizes = 0,
        layout: str | None = None,
        ceil_mode: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        rank = self._rank
        self._kwargs = {
            "kernel": per_axis("pool_size", pool_size, rank),
            "stride": per_axis("strides", pool_size if strides is None else strides, rank),
            "pad": per_axis("padding", padding, rank),
            "global_pool": False,
            "pool_type": self._kind,
            "layout": one_of("layout", layout or LAYOUTS[rank][0], LAYOUTS[rank]),
            "pooling_convention": "full" if ceil_mode else "valid",
        }

    def _alias(self) -> str:
        return "pool"

    def __repr__(self) -> str:
        given = self._kwargs
        return (
            f"{type(self).__name__}(size={given['kernel']}, stride={given['stride']}, padding={given['pad']}, "
            f"ceil_mode={given['pooling_convention'] == 'full'}, global_pool={given['global_pool']}, "
            f"pool_type={given['pool_type']}, layout={given['layout']})"
        )

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return F.Pooling(x, name="fwd", **self._kwargs)


class MaxPool1D(_Pooling):
    """Take the maximum of each window of a sequence. `ceil_mode` keeps a last window that sticks out."""

    _rank, _kind = 1, "max"


class MaxPool2D(_Pooling):
    """Take the maximum of each window of an image. `ceil_mode` keeps last windows that stick out."""

    _rank, _kind = 2, "max"


class MaxPool3D(_Pooling):
    """Take the maximum of each window of a volume. `ceil_mode` keeps last windows that stick out."""

    _rank, _kind = 3, "max"

    def __init__(
        self,
        pool_size: Sizes = 2,
        strides: Sizes | None = None,
        padding: Sizes = 0,
        ceil_mode: bool = False,
        layout: str = "NCDHW",
        **kwargs: Any,
    ) -> None:
        super().__init__(pool_size, strides, padding, layout, ceil_mode, **kwargs)


class _AvgPool(_Pooling):
    _kind = "avg"

    def __init__(
        self,
        pool_size: Sizes = 2,
        strides: Sizes | None = None,
        padding: Sizes = 0,
        ceil_mode: bool = False,
        layout: str | None = None,
        count_include_pad: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(pool_size, strides, padding, layout, ceil_mode, **kwargs)
        self._kwargs["count_include_pad"] = count_include_pad


class AvgPool1D(_AvgPool):
    """Average each window of a sequence. Padding counts as zeros, unless `count_include_pad` is False."""

    _rank = 1

    def __init__(
        self,
        pool_size: Sizes = 2,
        strides: Sizes | None = None,
        padding: Sizes = 0,
        layout: str = "NCW",
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(pool_size, strides, padding, ceil_mode, layout, count_include_pad, **kwargs)


class AvgPool2D(_AvgPool):
    """Average each window of an image. Padding counts as zeros, unless `count_include_pad` is False."""

    _rank = 2


class AvgPool3D(_AvgPool):
    """Average each window of a volume. Padding counts as zeros, unless `count_include_pad` is False."""

    _rank = 3


class _GlobalPool(_Pooling):
    def __init__(self, layout: str | None = None, **kwargs: Any) -> None:
        super().__init__(1, layout=layout, ceil_mode=True, **kwargs)
        self._kwargs["global_pool"] = True


class GlobalMaxPool1D(_GlobalPool):
    """Take the maximum of each channel of a sequence."""

    _rank, _kind = 1, "max"


class GlobalMaxPool2D(_GlobalPool):
    """Take the maximum of each channel of an image."""

    _rank, _kind = 2, "max"


class GlobalMaxPool3D(_GlobalPool):
    """Take the maximum of each channel of a volume."""

    _rank, _kind = 3, "max"


class GlobalAvgPool1D(_GlobalPool):
    """Average each channel of a sequence."""

    _rank, _kind = 1, "avg"


class GlobalAvgPool2D(_GlobalPool):
    """Average each channel of an image."""

    _rank, _kind = 2, "avg"


class GlobalAvgPool3D(_GlobalPool):
    """Average each channel of a volume."""

    _rank, _kind = 3, "avg"
