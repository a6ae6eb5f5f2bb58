"""Operators that put elements in order. Equal elements keep the order that they had."""

from typing import Literal

import jax.numpy as jnp
from jax import Array, lax

from ..base import is_float
from .core.attributes import Attrs, DType
from .core.registry import DTypes, operator
from .core.rules import normalize_axis


def _ranked(data: Array, axis: int | None, ascending: bool, count: int = 0) -> tuple[Array, int, Array]:
    """Return the array, flattened if `axis` is None, its axis, and the positions of the first `count` (0: all)."""
    data, axis = (data.ravel(), 0) if axis is None else (data, normalize_axis(axis, data.ndim))
    keys = lax.stop_gradient(data)
    if count > data.shape[axis]:
        raise ValueError(f"k is {count}, but there are only {data.shape[axis]} elements to choose from")
    if count <= 0:
        return data, axis, jnp.argsort(keys, axis, descending=not ascending)
    if ascending:
        keys = -keys if is_float(keys.dtype) else ~keys
    return data, axis, jnp.moveaxis(lax.top_k(jnp.moveaxis(keys, axis, -1), count)[1], -1, axis)


@operator("sort", hidden_outputs=1)
def sort(data: Array, *, axis: int | None = -1, is_ascend: bool = True) -> Array:
    """Sort along `axis`, or the flattened array if that is None."""
    data, axis, order = _ranked(data, axis, is_ascend)
    return jnp.take_along_axis(data, order, axis)


@operator("argsort", differentiable=False)
def argsort(data: Array, *, axis: int | None = -1, is_ascend: bool = True, dtype: DType = "float32") -> Array:
    """Return the positions that would sort along `axis`, or the flattened array if that is None."""
    return _ranked(data, axis, is_ascend)[2].astype(dtype)


def _topk_dtypes(attrs: Attrs, inputs: DTypes, outputs: DTypes) -> tuple[DTypes, DTypes]:
    if attrs.ret_typ == "indices":
        return inputs, [attrs.dtype]
    dtype = outputs[0] if inputs[0] is None else inputs[0]
    return [dtype], [dtype, attrs.dtype][: len(outputs)]


@operator(
    "topk",
    outputs=lambda attrs: {"both": ("output0", "output1"), "value": ("output0",)}.get(attrs.ret_typ, ("output",)),
    hidden_outputs=lambda attrs: int(attrs.ret_typ == "value"),
    dtypes=_topk_dtypes,
    flat=lambda attrs: {"value": (), "both": (1,)}.get(attrs.ret_typ, (0,)),
)
def topk(
    data: Array,
    *,
    axis: int | None = -1,
    k: int = 1,
    ret_typ: Literal["indices", "value", "both", "mask"] = "indices",
    is_ascend: bool = False,
    dtype: DType = "float32",
) -> Array | tuple[Array, Array]:
    """Find the `k` largest elements along `axis`, or the smallest if `is_ascend`. A `k` below 1 means all.

    `ret_typ` asks for their positions, their values, both (values first), or a mask with ones in their places.
    """
    source, axis, order = _ranked(data, axis, is_ascend, k)
    if ret_typ == "indices":
        return order.astype(dtype)
    if ret_typ == "mask":
        return jnp.put_along_axis(jnp.zeros_like(source), order, 1, axis, inplace=False).reshape(data.shape)
    values = jnp.take_along_axis(source, order, axis)
    return values if ret_typ == "value" else (values, order.astype(dtype))
