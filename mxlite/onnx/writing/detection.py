"""Anchors, boxes and non-maximum suppression. Results keep MXNet's fixed shapes, with -1 in dropped rows."""

import math

import numpy as np

from ...ops import Attrs
from .reductions import ranked
from .rules import rule
from .tensor import END, Size, Tensor, concat, constant, count, full, number, op, reduce, where


def _halves(boxes: Tensor) -> tuple[Tensor, Tensor]:
    return boxes.cut(-1, 0, 2), boxes.cut(-1, 2, 4)


def _to_corners(boxes: Tensor, format: str = "center") -> Tensor:
    centres, sizes = _halves(boxes)
    return boxes if format == "corner" else concat([centres - sizes / 2, centres + sizes / 2], -1)


def _to_centers(boxes: Tensor, format: str = "corner") -> Tensor:
    low, high = _halves(boxes)
    return boxes if format == "center" else concat([(low + high) / 2, high - low], -1)


def _decoded(offsets: Tensor, anchors: Tensor, limit: float = -1) -> Tensor:
    """Return the corners of boxes, from their offsets to anchors that are given by centres."""
    (shifts, scales), (centres, sizes) = _halves(offsets), _halves(anchors)
    scales = op("Min", scales, limit) if limit > 0 else scales
    return _to_corners(concat([shifts * sizes + centres, op("Exp", scales) * sizes], -1))


def _column(rows: Tensor, index: int) -> Tensor:
    return op("Gather", rows, constant(index, "int64"), axis=-1)


def _taken(rows: Tensor, order: Tensor) -> Tensor:
    """Take each image's rows in its own order."""
    return op("GatherND", rows, order.unsqueeze(2), batch_dims=1, sizes=[*order.shape, *rows.shape[2:]])


def _at_most(size: Size, limit: int) -> Size:
    return size if limit <= 0 else op("Min", size, limit) if isinstance(size, Tensor) else min(size, limit)


def _best_first(scores: Tensor, valid: Tensor, limit: int) -> Tensor:
    return ranked(where(valid, scores, -math.inf), 1, _at_most(scores.shape[1], limit))[1]


def _chosen_first(chosen: Tensor) -> Tensor:
    return ranked(chosen.astype("float32"), 1, chosen.shape[1])[1]


def _survivors(boxes: Tensor, valid: Tensor, threshold: float, classes: Tensor | None) -> Tensor:
    """Say which valid boxes, given best first, no better survivor of their class overlaps by more than `threshold`."""
    if threshold < 0:
        raise ValueError("its threshold is negative")
    members = valid.unsqueeze(1)
    if classes is not None:
        flat = classes.astype("int64")
        present = op("Unique", where(valid, flat, 0).reshape(-1), sizes=[None])
        members &= op("Equal", flat.unsqueeze(1), present.unsqueeze(1))
    # ONNX would turn a box whose corners are swapped, where MXNet finds it empty.
    low, high = _halves(boxes.astype("float32"))
    scores = where(members, (boxes.shape[1] - count(boxes.shape[1])).astype("float32"), -1)
    corners = concat([low, op("Max", low, high)], -1)
    found = op("NonMaxSuppression", corners, scores, [END >> 32], min(threshold, 1), 0, sizes=[None, 3])
    places = op("Gather", found, [0, 2], axis=1)
    return op("ScatterND", full(valid.shape, 0, "float32"), places, full(found.shape[:1], 1, "float32")) > 0


@rule("_contrib_box_nms")
def box_nms(attrs: Attrs, data: Tensor) -> Tensor:
    if attrs.topk == 0:
        return data
    rows, start = data.reshape(-1, *data.shape[-2:]), attrs.coord_start
    scores = _column(rows, attrs.score_index)
    valid = scores > attrs.valid_thresh
    if attrs.id_index >= 0:
        valid &= ~op("Equal", _column(rows, attrs.id_index).astype("int32"), attrs.background_id)
    order = _best_first(scores, valid, attrs.topk)
    best = _taken(rows, order)
    boxes = best.cut(2, start, start + 4)
    classes = None if attrs.force_suppress or attrs.id_index < 0 else _column(best, attrs.id_index)
    kept = _survivors(_to_corners(boxes, attrs.in_format), _taken(valid, order), attrs.overlap_thresh, classes)
    if attrs.in_format != attrs.out_format:
        converted = (_to_corners if attrs.out_format == "corner" else _to_centers)(boxes)
        best = concat([best.cut(2, 0, start), converted, best.cut(2, start + 4)], 2)
    shown = _taken(where(kept.unsqueeze(2), best, -1), _chosen_first(kept))
    widths = [0, 0, 0, 0, rows.shape[1] - order.shape[1], 0]
    return op("Pad", shown, widths, -1, sizes=rows.shape).reshape(*data.shape)


@rule("_contrib_box_decode")
def box_decode(attrs: Attrs, data: Tensor, anchors: Tensor) -> Tensor:
    offsets = data * constant([attrs.std0, attrs.std1, attrs.std2, attrs.std3], data.dtype)
    return _decoded(offsets, _to_centers(anchors, attrs.format), attrs.clip)


@rule("_contrib_box_iou")
def box_iou(attrs: Attrs, lhs: Tensor, rhs: Tensor) -> Tensor:
    def area(low: Tensor, high: Tensor) -> Tensor:
        return reduce("Prod", op("Max", high - low, 0), [-1], False)

    spread = lhs.unsqueeze(*range(lhs.ndim - 1, lhs.ndim + rhs.ndim - 2))
    first, second = (_halves(_to_corners(boxes, attrs.format)) for boxes in (spread, rhs))
    shared = area(op("Max", first[0], second[0]), op("Min", first[1], second[1]))
    return where(shared > 0, shared / (area(*first) + area(*second) - shared), 0)


@rule("_contrib_MultiBoxPrior")
def multibox_prior(attrs: Attrs, data: Tensor) -> Tensor:
    pairs = [(size, attrs.ratios[0]) for size in attrs.sizes] + [(attrs.sizes[0], ratio) for ratio in attrs.ratios[1:]]
    size, ratio = np.array(pairs).T
    height, width = (number(length, "float32") for length in data.shape[2:])
    steps = attrs.steps if min(attrs.steps) > 0 else (1 / height, 1 / width)
    y, x = (
        (count(length).astype("float32") + offset) * step
        for length, offset, step in zip(data.shape[2:], attrs.offsets, steps)
    )
    across, down = (constant(half[:, None], "float32") for half in (size * ratio**0.5 / 2, size / ratio**0.5 / 2))
    x, y, across = x.unsqueeze(1, 2), y.unsqueeze(1, 2, 3), across * height / width
    sides = [side.expand(*data.shape[2:], len(pairs), 1) for side in (x - across, y - down, x + across, y + down)]
    anchors = concat(sides, 3).reshape(1, -1, 4)
    return (op("Clip", anchors, 0, 1) if attrs.clip else anchors).astype(data.dtype)


@rule("_contrib_MultiBoxDetection")
def multibox_detection(attrs: Attrs, probabilities: Tensor, offsets: Tensor, anchors: Tensor) -> Tensor:
    skipped = attrs.background_id
    probabilities = concat([probabilities.cut(1, 0, skipped)] * bool(skipped) + [probabilities.cut(1, skipped + 1)], 1)
    scores, classes = reduce("Max", probabilities, [1], False), op("ArgMax", probabilities, axis=1, keepdims=0)
    offsets = offsets.reshape(offsets.shape[0], -1, 4) * constant(attrs.variances, offsets.dtype)
    boxes, valid = _decoded(offsets, _to_centers(anchors)), scores >= attrs.threshold
    columns = [
        classes.astype(scores.dtype).unsqueeze(2),
        scores.unsqueeze(2),
        op("Clip", boxes, 0, 1) if attrs.clip else boxes,
    ]
    rows = where(valid.unsqueeze(2), concat(columns, 2), -1)
    found = _taken(rows, _chosen_first(valid))
    if not 0 < attrs.nms_threshold <= 1:
        return found
    order = _best_first(scores, valid, attrs.nms_topk)
    best = _taken(rows, order)
    # This operator also suppresses at the threshold itself.
    threshold = float(np.nextafter(np.float32(attrs.nms_threshold), np.float32(0)))
    kept = _survivors(
        best.cut(2, 2), _taken(valid, order), threshold, None if attrs.force_suppress else _column(best, 0)
    )
    names = where(kept, _column(best, 0), -1).unsqueeze(2)
    names = op("Pad", names, [0, 0, 0, 0, rows.shape[1] - order.shape[1], 0], -1, sizes=[*rows.shape[:2], 1])
    return concat([names, concat([best, found.cut(1, order.shape[1])], 1).cut(2, 1)], 2).reshape(*rows.shape[:2], 6)
