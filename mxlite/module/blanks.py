"""Arrays that were allocated and never written, so that their zeros are not mistaken for weights or labels."""

import weakref
from collections.abc import Collection, Iterable, Mapping

import numpy as np

from ..base import MXNetError, Shape
from ..context import Context
from ..engine import Value
from ..graph import Graph
from ..ndarray import NDArray, zeros
from ..ndarray.sparse_array import as_weight

# Any write, by any route, gives an array another value.
_blank: "weakref.WeakSet[Value]" = weakref.WeakSet()


def blank(shape: Shape, ctx: Context, dtype: np.dtype, stype: str, is_weight: bool = True) -> NDArray:
    """Return zeros that only stand in for contents."""
    array = as_weight(zeros(shape, ctx, dtype), stype) if is_weight else zeros(shape, ctx, dtype, stype)
    _blank.add(array.stored)
    return array


def accept(arrays: Iterable[NDArray]) -> None:
    """Take the present contents of these arrays to be meant."""
    for array in arrays:
        _blank.discard(array.stored)


def blank_among(arrays: Mapping[str, NDArray]) -> list[str]:
    """Return the names of the arrays that nothing has been written to."""
    return [name for name, array in arrays.items() if array.stored in _blank]


def shaping_outputs(graph: Graph) -> set[str]:
    """Return the variables that the outputs' values depend on. A loss layer reads its label only in backward."""
    needed = {head.node for head in graph.heads}
    for node in reversed(graph.nodes):
        if node in needed and node.operation is not None:
            needed.update(source.node for source in (node.inputs[:1] if node.operation.op.loss else node.inputs))
    return {node.name for node in needed if node.operation is None}


def refuse_weights(names: Collection[str]) -> None:
    """Raise if there are any names of parameters without values."""
    if names:
        raise MXNetError(
            f"No values were loaded or set for {list(names)[:10]}. Give them to set_params, or have the missing ones "
            "drawn: init_params(initializer, arg_params, aux_params, allow_missing=True, force_init=True)."
        )


def refuse_labels(names: Collection[str], work: str) -> None:
    """Raise if there are any names of labels without values."""
    if names:
        raise MXNetError(
            f"{work} needs the labels {list(names)}, which no batch has given. Name them in the module's label_names "
            "and in bind's label_shapes, and put them in the batch."
        )
