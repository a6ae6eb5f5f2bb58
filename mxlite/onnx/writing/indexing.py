"""Reading at positions that another array gives, and padded sequences."""

from ...ops import Attrs
from .rules import rule
from .tensor import Size, Tensor, constant, count, number, op, where


def _positions(indices: Tensor, size: Size, mode: str = "clip") -> Tensor:
    positions, limit = indices.astype("int64"), number(size, "int64")
    if mode == "raise":
        # ONNX would count a negative index from the end. Any runtime refuses this one.
        return where(positions < 0, limit, positions)
    return op("Mod", positions, limit) if mode == "wrap" else op("Clip", positions, 0, number(size - 1, "int64"))


@rule("take")
def take(attrs: Attrs, data: Tensor, indices: Tensor) -> Tensor:
    return op("Gather", data, _positions(indices, data.shape[attrs.axis], attrs.mode), axis=attrs.axis)


@rule("Embedding _contrib_SparseEmbedding")
def embedding(attrs: Attrs, data: Tensor, weight: Tensor) -> Tensor:
    return op("Gather", weight, _positions(data, attrs.input_dim))


def _picked(data: Tensor, index: Tensor, axis: int, mode: str) -> Tensor:
    sizes = [1 if at == axis % data.ndim else size for at, size in enumerate(data.shape)]
    return op("GatherElements", data, _positions(index, data.shape[axis], mode).reshape(*sizes), axis=axis)


@rule("pick")
def pick(attrs: Attrs, data: Tensor, index: Tensor) -> Tensor:
    picked = _picked(data, index, attrs.axis, attrs.mode)
    return picked if attrs.keepdims else picked.squeeze(attrs.axis)


@rule("batch_take")
def batch_take(attrs: Attrs, data: Tensor, indices: Tensor) -> Tensor:
    return _picked(data, indices, -1, "clip").reshape(*indices.shape)


@rule("one_hot")
def one_hot(attrs: Attrs, indices: Tensor) -> Tensor:
    marks = op("Equal", indices.astype("int64").unsqueeze(-1), count(attrs.depth))
    return where(marks, constant(attrs.on_value, attrs.dtype), attrs.off_value)


@rule("gather_nd")
def gather_nd(attrs: Attrs, data: Tensor, indices: Tensor) -> Tensor:
    if isinstance(indices.shape[0], Tensor):
        raise ValueError("the first size of its indices must be fixed")
    rows = (indices.unsqueeze(1) if indices.ndim == 1 else indices).astype("int64").moveaxis(0, -1)
    return op("GatherND", data, rows)


def _steps_and_lengths(data: Tensor, lengths: Tensor, axis: int) -> tuple[Tensor, Tensor]:
    bounded = op("Min", lengths.astype("int64"), number(data.shape[axis], "int64"))
    return count(data.shape[axis]).along(axis, data.ndim), bounded.along(1 - axis, data.ndim)


@rule("SequenceMask")
def sequence_mask(attrs: Attrs, data: Tensor, lengths: Tensor | None = None) -> Tensor:
    if lengths is None:
        return data
    steps, lengths = _steps_and_lengths(data, lengths, attrs.axis)
    return where(steps < lengths, data, attrs.value)


@rule("SequenceLast")
def sequence_last(attrs: Attrs, data: Tensor, lengths: Tensor | None = None) -> Tensor:
    if lengths is None:
        return op("Gather", data, constant(-1, "int64"), axis=attrs.axis)
    last = op("Max", _steps_and_lengths(data, lengths, attrs.axis)[1] - 1, 0)
    sizes = [1 if at == attrs.axis else size for at, size in enumerate(data.shape)]
    return op("GatherElements", data, last.expand(*sizes), axis=attrs.axis).squeeze(attrs.axis)


@rule("SequenceReverse")
def sequence_reverse(attrs: Attrs, data: Tensor, lengths: Tensor | None = None) -> Tensor:
    if lengths is None:
        return data.cut(attrs.axis, step=-1)
    steps, lengths = _steps_and_lengths(data, lengths, attrs.axis)
    sources = where(steps < lengths, lengths - 1 - steps, steps)
    return op("GatherElements", data, sources.expand(*data.shape), axis=attrs.axis)
