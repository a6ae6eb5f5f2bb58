"""Operators: outputs and input gradients, through both mx.nd and mx.sym.

Most cases are one row, `op(case name, operator, input, ..., attribute=value, ...)`. An input is

    a shape            distinct non-zero values in about (-2, 2), with a gradient
    positive(*shape)   the same, moved above zero
    a list or array    exactly these values, with a gradient
    fixed(values)      no gradient: labels, indices, lengths
    state(values)      an auxiliary state, reported after the backward pass

Generated values are multiples of a power of two, which keeps the recorded results short.
"""

import functools
import zlib
from collections import namedtuple

import numpy as np

Input = namedtuple("Input", "make role")


def spread(rng, shape):
    size = int(np.prod(shape))
    return ((rng.permutation(size) - size // 2 + 0.5) * 4 / 2 ** size.bit_length()).reshape(shape)


def positive(*shape):
    return Input(lambda rng: np.abs(spread(rng, shape)) + 0.25, "variable")


def small(*shape):
    return Input(lambda rng: spread(rng, shape) / 4, "variable")


def fixed(values):
    return Input(lambda rng: values, "fixed")


def state(values):
    return Input(lambda rng: values, "state")


def as_input(spec):
    if isinstance(spec, Input):
        return spec
    return Input(lambda rng: spread(rng, spec) if isinstance(spec, tuple) else spec, "variable")


def head_gradients(mx, outputs):
    rng = np.random.RandomState(0)
    draws = [rng.randint(1, 9, out.shape) * rng.choice([-0.25, 0.25], out.shape) for out in outputs]
    return [mx.nd.array(draw, dtype=out.dtype) for draw, out in zip(draws, outputs)]


def report(outputs, gradients, arrays, roles):
    states = [x for x, role in zip(arrays, roles) if role == "state"]
    parts = {"outputs": outputs, "gradients": gradients, "states": states}
    return {name: [x.asnumpy() for x in part] for name, part in parts.items() if part}


def through_nd(mx, build, arrays, roles, train):
    variables = [x for x, role in zip(arrays, roles) if role == "variable"]
    for x in variables:
        x.attach_grad()
    with mx.autograd.record(train_mode=train):
        outputs = build(mx.nd, *arrays)
    outputs = list(outputs) if isinstance(outputs, (list, tuple)) else [outputs]
    if variables:
        mx.autograd.backward(outputs, head_gradients(mx, outputs), train_mode=train)
    return report(outputs, [x.grad for x in variables], arrays, roles)


def through_sym(mx, build, arrays, roles, train):
    names = [f"input{i}" for i in range(len(arrays))]
    symbol = build(mx.sym, *map(mx.sym.Variable, names))
    if isinstance(symbol, list):
        symbol = mx.sym.Group(symbol)
    args = {name: x for name, x, role in zip(names, arrays, roles) if role != "state"}
    states = {name: x for name, x, role in zip(names, arrays, roles) if role == "state"}
    gradients = {name: mx.nd.zeros_like(args[name]) for name, role in zip(names, roles) if role == "variable"}
    requests = {name: "write" if name in gradients else "null" for name in args}
    executor = symbol.bind(mx.cpu(), args, args_grad=gradients or None, grad_req=requests, aux_states=states)
    outputs = executor.forward(is_train=train)
    if gradients:
        executor.backward(head_gradients(mx, outputs))
    return report(outputs, list(gradients.values()), arrays, roles)


def program(name, build, *inputs, train=True, float_type="float32", tol=1e-4):
    """Define a case from `build(F, *inputs)`, where F is mx.nd and then mx.sym."""
    inputs = [as_input(spec) for spec in inputs]

    def case(mx):
        rng = np.random.RandomState(zlib.crc32(name.encode()))
        values, roles = [spec.make(rng) for spec in inputs], [spec.role for spec in inputs]
        return {
            api: through(mx, build, [mx.nd.array(v, dtype=float_type) for v in values], roles, train)
            for api, through in (("nd", through_nd), ("sym", through_sym))
        }

    assert f"case_{name}" not in globals(), name
    case.tol = tol
    globals()[f"case_{name}"] = case


def find(F, operator):
    return functools.reduce(getattr, operator.split("."), F)


def op(name, operator, *inputs, train=True, float_type="float32", tol=1e-4, **attributes):
    def build(F, *arrays):
        return find(F, operator)(*arrays, **attributes)

    program(name, build, *inputs, train=train, float_type=float_type, tol=tol)


def each(name, operators, *inputs, **attributes):
    """Define one case for several operators, each applied to inputs of its own."""
    operators, count = operators.split(), len(inputs)

    def build(F, *arrays):
        return [find(F, o)(*arrays[i * count : (i + 1) * count], **attributes) for i, o in enumerate(operators)]

    program(name, build, *inputs * len(operators))


# Dense and convolution

op("fully_connected_flattens", "FullyConnected", (2, 2, 3), (4, 6), (4,), num_hidden=4)
op("fully_connected_last_axis", "FullyConnected", (2, 2, 3), (4, 3), num_hidden=4, flatten=False, no_bias=True)
op(
    "fully_connected_float64",
    "FullyConnected",
    positive(2, 3),
    [[0.1, 0.2, 0.7]],
    [1 / 3],
    num_hidden=1,
    float_type="float64",
    tol=1e-10,
)
op("conv1d", "Convolution", (2, 2, 7), (3, 2, 3), (3,), kernel=(3,), num_filter=3, stride=(2,), pad=(1,))
op("conv2d", "Convolution", (2, 2, 4, 4), (3, 2, 3, 3), (3,), kernel=(3, 3), num_filter=3)
op(
    "conv2d_stride_pad",
    "Convolution",
    (1, 2, 6, 5),
    (2, 2, 3, 2),
    (2,),
    kernel=(3, 2),
    num_filter=2,
    stride=(2, 3),
    pad=(1, 2),
)
op(
    "conv2d_dilate",
    "Convolution",
    (1, 1, 6, 6),
    (2, 1, 2, 3),
    kernel=(2, 3),
    num_filter=2,
    dilate=(3, 2),
    pad=(0, 1),
    no_bias=True,
)
op("conv2d_groups", "Convolution", (1, 4, 3, 3), (6, 2, 2, 2), (6,), kernel=(2, 2), num_filter=6, num_group=2)
op(
    "conv2d_depthwise",
    "Convolution",
    (1, 3, 4, 4),
    (3, 1, 3, 3),
    kernel=(3, 3),
    num_filter=3,
    num_group=3,
    pad=(1, 1),
    stride=(2, 2),
    no_bias=True,
)
op(
    "conv3d",
    "Convolution",
    (1, 2, 3, 4, 3),
    (2, 2, 2, 2, 2),
    (2,),
    kernel=(2, 2, 2),
    num_filter=2,
    stride=(1, 2, 1),
    pad=(0, 0, 1),
)
op("deconv1d", "Deconvolution", (2, 2, 3), (2, 3, 3), kernel=(3,), num_filter=3, stride=(2,))
op(
    "deconv2d_bias",
    "Deconvolution",
    (1, 2, 3, 2),
    (2, 3, 4, 4),
    (3,),
    kernel=(4, 4),
    num_filter=3,
    stride=(2, 2),
    pad=(1, 1),
    no_bias=False,
)
op(
    "deconv2d_adj",
    "Deconvolution",
    (1, 2, 2, 3),
    (2, 1, 3, 3),
    kernel=(3, 3),
    num_filter=1,
    stride=(2, 3),
    pad=(1, 1),
    adj=(1, 2),
)
op(
    "deconv2d_target_shape",
    "Deconvolution",
    (1, 1, 3, 3),
    (1, 2, 3, 3),
    kernel=(3, 3),
    num_filter=2,
    stride=(2, 2),
    target_shape=(6, 5),
    float_type="float64",
)  # MXNet's oneDNN path refuses target_shape
op(
    "deconv2d_groups_dilate",
    "Deconvolution",
    (1, 4, 2, 2),
    (4, 3, 2, 2),
    kernel=(2, 2),
    num_filter=6,
    num_group=2,
    dilate=(2, 1),
)

# Pooling

IMAGE = (1, 2, 5, 4)
TIED = [[[[1, 1, 0, 2], [1, 1, 2, 2], [0, 0, 3, 1], [0, 0, 3, 3]]]]
op("pool_default_is_max_with_stride_one", "Pooling", IMAGE, kernel=(2, 2))
op(
    "pool_max_pads_with_minus_infinity",
    "Pooling",
    -np.arange(1, 17).reshape(1, 1, 4, 4),
    kernel=(3, 3),
    stride=(2, 2),
    pad=(1, 1),
    pool_type="max",
)
op("pool_max_full", "Pooling", IMAGE, kernel=(2, 3), stride=(2, 2), pool_type="max", pooling_convention="full")
op("pool_max_ties", "Pooling", TIED, kernel=(2, 2), stride=(2, 2), pool_type="max")
op("pool_max_ties_overlapping", "Pooling", TIED, kernel=(3, 3), pad=(1, 1), pool_type="max")
op("pool_avg_counts_padding", "Pooling", IMAGE, kernel=(3, 3), stride=(2, 2), pad=(1, 1), pool_type="avg")
op(
    "pool_avg_excludes_padding",
    "Pooling",
    IMAGE,
    kernel=(3, 3),
    stride=(2, 2),
    pad=(1, 1),
    pool_type="avg",
    count_include_pad=False,
)
op("pool_avg_full", "Pooling", IMAGE, kernel=(2, 3), stride=(2, 2), pool_type="avg", pooling_convention="full")
op(
    "pool_avg_full_padded",
    "Pooling",
    fixed(np.arange(20).reshape(1, 1, 5, 4)),
    kernel=(3, 3),
    stride=(2, 2),
    pad=(1, 1),
    pool_type="avg",
    pooling_convention="full",
    train=False,
)
op("pool_sum", "Pooling", IMAGE, kernel=(2, 2), stride=(2, 1), pad=(1, 0), pool_type="sum")
op("pool_lp", "Pooling", IMAGE, kernel=(2, 2), stride=(2, 2), pool_type="lp", p_value=2)
op("pool_global_avg_ignores_kernel", "Pooling", IMAGE, kernel=(2, 2), pool_type="avg", global_pool=True)
op("pool_global_max_ties", "Pooling", TIED, pool_type="max", global_pool=True)
op("pool1d", "Pooling", (2, 1, 7), kernel=(3,), stride=(2,), pad=(1,), pool_type="max")
op("pool3d", "Pooling", (1, 1, 4, 3, 4), kernel=(2, 2, 2), stride=(2, 1, 2), pool_type="avg")

# Normalization

BATCH_NORM = [(3,), (3,), state([0.5, -1, 0]), state([2, 0.5, 1])]
op("batch_norm_defaults_fix_gamma", "BatchNorm", (2, 3, 2, 2), *BATCH_NORM)
op("batch_norm_learned_gamma", "BatchNorm", (2, 3, 2, 2), *BATCH_NORM, fix_gamma=False, momentum=0.5, eps=1e-5)
op("batch_norm_2d", "BatchNorm", (4, 3), *BATCH_NORM, fix_gamma=False)
op("batch_norm_last_axis", "BatchNorm", (2, 4, 3), *BATCH_NORM, fix_gamma=False, axis=-1)
op("batch_norm_global_stats", "BatchNorm", (2, 3, 2, 2), *BATCH_NORM, fix_gamma=False, use_global_stats=True)
op(
    "batch_norm_inference",
    "BatchNorm",
    fixed(np.arange(12).reshape(2, 3, 1, 2)),
    fixed([2, 3, 4]),
    fixed([0, 1, 2]),
    *BATCH_NORM[2:],
    train=False,
)
op("layer_norm", "LayerNorm", (2, 2, 4), (4,), (4,))
op("layer_norm_inner_axis", "LayerNorm", (2, 3, 2), (3,), (3,), axis=1, eps=0.01)
op("instance_norm", "InstanceNorm", (2, 2, 2, 3), (2,), (2,))
op("group_norm_scales_per_group", "GroupNorm", (2, 4, 1, 3), (2,), (2,), num_groups=2)
op("lrn", "LRN", (1, 5, 2, 2), nsize=3, alpha=0.5, beta=0.6)
for mode in ("instance", "channel", "spatial"):
    op(f"l2_normalization_{mode}", "L2Normalization", (2, 2, 2, 2), mode=mode)

# Activations and kinks

AROUND_ZERO = [-2, -0.5, 0, 0.5, 2]
for kind in ("relu", "sigmoid", "tanh", "softrelu", "softsign"):
    op(f"activation_{kind}", "Activation", [AROUND_ZERO], act_type=kind)
for kind in ("leaky", "elu", "selu", "gelu"):
    op(f"leaky_relu_{kind}", "LeakyReLU", [AROUND_ZERO], act_type=kind)
op("leaky_relu_prelu", "LeakyReLU", (2, 3, 2), (3,), act_type="prelu")
op("hard_sigmoid", "hard_sigmoid", [-4, -1, 0, 2, 3])
each("kinks_at_zero", "relu abs sign", AROUND_ZERO)
op("kink_clip_at_bounds", "clip", AROUND_ZERO, a_min=-0.5, a_max=0.5)
each("kink_extremum_ties", "maximum minimum broadcast_maximum broadcast_minimum", [1, 2, 3], [3, 2, 1])
program(
    "kink_extremum_with_scalar",
    lambda F, a, b, c: [F.maximum(a, 0), F.minimum(b, 0), F.maximum(0, c)],
    AROUND_ZERO,
    AROUND_ZERO,
    AROUND_ZERO,
)
each("kink_reduce_ties", "max min", [[1, 3, 3], [2, 2, 2]], axis=1)
op("kink_norm_at_zero", "norm", [[0, 0], [0, -4]], ord=1, axis=1)

# Softmax and loss layers

each("softmax_family", "softmax log_softmax softmin", (2, 4))
each("softmax_axis_temperature", "softmax log_softmax", (2, 3, 2), axis=1, temperature=2.5)
each("softmax_large_inputs", "softmax log_softmax", [[1000, 999, -1000]])
program(
    "softmax_length", lambda F, x, n: F.softmax(x, F.cast(n, dtype="int32"), use_length=True), (2, 4), fixed([2, 3])
)
op("softmax_activation_instance", "SoftmaxActivation", (2, 4))
op("softmax_activation_channel", "SoftmaxActivation", (2, 3, 2), mode="channel")
op("softmax_cross_entropy", "softmax_cross_entropy", (3, 4), fixed([0, 3, 1]))

LABELS, PIXEL_LABELS = fixed([2, 0, 1, 0]), fixed([[0, 2], [1, 1]])
for norm in ("null", "batch", "valid"):
    op(f"softmax_output_{norm}", "SoftmaxOutput", (4, 3), LABELS, normalization=norm)
    op(
        f"softmax_output_ignore_{norm}",
        "SoftmaxOutput",
        (4, 3),
        LABELS,
        normalization=norm,
        use_ignore=True,
        ignore_label=0,
    )
    op(
        f"softmax_output_multi_{norm}",
        "SoftmaxOutput",
        (2, 3, 2),
        PIXEL_LABELS,
        normalization=norm,
        multi_output=True,
        use_ignore=True,
        ignore_label=2,
    )
op("softmax_output_ignore_label_needs_use_ignore", "SoftmaxOutput", (4, 3), LABELS, ignore_label=0)
op("softmax_output_smooth_alpha", "SoftmaxOutput", (4, 3), LABELS, smooth_alpha=0.2)
op("softmax_output_grad_scale", "SoftmaxOutput", (4, 3), LABELS, grad_scale=0.25)
op("softmax_output_preserve_shape", "SoftmaxOutput", (2, 2, 3), PIXEL_LABELS, preserve_shape=True)
op("softmax_output_probability_labels", "SoftmaxOutput", (2, 3), fixed([[0.5, 0.25, 0.25], [0, 1, 0]]))
for kind in ("Linear", "Logistic", "MAE"):
    op(
        f"{kind.lower()}_regression_output",
        f"{kind}RegressionOutput",
        (2, 3),
        fixed([[1, 0, 1], [0, 0.5, 1]]),
        grad_scale=2,
    )
op("regression_output_vector_label", "LinearRegressionOutput", (3, 1), fixed([1, 0, -1]))
op("svm_output_squared", "SVMOutput", (4, 3), LABELS)
op("svm_output_linear", "SVMOutput", (4, 3), LABELS, use_linear=True, margin=0.5, regularization_coefficient=2)
for norm in ("null", "batch", "valid"):
    op(f"make_loss_{norm}", "MakeLoss", [[0, 1, 2], [0.25, 0, 3]], normalization=norm, grad_scale=3, valid_thresh=0.5)
op("make_loss_lower_case", "make_loss", (2, 2))
program("block_grad", lambda F, x: F.BlockGrad(x * x) * x, (3,))
op("smooth_l1", "smooth_l1", [-2, -0.25, -0.1, 0, 0.2, 1], scalar=2)
op("ctc_loss_blank_first", "CTCLoss", (5, 2, 4), fixed([[1, 1, 3], [2, 0, 0]]))
op(
    "ctc_loss_blank_last_with_lengths",
    "CTCLoss",
    (5, 2, 4),
    fixed([[0, 2, 1], [1, 0, 2]]),
    fixed([5, 3]),
    fixed([3, 1]),
    use_data_lengths=True,
    use_label_lengths=True,
    blank_label="last",
)

# Lookups

op("embedding", "Embedding", fixed([[0, 2], [2, 3]]), (4, 3), input_dim=4, output_dim=3)
op("embedding_out_of_range", "Embedding", fixed([-1, 1.9, 7]), (4, 2), input_dim=4, output_dim=2)
op("take_clips", "take", (4, 2), fixed([[-1, 1.9], [7, 1]]))
op("take_wraps_on_inner_axis", "take", (2, 3, 2), fixed([-1, 4, 2]), axis=1, mode="wrap")
op("batch_take", "batch_take", fixed([[1, 2], [3, 4], [5, 6]]), fixed([1, 0, 1]), float_type="int32")
op("pick_clips", "pick", (4, 3), fixed([2, -1, 5, 1]))
op("pick_wraps_keepdims", "pick", (3, 2), fixed([4, -1]), axis=0, mode="wrap", keepdims=True)
op("one_hot_out_of_range", "one_hot", fixed([[1, -1], [3, 2]]), depth=3, on_value=5, off_value=-1)
op("gather_nd", "gather_nd", (3, 2, 2), fixed([[2, 0, 2, 1], [1, 0, 1, 0]]))
op("gather_nd_negative_index", "gather_nd", fixed([[1, 2], [3, 4]]), fixed([[-1, 0], [0, -1]]))
op("scatter_nd", "scatter_nd", (3,), fixed([[2, 0, 1], [1, 0, 1]]), shape=(3, 2))
op("where", "where", fixed([[1, 0, -2], [0, 0.5, 0]]), (2, 3), (2, 3))
op("where_selects_rows", "where", fixed([0, 1]), (2, 2), (2, 2))

# Shapes


def case_reshape_special_codes(mx):
    x, results = mx.nd.zeros((2, 3, 4)), {}
    for reverse, shape in [
        (False, (4, 0, 2)),
        (False, (0, -1)),
        (False, (-2,)),
        (False, (2, -2, 1)),
        (False, (-3, 4)),
        (False, (0, -3)),
        (False, (-4, 1, 2, -2)),
        (False, (0, 0, -4, -1, 2)),
        (False, (-1, 0)),
        (True, (-1, 0)),
        (True, (0, -3)),
    ]:
        symbol = mx.sym.Reshape(mx.sym.Variable("x"), shape=shape, reverse=reverse)
        results[f"{shape} reverse={reverse}"] = [
            mx.nd.Reshape(x, shape=shape, reverse=reverse).shape,
            x.reshape(shape, reverse=reverse).shape,
            symbol.infer_shape(x=x.shape)[1],
        ]
    return results


program(
    "axis_moves",
    lambda F, x: [
        F.Flatten(x),
        F.transpose(x),
        F.SwapAxis(x, dim1=0, dim2=2),
        F.squeeze(x),
        F.expand_dims(x, axis=-1),
        F.reverse(x, axis=(0, 2)),
    ],
    (2, 1, 3),
)
op("slice_steps", "slice", (4, 5), begin=(None, 4), end=(-1, 0), step=(2, -2))
op("slice_leading_axes", "slice", (3, 2, 2), begin=(1,), end=(9,))
op("slice_axis", "slice_axis", (2, 5), axis=-1, begin=-3, end=None)
op("slice_like", "slice_like", (3, 4), fixed(np.zeros((2, 3))), axes=(-1,))
op("split_defaults_to_axis_one", "split", (2, 4), num_outputs=2)
op("slice_channel_squeeze", "SliceChannel", (2, 3, 2), num_outputs=3, squeeze_axis=True)
op("split_v2", "split_v2", (5, 2), indices_or_sections=(1, 3))
op("concat_defaults_to_axis_one", "Concat", (2, 1, 2), (2, 2, 2))
op("concat_last_axis", "concat", (2, 1), (2, 3), (2, 2), dim=-1)
op("stack", "stack", (2, 3), (2, 3), axis=-1)
op("add_n", "add_n", (3,), (3,), (3,))
op("tile", "tile", (2, 2), reps=(2, 1, 2))
program("repeat", lambda F, x: [F.repeat(x, repeats=2), F.repeat(x, repeats=3, axis=0)], (2, 2))
for mode in ("constant", "edge", "reflect"):
    op(f"pad_{mode}", "Pad", (1, 1, 3, 3), mode=mode, pad_width=(0, 0, 0, 0, 1, 2, 2, 0), constant_value=1.5)
op("crop_centre", "Crop", IMAGE, h_w=(2, 3), center_crop=True)
op("crop_like", "Crop", IMAGE, fixed(np.zeros((1, 1, 3, 2))), offset=(1, 2))
op("depth_to_space", "depth_to_space", (1, 8, 1, 2), block_size=2)
op("space_to_depth", "space_to_depth", (1, 2, 2, 4), block_size=2)
op("diag", "diag", (3, 4), k=1)
each("shape_and_size_arrays", "shape_array size_array", fixed(np.zeros((2, 3))))

# Vision

op("upsampling_nearest", "UpSampling", (1, 2, 2, 2), scale=2, sample_type="nearest")
op(
    "upsampling_bilinear_has_a_weight",
    "UpSampling",
    (1, 2, 2, 2),
    (2, 1, 4, 4),
    scale=2,
    sample_type="bilinear",
    num_filter=2,
    num_args=2,
)
op("bilinear_resize_up", "contrib.BilinearResize2D", (1, 1, 3, 2), height=5, width=4)
op("bilinear_resize_down", "contrib.BilinearResize2D", IMAGE, height=2, width=3)
op("adaptive_avg_pooling", "contrib.AdaptiveAvgPooling2D", IMAGE, output_size=(3, 3))
REGIONS = fixed([[0, 0, 0, 7, 9], [1, 1, 3, 5, 6]])
op("roi_pooling", "ROIPooling", (2, 1, 5, 5), REGIONS, pooled_size=(2, 2), spatial_scale=0.5)
op("roi_align", "contrib.ROIAlign", (2, 1, 5, 5), REGIONS, pooled_size=(2, 2), spatial_scale=0.5, sample_ratio=2)
op("roi_align_adaptive_samples", "contrib.ROIAlign", (2, 1, 5, 5), REGIONS, pooled_size=(2, 1), spatial_scale=0.5)
op("grid_generator_affine", "GridGenerator", (2, 6), transform_type="affine", target_shape=(2, 3))
op("grid_generator_warp", "GridGenerator", (1, 2, 2, 3), transform_type="warp")
op("bilinear_sampler", "BilinearSampler", (1, 2, 3, 4), (1, 2, 2, 3))
op("multibox_prior", "contrib.MultiBoxPrior", fixed(np.zeros((1, 1, 2, 3))), sizes=(0.5, 0.25), ratios=(1, 2, 0.5))
DETECTIONS = fixed(
    [
        [
            [0, 0.5, 0.1, 0.1, 0.5, 0.5],
            [1, 0.6, 0.1, 0.1, 0.5, 0.6],
            [0, 0.9, 0.1, 0.15, 0.5, 0.5],
            [0, 0.3, 0.6, 0.6, 0.9, 0.9],
            [1, 0.05, 0, 0.7, 0.2, 0.9],
        ]
    ]
)
op("box_nms_per_class", "contrib.box_nms", DETECTIONS, overlap_thresh=0.5, valid_thresh=0.1, id_index=0)
op("box_nms_across_classes", "contrib.box_nms", DETECTIONS, overlap_thresh=0.5, id_index=0, force_suppress=True, topk=4)
op("box_iou", "contrib.box_iou", fixed([[0, 0, 2, 2], [1, 1, 3, 4]]), fixed([[1, 0, 2, 3], [5, 5, 6, 6], [0, 0, 2, 2]]))

# Sequences

each(
    "sequence_with_lengths",
    "SequenceMask SequenceLast SequenceReverse",
    (3, 2, 2),
    fixed([1, 3]),
    use_sequence_length=True,
)
each("sequence_without_lengths", "SequenceMask SequenceReverse", (3, 2, 1))
op("sequence_last_without_lengths", "SequenceLast", fixed(np.arange(12).reshape(3, 2, 2)))
op("sequence_mask_batch_major", "SequenceMask", (2, 3), fixed([2, 0]), use_sequence_length=True, axis=1, value=-9)


def fused_rnn(name, mode, layers=1, directions=1, features=3, hidden=2, **attributes):
    gates = {"lstm": 4, "gru": 3}.get(mode, 1)
    widths = [features] + [hidden * directions] * (layers - 1)
    size = sum(directions * gates * hidden * (width + hidden + 2) for width in widths)
    states = [small(layers * directions, 2, hidden)] * (2 if mode == "lstm" else 1)
    op(
        name,
        "RNN",
        (3, 2, features),
        small(size),
        *states,
        mode=mode,
        state_size=hidden,
        num_layers=layers,
        bidirectional=directions == 2,
        **attributes,
    )


for mode in ("rnn_relu", "rnn_tanh", "lstm", "gru"):
    fused_rnn(f"fused_{mode}", mode, state_outputs=True)
fused_rnn("fused_lstm_two_layers", "lstm", layers=2)
fused_rnn("fused_gru_bidirectional", "gru", directions=2, state_outputs=True)
fused_rnn("fused_lstm_two_layers_bidirectional", "lstm", layers=2, directions=2, state_outputs=True)

# Linear algebra

SPD, LOWER = [[4, 1, 0.5], [1, 3, -1], [0.5, -1, 2]], [[2, 0, 0], [1, 1.5, 0], [-0.5, 1, 1]]
op("dot_transposed", "dot", (3, 2), (4, 3), transpose_a=True, transpose_b=True)
op("dot_contracts_last_with_first", "dot", (2, 2, 3), (3, 2, 2))
op("dot_vectors", "dot", (3,), (3,))
op("batch_dot", "batch_dot", (2, 2, 3), (2, 4, 3), transpose_b=True)
op("linalg_gemm", "linalg.gemm", (2, 3), (2, 3), (2, 2), transpose_b=True, alpha=2, beta=-0.5)
op("linalg_gemm2", "linalg.gemm2", (2, 3, 2), (2, 3, 1), transpose_a=True)
each("linalg_of_a_matrix", "linalg.potrf linalg.inverse linalg.det linalg.sumlogdiag linalg.extractdiag", SPD)
each("linalg_triangular", "linalg.trsm linalg.trmm", LOWER, (3, 2), transpose=True, alpha=2)
op("linalg_syrk", "linalg.syrk", (2, 3), transpose=True, alpha=0.5)
op("linalg_slogdet", "linalg.slogdet", fixed([[1, 2], [3, 4]]))

# Reductions and ordering

each("reduce_everything", "sum mean prod max min norm", (2, 2))
each("reduce_exclude", "sum mean max", (2, 3, 2), axis=1, exclude=True)
each("reduce_keepdims", "sum mean prod min", (2, 2, 2), axis=(0, -1), keepdims=True)
op("nansum", "nansum", [[1, np.nan], [2, 3]], axis=1)
op("norm_axis", "norm", (2, 3), axis=1, keepdims=True)
op("moments", "moments", (3, 2), axes=(0,))
op("cumsum", "cumsum", (2, 3), axis=1)
RANKED = fixed([[1, 3, 3, 0], [2, -1, 5, 2]])
each("arg_extremes_are_float", "argmax argmin", RANKED, axis=1)
op("argmax_channel", "argmax_channel", RANKED)
program(
    "argsort",
    lambda F, x: [F.argsort(x), F.argsort(x, axis=0, is_ascend=False, dtype="int32")],
    fixed([[1, 4, 3], [2, -1, 5]]),
)
op("sort_descending", "sort", (2, 4), axis=1, is_ascend=False)
op("topk_defaults_to_float_indices", "topk", fixed([[1, 4, 3], [2, -1, 5]]), k=2)
op("topk_values", "topk", (4, 2), k=2, axis=0, ret_typ="value", is_ascend=True)
op("topk_both", "topk", fixed([[1, 4, 3], [2, -1, 5]]), k=2, ret_typ="both", dtype="int32")
op("topk_mask", "topk", fixed([[1, 4, 3], [2, -1, 5]]), k=2, ret_typ="mask")

# Elementwise

each("elemwise", "elemwise_add elemwise_sub elemwise_mul elemwise_div", (3,), (3,))
each("broadcast_arithmetic", "broadcast_add broadcast_sub broadcast_mul broadcast_div", (2, 1, 2), (3, 1))
each("broadcast_power_hypot", "broadcast_power broadcast_hypot", positive(2, 1), (1, 3))
each(
    "broadcast_comparisons",
    "broadcast_equal broadcast_not_equal broadcast_greater broadcast_lesser_equal "
    "broadcast_logical_and broadcast_logical_or broadcast_logical_xor",
    [[0], [2]],
    [[0, 1, 2]],
)
program(
    "broadcast_expansion",
    lambda F, x, like: [
        F.broadcast_to(x, shape=(0, 3)),
        F.broadcast_axis(x, axis=1, size=2),
        F.broadcast_like(x, like),
    ],
    (2, 1),
    fixed(np.zeros((2, 4))),
)
op("mod_follows_the_divisor", "broadcast_mod", [5.5, -5.5, 5.5, -5.5], [2, 2, -2, -2])
op("mod_by_zero_is_zero", "broadcast_mod", fixed([5, -5]), fixed([0, 0]))
program(
    "scalar_operators", lambda F, x: [x + 1, 1 - x, x * 3, x / 4, 2 / x, x**1.5, x % 0.375, -x, x > 0.6], positive(4)
)
each("rounding", "round rint fix floor ceil trunc", fixed([-2.5, -1.5, -0.5, -0.2, 0.5, 1.5, 2.5, 2.7]))
each("unary_any_sign", "exp expm1 square negative reciprocal cbrt rcbrt erf sigmoid softsign degrees radians", (3,))
each("unary_positive", "sqrt rsqrt log log2 log10 log1p gamma gammaln", positive(3))
each("unary_trigonometric", "sin cos tan arcsin arccos arctan sinh cosh tanh arcsinh arctanh erfinv", small(3))
program("cast_round_trip", lambda F, x: F.Cast(F.Cast(x, dtype="float64") * 2, dtype="float16"), (3,))

# Operators written in Python


def case_custom_op(mx):
    class ScaledProduct(mx.operator.CustomOp):
        def __init__(self, scale):
            super().__init__()
            self.scale = scale

        def forward(self, is_train, req, in_data, out_data, aux):
            left, right = (x.asnumpy() for x in in_data)
            self.assign(out_data[0], req[0], mx.nd.array((left * right).sum(axis=1) * self.scale))

        def backward(self, req, out_grad, in_data, out_data, in_grad, aux):
            head = out_grad[0].reshape((-1, 1)) * self.scale
            self.assign(in_grad[0], req[0], head * in_data[1])
            self.assign(in_grad[1], req[1], head * in_data[0])

    @mx.operator.register("scaled_product")
    class ScaledProductProp(mx.operator.CustomOpProp):
        def __init__(self, scale):
            super().__init__(need_top_grad=True)
            received.add(scale)
            self.scale = float(scale)

        def list_arguments(self):
            return ["left", "right"]

        def infer_shape(self, in_shape):
            return [in_shape[0], in_shape[0]], [in_shape[0][:1]], []

        def create_operator(self, ctx, shapes, dtypes):
            return ScaledProduct(self.scale)

    def build(F, left, right):
        return F.Custom(left * 2, right, scale=1.5, op_type="scaled_product")

    def inputs():
        return [mx.nd.array([[1, 2, 3], [4, 5, 6]]), mx.nd.array([[1, 0, -1], [2, 2, 0.5]])]

    received = set()
    results = [through(mx, build, inputs(), ["variable"] * 2, True) for through in (through_nd, through_sym)]
    return {"nd": results[0], "sym": results[1], "attributes arrive as strings": sorted(received)}
