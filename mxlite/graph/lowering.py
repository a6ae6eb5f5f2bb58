"""From a graph to pure JAX functions: one for the whole, or one for each stretch between its barriers."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import numpy as np

from ..base import MXNetError, Shape, is_float
from ..ops import Operation, PythonOperator, configure, failure, find
from .evaluation import Instruction, evaluate
from .inference import has_open_shape, infer
from .nodes import Graph, Node, Output


@dataclass(frozen=True)
class Stretch:
    """Nodes as straight-line code. Equal stretches compute the same, so they can share their compiled programs.

    The inputs are the first registers, and each instruction's outputs take the next ones.
    """

    instructions: tuple[Instruction, ...]
    outputs: tuple[int, ...]

    def __call__(
        self, arrays: Sequence[Any], key: Any, is_train: bool, compute_dtype: np.dtype | None = None
    ) -> tuple[list[Any], list[Any]]:
        """Return the outputs and, in training, an observation for each moving average, in the order of the nodes."""
        return evaluate(self.instructions, arrays, self.outputs, key, is_train, compute_dtype)


class Part(NamedTuple):
    """Some of a graph's nodes, with the outputs that they take from the rest and give to it."""

    nodes: list[Node]
    inputs: list[Output]
    outputs: list[Output]

    @property
    def python(self) -> Operation | None:
        """The operation, if the part is one node that runs Python."""
        return self.nodes[0].operation if _is_python(self.nodes[0]) else None

    @property
    def averages(self) -> list[tuple[Node, Output, float]]:
        """Each moving average that training observes: the node, its auxiliary input and the momentum."""
        return [
            (node, node.inputs[at], node.operation.momentum)
            for node in self.nodes
            if node.operation is not None and node.operation.momentum is not None
            for at in node.operation.aux
        ]

    def stretch(self, closed: Mapping[Node, Operation]) -> Stretch:
        """Return the part's code. `closed` has the operations for nodes whose shape was left open."""
        register = {output: at for at, output in enumerate(self.inputs)}
        instructions = []
        for node in self.nodes:
            operation = closed.get(node) or node.operation
            assert operation is not None
            if operation.mutated:
                raise failure(operation.op, node.name, "it changes its inputs, so it works in mx.nd only")
            inputs = node.inputs
            if _undoes_a_cast(node) and inputs[0].node.inputs[0] in register:
                operation, inputs = configure(find("_cast_back"), operation.keywords), inputs + inputs[0].node.inputs
            instructions.append(Instruction(operation, tuple(register[item] for item in inputs), node.name))
            register.update({output: at for at, output in enumerate(node.outputs, len(register))})
        return Stretch(tuple(instructions), tuple(register[item] for item in self.outputs))


def _undoes_a_cast(node: Node) -> bool:
    """Whether a node casts to floats what the node before it cast to integers."""

    def target(node: Node) -> np.dtype | None:
        return node.operation.attrs.dtype if node.operation and node.operation.op.name == "Cast" else None

    outer = target(node)
    inner = None if outer is None else target(node.inputs[0].node)
    return outer is not None and inner is not None and is_float(outer) and not is_float(inner)


def _is_python(node: Node) -> bool:
    return node.operation is not None and isinstance(node.operation.op, PythonOperator)


def divide(graph: Graph, cuts: Collection[Node] = ()) -> list[Part]:
    """Divide a graph's operators into parts. A Python operator stands alone, and a node in `cuts` ends its part."""
    groups: list[list[Node]] = [[]]
    for node in graph.nodes:
        if _is_python(node):
            groups += [[node], []]
        elif node.operation is not None:
            groups[-1].append(node)
            if node in cuts:
                groups.append([])
    parts, wanted = [], set(graph.heads)
    for nodes in filter(None, reversed(groups)):
        if _is_python(nodes[0]):
            inputs, outputs = list(nodes[0].inputs), nodes[0].outputs
        else:
            inside = set(nodes)
            inputs = list(dict.fromkeys(item for node in nodes for item in node.inputs if item.node not in inside))
            outputs = [item for node in nodes for item in node.outputs if item in wanted]
        parts.append(Part(nodes, inputs, outputs))
        wanted.update(inputs)
    return parts[::-1]


def open_nodes(graph: Graph) -> list[Node]:
    """Return the nodes whose shape depends on the inputs' shapes, although they have no inputs."""
    return [node for node in graph.nodes if node.operation is not None and has_open_shape(node.operation)]


def close_shapes(graph: Graph, shapes: Sequence[Shape]) -> dict[Node, Operation]:
    """Return the operation of each open node, given the shape of each variable."""
    nodes = open_nodes(graph)
    found = infer(graph, dict(zip((node.name for node in graph.variables), shapes)), complete=True) if nodes else None
    closed = {}
    for node in nodes:
        assert node.operation is not None and found is not None
        output = Output(node, 0)
        if output not in found.shapes and node.operation.op.is_random:
            continue  # a sampler without a shape draws one value
        if not found.knows(output):
            raise failure(node.operation.op, node.name, f"its shape {node.operation.attrs.shape} cannot be inferred")
        closed[node] = node.operation.replace(shape=found.shapes[output])
    return closed


class Lowered:
    """A whole graph as a pure function. It can be called under any JAX transformation."""

    def __init__(self, graph: Graph) -> None:
        barriers = [node.name for node in graph.nodes if _is_python(node)]
        if barriers:
            raise MXNetError(f"The graph cannot become one JAX function, because {', '.join(barriers)} runs Python.")
        self.graph = graph
        nodes = [node for node in graph.nodes if node.operation is not None]
        self.part = Part(nodes, [Output(node, 0) for node in graph.variables], list(graph.heads))

    def __call__(
        self, arrays: Mapping[str, Any] | Sequence[Any], key: Any = None, is_train: bool = False
    ) -> tuple[list[Any], dict[str, Any]]:
        """Take the variables by name or in order. Return the outputs, and the moving averages that training changed."""
        if isinstance(arrays, Mapping):
            arrays = [arrays[node.name] for node in self.graph.variables]
        stretch = self.part.stretch(close_shapes(self.graph, [array.shape for array in arrays]))
        outputs, observed = stretch(arrays, jax.random.key(0) if key is None else key, is_train)
        before = dict(zip(self.part.inputs, arrays))
        return outputs, {
            state.name: keep * before[state] + (1 - keep) * seen
            for (_, state, keep), seen in zip(self.part.averages, observed)
        }


lower = Lowered
