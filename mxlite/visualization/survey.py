"""Reading as much of a symbol file as mxlite can, to describe one that it cannot run."""

import json
from typing import Any, NamedTuple

from ..graph import Graph, Node, from_json
from ..graph.serialization import MAX_BYTES, MAX_NODES
from ..ops import OPERATORS


class Survey(NamedTuple):
    """A graph that is for looking at, and not for running.

    `stand_ins` has the nodes that could not be built, with their operators: each is a variable that has inputs.
    `lacking` names the operators that mxlite lacks, and `custom` the types that a program must register.
    """

    graph: Graph
    stand_ins: dict[Node, str]
    lacking: list[str]
    custom: list[str]


def survey(text: str | bytes, source: str) -> Survey:
    """Read a graph, putting stand-ins for unknown and custom operators. A file that is no graph raises MXNetError."""
    try:
        table = json.loads(text) if len(text) <= MAX_BYTES else None
        if table is not None and len(table["nodes"]) <= MAX_NODES:
            return _with_stand_ins(table, source)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        pass  # the loader says better what is wrong
    return Survey(Graph(from_json(text, source)), {}, [], [])


def _rows_within(row: dict[str, Any]) -> list[dict[str, Any]]:
    return [
        row,
        *(inner for body in row.get("subgraphs", ()) for item in body["nodes"] for inner in _rows_within(item)),
    ]


def _with_stand_ins(table: dict[str, Any], source: str) -> Survey:
    lacking, custom = set(), set()
    rows: list[dict[str, Any]] = []
    kept: dict[int, int] = {}  # from a node's old position to its new one
    replaced: dict[int, list[list[int]]] = {}  # the inputs of each node that cannot be built
    stand_ins: dict[tuple[int, int], int] = {}  # the position of the variable for an output of such a node

    def moved(edge: list[int]) -> list[int]:
        at, index = edge[:2]
        if at not in replaced:
            return [kept[at], index]
        if (at, index) not in stand_ins:
            stand_ins[at, index] = len(rows)
            rows.append({"op": "null", "name": table["nodes"][at]["name"] + (f"[{index}]" if index else "")})
        return [stand_ins[at, index], 0]

    for at, row in enumerate(table["nodes"]):
        inputs, within = list(map(moved, row.get("inputs", ()))), _rows_within(row)
        unknown = {item["op"] for item in within if item["op"] not in OPERATORS} - {"null"}
        types = {str(_attribute(item, "op_type")) for item in within if item["op"] == "Custom"}
        lacking |= set(map(str, unknown))
        custom |= types
        if unknown or types:
            replaced[at] = inputs
        else:
            kept[at] = len(rows)
            rows.append({**row, "inputs": inputs})

    # Listing the stand-ins and their inputs as outputs is what gets their nodes back from the loader.
    heads = list(map(moved, table["heads"]))
    extra = [edge for (at, _), position in stand_ins.items() for edge in ([position, 0], *replaced[at])]
    loaded = from_json(json.dumps({**table, "nodes": rows, "heads": heads + extra}), source)
    rest, operators = iter(loaded[len(heads) :]), {}
    for at, _ in stand_ins:
        node = next(rest).node
        node.inputs = tuple(next(rest) for _ in replaced[at])
        operators[node] = str(table["nodes"][at]["op"])
    return Survey(Graph(loaded[: len(heads)]), operators, sorted(lacking), sorted(custom))


def _attribute(row: dict[str, Any], name: str) -> Any:
    return {**row.get("param", {}), **row.get("attr", {}), **row.get("attrs", {})}.get(name)
