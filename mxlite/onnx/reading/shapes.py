"""Making, reshaping, cutting, joining and indexing arrays."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...graph import Output
from .elementwise import choose, plus, times
from .rules import Sized, rule
from .sizes import Free, call, counting, divided, filled, node, stretched, with_rank
from .values import Site, Value, stored

# A bound of a slice from here on means "to the end".
_FAR = 2**31 - 1


def reshaped(data: Value, sizes: Sequence[Any]) -> Sized:
    """Reshape to sizes of which one may be -1. A first axis that stays is left free, whatever the file says."""
    total, part = math.prod(data.shape), math.prod(size for size in sizes if size != -1)
    sizes = [divided(total, part) if size == -1 else size for size in sizes]
    kept = [
        size == old and (isinstance(size, Free) or at == 0) for at, (size, old) in enumerate(zip(sizes, data.shape))
    ]
    codes = [0 if is_kept else size for size, is_kept in itertools.zip_longest(sizes, kept)]
    if sum(not isinstance(code, int) for code in codes) <= 1:
        return Sized(
            call("Reshape", data.output, shape=tuple(code if isinstance(code, int) else -1 for code in codes) or (1,)),
            sizes,
        )
    if None in sizes:
        raise ValueError("its -1 stands beside other sizes that are free")
    return Sized(call("reshape_like", data.output, filled(sizes)), sizes)


@rule("Reshape")
def reshape(site: Site, data: Value, shape: Value) -> Sized:
    copies = not site.get("allowzero")
    return reshaped(data, [data.shape[at] if size == 0 and copies else size for at, size in enumerate(shape.sizes())])


@rule("Flatten")
def flatten(site: Site, data: Value) -> Sized:
    axis = site.get("axis", 1)
    sizes = [math.prod(data.shape[:axis]), math.prod(data.shape[axis:])]
    return Sized(call("Flatten", data.output), sizes) if axis == 1 else reshaped(data, sizes)


@rule("Squeeze")
def squeeze(site: Site, data: Value, axes: Value | None = None) -> Sized:
    named = site.numbers("axes", 1) or [at for at, size in enumerate(data.shape) if size == 1]
    gone = tuple(axis % data.ndim for axis in named)
    return Sized(
        call("squeeze", data.output, axis=gone) if gone else data.output,
        [size for at, size in enumerate(data.shape) if at not in gone],
    )


@rule("Unsqueeze")
def unsqueeze(site: Site, data: Value, axes: Value | None = None) -> Output:
    named, output = site.numbers("axes", 1), data.output
    for axis in sorted(axis % (data.ndim + len(named)) for axis in named)[data.ndim == 0 :]:
        output = call("expand_dims", output, axis=axis)
    return output


@rule("Transpose")
def transpose(site: Site, data: Value) -> Output:
    return call("transpose", data.output, axes=tuple(site.get("perm", ())))


@rule("Concat")
def concat(site: Site, *parts: Value) -> Sized:
    axis, parts = site.get("axis") % parts[0].ndim, tuple(item for item in parts if 0 not in item.shape)
    columns = zip(*(item.shape for item in parts))
    sizes = [
        sum(column) if at == axis else min(column, key=lambda size: isinstance(size, Free))
        for at, column in enumerate(columns)
    ]
    return Sized(call("Concat", *(item.output for item in parts), dim=axis), sizes)


def _resized(data: Value, axis: int, size: Any) -> list[Any]:
    return [size if at == axis % data.ndim else old for at, old in enumerate(data.shape)]


def cut(data: Value, axis: int, start: Any, stop: Any, step: int = 1) -> Value:
    """Take a slice of one axis. Its bounds may be free sizes."""
    axis, size = axis % data.ndim, data.shape[axis]
    stop = None if stop == size or (not isinstance(stop, Free) and abs(stop) >= _FAR and stop * step > 0) else stop
    if (start, stop, step) == (0, None, 1):
        return data
    if Free not in (type(start), type(stop)):
        nothing = (None,) * axis
        output = call("slice", data.output, begin=(*nothing, start), end=(*nothing, stop), step=(*nothing, step))
        length = None if isinstance(size, Free) else len(range(size)[start:stop:step])
        return Value("", data.dtype, _resized(data, axis, length), output)
    if step != 1 or any(not isinstance(bound, Free) and (bound or 0) < 0 for bound in (start, stop)):
        raise ValueError("beside a bound that is free, the other must not be negative, and the step must be 1")
    output, stop = data.output, size if stop is None else stop
    if stop != size:
        output = call("slice_like", output, filled([1] * axis + [stop]), axes=(axis,))
    if start != 0:
        backward = call(
            "slice_like", call("reverse", output, axis=(axis,)), filled([1] * axis + [stop - start]), axes=(axis,)
        )
        output = call("reverse", backward, axis=(axis,))
    return Value("", data.dtype, _resized(data, axis, stop - start), output)


@rule("Slice")
def slice_block(site: Site, data: Value, *bounds: Value) -> Sized:
    starts, stops = (bounds[at].sizes() if bounds else site.get(name) for at, name in enumerate(("starts", "ends")))
    axes, steps = site.numbers("axes", 3, range(len(starts))), site.numbers("steps", 4, [1] * len(starts))
    for bound in zip(axes, starts, stops, steps):
        data = cut(data, *bound)
    return Sized(data.output, data.shape)


@rule("Split")
def split(site: Site, data: Value, given: Value | None = None) -> list[Sized]:
    axis, count = site.get("axis", 0), len(site.used)
    size, lengths = data.shape[axis], site.get("split") if given is None else given.sizes()
    if lengths is None:
        share = size // count if isinstance(size, Free) else -(-size // count)
        lengths = [share] * (count - 1) + [share if isinstance(size, Free) else size - share * (count - 1)]
    if len(set(lengths)) == 1:
        parts = node("SliceChannel", data.output, num_outputs=count, axis=axis).outputs
        return [Sized(part, _resized(data, axis, lengths[0])) for part in parts]
    pieces = (cut(data, axis, *ends) for ends in itertools.pairwise(itertools.accumulate(lengths, initial=0)))
    return [Sized(item.output, item.shape) for item in pieces]


def _expanded(data: Value, wanted: Sequence[Any]) -> Sized:
    added = len(wanted) - data.ndim
    old, wanted = [1] * added + list(data.shape), [1] * -added + list(wanted)
    output = with_rank(data.output, data.ndim, len(old))
    # A free size may turn out to be 1, on either side.
    if any(isinstance(size, Free) and new not in (size, 1) for size, new in zip(old, wanted)):
        sizes = [
            size
            if new in (size, 1)
            else new
            if size == 1 or isinstance(new, int)
            else size
            if isinstance(size, int)
            else None
            for size, new in zip(old, wanted)
        ]
        return Sized(call("broadcast_add", output, filled(wanted, 0, stored(data.dtype))), sizes)
    grown = [new if size == 1 and new != 1 else 0 for size, new in zip(old, wanted)]
    if any(fixed := tuple(0 if isinstance(size, Free) else size for size in grown)):
        output = call("broadcast_to", output, shape=fixed)
    output = stretched(output, (size.ruler if isinstance(size, Free) else None for size in grown))
    return Sized(output, [new or size for size, new in zip(old, grown)])


@rule("Expand")
def expand(site: Site, data: Value, shape: Value) -> Sized:
    return _expanded(data, shape.sizes())


@rule("Tile")
def tile(site: Site, data: Value, repeats: Value) -> Sized:
    counts = repeats.sizes()
    if repeats.is_constant:
        return Sized(
            call("tile", data.output, reps=tuple(counts)), [size * count for size, count in zip(data.shape, counts)]
        )
    apart = Value("", data.dtype, *reshaped(data, [part for size in data.shape for part in (1, size)])[::-1])
    copies = _expanded(apart, [part for count in counts for part in (count, 1)])
    return reshaped(Value("", data.dtype, *copies[::-1]), [size * count for size, count in zip(data.shape, counts)])


def padded(
    data: Output, before: Sequence[int], after: Sequence[int], value: float = 0, mode: str = "constant"
) -> Output:
    """Extend each axis."""
    widths = tuple(width for pair in zip(before, after) for width in pair)
    return call("Pad", data, mode=mode, pad_width=widths, constant_value=value) if any(widths) else data


@rule("Pad")
def pad(site: Site, data: Value, *rest: Value) -> Sized:
    widths, axes = site.numbers("pads", 1), site.numbers("axes", 3, range(data.ndim))
    value = site.get("value", 0) if site.input(2) is None else rest[1].elements().item()
    margins = np.zeros((2, data.ndim), int)
    margins[:, list(axes)] = np.reshape(widths, (2, -1))
    sizes = [size + int(extra) for size, extra in zip(data.shape, margins.sum(0))]
    first, last = margins.clip(0).tolist()
    output = padded(data.output, first, last, value, site.get("mode", "constant"))
    if margins.min() < 0:
        before, after = (-margins).clip(0).tolist()
        output = call("slice", output, begin=tuple(before), end=tuple(-count or None for count in after))
    return Sized(output, sizes)


@rule("ConstantOfShape")
def constant_of_shape(site: Site, shape: Value) -> Sized:
    value = site.get("value", np.zeros(1, "float32"))
    return Sized(filled(shape.sizes(), value.item() + 0, stored(value.dtype)), shape.sizes())


@rule("Range")
def count(site: Site, start: Value, stop: Value, step: Value) -> Sized:
    first, delta = start.elements().item(), step.elements().item()
    length = (stop.sizes()[0] - first + delta - 1) // delta
    return Sized(plus(times(counting(length, start.dtype), delta), first), [length])


@rule("Trilu")
def triangle(site: Site, data: Value, k: Value | None = None) -> Output:
    rows = plus(call("expand_dims", counting(data.shape[-2]), axis=1), 0 if k is None else k.elements().item())
    kept = call(
        "broadcast_lesser_equal" if site.get("upper", 1) else "broadcast_greater_equal", rows, counting(data.shape[-1])
    )
    return choose(kept, data.output, filled([1], 0, stored(data.dtype)), data.dtype)


@rule("Gather")
def gather(site: Site, data: Value, indices: Value) -> Output:
    axis = site.get("axis", 0) % data.ndim
    output = call("take", data.output, indices.output, axis=axis, mode="wrap")
    return call("squeeze", output, axis=(axis,)) if indices.ndim == 0 and data.ndim > 1 else output


@rule("GatherElements")
def gather_elements(site: Site, data: Value, indices: Value) -> Output:
    axis = site.get("axis", 0) % data.ndim
    places = []
    for at, size in enumerate(indices.shape):
        own = call(
            "Reshape",
            counting(size, indices.dtype),
            shape=tuple(-1 if other == at else 1 for other in range(data.ndim)),
        )
        places.append(indices.output if at == axis else call("broadcast_like", own, indices.output))
    return call("gather_nd", data.output, call("stack", *places))


def _coordinates(indices: Value) -> Output:
    return call("transpose", indices.output, axes=(indices.ndim - 1, *range(indices.ndim - 1)))


@rule("GatherND")
def gather_nd(site: Site, data: Value, indices: Value) -> Output:
    site.require(batch_dims=0)
    output = call("gather_nd", data.output, _coordinates(indices))
    return call("squeeze", output, axis=(0,)) if indices.ndim == 1 else output


@rule("ScatterND")
def scatter_nd(site: Site, data: Value, indices: Value, updates: Value) -> Output:
    site.require(reduction="none")
    shape = tuple(0 if isinstance(size, Free) else size for size in data.shape)
    return call("_scatter_set_nd", data.output, updates.output, _coordinates(indices), shape=shape)


@rule("DepthToSpace")
def depth_to_space(site: Site, data: Value) -> Output:
    block, output = site.get("blocksize"), data.output
    if site.get("mode", "DCR") == "CRD":
        groups = call("Reshape", output, shape=(0, -4, -1, block**2, -2))
        output = call("Reshape", call("SwapAxis", groups, dim1=1, dim2=2), shape=(0, -3, -2))
    return call("depth_to_space", output, block_size=block)


@rule("SpaceToDepth")
def space_to_depth(site: Site, data: Value) -> Output:
    return call("space_to_depth", data.output, block_size=site.get("blocksize"))
