"""Cases for images, detection and the rest of `contrib`."""

from collections.abc import Iterator

import numpy as np

from ..drawing import Case, Draw, Shape, call, fixed


def image(d: Draw) -> Iterator[Case]:
    """The `image` operators, resizing and warping. Random operators get a range of one value."""
    shape, factor = (*d.sizes(d.randint(0, 1)), *d.sizes(2, 5, 9), 3), d.number(0.3, 1.5)

    def picture() -> np.ndarray:
        return fixed(d.real(shape, d.pick("uint8", "float32"), 0, 255))

    yield call("image.to_tensor", picture())
    yield call("image.crop", picture(), *d.sizes(2, 0, 2), *d.sizes(2, 1, 3))
    for interp in range(5):
        size = d.pick(d.randint(3, 12), d.sizes(2, 3, 12))
        yield call("image.resize", picture(), size=size, keep_ratio=d.flag(), interp=interp)
    yield call("image.normalize", d.real((*shape[:-3], 3, 2, 4)), mean=d.pick(0.4, (0.1, 0.2, 0.3)), std=d.number())
    shape = shape[-3:]
    for name in ("flip_left_right", "flip_top_bottom"):
        yield call(f"image.{name}", picture())
    for name in ("brightness", "contrast", "saturation", "hue"):
        yield call(f"image.random_{name}", picture(), factor, factor)
    yield call("image.adjust_lighting", picture(), alpha=tuple(d.number(-0.3, 0.3) for _ in range(3)))
    maps, (height, width) = d.real((2, 2, *d.sizes(2, 4, 7))), d.sizes(2, 1, 9)
    yield call("contrib.BilinearResize2D", maps, height=height, width=width, **d.some(align_corners=d.flag()))
    scales = {"scale_height": d.number(0.5), "scale_width": d.number(0.5)}
    yield call("contrib.BilinearResize2D", maps, **scales, mode=d.pick("size", "odd_scale"))
    yield call("contrib.BilinearResize2D", maps, mode=f"to_{d.pick('even', 'odd')}_{d.pick('up', 'down')}")
    yield call("contrib.AdaptiveAvgPooling2D", maps, output_size=d.pick(height, (height, width)))
    yield call("BilinearSampler", maps, d.real((2, 2, height, width), low=-1.3, high=1.3))
    target = {"transform_type": "affine", "target_shape": d.sizes(2, 2, 5)}
    yield call("GridGenerator", d.real((2, 6)), **target)
    yield call("GridGenerator", maps, transform_type="warp")
    yield call("SpatialTransformer", maps, d.real((2, 6), low=-0.7, high=0.7), sampler_type="bilinear", **target)
    options = d.some(kernel_size=d.pick(1, 3), stride1=d.randint(1, 2), stride2=d.randint(1, 2), is_multiply=d.flag())
    yield call("Correlation", maps, d.real(maps.shape), max_displacement=d.randint(1, 2), pad_size=2, **options)


def _boxes(d: Draw, shape: Shape, scale: float = 1) -> np.ndarray:
    corner = d.real((*shape, 2), low=0, high=0.5)
    return fixed(np.concatenate([corner, corner + d.real((*shape, 2), low=0.2, high=0.5)], -1) * scale)


def _regions(d: Draw) -> Iterator[Case]:
    rois = fixed(np.concatenate([d.whole((3, 1), 0, 1), _boxes(d, (3,), 14) - 1], -1))
    maps, scale = d.real((2, 8, *d.sizes(2, 5, 8))), d.pick(0.5, 1, 0.3)
    yield call("ROIPooling", maps, rois, pooled_size=d.sizes(2, 1, 3), spatial_scale=scale)
    for sensitive in (False, True):
        options = d.some(sample_ratio=d.pick(-1, 1, 2), aligned=d.flag())
        size = (2, 2) if sensitive else d.sizes(2, 1, 3)
        yield call("contrib.ROIAlign", maps, rois, size, scale, position_sensitive=sensitive, **options)
    turned = fixed(np.concatenate([d.whole((3, 1), 0, 1), d.real((3, 4), low=0, high=9), d.real((3, 1)) * 90], -1))
    options = {"pooled_size": d.sizes(2, 1, 3), "spatial_scale": scale, "sampling_ratio": d.randint(1, 3)}
    yield call("contrib.RROIAlign", fixed(maps), turned, **options)
    yield call("contrib.PSROIPooling", maps, rois, spatial_scale=scale, output_dim=2, pooled_size=2)
    options = {"spatial_scale": scale, "output_dim": 2, "group_size": 2, "pooled_size": 2, "trans_std": 0.1}
    yield call("contrib.DeformablePSROIPooling", maps, rois, d.real((3, 2, 2, 2)), sample_per_part=2, **options)
    for modulated in (False, True):
        kernel, (groups, parts, stride, dilate), pad = d.sizes(2, 1, 3), d.sizes(4, 1, 2), d.randint(0, 1)
        out = [(size + 2 * pad - dilate * (k - 1) - 1) // stride + 1 for size, k in zip(maps.shape[2:], kernel)]
        taps = parts * kernel[0] * kernel[1]
        inputs = [maps, d.real((2, 2 * taps, *out))] + [d.real((2, taps, *out), low=0, high=1)] * modulated
        inputs += [d.real((2, 8 // groups, *kernel)), d.real((2,))]
        options = {"kernel": kernel, "stride": (stride,) * 2, "dilate": (dilate,) * 2, "pad": (pad,) * 2}
        name = f"contrib.{'Modulated' * modulated}DeformableConvolution"
        yield call(name, *inputs, num_filter=2, num_group=groups, num_deformable_group=parts, **options)


def detection(d: Draw) -> Iterator[Case]:
    """Boxes, anchors and regions."""
    yield from _regions(d)
    count, overlap = d.randint(6, 14), d.number(0.2, 0.6)
    layout = d.pick("corner", "center")
    yield call("contrib.box_iou", _boxes(d, d.shape(1, 2)), _boxes(d, d.shape(1, 2)), format=layout)
    for _ in range(2):
        scores = d.real((2, count, 1), low=-0.2, high=1)
        rows = np.concatenate([d.whole((2, count, 1), 0, 2), scores, _boxes(d, (2, count))], -1)
        options = d.some(valid_thresh=d.number(0, 0.3), topk=d.randint(1, 8), id_index=0, force_suppress=d.flag())
        options |= d.some(background_id=d.pick(-1, 0), in_format=layout, out_format=d.pick("corner", "center"))
        yield call("contrib.box_nms", np.asarray(rows), overlap_thresh=overlap, **options)
    options = d.some(sizes=(0.3, d.number()), ratios=(d.number(), 1, 2), clip=d.flag(), offsets=(0.2, 0.6))
    yield call("contrib.MultiBoxPrior", fixed(d.real((1, 2, *d.sizes(2)))), **options, **d.some(steps=(0.2, 0.3)))
    anchors, scores = _boxes(d, (1, count)), fixed(d.real((2, 3, count), low=0, high=1))
    labels = np.concatenate([d.whole((2, 3, 1), 0, 1), _boxes(d, (2, 3))], -1)
    labels[1, d.randint(0, 3) :] = -1
    options = d.some(negative_mining_ratio=d.pick(1, 3), ignore_label=-2, minimum_negative_samples=d.randint(0, 4))
    yield call("contrib.MultiBoxTarget", anchors, fixed(labels), scores, overlap_threshold=overlap, **options)
    options = d.some(clip=d.flag(), threshold=d.number(0, 0.6), force_suppress=d.flag(), nms_topk=d.randint(2, 8))
    offsets = fixed(d.real((2, count * 4)))
    yield call("contrib.MultiBoxDetection", scores, offsets, anchors, nms_threshold=overlap, **options)
    options = d.some(is_ascend=d.flag(), topk=d.randint(1, 3))
    yield call("contrib.bipartite_matching", fixed(d.real(d.shape(2, 3))), threshold=d.number(-1, 1), **options)
    options = d.some(std0=0.1, std2=0.2, clip=d.number(), format=layout)
    yield call("contrib.box_decode", offsets.reshape(2, count, 4), anchors, **options)
    inputs = d.whole((2, count), -1, 1), d.whole((2, count), 0, 2), _boxes(d, (2, count)), _boxes(d, (2, 3))
    yield call("contrib.box_encode", *inputs, fixed(d.real((4,))), fixed(d.real((4,), low=0.1)))
    for name, batch in (("Proposal", 1), ("MultiProposal", 2)):
        inputs = d.real((batch, 8, 3, 4), low=0, high=1), d.real((batch, 16, 3, 4), low=-0.5, high=0.5)
        options = {"scales": (1, 2), "ratios": (0.5, 1), "rpn_post_nms_top_n": count, "output_score": True}
        options |= d.some(rpn_pre_nms_top_n=d.randint(15, 40), threshold=overlap, rpn_min_size=d.randint(2, 12))
        yield call(f"contrib.{name}", *map(fixed, inputs), fixed([[48, 60, 1]] * batch, "float32"), **options)


def contrib(d: Draw) -> Iterator[Case]:
    """Attention, and the small operators of `contrib`."""
    shape = d.shape(2)
    for name in ("div_sqrt_dim", "round_ste", "sign_ste"):
        yield call(f"contrib.{name}", d.values(shape, "float32"))
    yield call("contrib.quadratic", d.real(shape), **d.some(a=d.number(), b=d.number(), c=d.number()))
    yield call("contrib.gradientmultiplier", d.real(shape), scalar=d.number())
    yield call("contrib.index_array", fixed(d.real(shape)), **d.some(axes=d.axes(shape)))
    yield call("contrib.arange_like", fixed(d.real(shape)), **d.some(start=d.number(), step=2, axis=d.axis(shape)))
    yield call("contrib.index_copy", d.real((4, 2)), fixed(d.sample(range(4), 2), "int64"), d.real((2, 2)))
    yield call("contrib.boolean_mask", d.real((4, 2)), fixed([1, *d.sizes(3, 0, 1)], "float32")).but(may_be_graph=False)
    yield call("histogram", fixed(d.real(shape)), bins=d.randint(1, 5), range=(-1, 1.5))
    steps, other, batch, heads, width = d.sizes(5, 1, 3)
    name, size = "contrib.interleaved_matmul_", heads * width
    own, pairs = d.real((steps, batch, 3 * size)), d.real((other, batch, 2 * size))
    yield call(f"{name}selfatt_qk", own, heads=heads)
    yield call(f"{name}selfatt_valatt", own, d.real((batch * heads, steps, steps)), heads=heads)
    yield call(f"{name}encdec_qk", d.real((steps, batch, size)), pairs, heads=heads)
    yield call(f"{name}encdec_valatt", pairs, d.real((batch * heads, steps, other)), heads=heads)
