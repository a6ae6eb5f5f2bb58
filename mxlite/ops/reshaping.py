"""Operators that give the same elements another shape or order."""

import math

import jax.numpy as jnp
from jax import Array

from .core.attributes import Attrs, Axes, Shape
from .core.operation import merge_shapes
from .core.registry import Shapes, operator
from .core.rules import normalize_axis, same_shape
from .reduction import distinct_axes

_KEEP, _INFER, _KEEP_REST, _MERGE, _SPLIT = 0, -1, -2, -3, -4


def with_inferred(sizes: list[int], total: int) -> list[int]:
    """Replace the -1 among `sizes`, if there is one, so that they multiply to `total`."""
    if sizes.count(_INFER) > 1:
        raise ValueError("only one size can be -1")
    known = math.prod(size for size in sizes if size != _INFER)
    if _INFER in sizes and known and total % known == 0:
        return [total // known if size == _INFER else size for size in sizes]
    if _INFER in sizes or known != total:
        raise ValueError(f"{total} elements do not {'divide by' if _INFER in sizes else 'make'} {known}")
    return sizes


def _decoded(source: list[int], codes: list[int]) -> list[int]:
    """Apply every code but -1. Each code uses up the next of the `source` sizes, or those that it acts on."""
    sizes: list[int] = []
    while codes:
        code = codes.pop(0)
        count = {_KEEP_REST: len(source), _MERGE: 2}.get(code, 1)
        taken, source = source[:count], source[count:]
        if code < _SPLIT:
            raise ValueError(f"{code} is neither a size nor one of the codes 0, -1, -2, -3 and -4")
        if code > 0 or code == _INFER:
            sizes.append(code)
        elif len(taken) < count:
            raise ValueError(f"too few axes are left for the code {code}")
        elif code == _SPLIT:
            parts, codes = codes[:2], codes[2:]
            if len(parts) < 2 or min(parts) < _INFER:
                raise ValueError("the code -4 must be followed by two sizes")
            sizes += with_inferred(parts, taken[0])
        else:
            sizes += [math.prod(taken)] if code == _MERGE else taken
    return sizes


def resolve_shape(source_shape: Shape, codes: Shape, reverse: bool = False) -> Shape:
    """Return the shape that the sizes and special codes of `Reshape` stand for, or raise ValueError."""
    direction = -1 if reverse else 1
    try:
        sizes = _decoded(list(source_shape[::direction]), list(codes[::direction]))
        return tuple(with_inferred(sizes, math.prod(source_shape))[::direction])
    except ValueError as error:
        raise ValueError(f"the shape {tuple(source_shape)} cannot be reshaped to {tuple(codes)}: {error}") from None


def _same_size(attrs: Attrs, inputs: Shapes, outputs: Shapes) -> tuple[Shapes, Shapes]:
    """Complete the input's one unknown size from the number of elements in the output."""
    source, result = inputs[0], outputs[0]
    if source and result and all(result) and source.count(0) == 1:
        source = resolve_shape(result, tuple(size or _INFER for size in source))
    return [source], outputs


@operator("Reshape", "reshape", shapes=_same_size, keeps_values=True)
def reshape(
    data: Array, *, shape: Shape = (), reverse: bool = False, target_shape: Shape = (), keep_highest: bool = False
) -> Array:
    """Give the elements another shape.

    In `shape`, 0 keeps an axis, -1 takes the size that is left, -2 keeps all remaining axes, -3 merges two, and -4
    splits one into the two sizes that follow. `reverse` reads the codes from the right. In the older `target_shape`,
    0 takes the size that is left, and `keep_highest` keeps the first axis.
    """
    if not shape and target_shape:
        shape = tuple(_KEEP if keep_highest and at == 0 else size or _INFER for at, size in enumerate(target_shape))
        reverse = False
    if not shape:
        raise ValueError("the argument 'shape' is required")
    return data.reshape(resolve_shape(data.shape, shape, reverse))


@operator("reshape_like", loose=("rhs",))
def reshape_like(
    lhs: Array,
    rhs: Array,
    *,
    lhs_begin: int | None = None,
    lhs_end: int | None = None,
    rhs_begin: int | None = None,
    rhs_end: int | None = None,
) -> Array:
    """Give `lhs` the shape of `rhs`, or replace only a range of its axes by a range of those of `rhs`."""
    shape = list(lhs.shape)
    old, new = lhs.shape[lhs_begin:lhs_end], rhs.shape[rhs_begin:rhs_end]
    if math.prod(old) != math.prod(new):
        raise ValueError(f"the sizes {old} of lhs and {new} of rhs must hold the same number of elements")
    shape[lhs_begin:lhs_end] = new
    return lhs.reshape(shape)


@operator("Flatten", "flatten", shapes=_same_size, keeps_values=True)
def flatten(data: Array) -> Array:
    """Merge all axes after the first into one."""
    return data.reshape(data.shape[0], math.prod(data.shape[1:]))


def _without_axis(attrs: Attrs, inputs: Shapes, outputs: Shapes) -> tuple[Shapes, Shapes]:
    result = outputs[0]
    if result is None or len(result) < 2:
        return inputs, outputs
    at = normalize_axis(attrs.axis, len(result))
    return [merge_shapes(inputs[0], result[:at] + result[at + 1 :])], outputs


@operator("expand_dims", shapes=_without_axis, keeps_values=True)
def expand_dims(data: Array, *, axis: int) -> Array:
    """Insert an axis of size 1, which becomes `axis` of the result."""
    return jnp.expand_dims(data, normalize_axis(axis, data.ndim + 1))


@operator("squeeze", keeps_values=True)
def squeeze(data: Array, *, axis: Axes = None) -> Array:
    """Remove axes of size 1: those named, or all of them."""
    axes = None if axis is None else distinct_axes(axis, data.ndim)
    for at in axes or ():
        if data.shape[at] != 1:
            raise ValueError(f"axis {at} has size {data.shape[at]}, and only axes of size 1 can be removed")
    return jnp.squeeze(data, axes)


def _permutation(axes: Shape, ndim: int) -> Shape:
    if axes and len(axes) != ndim:
        raise ValueError(f"axes is {axes}, but it must name each of the {ndim} axes once")
    return distinct_axes(axes, ndim) or tuple(reversed(range(ndim)))


def _transposed_shapes(attrs: Attrs, inputs: Shapes, outputs: Shapes) -> tuple[Shapes, Shapes]:
    result = outputs[0]
    if result is None:
        return inputs, outputs
    order = _permutation(attrs.axes, len(result))
    return [merge_shapes(inputs[0], tuple(size for _, size in sorted(zip(order, result))))], outputs


@operator("transpose", shapes=_transposed_shapes, keeps_values=True)
def transpose(data: Array, *, axes: Shape = ()) -> Array:
    """Put the axes in the order `axes`, or by default in reverse."""
    return data.transpose(_permutation(axes, data.ndim))


@operator("SwapAxis", "swapaxes", names_input=True, keeps_values=True)
def swap_axes(data: Array, *, dim1: int = 0, dim2: int = 0) -> Array:
    """Exchange two axes."""
    return data.swapaxes(normalize_axis(dim1, data.ndim), normalize_axis(dim2, data.ndim))


@operator("reverse", "flip", shapes=same_shape)
def flip(data: Array, *, axis: Shape) -> Array:
    """Reverse the order of the elements along each of the axes in `axis`."""
    return jnp.flip(data, distinct_axes(axis, data.ndim))


def _check_blocks(data: Array, block_size: int) -> None:
    if data.ndim != 4 or block_size < 1:
        raise ValueError("it needs data of shape (batch, channels, height, width) and a positive block_size")


@operator("depth_to_space")
def depth_to_space(data: Array, *, block_size: int) -> Array:
    """Spread channels over square blocks of pixels: (N, C * b * b, H, W) becomes (N, C, H * b, W * b)."""
    _check_blocks(data, block_size)
    batch, channels, height, width = data.shape
    if channels % block_size**2:
        raise ValueError(f"the {channels} channels must be a multiple of block_size squared, {block_size**2}")
    blocks = data.reshape(batch, block_size, block_size, -1, height, width)
    return blocks.transpose(0, 3, 4, 1, 5, 2).reshape(batch, -1, height * block_size, width * block_size)


@operator("space_to_depth")
def space_to_depth(data: Array, *, block_size: int) -> Array:
    """Gather square blocks of pixels into channels: (N, C, H * b, W * b) becomes (N, C * b * b, H, W)."""
    _check_blocks(data, block_size)
    batch, channels, height, width = data.shape
    if height % block_size or width % block_size:
        raise ValueError(f"the height and width must be multiples of block_size, {block_size}")
    blocks = data.reshape(batch, channels, height // block_size, block_size, width // block_size, block_size)
    return blocks.transpose(0, 3, 5, 1, 2, 4).reshape(batch, -1, height // block_size, width // block_size)
