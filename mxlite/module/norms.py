"""The norms of the gradients that a module's optimizers see, and bounding them within the step."""

import dataclasses
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from .. import engine
from ..engine import Kernel, Value, sparse
from ..gradients.edit import scaled
from ..gradients.sources import Gradients
from ..kvstore.replicas import push_alike
from ..kvstore.sync import Synchronizer
from ..ndarray import NDArray
from ..ndarray.cell import assign_all
from ..ndarray.sparse_array import elements_of
from ..ops import cpu
from ..ops.cpu.reductions import reduced

# Exploding gradients are the ones to clip. Divided by this, their squares fit in float32 up to 1e28 times the bound,
# beyond which they are clipped to zero.
_HEADROOM = 2.0**32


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
    lengths, sums = [], [seen.summed(seen.gradients) for seen in optimizers]
    if len(sums) == 1 and sums[0][0] is next(iter(optimizers[0].gradients.values()))[0]:
        # There was nothing to sum, so one call does it all.
        (totals,), numbers = sums, [optimizers[0].rescale / bound]
        *clipped, factor = engine.push(_clipping(len(totals)), [g.stored for g in totals], totals[0].context, numbers)
        assign_all(totals, clipped)
        return factor
    for seen, totals in zip(optimizers, sums):
        if totals:
            lengths += engine.push(
                _MEASURING, [total.stored for total in totals], totals[0].context, [seen.rescale / bound]
            )
    for seen, totals in zip(optimizers, sums):
        grads = list(seen.gradients.values())
        for arrays in zip(*grads):
            inputs = [*(array.stored for array in arrays), *lengths]
            *clipped, factor = engine.push(_scaling(len(arrays)), inputs, arrays[0].context)
            assign_all(arrays, clipped)
        # Scaling the sums too saves the update a second exchange.
        if seen.sync is not None and totals and totals[0] is not grads[0][0]:
            inputs, contexts = [*(total.stored for total in totals), *lengths], [array.context for array in grads[0]]
            assign_all(totals, push_alike(_scaling(len(totals)), inputs, contexts)[:-1])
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


def _measure(numbers: jax.Array, *arrays: jax.Array) -> list[jax.Array]:
    """Return the joint norm's square, in units of the bound."""

    def square(part: jax.Array) -> jax.Array:
        dtype = jnp.promote_types(part.dtype, "float32")
        return jnp.square(part.astype(dtype) * (numbers[0] / _HEADROOM).astype(dtype))

    squares = [
        (reduced(lax.add, flat, 0, square) if cpu.serves(flat) else square(flat).sum(keepdims=True)).astype("float64")
        for flat in (sparse.entries_of(array).ravel() for array in arrays)
    ]
    return [sum(squares[1:], squares[0]) * _HEADROOM**2]


_MEASURING = Kernel(_measure, "norm of the gradients", takes_sparse=True)


@functools.lru_cache(maxsize=64)
def _scaling(count: int) -> Kernel:
    def scale(numbers: jax.Array, *arrays: jax.Array) -> list[Any]:
        factor = jnp.minimum(1, 1 / jnp.sqrt(sum(arrays[count:])))
        return [*(scaled(array, factor[0]) for array in arrays[:count]), factor]

    return Kernel(
        scale, "clip_global_norm", donates=tuple((at, at) for at in range(count)), operations=count, takes_sparse=True
    )


@functools.lru_cache(maxsize=64)
def _clipping(count: int) -> Kernel:
    scaling = _scaling(count)

    def measure_and_scale(numbers: jax.Array, *arrays: jax.Array) -> Sequence[Any]:
        return scaling.function(numbers, *arrays, *_measure(numbers, *arrays))

    return dataclasses.replace(scaling, function=measure_and_scale)
