"""Tracing straight-line code."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from ..base import FLOAT32
from ..ops import Operation

# The operators that multiply in `compute_dtype`. All else stays in float32.
_PRODUCTS = ("FullyConnected", "Convolution", "Deconvolution", "dot", "batch_dot")


class Instruction(NamedTuple):
    """An operation, the registers of its inputs, and the name of its node."""

    operation: Operation
    inputs: tuple[int, ...]
    layer: str


def evaluate(
    instructions: Sequence[Instruction],
    arrays: Sequence[Any],
    outputs: Sequence[int],
    key: Any,
    is_train: bool,
    compute_dtype: np.dtype | None,
) -> tuple[list[Any], list[Any]]:
    """Return the values of the registers `outputs`, and the observations for moving averages."""
    registers, observed = list(arrays), []
    for at, (operation, sources, layer) in enumerate(instructions):
        inputs = [registers[source] for source in sources]
        own_key = jax.random.fold_in(key, at) if operation.op.is_random else None
        if compute_dtype is not None and operation.op.name in _PRODUCTS and inputs[0].dtype == FLOAT32:
            results = operation([array.astype(compute_dtype) for array in inputs], own_key, is_train, layer)
            results = [result.astype(FLOAT32) for result in results]
        else:
            results = operation(inputs, own_key, is_train, layer)
        count = len(operation.output_names)
        registers += results[:count]
        observed += results[count:]
    return [registers[at] for at in outputs], observed
