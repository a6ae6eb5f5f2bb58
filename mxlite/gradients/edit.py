"""Changing gradients in place."""

import functools
import math
from collections.abc import Iterable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from .. import engine
from ..base import MXNetError, warn
from ..context import Context
from ..engine import Kernel, Value, sparse
from ..kvstore.collective import sum_devices
from ..ndarray import NDArray
from ..ndarray.cell import assign_all
from ..ndarray.dispatch import leave_trace
from ..ops import cpu
from ..ops.cpu.reductions import reduced
from .sources import collect, owners

# A norm outside 1 / _REACH to _REACH is measured again, with a gain that brings the rest of float32 near that range.
_REACH, _GAIN = 2.0**40, 2.0**84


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
    totals = sum_devices(gradients)
    leave_trace(totals)
    gain = 1.0
    squares, norm = _measured(totals, gain)
    if norm > _REACH or norm < 1 / _REACH:
        gain = _GAIN if norm < 1 else 1 / _GAIN
        squares, norm = _measured(totals, gain)
    if not math.isfinite(norm):
        warn(
            f"The norm of the gradients is {norm}, so they were not clipped. Skip this update; "
            "mx.gradients.report shows which are not finite."
        )
    else:
        # Scaling by 1 too keeps the step one program, whether or not it clips.
        for arrays in _by_context([array for copies in gradients for array in copies]):
            scale_down(arrays, squares, float(max_norm) * gain)
    return norm


def _by_context(arrays: list[NDArray]) -> Iterable[list[NDArray]]:
    groups: dict[Context, list[NDArray]] = {}
    for array in arrays:
        groups.setdefault(array.context, []).append(array)
    return groups.values()


def _measured(totals: list[NDArray], gain: float) -> tuple[list[Value], float]:
    """Return each device's sum of squares, and wait for the joint norm."""
    squares = [sum_of_squares(arrays, gain) for arrays in _by_context(totals)]
    return squares, math.sqrt(sum(float(engine.read(part)[0]) for part in squares)) / gain


def sum_of_squares(arrays: Sequence[NDArray], gain: float) -> Value:
    """Push the sum of `(gain * element) ** 2` over arrays of one context.

    Only float64 arrays are squared in float64, which is slow on a GPU. So the caller chooses a `gain` under which the
    squares that matter fit in float32.
    """
    return engine.push(_SQUARING, [array.stored for array in arrays], arrays[0].context, [gain])[0]


def scale_down(arrays: Sequence[NDArray], squares: Sequence[Value], limit: float, gain: float = 1) -> Value:
    """Multiply arrays of one context by `min(1, limit / sqrt(sum(squares)))`, and return that factor. Nothing waits.

    With no `squares` it takes the arrays' own under `gain`, which saves a small step the cost of a call.
    """
    inputs = [*[array.stored for array in arrays], *squares]
    *clipped, factor = engine.push(scaling(len(arrays)), inputs, arrays[0].context, [limit, gain])
    assign_all(arrays, clipped)
    return factor


def _sum_squares(numbers: jax.Array, *arrays: Any) -> list[jax.Array]:
    def square(part: jax.Array) -> jax.Array:
        dtype = jnp.promote_types(part.dtype, "float32")
        return jnp.square(part.astype(dtype) * numbers[0].astype(dtype))

    sums = [
        (reduced(lax.add, flat, 0, square) if cpu.serves(flat) else square(flat).sum(keepdims=True)).astype("float64")
        for flat in (sparse.entries_of(array).ravel() for array in arrays)
    ]
    return [sum(sums[1:], sums[0])]


_SQUARING = Kernel(_sum_squares, "norm of the gradients", takes_sparse=True)


def scaled(array: Any, factor: jax.Array) -> Any:
    """Multiply a kernel's dense or sparse array by a number, in at least 32 bits."""
    own = factor.astype(jnp.promote_types(array.dtype, "float32"))
    return sparse.mapped(lambda elements: (elements * own).astype(array.dtype), array)


@functools.lru_cache(maxsize=64)
def scaling(count: int) -> Kernel:
    """Return the kernel of `scale_down` for this many arrays."""

    def scale(numbers: jax.Array, *arrays: Any) -> list[Any]:
        squares = arrays[count:] or _sum_squares(numbers[1:], *arrays)
        factor = jnp.minimum(1, numbers[0] / jnp.sqrt(sum(squares)))
        return [*(scaled(array, factor[0]) for array in arrays[:count]), factor]

    return Kernel(
        scale, "clip_global_norm", donates=tuple((at, at) for at in range(count)), operations=count, takes_sparse=True
    )
