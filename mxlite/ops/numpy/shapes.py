"""NumPy's ways to rearrange, join, split and extend arrays."""

import functools
from collections.abc import Callable
from typing import Any, Literal

import jax.numpy as jnp
import numpy as np
from jax import Array

from .. import joining, reshaping
from ..core.attributes import Attrs, Axes, Shape
from ..core.rules import normalize_axis, same_shape
from ..reduction import distinct_axes
from .registration import common, np_operator

_INFER, _KEEP, _DROP, _KEEP_REST, _MERGE, _SPLIT = -1, -2, -3, -4, -5, -6


@np_operator("_np_reshape")
def reshape(a: Array, *, newshape: Shape, order: Literal["C", "F"] = "C") -> Array:
    """Give the elements another shape, in which -1 takes the size that is left."""
    try:
        if any(size < _INFER for size in newshape):
            raise ValueError("only -1 has a special meaning here; npx.reshape knows further codes")
        return a.reshape(reshaping.with_inferred(list(newshape), a.size), order=order)
    except ValueError as error:
        raise ValueError(f"the shape {a.shape} cannot be reshaped to {newshape}: {error}") from None


def _decoded(source: list[int], codes: list[int]) -> list[int]:
    """Apply every code of `npx.reshape` but -1."""
    sizes: list[int] = []
    while codes:
        code = codes.pop(0)
        count = {_KEEP_REST: len(source), _MERGE: 2}.get(code, 1)
        taken, source = source[:count], source[count:]
        if code >= _INFER:
            sizes.append(code)
        elif code < _SPLIT or len(taken) < count or (code == _DROP and taken != [1]):
            raise ValueError(f"the code {code} does not apply to the next sizes, {taken}")
        elif code == _SPLIT:
            sizes += reshaping.with_inferred(codes[:2], taken[0])
            del codes[:2]
        elif code != _DROP:
            sizes += [taken[0] * taken[1]] if code == _MERGE else taken
    return sizes


@np_operator("_npx_reshape", "_npi_reshape")
def reshape_by_codes(a: Array, *, newshape: Shape, reverse: bool = False, order: Literal["C"] = "C") -> Array:
    """Give the elements another shape.

    In `newshape`, -1 takes the size that is left, -2 keeps an axis, -3 drops one of size 1, -4 keeps all remaining
    axes, -5 merges two, and -6 splits one into the two sizes that follow. `reverse` reads the codes from the right.
    """
    direction = -1 if reverse else 1
    return reshape(a, newshape=tuple(_decoded(list(a.shape[::direction]), list(newshape[::direction]))[::direction]))


@np_operator("_np_transpose")
def transpose(a: Array, *, axes: Axes = None) -> Array:
    """Put the axes in the order `axes`, or by default in reverse."""
    return reshaping.transpose(a, axes=axes or ())


@np_operator("_np_squeeze")
def squeeze(a: Array, *, axis: Axes = None) -> Array:
    """Remove axes of size 1: those named, or all of them."""
    return reshaping.squeeze(a, axis=axis)


@np_operator("_np_moveaxis")
def moveaxis(a: Array, *, source: Shape, destination: Shape) -> Array:
    """Move axes to new positions, keeping the order of the others."""
    return jnp.moveaxis(a, distinct_axes(source, a.ndim), distinct_axes(destination, a.ndim))


@np_operator("_np_roll", shapes=same_shape)
def roll(data: Array, *, shift: Shape, axis: Axes = None) -> Array:
    """Shift the elements along `axis`, or in flattened order, bringing those that leave back in at the other end."""
    return jnp.roll(data, shift, axis)


@np_operator("_npi_flip", shapes=same_shape)
def flip(data: Array, *, axis: Axes = None) -> Array:
    """Reverse the order of the elements along `axis`, or along all axes."""
    return jnp.flip(data, None if axis is None else distinct_axes(axis, data.ndim))


@np_operator("_npi_rot90")
def rot90(data: Array, *, k: int = 1, axes: Shape = (0, 1)) -> Array:
    """Turn by `k` quarter turns, from the first of two axes towards the second."""
    first, second = distinct_axes(axes, data.ndim)
    return jnp.rot90(data, k, (first, second))


@np_operator("_npi_broadcast_to")
def broadcast_to(array: Array, *, shape: Shape) -> Array:
    """Repeat the axes of size 1, and add leading ones, to fill `shape`, in which -2 keeps an axis as it is."""
    sizes = (1,) * (len(shape) - array.ndim) + array.shape
    if len(sizes) != len(shape) or any(new != _KEEP and old not in (1, new) for old, new in zip(sizes, shape)):
        raise ValueError(f"the shape {array.shape} cannot be broadcast to {shape}")
    return jnp.broadcast_to(array, [old if new == _KEEP else new for old, new in zip(sizes, shape)])


def _register_with_diagonal(name: str, function: Callable[[Array, int], Array], doc: str) -> None:
    def body(data: Array, *, k: int = 0) -> Array:
        return function(data, k)

    body.__doc__ = doc
    np_operator(name)(body)


_register_with_diagonal("_np_diag", jnp.diag, "Take a matrix's diagonal `k`, or make a matrix with a vector there.")
_register_with_diagonal("_np_diagflat", jnp.diagflat, "Make a matrix with the flattened input on its diagonal `k`.")
_register_with_diagonal(
    "_npi_tril",
    lambda data, k: jnp.tril(jnp.tile(data, (data.size, 1)) if data.ndim == 1 else data, k),
    "Set the elements above the diagonal `k` to zero.",
)


@np_operator("_np_diagonal")
def diagonal(data: Array, *, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Array:
    """Take the diagonal `offset` above the main one, in the plane of two axes."""
    return jnp.diagonal(data, offset, *distinct_axes((axis1, axis2), data.ndim))


@np_operator("_npi_pad")
def pad(
    data: Array,
    *,
    pad_width: Any,
    mode: Literal["constant", "edge", "reflect", "symmetric", "wrap", "maximum", "minimum", "mean"] = "constant",
    constant_value: Any = 0,
    reflect_type: Literal["even", "odd"] = "even",
) -> Array:
    """Extend the axes by `pad_width`: one width, a pair of widths, or a pair for each axis."""
    if mode == "constant":
        return jnp.pad(data, pad_width, constant_values=np.array(constant_value).astype(data.dtype))
    return jnp.pad(
        data, pad_width, mode, **({"reflect_type": reflect_type} if mode in ("reflect", "symmetric") else {})
    )


@np_operator("_npi_concatenate")
def concatenate(*data: Array, axis: int | None = 0) -> Array:
    """Join arrays along an existing axis, or flattened if `axis` is None."""
    return jnp.concatenate(common(*data), axis)


@np_operator("_npi_stack")
def stack(*data: Array, axis: int = 0) -> Array:
    """Join arrays of one shape along a new axis."""
    return joining.stack(*common(*data), axis=axis)


def _register_stacking(name: str, place: str) -> None:
    def body(*data: Array) -> Array:
        return getattr(jnp, name)(common(*data))

    body.__doc__ = f"Join arrays {place}."
    np_operator(f"_npi_{name}")(body)


_register_stacking("vstack", "along their first axis, with vectors as rows")
_register_stacking("hstack", "along their second axis, or vectors end to end")
_register_stacking("dstack", "along their third axis, which is added where it is missing")
_register_stacking("column_stack", "along their second axis, with vectors as columns")


def _register_at_least(rank: int) -> None:
    def body(*arys: Array) -> list[Array]:
        return list(map(getattr(jnp, f"atleast_{rank}d"), arys))

    body.__doc__ = f"Add axes of size 1 to each array until its rank is at least {rank}."
    np_operator(f"_np_atleast_{rank}d", outputs=lambda attrs: attrs.num_args)(body)


for _rank in (1, 2, 3):
    _register_at_least(_rank)


def _parts(attrs: Attrs) -> int:
    return attrs.sections or len(attrs.indices)


_splits = functools.partial(np_operator, outputs=_parts)


@_splits("_npi_array_split")
def array_split(data: Array, *, indices: Shape = (), axis: int = 0, sections: int = 0) -> list[Array]:
    """Cut `axis` into `sections` parts, as equal as can be, or if that is 0 into parts that start at `indices`."""
    axis = normalize_axis(axis, data.ndim)
    if sections:
        return jnp.array_split(data, sections, axis)
    return [data[(slice(None),) * axis + (slice(*ends),)] for ends in zip(indices, (*indices[1:], None))]


@_splits("_npi_split_evenly", "_npi_dsplit")
def split(
    data: Array, *, indices: Shape = (), axis: int = 0, squeeze_axis: Literal[False] = False, sections: int = 0
) -> list[Array]:
    """Cut `axis` into `sections` equal parts, or if that is 0 into parts that start at `indices`."""
    if sections:
        return joining.split(data, num_outputs=sections, axis=axis)
    return array_split(data, indices=indices, axis=axis)


@_splits("_npi_hsplit")
def hsplit(
    data: Array, *, indices: Shape = (), axis: Literal[1] = 1, squeeze_axis: Literal[False] = False, sections: int = 0
) -> list[Array]:
    """Cut the second axis, or a vector's only one, into `sections` equal parts or at `indices`."""
    return split(data, indices=indices, axis=min(axis, data.ndim - 1), sections=sections)
