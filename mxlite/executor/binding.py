"""From the arguments of `bind` and `simple_bind` to checked lists of arrays."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from ..base import MXNetError, Shape, suggest
from ..context import Context
from ..graph import Graph, Inferred, Node, Output
from ..ndarray import NDArray, zeros
from ..ndarray.differentiable import check_grad_req


def check_names(given: Any, known: Sequence[str], what: str) -> None:
    """Raise if a given name is not known, and offer the nearest that is."""
    for name in set(given).difference(known):
        listed = ", ".join(known[:12]) + (", ..." if len(known) > 12 else "")
        raise MXNetError(f"{name!r} is not among the symbol's {what} ({listed}).{suggest(name, known)}")


def in_order(arrays: Any, nodes: Sequence[Node], what: str, optional: bool = False) -> list[Any]:
    """Return arrays that were given as a list or by name, one for each node."""
    names = [node.name for node in nodes]
    if arrays is None or isinstance(arrays, Mapping):
        arrays = [(arrays or {}).get(name) for name in names]
    elif not isinstance(arrays, (list, tuple)):
        raise TypeError(f"{what} must be a list or a dict of NDArrays, not {type(arrays).__name__}.")
    if len(arrays) != len(names):
        raise ValueError(f"{what} has {len(arrays)} arrays, but the symbol needs {len(names)}: {', '.join(names)}.")
    missing = [name for name, array in zip(names, arrays) if array is None]
    if missing and not optional:
        raise ValueError(f"{what} has no array for {', '.join(missing)}.")
    for name, array in zip(names, arrays):
        if array is not None and not isinstance(array, NDArray):
            raise TypeError(f"{what}: {name} must be an NDArray, not {type(array).__name__}.")
    return list(arrays)


def requests(grad_req: Any, names: Sequence[str], unnamed: str = "null") -> list[str]:
    """Return the `grad_req` of each argument. A name that a dict leaves out gets `unnamed`."""
    if isinstance(grad_req, str):
        return [check_grad_req(grad_req)] * len(names)
    if isinstance(grad_req, Mapping):
        given = {name: check_grad_req(request) for name, request in grad_req.items()}
        return [given.get(name, unnamed) for name in names]
    if not isinstance(grad_req, (list, tuple)) or len(grad_req) != len(names):
        raise ValueError(
            "grad_req must be a string, a dict by name, or a list with one entry for each of the symbol's "
            f"{len(names)} arguments, not {grad_req!r}."
        )
    return list(map(check_grad_req, grad_req))


def spare_names(shapes: Collection[str], graph: Graph) -> list[str]:
    """Return the names that are none of a graph's variables. If no name is one, they are a mistake."""
    names = [node.name for node in graph.variables]
    spare = sorted(set(shapes).difference(names))
    if len(spare) == len(shapes):
        check_names(spare, names, "inputs")
    return spare


def require_shapes(graph: Graph, inferred: Inferred, spare: Collection[str] = ()) -> None:
    """Raise unless inference found the shape of every variable. One of the `spare` names may be a slip for it."""
    unknown = [node.name for node in graph.variables if not inferred.knows(Output(node, 0))]
    if unknown:
        check_names(spare, [node.name for node in graph.variables], "inputs")
        raise MXNetError(
            f"The shapes of {', '.join(unknown[:8])}{', ...' if len(unknown) > 8 else ''} cannot be inferred. "
            f"Give the shape of each input, as in {unknown[0]}=(32, 10)."
        )


def allocate(
    nodes: Sequence[Node],
    inferred: Inferred,
    ctx: Context,
    group2ctx: Any,
    shared: Mapping[str, NDArray | None],
    stypes: Mapping[Node, str | None],
) -> list[NDArray]:
    """Return an array of zeros for each node, or the shared array of its name if that fits."""

    def array_for(node: Node, shape: Shape, dtype: np.dtype) -> NDArray:
        found = shared.get(node.name)
        if found is not None and (found.shape, found.dtype) == (shape, dtype):
            return found
        return zeros(shape, (group2ctx or {}).get(node.attrs.get("__ctx_group__"), ctx), dtype, stypes.get(node))

    return [array_for(node, inferred.shapes[Output(node, 0)], inferred.dtypes[Output(node, 0)]) for node in nodes]
