"""Bounding boxes: overlap, non-maximum suppression, matching, and offsets from anchors.

A box is (x1, y1, x2, y2) in the format "corner", and (x, y, width, height) in the format "center".
"""

from typing import Any, Literal

import jax
import jax.numpy as jnp
from jax import Array, lax

from .core.image_rules import check_shape
from .core.registry import operator
from .core.rules import keeps_shape

Format = Literal["corner", "center"]


def to_corners(boxes: Array, format: Format = "center") -> Array:
    """Convert boxes from `format` to corners."""
    if format == "corner":
        return boxes
    return jnp.concatenate([boxes[..., :2] - boxes[..., 2:] / 2, boxes[..., :2] + boxes[..., 2:] / 2], axis=-1)


def to_centers(boxes: Array, format: Format = "corner") -> Array:
    """Convert boxes from `format` to centres and sizes."""
    if format == "center":
        return boxes
    return jnp.concatenate([(boxes[..., :2] + boxes[..., 2:]) / 2, boxes[..., 2:] - boxes[..., :2]], axis=-1)


def overlap(first: Array, second: Array) -> Array:
    """Return the intersection over the union of boxes given by corners, which broadcast."""

    def area(low: Array, high: Array) -> Array:
        sides = jnp.maximum(high - low, 0)
        return sides[..., 0] * sides[..., 1]

    shared = area(jnp.maximum(first[..., :2], second[..., :2]), jnp.minimum(first[..., 2:], second[..., 2:]))
    union = area(first[..., :2], first[..., 2:]) + area(second[..., :2], second[..., 2:]) - shared
    return jnp.where(shared > 0, shared / union, 0)


def encode(boxes: Array, anchors: Array) -> Array:
    """Return the shifts, in units of the anchors' sizes, and the logarithms of the scales. Both are corners."""
    boxes, anchors = to_centers(boxes), to_centers(anchors)
    shifts = (boxes[..., :2] - anchors[..., :2]) / anchors[..., 2:]
    return jnp.concatenate([shifts, jnp.log(boxes[..., 2:] / anchors[..., 2:])], axis=-1)


def decode(offsets: Array, anchors: Array) -> Array:
    """Undo `encode`, for anchors given by centres. The result is corners."""
    centres = offsets[..., :2] * anchors[..., 2:] + anchors[..., :2]
    return to_corners(jnp.concatenate([centres, jnp.exp(offsets[..., 2:]) * anchors[..., 2:]], axis=-1))


def best_first(scores: Array, valid: Array, count: int) -> Array:
    """Return the indices of the `count` highest valid scores, then of invalid ones. Ties keep their order."""
    return lax.top_k(jnp.where(valid, scores, -jnp.inf), min(count, len(scores)))[1]


def chosen_first(chosen: Array) -> Array:
    """Return the indices that move the chosen items to the front, in order."""
    return jnp.argsort(~chosen, stable=True)


def suppress(
    boxes: Array, valid: Array, threshold: float, classes: Array | None = None, most: int = 0, inclusive: bool = False
) -> Array:
    """Say which valid boxes, given best first, no better survivor of their class overlaps by more than `threshold`.

    `inclusive` also suppresses at the threshold itself. The search stops after `most` survivors, if that is not 0.
    """

    def keep_next(state: tuple[Array, Array, Any]) -> tuple[Array, Array, Any]:
        kept, waiting, count = state
        best = waiting.argmax()
        shares = overlap(boxes[best], boxes)
        covered = shares >= threshold if inclusive else shares > threshold
        if classes is not None:
            covered &= classes == classes[best]
        is_best = jnp.arange(len(boxes)) == best
        return kept | is_best, waiting & ~covered & ~is_best, count + 1

    start = jnp.zeros_like(valid), valid, 0
    return lax.while_loop(lambda state: state[1].any() & (state[2] < (most or len(boxes))), keep_next, start)[0]


def match_greedily(scores: Array, allowed: Array, most: int) -> Array:
    """Pair rows with columns, the highest allowed score first, at most `most` times. Return each row's column or -1."""
    rows, columns = (jnp.arange(length, dtype="int32") for length in scores.shape)

    def pair_next(state: tuple[Array, Array, Any]) -> tuple[Array, Array, Any]:
        matches, free, count = state
        row, column = jnp.divmod(jnp.where(free, scores, -jnp.inf).argmax().astype("int32"), len(columns))
        return matches.at[row].set(column), free & (rows != row)[:, None] & (columns != column), count + 1

    start = jnp.full_like(rows, -1), allowed, 0
    return lax.while_loop(lambda state: state[1].any() & (state[2] < most), pair_next, start)[0]


def _check_boxes(**named: Array) -> None:
    for name, boxes in named.items():
        check_shape(name, boxes, (*boxes.shape[:-1], 4), "..., 4 coordinates")


@operator("_contrib_box_iou", differentiable=False)
def box_iou(lhs: Array, rhs: Array, *, format: Format = "corner") -> Array:
    """Return the intersection over the union of each box in `lhs` with each in `rhs`."""
    _check_boxes(lhs=lhs, rhs=rhs)
    lhs = lhs.reshape(lhs.shape[:-1] + (1,) * (rhs.ndim - 1) + (4,))
    return overlap(*(to_corners(lax.stop_gradient(boxes), format) for boxes in (lhs, rhs)))


@operator(
    "_contrib_box_nms",
    "_contrib_box_non_maximum_suppression",
    shapes=keeps_shape,
    outputs=("output0",),
    hidden_outputs=1,
    keeps_residuals=True,
)
def box_nms(
    data: Array,
    *,
    overlap_thresh: float = 0.5,
    valid_thresh: float = 0.0,
    topk: int = -1,
    coord_start: int = 2,
    score_index: int = 1,
    id_index: int = -1,
    background_id: int = -1,
    force_suppress: bool = False,
    in_format: Format = "corner",
    out_format: Format = "corner",
) -> Array:
    """Sort the rows by score, and drop those that a better one overlaps. Rows of -1 fill the end.

    Only the `topk` best with a score above `valid_thresh` take part. With an `id_index`, background is dropped, and
    classes suppress each other only under `force_suppress`.
    """
    if data.ndim < 2:
        raise ValueError("data must have the shape (..., boxes, values)")
    count, width = data.shape[-2:]
    if not (0 <= coord_start <= width - 4 and 0 <= score_index < width and id_index < width):
        raise ValueError(f"the 4 coordinates, score_index and id_index must lie within a row of {width} values")
    if topk == 0:
        return data
    place = slice(coord_start, coord_start + 4)

    def one_image(rows: Array) -> Array:
        valid = rows[:, score_index] > valid_thresh
        if id_index >= 0:
            valid &= rows[:, id_index].astype("int32") != background_id
        order = best_first(lax.stop_gradient(rows[:, score_index]), valid, count if topk < 0 else topk)
        best = lax.stop_gradient(rows[order])
        classes = None if force_suppress or id_index < 0 else best[:, id_index].astype("int32")
        kept = suppress(to_corners(best[:, place], in_format), valid[order], overlap_thresh, classes)
        front = chosen_first(kept)
        rows = rows[order[front]]
        if in_format != out_format:
            rows = rows.at[:, place].set((to_corners if out_format == "corner" else to_centers)(rows[:, place]))
        return jnp.pad(jnp.where(kept[front, None], rows, -1), ((0, count - len(rows)), (0, 0)), constant_values=-1)

    return jax.vmap(one_image)(data.reshape(-1, count, width)).reshape(data.shape)


@operator("_contrib_bipartite_matching", outputs=2, differentiable=False)
def bipartite_matching(data: Array, *, is_ascend: bool = False, threshold: float, topk: int = -1) -> list[Array]:
    """Pair rows with columns greedily, while the score is beyond `threshold`. Return the partners of both, or -1."""
    if data.ndim < 2:
        raise ValueError("data must have the shape (..., rows, columns)")
    rows, columns = data.shape[-2:]
    scores = lax.stop_gradient(data).reshape(-1, rows, columns)
    scores, threshold = (-scores, -threshold) if is_ascend else (scores, threshold)
    # MXNet makes one pair more than topk.
    matches = jax.vmap(lambda item: match_greedily(item, item > threshold, topk + 1 if topk > 0 else rows))(scores)
    paired = matches[:, :, None] == jnp.arange(columns)
    partners = matches, jnp.where(paired.any(1), paired.argmax(1), -1)
    return [item.reshape(*data.shape[:-2], -1).astype(data.dtype) for item in partners]


@operator("_contrib_box_encode", outputs=2, differentiable=False)
def box_encode(
    samples: Array, matches: Array, anchors: Array, refs: Array, means: Array, stds: Array
) -> tuple[Array, Array]:
    """Return the normalized offsets from anchors to the `refs` that they match, and a mask of the positive samples."""
    if anchors.ndim != 3 or refs.ndim != 3 or len(refs) != len(anchors):
        raise ValueError("anchors and refs must both have the shape (batch, boxes, 4)")
    _check_boxes(anchors=anchors, refs=refs, means=means, stds=stds)
    for name, array in (("samples", samples), ("matches", matches)):
        check_shape(name, array, anchors.shape[:2], "batch, anchors")
    matched = jnp.take_along_axis(refs, matches.astype("int32")[..., None], axis=1, mode="clip")
    mask = jnp.broadcast_to(samples[..., None] > 0.5, anchors.shape)
    return lax.stop_gradient(jnp.where(mask, (encode(matched, anchors) - means) / stds, 0)), mask.astype(anchors.dtype)


@operator("_contrib_box_decode", shapes=keeps_shape, differentiable=False)
def box_decode(
    data: Array,
    anchors: Array,
    *,
    std0: float = 1.0,
    std1: float = 1.0,
    std2: float = 1.0,
    std3: float = 1.0,
    clip: float = -1.0,
    format: Format = "center",
) -> Array:
    """Turn offsets from anchors, which are in `format`, into corners. A positive `clip` bounds the log-scales."""
    if data.ndim != 3 or data.shape[2] != 4:
        raise ValueError("data must have the shape (batch, anchors, 4)")
    check_shape("anchors", anchors, (1, *data.shape[1:]), "1, anchors, 4")
    offsets = data * jnp.array([std0, std1, std2, std3], data.dtype)
    if clip > 0:
        offsets = offsets.at[..., 2:].min(clip)
    return lax.stop_gradient(decode(offsets, to_centers(anchors, format)))
