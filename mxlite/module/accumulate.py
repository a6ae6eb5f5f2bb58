"""Gathering the gradients of several batches, so that one update equals that of the batches joined."""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp

from ..base import MXNetError
from ..engine import Kernel, sparse
from ..gradients.edit import scaled
from ..gradients.sources import Gradients
from ..ndarray import NDArray, zeros
from ..ndarray.dispatch import overwrite
from ..ndarray.sparse_array import trim
from .losses import Loss


class Accumulator:
    """Keeps totals beside a module's gradients, so that it works however the module was bound.

    A loss summed over the batch gives the sum of the batches' gradients, and an averaged one their mean by rows.
    Where the optimizer divides by one batch's size, the result is also divided by `size`.
    """

    def __init__(self, size: int, losses: Sequence[Loss], divides: Sequence[bool]) -> None:
        """`divides` says, for each link of the module, whether its optimizer divides by one batch's size."""
        self.size, self._divides = size, divides
        self._batches = self._rows = 0
        self._totals: dict[tuple[int, int], list[NDArray]] = {}
        self._names: list[list[str]] = []
        kinds = {loss.averaged for loss in losses}
        if len(kinds) > 1:
            raise MXNetError(
                "Some of the losses are averaged over the batch and some are summed, so accumulate cannot equal one "
                "larger batch. Give every loss layer the same normalization, and weigh them with grad_scale."
            )
        self._averaged = kinds == {True}

    def add(self, gradients: Sequence[Gradients], rows: int, last: bool) -> bool:
        """Take in each link's gradients for a batch. If it ends a group, put the group's in their place, and say so."""
        names = [sorted(named) for named in gradients]
        if self._names and names != self._names:
            raise MXNetError("fit(accumulate=) needs every bucket to have the same parameters.")
        self._names = names
        weight = rows if self._averaged else 1
        keep = float(self._batches > 0)
        self._batches, self._rows = self._batches + 1, self._rows + weight
        complete = last or self._batches == self.size
        for position, (divides, named) in enumerate(zip(self._divides, gradients)):
            scale = 1.0
            if complete:
                scale /= (self.size if divides else 1) * (self._rows if self._averaged else 1)
            for device, grads in enumerate(zip(*(named[name] for name in names[position]))):
                totals = self._find_totals((position, device), grads)
                trim(totals)
                overwrite(_mixing(len(grads)), [*totals, *grads], totals, (keep * scale, weight * scale))
                for total, grad in zip(totals, grads) if complete else ():
                    total.copyto(grad)
        if complete:
            self._batches = self._rows = 0
        return complete

    def _find_totals(self, key: tuple[int, int], grads: Sequence[NDArray]) -> list[NDArray]:
        if key not in self._totals:
            self._totals[key] = [zeros(grad.shape, grad.context, grad.dtype, grad.stype) for grad in grads]
        return self._totals[key]


@functools.lru_cache(maxsize=64)
def _mixing(count: int) -> Kernel:
    """Return the kernel for `keep * total + weight * grad`, which forgets even a NaN when `keep` is 0."""

    def mix(numbers: jax.Array, *arrays: jax.Array) -> list[jax.Array]:
        results = []
        for total, grad in zip(arrays[:count], arrays[count:]):
            keep, weight = numbers.astype(jnp.promote_types(total.dtype, "float32"))
            if isinstance(total, sparse.Sparse) or isinstance(grad, sparse.Sparse):
                results.append(sparse.total([_kept(total, keep), scaled(grad, weight)]))
            else:
                results.append((jnp.where(keep == 0, 0, keep * total) + weight * grad).astype(total.dtype))
        return results

    return Kernel(
        mix, "accumulate", donates=tuple((at, at) for at in range(count)), operations=count, takes_sparse=True
    )


def _kept(total: Any, keep: jax.Array) -> Any:
    """Return `keep * total`. When that is 0, the rows of the last group must not count as touched."""
    if not isinstance(total, sparse.Sparse):
        return jnp.where(keep == 0, 0, scaled(total, keep))
    keys = jnp.where(keep == 0, total.extent, total.keys)
    return scaled(sparse.Sparse(total.stype, total.shape, keys, total.entries), keep)
