"""Operators that read or write at positions given by another array. Indices of any dtype are truncated."""

import math
from collections.abc import Sequence
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from .core.attributes import Attrs, DType, Floats, Shape
from .core.operation import merge_shapes
from .core.registry import DTypes, Shapes, operator
from .core.rules import keeps_shape, normalize_axis, same_shape


def _checked(positions: Array, size: int) -> Array:
    """Return positions that make the program fail, when it runs, if one is outside an axis."""

    def check(values: np.ndarray) -> np.ndarray:
        values = np.asarray(values)
        outside = values[(values < 0) | (values >= size)]
        if outside.size:
            raise IndexError(f"take: the index {outside[0]} is out of range for an axis of size {size}.")
        return np.zeros((), "int32")

    bounded = jnp.clip(positions, -(2**31), 2**31 - 1).astype("int32")
    return positions + jax.pure_callback(check, jax.ShapeDtypeStruct((), "int32"), bounded, vmap_method="sequential")


def _positions(indices: Array, size: int, mode: str = "clip") -> Array:
    positions = lax.stop_gradient(indices).astype("int64")
    if mode == "raise":
        return _checked(positions, size)
    return positions % size if mode == "wrap" else jnp.clip(positions, 0, size - 1)


@operator("take", loose=("indices",))
def take(a: Array, indices: Array, *, axis: int = 0, mode: Literal["clip", "wrap", "raise"] = "clip") -> Array:
    """Take the slices of `axis` at `indices`. `mode` says what an index outside the axis does."""
    axis = normalize_axis(axis, a.ndim)
    return jnp.take(a, _positions(indices, a.shape[axis], mode), axis, mode="clip")


def _table_shape(attrs: Attrs, inputs: Shapes, outputs: Shapes) -> tuple[Shapes, Shapes]:
    data = inputs[0] if outputs[0] is None else merge_shapes(inputs[0], outputs[0][:-1])
    return [data, inputs[1] or (attrs.input_dim, attrs.output_dim)], outputs


def _table_dtype(attrs: Attrs, inputs: DTypes, outputs: DTypes) -> tuple[DTypes, DTypes]:
    dtype = next(dtype for dtype in (inputs[1], outputs[0], attrs.dtype) if dtype is not None)
    return [inputs[0], dtype], [dtype]


_LOOKUP = {
    "loose": ("data",),
    "weights": lambda attrs, shape: {"weight": (attrs.input_dim, attrs.output_dim)},
    "shapes": _table_shape,
    "dtypes": _table_dtype,
}


@operator("Embedding", **_LOOKUP)
@operator("_contrib_SparseEmbedding", hints=("deterministic",), **_LOOKUP)
def embedding(
    data: Array, weight: Array, *, input_dim: int, output_dim: int, dtype: DType = "float32", sparse_grad: bool = False
) -> Array:
    """Look up the row of `weight` for each index in `data`, clipped to the table.

    `dtype` is that of a weight which has none yet. With `sparse_grad` its gradient is row_sparse, and
    cannot be used if an index was outside the table.
    """
    return take(weight, data)


@operator("pick", "choose_element_0index", loose=("index",))
def pick(
    data: Array, index: Array, *, axis: int = -1, keepdims: bool = False, mode: Literal["clip", "wrap"] = "clip"
) -> Array:
    """Take one element along `axis` for each position on the other axes, such as the score of each row's label."""
    axis = normalize_axis(axis, data.ndim)
    others = data.shape[:axis] + data.shape[axis + 1 :]
    if [size for size in index.shape if size != 1] != [size for size in others if size != 1]:
        raise ValueError(f"index must have the shape of data without axis {axis}, {others or (1,)}")
    positions = jnp.expand_dims(_positions(index, data.shape[axis], mode).reshape(others), axis)
    picked = jnp.take_along_axis(data, positions, axis, mode="clip")
    return picked if keepdims else picked.reshape(others)


@operator("batch_take", loose=("indices",))
def batch_take(a: Array, indices: Array) -> Array:
    """Take one element from each row: `a[i, indices[i]]`."""
    if a.ndim < 2 or indices.size != math.prod(a.shape[:-1]):
        raise ValueError("it needs one index for each row of a")
    return pick(a, indices.reshape(a.shape[:-1])).reshape(indices.shape)


def _row_marks(indices: Array, matrix: Array) -> Array:
    """Return a mask of the matrix's shape that is true at one index in each row."""
    if matrix.ndim != 2 or indices.shape != matrix.shape[:1]:
        raise ValueError("it needs a matrix, and a vector with an index for each of its rows")
    return one_hot(indices, depth=matrix.shape[1], dtype=bool)


@operator("fill_element_0index", loose=("rhs",), shapes=keeps_shape)
def fill_element(lhs: Array, mhs: Array, rhs: Array) -> Array:
    """Return the matrix `lhs` with `lhs[i, rhs[i]]` replaced by `mhs[i]` in each row."""
    merge_shapes(mhs.shape, rhs.shape)
    return jnp.where(_row_marks(rhs, lhs), mhs[:, None], lhs)


@operator("one_hot", loose=("indices",), differentiable=False)
def one_hot(
    indices: Array, *, depth: int, on_value: float = 1.0, off_value: float = 0.0, dtype: DType = "float32"
) -> Array:
    """Add an axis of size `depth` that holds `on_value` at each index and `off_value` elsewhere."""
    if depth < 0:
        raise ValueError(f"depth must not be negative, but it is {depth}")
    marks = indices.astype("int64")[..., None] == jnp.arange(depth)
    return jnp.where(marks, np.array(on_value).astype(dtype), np.array(off_value).astype(dtype))


@operator("_onehot_encode", loose=("lhs",), differentiable=False)
def onehot_encode(lhs: Array, rhs: Array) -> Array:
    """Make a matrix like `rhs` with a 1 at the index `lhs[i]` of each row, and 0 elsewhere."""
    return _row_marks(lhs, rhs).astype(rhs.dtype)


def _coordinates(indices: Array, shape: Shape) -> tuple[Array, ...]:
    if indices.shape[0] > len(shape):
        raise ValueError(f"indices has {indices.shape[0]} rows, one for each axis, but {shape} has only {len(shape)}")
    positions = lax.stop_gradient(indices).astype("int64")
    return tuple(positions[:, None] if indices.ndim == 1 else positions)


def _check_inside(indices: Any, shape: Shape) -> None:
    for axis, (row, size) in enumerate(zip(indices.asnumpy().astype("int64"), shape)):
        outside = row[(row < -size) | (row >= size)]
        if outside.size:
            raise IndexError(f"the index {outside.flat[0]} is out of bounds for axis {axis}, which has size {size}")


def _verify_scatter(inputs: Sequence[Any], outputs: Sequence[Any]) -> None:
    _check_inside(inputs[-1], outputs[0].shape)


@operator("gather_nd", loose=("indices",), verify=lambda inputs, outputs: _check_inside(inputs[1], inputs[0].shape))
def gather_nd(data: Array, indices: Array) -> Array:
    """Take `data[indices[0], indices[1], ...]`. A position outside `data` raises, or in a graph gives NaN."""
    return data.at[_coordinates(indices, data.shape)].get(mode="fill")


def _scattered(target: Array, values: Array, indices: Array) -> Array:
    coordinates = _coordinates(indices, target.shape)
    wanted = coordinates[0].shape + target.shape[len(coordinates) :]
    if values.shape != wanted:
        raise ValueError(f"these indices into {target.shape} need values of shape {wanted}")
    return target.at[coordinates].set(values, mode="drop")


@operator("scatter_nd", loose=("indices",), verify=_verify_scatter)
def scatter_nd(data: Array, indices: Array, *, shape: Shape) -> Array:
    """Make zeros of `shape` with `data` at `[indices[0], indices[1], ...]`."""
    return _scattered(jnp.zeros(shape, data.dtype), data, indices)


@operator("_scatter_set_nd", loose=("indices",), shapes=keeps_shape, replaces_part=True, verify=_verify_scatter)
def scatter_set_nd(lhs: Array, rhs: Array, indices: Array, *, shape: Shape) -> Array:
    """Return `lhs`, which has `shape`, with `rhs` at `[indices[0], indices[1], ...]`."""
    merge_shapes(lhs.shape, shape)
    return _scattered(lhs, rhs, indices)


def _where_shapes(attrs: Attrs, inputs: Shapes, outputs: Shapes) -> tuple[Shapes, Shapes]:
    condition = inputs[0]
    if condition is None or len(condition) > 1:
        return same_shape(attrs, inputs, outputs)
    choices, outputs = same_shape(attrs, inputs[1:], outputs)
    return [condition, *choices], outputs


@operator("where", loose=("condition",), shapes=_where_shapes)
def where(condition: Array, x: Array, y: Array) -> Array:
    """Take `x` where `condition` is not 0, and `y` elsewhere. A vector as the condition chooses whole rows."""
    if x.shape != y.shape or condition.shape not in (x.shape, x.shape[:1]):
        raise ValueError("x and y need one shape, and condition that shape or one element for each row")
    return jnp.where(jnp.expand_dims(condition != 0, range(condition.ndim, x.ndim)), x, y)


def _strides(shape: Shape) -> Array:
    if not shape or any(size < 1 for size in shape[1:]):
        raise ValueError(f"shape must hold positive sizes, of which the first may be -1, but it is {shape}")
    return jnp.array([math.prod(shape[axis + 1 :]) for axis in range(len(shape))], "int64")


@operator("_ravel_multi_index", "ravel_multi_index", differentiable=False)
def ravel_multi_index(data: Array, *, shape: Shape) -> Array:
    """Turn columns of coordinates in `shape` into positions in the flattened array."""
    if data.ndim != 2 or data.shape[0] != len(shape):
        raise ValueError(f"data must be a matrix with one row for each axis of {shape}")
    return jnp.sum(data.astype("int64") * _strides(shape)[:, None], 0).astype(data.dtype)


@operator("_unravel_index", "unravel_index", differentiable=False)
def unravel_index(data: Array, *, shape: Shape) -> Array:
    """Turn positions in a flattened array of `shape` into coordinates, along a new first axis."""
    first, *rest = (data.astype("int64") // stride for stride in _strides(shape))
    return jnp.stack([first, *(row % size for row, size in zip(rest, shape[1:]))]).astype(data.dtype)


def _histogram_dtypes(attrs: Attrs, inputs: DTypes, outputs: DTypes) -> tuple[DTypes, DTypes]:
    return inputs, [np.dtype("int64"), inputs[0]]


@operator(
    "_histogram",
    inputs=lambda attrs: ("data", "bins") if attrs.bin_cnt is None else ("data",),
    outputs=2,
    dtypes=_histogram_dtypes,
    differentiable=False,
)
def histogram(
    data: Array, bins: Array | None = None, *, bin_cnt: int | None = None, range: Floats | None = None
) -> tuple[Array, Array]:
    """Count the elements between the edges `bins`, or in `bin_cnt` equal parts of `range`. Return counts and edges."""
    if bins is not None:
        if bins.ndim != 1 or bins.size < 2:
            raise ValueError("bins must be a vector of at least two edges")
        edges = lax.stop_gradient(bins)
    elif bin_cnt is None or bin_cnt < 1 or range is None or len(range) != 2 or range[0] > range[1]:
        raise ValueError(f"it needs a positive bin_cnt and a range (low, high), but got {bin_cnt} and {range}")
    else:
        margin = 0.5 * (range[0] == range[1])
        edges = jnp.asarray(np.linspace(range[0] - margin, range[1] + margin, bin_cnt + 1).astype(data.dtype))
    values = lax.stop_gradient(data).ravel()
    slots = jnp.where(values == edges[-1], edges.size - 1, jnp.searchsorted(edges, values, side="right"))
    return jnp.bincount(slots, length=edges.size + 1)[1:-1].astype("int64"), edges
