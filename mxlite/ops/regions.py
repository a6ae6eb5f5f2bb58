"""Pooling over regions of interest. Each row of `rois` is (index in the batch, x1, y1, x2, y2), and has no gradient."""

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from .core.attributes import Shape
from .core.image_rules import check_maps, check_shape, clamped, interpolate, neighbours, pair
from .core.layer_rules import widened
from .core.registry import operator

# A region from a diverged network must not make a loop endless.
_MOST_SAMPLES, _MOST_TURNED_SAMPLES = 4096, 512


def _regions(data: Array, rois: Array) -> tuple[Array, Array, Array]:
    """Return each region's image, and its first and last corners as (y, x) of shape (2, regions, 1)."""
    check_maps(data.shape)
    check_shape("rois", rois, (len(rois), 5), "regions, the image's index and 4 coordinates")
    rois = lax.stop_gradient(widened(rois))
    return rois[:, 0].astype("int32"), rois.T[2:0:-1, :, None], rois.T[4:2:-1, :, None]


def _in_batch(pooled: Array, which: Array, data: Array) -> Array:
    """Give zeros to the regions that name no image, as padding with -1 does."""
    return jnp.where(((which >= 0) & (which < data.shape[0]))[:, None, None, None], pooled, 0).astype(data.dtype)


def _exact_ratio(length: Array, count: int) -> Array:
    """Divide as IEEE does. XLA would multiply by the reciprocal of a constant, which moves the edges of bins."""
    return length / lax.optimization_barrier(jnp.full_like(length, count))


def _whole_bins(start: Array, extent: Array, count: int, length: int, shift: Array | int = 0) -> tuple[Array, Array]:
    """Return the first pixel of each of `count` bins, and the pixel after its last, within an axis of `length`."""
    edges = lax.optimization_barrier(jnp.arange(count + 1, dtype=extent.dtype) * _exact_ratio(extent, count)) + start
    first, after = jnp.floor(edges[:, :-1]) + shift, jnp.ceil(edges[:, 1:]) + shift
    return first.clip(0, length).astype("int32"), after.clip(0, length).astype("int32")


@operator("ROIPooling", hidden_outputs=1, keeps_residuals=True)
def roi_pooling(data: Array, rois: Array, *, pooled_size: Shape, spatial_scale: float) -> Array:
    """Take the maximum in each bin of each region, whose corners are scaled and rounded to whole pixels."""
    which, *corners = _regions(data, rois)
    first, last = (lax.round(corner * spatial_scale) for corner in corners)
    _, channels, height, width = data.shape
    extents = jnp.maximum(last - first + 1, 1)
    bins = [
        _whole_bins(jnp.zeros_like(start), extent, count, length, start)
        for start, extent, count, length in zip(first, extents, pair("pooled_size", pooled_size), (height, width))
    ]
    pixels = data.transpose(0, 2, 3, 1).reshape(-1, channels)
    fixed = lax.stop_gradient(pixels)

    def find_maxima(region: tuple[Array, list[tuple[Array, Array]]]) -> Array:
        image, ((top, bottom), (left, right)) = region
        rows, columns = (bottom - top).max(), (right - left).max()

        def place(step: Array | int) -> Array:
            y = jnp.minimum(top + step // jnp.maximum(columns, 1), bottom - 1)
            x = jnp.minimum(left + step % jnp.maximum(columns, 1), right - 1)
            return ((image * height + y[:, None]) * width + x).clip(0, len(pixels) - 1)

        def visit(step: Array, found: tuple[Array, Array]) -> tuple[Array, Array]:
            at = place(step)
            values = fixed[at]
            better = values > found[0]
            return jnp.where(better, values, found[0]), jnp.where(better, at[..., None], found[1])

        values = fixed[place(0)]
        start = values, jnp.broadcast_to(place(0)[..., None], values.shape)
        return lax.fori_loop(np.int32(1), rows * columns, visit, start)[1]

    maxima = lax.map(find_maxima, (which, bins))
    pooled = jnp.take_along_axis(pixels, maxima.reshape(-1, channels), axis=0, mode="clip").reshape(maxima.shape)
    (top, bottom), (left, right) = bins
    filled = (bottom > top)[:, None, :, None] & (right > left)[:, None, None, :]
    return _in_batch(jnp.where(filled, pooled.transpose(0, 3, 1, 2), 0), which, data)


def _by_position(data: Array, outputs: int, groups: Shape, bins: Shape) -> Array:
    """Give each bin the channels of its place in a grid of `groups`: (batch, *bins, height, width, outputs)."""
    if min(outputs, *groups, *bins) < 1 or data.shape[1] != outputs * groups[0] * groups[1]:
        raise ValueError(f"data must have {outputs} channels for each of {groups[0]}x{groups[1]} positions")
    maps = widened(data).reshape(len(data), outputs, *groups, *data.shape[2:]).transpose(0, 2, 3, 4, 5, 1)
    if groups == bins:
        return maps
    rows, columns = (np.arange(count) * group // count for group, count in zip(groups, bins))
    return maps[:, rows[:, None], columns]


def _weighted_sums(maps: Array, which: Array, rows: Array, columns: Array) -> Array:
    """Pool with weights of shape (regions, bins, pixels) for each axis. `maps` are NHWC or from `_by_position`."""

    def pool(region: tuple[Array, Array, Array]) -> Array:
        image, down, across = region
        formula = "ph,hwc->pwc" if maps.ndim == 4 else "ph,pqhwc->pqwc"
        partial = jnp.einsum(formula, down, maps[image], precision="highest")
        return jnp.einsum("qw,pwc->cpq" if maps.ndim == 4 else "qw,pqwc->cpq", across, partial, precision="highest")

    return lax.map(pool, (which.clip(0, len(maps) - 1), rows, columns))


def _sample_at(start: Array, size: Array, bins: int, share: Array, length: int) -> tuple[Array, Array]:
    """Return the position at `share` of the way through each bin, and whether it is near enough the image to count."""
    position = start + jnp.arange(bins, dtype=start.dtype) * size + share * size
    return clamped(position, length), (position >= -1) & (position <= length)


def _averaging_weights(start: Array, size: Array, bins: int, sample_ratio: int, length: int) -> Array:
    """Return the weights over one axis that average each bin's interpolated samples."""
    counts = jnp.full_like(size, sample_ratio) if sample_ratio > 0 else jnp.ceil(size)
    counts = jnp.nan_to_num(counts).clip(0, _MOST_SAMPLES)
    pixels = jnp.arange(length, dtype=size.dtype)

    def add_sample(step: Array, weights: Array) -> Array:
        position, inside = _sample_at(start, size, bins, (step.astype(size.dtype) + 0.5) / counts, length)
        shares = jnp.maximum(1 - jnp.abs(position[..., None] - pixels), 0) / counts[..., None]
        return weights + jnp.where((inside & (step < counts))[..., None], shares, 0)

    nothing = jnp.zeros((len(start), bins, length), size.dtype)
    return lax.fori_loop(np.int32(0), counts.max(initial=0).astype("int32"), add_sample, nothing)


@operator("_contrib_ROIAlign", keeps_residuals=True)
def roi_align(
    data: Array,
    rois: Array,
    *,
    pooled_size: Shape,
    spatial_scale: float,
    sample_ratio: int = -1,
    position_sensitive: bool = False,
    aligned: bool = False,
) -> Array:
    """Average interpolated samples in each bin: `sample_ratio` along each side, or by default about one for a pixel.

    `aligned` puts pixels' centres at the halves. With `position_sensitive` each bin reads channels of its own.
    """
    which, *corners = _regions(data, rois)
    first, last = (corner * spatial_scale - (0.5 if aligned else 0) for corner in corners)
    bins, extents = pair("pooled_size", pooled_size), last - first if aligned else jnp.maximum(last - first, 1)
    axes = list(zip(first, map(_exact_ratio, extents, bins), bins, data.shape[2:]))
    if position_sensitive:
        maps = _by_position(data, max(data.shape[1] // (bins[0] * bins[1]), 1), bins, bins)
    else:
        maps = widened(data).transpose(0, 2, 3, 1)
    if position_sensitive or sample_ratio <= 0:
        weights = [_averaging_weights(start, size, count, sample_ratio, length) for start, size, count, length in axes]
        return _in_batch(_weighted_sums(maps, which, *weights), which, data)
    # With a known number of samples, reading just their pixels is far less work than weighting the whole image.
    shares = jnp.asarray((np.arange(sample_ratio) + 0.5) / sample_ratio, maps.dtype)[:, None, None]
    (y, has_row), (x, has_column) = (
        _sample_at(start, size, count, shares, length) for start, size, count, length in axes
    )
    samples = interpolate(maps, which[:, None, None], y[:, None, :, :, None], x[:, :, None, :])
    inside = has_row[:, None, :, :, None] & has_column[:, :, None, :]
    return _in_batch(jnp.where(inside[..., None], samples, 0).mean((0, 1)).transpose(0, 3, 1, 2), which, data)


@operator("_contrib_RROIAlign", keeps_residuals=True)
def rotated_roi_align(
    data: Array, rois: Array, *, pooled_size: Shape, spatial_scale: float, sampling_ratio: int = -1
) -> Array:
    """Apply ROIAlign to turned regions, whose rows are (index in the batch, x, y, width, height, degrees).

    (x, y) is the centre. Each bin has `sampling_ratio` samples along a side, or by default about one for a pixel.
    """
    _, channels, height, width = check_maps(data.shape)
    check_shape("rois", rois, (len(rois), 6), "regions, the image's index, x, y, width, height and angle")
    bins = pair("pooled_size", pooled_size)
    maps, rois = widened(data).reshape(len(data), channels, -1), lax.stop_gradient(widened(rois))
    places = np.arange(bins[0] * bins[1]).reshape(bins)

    def pool(region: Array) -> Array:
        centre_x, centre_y, across, down = region[1:5] * spatial_scale
        cos, sin = jnp.cos(jnp.radians(region[5])), jnp.sin(jnp.radians(region[5]))
        sides = jnp.maximum(down, 1), jnp.maximum(across, 1)
        rows, columns = (
            jnp.nan_to_num(sampling_ratio if sampling_ratio > 0 else jnp.ceil(_exact_ratio(side, count)))
            .clip(1, _MOST_TURNED_SAMPLES)
            .astype("int32")
            for side, count in zip(sides, bins)
        )

        def add_sample(step: Array, weights: Array) -> Array:
            down, across = (
                side * ((jnp.arange(count) + (at + 0.5) / samples) / count - 0.5).astype(maps.dtype)
                for side, count, at, samples in zip(sides, bins, jnp.divmod(step, columns), (rows, columns))
            )
            y, x = centre_y + down[:, None] * cos - across * sin, centre_x + across * cos + down[:, None] * sin
            inside = (y >= -1) & (y <= height) & (x >= -1) & (x <= width)
            for row, row_share in neighbours(clamped(y, height), height):
                for column, share in neighbours(clamped(x, width), width):
                    weights = weights.at[places, row * width + column].add(jnp.where(inside, row_share * share, 0))
            return weights

        nothing = jnp.zeros((places.size, height * width), maps.dtype)
        weights = lax.fori_loop(np.int32(0), rows * columns, add_sample, nothing) / (rows * columns).astype(maps.dtype)
        return jnp.einsum("cp,bp->cb", maps[region[0].astype("int32")], weights, precision="highest")

    return _in_batch(lax.map(pool, rois).reshape(len(rois), channels, *bins), rois[:, 0].astype("int32"), data)


def _rounded_regions(data: Array, rois: Array, scale: float, shift: float) -> tuple[Array, Array, Array]:
    """Like `_regions`, with the extent for the last corner, where the corners are whole pixels before scaling."""
    which, first, last = _regions(data, rois)
    first, last = lax.round(first) * scale - shift, (lax.round(last) + 1) * scale - shift
    return which, first, jnp.maximum(last - first, 0.1)


@operator("_contrib_PSROIPooling", keeps_residuals=True)
def position_sensitive_pooling(
    data: Array, rois: Array, *, spatial_scale: float, output_dim: int, pooled_size: int, group_size: int = 0
) -> Array:
    """Average each bin over the `output_dim` channels that belong to its position in a grid of `group_size`."""
    which, first, extents = _rounded_regions(data, rois, spatial_scale, 0)
    maps = _by_position(data, output_dim, (group_size or pooled_size,) * 2, (pooled_size,) * 2)
    weights = []
    for start, extent, length in zip(first, extents, data.shape[2:]):
        begin, end = (edge[..., None] for edge in _whole_bins(start, extent, pooled_size, length))
        covered = (begin <= np.arange(length)) & (np.arange(length) < end)
        weights.append(covered.astype(maps.dtype) / jnp.maximum(end - begin, 1).astype(maps.dtype))
    return _in_batch(_weighted_sums(maps, which, *weights), which, data)


@operator(
    "_contrib_DeformablePSROIPooling",
    inputs=lambda attrs: ("data", "rois") if attrs.no_trans else ("data", "rois", "trans"),
    hidden_outputs=1,
    keeps_residuals=True,
)
def deformable_position_sensitive_pooling(
    data: Array,
    rois: Array,
    trans: Array | None = None,
    *,
    spatial_scale: float,
    output_dim: int,
    group_size: int,
    pooled_size: int,
    part_size: int = 0,
    sample_per_part: int = 1,
    trans_std: float = 0.0,
    no_trans: bool = False,
) -> Array:
    """Like PSROIPooling with interpolated samples, each bin moved by `trans * trans_std` times its region's size.

    `trans` holds an (x, y) for each class and each cell in a grid of `part_size`.
    """
    which, first, extents = _rounded_regions(data, rois, spatial_scale, 0.5)
    maps = _by_position(data, output_dim, (group_size,) * 2, (group_size,) * 2)
    bins, parts, (height, width) = np.arange(pooled_size), part_size or pooled_size, data.shape[2:]
    if min(pooled_size, sample_per_part) < 1:
        raise ValueError("pooled_size and sample_per_part must be positive")
    if trans is None:
        trans = jnp.zeros((len(rois), 2, parts, parts), maps.dtype)
    classes = max(check_maps(trans.shape, "trans")[1] // 2, 1)
    check_shape("trans", trans, (len(rois), 2 * classes, parts, parts), "regions, 2 * classes, part_size, part_size")
    if output_dim % classes:
        raise ValueError(f"the {classes} classes of trans must divide output_dim={output_dim}")
    # From here the axes are (sample row, sample column, region, class, bin row, bin column).
    cells, groups = bins * parts // pooled_size, bins * group_size // pooled_size
    moves = trans.reshape(len(rois), classes, 2, parts, parts)[..., cells[:, None], cells] * trans_std
    shares = ((np.arange(sample_per_part)[:, None] / sample_per_part + bins) / pooled_size).astype(maps.dtype)
    first, extents = first[..., None, None], extents[..., None, None]
    y = first[0] + extents[0] * (moves[:, :, 1] + shares[:, None, None, None, :, None])
    x = first[1] + extents[1] * (moves[:, :, 0] + shares[:, None, None, None, :])
    inside = (y >= -0.5) & (y <= height - 0.5) & (x >= -0.5) & (x <= width - 0.5)
    images = jnp.moveaxis(maps.reshape(-1, height, width, classes, output_dim // classes), 3, 1)
    image = (which[:, None, None, None] * group_size + groups[:, None]) * group_size + groups
    image = image * classes + np.arange(classes)[:, None, None]
    samples = interpolate(images.reshape(-1, *images.shape[2:]), image, clamped(y, height), clamped(x, width))
    counts = jnp.maximum(inside.sum((0, 1), dtype=maps.dtype), 1)
    pooled = jnp.where(inside[..., None], samples, 0).sum((0, 1)) / counts[..., None]
    return _in_batch(jnp.moveaxis(pooled, -1, 2).reshape(len(rois), -1, pooled_size, pooled_size), which, data)
