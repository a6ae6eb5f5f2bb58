"""Loops and branches in graphs. Each Python function is called once, and what it builds becomes a subgraph."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

from ..base import MXNetError
from ..graph import Graph, Node, Output
from ..ndarray.control_flow import check_loop, leaves, rebuild, spread, step_results
from .composition import compose
from .scopes import AttrScope
from .symbol import Symbol

_MARK = "__subgraph_name__"
_numbers = itertools.count()


def _heads(symbols: Sequence[Symbol]) -> list[Output]:
    return [head for symbol in symbols for head in symbol.heads]


class _Builder:
    """Collects the bodies of one control-flow node, and the inputs that they take from the graph around it."""

    def __init__(self, name: str) -> None:
        self.name, self.scope = name, AttrScope(**{_MARK: f"{name}{next(_numbers)}"})
        self.bodies: list[Graph] = []
        # The outer output for which each variable of a body stands, in the order of the node's inputs.
        self.inputs: dict[Node, Output] = {}
        self._stand_ins: dict[Output, Output] = {}
        self._names: set[str] = set()

    def _variable(self, name: str, attrs: dict[str, str]) -> Output:
        # Shapes are inferred by name.
        while name in self._names:
            name += "_"
        self._names.add(name)
        return Output(Node(None, name, attrs), 0)

    def arguments(self, symbols: Sequence[Symbol]) -> list[Symbol]:
        """Return a variable to stand for each symbol, or for its row, within a step."""
        found = []
        for symbol in symbols:
            variables = [self._variable(f"{head.name}-{head.index}", {}) for head in symbol.heads]
            self.inputs.update(zip((variable.node for variable in variables), symbol.heads))
            found.append(type(symbol)(variables))
        return found

    def add_body(self, heads: Sequence[Output], states: Sequence[Symbol] = ()) -> list[int]:
        """Cut out what was built under `scope`, whose last heads replace `states`. Return each variable's input."""
        heads, used = list(heads), set(Graph(heads).variables)
        if not heads:
            raise MXNetError(f"{self.name}: the function must return at least one symbol.")
        with self.scope:
            # MXNet's format needs a body to read each state, and each head to be an operator's own output.
            for at, state in enumerate(_heads(states), len(heads) - len(_heads(states))):
                if state.node not in used:
                    (heads[at],) = compose(
                        "_identity_with_attr_like_rhs", [Symbol([heads[at]]), Symbol([state])], {}
                    ).heads
            for at, head in enumerate(heads):
                if not self._is_inner(head.node) or head in heads[:at]:
                    (heads[at],) = compose("identity", [Symbol([head])], {}).heads
        graph = Graph(Graph(heads).rewritten(self._cut))
        outer = {variable.node: output for output, variable in self._stand_ins.items()}
        self.inputs.update({node: outer[node] for node in graph.variables if node not in self.inputs})
        self.bodies.append(graph)
        position = {node: at for at, node in enumerate(self.inputs)}
        return [position[node] for node in graph.variables]

    def _is_inner(self, node: Node) -> bool:
        return node.operation is not None and node.attrs.get(_MARK) == self.scope.get(None)[_MARK]

    def _cut(self, node: Node, inputs: list[Output]) -> list[Output] | None:
        if self._is_inner(node):
            return None
        if node in self.inputs:
            return node.outputs
        for output in node.outputs:
            if output not in self._stand_ins:
                self._stand_ins[output] = self._variable(output.name, {} if node.operation else dict(node.attrs))
        return [self._stand_ins[output] for output in node.outputs]

    def finish(self, operator: str, results: Any, **attributes: Any) -> Any:
        """Make the node, and return its outputs in the nest of `results`, the symbols that its body gave."""
        attributes |= {"num_args": len(self.inputs) + len(self.bodies), "num_outputs": len(self.bodies[-1].heads)}
        inputs = [Symbol([output]) for output in self.inputs.values()]
        heads = iter(compose(operator, inputs, {**attributes, "subgraphs": tuple(self.bodies)}).heads)
        symbols = leaves(results, Symbol, self.name)
        return rebuild(results, (type(symbol)([next(heads) for _ in symbol.heads]) for symbol in symbols))


def foreach(body: Callable[[Any, Any], Any], data: Any, init_states: Any, name: str = "foreach") -> tuple[Any, Any]:
    """Run `outputs, states = body(row, states)` along the first axis. Return the stacked outputs and last states.

    Rows, states and outputs are symbols or nested lists of them. The body may use and create other symbols.
    """
    builder = _Builder(name)
    rows = builder.arguments(leaves(data, Symbol, "foreach: data"))
    states = builder.arguments(leaves(init_states, Symbol, "foreach: init_states"))
    with builder.scope:
        results = body(rebuild(data, iter(rows)), rebuild(init_states, iter(states)))
    outputs, updated = map(_heads, step_results(results, len(states), Symbol, "foreach"))
    reads = builder.add_body(outputs + updated, states)
    places = [reads.index(at) if at in reads else -1 for at in range(len(builder.inputs))]
    sliced, carried = len(_heads(rows)), len(_heads(rows + states))
    locations = {
        "in_data_locs": places[:sliced],
        "in_state_locs": places[sliced:carried],
        "remain_locs": places[carried:],
    }
    return tuple(builder.finish("_foreach", results, num_out_data=len(outputs), **locations))


def while_loop(
    cond: Callable[..., Any],
    func: Callable[..., Any],
    loop_vars: Any,
    max_iterations: int | None = None,
    name: str = "while_loop",
) -> tuple[Any, Any]:
    """Run `outputs, loop_vars = func(*loop_vars)` while `cond(*loop_vars)` holds, at most `max_iterations` times.

    Return the stacked outputs, padded with zeros to `max_iterations` rows, and the last variables.
    """
    builder = _Builder(name)
    variables = builder.arguments(leaves(loop_vars, Symbol, "while_loop: loop_vars"))
    limit = check_loop(variables, max_iterations)
    with builder.scope:
        test, results = (function(*spread(rebuild(loop_vars, iter(variables)))) for function in (cond, func))
    outputs, updated = map(_heads, step_results(results, len(variables), Symbol, "while_loop"))
    tested = builder.add_body(_heads(leaves(test, Symbol, "while_loop: what cond returns")))
    reads = builder.add_body(outputs + updated, variables)
    places = [reads.index(at) for at in range(len(_heads(variables)))]
    locations = {"cond_input_locs": tested, "func_input_locs": reads, "func_var_locs": places}
    return tuple(builder.finish("_while_loop", results, num_out_data=len(outputs), max_iterations=limit, **locations))


def cond(pred: Symbol, then_func: Callable[[], Any], else_func: Callable[[], Any], name: str = "cond") -> Any:
    """Compute `then_func()` if the one element of `pred` is not zero, and otherwise `else_func()`.

    Both must give the same shapes and dtypes.
    """
    builder = _Builder(name)
    with builder.scope:
        parts = {"cond": pred, "then": then_func(), "else": else_func()}
    heads = {part: _heads(leaves(nest, Symbol, "cond: pred and each result")) for part, nest in parts.items()}
    if len(heads["then"]) != len(heads["else"]):
        raise ValueError(f"cond: then_func gives {len(heads['then'])} outputs, but else_func {len(heads['else'])}.")
    locations = {f"{part}_input_locs": builder.add_body(outputs) for part, outputs in heads.items()}
    return builder.finish("_cond", parts["then"], **locations)
