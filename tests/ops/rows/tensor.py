"""Gradient rows for elementwise math, reductions, ordering, shapes, indexing and products."""

import numpy as np
from gradient_table import Row, between, each, fixed, positive

IMAGES = (1, 2, 4, 6)
BLOCK = {"begin": (None, 3), "end": (-1, 0), "step": (1, -2)}
WINDOW = {"starts": (1, 0), "counts": (2, 2), "steps": (1, -2), "shape": (4,)}
PATTERN = ((None, None, -1), "array")
PLACES = fixed([[2, 0], [1, 1]])

ELEMENTWISE = [
    *each("_copy _copyto _CrossDeviceCopy abs negative square relu sigmoid softsign exp expm1 cbrt rcbrt", (5,)),
    *each("reciprocal sin cos arctan sinh cosh tanh arcsinh degrees radians erf gamma gammaln", (5,)),
    *each("log log2 log10 log1p sqrt rsqrt", positive(3)),
    *each("tan arcsin arccos arctanh erfinv", between(-0.9, 0.9, (3,))),
    Row("arccosh", between(1.1, 3, (3,))),
    Row("hard_sigmoid", (6,), alpha=0.5, beta=0.4),
    Row("smooth_l1", (8,), scalar=1.2),
    Row("clip", (6,), a_min=-1, a_max=0.5),
    *each("Cast amp_cast", (3,), dtype="float64"),
    Row("_cast_back", fixed([1, 2], "int32"), (2,), dtype="float64").follows(
        lambda *_, heads: [np.trunc(heads[0])], heads=True
    ),
    Row("amp_multicast", (3,), (2,), num_outputs=2),
    Row("cast_storage", (3,), stype="default"),
    *each("elemwise_add elemwise_sub elemwise_mul elemwise_div _mod _maximum _minimum _hypot", (5,), (5,)),
    Row("_identity_with_attr_like_rhs", (3,), (3,)),
    *each("broadcast_add broadcast_sub broadcast_mul broadcast_div broadcast_mod", (2, 1, 3), (4, 1)),
    *each("broadcast_maximum broadcast_minimum broadcast_hypot", (2, 1, 3), (4, 1)),
    *each("_power broadcast_power", positive(4), (4,)),
    *each("_plus_scalar _minus_scalar _rminus_scalar _mul_scalar _div_scalar _rdiv_scalar", (4,), scalar=0.7),
    *each("_mod_scalar _rmod_scalar _maximum_scalar _minimum_scalar _hypot_scalar _rpower_scalar", (4,), scalar=0.7),
    Row("_power_scalar", positive(3), scalar=1.5),
    Row("_power_scalar", (3,), scalar=-2),
    Row("add_n", (3,), (3,), (3,)),
]

REDUCTIONS = [
    *each("sum mean prod max min _square_sum", (2, 3, 2), axis=1, exclude=True),
    *each("nansum nanprod", [[1.5, np.nan], [2, -3]], axis=1, keepdims=True),
    Row("prod", [0, 2, 3]),
    Row("norm", (2, 3)),
    Row("norm", (2, 3), ord=1, axis=0),
    Row("moments", (3, 2), axes=(0,)),
    Row("cumsum", (2, 3), axis=1),
    Row("sort", (4, 2), axis=0, is_ascend=False),
    Row("topk", (2, 4), k=2, ret_typ="both", is_ascend=True),
]

SHAPES = [
    Row("Reshape", (2, 6), shape=(0, -4, -1, 2)),
    Row("reshape_like", (2, 3), (3, 2)),
    *each("Flatten transpose squeeze", (2, 1, 3)),
    *each("expand_dims reverse", (2, 3), axis=1),
    Row("SwapAxis", (2, 3, 2), dim1=-1, dim2=1),
    Row("depth_to_space", (1, 8, 1, 2), block_size=2),
    Row("space_to_depth", IMAGES, block_size=2),
    Row("broadcast_to", (2, 1), shape=(0, 3)),
    Row("broadcast_axis", (2, 1), axis=1, size=3),
    Row("broadcast_like", (2, 1), (2, 3)),
    Row("tile", (2, 2), reps=(2, 1, 2)),
    Row("repeat", (2, 2), repeats=3, axis=0),
    *(Row("Pad", IMAGES, mode=mode, pad_width=(0, 0, 0, 0, 1, 2, 3, 0)) for mode in ("constant", "edge", "reflect")),
    *each("Concat _rnn_param_concat", (2, 1), (2, 3)),
    Row("stack", (2, 3), (2, 3), axis=-1),
    Row("SliceChannel", (2, 3), num_outputs=3, squeeze_axis=True),
    Row("_split_v2", (2, 5), indices=(0, 1, 3)),
    Row("slice", (3, 4), **BLOCK),
    Row("_slice_assign", (3, 4), (2, 2), **BLOCK),
    Row("_slice_assign_scalar", (3, 4), scalar=2, **BLOCK),
    Row("slice_axis", (2, 5), axis=-1, begin=-3, end=None),
    Row("slice_like", (3, 4), (2, 3)),
    Row("Crop", IMAGES, h_w=(2, 3), center_crop=True),
    Row("diag", (3, 4), k=1),
]

INDEXING = [
    Row("take", (2, 3), fixed([[-1, 4], [1, 1]]), axis=1, mode="wrap"),
    Row("take", (3, 2), fixed([2, 0, 2]), mode="raise"),
    Row("_sparse_retain", (3, 2), fixed([0, 2])),
    Row("Embedding", [0.5, 2.5, 2.2, 9.5], (4, 3), input_dim=4, output_dim=3),
    *each("pick batch_take", (3, 4), fixed([2, -1, 7])),
    Row("fill_element_0index", (2, 3), (2,), fixed([2, 0])),
    Row("gather_nd", (3, 2, 2), fixed([[2, 0, 2], [1, -2, 1]])),
    Row("scatter_nd", (2,), PLACES, shape=(3, 2)),
    Row("_scatter_set_nd", (3, 2), (2,), PLACES, shape=(3, 2)),
    Row("where", fixed([0, 2]), (2, 3), (2, 3)),
    Row("_strided", (3, 4), **WINDOW),
    Row("_strided_assign", (3, 4), (4,), **WINDOW),
    Row("_subscript", (2, 3), fixed([2, 0, 2]), pattern=PATTERN),
    Row("_subscript_assign", (2, 3), (2,), fixed([2, 0]), pattern=PATTERN),
    Row("_view", (2, 3), shape=(3, 2)),
]

PRODUCTS = [
    Row("dot", (3, 2, 2), (4, 3), transpose_a=True, transpose_b=True),
    Row("batch_dot", (2, 3, 2), (2, 3, 4), transpose_a=True),
    Row("khatri_rao", (2, 3), (3, 3), (2, 3)),
]

WITHOUT_GRADIENT = [
    *each("BlockGrad sign rint argsort argmax ones_like", (4,)),
    Row("broadcast_greater", (2, 1), (3,)),
    Row("_histogram", (6,), [-1, 0, 2]),
]

ROWS = ELEMENTWISE + REDUCTIONS + SHAPES + INDEXING + PRODUCTS + WITHOUT_GRADIENT
