"""Finding the first value that is not finite, in the forward or the backward pass."""

import contextlib
import sys
import traceback
import weakref
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import engine
from ..base import MXNetError, is_float
from ..context import Context
from ..engine import Value, sparse
from ..graph.lowering import Part, Stretch, close_shapes
from ..ndarray import CSRNDArray, NDArray
from ..ops import Operation
from ..tape import Entry, state
from . import probes


class Anomaly(MXNetError):
    """A value is NaN or infinite."""


@contextlib.contextmanager
def detect_anomaly() -> Iterator[None]:
    """Raise MXNetError at the first operator in this thread whose result or gradient is NaN or infinite.

    The numbers stay the same. Each pass is computed a second time and waited for, so this is for debugging.
    """
    outer, state.inspector = state.inspector, state.inspector or _Inspector()
    try:
        yield
    finally:
        state.inspector = outer


class _Graph(NamedTuple):
    """A stage of a graph, as it was run."""

    part: Part
    stretch: Stretch
    is_train: bool
    compute_dtype: np.dtype | None

    def title(self, at: int) -> str:
        return f"{self.part.nodes[at].name} ({self.stretch.instructions[at].operation.op.name})"


class _Inspector:
    """What `state.inspector` is while anomalies are detected."""

    def __init__(self) -> None:
        # For each recorded call, its graph, or its title and the names of its inputs.
        self._calls: weakref.WeakKeyDictionary[Entry, _Graph | tuple[str, Sequence[str]]] = weakref.WeakKeyDictionary()

    def operator(self, operation: Operation, inputs: Sequence[NDArray], results: Sequence[NDArray]) -> None:
        """Examine a call of `mx.nd` or `mx.np`."""
        title = _in_layer(operation.op.name)
        if results and results[0]._node is not None:
            self._calls[results[0]._node[0]] = title, operation.input_names
        if any(_is_bad(array.stored) for array in results):
            raise _forward(title, _states(operation.input_names, [array.stored for array in inputs]))

    def stage(
        self,
        plan: Any,
        part: Part,
        form: tuple[bool, Any],
        inputs: list[Value],
        numbers: Sequence[float],
        outputs: Sequence[Value],
        entry: Entry | None,
        ctx: Context,
    ) -> None:
        """Examine a stage of a graph."""
        names, call = [item.name for item in part.inputs], None
        if part.python:
            title = f"{part.nodes[0].name} ({part.python.op.name})"
            if any(map(_is_bad, outputs)):
                raise _forward(title, _states(names, inputs))
        else:
            closed = {} if form[1] is None else close_shapes(plan.graph, [item.shape for item in form[1]])
            call = _Graph(part, part.stretch(closed), form[0], plan.compute_dtype)
            flags = engine.read(engine.push(probes.forward(*call[1:]), inputs, ctx, numbers)[0])
            for at in np.flatnonzero(~flags)[:1]:
                raise _forward(call.title(at), _node_inputs(call, at, inputs))
        if entry is not None:
            self._calls[entry] = call or (title, names)

    def backward(self, entry: Entry, heads: Sequence[Value | None], wanted: Sequence[bool]) -> None:
        """Examine a recorded call, before the gradients of its outputs are passed on to the `wanted` inputs."""
        call, given = self._calls.get(entry), [head for head in heads if head is not None]
        shape = tuple(head is not None for head in heads), tuple(wanted)
        if isinstance(call, _Graph):
            kernel = probes.backward(*call[1:], *shape)
        else:
            kernel = probes.backward_of_step(entry.step, *shape)
        flags = engine.read(engine.push(kernel, [*entry.inputs, *given], entry.ctx, entry.numbers)[0])
        for row in np.flatnonzero(~flags.all(axis=1))[-1:]:
            is_incoming, position = not flags[row, 0], int(np.argmin(flags[row, 1:]))
            if isinstance(call, _Graph):
                source = call.part.nodes[row].inputs[position].name if call.part.nodes[row].inputs else ""
                raise _backward(call.title(row), source, _node_inputs(call, row, entry.inputs), is_incoming)
            title, names = self._named(entry)
            raise _backward(title, names[position], _states(names, entry.inputs), is_incoming)

    def python_backward(self, entry: Entry, heads: Sequence[Value], gradients: Sequence[Value | None]) -> None:
        """Examine the gradients that a program's own Python has given."""
        title, names = self._named(entry)
        for name, gradient in zip(names, gradients):
            if gradient is not None and _is_bad(gradient):
                raise _backward(title, name, "", any(map(_is_bad, heads)))

    def _named(self, entry: Entry) -> tuple[str, Sequence[str]]:
        call = self._calls.get(entry)
        if call is not None and not isinstance(call, _Graph):
            return call
        title = "a Function" if entry.python else entry.step.kernel.name
        return title, [f"input {at}" for at in range(len(entry.parents))]


def _in_layer(operator: str) -> str:
    """Name an operator, with the innermost Gluon block that is calling it."""
    for frame, _ in traceback.walk_stack(sys._getframe()):
        if frame.f_code.co_name in ("forward", "hybrid_forward"):
            block = frame.f_locals.get("self")
            if hasattr(block, "collect_params"):
                return f"{block.name} ({operator})"  # type: ignore[union-attr]
    return operator


def _is_bad(value: Value) -> bool:
    engine.wait(value)
    return is_float(value.spec.dtype) and not np.isfinite(sparse.entries_of(engine.resolve(value))).all()


def _state(name: str, value: Value) -> str:
    if not _is_bad(value):
        return f"{name} is finite"
    data = engine.resolve(value)
    elements = np.atleast_1d(sparse.entries_of(data))
    first = tuple(map(int, np.argwhere(~np.isfinite(elements))[0]))
    element = elements[first]
    if isinstance(data, sparse.Sparse):
        key = int(np.asarray(data.keys)[first[0]])
        first = divmod(key, data.shape[1]) if data.stype == "csr" else (key, *first[1:])
    return f"{name} is not finite ({element} in row {first[0]}, at {first})"


def _states(names: Sequence[str], values: Sequence[Value]) -> str:
    return "; ".join(map(_state, names, values))


def _node_inputs(graph: _Graph, at: int, inputs: Sequence[Value]) -> str:
    """Describe a node's inputs. Those that the stage has computed before it were all finite."""
    given = dict(zip(graph.part.inputs, inputs))
    sources = graph.part.nodes[at].inputs
    return "; ".join(_state(item.name, given[item]) if item in given else f"{item.name} is finite" for item in sources)


def _forward(title: str, inputs: str) -> Anomaly:
    return Anomaly(f"{title} gave NaN or infinity in the forward pass.{f' Of its inputs, {inputs}.' * bool(inputs)}")


def _backward(title: str, source: str, inputs: str, is_incoming: bool) -> Anomaly:
    if is_incoming:
        return Anomaly(f"In the backward pass, the gradient that reached {title} holds NaN or infinity.")
    return Anomaly(
        f"{title} gave NaN or infinity in the backward pass, as the gradient of {source}. The gradient that reached it "
        f"is finite.{f' Of its inputs, {inputs}.' * bool(inputs)}"
    )


def _bad_places(array: Any) -> np.ndarray:
    """Return a row of indices for each element that is not finite."""
    if isinstance(array, CSRNDArray):
        matrix = array.asscipy().tocoo()
        return np.column_stack([matrix.row, matrix.col])[~np.isfinite(matrix.data)]
    return np.argwhere(~np.isfinite(array.asnumpy() if isinstance(array, NDArray) else array))


def bad_example(batch: Any, iterator: Any) -> str:
    """Return a sentence that names the first example of a batch that is not finite, or "" if there is none."""
    for kind in ("data", "label"):
        descs = getattr(batch, f"provide_{kind}", None) or getattr(iterator, f"provide_{kind}", None) or ()
        for desc, array in zip(descs, getattr(batch, kind, None) or ()):
            bad = _bad_places(array)
            if bad.size:
                row = int(bad[:, max(0, getattr(desc, "layout", "N").find("N"))].min())
                numbers = getattr(iterator, "example_numbers", lambda: getattr(batch, "index", None))()
                known = "" if numbers is None else f", which is row {int(numbers[row])} of the data"
                return f" The input itself is bad: {desc[0]} is not finite in row {row} of the batch{known}."
    return ""
