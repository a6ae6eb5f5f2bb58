"""The products of multi-head attention, on projections that are interleaved within each head."""

from ...ops import Attrs
from .rules import rule
from .tensor import Tensor, constant, number, op


@rule("_contrib_div_sqrt_dim")
def div_sqrt_dim(attrs: Attrs, data: Tensor) -> Tensor:
    return data / op("Sqrt", number(data.shape[-1], data.dtype))


def _part(projections: Tensor, heads: int, index: int, parts: int) -> Tensor:
    """Return one of the parts, with the shape (batch * heads, length, size)."""
    length, batch, width = projections.shape
    separated = projections.reshape(length, batch * heads, parts, width // (heads * parts))
    return op("Gather", separated, constant(index, "int64"), axis=2).transpose(1, 0, 2)


def _scores(attrs: Attrs, queries: Tensor, keys: Tensor) -> Tensor:
    return op("MatMul", div_sqrt_dim(attrs, queries), keys.transpose(0, 2, 1))


def _attended(projections: Tensor, attention: Tensor, heads: int, parts: int) -> Tensor:
    mixed = op("MatMul", attention, _part(projections, heads, parts - 1, parts)).transpose(1, 0, 2)
    return mixed.reshape(mixed.shape[0], projections.shape[1], projections.shape[2] // parts)


@rule("_contrib_interleaved_matmul_selfatt_qk")
def self_attention_scores(attrs: Attrs, projections: Tensor) -> Tensor:
    return _scores(attrs, _part(projections, attrs.heads, 0, 3), _part(projections, attrs.heads, 1, 3))


@rule("_contrib_interleaved_matmul_selfatt_valatt")
def self_attention_values(attrs: Attrs, projections: Tensor, attention: Tensor) -> Tensor:
    return _attended(projections, attention, attrs.heads, 3)


@rule("_contrib_interleaved_matmul_encdec_qk")
def cross_attention_scores(attrs: Attrs, queries: Tensor, projections: Tensor) -> Tensor:
    return _scores(attrs, _part(queries, attrs.heads, 0, 1), _part(projections, attrs.heads, 0, 2))


@rule("_contrib_interleaved_matmul_encdec_valatt")
def cross_attention_values(attrs: Attrs, projections: Tensor, attention: Tensor) -> Tensor:
    return _attended(projections, attention, attrs.heads, 2)
