"""A block's forward pass as a graph, with what is needed to call it."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ... import symbol
from ...base import MXNetError, Shape
from ...context import Context
from ...executor import CachedOp
from ...graph import Output, infer_dtypes
from ...ndarray import NDArray
from ...symbol import Symbol
from ..parameter import Parameter
from .labels import InnerLabels
from .marks import follow
from .nesting import flatten, rebuild


class Held(NamedTuple):
    """An array, neither an input nor a parameter, that a traced forward pass used."""

    array: NDArray

    def data(self, ctx: Context) -> NDArray:
        """Return the array on `ctx`, as `Parameter.data` does."""
        return self.array.as_in_context(ctx)

    def _reduce(self) -> NDArray:
        return self.array


class Mark(NamedTuple):
    """A marked intermediate within a graph. While a pass is traced, `symbol` is still the array."""

    block: Any
    key: str | int
    grad_req: str
    symbol: Any


def input_variables(count: int) -> list[Symbol]:
    """Return variables under the names that exported models give their inputs."""
    return [symbol.var("data")] if count == 1 else [symbol.var(f"data{at}") for at in range(count)]


def clear_marks(network: Any) -> None:
    """Forget what a block and its children have marked."""
    for _, block in network._walk():
        block._marks.clear()


def marks_in(network: Any) -> list[Mark]:
    """Return what a block and its children have marked: symbols or, after a call with arrays, arrays."""
    blocks = {id(block): block for _, block in network._walk()}.values()
    return [Mark(block, key, mark.grad_req, mark.data()) for block in blocks for key, mark in block._marks.items()]


class Capture:
    """A graph whose variables are the call's inputs and `others`, which maps names to Parameters and Helds."""

    def __init__(
        self,
        inputs: list[Symbol],
        outputs: list[Symbol],
        out_form: Any,
        others: dict[str, Any],
        marks: Sequence[Mark] = (),
        network: Any = None,
    ) -> None:
        if not outputs:
            raise MXNetError("A hybridized block must return at least one array.")
        self.inputs, self.out_form, self.others, self.marks = inputs, out_form, others, marks
        self.output: Symbol = outputs[0] if len(outputs) == 1 else symbol.Group(outputs)
        self.whole: Symbol = symbol.Group([*outputs, *(mark.symbol for mark in marks)])
        self.hook: tuple[Callable[..., Any], bool] | None = None
        self.labels = None if network is None else InnerLabels(network, self.whole)
        positions = {variable.name: at for at, variable in enumerate(inputs)}
        unknown = [name for name in self.whole.list_inputs() if name not in positions and name not in others]
        if unknown:
            raise MXNetError(
                f"The graph needs {unknown[0]!r}, which is neither an input nor a parameter of the block. "
                "Make every layer an attribute of the block, and give every operator its weights."
            )
        # For each of the graph's variables, the position of an input or the holder of an array.
        self.sources: list[Any] = [positions.get(name, others.get(name)) for name in self.whole.list_inputs()]
        self.deferred = [source for source in self.sources if isinstance(source, Parameter) and source._data is None]

    @classmethod
    def with_symbols(cls, block: Any, in_form: Any, arrays: list[Any]) -> "Capture":
        """Call a block's `hybrid_forward` with a variable for each of `arrays`."""
        inputs = input_variables(len(arrays))
        given = (item.as_np_ndarray() if array.numpy_semantics else item for item, array in zip(inputs, arrays))
        args, kwargs = rebuild(in_form, given)
        outputs: list[Symbol] = []
        clear_marks(block)
        out_form = flatten(block._with_symbols(args, kwargs), outputs, "outputs")
        marks = marks_in(block)
        clear_marks(block)
        if not all(isinstance(output, Symbol) for output in outputs):
            raise MXNetError(f"{block.name} returned an array when called with symbols: use F, not mx.nd, to make it.")
        params = {param.name: param for param in block.collect_params().values()}
        return cls(inputs, outputs, out_form, params, marks, block)

    def infer_shapes(self, shapes: Sequence[Shape]) -> None:
        """Complete the shapes of the parameters, as far as those of the inputs decide them."""
        used = set(self.whole.list_inputs())
        known = {name: holder._shape for name, holder in self.others.items() if getattr(holder, "_shape", None)}
        known |= {str(variable.name): shape for variable, shape in zip(self.inputs, shapes)}
        arguments, _, states = self.whole.infer_shape_partial(**{name: known[name] for name in known.keys() & used})
        names = self.whole.list_arguments() + self.whole.list_auxiliary_states()
        for name, shape in zip(names, arguments + states):
            param = self.others.get(name)
            if shape and isinstance(param, Parameter):
                param.shape = shape

    def infer_dtypes(self, dtypes: Sequence[Any]) -> list[tuple[Parameter, np.dtype]]:
        """Return the parameters to which the dtypes of the inputs give another dtype than they have."""
        graph = self.whole.graph
        given = {str(variable.name): dtype for variable, dtype in zip(self.inputs, dtypes)}
        # What has a dtype whatever the inputs are, as an embedding does, keeps the one that it has.
        settled = infer_dtypes(graph, {}, strict=False, declared=False)
        for node in graph.variables:
            if Output(node, 0) in settled and node.name in self.others:
                given[node.name] = getattr(self.others[node.name], "dtype", settled[Output(node, 0)])
        found = infer_dtypes(graph, given, strict=False, declared=False)
        pairs = ((self.others.get(node.name), found.get(Output(node, 0))) for node in graph.variables)
        return [(p, dtype) for p, dtype in pairs if isinstance(p, Parameter) and dtype is not None and dtype != p.dtype]

    @functools.cached_property
    def _probes(self) -> list[tuple[str, str, Output]]:
        """The name, the operator and the value for each call of the operator hook."""
        probes = []
        for node in self.whole.graph.nodes:
            if self.hook is not None and node.operation is not None:
                inputs = zip(node.operation.input_names, node.inputs) if self.hook[1] else ()
                named = [
                    *((f"{node.name}_{name}", item) for name, item in inputs),
                    *((o.name, o) for o in node.outputs),
                ]
                probes += [(name, node.operation.op.name, item) for name, item in named]
        return probes

    @functools.cached_property
    def _compiled(self) -> tuple[CachedOp, dict[Output, int]]:
        """The operator, and the place of each observed value among its results followed by its arguments."""
        marked = [mark.symbol.heads[0] for mark in self.marks]
        heads = list(self.output.heads)
        # A marked variable is the caller's own array, but the graph must still take it.
        heads += [item for item in dict.fromkeys(marked + [probe[2] for probe in self._probes]) if item not in heads]
        places = {item: at for at, item in reversed(list(enumerate(heads)))}
        places |= {Output(node, 0): at for at, node in enumerate(self.whole.graph.variables, len(heads))}
        taps = [places[item] for item in marked if item.node.operation is not None]
        return CachedOp(Symbol(heads), taps=taps), places

    def __call__(self, arrays: list[NDArray]) -> Any:
        """Run the graph, and hand the marked intermediates to their blocks."""
        ctx, (op, places) = arrays[0].context, self._compiled
        arguments = [arrays[source] if type(source) is int else source.data(ctx) for source in self.sources]
        if self.labels:
            self.labels.check(arguments)
        if not (self.marks or self.hook):
            return rebuild(self.out_form, iter(op(*arguments)))
        for mark in self.marks:
            mark.block._marks.clear()
            if mark.symbol.heads[0].node.operation is None:
                follow(arguments[places[mark.symbol.heads[0]] - len(op.symbol)], mark.grad_req)
        values = op(*arguments) + arguments
        for mark in self.marks:
            mark.block._mark(mark.key, values[places[mark.symbol.heads[0]]], mark.grad_req)
        for name, operator, item in self._probes:
            self.hook[0](name, operator, values[places[item]])  # type: ignore[index]
        return rebuild(self.out_form, iter(values))
