"""The norms of the gradients that a module's optimizers see, and bounding them within the step."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from .. import engine
from ..engine import Value
from ..gradients.edit import scale_down, scaling, sum_of_squares
from ..gradients.sources import Gradients
from ..kvstore.replicas import push_alike
from ..kvstore.sync import Synchronizer
from ..ndarray import NDArray
from ..ndarray.cell import assign_all
from ..ndarray.sparse_array import elements_of

# The step cannot wait to measure twice, so it takes the gain that brings the bound to this. Elements then count from
# 2e-7 times the bound, and norms up to 4e31 times it, beyond which the gradients are clipped to zero.
_LIMIT = 2.0**-41
# Under this, all of float32 can be squared. It serves bounds up to infinity.
_LEAST_GAIN = 2.0**-84


class Seen(NamedTuple):
    """One optimizer's gradients. `summed` adds them up over devices and workers, and it multiplies by `rescale`.

    `sync` is what will sum them for the update.
    """

    gradients: Gradients
    summed: Callable[[Gradients], list[NDArray]]
    rescale: float
    sync: Synchronizer | None

    def frozen(self) -> "Seen":
        """Return them as they are now, which copies nothing yet."""
        return self._replace(gradients={name: [g.copy() for g in copies] for name, copies in self.gradients.items()})


def clip(optimizers: Sequence[Seen], bound: float) -> Value:
    """Scale the stored gradients so that the joint norm is at most `bound`, and return the factor. Nothing waits."""
    gain = max(_LIMIT / bound, _LEAST_GAIN)
    limit, sums = bound * gain, [seen.summed(seen.gradients) for seen in optimizers]
    is_one_list = len(sums) == 1 and sums[0][0] is next(iter(optimizers[0].gradients.values()))[0]
    squares = [] if is_one_list else [sum_of_squares(own, gain * seen.rescale) for seen, own in zip(optimizers, sums)]
    for seen, totals in zip(optimizers, sums):
        grads = list(seen.gradients.values())
        for arrays in zip(*grads):
            factor = scale_down(arrays, squares, limit, gain * seen.rescale)
        # Scaling the sums too saves the update a second exchange.
        if seen.sync is not None and totals[0] is not grads[0][0]:
            inputs, contexts = [*(total.stored for total in totals), *squares], [array.context for array in grads[0]]
            assign_all(totals, push_alike(scaling(len(totals)), inputs, contexts, [limit])[:-1])
            seen.sync.foresee(grads, totals)
    return factor


def layer_norms(optimizers: Sequence[Seen], factor: Value | None) -> dict[str, float]:
    """Wait for gradients, and return each one's norm as it was before `clip` scaled it by `factor`."""
    applied = 1.0 if factor is None else float(engine.read(factor)[0])
    undone = 1 / applied if applied else math.nan
    # np.linalg.norm would wake the matrix library's threads, which then spin through the next steps.
    return {
        name: math.sqrt(np.square(elements_of(total), dtype="float64").sum()) * abs(seen.rescale) * undone
        for seen in optimizers
        for name, total in zip(seen.gradients, seen.summed(seen.gradients))
    }
