"""The operators that arrays and symbols also offer as methods: `x.sum(axis=1)` is `sum(x, axis=1)`."""

from collections.abc import Callable
from typing import Any


def _method(name: str) -> Callable[..., Any]:
    def method(self: "OperatorMethods", *args: Any, **kwargs: Any) -> Any:
        return self._operator(name)(self, *args, **kwargs)

    method.__name__ = name
    method.__doc__ = f"Apply the operator `{name}` with this as its first input."
    return method


def _methods(names: str) -> list[Callable[..., Any]]:
    return [_method(name) for name in names.split()]


class OperatorMethods:
    """A base of NDArray and Symbol."""

    __slots__ = ()

    def _operator(self, name: str) -> Callable[..., Any]:
        """Return the function of this name in the namespace that the object belongs to."""
        raise NotImplementedError

    abs, sign, round, rint, fix, floor, ceil, trunc = _methods("abs sign round rint fix floor ceil trunc")
    sin, cos, tan, arcsin, arccos, arctan = _methods("sin cos tan arcsin arccos arctan")
    sinh, cosh, tanh, arcsinh, arccosh, arctanh = _methods("sinh cosh tanh arcsinh arccosh arctanh")
    exp, expm1, log, log10, log2, log1p = _methods("exp expm1 log log10 log2 log1p")
    sqrt, rsqrt, cbrt, rcbrt, square, reciprocal = _methods("sqrt rsqrt cbrt rcbrt square reciprocal")
    degrees, radians, clip, relu, sigmoid = _methods("degrees radians clip relu sigmoid")
    softmax, log_softmax, softmin = _methods("softmax log_softmax softmin")
    sum, nansum, prod, nanprod, mean, max, min, norm = _methods("sum nansum prod nanprod mean max min norm")
    sort, topk, argsort, argmax, argmin, argmax_channel = _methods("sort topk argsort argmax argmin argmax_channel")
    take, pick, one_hot, diag, split, split_v2 = _methods("take pick one_hot diag split split_v2")
    slice, slice_axis, slice_like = _methods("slice slice_axis slice_like")
    reshape_like, zeros_like, ones_like = _methods("reshape_like zeros_like ones_like")
    broadcast_axes, broadcast_like, repeat, tile, pad = _methods("broadcast_axes broadcast_like repeat tile pad")
    transpose, swapaxes, flip = _methods("transpose swapaxes flip")
    depth_to_space, space_to_depth = _methods("depth_to_space space_to_depth")
    shape_array, size_array = _methods("shape_array size_array")
