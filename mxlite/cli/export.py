"""Write a checkpoint as one ONNX file, with its graph, its weights and a free batch size.

Loss layers become their predictions. The file is written only if ONNX Runtime gives the checkpoint's own outputs from
it, on random inputs of two sizes.
"""

import argparse
import contextlib
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .. import engine, symbol
from .. import ndarray as nd
from ..base import MXNetError, Shape, as_dtype, printable, suggest
from ..executor import CachedOp
from ..graph import Graph, Node, Output, infer
from ..graph.inference import is_known
from ..interop.function import without_losses
from ..onnx import export, libraries
from ..onnx.session import difference, open_session, ranks_boxes, tolerance
from . import _checkpoints

Arrays = Mapping[str, np.ndarray]

# The height and width at which a network that takes any is tried.
_SIDE = 224


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    _checkpoints.add_arguments(parser)
    parser.add_argument("target", metavar="FILE.onnx", help="the file to write")
    for flag, form, text in (
        ("--dtype", "NAME=int32", "an input's dtype (default: that of the weights)"),
        ("--free", "NAME=0,2,3", "the axes of an input whose sizes are free, or none (default: the first)"),
    ):
        parser.add_argument(flag, type=_named, action="append", default=[], metavar=form, help=f"{text}; as --shape")


def _named(text: str) -> tuple[str, str]:
    return text.rpartition("=")[::2]


def main(args: argparse.Namespace) -> int:
    """Export, check and write."""
    libraries.onnx(), libraries.runtime()
    symbol_file, params_file = _checkpoints.files(args.prefix, args.epoch)
    if symbol_file is None:
        raise MXNetError(f"{args.prefix} has no -symbol.json beside it, and so no graph.")
    net = symbol.load(symbol_file)
    if params_file is None:
        raise MXNetError(f"{symbol_file} has no -NNNN.params beside it, and so no weights.")
    weights, graph = export.weights_of(net, params_file), without_losses(net.graph)
    names = export.input_names(net.graph, weights)
    shapes, chosen_types, chosen_axes = (_by_name(given, names) for given in (args.shape, args.dtype, args.free))
    axes = {name: _axes(name, text) for name, text in chosen_axes.items()}
    fixed = {name: array.shape for name, array in weights.items()}
    if not shapes and names:
        shapes[names[0]], guessed = _guess(graph, names[0], fixed)
        axes = axes or {names[0]: guessed}
    first = _completed(graph, names, fixed, shapes)
    try:
        second = _completed(
            graph, names, fixed, {name: _doubled(name, shapes[name], axes.get(name, [0])) for name in shapes}
        )
    except MXNetError as error:
        raise MXNetError(
            f"The graph takes no other sizes ({error}) Choose the free axes with --free, or none."
        ) from None
    found = infer(graph, fixed | first, {name: array.dtype for name, array in weights.items()} | chosen_types).dtypes
    dtypes = {node.name: as_dtype(found[Output(node, 0)]) for node in graph.variables if node.name in names}
    free = {name: [a if a == b else None for a, b in zip(first[name], second[name])] for name in names}
    model = export.build_model(net.graph, weights, first, dtypes, free)
    worst = _check(model, graph, weights, [_random_inputs(graph, sizes, dtypes) for sizes in (first, second)])
    export.save(model, args.target)
    for title, items in (("Input", model.graph.input), ("Output", model.graph.output)):
        for item in items:
            dtype, sizes = libraries.read_type(item.type)
            shown = ", ".join(str(size) if isinstance(size, int) else "?" for size in sizes or ())
            print(printable(f"{title}: {item.name}, {dtype} ({shown})"))
    print(printable(f"Wrote {args.target} from {params_file}. Its outputs are the checkpoint's within {worst:.0e}."))
    return 0


def _by_name(given: Sequence[tuple[str, Any]], names: Sequence[str]) -> dict[str, Any]:
    found = {name or "".join(names[:1]): value for name, value in given}
    for name in found.keys() - set(names):
        raise MXNetError(f"The model has no input {name!r}: its inputs are {list(names)}.{suggest(name, names)}")
    return found


def _axes(name: str, text: str) -> list[int]:
    if not re.fullmatch(r"none|\d(,\d)*", text):
        raise MXNetError(f"--free takes axes, as in {name}=0,2,3, or {name}=none, not {text!r}.")
    return list(map(int, re.findall(r"\d", text)))


def _doubled(name: str, shape: Shape, axes: Sequence[int]) -> Shape:
    if max(axes, default=0) >= len(shape):
        raise ValueError(f"{name} has the shape {shape}, and so no axis {max(axes)}.")
    return tuple(size * (1 + (at in axes)) for at, size in enumerate(shape))


def _completed(
    graph: Graph, names: Sequence[str], fixed: Mapping[str, Shape], given: Mapping[str, Shape]
) -> dict[str, Shape]:
    """Return the shape of each input."""
    found = infer(graph, {**fixed, **given}).shapes
    shapes = {node.name: found.get(Output(node, 0), (0,)) for node in graph.variables if node.name in names}
    if unknown := [name for name in names if not is_known(shapes[name])]:
        raise ValueError(f"Give the shape of {unknown[0]}, as in --shape {unknown[0]}=1,3,224,224.")
    return {name: shapes[name] for name in names}


def _readers(graph: Graph, name: str) -> list[Node]:
    """Return the first layers with weights on each way from an input."""
    reached, layers = {node for node in graph.variables if node.name == name}, []
    for node in graph.nodes:
        if node.operation is not None and node.inputs and node.inputs[0].node in reached:
            if "weight" in node.operation.input_names:
                layers.append(node)
            else:
                reached.add(node)
    return layers


def _guess(graph: Graph, name: str, fixed: Mapping[str, Shape]) -> tuple[Shape, list[int]]:
    """Return an input's shape and free axes, if the weights tell: rows for a dense layer, or images of any size."""
    for layer in _readers(graph, name)[:1]:
        assert layer.operation is not None
        attrs, weight = layer.operation.attrs, fixed.get(layer.inputs[1].name, ())
        with contextlib.suppress(MXNetError):
            if layer.operation.op.name == "FullyConnected" and len(weight) == 2:
                infer(graph, {**fixed, name: (1, weight[1])})
                return (1, weight[1]), [0]
            if layer.operation.op.name == "Convolution" and len(weight) == 4:
                for side in (2 * _SIDE, _SIDE):
                    infer(graph, {**fixed, name: (shape := (1, weight[1] * attrs.num_group, side, side))})
                return shape, [0, 2, 3]
    raise ValueError(f"The checkpoint does not tell the shape of {name}: give it, as in --shape {name}=1,3,224,224.")


def _random_inputs(graph: Graph, shapes: Mapping[str, Shape], dtypes: Mapping[str, np.dtype]) -> Arrays:
    """Return numbers from 0 to 1, rows of a table where they are looked up in one, or small whole ones."""
    random, arrays = np.random.default_rng(0), {}
    for name, shape in shapes.items():
        rows = [getattr(layer.operation and layer.operation.attrs, "input_dim", 0) for layer in _readers(graph, name)]
        limit = max(rows, default=0) or 100 * (dtypes[name].kind in "iu")
        arrays[name] = (random.integers(limit, size=shape) if limit else random.random(shape)).astype(dtypes[name])
    return arrays


def _check(model: Any, graph: Graph, weights: Arrays, trials: Sequence[Arrays]) -> float:
    """Return the largest difference between a model's outputs and the graph's, as a share of their largest element."""
    worst = 0.0
    for inputs in trials:
        arrays = {**weights, **inputs}
        with engine.compiling("never"):
            given = (nd.array(arrays[node.name], dtype=arrays[node.name].dtype) for node in graph.variables)
            wanted = [item.asnumpy() for item in CachedOp(symbol.Symbol(graph.heads))(*given)]
        try:
            found = open_session(model.SerializeToString()).run(None, inputs)
        except Exception as error:
            raise MXNetError(f"ONNX Runtime cannot run the model, so nothing was written: {error}") from None
        for head, ours, theirs in zip(graph.heads, found, wanted):
            if not (share := difference(ours, theirs, ranks_boxes(model.graph))) <= tolerance(theirs.dtype):
                raise MXNetError(
                    f"In ONNX, {head.name} differs by {share:.1e} of its largest element, so nothing was written."
                )
            worst = max(worst, share)
    return worst
