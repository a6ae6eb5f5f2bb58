"""Running an operator of `mx.nd` on sparse arrays.

Most run in the engine, in the forms of `ops/sparse.py`. Those here select stored values, so the size of their results
depends on the data, and they run on the host.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..context import Context
from ..ops.core.storage import Kind, form_for
from ..tape import state
from . import sparse_storage as storage
from .dispatch import run_kernel
from .ndarray import NDArray
from .prepared import Prepared
from .sparse_array import BaseSparseNDArray, from_record, labelled, needs_gradient, trim

Rule = Callable[[Prepared, Sequence[Any], Sequence[float]], NDArray | None]


def _take(prepared: Prepared, inputs: Sequence[Any], numbers: Sequence[float]) -> NDArray | None:
    (matrix, indices), attrs = inputs, prepared.operation.attrs
    if matrix.stype != "csr" or attrs.axis != 0 or indices.ndim != 1 or attrs.mode == "raise" or not len(matrix):
        return None
    rows = indices.asnumpy().astype(np.int64)
    return matrix[rows.clip(0, len(matrix) - 1) if attrs.mode == "clip" else rows % len(matrix)]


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


_ON_HOST: dict[str, Rule] = {"Concat": _concat, "slice": _slice, "take": _take}


def operate(prepared: Prepared, inputs: Sequence[Any], numbers: Sequence[float], ctx: Context) -> list[Any]:
    """Return the results of an operator of which an input is sparse."""
    op = prepared.operation.op
    selects = op.name in _ON_HOST and inputs[0].sparse_rule and not any(map(needs_gradient, inputs))
    if selects and (result := _ON_HOST[op.name](prepared, inputs, numbers)) is not None:
        return [result]
    if op.sparse is None:
        return run_kernel(prepared, inputs, numbers, ctx)
    if op.sparse.reads_numbers:
        prepared, numbers = prepared.fixed(numbers), ()
    form = form_for(prepared.operation, [Kind(array.stype, array.shape) for array in inputs])
    if op.elementwise and len(inputs) > 1:
        trim(inputs)
    first, *rest = run_kernel(prepared, inputs, numbers, ctx)
    return [first if form is None or state.tracer is not None else labelled(first, form.stype), *rest]


BaseSparseNDArray.sparse_rule = staticmethod(operate)
