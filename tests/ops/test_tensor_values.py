"""The values, dtypes and kink gradients of the tensor operators, against NumPy formulas and results from MXNet."""

import math

import jax
import numpy as np
import pytest
from scipy import special

from mxlite.base import MXNetError
from mxlite.ops import OPERATORS, configure, find
from mxlite.ops.reshaping import resolve_shape

pytestmark = pytest.mark.usefixtures("tier")

NAN = math.nan
MATRIX = np.array([[1, 5, 3], [4, 2, 6]], "float32")
CUBE = np.arange(24, dtype="float32").reshape(2, 3, 4)
IMAGES = CUBE[None]
INTEGERS = np.array([-7, 0, 5], "int32")
BYTES = np.array([200, 0, 100], "uint8")
DTYPES = ["float16", "float32", "float64", "uint8", "int8", "int32", "int64"]


def array(values):
    return values if isinstance(values, np.ndarray) else np.array(values, "float32")


def operation(name, count, attributes):
    op = find(name)
    return configure(op, {"num_args": count, **attributes} if op.variadic else attributes)


def run(name, *inputs, **attributes):
    with jax.enable_x64(True):
        return jax.device_get(jax.jit(operation(name, len(inputs), attributes))(list(map(array, inputs))))


def trace(name, *inputs, **attributes):
    with jax.enable_x64(True):
        return jax.eval_shape(operation(name, len(inputs), attributes), list(map(array, inputs)))


def case(name, *inputs, gives, **attributes):
    return pytest.param(name, inputs, attributes, gives, id=name)


# What a case gives is float32 unless it is a NumPy array. A tuple holds several outputs.
VALUES = [
    case("gamma", [-2.5, -1.5, 0.5, 5], gives=special.gamma([-2.5, -1.5, 0.5, 5]).tolist()),
    case("log10", np.array([1, 999, 1000, 10**6], "int32"), gives=np.array([0, 2, 3, 6], "int32")),
    case("sign", [NAN, -2, 0], gives=[0, -1, 0]),
    case("relu", [NAN, -2, 3], gives=[NAN, 0, 3]),
    case("clip", BYTES, a_min=-1, a_max=300, gives=BYTES),
    case("clip", [NAN, 9], a_min="-inf", a_max=1, gives=[NAN, 1]),
    case("Cast", [-1.5, 300, 256], dtype="uint8", gives=np.array([255, 44, 0], "uint8")),
    case("amp_cast", INTEGERS, dtype="float16", gives=INTEGERS),
    case("amp_multicast", MATRIX.astype("float16"), INTEGERS, [1], num_outputs=3, gives=(MATRIX, INTEGERS, [1])),
    case("_maximum", [NAN, 1, 2], [1, NAN, 3], gives=[NAN, NAN, 3]),
    case("_minimum", [NAN, 1, 2], [1, NAN, 3], gives=[NAN, NAN, 2]),
    case("_mul_scalar", INTEGERS, scalar="1.5", is_int="False", gives=np.array([-10.5, 0, 7.5])),
    case("_rmod_scalar", INTEGERS, scalar=3, gives=np.array([-4, 0, 3], "int32")),
    case("_rpower_scalar", INTEGERS, scalar=2, gives=np.array([0, 1, 32], "int32")),
    case("_power_scalar", np.array([3], "int64"), scalar=39, gives=np.array([3**39])),
    case("_arange", start=0, stop=5, step=1.5, dtype="int32", gives=np.array([0, 1, 2, 3], "int32")),
    case("_contrib_arange_like", MATRIX, start=1, repeat=2, gives=[[1, 1, 2], [2, 3, 3]]),
    case("_linspace", start=2, stop=3, num=1, gives=[2]),
    case("sum", MATRIX, axis=(0, 1), exclude=True, gives=MATRIX),
    case("sum", MATRIX, exclude=True, gives=[21]),
    case("mean", np.full(4096, 100, "float16"), gives=np.array([100], "float16")),
    case("norm", np.full(4, 300, "float16"), gives=np.array([600], "float16")),
    case("norm", MATRIX, ord=1, axis=0, out_dtype="float64", gives=np.array([5.0, 7, 9])),
    case("nanprod", [[NAN, 2], [3, 4]], axis=1, gives=[2, 12]),
    case("cumsum", BYTES, gives=np.array([200, 200, 44], "uint8")),
    case("argmax", MATRIX, keepdims=True, gives=[[5]]),
    case("argsort", [1, 3, 3, 1, 3], is_ascend=False, gives=[1, 2, 4, 0, 3]),
    case("topk", [3, 1, 3, 1, 1], k=4, is_ascend=True, gives=[1, 3, 4, 0]),
    case("topk", BYTES, k=2, is_ascend=True, ret_typ="both", gives=(np.array([0, 100], "uint8"), [1, 2])),
    case("topk", MATRIX, axis=None, k=2, ret_typ="mask", gives=[[0, 1, 0], [0, 0, 1]]),
    case("Reshape", CUBE, target_shape="(0,2)", shape="()", gives=CUBE.reshape(12, 2)),
    case("Reshape", CUBE, target_shape=(9, 0), keep_highest=True, gives=CUBE.reshape(2, 12)),
    case("reshape_like", CUBE, np.zeros((5, 12)), lhs_begin=-2, rhs_begin=1, gives=CUBE.reshape(2, 12)),
    case("broadcast_like", [[1], [2]], CUBE, lhs_axes=(-1,), rhs_axes=(1,), gives=[[1, 1, 1], [2, 2, 2]]),
    case("slice", CUBE, begin="(None, -1)", end="(1, None)", step="(None, -2)", gives=CUBE[:1, ::-2]),
    case("_slice_assign_scalar", MATRIX, scalar=9, begin=(1, 1), end=(2, None), gives=[[1, 5, 3], [4, 9, 9]]),
    case("diag", CUBE, k=1, axis1=0, axis2=-1, gives=np.diagonal(CUBE, 1, 0, 2)),
    case("take", MATRIX, [1e10, -1e10], gives=MATRIX[::-1]),
    case("take", MATRIX, [2, 0], axis=1, mode="raise", gives=MATRIX[:, [2, 0]]),
    case("pick", MATRIX, [[1], [0]], gives=[5, 4]),
    case("gather_nd", MATRIX, [[0, 2], [1, 0]], gives=[5, NAN]),
    case("fill_element_0index", MATRIX, [8, 9], [0, 1], gives=[[8, 5, 3], [4, 9, 6]]),
    case("_onehot_encode", [2, 0], MATRIX, gives=[[0, 0, 1], [1, 0, 0]]),
    case("ravel_multi_index", [[1, 4], [2, 1]], shape=(-1, 3), gives=[5, 13]),
    case("unravel_index", [5, 13], shape=(-1, 3), gives=[[1, 4], [2, 1]]),
    case("_histogram", MATRIX, bin_cnt=2, range=(2, 6), gives=(np.array([2, 3]), [2, 4, 6])),
    case("_histogram", MATRIX, [1, 2, 5], gives=(np.array([1, 4]), [1, 2, 5])),
    case("khatri_rao", [[1, -1], [2, 3]], [[1, 4], [2, 5]], gives=[[1, -4], [2, -5], [2, 12], [4, 15]]),
]


@pytest.mark.parametrize(("name", "inputs", "attributes", "expected"), VALUES)
def test_operator_gives_the_expected_values_and_dtype(name, inputs, attributes, expected):
    outputs = run(name, *inputs, **attributes)
    for output, wanted in zip(outputs, expected if isinstance(expected, tuple) else (expected,), strict=True):
        if output.dtype.kind == "f":
            np.testing.assert_allclose(output, array(wanted), rtol=1e-6, strict=True)
        else:
            np.testing.assert_array_equal(output, wanted, strict=True)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("family", ["unary", "binary", "reduction"])
def test_math_keeps_the_dtype_of_its_inputs(family, dtype):
    required = {"clip": {"a_min": 0, "a_max": 1}}
    members = {op for op in OPERATORS.values() if op.function.__module__ == f"mxlite.ops.{family}"}
    assert members
    for op in members:
        inputs = [MATRIX.astype(dtype)] * (len(op.array_names) or 2)
        assert {out.dtype.name for out in trace(op.name, *inputs, **required.get(op.name, {}))} == {dtype}, op.name


KINKS = [
    case("hard_sigmoid", [-2, 0, 2], alpha=0.25, gives=[0, 0.25, 0]),
    case("max", [[2, 2], [2, 1]], gives=[[1, 1], [1, 0]]),
    case("_minimum_scalar", [0, 1, 2], scalar=1, gives=[1, 1, 0]),
    case("_power_scalar", [0, -3], scalar=2, gives=[0, -6]),
    case("topk", [3, 3, 3], k=2, ret_typ="value", gives=[1, 1, 0]),
]


@pytest.mark.parametrize(("name", "inputs", "attributes", "expected"), KINKS)
def test_gradient_at_a_kink_or_tie_is_mxnets(name, inputs, attributes, expected):
    with jax.enable_x64(True):
        gradient = jax.jit(jax.grad(lambda data: operation(name, 1, attributes)([data])[0].sum()))(array(inputs[0]))
    np.testing.assert_allclose(gradient, expected)


MISTAKES = [
    case("elemwise_add", MATRIX, [1, 2, 3], gives=r"use broadcast_add.*lhs \(2, 3\), rhs \(3,\)"),
    case("broadcast_mul", MATRIX, [1, 2], gives="cannot be broadcast"),
    case("add_n", MATRIX, [1], gives="all of one shape"),
    case("cast_storage", MATRIX, stype="coo", gives="stype must be one of 'default'"),
    case("_arange", start=5, stop=0, gives="steps of 1 do not lead from 5 to 0"),
    case("_arange", start=0, infer_range=True, gives="infer_range=True needs a graph"),
    case("_zeros", shape=(2, -1), gives="negative size"),
    case("sum", MATRIX, axis=2, gives="axis 2 is out of range"),
    case("sum", MATRIX, axis=(1, -1), gives="one axis twice"),
    case("norm", MATRIX, ord=3, gives="ord must be one of 1, 2"),
    case("topk", MATRIX, k=4, gives="k is 4, but there are only 3"),
    case("Reshape", MATRIX, shape=(4, -1), gives=r"\(2, 3\) cannot be reshaped to \(4, -1\)"),
    case("reshape_like", MATRIX, CUBE, gives="same number of elements"),
    case("squeeze", MATRIX, axis=0, gives="axis 0 has size 2"),
    case("transpose", CUBE, axes=(1, 0), gives="each of the 3 axes"),
    case("depth_to_space", IMAGES, block_size=2, gives="2 channels must be a multiple"),
    case("space_to_depth", IMAGES, block_size=2, gives="multiples of block_size"),
    case("broadcast_to", MATRIX, shape=(4, 3), gives="size 2, which cannot be broadcast to 4"),
    case("Pad", IMAGES, mode="edge", pad_width=(1, 1), gives="must hold 8 widths"),
    case("Pad", IMAGES, mode="reflect", pad_width=(0, 0, 0, 0, 3, 0, 0, 0), gives="narrower than its axis"),
    case("Concat", MATRIX, MATRIX.T, gives=r"\(2, 3\), \(3, 2\) must be equal except in axis 1"),
    case("split", MATRIX, num_outputs=2, gives="does not make 2 equal parts"),
    case("split", MATRIX, num_outputs=1, squeeze_axis=True, gives="parts of size 1"),
    case("_split_v2", MATRIX, indices=(0, 4), gives="to at most 3"),
    case("slice", MATRIX, begin=(0, 0), end=(1,), gives="need one length"),
    case("slice_axis", MATRIX, axis=1, begin=1, end=9, gives="axis 1, which has size 3"),
    case("slice_like", MATRIX, MATRIX.T, gives="larger than data along axis 0"),
    case("Crop", IMAGES, h_w=(2, 2), offset=(2, 0), gives="does not fit"),
    case("Embedding", [0], MATRIX, input_dim=5, output_dim=3, gives=r"weight has shape \(2, 3\).*needs \(5, 3\)"),
    case("pick", MATRIX, [0, 1, 2], gives=r"without axis 1, \(2,\)"),
    case("scatter_nd", [1, 2, 3], [[0, 1]], shape=(4,), gives=r"values of shape \(2,\)"),
    case("where", [1, 0, 1], MATRIX, MATRIX, gives="one element for each row"),
    case("dot", MATRIX, MATRIX, gives="axis 1 of lhs has size 3.*axis 0 of rhs, which has size 2"),
    case("batch_dot", CUBE, CUBE[:1], gives="equal sizes in all but the last two"),
]


@pytest.mark.parametrize(("name", "inputs", "attributes", "message"), MISTAKES)
def test_mistake_is_explained(name, inputs, attributes, message):
    with pytest.raises(MXNetError, match=message):
        trace(name, *inputs, **attributes)


@pytest.mark.parametrize(
    ("source", "codes", "reverse", "expected"),
    [
        ((2, 3, 4), (-1, 0, 2), False, (4, 3, 2)),
        ((2, 3, 4, 5), (-3, -3), False, (6, 20)),
        ((2, 3, 4), (2, -4, -1, 3, -2), False, (2, 1, 3, 4)),
        ((10, 5, 4), (-1, 0), True, (50, 4)),
        ((2, 3, 4), (-2, 2, -1, -4), True, (2, 3, 2, 2)),
        ((0, 4), (-1, 2), False, (0, 2)),
    ],
)
def test_reshape_codes_resolve(source, codes, reverse, expected):
    assert resolve_shape(source, codes, reverse) == expected


@pytest.mark.parametrize(
    ("codes", "message"),
    [
        ((-1, -1), "only one size can be -1"),
        ((0, 0, 0), "too few axes are left for the code 0"),
        ((0, -3), "too few axes are left for the code -3"),
        ((-4, 2), "followed by two sizes"),
        ((-4, 3, -1, 0), "2 elements do not divide by 3"),
        ((-5,), "neither a size nor one of the codes"),
        ((5,), "6 elements do not make 5"),
    ],
)
def test_impossible_reshape_codes_are_explained(codes, message):
    with pytest.raises(ValueError, match=message):
        resolve_shape((2, 3), codes)
