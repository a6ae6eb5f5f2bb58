"""Changing the size of feature maps, and sampling from them."""

import math
from typing import Any

from ...graph import Output
from .elementwise import plus
from .rules import Sized, rule
from .sizes import Free, call, counting, divided, filled, number
from .values import Site, Value


@rule("Resize Upsample")
def resize(site: Site, data: Value, *rest: Value) -> Sized:
    site.require(antialias=0, keep_aspect_ratio_policy="stretch")
    is_early = site.opset < 11
    axes = [axis % data.ndim for axis in site.get("axes", range(data.ndim))]
    sizes, scales = list(data.shape), dict.fromkeys(range(data.ndim), 1.0)
    if site.input(3) is not None:
        scales = {}
        for axis, size in zip(axes, rest[2].sizes()):
            sizes[axis] = size
    else:
        scales |= zip(axes, site.numbers("scales", 1 if is_early else 2))
        sizes = [_scaled(size, scales[at]) for at, size in enumerate(sizes)]
    places = "asymmetric" if is_early else site.get("coordinate_transformation_mode", "half_pixel")
    mode = site.get("mode", "nearest")
    if mode == "nearest":
        rounding = "floor" if is_early else site.get("nearest_mode", "round_prefer_floor")
        output = data.output
        for axis, (old, new) in enumerate(zip(data.shape, sizes)):
            output = output if old == new else _nearest(output, axis, old, new, scales.get(axis), places, rounding)
        return Sized(output, sizes)
    if mode != "linear" or data.ndim != 4 or tuple(sizes[:2]) != data.shape[:2]:
        raise ValueError("only the nearest pixel, and linear interpolation of the height and width, are supported")
    # MXNet finds the scale from the sizes, and takes a single pixel from the corner.
    is_exact = all(scale == int(scale) or data.shape[at] * scale == sizes[at] for at, scale in scales.items())
    is_centred = is_exact and (places == "pytorch_half_pixel" or (places == "half_pixel" and 1 not in sizes[2:]))
    if places != "align_corners" and not is_centred:
        raise ValueError(f"linear interpolation with {places} is not supported at these sizes")
    return Sized(
        call(
            "_contrib_BilinearResize2D",
            data.output,
            filled([1, 1, *sizes[2:]], 0, data.dtype),
            mode="like",
            align_corners=not is_centred,
        ),
        sizes,
    )


def _scaled(size: Any, scale: float) -> Any:
    if not isinstance(size, Free):
        return math.floor(size * scale)
    above, below = scale.as_integer_ratio()
    if below > 64:
        raise ValueError(f"with the scale {scale:g}, the sizes of its input must be fixed")
    return size * above // below


def _nearest(data: Output, axis: int, old: Any, new: Any, scale: float | None, places: str, rounding: str) -> Output:
    factor, is_centred = divided(new, old), places in ("half_pixel", "pytorch_half_pixel")
    is_plain = (places, rounding) == ("asymmetric", "floor") or (is_centred and rounding.startswith("round"))
    if is_plain and isinstance(factor, int) and scale in (None, factor):
        return call("repeat", data, repeats=factor, axis=axis)
    if not is_centred and places not in ("asymmetric", "align_corners"):
        raise ValueError(f"coordinate_transformation_mode={places} is not supported")
    ends = -1 if places == "align_corners" else 0
    pixels = plus(counting(new), 0.5 * is_centred)
    if scale is None or ends:
        steps = call("_maximum_scalar", plus(number(new), ends), scalar=1)
        pixels = call("broadcast_div", call("broadcast_mul", pixels, plus(number(old), ends)), steps)
    else:
        pixels = call("_div_scalar", pixels, scalar=scale)
    if places == "pytorch_half_pixel":
        pixels = call("broadcast_mul", plus(pixels, -0.5), call("_greater_scalar", number(new), scalar=1))
    else:
        pixels = plus(pixels, -0.5 * is_centred)
    name, shift = {"round_prefer_floor": ("ceil", -0.5), "round_prefer_ceil": ("floor", 0.5)}.get(
        rounding, (rounding, 0)
    )
    return call("take", data, call(name, plus(pixels, shift)), axis=axis)


@rule("GridSample")
def grid_sample(site: Site, data: Value, grid: Value) -> Output:
    site.require(mode="linear" if site.opset >= 20 else "bilinear", padding_mode="zeros")
    if data.ndim != 4:
        raise ValueError("it must have two spatial axes")
    places = call("transpose", grid.output, axes=(0, 3, 1, 2))
    if not site.get("align_corners"):
        sizes = call(
            "Reshape", call("Concat", *(number(size, data.dtype) for size in data.shape[:1:-1]), dim=0), shape=(2, 1, 1)
        )
        places = call("broadcast_mul", places, call("elemwise_div", sizes, plus(sizes, -1)))
    return call("BilinearSampler", data.output, places)


@rule("MaxRoiPool")
def roi_pooling(site: Site, data: Value, rois: Value) -> Output:
    options = {"pooled_size": tuple(site.get("pooled_shape")), "spatial_scale": site.get("spatial_scale", 1.0)}
    return call("ROIPooling", data.output, rois.output, **options)


@rule("RoiAlign")
def roi_align(site: Site, data: Value, boxes: Value, images: Value) -> Output:
    site.require(mode="avg")
    which = call("expand_dims", call("Cast", images.output, dtype=str(boxes.dtype)), axis=1)
    return call(
        "_contrib_ROIAlign",
        data.output,
        call("Concat", which, boxes.output),
        pooled_size=(site.get("output_height", 1), site.get("output_width", 1)),
        spatial_scale=site.get("spatial_scale", 1.0),
        sample_ratio=site.get("sampling_ratio") or -1,
        aligned=site.opset >= 16 and site.get("coordinate_transformation_mode", "half_pixel") == "half_pixel",
    )
