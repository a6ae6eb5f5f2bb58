"""Calls of every operator that exports, over its attributes.

An input is a shape, which gets normal numbers, or an array. The operator's further inputs are weights.
"""

import itertools

import numpy as np

import mxlite as mx
from mxlite.ops import OPERATORS

RANDOM = np.random.default_rng(0)
MAPS = (2, 4, 7, 6)


class Row:
    def __init__(self, name, *inputs, free=True, **attrs):
        self.name, self.attrs, self.free = name, attrs, free
        self.inputs = [RANDOM.normal(size=item).astype("f") if isinstance(item, tuple) else item for item in inputs]

    def __repr__(self):
        return "-".join([self.name, *(f"{key}={value}" for key, value in self.attrs.items())]).replace(" ", "")

    def model(self):
        """Return the symbol, its inputs by name, and random weights for its other variables."""
        data = {f"x{at}": array for at, array in enumerate(self.inputs)}
        name = self.name if hasattr(mx.sym._internal, self.name) else None
        function = getattr(mx.sym._internal if name else mx.sym.op, self.name)
        net = function(*(mx.sym.var(key, dtype=array.dtype) for key, array in data.items()), name="layer", **self.attrs)
        if set(net.list_inputs()) == set(data):
            return net, data, {}
        arguments, _, states = net.infer_shape(**{key: array.shape for key, array in data.items()})
        shapes = dict(zip(net.list_arguments() + net.list_auxiliary_states(), arguments + states))
        random = np.random.default_rng(1)
        weights = {
            key: random.uniform(-0.5, 0.5, shape).astype("f") for key, shape in shapes.items() if key not in data
        }
        weights |= {key: array(2, 0, 9) for key in weights if key.endswith("_length")}
        return net, data, {key: value + key.endswith("_var") for key, value in weights.items()}


def each(names, *inputs, **choices):
    """Make a row for each name and each combination of the attributes that are given as lists."""
    lists = [value if isinstance(value, list) else [value] for value in choices.values()]
    return [
        Row(name, *inputs, **dict(zip(choices, values)))
        for name in names.split()
        for values in itertools.product(*lists)
    ]


def array(*values, dtype="f"):
    return np.array(values, dtype)


def uniform(low, high, *shape):
    return RANDOM.uniform(low, high, shape).astype("f")


def with_numpy_style(names):
    return " ".join(name for stem in names.split() for name in (stem, f"_npi_{stem}") if name in OPERATORS)


HALVES = array(-2.5, -1.5, -0.5, -0.2, 0, 0.49999997, 0.5, 1.5, 2.5, 3)
LEFT, RIGHT = array(-5, -3, 0, 2, 2, 7.5), array(3, -2, 1, 0, 2, -2)
WHOLE = array(-7, -1, 0, 3, 8, 100, dtype="int32")
_CLASSIC = (
    "mod maximum minimum equal not_equal greater greater_equal lesser lesser_equal logical_and logical_or logical_xor"
)
_NUMPY = _CLASSIC.replace("lesser", "less") + " add subtract multiply"


def _forms(pattern, names):
    return " ".join(name for name in map(pattern.format, names.split()) if name in OPERATORS)


ELEMENTWISE = [
    *each(
        with_numpy_style("abs exp sin cos tan sinh cosh tanh arctan arcsinh erf sigmoid softsign relu negative"), (6,)
    ),
    *each(with_numpy_style("square cbrt rcbrt reciprocal degrees radians"), (6,)),
    *each(with_numpy_style("log log2 log10 sqrt rsqrt arccosh"), uniform(1, 5, 6)),
    *each(with_numpy_style("arcsin arccos arctanh"), uniform(-0.9, 0.9, 6)),
    *each(with_numpy_style("log1p expm1"), array(1e-9, -1e-6, 0, 1e-3, -0.9, 30)),
    *each(with_numpy_style("floor ceil trunc fix round rint sign logical_not"), HALVES),
    *each("_npi_isnan _npi_isinf", array(1, np.nan, np.inf, -np.inf)),
    *each("_npi_sqrt", np.abs(WHOLE)),
    *each("_contrib_round_ste _copy _copyto _CrossDeviceCopy BlockGrad _contrib_gradientmultiplier Dropout", HALVES),
    *each("MakeLoss make_loss IdentityAttachKLSparseReg", (2, 3)),
    *each("cast_storage", (2, 3), stype="default"),
    *each("_identity_with_attr_like_rhs add_n", (6,), (6,)),
    *each(_forms("_{}", _CLASSIC) + " elemwise_add elemwise_sub elemwise_mul", LEFT, RIGHT),
    *each(_forms("broadcast_{}", _CLASSIC + " add sub mul") + " " + _forms("_npi_{}", _NUMPY), LEFT[:, None], RIGHT),
    *each("elemwise_div broadcast_div _npi_true_divide _power broadcast_power _npi_power", uniform(1, 2, 6), (6,)),
    *each("elemwise_div _mod _maximum _greater _npi_add", WHOLE, array(2, -3, 5, -2, 0, 7, dtype="int32")),
    *each("_npi_multiply", WHOLE, LEFT),
    *each(_forms("_{}_scalar", _CLASSIC + " plus minus rminus mul div power"), LEFT, scalar=2),
    *each(_forms("_npi_{}_scalar", _NUMPY + " rsubtract true_divide power"), LEFT, scalar=2),
    *each("_rdiv_scalar _rmod_scalar _rpower_scalar", uniform(1, 2, 6), scalar=2.5),
    *each("_npi_rtrue_divide_scalar _npi_rmod_scalar _npi_rpower_scalar", uniform(1, 2, 6), scalar=2.5),
    *each("_mul_scalar _div_scalar", WHOLE, scalar=2.5, is_int=[True, False]),
    *each("Activation", array(-30, -1, 0, 2, 100), act_type=["relu", "sigmoid", "tanh", "softrelu", "softsign"]),
    *each("LeakyReLU", MAPS, act_type=["leaky", "prelu", "rrelu", "elu", "selu", "gelu"], slope=0.1),
    *each("LeakyReLU", (6,), act_type="prelu"),
    *each("LeakyReLU", (2, 3, 4), (3, 4), act_type="prelu"),
    *each("hard_sigmoid", LEFT, alpha=0.3, beta=0.4),
    *each("smooth_l1", HALVES, scalar=[1, 2]),
    *each("clip", LEFT, a_min=-1, a_max=2.5),
    *each("clip", WHOLE, a_min=-1e30, a_max=5),
    *each("Cast", array(-1.7, 0.5, 300.2), dtype=["int32", "uint8", "float16", "float64", "int64"]),
    *each("amp_cast", (6,), dtype="float16"),
    *each("where _npi_where", RIGHT, (6,), (6,)),
    *each("where", array(0, 2), (2, 3), (2, 3)),
    *each("_image_to_tensor", uniform(0, 255, 2, 4, 5, 3).astype("uint8")),
    *each("_image_normalize", (3, 4, 5), mean=[(0.5,), (0.1, 0.2, 0.3)], std=(1, 2, 3)),
]

_TRANSPOSES = {"transpose_a": [False, True], "transpose_b": [False, True]}
_FILTERS = {"kernel": (3, 2), "num_filter": 6}
LAYERS = [
    *each("FullyConnected", (2, 3, 4), num_hidden=5, flatten=[True, False], no_bias=[True, False]),
    *each("FullyConnected", (4,), num_hidden=5, flatten=[True, False]),
    *each("dot", (3, 2, 3), (3, 4, 3), **_TRANSPOSES),
    *each("dot _np_dot _npi_matmul", (3,), (3,)),
    *each("_np_dot _npi_matmul", (2, 2, 3), (2, 3, 4)),
    *each("batch_dot", (2, 3, 3), (2, 3, 3), **_TRANSPOSES),
    *each("_linalg_gemm2", (3, 3, 3, 3), (3, 3, 3, 3), transpose_b=True, alpha=0.5, axis=[-2, 1]),
    *each("Convolution Convolution_v1", MAPS, **_FILTERS),
    *each("Convolution", MAPS, **_FILTERS, stride=(2, 1), pad=(1, 2), dilate=(1, 2), num_group=2, no_bias=True),
    *each("Convolution Deconvolution", MAPS, **_FILTERS, layout="NHWC", num_group=2),
    *each("Convolution Deconvolution", (2, 3, 7), kernel=(3,), stride=(2,), num_filter=2),
    *each("Convolution Deconvolution", (1, 2, 3, 4, 5), kernel=(2, 2, 3), num_filter=2),
    *each("Deconvolution", MAPS, **_FILTERS, stride=(2, 3), pad=(1, 0), adj=[(), (1, 2), (2, 3)], no_bias=False),
    *each("Deconvolution", MAPS, **_FILTERS, stride=(2, 2), dilate=(2, 1), target_shape=(14, 10), no_bias=False),
    *each("BatchNorm", MAPS, axis=[1, -1], fix_gamma=[True, False], eps=0.1),
    *each("BatchNorm BatchNorm_v1 _contrib_BatchNormWithReLU", (3, 4), output_mean_var=True),
    *each("_contrib_SyncBatchNorm", MAPS, key="a"),
    *each("LayerNorm", (2, 3, 4), axis=[-1, 1], eps=0.1, output_mean_var=[False, True]),
    *each("InstanceNorm", MAPS, eps=0.1),
    *each("GroupNorm", MAPS, num_groups=2, eps=0.1, output_mean_var=[False, True]),
    *each("LRN", MAPS, nsize=3, alpha=0.5, beta=0.6, knorm=1.5),
    *each("LRN", (2, 5), nsize=3),
    *each("L2Normalization", MAPS, mode=["instance", "channel", "spatial"], eps=0.1),
    *each("softmax log_softmax softmin", (2, 3, 4), axis=[-1, 1], temperature=2),
    *each("softmax", (2, 3), dtype="float64"),
    *each("softmax", (2, 4, 2), array([1, 4], [0, 3], dtype="int32"), axis=1, use_length=True),
    *each("SoftmaxActivation", MAPS, mode=["instance", "channel"]),
    *each("SoftmaxOutput", (2, 3, 4), multi_output=[True, False], preserve_shape=[True, False]),
    *each("LinearRegressionOutput LogisticRegressionOutput MAERegressionOutput SVMOutput", (2, 3)),
]

_ROIS = array([0, 0.3, 1, 9, 10.2], [1, 2, 2, 5, 4], [-1, 0, 0, 1, 1], [1, -3, 4, 30, 9])
_WINDOWS = [
    {"kernel": (3, 2), "stride": (2, 2)},
    {"kernel": (3, 3), "stride": (2, 3), "pad": (1, 1)},
    {"kernel": (2, 1), "stride": (3, 4), "pad": (1, 0)},
]
_CONVENTIONS = {"pooling_convention": ["valid", "full"]}
MAPPINGS = [
    *(
        row
        for windows in _WINDOWS
        for row in each("Pooling", MAPS, **windows, **_CONVENTIONS, pool_type=["max", "avg", "sum"])
    ),
    *(
        row
        for windows in _WINDOWS
        for row in each("Pooling", MAPS, **windows, **_CONVENTIONS, pool_type="avg", count_include_pad=False)
    ),
    *each("Pooling", MAPS, kernel=(2, 2), pool_type="lp", p_value=[1, 2, 3], global_pool=[True, False]),
    *each("Pooling Pooling_v1", MAPS, global_pool=True, pool_type=["max", "avg", "sum"]),
    *each("Pooling", (2, 3, 8), kernel=[(3,), (4,)], stride=(3,), pooling_convention="same"),
    *each("Pooling", MAPS, kernel=(2, 2), layout="NHWC"),
    *each("Pooling", (1, 2, 3, 4, 5), kernel=(2, 2, 2), stride=(2, 2, 2), pooling_convention="full"),
    *each("Pooling_v1", MAPS, **_WINDOWS[1], pooling_convention="full", pool_type=["max", "avg", "sum"]),
    *each("UpSampling", MAPS, scale=[2, 3], sample_type="nearest"),
    *each("UpSampling", MAPS, scale=[2, 3], sample_type="bilinear", num_filter=4, num_args=2),
    *each("UpSampling", (1, 2, 2, 3), (1, 2, 4, 6), scale=6, sample_type="nearest", multi_input_mode=["concat", "sum"]),
    *each("_contrib_BilinearResize2D", MAPS, height=[1, 10], width=4, align_corners=[True, False]),
    *each("_contrib_BilinearResize2D", MAPS, scale_height=1.5, scale_width=0.7, mode=["size", "odd_scale"]),
    *each("_contrib_BilinearResize2D", MAPS, mode=["to_even_down", "to_even_up", "to_odd_down", "to_odd_up"]),
    *each("_contrib_BilinearResize2D", MAPS, (1, 1, 3, 9), mode="like"),
    *each("_contrib_AdaptiveAvgPooling2D", MAPS, output_size=[(), (3,), (7, 2), (9, 4)]),
    *each("ROIPooling", MAPS, _ROIS, pooled_size=(2, 3), spatial_scale=0.5),
    *each(
        "_contrib_ROIAlign",
        MAPS,
        _ROIS,
        pooled_size=(2, 3),
        spatial_scale=0.5,
        sample_ratio=[-1, 2],
        aligned=[True, False],
    ),
    *each("BilinearSampler", MAPS, uniform(-1.2, 1.2, 2, 2, 3, 4)),
]

BLOCK = (2, 3, 4)
SHAPES = [
    *each("Reshape", BLOCK, shape=[(4, 6), (0, -1), (-1, 0), (-2, 1), (-3, 0), (0, 0, -4, 2, -1), (-4, -1, 2, -3)]),
    *each("Reshape", BLOCK, shape=(-1, 0), reverse=True),
    *each("Reshape", BLOCK, target_shape=(5, 0, 2), keep_highest=True),
    *each("_npx_reshape", (2, 1, 3, 4), newshape=[(-2, -3, -5), (-6, 1, -1, -4), (-1, 2)]),
    *each("_np_reshape", BLOCK, newshape=(4, -1), order=["C", "F"]),
    *each("_view", BLOCK, shape=(6, 4), free=False),
    *each("_strided", BLOCK, starts=(1, 0, 1), counts=(1, 3, 2), steps=(1, -1, 2), shape=(3, 2), free=False),
    *each("reshape_like", BLOCK, (6, 4)),
    *each("reshape_like", BLOCK, (5, 2, 6), lhs_begin=1, rhs_begin=-2),
    *each("Flatten transpose _np_transpose shape_array size_array zeros_like ones_like _npi_flip", BLOCK),
    *each("expand_dims", BLOCK, axis=[0, -1]),
    *each("squeeze _np_squeeze", (1, 3, 1), axis=(0, -1)),
    *each("squeeze", (1, 1), free=False),
    *each("transpose", BLOCK, axes=(1, -1, 0)),
    *each("SwapAxis", BLOCK, dim1=-1, dim2=1),
    *each("reverse", BLOCK, axis=(0, 2)),
    *each("depth_to_space space_to_depth", (2, 8, 2, 4), block_size=2),
    *each("slice", BLOCK, begin=(None, -2, 3), end=(1, 9, None), step=[(), (None, 1, -2)]),
    *each("slice_axis", BLOCK, axis=-1, begin=[1, -3], end=[None, -1]),
    *each("slice_like", BLOCK, (1, 2, 3), axes=[(), (-1, 0)]),
    *each("Crop", MAPS, h_w=(4, 3), offset=(1, 2), center_crop=[True, False]),
    *each("Crop", MAPS, (1, 1, 4, 2), center_crop=[True, False]),
    *each("Concat _rnn_param_concat", BLOCK, (2, 1, 4), dim=-2),
    *each("_npi_concatenate", BLOCK, BLOCK, axis=[None, 2]),
    *each("stack _npi_stack", BLOCK, BLOCK, axis=[0, -1]),
    *each("SliceChannel", BLOCK, num_outputs=3, squeeze_axis=[True, False]),
    *each("SliceChannel", BLOCK, num_outputs=[1, 2], axis=-1),
    *each("_split_v2", BLOCK, indices=(0, 1, 3), axis=2, sections=[0, 3]),
    *each("broadcast_to", (1, 3, 1), shape=(2, 0, 4)),
    *each("broadcast_axis", (1, 3, 1), axis=(-1, 0), size=(4, 2)),
    *each("broadcast_like", (1, 3, 1), BLOCK),
    *each("broadcast_like", (1, 3, 1), (5, 2), lhs_axes=(2,), rhs_axes=(0,)),
    *each("tile", BLOCK, reps=[(2,), (2, 1, 1, 3)]),
    *each("repeat", BLOCK, repeats=2, axis=[None, 1, -1]),
    *each("Pad", MAPS, mode=["constant", "edge", "reflect"], pad_width=(0, 0, 0, 0, 1, 2, 3, 0), constant_value=2),
    *each("_zeros _ones _npi_zeros _npi_ones", shape=(2, 3), dtype="int32"),
    *each("_full _constant", shape=(2,), value=2.5, dtype="float32"),
    *each("_eye", N=3, M=4, k=1),
    *each("_arange", start=2, stop=[None, 7], step=1.5, repeat=2, dtype=["float32", "int32"]),
    *each("_contrib_arange_like", BLOCK, start=1, step=0.5, repeat=2, axis=[None, -1]),
    *each("_linspace", start=1, stop=2, num=4, endpoint=[True, False]),
]

INDICES, TIES = array([0, 2.7, 9], [-1, 1, -5]), array([1, 3, 3, 0], [2, 2, 5, 2], [0, -1, 4, -1])
SELECTIONS = [
    *each("take", BLOCK, INDICES, axis=[0, -1], mode=["clip", "wrap"]),
    *each("take", BLOCK, array(1, 0), mode="raise"),
    *each("Embedding _contrib_SparseEmbedding", INDICES, input_dim=5, output_dim=2),
    *each("pick", BLOCK, INDICES, mode=["clip", "wrap"], keepdims=[True, False]),
    *each("pick", (4, 2, 3), INDICES, axis=0),
    *each("batch_take", (3, 4), INDICES[0]),
    *each("one_hot", INDICES, depth=4, on_value=3, off_value=-1, dtype=["float32", "int32"]),
    *each("gather_nd", BLOCK, array([1, 0, 1], [2, 0, 1]), free=False),
    *each("SequenceMask SequenceLast SequenceReverse", BLOCK, axis=[0, 1]),
    *each(
        "SequenceMask SequenceLast SequenceReverse", (3, 3, 2), array(2, 0, 7), axis=[0, 1], use_sequence_length=True
    ),
    *each("SequenceMask", (3, 3), array(2, 1, 3), use_sequence_length=True, value=-9),
    *each("sum mean prod max min _np_sum _npi_mean _np_prod _np_max _np_min", BLOCK, axis=[None, (0, -1)]),
    *each("sum max", BLOCK, axis=[1, (0, 1, 2)], exclude=True, keepdims=[True, False]),
    *each("norm", BLOCK, ord=[1, 2], axis=[None, 1]),
    *each("moments", BLOCK, axes=(0, 2), keepdims=[True, False]),
    *each("_np_cumsum", BLOCK, axis=[None, -2]),
    *each("argmax argmin _npi_argmax _npi_argmin", TIES, axis=[None, 1], keepdims=[True, False]),
    *each("argmax_channel", TIES),
    *each("sort argsort", TIES, axis=[None, -1], is_ascend=[True, False]),
    *each("topk", TIES, k=2, axis=[0, -1], ret_typ=["indices", "value", "both", "mask"]),
    *each("topk", TIES, k=0, is_ascend=True, dtype="int32"),
]

_STACK = {"state_size": 3, "num_layers": 2, "state_outputs": True}
SEQUENCES = [
    *each("_contrib_div_sqrt_dim", BLOCK),
    *each("_contrib_interleaved_matmul_selfatt_qk", (3, 2, 12), heads=2),
    *each("_contrib_interleaved_matmul_selfatt_valatt", (3, 2, 12), (4, 3, 3), heads=2),
    *each("_contrib_interleaved_matmul_encdec_qk", (5, 2, 4), (3, 2, 8), heads=2),
    *each("_contrib_interleaved_matmul_encdec_valatt", (3, 2, 8), (4, 5, 3), heads=2),
    *each("RNN", (4, 2, 5), **_STACK, mode=["rnn_relu", "rnn_tanh", "lstm", "gru"], bidirectional=[True, False]),
    *each("RNN", (4, 3, 5), **_STACK, mode="lstm", bidirectional=True, use_sequence_length=True),
]

_CORNERS = uniform(0, 0.5, 2, 12, 2)
BOXES = np.concatenate([_CORNERS, _CORNERS + uniform(0.2, 0.6, 2, 12, 2)], -1)
_FOUND = np.concatenate([uniform(-1.5, 3, 2, 12, 1).round(), uniform(-0.2, 1, 2, 12, 1).round(1), BOXES], -1)
_SSD = uniform(0, 1, 2, 3, 12), uniform(-1, 1, 2, 48), BOXES[:1]
_FORMATS = ["corner", "center"]
DETECTION = [
    *each("_contrib_box_nms", _FOUND, overlap_thresh=0.2, id_index=[-1, 0], topk=[-1, 5]),
    *each(
        "_contrib_box_nms",
        _FOUND,
        overlap_thresh=0.3,
        id_index=0,
        background_id=1,
        force_suppress=True,
        valid_thresh=0.2,
    ),
    *each("_contrib_box_nms", _FOUND[0], overlap_thresh=0.3, in_format=_FORMATS, out_format=_FORMATS),
    *each("_contrib_box_nms", _FOUND, valid_thresh=5, id_index=0, topk=[0, 3]),
    *each("_contrib_box_nms", _FOUND[..., ::-1].copy(), coord_start=0, score_index=4),
    *each("_contrib_box_iou", BOXES, BOXES[0, :3], format=_FORMATS),
    *each("_contrib_box_decode", (2, 12, 4), BOXES[:1], std0=0.1, std3=2, clip=[-1, 0.5], format=_FORMATS),
    *each("_contrib_MultiBoxPrior", MAPS, sizes=(0.5, 0.2), ratios=(2, 1, 0.5), clip=[True, False]),
    *each("_contrib_MultiBoxPrior", MAPS, steps=(0.1, 0.2), offsets=(0.3, 0.6)),
    *each("_contrib_MultiBoxDetection", *_SSD, threshold=0.5, nms_threshold=[0.2, 0], nms_topk=[-1, 4]),
    *each(
        "_contrib_MultiBoxDetection", *_SSD, background_id=[1, 2], nms_threshold=0.3, force_suppress=True, clip=False
    ),
]

ROWS = ELEMENTWISE + LAYERS + MAPPINGS + SHAPES + SELECTIONS + SEQUENCES + DETECTION
