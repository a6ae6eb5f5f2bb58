"""Cases for `mx.np` and `mx.npx`."""

from collections.abc import Iterator

import numpy as np

from ..drawing import DTYPES, FLOATS, Case, Draw, call, expression, fixed
from .numerics import SAMPLES
from .tensors import subscripts

_UNARY = """abs arccos arcsinh arctan around cbrt ceil cos degrees exp expm1 fix floor isfinite isnan log log1p
    logical_not negative nan_to_num reciprocal rint sign sin sqrt square tanh trunc"""
_BINARY = """add subtract multiply divide mod power maximum minimum hypot arctan2 copysign equal not_equal less
    greater_equal"""
_LOCATED = ("uniform", "normal", "lognormal", "gumbel", "logistic")
_SHAPED = ("exponential", "weibull", "pareto", "power", "rayleigh", "chisquare")


def elementwise(d: Draw) -> Iterator[Case]:
    """Functions of one and two operands, with mixed dtypes and numbers."""
    for name in d.sample(_UNARY.split(), 14):
        yield call(f"np.{name}", d.values(d.shape(0)))
    for name in _BINARY.split():
        shape, dtype = d.shape(0), d.choice(FLOATS if name in ("power", "arctan2", "hypot") else DTYPES)
        other = d.values(d.thinned(shape)[d.randint(0, 1) :], d.pick(dtype, dtype, d.choice(FLOATS)))
        yield call(f"np.{name}", *d.sample([d.values(shape, dtype), d.pick(other, other, 2, 1.5)], 2))
    shape = d.shape()
    yield call("np.clip", d.values(shape), *d.pick((0, 1), (None, 0.5), (0.5, None)))
    yield call("np.where", d.whole(d.thinned(shape), 0, 1, "bool"), d.real(shape), d.pick(d.real(shape[1:]), 0.5))
    yield expression(f"({{}} > 0) {d.pick('*', '+', '/')} {{}}", fixed(d.real(shape)), d.pick(d.real(shape), 2))
    yield call(f"np.{d.pick('bitwise_and', 'bitwise_xor', 'lcm')}", d.values(shape, "int32"), d.values(shape, "int32"))


def reduction(d: Draw) -> Iterator[Case]:
    """Statistics, products and linear algebra."""
    for name in ("sum", "prod", "mean", "max", "min", "std", "var", "all", "any"):
        data = d.values(d.shape(), d.choice(FLOATS) if name in ("prod", "std", "var") else None)
        axis = d.pick(None, d.axis(data.shape), d.axes(data.shape))
        yield call(f"np.{name}", data, **d.some(axis=axis, keepdims=d.flag()))
    for name in ("argmax", "argmin", "cumsum", "sort", "argsort"):
        data = d.distinct(d.shape(), d.pick(*FLOATS, "int32")) if "sort" in name else d.values(d.shape())
        yield call(f"np.{name}", data, **d.some(axis=d.pick(None, d.axis(data.shape)))).but(gradients=name != "sort")
    shape, (n, m, k) = d.shape(2, 3), d.sizes(3, 2, 4)
    yield call("np.average", d.real(shape), axis=-1, **d.some(weights=d.real(shape[-1:], low=0.1), returned=d.flag()))
    method = d.pick("linear", "lower", "higher", "midpoint", "nearest")
    yield call("np.percentile", fixed(d.real(shape)), d.number(0, 100), axis=d.axis(shape), interpolation=method)
    yield call("np.diff", d.real((n, 4)), **d.some(n=d.randint(1, 3)))
    yield call("np.trace", d.real(shape), **d.some(offset=d.randint(-1, 1)))
    yield call("np.dot", d.real((*d.shape(0, 2), k)), d.real(d.pick((k,), (k, m), (n, k, m), ())))
    yield call("np.matmul", d.real(d.pick((k,), (n, k), (2, 1, n, k))), d.real(d.pick((k,), (k, m), (3, k, m))))
    yield call("np.tensordot", d.real((n, m, k)), d.real((m, k, 2)), d.pick(0, 2, ((1,), (0,)), ((2, 1), (1, 0))))
    yield call("np.einsum", d.pick("ij,jk->ik", "ij,jk", "ij,kl->", "...j,jk->k..."), d.real((n, k)), d.real((k, m)))
    yield call(f"np.{d.pick('inner', 'outer', 'vdot')}", d.real((n, k)), d.real((n, k)))
    order, axis = d.pick((None, None), (1, 0), (2, -1), (3, 1), ("fro", (0, 1)), (1, (0, 1)), ("nuc", (0, 1)))
    yield call("np.linalg.norm", d.real(shape), ord=order, axis=axis, keepdims=d.flag())
    square = d.real((*d.shape(0, 1), n, n), low=-1, high=1) + 4 * np.eye(n, dtype="float32")
    for name in ("inv", "det", "slogdet", "pinv", "svd"):
        yield call(f"np.linalg.{name}", square).but(gradients=name in ("inv", "det", "svd"))
    yield call("np.linalg.solve", square, d.real((*square.shape[:-1], m)))
    for name in ("cholesky", "eigvalsh"):
        yield call(f"np.linalg.{name}", square @ square.swapaxes(-1, -2)).but(gradients=name == "cholesky")


def shapes(d: Draw) -> Iterator[Case]:
    """Indexing, rearranging, joining and creating."""
    yield from subscripts(d)
    shape, dtype = d.shape(2), d.choice(DTYPES)
    axis, data = d.axis(shape), d.values(shape, dtype)
    yield expression("{}[{}]", data, d.whole(shape[: d.randint(1, 2)], 0, 1, "bool"))
    yield call("np.reshape", data, d.pick(-1, (-1, shape[0]), (1, -1)))
    yield call("np.moveaxis", data, axis, d.axis(shape))
    yield call("np.swapaxes", data, axis, d.axis(shape))
    yield call("np.roll", data, d.randint(-5, 5), **d.some(axis=axis))
    yield call("np.flip", data, **d.some(axis=d.pick(axis, d.axes(shape))))
    yield call("np.rot90", data, d.randint(-2, 4))
    yield call("np.tile", data, d.pick(2, d.sizes(d.randint(1, 5), 1, 2)))
    yield call("np.repeat", data, 2, **d.some(axis=axis))
    yield call("np.take", data, d.whole(d.shape(0, 2), -5, 5, "int64"), axis=axis, mode=d.pick("clip", "wrap"))
    for name in ("squeeze", "ravel", "transpose", "atleast_3d", "zeros_like"):
        yield call(f"np.{name}", d.values(d.shape(0)))
    for name in ("concatenate", "stack", d.pick("vstack", "hstack", "dstack")):
        options = d.some(axis=axis) if name in ("concatenate", "stack") else {}
        yield call(f"np.{name}", [d.values(shape, dtype) for _ in range(d.randint(1, 3))], **options)
    yield call(f"np.{d.pick('split', 'array_split')}", d.real((2, 6)), d.pick(2, 3, [1, 4]), axis=1)
    yield call(f"np.{d.pick('tril', 'diag', 'diagflat', 'diagonal')}", d.real(d.sizes(2, 2)), d.randint(-1, 1))
    widths = tuple(d.sizes(2, 0, 2) for _ in range(2))
    yield call("np.pad", fixed(d.real((3, 4))), widths, d.pick("constant", "edge", "reflect", "symmetric", "maximum"))
    yield call("np.unique", d.whole(shape, 0, 4), **d.some(return_index=True, return_inverse=True, return_counts=True))
    yield call("np.nonzero", d.whole(shape, 0, 1))
    yield call("np.bincount", d.whole((6,), 0, 4, "int32"), **d.some(minlength=d.randint(0, 7)))
    yield call("np.delete", fixed(d.real((4, 3))), d.pick(1, -1, slice(0, 2)), **d.some(axis=d.randint(0, 1)))
    yield call("np.insert", fixed(d.real((4, 3))), d.randint(0, 3), d.number(), **d.some(axis=d.randint(0, 1)))
    yield call("np.append", data, d.values(shape, dtype), **d.some(axis=axis))
    yield call("np.arange", *d.pick((5,), (1, 7, 2), (0.5, 3, 0.7)), **d.some(dtype=dtype))
    yield call(f"np.{d.pick('linspace', 'logspace')}", 0, d.number(), d.randint(1, 5), endpoint=d.flag())
    yield call("np.full", d.shape(0), d.pick(2, 0.5, True), **d.some(dtype=dtype))
    yield call("npx.reshape", d.real((2, 3, 4)), d.pick((-2, -1), (-5, -2), (-4,), (-2, -2, -6, 2, -1)))
    yield call(f"npx.{d.pick('softmax', 'log_softmax', 'relu', 'sigmoid', 'batch_flatten')}", d.real(shape))
    yield call("npx.pick", d.real((3, 4)), d.whole((3,), 0, 3))
    yield call("npx.topk", fixed(d.real(shape)), ret_typ=d.pick("value", "both", "indices"))


def random(d: Draw) -> Iterator[Case]:
    """The samplers, by their first two moments."""
    two = [(name, d.number(-1, 0), d.number(0.2, 0.6)) for name in _LOCATED]
    one = [(name, d.number(5, 9)) for name in _SHAPED]
    rest = [("gamma", d.number(), d.number()), ("beta", d.number(), d.number()), ("randint", -3, 7), ("choice", 6)]
    for name, *numbers in (*two, *one, *rest):
        yield call(f"np.random.{name}", *numbers, size=(SAMPLES,)).but(moments=True)
