"""Nodes, and the graph that some outputs depend on."""

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from ..ops import Operation, Operator, configure

# Attributes that are about a node and not arguments of its operator. They are stored as `__name__`.
HIDDEN = ("ctx_group", "lr_mult", "wd_mult", "force_mirroring", "mirror_stage", "profiler_scope")


def is_note(key: str) -> bool:
    """Whether an attribute is a note on the node, which its operator never sees."""
    return key.startswith("__") and key.endswith("__")


def stored_key(key: str) -> str:
    """Return the key under which an attribute is stored."""
    return f"__{key}__" if key in HIDDEN else key


class Output(NamedTuple):
    """One output of a node."""

    node: "Node"
    index: int  # type: ignore[assignment]

    @property
    def name(self) -> str:
        """The name that `list_outputs()` gives it."""
        node = self.node
        return node.name if node.operation is None else f"{node.name}_{node.operation.output_names[self.index]}"


class Node:
    """An operation on other nodes' outputs, or a variable if `operation` is None. `attrs` is as in the JSON.

    `advice` is added to the errors of inference in this node and those after it.
    """

    __slots__ = ("advice", "attrs", "inputs", "name", "operation")

    def __init__(
        self, operation: Operation | None, name: str, attrs: dict[str, str], inputs: Sequence[Output] = ()
    ) -> None:
        self.operation = operation
        self.name = name
        self.attrs = attrs
        self.inputs = tuple(inputs)
        self.advice = ""

    @property
    def outputs(self) -> list[Output]:
        """The visible outputs."""
        count = 1 if self.operation is None else len(self.operation.output_names)
        return [Output(self, index) for index in range(count)]

    @property
    def subgraphs(self) -> tuple["Graph", ...]:
        """The bodies of a control-flow operator, which it takes as its attribute `subgraphs`."""
        return () if self.operation is None else getattr(self.operation.attrs, "subgraphs", ())


def operation_for(
    op: Operator, attrs: Mapping[str, str], name: str, count: int, subgraphs: Sequence["Graph"] = ()
) -> Operation:
    """Return the operation of a node with these stored attributes and `count` inputs."""
    # A graph runs where it is bound, whatever `ctx` its creation operators name.
    given: dict[str, Any] = {key: value for key, value in attrs.items() if not is_note(key) and key != "ctx"}
    if op.counts_inputs:
        given.setdefault("num_args", count)
    if subgraphs:
        given["subgraphs"] = tuple(subgraphs)
    return configure(op, given, name)


class Graph:
    """The nodes that `heads` depend on, in depth-first order, which is also the order of the variables."""

    def __init__(self, heads: Iterable[Output]) -> None:
        self.heads = tuple(heads)
        self.nodes: list[Node] = []
        seen: set[Node] = set()
        stack = [(head.node, False) for head in reversed(self.heads)]
        while stack:
            node, is_ready = stack.pop()
            if is_ready:
                self.nodes.append(node)
            elif node not in seen:
                seen.add(node)
                stack.append((node, True))
                stack += [(source.node, False) for source in reversed(node.inputs)]

    @functools.cached_property
    def variables(self) -> list[Node]:
        """The arguments and auxiliary states."""
        return [node for node in self.nodes if node.operation is None]

    @functools.cached_property
    def aux(self) -> list[Node]:
        """The variables that operators keep their state in."""
        states = {node.inputs[at].node for node in self.nodes if node.operation for at in node.operation.aux}
        return [node for node in self.variables if node in states]

    @functools.cached_property
    def arguments(self) -> list[Node]:
        """The variables that are not auxiliary states."""
        states = set(self.aux)
        return [node for node in self.variables if node not in states]

    def rewritten(self, replace: Callable[[Node, list[Output]], Sequence[Output] | None]) -> list[Output]:
        """Return the heads of a copy. `replace(node, new inputs)` gives the outputs to stand for a node's, or None."""
        new: dict[Node, Sequence[Output]] = {}
        for node in self.nodes:
            inputs = [new[source.node][source.index] for source in node.inputs]
            new[node] = replace(node, inputs) or Node(node.operation, node.name, dict(node.attrs), inputs).outputs
        return [new[head.node][head.index] for head in self.heads]
