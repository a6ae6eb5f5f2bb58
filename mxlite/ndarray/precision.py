"""The `compute_dtype` of the whole process, which `contrib.amp.init` sets."""

import dataclasses
import functools
from collections.abc import Iterable
from typing import Any

import numpy as np

from ..base import FLOAT32
from ..engine import Kernel
from ..ops import Operation, Operator

compute_dtype: np.dtype | None = None
# Whether a loss layer has been used since then. Its gradient does not grow with a scaled loss.
has_loss_layers = False


def dtype_for(operations: Iterable[Operation | None]) -> np.dtype | None:
    """Return the dtype for the products of a graph that was given none."""
    if compute_dtype is not None:
        for operation in filter(None, operations):
            _note(operation.op)
    return compute_dtype


def narrowed(kernel: Kernel, op: Operator) -> Kernel:
    """Return an operator's kernel as it runs under `compute_dtype`."""
    _note(op)
    return _narrowed(kernel, compute_dtype) if op.multiplies else kernel


def _note(op: Operator) -> None:
    global has_loss_layers
    has_loss_layers |= op.loss and op.differentiable


@functools.lru_cache(maxsize=2048)
def _narrowed(kernel: Kernel, dtype: np.dtype) -> Kernel:
    def function(numbers: Any, *arrays: Any) -> Any:
        if arrays[0].dtype != FLOAT32:
            return kernel.function(numbers, *arrays)
        results = kernel.function(numbers, *(array.astype(dtype) for array in arrays))
        return [result.astype(FLOAT32) for result in results]

    return dataclasses.replace(kernel, function=function)
