"""Describe a checkpoint: its inputs, outputs, layers, shapes, parameters and unsupported operators.

It also reads a graph that mxlite cannot run. Give the inputs' shapes to see those of the layers.
"""

import argparse
import math
import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

from ..base import MXNetError, Shape, printable, suggest
from ..formats import arrays
from ..formats.files import open_input
from ..graph import Node, Output, infer
from ..graph.inference import is_known
from ..graph.serialization import MAX_BYTES
from ..visualization.outline import parameters, shape_text
from ..visualization.summary import layers
from ..visualization.survey import Survey, survey
from . import _checkpoints


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    _checkpoints.add_arguments(parser)


def main(args: argparse.Namespace) -> int:
    """Print the description."""
    symbol_file, params_file = _checkpoints.files(args.prefix, args.epoch)
    stored, names = arrays.load(params_file) if params_file else ([], [])
    if symbol_file is None:
        _list_arrays(stored, names)
        return 0
    with open_input(symbol_file) as stream:
        found = survey(stream.read(min(os.path.getsize(symbol_file), MAX_BYTES) + 1), symbol_file)
    _say("Graph", [symbol_file])
    _say("Parameters from", [params_file or "no file"])
    saved = {re.sub("^(arg|aux):", "", name): array.shape for name, array in zip(names, stored)}
    _describe(found, saved, args.shape)
    return 0


def _list_arrays(stored: Sequence[Any], names: Sequence[str]) -> None:
    rows: list[Sequence[object]] = [("Array", "Shape", "Type")]
    for name, array in zip(names or range(len(stored)), stored):
        values = array.data if isinstance(array, arrays.SparseRecord) else array
        rows.append((name, shape_text(array.shape), values.dtype))
    _table(rows)
    print(f"\nValues: {sum(math.prod(array.shape) for array in stored):,}")


def _describe(found: Survey, saved: Mapping[str, Shape], given: Sequence[tuple[str, Shape]]) -> None:
    graph = found.graph
    arguments = [node for node in graph.arguments if node not in found.stand_ins]
    learned = {*parameters(graph).intersection(arguments), *(node for node in arguments if node.name in saved)}
    inputs = [node for node in arguments if node not in learned]
    choices = [node.name for node in inputs]
    known = {name or "".join(choices[:1]): shape for name, shape in given}
    for name in known.keys() - set(choices):
        raise MXNetError(f"The graph has no input {name!r}: its inputs are {choices}.{suggest(name, choices)}")
    shapes = infer(graph, {**saved, **known}).shapes

    def described(output: Output) -> str:
        return f"{output.name} {shape_text(shapes.get(output))}".rstrip()

    def sizes(nodes: Sequence[Node] | set[Node]) -> str:
        found_shapes = [shapes.get(Output(node, 0)) for node in nodes]
        unknown = sum(not is_known(shape) for shape in found_shapes)
        total = f"{sum(math.prod(shape or (0,)) for shape in found_shapes):,} in {len(nodes) - unknown} arrays"
        return f"{total}, and {unknown} arrays of unknown shape (see --shape)" if unknown else total

    _say("Inputs", [described(Output(node, 0)) for node in inputs])
    _say("Outputs", list(map(described, graph.heads)))
    rows: list[Sequence[object]] = [("Layer", "Operator", "Output shape", "Parameters", "Inputs")]
    for node, count, previous in layers(graph, shapes, learned, graph.aux):
        operator = node.operation.op.name if node.operation else found.stand_ins.get(node, "input")
        output_shapes = dict.fromkeys(shape_text(shapes.get(output)) or "?" for output in node.outputs)
        rows.append((node.name, operator, ", ".join(output_shapes), f"{count:,}" if count else "", ", ".join(previous)))
    print()
    _table(rows)
    print()
    _say("Parameters", [sizes(learned)])
    _say("Auxiliary states", [sizes(graph.aux)])
    absent = sorted({node.name for node in (*learned, *graph.aux)} - saved.keys())
    if saved and absent:
        _say("Missing from the file", absent)
    if found.custom:
        _say("Custom operators that the program must register", found.custom)
    _say("Unsupported operators", found.lacking)


def _say(title: str, items: Sequence[str]) -> None:
    print(printable(f"{title}: {', '.join(items) or 'none'}"))


def _table(rows: Sequence[Sequence[object]]) -> None:
    from tabulate import tabulate

    print(tabulate([[printable(str(cell)) for cell in row] for row in rows], tablefmt="plain", disable_numparse=True))
