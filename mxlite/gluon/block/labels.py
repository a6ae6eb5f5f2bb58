"""Checking the labels of the losses inside a hybridized block, whose Python no longer runs."""

import functools
from collections.abc import Sequence
from typing import Any

from ...base import Shape
from ...executor.labels import _source
from ...ndarray import NDArray
from ...symbol import Symbol


class InnerLabels:
    """Hands the labels among a graph's arguments to the losses that noted them in `_seen` while it was built."""

    def __init__(self, network: Any, graph: Symbol) -> None:
        self._variables = graph.graph.variables
        self._uses: list[tuple[Any, Symbol, int]] = []
        for _, block in network._walk():
            for scores, labels in vars(block).pop("_seen", ()):
                if (source := _source(labels.heads[0]).node) in self._variables:
                    self._uses.append((block, scores, self._variables.index(source)))
        self._score_shapes = functools.lru_cache(maxsize=64)(self._infer)

    def _infer(self, shapes: tuple[Shape, ...]) -> list[Shape]:
        known = {node.name: shape for node, shape in zip(self._variables, shapes)}
        needs = ({name: known[name] for name in known.keys() & scores.list_inputs()} for _, scores, _ in self._uses)
        return [scores.infer_shape_partial(**given)[1][0] for (_, scores, _), given in zip(self._uses, needs)]

    def check(self, arguments: Sequence[NDArray]) -> None:
        """Raise for a label outside its loss's classes, as that loss would."""
        if self._uses:
            for (loss, _, at), shape in zip(self._uses, self._score_shapes(tuple(x.shape for x in arguments))):
                if shape and all(size > 0 for size in shape):
                    loss._refuse_strays(shape, arguments[at])
