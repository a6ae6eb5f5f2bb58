"""Combining and ordering the elements along some axes."""

import functools
from collections.abc import Sequence

from ...base import is_float
from ...ops import Attrs
from .rules import rule
from .tensor import Tensor, constant, full, op, ops, reduce


def _axes(data: Tensor, axis: Sequence[int] | None, exclude: bool = False) -> list[int]:
    named = [at % data.ndim for at in axis or ()]
    return [at for at in range(data.ndim) if not named or (at in named) != exclude]


def _classic(kind: str, attrs: Attrs, data: Tensor) -> Tensor:
    return reduce(kind, data, _axes(data, attrs.axis, attrs.exclude), attrs.keepdims)


def _numpy_style(kind: str, attrs: Attrs, data: Tensor) -> Tensor:
    if not is_float(data.dtype) or any(getattr(attrs, name, None) is not None for name in ("dtype", "initial")):
        raise ValueError("it needs floating-point data, and neither dtype nor initial")
    return reduce(kind, data, range(data.ndim) if attrs.axis is None else attrs.axis, attrs.keepdims)


for _kind in ("Sum", "Mean", "Prod", "Max", "Min"):
    rule(_kind.lower())(functools.partial(_classic, _kind))
    rule("_npi_mean" if _kind == "Mean" else f"_np_{_kind.lower()}")(functools.partial(_numpy_style, _kind))


@rule("norm")
def norm(attrs: Attrs, data: Tensor) -> Tensor:
    if not is_float(data.dtype):
        raise ValueError(f"it needs a floating-point dtype, not {data.dtype}")
    terms = op("Abs", data) if attrs.ord == 1 else data * data
    total = reduce("Sum", terms, _axes(data, attrs.axis), attrs.keepdims)
    return (total if attrs.ord == 1 else op("Sqrt", total)).astype(
        data.dtype if attrs.out_dtype is None else attrs.out_dtype
    )


@rule("moments")
def moments(attrs: Attrs, data: Tensor) -> list[Tensor]:
    axes = _axes(data, attrs.axes)
    centered = data - reduce("Mean", data, axes)
    return [reduce("Mean", item, axes, attrs.keepdims) for item in (data, centered * centered)]


def _along(data: Tensor, axis: int | None) -> tuple[Tensor, int]:
    return (data.reshape(-1), 0) if axis is None else (data, axis % data.ndim)


@rule("_np_cumsum")
def cumsum(attrs: Attrs, data: Tensor) -> Tensor:
    data, axis = _along(data if attrs.dtype is None else data.astype(attrs.dtype), attrs.axis)
    return op("CumSum", data, constant(axis, "int64"))


def _position(kind: str, is_classic: bool, attrs: Attrs, data: Tensor) -> Tensor:
    flat, axis = _along(data, attrs.axis)
    found = op(kind, flat, axis=axis, keepdims=int(attrs.keepdims)).astype(data.dtype if is_classic else "int64")
    return found.reshape(*[1] * data.ndim) if attrs.keepdims and attrs.axis is None else found


for _kind in ("ArgMax", "ArgMin"):
    rule(_kind.lower())(functools.partial(_position, _kind, True))
    rule(f"_npi_{_kind.lower()}")(functools.partial(_position, _kind, False))


@rule("argmax_channel")
def argmax_channel(attrs: Attrs, data: Tensor) -> Tensor:
    return op("ArgMax", data, axis=1, keepdims=0).astype(data.dtype)


def ranked(data: Tensor, axis: int, count: "int | Tensor", ascending: bool = False) -> list[Tensor]:
    """Return the first values in order along an axis, and their positions. Equal ones keep their order."""
    sizes = list(data.shape)
    sizes[axis] = count
    return ops("TopK", 2, data, [count], axis=axis, largest=int(not ascending), sizes=sizes)


@rule("sort")
def sort(attrs: Attrs, data: Tensor) -> Tensor:
    data, axis = _along(data, attrs.axis)
    return ranked(data, axis, data.shape[axis], attrs.is_ascend)[0]


@rule("argsort")
def argsort(attrs: Attrs, data: Tensor) -> Tensor:
    data, axis = _along(data, attrs.axis)
    return ranked(data, axis, data.shape[axis], attrs.is_ascend)[1].astype(attrs.dtype)


@rule("topk")
def topk(attrs: Attrs, data: Tensor) -> list[Tensor]:
    source, axis = _along(data, attrs.axis)
    values, order = ranked(source, axis, attrs.k if attrs.k > 0 else source.shape[axis], attrs.is_ascend)
    if attrs.ret_typ == "mask":
        zeros, ones = full(source.shape, 0, data.dtype), full(order.shape, 1, data.dtype)
        return [op("ScatterElements", zeros, order, ones, axis=axis).reshape(*data.shape)]
    return [order.astype(attrs.dtype)] if attrs.ret_typ == "indices" else [values, order.astype(attrs.dtype)]
