"""Which arrays of a graph are sparse: its variables, its results and its gradients."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..base import Shape
from ..ops.core.storage import Kind, form_for, table_of, works_by_row
from .evaluation import Instruction
from .nodes import Graph, Node, Output

CODES = {"default": 0, "row_sparse": 1, "csr": 2}
_STYPES = {str(code): stype for stype, code in CODES.items()}


def declared(node: Node) -> str:
    """Return the storage that a variable was made with."""
    return _STYPES.get(str(node.attrs.get("__storage_type__")), "default")


class Storage(NamedTuple):
    """The outputs that are sparse, and the variables whose gradients are, each with its storage."""

    outputs: dict[Output, str]
    gradients: dict[Node, str]


def infer_storage(graph: Graph, shapes: Mapping[Output, Shape], given: Mapping[str, str]) -> Storage:
    """Follow the storage of the variables through a graph. Those that are not `given` by name have their own."""
    own = {Output(node, 0): given.get(node.name) or declared(node) for node in graph.variables}
    found = {output: stype for output, stype in own.items() if stype != "default"}
    looked_up: dict[Node, int] = {}
    for node in graph.nodes:
        operation = node.operation
        if operation is None or operation.op.sparse is None:
            continue
        kinds = [Kind(found.get(source, "default"), shapes.get(source) or (0,)) for source in node.inputs]
        if (form := form_for(operation, kinds)) is not None:
            if form.stype != "default":
                found[Output(node, 0)] = form.stype
            if form.table is not None and form.table == table_of(operation, has_csr=True):
                looked_up[node] = form.table
    if not looked_up:
        return Storage(found, {})
    by_rows: set[Node] = set()
    otherwise = {head.node for head in graph.heads}
    for node in reversed(graph.nodes):
        is_lazy = node.operation and Output(node, 0) in found and works_by_row(node.operation)
        passes_on = is_lazy and node in by_rows and node not in otherwise
        for at, source in enumerate(node.inputs):
            (by_rows if passes_on or looked_up.get(node) == at else otherwise).add(source.node)
    return Storage(found, {node: "row_sparse" for node in graph.variables if node in by_rows - otherwise})


def tables_among(instructions: Sequence[Instruction], arity: int, has_csr: bool) -> list[int]:
    """Return the inputs of straight-line code in which rows may be looked up, at once or after work on each row."""
    register, found = arity + sum(len(item.operation.output_names) for item in instructions), set()
    for item in reversed(instructions):
        register -= len(item.operation.output_names)
        if (position := table_of(item.operation, has_csr)) is not None:
            found.add(item.inputs[position])
        elif register in found and works_by_row(item.operation):
            found.add(item.inputs[0])
    return sorted(at for at in found if at < arity)
