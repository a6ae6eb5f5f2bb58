"""Tracing straight-line code."""

import contextlib
import functools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import jax
import numpy as np

from ..base import FLOAT32, MXNetError
from ..engine import policy, target
from ..engine.tables import is_special
from ..ops import Operation
from ..ops.core.channels import restored
from .layout import in_best_layout
from .rolling import find_loops, run_loop

# XLA fuses a chain of operators without products into one loop, recursively, and a long one overflows its stack.
_MAX_CHAIN = 64


@dataclass(frozen=True)
class Instruction:
    """An operation, the registers of its inputs, and the name of its node, which only errors use."""

    operation: Operation
    inputs: tuple[int, ...]
    layer: str = field(compare=False)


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
        operation, layer = instructions[at].operation, instructions[at].layer
        own_key = jax.random.fold_in(key, position) if operation.op.is_random else None
        apply = functools.partial(_apply, key=own_key, is_train=is_train, layer=layer, compute_dtype=compute_dtype)
        if any(map(is_special, inputs)):
            return apply(operation, list(map(restored, inputs)))
        return in_best_layout(apply, operation, inputs) if target.on_cpu() else apply(operation, inputs)

    registers, observed, at = list(arrays), [], 0
    chains: dict[int, int] = {}
    loops = {} if target.current() == target.VERBATIM else find_loops(instructions, len(arrays), outputs)
    while at < len(instructions):
        if at in loops and (filled := run_loop(loops[at], registers, compute)) is not None:
            registers += filled
            at = loops[at].stop
            continue
        operation, sources = instructions[at].operation, instructions[at].inputs
        results = compute(at, at, [registers[source] for source in sources])
        count = len(operation.output_names)
        chain = 0 if operation.op.multiplies else 1 + max((chains.get(source, 0) for source in sources), default=0)
        if chain >= _MAX_CHAIN and target.is_compiled():
            chain, results = 0, jax.lax.optimization_barrier(list(map(restored, results)))
        chains.update(dict.fromkeys(range(len(registers), len(registers) + count), chain))
        registers += results[:count]
        observed += results[count:]
        at += 1
    return [restored(registers[at]) for at in outputs], observed


def _apply(
    operation: Operation, inputs: list[Any], key: Any, is_train: bool, layer: str, compute_dtype: np.dtype | None
) -> list[Any]:
    if compute_dtype is None or not operation.op.multiplies or inputs[0].dtype != FLOAT32:
        return _call(operation, inputs, key, is_train, layer)
    results = _call(operation, [array.astype(compute_dtype) for array in inputs], key, is_train, layer)
    return [result.astype(FLOAT32) for result in results]


def _call(operation: Operation, inputs: list[Any], key: Any, is_train: bool, layer: str) -> list[Any]:
    if target.is_interpreted(target.current()) and not any(map(is_special, inputs)):
        # A mistake is raised again below, with the name of the layer.
        with contextlib.suppress(MXNetError):
            return shared(operation, is_train and operation.op.uses_mode)(inputs, key)
    return operation(inputs, key, is_train, layer)


@functools.lru_cache(maxsize=policy.LIGHT_STEPS_KEPT)
def shared(operation: Operation, is_train: bool) -> Any:
    """Return an operation as a function of its inputs and key that keeps its traces, and those of its gradient.

    Most of a first step is tracing. This way, inference and all the layers of one kind and shape trace once.
    """
    return jax.jit(lambda arrays, key: operation(arrays, key, is_train))
