"""The operators that work on a sparse first input without making it dense."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import engine, ops
from ..base import MXNetError
from . import sparse_storage as storage
from .dispatch import run
from .ndarray import NDArray, wrap
from .prepared import Prepared
from .python_calls import record_python
from .sparse_array import BaseSparseNDArray, CSRNDArray, from_record, needs_gradient

# Element by element, and mostly 0 at 0. Whether that holds for the attributes given is tried at each call.
_ELEMENTWISE = (
    "abs arcsin arcsinh arctan arctanh cbrt ceil clip degrees expm1 fix floor log1p negative radians relu rint round "
    "sign sin sinh sqrt square tan tanh trunc zeros_like _copy BlockGrad _mul_scalar _div_scalar _greater_scalar "
    "_lesser_scalar _not_equal_scalar _equal_scalar _greater_equal_scalar _lesser_equal_scalar "
    "add_n elemwise_add elemwise_sub broadcast_add broadcast_sub"
)
# These are 0 wherever the first input is, so the second may be dense.
_PRODUCTS = ("elemwise_mul", "broadcast_mul")

Rule = Callable[[Prepared, Sequence[Any], Sequence[float]], NDArray | None]


def _dense(values: np.ndarray, like: NDArray) -> NDArray:
    return wrap(engine.from_host(np.ascontiguousarray(values, like.dtype)), like.context)


def _padded_size(count: int) -> int:
    """Return a power of two above `count`. Padding keeps the compiles few."""
    return 1 << count.bit_length()


def _elementwise(prepared: Prepared, inputs: Sequence[Any], numbers: Sequence[float]) -> NDArray | None:
    first, is_product = inputs[0], prepared.operation.op in map(ops.find, _PRODUCTS)
    sparse = [array for array in inputs if array.stype == first.stype]
    if any(array._spec is not first._spec for array in inputs) or (len(sparse) < len(inputs) and not is_product):
        return None
    keys = storage.keys_of(first.record)
    for array in () if is_product else sparse[1:]:
        keys = np.union1d(keys, storage.keys_of(array.record))
    # The padding also shows what becomes of a zero.
    size, operands = _padded_size(len(keys)), []
    for array in inputs:
        padded = np.zeros((size, *first.record.data.shape[1:]), first.dtype)
        if array.stype == first.stype:
            padded[: len(keys)] = storage.entries_at(array.record, keys)
        else:
            padded[: len(keys)] = storage.by_key(first.stype, array.asnumpy())[keys]
        operands.append(_dense(padded, first))
    entries = run(prepared, operands, numbers).asnumpy()
    if entries[-1].any():
        return None
    if prepared.operation.op.name == "zeros_like":
        keys = keys[:0]
    return from_record(storage.from_keys(first.stype, first.shape, keys, entries[: len(keys)].copy()), first.context)


def _scale(prepared: Prepared, inputs: Sequence[Any], numbers: Sequence[float]) -> NDArray | None:
    """Multiply or divide the stored values of a matrix by a dense number, row or column."""
    matrix, factors = inputs
    fits = factors.ndim <= 2 and all(size in (1, own) for size, own in zip(factors.shape[::-1], matrix.shape[::-1]))
    spread = fits and factors.size < matrix.size and factors.dtype == matrix.dtype
    if not spread or (matrix.stype, factors.stype) != ("csr", "default"):
        return _elementwise(prepared, inputs, numbers) if prepared.operation.op.name in _PRODUCTS else None
    record = matrix.record
    chosen = np.broadcast_to(factors.asnumpy(), matrix.shape)[np.divmod(storage.keys_of(record), matrix.shape[1])]
    with np.errstate(all="ignore"):
        values = record.data * chosen if prepared.operation.op.name in _PRODUCTS else record.data / chosen
    return from_record(record._replace(data=values.astype(matrix.dtype)), matrix.context)


def _take(prepared: Prepared, inputs: Sequence[Any], numbers: Sequence[float]) -> NDArray | None:
    (matrix, indices), attrs = inputs, prepared.operation.attrs
    if matrix.stype != "csr" or attrs.axis != 0 or indices.ndim != 1 or attrs.mode == "raise" or not len(matrix):
        return None
    rows = indices.asnumpy().astype(np.int64)
    return matrix[rows.clip(0, len(matrix) - 1) if attrs.mode == "clip" else rows % len(matrix)]


def _norm(prepared: Prepared, inputs: Sequence[Any], numbers: Sequence[float]) -> NDArray | None:
    (array,), attrs = inputs, prepared.operation.attrs
    if attrs.axis not in (None, ()) or attrs.keepdims:
        return None
    values = array.record.data.ravel()
    return run(prepared, [_dense(np.pad(values, (0, _padded_size(len(values)) - len(values))), array)], numbers)


def _concat(prepared: Prepared, inputs: Sequence[Any], numbers: Sequence[float]) -> NDArray | None:
    first = inputs[0]
    kinds = {(array.stype, array.shape[1:], array.dtype) for array in inputs}
    if prepared.operation.attrs.dim != 0 or len(kinds) > 1:
        return None
    stride = first.shape[1] if first.stype == "csr" else 1
    starts = np.cumsum([0, *map(len, inputs)])
    keys = np.concatenate([storage.keys_of(array.record) + start * stride for array, start in zip(inputs, starts)])
    entries = np.concatenate([array.record.data for array in inputs])
    return from_record(
        storage.from_keys(first.stype, (int(starts[-1]), *first.shape[1:]), keys, entries), first.context
    )


def _slice(prepared: Prepared, inputs: Sequence[Any], numbers: Sequence[float]) -> NDArray | None:
    (matrix,), attrs = inputs, prepared.with_numbers(numbers).attrs
    if matrix.stype != "csr" or any(attrs.step) or not 0 < len(attrs.begin) == len(attrs.end) <= 2:
        return None
    rows, *columns = map(slice, attrs.begin, attrs.end)
    part = matrix[rows]
    return from_record(storage.from_scipy(part.asscipy()[:, columns[0]], part.dtype), part.context) if columns else part


def _sum_or_mean(prepared: Prepared, inputs: Sequence[Any], numbers: Sequence[float]) -> NDArray | None:
    (matrix,), attrs = inputs, prepared.operation.attrs
    axes = tuple(np.atleast_1d(attrs.axis)) if attrs.axis is not None else ()
    if matrix.stype != "csr" or attrs.exclude or axes not in ((), (0,), (1,), (-1,), (-2,)):
        return None
    totals = np.atleast_2d(np.asarray(matrix.asscipy().sum(axis=int(axes[0]) if axes else None)))
    if prepared.operation.op.name == "mean":
        totals = totals / (matrix.size // totals.size)
    return _dense(totals if attrs.keepdims else totals.ravel(), matrix)


def _dot(prepared: Prepared, inputs: Sequence[Any], numbers: Sequence[float]) -> NDArray | None:
    (matrix, other), attrs = inputs, prepared.operation.attrs
    if matrix.stype != "csr" or other.ndim > 2 or other.dtype != matrix.dtype:
        return None
    product = _product(matrix, other.T if attrs.transpose_b else other, attrs.transpose_a)
    stype = attrs.forward_stype or ("row_sparse" if attrs.transpose_a else "default")
    return product if stype == "default" else product.tostype(stype)


def _product(matrix: CSRNDArray, other: NDArray, transposed: bool) -> NDArray:
    left = matrix.asscipy().T if transposed else matrix.asscipy()
    if left.shape[1] != other.shape[0]:
        raise MXNetError(
            f"dot: a csr matrix of {left.shape[1]} columns cannot multiply an array of shape {other.shape}."
        )
    if isinstance(other, CSRNDArray):
        values = (left @ other.asscipy()).toarray()
    else:
        # A view of the weights is enough, and they may be far larger than the batch.
        values = left @ np.asarray(engine.resolve(other.value), left.dtype)
    product = _dense(values, matrix)
    if needs_gradient(other):
        # The matrix may be written to before the backward pass.
        kept = matrix.detach()
        record_python([other], [other._node], [product], lambda heads: [_product(kept, heads[0], not transposed)])
    return product


_RULES: dict[str, Rule] = {
    **dict.fromkeys([*_ELEMENTWISE.split(), *_PRODUCTS], _elementwise),
    **{"Concat": _concat, "slice": _slice, "sum": _sum_or_mean, "mean": _sum_or_mean, "dot": _dot},
    **{"broadcast_mul": _scale, "broadcast_div": _scale, "take": _take, "norm": _norm},
}


def operate(prepared: Prepared, inputs: Sequence[Any], numbers: Sequence[float]) -> list[Any] | None:
    """Return the results of an operator on a sparse first input, or None if it is to run on dense values."""
    op = prepared.operation.op
    rule = next((_RULES[name] for name in (op.name, *op.aliases) if name in _RULES), None)
    if rule is None or any(map(needs_gradient, inputs[:1] if rule is _dot else inputs)):
        return None
    result = rule(prepared, inputs, numbers)
    return None if result is None else [result]


BaseSparseNDArray.sparse_rule = staticmethod(operate)
