"""Cases at the edges: values that are not finite, lengths of one, spare attributes and sizes left to inference."""

from collections.abc import Iterator

import numpy as np

from ..drawing import Case, Draw, call, expression, fixed

_UNARY = "abs ceil floor logical_not negative relu round sigmoid sign softsign square tanh exp sqrt softmax log_softmax"
_BINARY = "maximum minimum equal not_equal greater greater_equal lesser lesser_equal logical_and logical_or mul"


def _holed(d: Draw, shape: tuple[int, ...]) -> np.ndarray:
    data = d.real(shape)
    for _ in range(d.randint(1, 3)):
        data.flat[d.randrange(data.size)] = d.pick(np.nan, np.nan, np.inf, -np.inf)
    return data


def not_finite(d: Draw) -> Iterator[Case]:
    """NaN and infinities among the inputs."""
    for name in _UNARY.split():
        yield call(name, _holed(d, d.shape())).but(gradients=name == "relu")
    for name in _BINARY.split():
        shape = d.shape()
        yield call(f"broadcast_{name}", _holed(d, shape), _holed(d, d.thinned(shape))).but(gradients=False)
    for sign in (">", ">=", "<", "<=", "==", "!="):
        yield expression(f"{{}} {sign} {{}}", _holed(d, d.shape()), d.number()).but(gradients=False)
    for name in ("argmax", "argmin", "max", "min", "nansum", "norm") * 2:
        data = _holed(d, d.sizes(d.randint(1, 3), 1, d.pick(4, 40)))
        yield call(name, data, axis=d.pick(None, d.axis(data.shape)), keepdims=d.flag()).but(gradients=False)
    yield call("clip", _holed(d, d.shape()), -1, 1)
    yield call("where", fixed(_holed(d, (3, 2))), d.real((3, 2)), _holed(d, (3, 2)))
    for name in ("SequenceMask", "SequenceLast", "SequenceReverse"):
        yield call(name, _holed(d, (4, 2, 2)), d.whole((2,), 1, 4), use_sequence_length=True)


def attributes(d: Draw) -> Iterator[Case]:
    """Attributes that are rare, spare or at the end of their range."""
    for rank in (1, 1, 2):
        options = {"kernel": d.sizes(rank, 1, 3), "stride": d.sizes(d.pick(rank, 3), 1, 2), "pad": (0, 0, 0)}
        convention = d.pick("valid", "full", "same" if rank == 1 else "valid")
        yield call("Pooling", d.real((2, 2, *d.sizes(rank, 4, 7))), pooling_convention=convention, **options)
    square = d.real((*d.shape(0, 1), 3, 3), low=-1, high=1) + 4 * np.eye(3, dtype="float32")
    for lower in (True, False):
        yield call("linalg.potrf", square @ square.swapaxes(-1, -2), lower=lower)
        yield call("linalg.potri", (np.tril if lower else np.triu)(square), lower=lower)
    for ratio in (-1, 0, d.randint(1, 3)):
        rois = np.hstack([d.whole((3, 1), 0, 1), d.real((3, 4), low=1, high=9), d.real((3, 1), low=-180, high=180)])
        options = {"pooled_size": d.sizes(2, 1, 3), "spatial_scale": d.pick(1, 0.5), "sampling_ratio": ratio}
        yield call("contrib.RROIAlign", d.real((2, 2, 8, 9)), fixed(rois), **options).but(gradients=False)
    for via in ("int32", "int64", "int8"):
        rounded = call("cast", d.real(d.shape(), high=9), dtype=via)
        yield rounded.then(f"F.cast({{}}, dtype={d.pick('float32', 'float64')!r}) * {d.number(1, 9)}")
    shape = d.sizes(2, 2, 4)
    yield call("gather_nd", d.real(shape), d.whole((2, 3), -2, 1)).but(gradients=False)
    yield call("gather_nd", d.real(shape), d.whole((2, 3), 4, 9)).but(may_be_graph=False, refusal=True)
    yield expression("{}[{}]", d.real(shape), d.whole((2,), 4, 9)).but(may_be_graph=False, refusal=True)
    for name, matrix in (("potrf", -square), ("inverse", np.ones((2, 2), "float32"))):
        yield call(f"linalg.{name}", matrix).but(may_be_graph=False, refusal=True)
    yield call("slice_like", d.real((3, 4, 5)), d.real((2, 3, 4)), axes=d.sizes(3, -1, 1))
    for name in ("sum", "max", "argmax", "softmax", "sort", "topk", "squeeze", "flip", "cumsum", "norm"):
        yield call(name, d.real((1,) * d.randint(1, 3)), axis=d.pick(0, -1))


def inferred(d: Draw) -> Iterator[Case]:
    """Creation operators whose sizes a graph fills in."""
    for name, more in (("zeros", ()), ("ones", ()), ("full", (d.number(),))):
        shape = d.shape()
        made = call(name, d.pick(None, tuple(d.pick(0, -1, size) for size in shape)), *more)
        yield expression(f"{{}} + {made.source}", d.real(shape)).but(is_graph=True)
    counted = call("arange", d.randint(0, 3), step=d.pick(1, 0.5), repeat=d.randint(1, 2), infer_range=True)
    yield expression(f"{{}} * {counted.source}", d.real((6,))).but(is_graph=True)
    joined = f"F.concat({{}}, F.ones((0, {d.randint(1, 3)})), dim=1)"
    yield expression(joined, d.real(d.sizes(2))).but(is_graph=True)
    yield expression("{} + F.transpose(F.ones((0, 0)))", d.real(d.sizes(2))).but(is_graph=True)
    pooled = "{} + F.Convolution(F.ones((0, 1, 0, 0)), {}, kernel=(2, 3), pad=(0, 1), num_filter=2, no_bias=True)"
    yield expression(pooled, d.real((2, 2, *d.sizes(2))), d.real((2, 1, 2, 3))).but(is_graph=True)


def edges(d: Draw) -> Iterator[Case]:
    """All of these."""
    yield from not_finite(d)
    yield from attributes(d)
    yield from inferred(d)
