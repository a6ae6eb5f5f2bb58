"""The operators whose bodies are graphs: `_foreach`, `_while_loop` and `_cond`, with the attributes of MXNet's JSON.

Each is described by its *wiring*: for each body, the operator's input that each of the body's variables reads.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from ..base import Shape
from ..ops import Attrs, Operator, merge_shapes, register
from ..ops.core.registry import Body, DTypes, Names, Shapes
from .inference import infer, infer_dtypes
from .lowering import lower
from .nodes import Graph, Output


class _Wiring(NamedTuple):
    """How an operator's inputs and outputs relate to its bodies. Inputs are given by their positions.

    Attributes:
        bodies: Each graph, with the input for each of its variables.
        giving: The bodies whose heads are the operator's outputs.
        sliced: Inputs of which a step sees one row.
        carried: Inputs that each step replaces with its last heads.
        stacked: The number of heads before those, which gain a first axis.
        steps: The length of that axis, or 0 if it is that of the sliced inputs.
    """

    bodies: list[tuple[Graph, Sequence[int]]]
    giving: Sequence[int]
    sliced: Sequence[int] = ()
    carried: Sequence[int] = ()
    stacked: int = 0
    steps: int = 0

    @property
    def aux(self) -> list[int]:
        """The inputs that some body keeps its state in."""
        return sorted(
            {at for graph, reads in self.bodies for node, at in zip(graph.variables, reads) if node in graph.aux}
        )

    def run(
        self, body: int, arrays: Sequence[Array], changed: Mapping[int, Array], key: Array, is_train: bool
    ) -> tuple[list[Array], dict[int, Array]]:
        """Run a body on the inputs, of which some have `changed`. Return its heads and all the auxiliary states."""
        graph, reads = self.bodies[body]
        outputs, moved = lower(graph)([changed.get(at, arrays[at]) for at in reads], key, is_train)
        states = {at: changed.get(at, arrays[at]) for at in self.aux}
        for node, at in zip(graph.variables, reads):
            if node.name in moved:
                states[at] = lax.stop_gradient(moved[node.name]).astype(arrays[at].dtype)
        return outputs, states

    def step(
        self, arrays: Sequence[Array], changed: Mapping[int, Array], key: Array, is_train: bool
    ) -> tuple[dict[int, Array], list[Array]]:
        """Run a loop's body once. Return the carried inputs and auxiliary states, and the heads to stack."""
        outputs, states = self.run(self.giving[0], arrays, changed, key, is_train)
        carried = outputs[self.stacked :]
        _check_alike([arrays[at] for at in self.carried], carried, "the states start as {}, but a step makes them {}")
        return states | dict(zip(self.carried, carried)), outputs[: self.stacked]

    def start(self, arrays: Sequence[Array]) -> dict[int, Array]:
        """Return what a loop carries into its first step."""
        return {at: arrays[at] for at in (*self.carried, *self.aux)}

    def results(self, outputs: Sequence[Array], last: Mapping[int, Array], is_train: bool) -> list[Array]:
        """Return the operator's outputs, followed in training by the new auxiliary states."""
        return [*outputs, *(last[at] for at in (*self.carried, *(self.aux if is_train else ())))]


def _check_alike(first: Sequence[Any], second: Sequence[Any], message: str) -> None:
    described = [", ".join(f"{array.dtype} {array.shape}" for array in arrays) for arrays in (first, second)]
    if described[0] != described[1]:
        raise ValueError(message.format(*described))


def _check_predicate(heads: Sequence[Array]) -> Array:
    if len(heads) != 1 or heads[0].size != 1:
        raise ValueError(f"the condition must be one array of one element, not of shapes {[h.shape for h in heads]}")
    return heads[0].reshape(()) != 0


def _count(attrs: Attrs) -> int:
    """The number of inputs. MXNet's `num_args` also counts the bodies."""
    return attrs.num_args - len(attrs.subgraphs)


class _ControlFlow(Operator):
    wire: Callable[[Attrs], _Wiring]

    def wiring(self, attrs: Attrs) -> _Wiring:
        """Return the wiring, having checked that the attributes, which may come from a file, are consistent."""
        if not isinstance(attrs.subgraphs, tuple) or not all(isinstance(item, Graph) for item in attrs.subgraphs):
            raise ValueError("its bodies are missing")
        wiring = self.wire(attrs)
        inputs = {*wiring.sliced, *wiring.carried, *(at for _, reads in wiring.bodies for at in reads)}
        if (
            inputs != set(range(min(_count(attrs), len(inputs) + 1)))
            or any(len(graph.variables) != len(reads) for graph, reads in wiring.bodies)
            or any(len(wiring.bodies[body][0].heads) != attrs.num_outputs for body in wiring.giving)
            or getattr(attrs, "num_out_data", attrs.num_outputs) + len(wiring.carried) != attrs.num_outputs
        ):
            raise ValueError("its attributes do not fit the inputs and outputs of its bodies")
        return wiring

    def input_names(self, attrs: Attrs) -> Names:
        self.wiring(attrs)
        return tuple(f"arg{at}" for at in range(_count(attrs)))

    def aux_names(self, attrs: Attrs) -> Names:
        return tuple(f"arg{at}" for at in self.wiring(attrs).aux)

    def infer_shapes(self, attrs: Attrs, inputs: Shapes, outputs: Shapes) -> tuple[Shapes, Shapes]:
        wiring, inputs, outputs = self.wiring(attrs), list(inputs), list(outputs)
        steps = wiring.steps or max((shape[0] for at in wiring.sliced if (shape := inputs[at])), default=0)
        seen = [(shape[1:] or (1,)) if shape and at in wiring.sliced else shape for at, shape in enumerate(inputs)]
        for body, (graph, reads) in enumerate(wiring.bodies):
            given = {node.name: shape for node, at in zip(graph.variables, reads) if (shape := seen[at]) is not None}
            found = infer(graph, given).shapes
            for node, at in zip(graph.variables, reads):
                if at not in wiring.sliced:
                    inputs[at] = merge_shapes(inputs[at], found.get(Output(node, 0)))
            for at, shape in enumerate(map(found.get, graph.heads if body in wiring.giving else ())):
                outputs[at] = merge_shapes(outputs[at], (steps, *shape) if shape and at < wiring.stacked else shape)
        for head, at in enumerate(wiring.carried, wiring.stacked):
            inputs[at] = outputs[head] = merge_shapes(inputs[at], outputs[head])
        return inputs, outputs

    def infer_dtypes(self, attrs: Attrs, inputs: DTypes, outputs: DTypes) -> tuple[DTypes, DTypes]:
        wiring, inputs, outputs = self.wiring(attrs), list(inputs), list(outputs)
        for body, (graph, reads) in enumerate(wiring.bodies):
            given = {node.name: inputs[at] for node, at in zip(graph.variables, reads) if inputs[at] is not None}
            found = infer_dtypes(graph, given, strict=False)
            for node, at in zip(graph.variables, reads):
                inputs[at] = found.get(Output(node, 0), inputs[at])
            if body in wiring.giving:
                outputs = [found.get(head, dtype) for head, dtype in zip(graph.heads, outputs)]
        return inputs, outputs


def _control_flow(name: str, wire: Callable[[Attrs], _Wiring]) -> Callable[[Body], Body]:
    def decorate(function: Body) -> Body:
        op = _ControlFlow(name, function, keeps_residuals=True, numpy=True)
        op.wire, op.shapes, op.dtypes = wire, op.infer_shapes, op.infer_dtypes
        op.outputs = lambda attrs: ("output",) if attrs.num_outputs == 1 else attrs.num_outputs
        # The bodies move their own averages, so what the operator observes replaces the old values whole.
        op.momentum = lambda attrs: 0.0 if wire(attrs).aux else None
        register(op)
        return function

    return decorate


def _wire_foreach(attrs: Attrs) -> _Wiring:
    (graph,), sequences = attrs.subgraphs, len(attrs.in_data_locs)
    if not sequences:
        raise ValueError("it needs an array to loop over")
    # A sequence that only gives the number of steps is at -1.
    places = [*attrs.in_data_locs, *attrs.in_state_locs, *attrs.remain_locs]
    reads = [at for place, at in sorted(zip(places, range(len(places)))) if place >= 0]
    carried = range(sequences, sequences + len(attrs.in_state_locs))
    return _Wiring([(graph, reads)], [0], range(sequences), carried, attrs.num_out_data)


@_control_flow("_foreach", _wire_foreach)
def foreach(
    *data: Array,
    subgraphs: Any,
    num_args: int,
    num_outputs: int,
    num_out_data: int,
    in_state_locs: Shape,
    in_data_locs: Shape,
    remain_locs: Shape,
    key: Array,
    is_train: bool,
) -> list[Array]:
    """Run a graph on each row of the first inputs, carrying states. Use it through `sym.contrib.foreach`."""
    wiring = _wire_foreach(Attrs(locals()))
    rows = {at: data[at] if data[at].ndim > 1 else data[at][:, None] for at in wiring.sliced}
    if len({len(array) for array in rows.values()}) > 1:
        raise ValueError("the arrays in data must have one length")

    def step(carried: dict[int, Array], given: tuple[dict[int, Array], Array]) -> tuple[dict[int, Array], list[Array]]:
        return wiring.step(data, carried | given[0], given[1], is_train)

    last, outputs = lax.scan(step, wiring.start(data), (rows, jax.random.split(key, len(data[0]))))
    return wiring.results(outputs, last, is_train)


def _wire_while_loop(attrs: Attrs) -> _Wiring:
    test, body = attrs.subgraphs
    if attrs.max_iterations < 1:
        raise ValueError("max_iterations must be positive")
    carried = [attrs.func_input_locs[place] for place in attrs.func_var_locs]
    bodies = [(test, attrs.cond_input_locs), (body, attrs.func_input_locs)]
    return _Wiring(bodies, [1], (), carried, attrs.num_out_data, attrs.max_iterations)


@_control_flow("_while_loop", _wire_while_loop)
def while_loop(
    *data: Array,
    subgraphs: Any,
    num_args: int,
    num_outputs: int,
    num_out_data: int,
    max_iterations: int,
    cond_input_locs: Shape,
    func_input_locs: Shape,
    func_var_locs: Shape,
    key: Array,
    is_train: bool,
) -> list[Array]:
    """Run one graph while another gives a value other than zero. Use it through `sym.contrib.while_loop`."""
    wiring = _wire_while_loop(Attrs(locals()))

    def advance(carried: dict[int, Array], key: Array) -> tuple[dict[int, Array], list[Array]]:
        return wiring.step(data, carried, key, is_train)

    def rest(carried: dict[int, Array], key: Array) -> tuple[dict[int, Array], list[Array]]:
        return carried, [jnp.zeros(item.shape, item.dtype) for item in jax.eval_shape(advance, carried, key)[1]]

    def step(state: tuple[Any, dict[int, Array]], keys: Array) -> tuple[tuple[Any, dict[int, Array]], list[Array]]:
        running, carried = state
        running &= _check_predicate(wiring.run(0, data, carried, keys[0], is_train)[0])
        carried, outputs = lax.cond(running, advance, rest, carried, keys[1])
        return (running, carried), outputs

    # A scan of fixed length has a gradient, which lax.while_loop does not.
    (_, last), outputs = lax.scan(step, (True, wiring.start(data)), jax.random.split(key, (max_iterations, 2)))
    return wiring.results(outputs, last, is_train)


def _wire_cond(attrs: Attrs) -> _Wiring:
    reads = attrs.cond_input_locs, attrs.then_input_locs, attrs.else_input_locs
    return _Wiring(list(zip(attrs.subgraphs, reads, strict=True)), [1, 2])


@_control_flow("_cond", _wire_cond)
def cond(
    *data: Array,
    subgraphs: Any,
    num_args: int,
    num_outputs: int,
    cond_input_locs: Shape,
    then_input_locs: Shape,
    else_input_locs: Shape,
    key: Array,
    is_train: bool,
) -> list[Array]:
    """Run one of two graphs, as a third decides. Use it through `sym.contrib.cond`."""
    wiring, keys = _wire_cond(Attrs(locals())), jax.random.split(key)
    predicate, states = wiring.run(0, data, {}, keys[0], is_train)
    branches = [lambda body=body: wiring.run(body, data, states, keys[1], is_train) for body in wiring.giving]
    first, second = (jax.eval_shape(branch)[0] for branch in branches)
    _check_alike(first, second, "then_func gives {}, but else_func gives {}")
    outputs, states = lax.cond(_check_predicate(predicate), branches[0], branches[1])
    return wiring.results(outputs, states, is_train)
