"""`mx.contrib.onnx`: importing models from ONNX, and exporting under the older path."""

from typing import Any

from .. import ndarray as nd
from .. import symbol
from ..base import PathLike
from ..gluon import SymbolBlock
from ..ndarray import NDArray
from ..onnx import export_model
from ..onnx.reading import describe, read_model

__all__ = ["export_model", "get_model_metadata", "import_model", "import_to_gluon"]


def import_model(model_file: PathLike) -> tuple[symbol.Symbol, dict[str, NDArray], dict[str, NDArray]]:
    """Return an ONNX file's symbol, arguments and auxiliary states. Its inputs and weights keep their names.

    Constants that are no weights, such as masks, are among the arguments, with `lr_mult` and `wd_mult` of 0.
    """
    graph, _, arrays = read_model(model_file)
    arguments, states = (
        {node.name: nd.array(arrays[node.name], dtype=arrays[node.name].dtype) for node in nodes if node.name in arrays}
        for nodes in (graph.arguments, graph.aux)
    )
    return symbol.Symbol(graph.heads), arguments, states


def import_to_gluon(model_file: PathLike, ctx: Any = None) -> SymbolBlock:
    """Return an ONNX file as a block with its parameters on `ctx`. It takes the inputs in the file's order."""
    graph, inputs, arrays = read_model(model_file)
    block = SymbolBlock(symbol.Symbol(graph.heads), list(map(symbol.var, inputs)))
    block.params.load_dict(
        {name: nd.array(array, dtype=array.dtype) for name, array in arrays.items()},
        ctx,
        cast_dtype=True,
        dtype_source="saved",
    )
    for node in graph.variables:
        if node.attrs.get("__lr_mult__") == "0":
            block.params[node.name].grad_req = "null"
    return block


def get_model_metadata(model_file: PathLike) -> dict[str, list[tuple[str, tuple[int, ...]]]]:
    """Return the names and shapes of a file's inputs and outputs, under "input_tensor_data" and "output_tensor_data".

    A free size is 0.
    """
    return describe(model_file)
