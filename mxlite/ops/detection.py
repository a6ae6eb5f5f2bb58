"""The layers of the SSD and Faster R-CNN detectors: anchors, training targets, detections and proposals."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from .boxes import best_first, chosen_first, decode, encode, match_greedily, overlap, suppress, to_centers
from .core.attributes import Floats
from .core.image_rules import check_maps, check_shape
from .core.registry import operator

_VARIANCES = (0.1, 0.1, 0.2, 0.2)


def _variances(values: Floats, dtype: np.dtype) -> np.ndarray:
    if len(values) != 4:
        raise ValueError(f"variances must be 4 numbers, not {values}")
    return np.array(values, dtype)


def _tiled(boxes: np.ndarray, y: Array, x: Array) -> Array:
    """Place boxes of shape (anchors, 4) at each point of a grid, row by row."""
    points = jnp.stack(jnp.meshgrid(x, y) * 2, axis=-1)
    return (points[:, :, None] + boxes.astype(points.dtype)).reshape(-1, 4)


def _anchor_rows(anchor: Array) -> Array:
    check_shape("anchor", anchor, (1, anchor.size // 4, 4), "1, anchors, 4")
    return lax.stop_gradient(anchor[0])


@operator("_contrib_MultiBoxPrior", differentiable=False)
def multibox_prior(
    data: Array,
    *,
    sizes: Floats = (1.0,),
    ratios: Floats = (1.0,),
    clip: bool = False,
    steps: Floats = (-1.0, -1.0),
    offsets: Floats = (0.5, 0.5),
) -> Array:
    """Make anchors around each pixel, as shares of the image: each size at the first ratio, then the other ratios.

    `steps` and `offsets` are (y, x). The result has the shape (1, anchors, 4).
    """
    height, width = check_maps(data.shape)[2:]
    if not sizes or not ratios or min(ratios) <= 0:
        raise ValueError("it needs at least one size and one ratio, and ratios must be positive")
    if len(steps) != 2 or len(offsets) != 2 or steps[0] * steps[1] < 0 or not all(0 <= item <= 1 for item in offsets):
        raise ValueError("steps must be two positive numbers, or two of -1, and offsets two numbers from 0 to 1")
    size, ratio = np.array([(size, ratios[0]) for size in sizes] + [(sizes[0], ratio) for ratio in ratios[1:]]).T
    halves = np.stack([size * np.sqrt(ratio) * height / width, size / np.sqrt(ratio)], axis=1) / 2
    steps = steps if min(steps) > 0 else (1 / height, 1 / width)
    precise = jnp.promote_types(data.dtype, "float32")
    y, x = ((jnp.arange(n, dtype=precise) + offset) * step for n, offset, step in zip((height, width), offsets, steps))
    anchors = _tiled(np.hstack([-halves, halves]), y, x)[None]
    return (anchors.clip(0, 1) if clip else anchors).astype(data.dtype)


@operator(
    "_contrib_MultiBoxTarget",
    outputs=("loc_target", "loc_mask", "cls_target"),
    differentiable=False,
    keeps_residuals=True,
)
def multibox_target(
    anchor: Array,
    label: Array,
    cls_pred: Array,
    *,
    overlap_threshold: float = 0.5,
    ignore_label: float = -1.0,
    negative_mining_ratio: float = -1.0,
    negative_mining_thresh: float = 0.5,
    minimum_negative_samples: int = 0,
    variances: Floats = _VARIANCES,
) -> tuple[Array, Array, Array]:
    """Match anchors to the labels (class, x1, y1, x2, y2), which end at a class of -1. Return offsets, mask, classes.

    Each label takes its best anchor, and other anchors a label that they overlap by more than `overlap_threshold`.
    The rest are background, class 0. With `negative_mining_ratio`, only the worst predicted are; others are ignored.
    """
    anchors = _anchor_rows(anchor)
    if label.ndim != 3 or label.shape[2] < 5 or cls_pred.ndim != 3:
        raise ValueError(
            "label must have the shape (batch, objects, 5 or more), and cls_pred (batch, classes, anchors)"
        )
    check_shape("cls_pred", cls_pred, (len(label), cls_pred.shape[1], len(anchors)), "batch, classes, anchors")

    def one_image(objects: Array, scores: Array) -> tuple[Array, Array, Array]:
        present = jnp.cumsum(objects[:, 0] == -1) == 0
        shares = jnp.where(present, overlap(anchors[:, None], objects[:, 1:5]), -1)
        matches, best = match_greedily(shares, shares > 1e-6, len(objects)), shares.max(1)
        if overlap_threshold > 0:
            matches = jnp.where((matches < 0) & (best > overlap_threshold), shares.argmax(1), matches)
        positive = matches >= 0
        negative = ~positive & present[0]
        if negative_mining_ratio > 0:
            wanted = (positive.sum(dtype="float32") * negative_mining_ratio).astype("int32")
            negative &= best < negative_mining_thresh
            order = jnp.argsort(jnp.where(negative, jax.nn.softmax(scores, axis=0)[0], jnp.inf), stable=True)
            hardest = jnp.arange(len(anchors)) < jnp.maximum(wanted, minimum_negative_samples)
            negative &= jnp.zeros_like(negative).at[order].set(hardest, unique_indices=True)
        matched, mask = objects[matches], jnp.broadcast_to(positive[:, None], anchors.shape)
        offsets = jnp.where(mask, encode(matched[:, 1:5], anchors) / _variances(variances, anchors.dtype), 0)
        classes = jnp.where(positive, matched[:, 0] + 1, jnp.where(negative, 0, ignore_label).astype(anchors.dtype))
        return offsets.ravel(), mask.ravel().astype(anchors.dtype), classes

    return jax.vmap(one_image)(lax.stop_gradient(label), lax.stop_gradient(cls_pred))


@operator("_contrib_MultiBoxDetection", differentiable=False, keeps_residuals=True)
def multibox_detection(
    cls_prob: Array,
    loc_pred: Array,
    anchor: Array,
    *,
    clip: bool = True,
    threshold: float = 0.01,
    background_id: int = 0,
    nms_threshold: float = 0.5,
    force_suppress: bool = False,
    variances: Floats = _VARIANCES,
    nms_topk: int = -1,
) -> Array:
    """Turn predictions into rows of (class, score, x1, y1, x2, y2), best first. Dropped rows have the class -1.

    Classes are numbered without the background.
    """
    anchors = _anchor_rows(anchor)
    count = len(anchors)
    if cls_prob.ndim != 3 or not 0 <= background_id < cls_prob.shape[1] or cls_prob.shape[1] < 2:
        raise ValueError("cls_prob must have the shape (batch, classes, anchors), with background_id and another class")
    check_shape("cls_prob", cls_prob, (*cls_prob.shape[:2], count), "batch, classes, anchors")
    check_shape("loc_pred", loc_pred, (cls_prob.shape[0], 4 * count), "batch, 4 * anchors")

    def one_image(probabilities: Array, offsets: Array) -> Array:
        probabilities = jnp.delete(probabilities, background_id, axis=0)
        scores, classes = probabilities.max(0), probabilities.argmax(0).astype(anchors.dtype)
        boxes = decode(offsets.reshape(-1, 4) * _variances(variances, anchors.dtype), to_centers(anchors))
        valid = scores >= threshold
        rows = jnp.where(valid[:, None], jnp.column_stack([classes, scores, boxes.clip(0, 1) if clip else boxes]), -1)
        found = rows[chosen_first(valid)]
        if not 0 < nms_threshold <= 1:
            return found
        order = best_first(scores, valid, nms_topk if nms_topk > 0 else count)
        best = rows[order]
        kept = suppress(
            best[:, 2:], valid[order], nms_threshold, None if force_suppress else best[:, 0], inclusive=True
        )
        return jnp.concatenate(
            [best.at[:, 0].set(jnp.where(kept, best[:, 0], -1)), found[len(best) :].at[:, 0].set(-1)]
        )

    return jax.vmap(one_image)(lax.stop_gradient(cls_prob), lax.stop_gradient(loc_pred))


def _base_anchors(stride: int, scales: Floats, ratios: Floats) -> np.ndarray:
    """Return the anchors of the first cell, with Faster R-CNN's rounding to whole pixels."""
    widths = np.floor(np.sqrt(np.floor(stride**2 / np.array(ratios))) + 0.5)
    sides = np.stack([widths, np.floor(widths * ratios + 0.5)], axis=1)[:, None] * np.array(scales)[:, None]
    halves = (sides.reshape(-1, 2) - 1) / 2
    return np.hstack([-halves, halves]) + (stride - 1) / 2


_PROPOSAL_RULES = {
    "outputs": lambda attrs: ("output", "score") if attrs.output_score else ("output",),
    "hidden_outputs": lambda attrs: int(not attrs.output_score),
    "weights": lambda attrs, data: {
        "bbox_pred": (data[0], 2 * check_maps(data)[1], *data[2:]),
        "im_info": (data[0], 3),
    },
    "differentiable": False,
    "keeps_residuals": True,
}


@operator("_contrib_Proposal", **_PROPOSAL_RULES)
@operator("_contrib_MultiProposal", **_PROPOSAL_RULES)
def proposal(
    cls_prob: Array,
    bbox_pred: Array,
    im_info: Array,
    *,
    rpn_pre_nms_top_n: int = 6000,
    rpn_post_nms_top_n: int = 300,
    threshold: float = 0.7,
    rpn_min_size: int = 16,
    scales: Floats = (4.0, 8.0, 16.0, 32.0),
    ratios: Floats = (0.5, 1.0, 2.0),
    feature_stride: int = 16,
    output_score: bool = False,
    iou_loss: bool = False,
) -> list[Array]:
    """Return `rpn_post_nms_top_n` regions for each image, as rows of (image, x1, y1, x2, y2), repeating if too few.

    `im_info` holds each image's height, width and scale. With `iou_loss`, `bbox_pred` is added to the anchors' corners.
    """
    batch, _, height, width = cls_prob.shape
    if min(rpn_post_nms_top_n, feature_stride, len(scales), len(ratios)) < 1 or min(ratios) <= 0:
        raise ValueError("rpn_post_nms_top_n, feature_stride and the ratios must be positive, and scales not empty")
    base = _base_anchors(feature_stride, scales, ratios)
    check_shape(
        "cls_prob", cls_prob, (batch, 2 * len(base), height, width), "batch, 2 * scales * ratios, height, width"
    )
    y, x = (jnp.arange(length, dtype=cls_prob.dtype) for length in (height, width))
    anchors = _tiled(base, y * feature_stride, x * feature_stride)
    # Corners are the boxes' own last pixels here, so sizes are one more than their differences.
    last_pixel = np.array([0, 0, 1, 1], cls_prob.dtype)

    def one_image(scores: Array, offsets: Array, info: Array) -> tuple[Array, Array]:
        offsets = offsets.transpose(1, 2, 0).reshape(-1, 4)
        boxes = anchors + offsets if iou_loss else decode(offsets, to_centers(anchors + last_pixel)) - last_pixel
        boxes = boxes.clip(0, jnp.tile(info[1::-1], 2) - 1)
        in_image = (y < info[0] // feature_stride)[:, None] & (x < info[1] // feature_stride)
        scores = jnp.where(in_image, scores[len(base) :], -1).transpose(1, 2, 0).ravel()
        least = rpn_min_size * info[2]
        small = (boxes[:, 2:] - boxes[:, :2] + 1 < least).any(1)
        boxes, scores = boxes + small[:, None] * least * (last_pixel - 0.5), jnp.where(small, -1, scores)
        order = lax.top_k(scores, min(len(scores), rpn_pre_nms_top_n) if rpn_pre_nms_top_n > 0 else len(scores))[1]
        kept = suppress(boxes[order] + last_pixel, jnp.ones(len(order), bool), threshold, most=rpn_post_nms_top_n)
        chosen = order[chosen_first(kept)[jnp.arange(rpn_post_nms_top_n) % kept.sum()]]
        return boxes[chosen], scores[chosen]

    boxes, scores = jax.vmap(one_image)(*map(lax.stop_gradient, (cls_prob, bbox_pred, im_info)))
    images = jnp.arange(batch, dtype=boxes.dtype).repeat(rpn_post_nms_top_n)
    return [jnp.column_stack([images, boxes.reshape(-1, 4)]), scores.reshape(-1, 1)][: 1 + output_score]
