"""Operators that copy an array, change its dtype or describe it, and the dtype conversions that others share."""

from collections.abc import Callable
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..base import is_float
from .core.attributes import Attrs, DType
from .core.operation import merge_shapes
from .core.registry import DTypes, Shapes, operator
from .core.rules import gives, same_shape


def convert(data: Array, dtype: Any) -> Array:
    """Change the dtype. Floats too large for a narrow integer wrap around as in MXNet, where XLA would saturate."""
    if is_float(data.dtype) and np.dtype(dtype).kind in "iu" and np.dtype(dtype).itemsize < 4:
        data = data.astype("int32")
    return data.astype(dtype)


def in_float(function: Callable[..., Array], *arrays: Array) -> Array:
    """Apply a real function to arrays of one dtype, with at least float32's precision, and give back that dtype."""
    dtype = arrays[0].dtype
    if is_float(dtype):
        return function(*(array.astype(jnp.promote_types(dtype, "float32")) for array in arrays)).astype(dtype)
    result = function(*(array.astype("float64") for array in arrays))
    # Rounding to float32 first keeps an error in the last place from truncating log10(1000) to 2.
    return convert(jnp.where(jnp.abs(result) < 2**24, result.astype("float32"), result), dtype)


@operator("_copy", "identity", shapes=same_shape, elementwise=True, keeps_values=True)
@operator("_copyto", shapes=same_shape, elementwise=True, keeps_values=True)
@operator("_CrossDeviceCopy", shapes=same_shape, elementwise=True, keeps_values=True)
def identity(data: Array) -> Array:
    """Return a copy of `data`."""
    return data


@operator("_identity_with_attr_like_rhs", shapes=same_shape)
def identity_like(lhs: Array, rhs: Array) -> Array:
    """Return a copy of `lhs`, whose shape and dtype a graph may infer from `rhs`."""
    merge_shapes(lhs.shape, rhs.shape)
    return lhs


@operator(
    "BlockGrad",
    "stop_gradient",
    shapes=same_shape,
    loss=True,
    differentiable=False,
    elementwise=True,
    keeps_values=True,
)
def block_grad(data: Array) -> Array:
    """Pass the values forward and no gradient back."""
    return lax.stop_gradient(data)


@operator("cast_storage", shapes=same_shape)
def cast_storage(data: Array, *, stype: Literal["default", "csr", "row_sparse"]) -> Array:
    """Return a copy of `data` with another kind of storage."""
    return data


@operator("_sparse_retain", loose=("indices",))
def sparse_retain(data: Array, indices: Array) -> Array:
    """Keep the rows `indices`, and make the others zero."""
    kept = jnp.zeros(len(data), bool).at[indices.astype("int64")].set(True, mode="drop")
    return jnp.where(kept.reshape(-1, *[1] * (data.ndim - 1)), data, 0)


@operator("Cast", "cast", shapes=same_shape, elementwise=True)
def cast(data: Array, *, dtype: DType) -> Array:
    """Convert to `dtype`. Fractions are dropped for integer types."""
    return convert(data, dtype)


@operator("_cast_back", loose=("source",), shapes=same_shape)
def cast_back(data: Array, source: Array, *, dtype: DType) -> Array:
    """Convert `data`, which was cast from `source`. The gradient goes to `source`, through both conversions.

    This is what two casts in a row do in MXNet, where integers have gradients too.
    """
    if is_float(data.dtype) or not (is_float(source.dtype) and is_float(dtype)):
        return convert(data, dtype)
    through = jax.custom_vjp(lambda data, source: convert(data, dtype))
    via, wanted = data.dtype, source.dtype
    through.defvjp(
        lambda data, source: (convert(data, dtype), None), lambda _, head: (None, convert(head, via).astype(wanted))
    )
    return through(data, source)


def _is_mixed(dtype: np.dtype) -> bool:
    """Whether a dtype takes part in mixed precision."""
    return is_float(dtype) and dtype.itemsize <= 4


def _amp_cast_dtypes(attrs: Attrs, inputs: DTypes, outputs: DTypes) -> tuple[DTypes, DTypes]:
    return inputs, outputs if inputs[0] is None else [attrs.dtype if _is_mixed(inputs[0]) else inputs[0]]


@operator("amp_cast", shapes=same_shape, dtypes=_amp_cast_dtypes)
def amp_cast(data: Array, *, dtype: DType) -> Array:
    """Convert float32 and 16-bit floats to `dtype`, and leave other types as they are."""
    return convert(data, dtype) if _is_mixed(data.dtype) else data


def _multicast_targets(dtypes: list[np.dtype], narrow: bool) -> list[np.dtype]:
    floats = sorted(filter(_is_mixed, dtypes), key=lambda dtype: dtype.itemsize)
    return [floats[0 if narrow else -1] if _is_mixed(dtype) else dtype for dtype in dtypes]


def _multicast_dtypes(attrs: Attrs, inputs: DTypes, outputs: DTypes) -> tuple[DTypes, DTypes]:
    known = [dtype for dtype in inputs if dtype is not None]
    return inputs, _multicast_targets(known, attrs.cast_narrow) if len(known) == len(inputs) else outputs


def _pairwise_shapes(attrs: Attrs, inputs: Shapes, outputs: Shapes) -> tuple[Shapes, Shapes]:
    shapes = list(map(merge_shapes, inputs, outputs))
    return shapes, shapes


@operator(
    "amp_multicast",
    inputs=lambda attrs: [f"data_{i}" for i in range(attrs.num_outputs)],
    outputs=lambda attrs: attrs.num_outputs,
    shapes=_pairwise_shapes,
    dtypes=_multicast_dtypes,
    numpy=True,
)
def amp_multicast(*data: Array, num_outputs: int, cast_narrow: bool = False) -> list[Array]:
    """Convert the float32 and 16-bit float inputs to the widest of their types, or if `cast_narrow` the narrowest."""
    return list(map(convert, data, _multicast_targets([array.dtype for array in data], cast_narrow)))


@operator("shape_array", dtypes=gives("int64"), differentiable=False)
def shape_array(data: Array) -> Array:
    """Return the shape of `data` as an int64 vector."""
    return jnp.array(data.shape, "int64")


@operator("size_array", dtypes=gives("int64"), differentiable=False)
def size_array(data: Array) -> Array:
    """Return the number of elements of `data` as an int64 vector of one."""
    return jnp.array([data.size], "int64")
