"""The values of the vision, detection, image and contrib operators, against formulas and cases worked by hand."""

import colorsys
import math

import numpy as np
import pytest

import mxlite as mx
from mxlite.ndarray.dispatch import invoke

pytestmark = pytest.mark.usefixtures("tier")

RNG = np.random.default_rng(0)
SQUARE = [[[[1, 2], [3, 4]]]]
# Pixel (y, x) holds 10 * y + x, so that interpolating and averaging give their own coordinates.
RAMP = (10 * np.arange(4)[:, None] + np.arange(6))[None, None]
FOUR_RAMPS = RAMP + 100 * np.arange(4)[:, None, None]
IMAGE = RNG.uniform(0, 255, (2, 3, 3))
GREY = IMAGE @ [[0.299], [0.587], [0.114]]
HALF = {"min_factor": 0.5, "max_factor": 0.5}
QKV = RNG.normal(size=(3, 1, 2, 3, 4))
WEIGHTS = RNG.normal(size=(2, 3, 3))
PRODUCTS = np.einsum("qhd,khd->hqk", QKV[:, 0, :, 0], QKV[:, 0, :, 1]) / 2
ATTENDED = np.einsum("hqk,khd->qhd", WEIGHTS, QKV[:, 0, :, 2]).reshape(3, 1, 8)
SCORED = [[0, 0.5, 0, 0, 4, 4], [1, 0.6, 0, 0, 4, 5], [0, 0.9, 0, 1, 4, 4], [0, 0.3, 6, 6, 9, 9]]
DROPPED = [-1] * 6
ANCHORS = [[[0, 0, 0.4, 0.4], [0, 0, 0.4, 0.5], [0.5, 0.5, 1, 1], [0.6, 0, 1, 0.4]]]
LABELS = [[[2, 0, 0, 0.4, 0.4], [-1] * 5]]
BACKGROUND = [[[0, 0, 3, -3], [0, 0, 0, 0]]]
TARGETS = ([[0] * 5 + [-1, 0, 5 * math.log(0.8)] + [0] * 8], [[1] * 8 + [0] * 8])
PROBABILITIES = [[[0.1, 0.05, 0.3, 1], [0.8, 0.9, 0, 0], [0.1, 0.05, 0.7, 0]]]
AFFINE = {"transform_type": "affine", "target_shape": (2, 2)}
ONE_TO_ONE = {"spatial_scale": 1}
BY_POSITION = {"spatial_scale": 1, "output_dim": 1, "pooled_size": 2, "group_size": 2}
POINTWISE = {"kernel": (1, 1), "num_filter": 1, "no_bias": True}
HALF_LEFT = np.stack([np.zeros((2, 2)), np.full((2, 2), -0.5)])[None]
RPN = {"scales": (1,), "ratios": (1,), "feature_stride": 4, "rpn_min_size": 1, "rpn_post_nms_top_n": 3}


def run(name, inputs, attributes):
    arrays = [item if isinstance(item, mx.nd.NDArray) else mx.nd.array(item) for item in inputs]
    results = invoke(name if name in mx.ops.OPERATORS else f"_contrib_{name}", arrays, attributes)
    return [result.asnumpy() for result in mx.base.as_list(results)]


def case(name, *inputs, gives, **attributes):
    return pytest.param(name, inputs, attributes, gives, id=name)


def turned(image, turn):
    pixels = [colorsys.rgb_to_hls(*pixel) for pixel in image.reshape(-1, 3) / 255]
    return np.reshape([colorsys.hls_to_rgb(hue + turn, *rest) for hue, *rest in pixels], image.shape) * 255


# A tuple holds several outputs.
VALUES = [
    case(
        "UpSampling",
        [[[[10]]]],
        SQUARE,
        scale=2,
        sample_type="nearest",
        multi_input_mode="sum",
        gives=np.add(SQUARE, 10),
    ),
    case("BilinearResize2D", SQUARE, height=3, width=2, gives=[[[[1, 2], [2, 3], [3, 4]]]]),
    case(
        "BilinearResize2D", [[[[0, 4]]]], scale_height=1, scale_width=2, align_corners=False, gives=[[[[0, 1, 3, 4]]]]
    ),
    case("BilinearResize2D", [[[[0, 4]]]], mode="to_odd_up", gives=[[[[0, 2, 4]]]]),
    case("BilinearResize2D", RAMP, SQUARE, mode="like", gives=[[[[0, 5], [30, 35]]]]),
    case("AdaptiveAvgPooling2D", RAMP, output_size=(3, 2), gives=[[[[6, 9], [16, 19], [26, 29]]]]),
    case("AdaptiveAvgPooling2D", RAMP, gives=[[[[17.5]]]]),
    case("GridGenerator", [[1, 0, 0.5, 0, 2, 0]], **AFFINE, gives=[[[[-0.5, 1.5]] * 2, [[-2, -2], [2, 2]]]]),
    case("GridGenerator", HALF_LEFT, transform_type="warp", gives=[[[[-1, 1]] * 2, [[-2, -2], [0, 0]]]]),
    case("BilinearSampler", SQUARE, [[[[0, 2, 9]], [[0, 1, 0]]]], gives=[[[[2.5, 2, 0]]]]),
    case(
        "SpatialTransformer",
        SQUARE,
        [[0, 1, 0, 1, 0, 0]],
        **AFFINE,
        sampler_type="bilinear",
        gives=[[[[1, 3], [2, 4]]]],
    ),
    case("Correlation", np.full((1, 1, 3, 3), 2), RAMP[..., :3, :3], gives=2 * RAMP[..., :3, :3].reshape(1, 9, 1, 1)),
    case("DeformableConvolution", SQUARE, HALF_LEFT, [[[[2]]]], **POINTWISE, gives=[[[[0, 3], [0, 7]]]]),
    case(
        "ModulatedDeformableConvolution", SQUARE, HALF_LEFT, SQUARE, [[[[2]]]], **POINTWISE, gives=[[[[1, 6], [9, 28]]]]
    ),
    case(
        "ROIPooling",
        -RAMP,
        [[0, 1, 1, 5, 2], [0, 8, 8, 9, 9], [-1, 0, 0, 3, 3]],
        pooled_size=(1, 2),
        **ONE_TO_ONE,
        gives=[[[[-11, -13]]], [[[0, 0]]], [[[0, 0]]]],
    ),
    case("ROIAlign", RAMP, [[0, 1, 0, 5, 3]], pooled_size=(1, 2), **ONE_TO_ONE, gives=[[[[17, 19]]]]),
    case(
        "ROIAlign",
        RAMP,
        [[0, 1, 1, 5, 3]],
        pooled_size=(1, 2),
        sample_ratio=2,
        aligned=True,
        **ONE_TO_ONE,
        gives=[[[[16.5, 18.5]]]],
    ),
    case(
        "ROIAlign",
        FOUR_RAMPS,
        [[0, 0, 0, 4, 2]],
        pooled_size=2,
        position_sensitive=True,
        **ONE_TO_ONE,
        gives=[[[[6, 108], [216, 318]]]],
    ),
    case(
        "RROIAlign",
        RAMP,
        [[0, 2, 1.5, 2, 1, 0], [0, 2, 1.5, 2, 1, 90]],
        pooled_size=(1, 2),
        sampling_ratio=2,
        **ONE_TO_ONE,
        gives=[[[[16.5, 17.5]]], [[[22, 12]]]],
    ),
    case("SparseEmbedding", [1, 0], SQUARE[0][0], input_dim=2, output_dim=2, gives=[[3, 4], [1, 2]]),
    case("getnnz", [[0, 2, 3], [0, 0, -1]], axis=1, gives=[2, 1]),
    case("PSROIPooling", FOUR_RAMPS, [[0, 0, 0, 5, 3]], **BY_POSITION, gives=[[[[6, 109], [226, 329]]]]),
    case(
        "DeformablePSROIPooling",
        FOUR_RAMPS,
        [[0, 1, 1, 2, 2]],
        [[[[1]], [[0]]]],
        part_size=1,
        trans_std=0.5,
        **BY_POSITION,
        gives=[[[[6.5, 107.5], [216.5, 317.5]]]],
    ),
    case("box_iou", [[0, 0, 2, 2]], [[1, 0, 3, 2], [5, 5, 6, 6]], gives=[[1 / 3, 0]]),
    case("box_nms", SCORED, id_index=0, gives=[SCORED[2], SCORED[1], SCORED[3], DROPPED]),
    case("box_nms", SCORED, topk=3, out_format="center", gives=[[0, 0.9, 2, 2.5, 4, 3], *[DROPPED] * 3]),
    case("box_nms", SCORED, id_index=0, background_id=0, gives=[SCORED[1], *[DROPPED] * 3]),
    case("bipartite_matching", [[0.5, 0.6], [0.1, 0.2], [0.3, 0.9]], threshold=0.15, gives=([0, -1, 1], [0, 2])),
    case(
        "box_encode",
        [[1, -1]],
        [[0, 0]],
        [[[0, 0, 2, 2]] * 2],
        [[[1, 0, 3, 4]]],
        [0] * 4,
        [0.5] * 4,
        gives=([[[1, 1, 0, 2 * math.log(2)], [0] * 4]], [[[1] * 4, [0] * 4]]),
    ),
    case("box_decode", [[[1, 0, 0, 9]]], [[[1, 1, 2, 2]]], std0=0.5, clip=math.log(2), gives=[[[1, -1, 3, 3]]]),
    case(
        "MultiBoxPrior",
        [[[[0]]]],
        sizes=(0.5, 2),
        ratios=(1, 4),
        clip=True,
        gives=[[[0.25, 0.25, 0.75, 0.75], [0, 0, 1, 1], [0, 0.375, 1, 0.625]]],
    ),
    case("MultiBoxTarget", ANCHORS, LABELS, BACKGROUND, gives=(*TARGETS, [[3, 3, 0, 0]])),
    case("MultiBoxTarget", ANCHORS, LABELS, BACKGROUND, negative_mining_ratio=0.5, gives=(*TARGETS, [[3, 3, -1, 0]])),
    case(
        "MultiBoxDetection",
        PROBABILITIES,
        np.zeros((1, 16)),
        ANCHORS,
        gives=[[[0, 0.9, *ANCHORS[0][1]], [-1, 0.8, *ANCHORS[0][0]], [1, 0.7, *ANCHORS[0][2]], DROPPED]],
    ),
    case(
        "Proposal",
        [[[[0, 0]], [[0.2, 0.7]]]],
        np.zeros((1, 4, 1, 2)),
        [[4, 8, 1]],
        **RPN,
        output_score=True,
        gives=([[0, 4, 0, 7, 3], [0, 0, 0, 3, 3], [0, 4, 0, 7, 3]], [[0.7], [0.2], [0.7]]),
    ),
    case("_image_to_tensor", IMAGE, gives=IMAGE.transpose(2, 0, 1) / 255),
    case("_image_normalize", IMAGE, mean=(1, 2), std=4, gives=(IMAGE - [[[1]], [[2]]]) / 4),
    case("_image_resize", IMAGE, size=4, keep_ratio=True, interp=0, gives=IMAGE.repeat(2, 0).repeat(2, 1)),
    case("_image_resize", [[[0], [4]]], size=(4, 1), gives=[[[0], [1], [3], [4]]]),
    case("_image_crop", IMAGE, x=1, y=0, width=2, height=1, gives=IMAGE[:1, 1:]),
    case("_image_flip_left_right", IMAGE[None], gives=IMAGE[None, :, ::-1]),
    case("_image_flip_top_bottom", IMAGE, gives=IMAGE[::-1]),
    case("_image_random_brightness", IMAGE, **HALF, gives=IMAGE / 2),
    case("_image_random_contrast", IMAGE, **HALF, gives=(IMAGE + GREY.mean()) / 2),
    case("_image_random_saturation", IMAGE, **HALF, gives=(IMAGE + GREY) / 2),
    case("_image_random_hue", IMAGE, min_factor=0.3, max_factor=0.3, gives=turned(IMAGE, 0.3)),
    case("_image_adjust_lighting", np.zeros((1, 1, 3)), alpha=(0, 0, 1), gives=[[[0.460233, -0.934472, 0.482504]]]),
    case("interleaved_matmul_selfatt_qk", QKV.reshape(3, 1, -1), heads=2, gives=PRODUCTS),
    case("interleaved_matmul_selfatt_valatt", QKV.reshape(3, 1, -1), WEIGHTS, heads=2, gives=ATTENDED),
    case(
        "interleaved_matmul_encdec_qk",
        QKV[..., 0, :].reshape(3, 1, -1),
        QKV[..., 1:, :].reshape(3, 1, -1),
        heads=2,
        gives=PRODUCTS,
    ),
    case("interleaved_matmul_encdec_valatt", QKV[..., 1:, :].reshape(3, 1, -1), WEIGHTS, heads=2, gives=ATTENDED),
    case("index_copy", [1, 2, 3], [2, 0], [8, 9], gives=[9, 2, 8]),
    case("index_array", [[5, 5]], axes=(-1, 0), gives=[[[0, 0], [1, 0]]]),
    case("allclose", [1, math.nan], [1.05, math.nan], rtol=0.1, gives=[1]),
    case("quadratic", [2], a=1, b=2, c=3, gives=[11]),
    case("round_ste", [-0.5, 2.5, 0.4], gives=[-1, 3, 0]),
    case("fft", [[1, 2, 3, 4]], gives=[[10, 0, -2, 2, -2, 0, -2, -2]]),
    case("ifft", [[10, 0, -2, 2, -2, 0, -2, -2]], gives=[[4, 8, 12, 16]]),
    case("count_sketch", [[1, 2, 4]], [[1, 0, 1]], [[1, 1, -1]], out_dim=2, gives=[[2, -3]]),
    case("boolean_mask", [[1, 2, 3]], [1, 0, 2], axis=1, gives=[[1, 3]]),
]


@pytest.mark.parametrize(("name", "inputs", "attributes", "expected"), VALUES)
def test_operator_gives_the_worked_result(name, inputs, attributes, expected):
    expected = expected if isinstance(expected, tuple) else (expected,)
    for result, wanted in zip(run(name, inputs, attributes), expected, strict=True):
        assert result.shape == np.shape(wanted)
        assert result.dtype == {"index_array": "int64", "allclose": "uint8", "getnnz": "int64"}.get(name, "float32")
        np.testing.assert_allclose(result, wanted, rtol=1e-5, atol=1e-4)


MISTAKES = [
    case("UpSampling", [[1]], scale=2, sample_type="nearest", gives="4 dimensions"),
    case("UpSampling", SQUARE, SQUARE, scale=2, sample_type="bilinear", gives=r"needs \(1, 1, 4, 4\)"),
    case("BilinearResize2D", SQUARE, mode="odd_scale", gives="needs scale_height"),
    case("GridGenerator", [[1] * 6], transform_type="affine", gives="target_shape"),
    case("Correlation", SQUARE, SQUARE, gives="do not fit"),
    case(
        "DeformableConvolution", SQUARE, SQUARE, [[[[1]]]], **POINTWISE, gives=r"offset must have shape \(1, 2, 2, 2\)"
    ),
    case("ROIPooling", RAMP, [[0, 0, 1, 1]], pooled_size=2, **ONE_TO_ONE, gives=r"rois must have shape \(1, 5\)"),
    case("PSROIPooling", RAMP, [[0] * 5], **BY_POSITION, gives="1 channels for each of 2x2"),
    case("box_nms", [[1, 2, 3, 4, 5]], gives="within a row of 5"),
    case("MultiBoxDetection", PROBABILITIES, [[0] * 4], ANCHORS, gives=r"loc_pred must have shape \(1, 16\)"),
    case("_image_crop", IMAGE, x=2, y=0, width=2, height=1, gives="within the 3x2 image"),
    case("_image_normalize", IMAGE, mean=(1, 2, 3), gives="each of the 2 channels"),
    case("boolean_mask", [1, 2], [1], gives=r"index must have shape \(2,\)"),
]


@pytest.mark.parametrize(("name", "inputs", "attributes", "message"), MISTAKES)
def test_bad_input_is_explained(name, inputs, attributes, message):
    with pytest.raises(mx.MXNetError, match=message):
        run(name, inputs, attributes)


def test_byte_images_saturate_instead_of_wrapping():
    image = mx.nd.array([[[200, 100, 3]]], dtype="uint8")
    brighter = mx.nd.image.random_brightness(image, 1.5, 1.5).asnumpy()
    assert (brighter.dtype, brighter.tolist()) == ("uint8", [[[255, 150, 4]]])


def test_random_flip_gives_both_orientations():
    mx.random.seed(0)
    image = mx.nd.array([[[1], [2]]])
    assert {mx.nd.image.random_flip_left_right(image).asnumpy()[0, 0, 0] for _ in range(20)} == {1, 2}


@pytest.mark.parametrize(("mask", "rows"), [([1, 0, 1], 2), ([0, 0, 0], 0)])
def test_boolean_mask_sends_gradients_to_the_chosen_rows(mask, rows):
    data = mx.nd.ones((3, 2))
    data.attach_grad()
    with mx.autograd.record():
        chosen = mx.nd.contrib.boolean_mask(data, mx.nd.array(mask)) * 3
    chosen.backward()
    assert chosen.shape == (rows, 2)
    assert data.grad.asnumpy().tolist() == [[3 * flag] * 2 for flag in mask]
