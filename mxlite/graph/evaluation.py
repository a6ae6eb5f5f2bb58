"""Tracing straight-line code."""

import contextlib
import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from ..base import FLOAT32, MXNetError
from ..engine.target import on_cpu
from ..ops import Operation
from . import layout
from .rolling import find_loops, run_loop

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

    def compute(at: int, position: Any, inputs: list[Any]) -> list[Any]:
        operation, _, layer = instructions[at]
        own_key = jax.random.fold_in(key, position) if operation.op.is_random else None
        apply = functools.partial(_apply, key=own_key, is_train=is_train, layer=layer, compute_dtype=compute_dtype)
        return _in_best_layout(apply, operation, inputs)

    registers, observed, at = list(arrays), [], 0
    loops = find_loops(instructions, len(arrays), outputs)
    while at < len(instructions):
        if at in loops and (filled := run_loop(loops[at], registers, compute)) is not None:
            registers += filled
            at = loops[at].stop
            continue
        operation, sources, _ = instructions[at]
        results = compute(at, at, [registers[source] for source in sources])
        count = len(operation.output_names)
        registers += results[:count]
        observed += results[count:]
        at += 1
    return [layout.restored(registers[at]) for at in outputs], observed


def _in_best_layout(apply: Callable[..., list[Any]], operation: Operation, inputs: list[Any]) -> list[Any]:
    call = layout.rewritten(operation, inputs) if on_cpu() else None
    if call is not None:
        # A mistake is raised again below, with the shapes that the user knows.
        with contextlib.suppress(MXNetError):
            first, *rest = apply(*call)
            return [layout.ChannelsLast(first), *rest]
    return apply(operation, list(map(layout.restored, inputs)))


def _apply(
    operation: Operation, inputs: list[Any], key: Any, is_train: bool, layer: str, compute_dtype: np.dtype | None
) -> list[Any]:
    if compute_dtype is None or operation.op.name not in _PRODUCTS or inputs[0].dtype != FLOAT32:
        return operation(inputs, key, is_train, layer)
    results = operation([array.astype(compute_dtype) for array in inputs], key, is_train, layer)
    return [result.astype(FLOAT32) for result in results]
