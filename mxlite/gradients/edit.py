"""Changing gradients in place."""

import functools
import math
from typing import Any

import jax
import jax.numpy as jnp

from ..base import MXNetError, warn
from ..context import Context
from ..engine import Kernel, sparse
from ..kvstore.collective import sum_devices
from ..ndarray import NDArray, zeros
from ..ndarray.dispatch import overwrite
from .sources import collect, owners


def zero_grad(source: Any) -> None:
    """Set every gradient of `source` to zero, in place and on every device.

    `source` is a Module, an Executor, a Block, a Trainer, a Parameter, an array, or nested lists and dicts of them.
    An array stands for its attached gradient if it has one, and is otherwise taken to be a gradient itself.
    """
    for _, owner in owners(source):
        if isinstance(owner, NDArray):
            owner[:] = 0
        elif hasattr(owner, "zero_grad"):
            owner.zero_grad()
        else:
            zero_grad(collect(owner, others=True))


def clip_global_norm(source: Any, max_norm: float) -> float:
    """Scale the gradients of `source` so that their joint L2 norm is at most `max_norm`. Return the norm before.

    A parameter's gradient counts as its sum over devices. If the norm is not finite, this warns and changes nothing.
    `source` is as for `zero_grad`.
    """
    if not max_norm > 0:
        raise MXNetError(f"max_norm must be a positive number, not {max_norm!r}.")
    gradients = list(collect(source).values())
    if not gradients:
        raise MXNetError("clip_global_norm found no gradients. Bind for training, or call attach_grad() first.")
    squares = []
    for ctx, arrays in by_context(sum_devices(gradients)).items():
        squares.append(zeros((1,), ctx, "float64"))
        overwrite(_sum_of_squares(len(arrays)), arrays, squares[-1:])
    norm = math.sqrt(sum(float(total.asscalar()) for total in squares))
    if not math.isfinite(norm):
        warn(
            f"The norm of the gradients is {norm}, so they were not clipped. Skip this update; "
            "mx.gradients.report shows which are not finite."
        )
    else:
        # Scaling by 1 too keeps the step one program, whether or not it clips.
        factor = max_norm / norm if norm > max_norm else 1.0
        for arrays in by_context([array for copies in gradients for array in copies]).values():
            overwrite(_scaling(len(arrays)), arrays, arrays, (factor,))
    return norm


def by_context(arrays: list[NDArray]) -> dict[Context, list[NDArray]]:
    """Group arrays by the device that they are on."""
    groups: dict[Context, list[NDArray]] = {}
    for array in arrays:
        groups.setdefault(array.context, []).append(array)
    return groups


@functools.lru_cache(maxsize=64)
def _sum_of_squares(count: int) -> Kernel:
    def total(numbers: jax.Array, *arrays: jax.Array) -> list[jax.Array]:
        # In float32 the squares of exploding gradients, which are the ones to clip, would overflow.
        return [
            jnp.stack([jnp.square(array.astype("float64")).sum() for array in map(sparse.entries_of, arrays)]).sum(
                keepdims=True
            )
        ]

    return Kernel(total, "clip_global_norm", operations=2 * count, takes_sparse=True)


def scaled(array: Any, factor: jax.Array) -> Any:
    """Multiply a kernel's dense or sparse array by a number, in at least 32 bits."""
    own = factor.astype(jnp.promote_types(array.dtype, "float32"))
    return sparse.mapped(lambda elements: (elements * own).astype(array.dtype), array)


@functools.lru_cache(maxsize=64)
def _scaling(count: int) -> Kernel:
    def scale(numbers: jax.Array, *arrays: jax.Array) -> list[jax.Array]:
        return [scaled(array, numbers[0]) for array in arrays]

    return Kernel(
        scale, "clip_global_norm", donates=tuple((at, at) for at in range(count)), operations=count, takes_sparse=True
    )
