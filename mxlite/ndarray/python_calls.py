"""Running the user's Python as an operator, and putting it on the tape."""

from collections.abc import Callable, Sequence
from typing import Any

from .. import tape
from ..base import MXNetError
from ..ops import Operation, PythonOperator
from ..tape import Entry, Output, Scope, Traced, state
from .cell import Cell


def run_python(operation: Operation, inputs: Sequence[Cell]) -> list[Any]:
    """Run a PythonOperator, recording it under `record()`."""
    recording = state.recording
    outputs, backward = call_python(
        operation, list(inputs), state.training, {"wanted": [bool(x._node) for x in inputs]}
    )
    if recording:
        record_python(inputs, [array._node for array in inputs], outputs, backward)
    return outputs


def call_python(
    operation: Operation, inputs: list[Any], is_train: bool, memory: dict[Any, Any]
) -> tuple[list[Any], Callable[[list[Any]], Sequence[Any]]]:
    """Run a PythonOperator off the tape. Return new arrays for its outputs, and its backward function."""
    assert isinstance(operation.op, PythonOperator)
    tracer, state.tracer = state.tracer, None
    try:
        with Scope(False, is_train):
            outputs, backward = operation.op.run(operation.attrs, inputs, is_train, memory)
    finally:
        state.tracer = tracer
    return [array.result_class._holding(array.value, array._ctx) for array in outputs], backward


def record_python(
    inputs: Sequence[Cell], parents: Sequence[Output | None], outputs: Sequence[Cell], backward: Callable[..., Any]
) -> Entry:
    """Put `outputs` on the tape. `backward` takes the list of their gradients, and gives one or None for each input."""
    places = [(array.result_class, array._ctx) for array in outputs]
    specs = [array._spec for array in inputs]

    def python(heads: list[Traced]) -> list[Traced | None]:
        found = backward([cls._holding(value, ctx, node) for (cls, ctx), (value, node) in zip(places, heads)])
        if len(found) != len(specs):
            raise MXNetError(f"backward must return a gradient for each of {len(specs)} inputs, not {len(found)}.")
        for at, (gradient, spec) in enumerate(zip(found, specs)):
            if gradient is not None and (not isinstance(gradient, Cell) or gradient._spec.shape != spec.shape):
                got = f"shape {gradient._spec.shape}" if isinstance(gradient, Cell) else type(gradient).__name__
                raise MXNetError(f"The gradient of input {at} must be an NDArray of shape {spec.shape}, not {got}.")
        cast = [array if array is None else array.astype(spec.dtype, copy=False) for array, spec in zip(found, specs)]
        return [None if array is None else (array.value, array._node) for array in cast]

    entry = tape.opaque(parents, [array._spec for array in outputs], outputs[0]._ctx, python)
    for index, array in enumerate(outputs):
        array._node = entry, index
    return entry
