"""Operators that join several arrays into one, or split one into several."""

import functools

import jax.numpy as jnp
from jax import Array, lax

from .core.attributes import Attrs, Shape
from .core.channels import along_dim
from .core.operation import merge_shapes
from .core.registry import Shapes, operator
from .core.rules import equal_inputs, normalize_axis


def _resized(shape: Shape, axis: int, size: int) -> Shape:
    return (*shape[:axis], size, *shape[axis + 1 :])


def _joined_shapes(parts: Shapes, whole: Shape | None, axis: int, equal: bool) -> tuple[Shapes, Shape | None]:
    """Complete the shapes of arrays and of their concatenation. If `equal`, unknown parts share what is left."""
    known = [shape for shape in (*parts, whole) if shape is not None]
    if not known:
        return parts, whole
    axis = normalize_axis(axis, len(known[0]))
    others = [size for size in map(len, known) if size != len(known[0])]
    columns = [set(sizes) - {0} for sizes in zip(*known)]
    if others or any(len(sizes) > 1 for at, sizes in enumerate(columns) if at != axis):
        raise ValueError(f"the shapes {', '.join(map(str, known))} must be equal except in axis {axis}")
    frame = tuple(max(sizes, default=0) for sizes in columns)
    sizes = [0 if shape is None else shape[axis] for shape in parts]
    total, unknown = whole[axis] if whole else 0, sizes.count(0)
    if not unknown:
        total = sum(sizes)
    elif total > sum(sizes) and (equal or unknown == 1):
        share = (total - sum(sizes)) // unknown
        sizes = [size or share for size in sizes]
    return [_resized(frame, axis, size) for size in sizes], merge_shapes(whole, _resized(frame, axis, total))


def _concat_shapes(attrs: Attrs, inputs: Shapes, outputs: Shapes, equal: bool = False) -> tuple[Shapes, Shapes]:
    parts, whole = _joined_shapes(inputs, outputs[0], attrs.dim, equal)
    return parts, [whole]


@operator("Concat", "concat", shapes=_concat_shapes, channels_last=along_dim)
# The input weights of a recurrent layer's two directions are the unknown parts, and have one size.
@operator("_rnn_param_concat", shapes=functools.partial(_concat_shapes, equal=True))
def concat(*data: Array, dim: int = 1) -> Array:
    """Join arrays along their axis `dim`."""
    if not data:
        raise ValueError("it needs at least one array")
    _joined_shapes([array.shape for array in data], None, dim, equal=False)
    return jnp.concatenate(data, dim)


@operator("stack", shapes=equal_inputs)
def stack(*data: Array, axis: int = 0) -> Array:
    """Join arrays of one shape along a new axis."""
    if len({array.shape for array in data}) != 1:
        raise ValueError("it needs one or more arrays, all of one shape")
    return jnp.stack(data, normalize_axis(axis, data[0].ndim + 1))


def _squeezed(parts: list[Array], axis: int) -> list[Array]:
    for part in parts:
        if part.shape[axis] != 1:
            raise ValueError(f"squeeze_axis needs parts of size 1 along axis {axis}, but one has {part.shape[axis]}")
    return [lax.squeeze(part, (axis,)) for part in parts]


def _split_shapes(attrs: Attrs, inputs: Shapes, outputs: Shapes) -> tuple[Shapes, Shapes]:
    part = functools.reduce(merge_shapes, outputs)
    if part is None or (attrs.squeeze_axis and (inputs[0] is None or len(inputs[0]) == 1)):
        return inputs, [part] * len(outputs)
    axis = normalize_axis(attrs.axis, len(part) + attrs.squeeze_axis)
    whole = (*part[:axis], 1, *part[axis:]) if attrs.squeeze_axis else part
    return [merge_shapes(inputs[0], _resized(whole, axis, whole[axis] * len(outputs)))], [part] * len(outputs)


@operator("SliceChannel", "split", names_input=True, outputs=lambda attrs: attrs.num_outputs, shapes=_split_shapes)
def split(data: Array, *, num_outputs: int, axis: int = 1, squeeze_axis: bool = False) -> list[Array]:
    """Cut `axis` into `num_outputs` equal parts. `squeeze_axis` removes that axis from parts of size 1."""
    axis = normalize_axis(axis, data.ndim)
    if num_outputs < 1 or data.shape[axis] % num_outputs:
        raise ValueError(f"axis {axis} has size {data.shape[axis]}, which does not make {num_outputs} equal parts")
    parts = list(lax.split(data, [data.shape[axis] // num_outputs] * num_outputs, axis))
    return _squeezed(parts, axis) if squeeze_axis else parts


@operator("_split_v2", outputs=lambda attrs: attrs.sections or len(attrs.indices))
def split_v2(
    data: Array, *, indices: Shape, axis: int = 1, squeeze_axis: bool = False, sections: int = 0
) -> list[Array]:
    """Cut `axis` into `sections` parts, as equal as can be, or if that is 0 into parts that start at `indices`."""
    axis = normalize_axis(axis, data.ndim)
    if sections:
        size, longer = divmod(data.shape[axis], sections)
        indices = tuple(at * size + min(at, longer) for at in range(sections))
    bounds = [0, *indices, data.shape[axis]]
    if not indices or bounds != sorted(bounds):
        raise ValueError(f"indices must rise from 0 to at most {data.shape[axis]}, but they are {indices}")
    parts = list(lax.split(data, [end - start for start, end in zip(bounds, bounds[1:])], axis))[1:]
    return _squeezed(parts, axis) if squeeze_axis else parts
