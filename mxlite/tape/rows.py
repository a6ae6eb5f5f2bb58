"""Differentiating where there are sparse arrays. JAX alone would give a table a gradient as large as the table.

So the table is held constant, zeros are added to the rows of each look-up, and the gradient of those zeros, with the
rows' numbers, is the table's.
"""

from collections.abc import Callable, Collection, Sequence
from typing import Any

import jax
import jax.numpy as jnp

from ..engine import sparse, tables
from ..engine.sparse import Sparse
from ..engine.tables import Table


class _Watched:
    """A table whose look-ups are noted. Each has one of `taps` added to its rows, once their shapes are known."""

    def __init__(self, array: Any, taps: Sequence[Any] | None = None) -> None:
        self._plain, self._taps = Table.of(array), taps
        self.keys: list[Any] = []
        self.is_read_whole = False
        self.table = Table(array, self._rows, self._whole, self._plain.stype)

    def _rows(self, keys: Any) -> Any:
        rows = self._plain.rows(keys)
        self.keys.append(keys)
        return rows if self._taps is None else rows + self._taps[len(self.keys) - 1]

    def _whole(self) -> Any:
        self.is_read_whole = True
        return self._plain.whole()


def _taps(function: Callable[..., Any], arrays: Sequence[Any], candidates: Sequence[int]) -> dict[int, list[Any]]:
    """Return the zeros for each look-up in those of the candidates that are used in no other way."""
    watched = {at: _Watched(arrays[at]) for at in candidates}
    if watched:
        jax.eval_shape(lambda: function(*(watched[at].table if at in watched else x for at, x in enumerate(arrays))))
    return {
        at: [jnp.zeros((*keys.shape, *arrays[at].shape[1:]), arrays[at].dtype) for keys in seen.keys]
        for at, seen in watched.items()
        if seen.keys and not seen.is_read_whole
    }


def linearize(
    function: Callable[..., Sequence[Any]],
    name: str,
    arrays: Sequence[Any],
    inputs: Sequence[int],
    outputs: Sequence[int],
    candidates: Collection[int],
    computed: Collection[int] = (),
) -> tuple[Sequence[Any], Callable[..., Sequence[Any]]]:
    """Return a function's results, and the function from the gradients of `outputs` to those of `inputs`.

    The inputs among `candidates` get row_sparse gradients if only their rows are looked up. Otherwise a sparse input
    is made dense, since its gradient is not zero where nothing is stored. But one that an operator has `computed` can
    change only in its entries, and so gets the gradient of those.
    """
    arrays, doer = list(arrays), f"The gradient of {name}"
    possible = [at for at in inputs if at in candidates and isinstance(Table.of(arrays[at]), Table)]
    for at in sorted(set(inputs).difference(possible, computed)):
        arrays[at] = sparse.dense(arrays[at], doer)
    taps = _taps(function, arrays, possible)
    by_entry = {at: _pattern(arrays[at]) for at in inputs if at in computed and at not in taps}

    def varying(*varied: Any) -> tuple[list[Any], Any]:
        changes = dict(zip(inputs, varied))
        watched = {at: _Watched(arrays[at], changes[at]) for at in taps}
        changes |= {at: seen.table for at, seen in watched.items()}
        changes |= {at: arrays[at].holding(*changes[at]) for at in by_entry}
        results = function(*(changes.get(at, array) for at, array in enumerate(arrays)))
        keys = {at: jnp.concatenate(seen.keys) for at, seen in watched.items()}
        return [sparse.entries_of(results[at]) for at in outputs], (results, keys)

    parts = taps | {at: [arrays[at].entries] for at in by_entry}
    start = (parts[at] if at in parts else sparse.dense(arrays[at], doer) for at in inputs)
    _, pull, (results, keys) = jax.vjp(varying, *start, has_aux=True)
    heads = [_pattern(results[at]) for at in outputs]
    tails = [
        Sparse("row_sparse", arrays[at].shape, keys[at], None, False) if at in keys else by_entry.get(at)
        for at in inputs
    ]
    return results, jax.tree_util.Partial(_pull, pull, heads, tails)


def _pattern(array: Any) -> Sparse | None:
    return Sparse(array.stype, array.shape, array.keys, None) if isinstance(array, Sparse) else None


def _pull(pull: Any, heads: Sequence[Any], tails: Sequence[Any], gradients: Sequence[Any]) -> list[Any]:
    """`heads` and `tails` have the keys of the sparse outputs and of the sparse gradients."""
    given = [
        tables.dense(gradient) if head is None else head.holding(sparse.sampled(gradient, head)).entries
        for head, gradient in zip(heads, gradients)
    ]
    return [found if tail is None else _at(tail, jnp.concatenate(found)) for tail, found in zip(tails, pull(given))]


def _at(pattern: Sparse, entries: Any) -> Sparse:
    """Tidying will drop what stands in the place of the padding."""
    return (
        pattern.holding(entries)
        if pattern.is_tidy
        else Sparse(pattern.stype, pattern.shape, pattern.keys, entries, False)
    )
