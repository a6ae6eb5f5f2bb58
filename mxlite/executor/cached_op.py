"""CachedOp: a graph that is called on arrays, like one operator."""

import itertools
from collections.abc import Collection, Iterable
from typing import Any

from ..base import MXNetError
from ..context import current_context
from ..ndarray import NDArray, dispatch
from ..tape import state
from .labels import LabelCheck
from .plan import Plan


class CachedOp:
    """A symbol as a function of NDArrays. `flags` are MXNet's tuning hints.

    `taps` are positions among the outputs. After `attach_grad()` on one of those, its gradient includes what flows
    back from its uses inside the graph.
    """

    def __init__(self, sym: Any, flags: Iterable[tuple[str, Any]] = (), taps: Collection[int] = ()) -> None:
        self.symbol = sym
        self._plan = Plan(sym.graph, taps)
        self._plan.only_predicts = True
        self._check_labels = LabelCheck(sym.graph)
        self._names = [node.name for node in sym.graph.variables]

    def __call__(self, *arrays: NDArray, out: Any = None) -> list[Any]:
        """Take an array for each name of `list_inputs()`, and return the list of the outputs."""
        if len(arrays) != len(self._names):
            raise MXNetError(f"The graph has {len(self._names)} inputs, {self._names}, but it got {len(arrays)}.")
        dispatch.leave_trace(arrays)
        if state.recording:
            self._check_labels(arrays)
        ctx = arrays[0]._ctx if arrays else current_context()
        parents = [array._node for array in arrays] if state.recording else None
        values, nodes, _ = self._plan.run(arrays, parents, ctx, state.training, self._plan.draw())
        make = (arrays[0] if arrays else NDArray).result_class._holding
        results = [*map(make, values, itertools.repeat(ctx), nodes or itertools.repeat(None))]
        if out is None:
            return results
        targets = list(out) if isinstance(out, (list, tuple)) else [out]
        dispatch.write(targets, results, "The graph")
        return targets
