"""Cases for the operators on plain tensors."""

import math
from collections.abc import Iterator

import numpy as np

from ..drawing import DTYPES, FLOATS, Case, Draw, Source, call, expression, fixed

_ANYWHERE = "abs ceil fix floor logical_not negative relu rint round sign square trunc zeros_like ones_like identity"
_REAL = "arcsinh arctan cbrt cos cosh degrees erf exp expm1 radians sigmoid sin sinh softsign tan tanh BlockGrad"
_PARTIAL = "arccos arccosh arcsin arctanh erfinv gamma gammaln log log10 log1p log2 rcbrt reciprocal rsqrt sqrt"
_BINARY = """add sub mul div mod power maximum minimum hypot equal not_equal greater greater_equal lesser lesser_equal
    logical_and logical_or logical_xor"""


def elementwise(d: Draw) -> Iterator[Case]:
    """Functions of one and two operands, on any values, whether or not they lie in the domain."""
    for name in _ANYWHERE.split():
        yield call(name, d.values(d.shape()))
    for name in (*_REAL.split(), *_PARTIAL.split()):
        yield call(name, d.values(d.shape(), d.pick(*FLOATS, "float16")))
    for name in _BINARY.split():
        shape, dtype = d.shape(), d.choice(FLOATS if name in ("power", "div") else DTYPES)
        yield call(f"broadcast_{name}", d.values(d.thinned(shape), dtype), d.values(d.thinned(shape), dtype))
    for sign in ("+", "-", "*", "/", "%", "**", ">", "<=", "==", "!="):
        shape, dtype = d.shape(), d.choice(FLOATS if sign in ("/", "**") else DTYPES)
        operands = [d.values(shape, dtype), d.pick(d.values(shape, dtype), d.pick(1, 2, 3), d.pick(0.5, 1.5, 2.0))]
        yield expression(f"{{}} {sign} {{}}", *d.sample(operands, 2))
    for name in ("maximum", "minimum"):
        yield call(name, *d.sample([d.values(d.shape()), d.pick(0, 0.5, 1)], 2))
    shape, dtype = d.shape(), d.choice(DTYPES)
    yield call("add_n", *(d.values(shape, dtype) for _ in range(d.randint(1, 5))))
    yield call("clip", d.values(shape), d.pick(0, 0.5), d.pick(1, 1.5))
    yield call("smooth_l1", d.values(shape, "float32"), scalar=d.number())
    yield call("hard_sigmoid", d.values(shape, "float32"), **d.some(alpha=d.number(), beta=d.number(0, 1)))
    yield call("cast", d.real(shape, d.choice(FLOATS), 0, 100), dtype=d.choice(DTYPES))


def reduction(d: Draw) -> Iterator[Case]:
    """Sums, norms and products of matrices."""
    for name in ("sum", "mean", "prod", "max", "min", "nansum", "nanprod") * 2:
        data = d.values(d.shape(), d.choice(FLOATS) if "nan" in name or "prod" in name else None)
        if "nan" in name:
            data.flat[d.randrange(data.size)] = np.nan
        axis = d.pick(None, (), d.axis(data.shape), d.axes(data.shape), d.axes(data.shape))
        yield call(name, data, **d.some(axis=axis, keepdims=d.flag(), exclude=d.flag()))
    for name in ("argmax", "argmin", "norm", "norm", "cumsum"):
        data = d.values(d.shape(), d.choice(FLOATS) if name == "norm" else None)
        more = {"norm": d.some(ord=d.pick(1, 2), keepdims=d.flag()), "cumsum": {}}.get(name, {"keepdims": d.flag()})
        yield call(name, data, axis=d.pick(d.axis(data.shape), d.axis(data.shape), None), **more)
    data = d.real(d.shape(2))
    yield call("moments", data, **d.some(axes=tuple(a % data.ndim for a in d.axes(data.shape)), keepdims=d.flag()))
    yield call("argmax_channel", d.values(d.shape(2, 2), "float32"))
    for name in ("dot", "dot", "batch_dot", "batch_dot"):
        batch, inner, dtype = d.shape(1, 2) if name == "batch_dot" else (), d.sizes(1), d.choice(FLOATS)
        left, right, first, second = d.shape(1, 1 if batch else 2), d.shape(1, 1 if batch else 2), d.flag(), d.flag()
        lhs = d.real(batch + (inner + left if first else left + inner), dtype)
        rhs = d.real(batch + (right + inner if second else inner + right), dtype)
        yield call(name, lhs, rhs, transpose_a=first, transpose_b=second)
    yield call("khatri_rao", *(d.real((rows, 3)) for rows in d.shape(2, 3))).but(gradients=False)


def shapes(d: Draw) -> Iterator[Case]:
    """Reshaping, joining, repeating and creating."""
    for spec in d.sample([(0, -1), (-1, 0), (-3, -2), (-2,), (0, -3, -2), (-4, 1, -1, -2), (-1,), (0, 0, -1, 1)], 3):
        yield call("reshape", d.values(d.shape(3)), shape=spec, **d.some(reverse=-4 not in spec and d.flag()))
    shape, dtype = d.shape(2), d.choice(DTYPES)
    rank, axis = len(shape), d.axis(shape)
    yield call("flatten", d.values(d.shape()))
    yield call("transpose", d.values(shape), **d.some(axes=tuple(d.sample(range(rank), rank))))
    yield call("swapaxes", d.values(shape), d.axis(shape), d.axis(shape))
    yield call("expand_dims", d.values(shape), d.axis((*shape, 1)))
    yield call("squeeze", d.values((1, *d.shape(0, 2), 1)), **d.some(axis=d.pick(0, -1, (0, -1))))
    yield call("reverse", d.values(shape), axis=tuple(a % rank for a in d.axes(shape)))
    yield call("tile", d.values(d.shape(1, 3)), reps=d.sizes(d.randint(1, 4), 1, 3))
    yield call("repeat", d.values(shape), repeats=d.randint(1, 3), **d.some(axis=axis))
    yield call("broadcast_to", d.values(d.thinned(shape)), shape=tuple(d.pick(0, size, size) for size in shape))
    yield call("broadcast_axis", d.values((1, 3, 1)), axis=d.pick((0, 2), (2, 0)), size=d.sizes(2))
    yield call("broadcast_like", d.values(d.thinned(shape), dtype), d.values(shape, dtype))
    yield call("broadcast_like", d.real((2, 1)), d.real(shape), lhs_axes=(d.pick(1, -1),), rhs_axes=(axis,))
    yield call("reshape_like", d.real((math.prod(shape), 2)), d.real(shape), lhs_begin=0, lhs_end=d.pick(1, -1))
    parts = [list(shape) for _ in range(d.randint(1, 3))]
    for part in parts:
        part[axis] = d.randint(1, 3)
    yield call("concat", *(d.values(tuple(part), dtype) for part in parts), dim=axis)
    yield call("stack", *(d.values(shape, dtype) for _ in parts), **d.some(axis=d.axis((*shape, 1))))
    yield call("split", d.values(shape), num_outputs=shape[axis], axis=axis, squeeze_axis=d.flag())
    yield call("split_v2", d.values((2, 6)), d.pick(2, 3, (1, 4), (5,)), axis=d.pick(1, -1))
    yield call("depth_to_space", d.values((2, 8, *d.sizes(2))), 2)
    yield call("space_to_depth", d.values((*d.sizes(2), 6, 6)), d.pick(2, 3))
    for mode in ("constant", "edge", "reflect"):
        spatial = d.sizes(d.pick(2, 3), 3, 5)
        more = d.some(constant_value=d.number()) if mode == "constant" else {}
        widths = (0, 0, 0, 0, *d.sizes(2 * len(spatial), 0, 2))
        yield call("pad", d.real((*d.sizes(2, 1, 2), *spatial)), mode=mode, pad_width=widths, **more)
    yield call("diag", d.values(d.sizes(d.randint(1, 2), 2, 4)), k=d.randint(-1, 1))
    yield call("diag", d.values(d.sizes(3, 2, 4)), k=d.randint(-1, 1), axis1=d.pick(1, -2), axis2=d.pick(0, 2, -1))
    yield call(d.pick("shape_array", "size_array"), d.values(shape)).but(gradients=False)
    yield call("arange", d.randint(0, 2), d.number(3, 9), d.pick(1, 2, 0.7), **d.some(repeat=2, dtype=dtype))
    yield call("linspace", d.number(), d.number(3, 9), d.randint(2, 6), **d.some(endpoint=d.flag()))
    yield call("eye", d.randint(2, 4), **d.some(M=d.randint(0, 4), k=d.randint(-2, 2), dtype=dtype))
    yield call("full", shape, d.number(), **d.some(dtype=dtype))


def _bounds(d: Draw, size: int) -> tuple[int | None, int | None, int | None]:
    step = d.pick(None, 1, 2, -1, -2)
    low, high = sorted(d.sample(range(size), 2))
    begin, end = (high, low) if step and step < 0 else (low, high)
    return d.pick(None, begin, begin - size), d.pick(None, end, end - size), step


def _index(d: Draw, shape: tuple[int, ...]) -> Source:
    items = [
        d.pick(d.randrange(-size, size), slice(*_bounds(d, size)), slice(None), list(d.sizes(2, 0, size - 1)))
        for size in shape[: d.randint(1, len(shape))]
    ]
    if d.random() < 0.3:
        items.insert(d.pick(0, len(items)), None)
    return Source(", ".join(map(repr, items)))


def subscripts(d: Draw) -> Iterator[Case]:
    """Reading and writing with square brackets."""
    for _ in range(5):
        data = d.values(d.sizes(d.randint(1, 4), 2, 4))
        yield expression("{}[{}]", data, _index(d, data.shape)).but(may_be_graph=False)
        written = expression("{}.__setitem__(({}), {}) or x[0]", data, _index(d, data.shape), d.number())
        yield written.but(may_be_graph=False, gradients=False)


def indexing(d: Draw) -> Iterator[Case]:
    """Slices, gathers and scatters, with indices that may lie out of range."""
    yield from subscripts(d)
    shape = d.sizes(d.randint(2, 4), 2, 5)
    axis, kind = d.axis(shape), d.pick("float32", "int32", "int64")
    begin, end, step = zip(*(_bounds(d, size) for size in shape[: d.randint(1, len(shape))]))
    yield call("slice", d.values(shape), begin=begin, end=end, step=step)
    yield call("slice_axis", d.values(shape), axis=axis, begin=d.pick(0, -shape[axis]), end=d.pick(None, -1, 1))
    yield call("slice_like", d.real(shape), d.real(d.thinned(shape)), **d.some(axes=d.axes(shape)))
    for mode in ("clip", "wrap"):
        yield call("take", d.values(shape), d.whole(d.shape(1, 2), -7, 7, kind), axis=d.axis(shape), mode=mode)
        places = d.whole(tuple(np.delete(shape, axis)), -7, 7, kind)
        yield call("pick", d.values(shape), places, axis=axis, mode=mode, keepdims=d.flag())
    yield call("batch_take", d.values((3, 4)), d.whole((3,), 0, 3, "int32"))
    yield call("Embedding", d.whole(d.shape(1, 3), -1, 6, kind), d.real((5, 3)), input_dim=5, output_dim=3)
    options = d.some(on_value=d.number(), off_value=d.number(), dtype=d.choice(DTYPES))
    yield call("one_hot", d.whole(d.shape(1, 3), -1, 5, kind), depth=d.randint(1, 5), **options)
    yield call("gather_nd", d.values(shape), d.whole((d.randint(1, len(shape)), *d.shape(1, 2)), 0, 1, kind))
    yield call("scatter_nd", d.values((2, *shape[2:])), fixed([[0, 1], d.sizes(2, 0, 1)], kind), shape=shape)
    yield call("where", d.whole(d.pick(shape, shape[:1]), -1, 1, kind), d.real(shape), d.real(shape))
    yield call("ravel_multi_index", d.whole((len(shape), 3), 0, 1, kind), shape=shape)
    yield call("unravel_index", d.whole(d.shape(1, 2), 0, 3, kind), shape=shape)
    yield call("Crop", d.real((2, 2, 6, 7)), h_w=d.sizes(2), **d.some(offset=d.sizes(2, 0, 2), center_crop=d.flag()))


def ordering(d: Draw) -> Iterator[Case]:
    """Sorting and the largest values, without ties: MXNet puts those in no fixed order."""
    for kind in ("value", "indices", "mask", "both"):
        data = d.distinct(d.shape(), d.pick(*FLOATS, "int32"))
        axis = d.axis(data.shape)
        options = d.some(is_ascend=d.flag(), k=d.randint(0, data.shape[axis]), dtype=d.pick("float32", "int32"))
        yield call("topk", data, axis=d.pick(axis, axis, None), ret_typ=kind, **options)
    for name in ("sort", "argsort") * 2:
        data = d.distinct(d.shape(), d.pick(*FLOATS, "int32"))
        yield call(name, data, axis=d.pick(None, d.axis(data.shape), 0), **d.some(is_ascend=d.flag()))
