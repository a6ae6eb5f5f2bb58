"""Running operators and kernels on arrays: pushing them, recording them, and writing to `out`."""

import functools
import itertools
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from .. import engine, ops, tape
from ..base import MXNetError, as_list, is_float
from ..context import Context, as_context, current_context
from ..engine import Kernel
from ..ops import Operator, PythonOperator
from ..ops.core import calling
from ..ops.core.rounding import normal
from ..tape import state
from . import precision
from .averages import averaging, observe
from .cell import Cell, assign_all, stored_in
from .labels import check_labels
from .prepared import Prepared, prepare
from .python_calls import run_python

_CAST = ops.find("Cast")
_CELLS = itertools.repeat(Cell)
_SIMPLE = frozenset({bool, float, int, str})
_SPEC, _SPEC_OF_CELL = operator.attrgetter("spec"), operator.attrgetter("_spec")


def function_for(op: Operator, alias: str) -> Callable[..., Any]:
    """Return the function `mx.nd.X` of an operator."""

    @functools.wraps(op.function, assigned=("__doc__",))
    def function(*args: Any, out: Any = None, name: str | None = None, **kwargs: Any) -> Any:
        ctx = kwargs.pop("ctx", None)
        count = sum(map(isinstance, args, _CELLS))
        # Most calls have their arrays first and then simple values, and a loop repeats them.
        if not is_python and _SIMPLE.issuperset(map(type, (*args[count:], *kwargs.values()))):
            prepared, numbers = _resolved_simply(op, count, args[count:], *kwargs.items())
            return run(prepared, args[:count], numbers, out, ctx)
        return run(*_resolved(op, args, kwargs), out, ctx)

    is_python = isinstance(op, PythonOperator)
    function.__name__ = function.__qualname__ = alias
    return function


def _resolved(op: Operator, args: Sequence[Any], kwargs: dict[str, Any]) -> tuple[Prepared, list[Cell], list[float]]:
    positional, named, attributes = calling.divide(op, args, kwargs, Cell)
    prepared, numbers = prepare(op, attributes)
    inputs = calling.arrange(prepared.operation, positional, named)
    for input_name, array in zip(prepared.operation.input_names, inputs):
        if array is None:
            raise ops.failure(op, "", f"the input {input_name!r} is required")
    return prepared, inputs, numbers


@functools.lru_cache(maxsize=1024)
def _resolved_simply(op: Operator, count: int, rest: tuple[Any, ...], *items: Any) -> tuple[Prepared, list[float]]:
    prepared, _, numbers = _resolved(op, (*[Cell()] * count, *rest), dict(items))
    return prepared, numbers


def invoke(
    op: str | Operator, inputs: Sequence[Cell], attrs: Mapping[str, Any], out: Any = None, ctx: Context | None = None
) -> Any:
    """Run an operator on its inputs, given in order. Return an array, or a list if it has several outputs."""
    if isinstance(op, str):
        op = ops.find(op)
    if op.counts_inputs and "num_args" not in attrs:
        attrs = {**attrs, "num_args": len(inputs)}
    prepared, numbers = prepare(op, attrs)
    if len(inputs) != len(prepared.operation.input_names):
        raise ops.failure(op, "", f"its inputs are {list(prepared.operation.input_names)}, but it got {len(inputs)}")
    return run(prepared, inputs, numbers, out, ctx)


def run(
    prepared: Prepared, inputs: Sequence[Cell], numbers: Sequence[float] = (), out: Any = None, ctx: Any = None
) -> Any:
    """Run a prepared operator with the values of its runtime attributes."""
    targets = None if out is None else as_list(out)
    if ctx is not None:
        ctx = as_context(ctx)
    else:
        ctx = inputs[0]._ctx if inputs else targets[0]._ctx if targets else current_context()
    if isinstance(prepared.operation.op, PythonOperator):
        results = run_python(prepared.operation, inputs)
    elif prepared.operation.joining and state.training:
        results = _run_joining(prepared.operation.joining, inputs)
    elif inputs and (sparse_rule := inputs[0].sparse_rule or inputs[-1].sparse_rule):
        results = sparse_rule(prepared, inputs, numbers, ctx)
    else:
        results = run_kernel(prepared, inputs, numbers, ctx)
    if prepared.operation.op.verify and state.tracer is None:
        _verify(prepared.operation.op, inputs, results)
    if state.inspector is not None:
        state.inspector.operator(prepared.operation, inputs, results)
    if targets is not None:
        leave_trace([target for target in targets if target._view is not None])
        write(targets, results, prepared.operation.op.name)
        results = targets
    if state.tracer is not None:
        state.tracer(prepared.with_numbers(numbers), list(inputs), results)
    return results[0] if len(results) == 1 else results


def _run_joining(steps: Callable[..., list[Any]], inputs: Sequence[Cell]) -> list[Any]:
    """Train an operator that joins contexts. A tracer sees the operator, and not its steps."""
    tracer, state.tracer = state.tracer, None
    try:
        return steps(inputs, lambda *call: as_list(invoke(*call)))
    finally:
        state.tracer = tracer


def _verify(op: Operator, inputs: Sequence[Cell], results: Sequence[Cell]) -> None:
    assert op.verify is not None
    try:
        op.verify(inputs, results)
    except (ValueError, IndexError) as error:
        raise ops.failure(op, "", error) from None


def _cast_source(array: Cell) -> Any:
    """Return the recorded floats that an array of integers was cast from, if it was."""
    entry = array._node and array._node[0]
    if entry is None or not entry.inputs or entry.step.kernel.name != _CAST.name or is_float(array._spec.dtype):
        return None
    return (
        array._holding(entry.inputs[0], entry.ctx, entry.parents[0]) if is_float(entry.inputs[0].spec.dtype) else None
    )


def run_kernel(prepared: Prepared, inputs: Sequence[Cell], numbers: Sequence[float], ctx: Context) -> list[Any]:
    """Push an operator's kernel, recording it under `record()`."""
    operation = prepared.operation
    if operation.op is _CAST and state.recording and (source := _cast_source(inputs[0])) is not None:
        return run_kernel(prepare(ops.find("_cast_back"), operation.keywords)[0], [inputs[0], source], (), ctx)
    if numbers and inputs and prepared.lengths:
        numbers = [normal(number, inputs[0]._spec.dtype) for number in numbers]
    if operation.op.is_random:
        numbers = [*engine.random.draw(), *numbers]
    make = (inputs[0] if inputs else Cell).result_class._holding
    queue, values, specs, parents = engine.queue_for(ctx), [], [], []
    # For so few inputs, one loop is faster than a `map` for each list.
    for array in inputs:
        values.append(value := array.stored)
        specs.append(value.spec)
        parents.append(array._node)
    kernel = prepared.kernels[state.training]
    if precision.compute_dtype is not None:
        kernel = precision.narrowed(kernel, operation.op)
    step = queue.step_for(kernel, len(numbers), specs)
    # A loss layer's label matters to its gradient alone.
    if operation.op.classes and (state.recording or not operation.op.loss):
        classes = operation.op.classes(operation.attrs, specs[0].shape, specs[1].shape)
        check_labels(values[1], classes, "label", operation.op.name)
    if state.recording:
        outputs, entry = tape.call(step, values, parents, ctx, numbers, operation.op.keeps_residuals)
    else:
        outputs, entry = queue.push(step, values, numbers), None
    if len(outputs) == 1 and not operation.mutated:
        return [make(outputs[0], ctx, entry and (entry, 0))]
    count = len(operation.output_names)
    if len(outputs) > count:
        if operation.mutated:
            assign_all([inputs[at] for at in operation.mutated], outputs[count:])
        elif operation.momentum is not None:
            averages = [inputs[at] for at in operation.aux]
            observe(entry, averaging((operation.momentum,) * len(averages)), averages, outputs[count:], ctx)
    return [make(outputs[at], ctx, entry and (entry, at)) for at in range(count)]


def check_writable(target: Cell) -> None:
    """Refuse to change an array in place if a gradient would have to flow through its old contents."""
    if state.recording and target._node is not None and target._node[0].live and not target._node[0].freed:
        raise MXNetError(
            "In-place operations (+=, -=, x[:] = ..., out=) are not supported under autograd.record() on an array "
            "that has a gradient attached or was computed from one. Write `x = x + y`, or use autograd.pause()."
        )


def write(targets: Sequence[Any], results: Sequence[Cell], doer: str) -> None:
    """Write results into existing arrays of the same shapes and dtypes. Under `record()` these join the tape."""
    if len(targets) != len(results):
        raise MXNetError(f"{doer} has {len(results)} outputs, but out holds {len(targets)} arrays.")
    values = []
    for target, result in zip(targets, results):
        if not isinstance(target, Cell):
            raise TypeError(f"{doer}: out must be an NDArray or a list of them, not {type(target).__name__}.")
        if target._spec is not result._spec:
            raise MXNetError(f"{doer} gives {result._spec}, which cannot be written into an array of {target._spec}.")
        check_writable(target)
        values.append(engine.place(result.stored if target.sparse_rule else result.value, target._ctx))
    assign_all(targets, values)
    if state.recording:
        for target, result in zip(targets, results):
            target._node = result._node


def leave_trace(arrays: Sequence[Cell]) -> None:
    """Tell a tracer of work that no graph can express."""
    if state.tracer is not None and arrays:
        state.tracer.on_read(arrays[0])


def apply(kernel: Kernel, inputs: Sequence[Cell], numbers: Sequence[float] = (), ctx: Context | None = None) -> Any:
    """Push a kernel, recording it under `record()`, and return the list of its outputs."""
    leave_trace(inputs)
    ctx = ctx or (inputs[0]._ctx if inputs else current_context())
    make = (inputs[0] if inputs else Cell).result_class._holding
    values = [array.stored for array in inputs]
    if not state.recording:
        return [make(value, ctx) for value in engine.push(kernel, values, ctx, numbers)]
    step = engine.specialize(kernel, values, ctx, len(numbers))
    outputs, entry = tape.call(step, values, [array._node for array in inputs], ctx, numbers, kernel.heavy)
    return [make(value, ctx, (entry, at)) for at, value in enumerate(outputs)]


def overwrite(kernel: Kernel, inputs: Sequence[Cell], targets: Sequence[Cell], numbers: Sequence[float] = ()) -> None:
    """Push a kernel off the tape, on the first target's context, and write its outputs into `targets`."""
    leave_trace(targets)
    outputs = engine.push(kernel, stored_in(inputs), targets[0]._ctx, numbers)
    found, wanted = list(map(_SPEC, outputs)), list(map(_SPEC_OF_CELL, targets))
    if found != wanted and [engine.spec(item.shape, item.dtype) for item in found] != wanted:
        raise MXNetError(f"{kernel.name} gives {found}, which cannot be written into arrays of {wanted}.")
    assign_all(targets, outputs)
