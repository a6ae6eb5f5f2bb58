"""MXNet's graph JSON: writing it as 1.9 does, and reading what any release wrote."""

import itertools
import json
from typing import Any

from ..base import MXNetError, suggest
from ..ops import OPERATORS, Operator
from ..ops.core.attributes import literal
from ..util import is_np_shape
from .nodes import HIDDEN, Graph, Node, Output, is_note, operation_for, stored_key

MXNET_VERSION = 10901
MAX_BYTES = 256 * 2**20
MAX_NODES = 1_000_000
MAX_NESTING = 16


def to_json(graph: Graph) -> str:
    """Return a graph's JSON, with a line for each node."""
    table = _table(graph)
    nodes = ",\n    ".join(json.dumps(node) for node in table.pop("nodes"))
    table["attrs"] = ({"is_np_shape": ["int", 1]} if is_np_shape() else {}) | {"mxnet_version": ["int", MXNET_VERSION]}
    rest = "".join(f",\n  {json.dumps(key)}: {json.dumps(value)}" for key, value in table.items())
    return f'{{\n  "nodes": [\n    {nodes}\n  ]{rest}\n}}'


def _table(graph: Graph) -> dict[str, Any]:
    number = {node: at for at, node in enumerate(graph.nodes)}

    def edges(outputs: tuple[Output, ...]) -> list[list[int]]:
        return [[number[node], index, 0] for node, index in outputs]

    def row(node: Node) -> dict[str, Any]:
        found: dict[str, Any] = {"op": node.operation.op.name if node.operation else "null", "name": node.name}
        found |= {"attrs": dict(sorted(node.attrs.items()))} if node.attrs else {}
        found["inputs"] = edges(node.inputs)
        return found | ({"subgraphs": list(map(_table, node.subgraphs))} if node.subgraphs else {})

    return {
        "nodes": list(map(row, graph.nodes)),
        "arg_nodes": [number[node] for node in graph.variables],
        "node_row_ptr": list(itertools.accumulate(map(_output_count, graph.nodes), initial=0)),
        "heads": edges(graph.heads),
    }


def _output_count(node: Node) -> int:
    if node.operation is None:
        return 1
    hidden = node.operation.op.hidden_outputs
    return len(node.outputs) + (hidden(node.operation.attrs) if callable(hidden) else hidden)


def from_json(text: str | bytes, source: str = "The JSON") -> list[Output]:
    """Return the heads of a graph. `source` names the text in errors."""
    if len(text) > MAX_BYTES:
        raise MXNetError(f"{source} is too large for a graph: the limit is {MAX_BYTES // 2**20} MB.")
    try:
        table = json.loads(text)
    except RecursionError:
        raise MXNetError(f"{source} is not a graph: it is nested too deeply.") from None
    except ValueError as error:
        raise MXNetError(f"{source} is not a graph, because it is not valid JSON: {error}.") from None
    try:
        unknown = sorted(_operator_names(table, 0) - {"null", *OPERATORS})
        if unknown:
            hint = suggest(unknown[0], OPERATORS) if len(unknown) == 1 else ""
            raise MXNetError(f"it uses operators that mxlite lacks: {', '.join(unknown)}.{hint}")
        heads = _read(table, _version(table))
        if is_np_shape() and table.get("attrs", {}).get("is_np_shape") != ["int", 1]:
            _mark_unknown_sizes(Graph(heads))
        return heads
    except MXNetError as error:
        raise MXNetError(f"{source} cannot be loaded: {error}") from None


def _mark_unknown_sizes(graph: Graph) -> None:
    """Write the variables' shapes as NumPy's shapes have them, with -1 for 0."""
    for node in graph.variables:
        shape = literal(node.attrs.get("__shape__"))
        if shape == ():
            del node.attrs["__shape__"]
        elif isinstance(shape, tuple) and 0 in shape:
            node.attrs["__shape__"] = f"[{','.join(str(size or -1) for size in shape)}]"


def _field(table: Any, key: str, kind: type, default: Any = None) -> Any:
    found = table.get(key, default) if isinstance(table, dict) else None
    if not isinstance(found, kind):
        words: dict[type, str] = {list: "a list", dict: "an object", str: "a string"}
        raise MXNetError(f"{key!r} should be {words[kind]}, but it is missing or is not, in {str(table)[:80]}.")
    return found


def _operator_names(table: Any, depth: int) -> set[str]:
    rows = _field(table, "nodes", list)
    if len(rows) > MAX_NODES or depth > MAX_NESTING:
        raise MXNetError(f"it passes the limits of {MAX_NODES} nodes and {MAX_NESTING} levels of subgraphs.")
    names = {_field(row, "op", str) for row in rows}
    return names.union(
        *(_operator_names(body, depth + 1) for row in rows for body in _field(row, "subgraphs", list, []))
    )


def _version(table: dict[str, Any]) -> int:
    """Return the release of MXNet that wrote the graph. Those before 0.9 do not say."""
    found = _field(table, "attrs", dict, {}).get("mxnet_version")
    return found[1] if isinstance(found, list) and len(found) == 2 and isinstance(found[1], int) else 800


def _read(table: dict[str, Any], version: int) -> list[Output]:
    nodes: list[Node] = []

    def edge(item: Any) -> Output:
        if not (isinstance(item, list) and len(item) >= 2 and type(item[0]) is int and type(item[1]) is int):
            raise MXNetError(f"an edge should be [node, output], not {str(item)[:80]}.")
        if not 0 <= item[0] < len(nodes):
            raise MXNetError(f"the edge {item} refers to node {item[0]}, which does not come before it.")
        node = nodes[item[0]]
        if not 0 <= item[1] < (len(node.operation.output_names) if node.operation else 1):
            raise MXNetError(f"the edge {item} refers to an output that {node.name} does not have.")
        return Output(node, item[1])

    for row in table["nodes"]:
        name, inputs = _field(row, "name", str), list(map(edge, _field(row, "inputs", list, [])))
        if row["op"] == "null":
            nodes.append(Node(None, name, {stored_key(key): value for key, value in _attributes(row).items()}))
        else:
            bodies = [Graph(_read(body, version)) for body in row.get("subgraphs", [])]
            nodes.append(_operator_node(OPERATORS[row["op"]], name, row, inputs, bodies, version))
    heads = list(map(edge, _field(table, "heads", list)))
    if not heads:
        raise MXNetError("it has no outputs.")
    return heads


def _attributes(row: dict[str, Any]) -> dict[str, str]:
    found = {key: value for part in ("attr", "param", "attrs") for key, value in _field(row, part, dict, {}).items()}
    return {key: value if isinstance(value, str) else json.dumps(value) for key, value in found.items()}


def _operator_node(
    op: Operator, name: str, row: dict[str, Any], inputs: list[Output], bodies: list[Graph], version: int
) -> Node:
    attrs, for_inputs = {}, []
    for key, value in _attributes(row).items():
        hidden = next((item for item in HIDDEN if key.endswith(f"_{item}")), None)
        if op.accepts(key) and key not in HIDDEN or is_note(key):
            attrs[key] = value
        elif hidden:
            for_inputs.append((key.removesuffix(f"_{hidden}"), stored_key(hidden), value))
        # Early releases kept notes beside `param`, and no release checks operators that have no arguments.
        elif key in HIDDEN or not op.attributes or ("param" in row and key not in row["param"]):
            attrs[f"__{key}__"] = value
        else:
            attrs[key] = value
    if version < 905 and op.name in ("argmax", "argmin") and attrs.get("axis") == "-1":
        del attrs["axis"]  # it meant all axes then
    operation = operation_for(op, attrs, name, len(inputs), bodies)
    names = operation.input_names
    absent = range(len(inputs), len(names))
    if len(inputs) > len(names) or not set(absent) <= set(operation.aux):
        raise MXNetError(f"{name} ({op.name}) has {len(inputs)} inputs, but it takes {len(names)}: {', '.join(names)}.")
    notes = {key: value for key, value in attrs.items() if is_note(key)}
    states = [Output(Node(None, f"{name}_{names[at]}", dict(notes)), 0) for at in absent]
    node = Node(operation, name, attrs, inputs + states)
    if version < 900 and op.accepts("pooling_convention") and "pooling_convention" not in attrs:
        node.advice = (
            f" The earliest releases of MXNet rounded a pooled size up: if this graph is from one, give {name} and "
            'its other pooling layers "pooling_convention": "full".'
        )
    for input_name, key, value in for_inputs:
        if input_name in names and node.inputs[names.index(input_name)].node.operation is None:
            node.inputs[names.index(input_name)].node.attrs[key] = value
    suggest_initializers(node)
    return node


def suggest_initializers(node: Node) -> None:
    """Give the variables among a node's inputs the initializers that its operator names, unless they have their own."""
    if node.operation is not None and node.operation.op.inits:
        for input_name, (source, _) in zip(node.operation.input_names, node.inputs):
            init = node.operation.op.inits.get(input_name)
            if init and source.operation is None:
                source.attrs.setdefault("__init__", init if init.startswith("[") else json.dumps([init, {}]))
