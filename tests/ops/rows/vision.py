"""Gradient rows for resizing, warping, regions, boxes, images, attention and the small contrib operators."""

from gradient_table import Row, between, each, fixed

MAPS = (2, 2, 3, 4)
IMAGE = between(0, 255, (2, 3, 3))
REGIONS = fixed([[0, 0.4, 0.3, 5.2, 3.9], [1, -1.2, 1.1, 4.3, 9.6]])
POOLED = {"pooled_size": (2, 1), "spatial_scale": 0.5}
BY_POSITION = {"pooled_size": 2, "group_size": 2, "output_dim": 1, "spatial_scale": 0.5}
DEFORMED = {"kernel": (2, 1), "num_filter": 2, "num_deformable_group": 2}
DETECTIONS = [[0, 0.5, 0.1, 0.1, 0.5, 0.5], [0, 0.9, 0.1, 0.15, 0.5, 0.5], [0, 0.3, 0.6, 0.6, 0.9, 0.9]]
AFFINE = {"transform_type": "affine", "target_shape": (2, 3)}

LAYERS = [
    Row("UpSampling", MAPS, (2, 1, 6, 8), scale=2, sample_type="nearest"),
    Row("UpSampling", MAPS, (2, 1, 4, 4), scale=2, sample_type="bilinear", num_filter=2),
    Row("_contrib_BilinearResize2D", MAPS, height=5, width=3),
    Row("_contrib_AdaptiveAvgPooling2D", MAPS, output_size=(2, 3)),
    Row("GridGenerator", (2, 6), **AFFINE),
    Row("BilinearSampler", MAPS, between(-1.4, 1.4, (2, 2, 2, 3))),
    Row("SpatialTransformer", MAPS, between(-0.8, 0.9, (2, 6)), sampler_type="bilinear", **AFFINE),
    Row("Correlation", MAPS, MAPS, kernel_size=3, pad_size=2, stride1=2),
    Row("_contrib_DeformableConvolution", MAPS, (2, 8, 2, 4), (2, 2, 2, 1), (2,), **DEFORMED),
    Row("_contrib_ModulatedDeformableConvolution", MAPS, (2, 8, 2, 4), (2, 4, 2, 4), (2, 2, 2, 1), (2,), **DEFORMED),
    Row("ROIPooling", MAPS, REGIONS, **POOLED),
    Row("_contrib_ROIAlign", MAPS, REGIONS, **POOLED),
    Row("_contrib_ROIAlign", MAPS, REGIONS, sample_ratio=2, aligned=True, **POOLED),
    Row("_contrib_RROIAlign", MAPS, fixed([[1, 3.1, 2.2, 4.3, 2.9, 25]]), sampling_ratio=2, **POOLED),
    Row("_contrib_PSROIPooling", (2, 4, 3, 4), REGIONS, **BY_POSITION),
    Row("_contrib_DeformablePSROIPooling", (2, 4, 3, 4), REGIONS, (2, 2, 2, 2), trans_std=0.1, **BY_POSITION),
    Row("_contrib_box_nms", DETECTIONS, out_format="center"),
    Row("_contrib_box_iou", [[0, 0, 2, 2]], [[1, 1, 3, 4]]),
]

IMAGES = [
    Row("_image_to_tensor", IMAGE).within(1e-3, step=0.1),
    Row("_image_normalize", (3, 2, 2), mean=(1, 2, 3), std=2),
    Row("_image_resize", IMAGE, size=(4, 3), interp=2),
    Row("_image_crop", IMAGE, x=1, y=0, width=2, height=1),
    *each("_image_flip_left_right _image_flip_top_bottom _image_random_lighting", IMAGE),
    *each("_image_random_flip_left_right _image_random_flip_top_bottom", IMAGE),
    *each("_image_random_brightness _image_random_contrast", IMAGE, min_factor=0.2, max_factor=0.6),
    *each("_image_random_saturation _image_random_hue", IMAGE, min_factor=0.2, max_factor=0.6),
    Row("_image_random_color_jitter", IMAGE, brightness=0.3, contrast=0.3, saturation=0, hue=0),
    Row("_image_adjust_lighting", IMAGE, alpha=(0.1, 0.2, 0.3)),
]

CONTRIB = [
    Row("_contrib_interleaved_matmul_selfatt_qk", (3, 1, 12), heads=2),
    Row("_contrib_interleaved_matmul_selfatt_valatt", (3, 1, 12), (2, 3, 3), heads=2),
    Row("_contrib_interleaved_matmul_encdec_qk", (2, 1, 4), (3, 1, 8), heads=2),
    Row("_contrib_interleaved_matmul_encdec_valatt", (3, 1, 8), (2, 2, 3), heads=2),
    *each("_contrib_div_sqrt_dim _contrib_fft _contrib_ifft", (2, 6)),
    Row("_contrib_quadratic", (3,), a=2, b=-1, c=3),
    Row("_contrib_SparseEmbedding", fixed([2, 0, 2]), (3, 2), input_dim=3, output_dim=2),
    Row("_contrib_index_copy", (4, 2), fixed([3, 1]), (2, 2)),
    Row("_contrib_count_sketch", (2, 3), fixed([[1, 0, 1]]), fixed([[1, -1, -1]]), out_dim=2),
    Row("_contrib_gradientmultiplier", (3,), scalar=-2).follows(lambda data, heads: [-2 * heads[0]], heads=True),
    *(row.follows(lambda data, heads: heads, heads=True) for row in each("_contrib_round_ste _contrib_sign_ste", (3,))),
]

ROWS = LAYERS + IMAGES + CONTRIB
