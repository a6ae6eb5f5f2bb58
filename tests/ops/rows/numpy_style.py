"""Gradient rows for the operators behind mx.np."""

import numpy as np
from gradient_table import Row, between, each, fixed, positive

SQUARE = np.array([[2.0, 0.3, -0.6], [0.4, 1.5, 0.2], [-0.1, 0.7, 3.0]])
MASK = fixed([[True], [False]], "bool")


def named(template, names):
    return " ".join(template.format(name) for name in names.split())


ELEMENTWISE = [
    *each(
        named("_npi_{}", "arccos arcsin arcsinh arctan arctanh cbrt cos cosh degrees exp expm1"),
        between(0.1, 0.9, (2,)),
    ),
    *each(named("_npi_{}", "arccosh log log10 log1p log2 radians sin sinh sqrt tan tanh"), between(1.1, 1.4, (2,))),
    *each(named("_npi_{}", "add subtract multiply true_divide mod maximum minimum"), (2, 1, 3), (4, 1)),
    *each(named("_npi_{}", "power hypot arctan2 copysign ldexp"), positive(4), (4,)),
    *each(named("_npi_{}_scalar", "add subtract multiply true_divide mod maximum minimum"), (4,), scalar=0.7),
    *each(named("_npi_{}_scalar", "power hypot arctan2 copysign ldexp"), positive(4), scalar=-0.7),
    *each(named("_npi_r{}_scalar", "subtract true_divide mod power arctan2 ldexp"), (4,), scalar=0.7),
    Row("_npi_rcopysign_scalar", (3,), scalar=2).follows(lambda data: [np.zeros_like(data)]),
    Row("_npi_nan_to_num", [1.5, np.nan, -2]),
    Row("_npi_where", MASK, (3,), (2, 3)),
    *each("_npi_where_lscalar _npi_where_rscalar", MASK, (3,), scalar=2),
]

STATISTICS = [
    *each("_np_sum _np_prod _np_max _np_min _npi_mean _npi_std _npi_var _npi_norm", (2, 3, 2), axis=1, keepdims=True),
    Row("_npi_norm", SQUARE, flag=2),
    Row("_npi_average", (2, 3), positive(3), axis=1, returned=True),
    Row("_npi_percentile", (2, 5), axis=1, q_scalar=30),
    *each("_np_trace _np_diagonal", (3, 4), offset=1),
    Row("_npi_diff", (2, 4), n=2),
]

SHAPES = [
    Row("_np_reshape", (2, 3), newshape=(3, -1), order="F"),
    Row("_npx_reshape", (2, 1, 4), newshape=(-2, -3, -6, 2, -1)),
    *each("_np_transpose _np_squeeze _npi_flip _npi_rot90 _np_diagflat", (3, 1, 2)),
    *each("_np_diag _npi_tril", (3, 4), k=1),
    Row("_np_moveaxis", (2, 3, 2), source=0, destination=-1),
    Row("_np_roll", (2, 3), shift=2),
    Row("_npi_broadcast_to", (3, 1), shape=(2, -2, 2)),
    Row("_npi_pad", (2, 3), pad_width=((1, 0), (1, 2)), mode="symmetric"),
    *each(named("_npi_{}", "concatenate stack vstack hstack dstack column_stack"), (3,), (3,)),
    *each(named("_np_atleast_{}d", "1 2 3"), (3,), (2, 2)),
    *each("_npi_split_evenly _npi_hsplit", (2, 4), sections=2),
    Row("_npi_array_split", (5,), indices=(0, 1, 3)),
    Row("_npi_function", (2,), (3,), function="outer", arguments='[{"input": 0}, {"input": 1}]'),
]

ALGEBRA = [
    *each("_np_dot _npi_matmul", (2, 2, 3), (3, 2)),
    Row("_npi_tensordot", (2, 3), (2, 2), a_axes_summed=0, b_axes_summed=1),
    Row("_npi_tensordot_int_axes", (2, 3), (3, 2), axes=1),
    Row("_npi_einsum", (2, 3), (4, 3), subscripts="ij,kj->ik"),
    Row("_npi_polyval", (3,), (2, 2)),
    *each(named("_npi_{}", "det slogdet svd eigh eigvalsh pinv_scalar_rcond"), SQUARE),
    Row("_npi_tensorinv", SQUARE, ind=1),
    *each("_npi_solve _npi_tensorsolve", SQUARE, (3,)),
]

SAMPLING = [
    *each(named("_npi_{}", "uniform normal logistic gumbel uniform_n normal_n"), (3,), positive(3), size=(2, 3)),
    *each(named("_npi_{}", "exponential rayleigh weibull pareto powerd"), positive(3)),
    Row("_npi_gamma", positive(3), shape=2),
]
# Draws are float32 unless asked for otherwise, which is too coarse for finite differences.
for row in SAMPLING:
    row.attributes["dtype"] = "float64"

ROWS = [*ELEMENTWISE, *STATISTICS, *SHAPES, *ALGEBRA, *SAMPLING]
