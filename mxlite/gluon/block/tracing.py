"""Turning `forward(self, ...)` into a graph, by watching the operators that it runs on arrays.

The engine drops work whose results nobody holds, so the watched pass itself is usually never computed.
"""

import contextlib
import weakref
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ... import symbol
from ...ndarray import NDArray
from ...ops import Operation, PythonOperator
from ...symbol import Symbol
from ...tape import state
from .capture import Capture, Held, clear_marks, input_variables, marks_in
from .nesting import flatten


class _Seen(NamedTuple):
    """An array's symbol, which is None once a write to its base has changed it. `made` is true of results."""

    array: "weakref.ref[NDArray]"
    symbol: Symbol | None
    made: bool


class Trace(NamedTuple):
    """The outcome of watching a pass: its own result, its graph if it has one, and why that cannot replace it."""

    result: Any
    capture: Capture | None
    obstacle: str
    repeatable: bool


class Tracer:
    """Builds the symbol of every array that is computed while it is `state.tracer`."""

    def __init__(self, block: Any, arrays: list[NDArray]) -> None:
        self.block = block
        self.inputs = input_variables(len(arrays))
        self.context = arrays[0].context
        self.flags = state.recording, state.training
        self.seen = {id(array): _Seen(weakref.ref(array), item, False) for array, item in zip(arrays, self.inputs)}
        self.params = list(block.collect_params().values())
        self.constants: dict[str, tuple[weakref.ref[NDArray], NDArray | None]] = {}
        self.obstacle = ""
        self.repeatable = True

    def on_read(self, array: NDArray) -> None:
        """Note that values left the graph."""
        self._give_up("reads an array's values, or computes by other means than operators")

    def _give_up(self, obstacle: str) -> None:
        self.obstacle = self.obstacle or obstacle

    def _known(self, array: NDArray) -> _Seen | None:
        seen = self.seen.get(id(array))
        return seen if seen is not None and seen.array() is array else None

    def symbol_of(self, array: NDArray) -> Symbol:
        """Return an array's symbol. One that was not computed here is a parameter or a constant."""
        seen = self._known(array)
        if seen is None:
            owner = next((param for param in self.params if any(own is array for own in param._data or ())), None)
            if owner is None:
                variable = symbol.var(f"{self.block.prefix}constant{len(self.constants)}", shape=array.shape or None)
                literal = array._holding(array.stored, array.context) if array.stored.device is None else None
                self.constants[str(variable.name)] = weakref.ref(array), literal
            seen = _Seen(weakref.ref(array), variable if owner is None else owner.var(), False)
            self.seen[id(array)] = seen
        if seen.symbol is None:
            self._give_up("uses a view after a write to its base")
            return self.inputs[0]
        return seen.symbol

    def __call__(self, operation: Operation, inputs: list[NDArray], outputs: list[NDArray]) -> None:
        if state.recording > self.flags[0] or (operation.op.uses_mode and state.training != self.flags[1]):
            self._give_up("switches autograd's recording on, or changes its training mode")
        if operation.mutated:
            self._give_up("changes an array that it did not compute")
        # These have taken effect already, and running the graph as well would apply them twice.
        if (
            isinstance(operation.op, PythonOperator)
            or (operation.aux and self.context.device_type == "gpu")
            or (operation.joining and state.training)
        ):
            self.repeatable = False
        if not self.obstacle:
            self.define(outputs, symbol.compose(operation.op, list(map(self.symbol_of, inputs)), vars(operation.attrs)))

    def define(self, outputs: Sequence[NDArray], results: Symbol) -> None:
        """Note that `outputs` are the values of the outputs of `results`."""
        for array, result in zip(outputs, results):
            earlier = self._known(array)
            if array.context != self.context:
                self._give_up("works on several contexts")
            if earlier is not None:
                if not earlier.made:
                    self._give_up("changes an array that it did not compute")
                for key, seen in self.seen.items():
                    if _base(seen.array()) is array:
                        self.seen[key] = seen._replace(symbol=None)
            paused = self.flags[0] and not state.recording
            self.seen[id(array)] = _Seen(weakref.ref(array), symbol.BlockGrad(result) if paused else result, True)

    def held(self) -> dict[str, Held]:
        """Return the constants: the arrays themselves where they outlive the pass, and otherwise their values."""
        found = {}
        for name, (reference, literal) in self.constants.items():
            array = literal if reference() is None else reference()
            if array is None:
                self._give_up("computes by other means than operators")
            else:
                found[name] = Held(array)
        return found

    def keeps_results(self, returned: list[NDArray]) -> bool:
        """Whether anything holds on to a computed array, which a graph would never refresh."""
        made = {key for key, seen in self.seen.items() if seen.made and seen.array() is not None}
        attributes = {id(item) for _, block in self.block._walk() for item in vars(block).values()}
        return bool(made & attributes or made - {id(part) for array in returned for part in (array, _base(array))})


def _base(array: NDArray | None) -> Any:
    return None if array is None or array._view is None else array._view.base


@contextlib.contextmanager
def watched_by(tracer: Tracer | None) -> Iterator[None]:
    """Make `tracer` this thread's tracer."""
    outer, state.tracer = state.tracer, tracer
    try:
        yield
    finally:
        state.tracer = outer


def trace(block: Any, arrays: list[NDArray], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Trace:
    """Run a block on its arguments, within which are `arrays`, and build its graph."""
    tracer = Tracer(block, arrays)
    clear_marks(block)
    with block.name_scope(), watched_by(tracer):
        result = block._with_arrays(args, kwargs)
    outputs: list[NDArray] = []
    try:
        out_form = flatten(result, outputs, "outputs")
    except TypeError:
        outputs = []
    if not outputs:
        return Trace(result, None, "returns other objects than arrays", False)
    marked = marks_in(block)
    symbols = list(map(tracer.symbol_of, outputs))
    marks = [mark._replace(symbol=tracer.symbol_of(mark.symbol)) for mark in marked]
    others = {param.name: param for param in tracer.params} | tracer.held()
    if tracer.obstacle:
        return Trace(result, None, tracer.obstacle, False)
    keeps = tracer.keeps_results(outputs + [mark.symbol for mark in marked])
    capture = Capture(tracer.inputs, symbols, out_form, others, marks, block)
    return Trace(result, capture, "keeps an array that it computed" if keeps else "", tracer.repeatable)
