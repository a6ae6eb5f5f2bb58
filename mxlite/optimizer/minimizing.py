"""Minimizing any function of arrays, with no network."""

import math
from collections.abc import Callable, Iterable, Mapping
from itertools import repeat
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from .. import ndarray as nd
from .. import tape
from ..base import MXNetError, is_float
from ..engine import Kernel
from ..ndarray import NDArray
from ..ndarray.dispatch import apply
from .base import Optimizer, create
from .updater import Updater

# How many neighbouring floats from a minimum an optimizer may come to rest.
_ROUNDING_STEPS = 16


class Minimum(NamedTuple):
    """What `minimize` found: the point in the form of `x0`, the objective there, and how the search ended."""

    x: Any
    loss: float
    steps: int
    converged: bool


def minimize(
    objective: Callable[[Any], NDArray],
    x0: Any,
    optimizer: str | Optimizer = "adam",
    optimizer_params: Mapping[str, Any] | None = None,
    tol: float = 1e-6,
    max_steps: int = 10000,
) -> Minimum:
    """Follow the gradient of `objective(x)` from `x0` until a step moves no element by more than `tol`, off any slope.

    `x0` is an array, or a list or dict of arrays, and is left as it is. The objective gets NDArrays in the same form
    and returns an NDArray, whose elements are summed. A loss or a step that is not finite raises MXNetError.
    """
    if not tol >= 0 or max_steps < 0:
        raise ValueError(f"tol and max_steps must be 0 or more, not {tol} and {max_steps}.")
    updater = Updater(create(optimizer, **dict(optimizer_params or {})))  # type: ignore[arg-type]
    x, leaves = _variables(x0)
    indices, grads = list(range(len(leaves))), [leaf.grad for leaf in leaves]
    steps, next_look, converged = 0, 0, False
    while steps < max_steps and not converged:
        loss = _differentiate(objective, x, leaves)
        with tape.Scope(False, False):
            before = [leaf.copy() for leaf in leaves]
            updater(indices, grads, leaves)
            value, moved = apply(_PROGRESS, [loss, *before, *leaves])[0].asnumpy()
        _check(value, "the loss", steps)
        _check(moved, "the step, though not the loss,", steps)
        steps += 1
        # A step is also short where the rate is tiny, or where rounding has swallowed it.
        if moved <= tol and steps >= min(next_look, max_steps):
            converged, next_look = _is_level(objective, x, leaves, updater.optimizer, tol), steps + 1 + steps // 8
    for leaf in leaves:
        leaf.drop_grad()
    with tape.Scope(False, True):
        value = float(_evaluate(objective, x).asnumpy().sum(dtype=np.float64))
    _check(value, "the loss", steps)
    return Minimum(x, value, steps, converged)


def _differentiate(objective: Callable[[Any], NDArray], x: Any, leaves: list[NDArray]) -> NDArray:
    """Return the loss at `x`, and leave its gradient with the arrays."""
    with tape.Scope(True, True):
        loss = _evaluate(objective, x)
    if loss._origin is None and loss._node is None:
        raise MXNetError("The objective does not depend on its argument: compute it with NDArray operations on x.")
    loss.backward()
    with tape.Scope(False, False):
        for leaf in leaves:
            if not leaf._fresh_grad:
                leaf.grad[...] = 0  # the objective did not use it this time
            leaf._fresh_grad = False
    return loss


def _is_level(
    objective: Callable[[Any], NDArray], x: Any, leaves: list[NDArray], optimizer: Optimizer, tol: float
) -> bool:
    """Whether no element of the gradient is larger than its change over a short distance, so that a zero is near."""
    points = [leaf.asnumpy() for leaf in leaves]
    reaches = [np.maximum(max(tol, math.sqrt(tol)), _ROUNDING_STEPS * np.spacing(abs(point))) for point in points]
    decays = optimizer._get_wds(range(len(leaves)))

    def slopes(directions: Iterable[Any]) -> list[np.ndarray]:
        moved = [point + direction * reach for point, direction, reach in zip(points, directions, reaches)]
        with tape.Scope(False, False):
            for leaf, values in zip(leaves, moved):
                leaf[...] = values
        _differentiate(objective, x, leaves)
        scale = optimizer.rescale_grad
        return [scale * leaf.grad.asnumpy() + wd * values for leaf, wd, values in zip(leaves, decays, moved)]

    with np.errstate(all="ignore"):
        here = slopes(repeat(0))
        # Along any one direction, the changes of an element may cancel.
        nearby = [slopes(-np.sign(slope) for slope in here), slopes(repeat(1))]
        slopes(repeat(0))
        return all((np.fmax(abs(a - own), abs(b - own)) >= abs(own)).all() for own, a, b in zip(here, *nearby))


def _variables(x0: Any) -> tuple[Any, list[NDArray]]:
    """Return a copy of `x0` whose arrays have gradients attached, and a list of those arrays."""
    leaves: list[NDArray] = []

    def has_arrays(item: Any) -> bool:
        nested = isinstance(item, (list, tuple)) and any(map(has_arrays, item))
        return nested or isinstance(item, (NDArray, np.ndarray, Mapping))

    def copied(item: Any) -> Any:
        if isinstance(item, Mapping):
            return {key: copied(part) for key, part in item.items()}
        if isinstance(item, (list, tuple)) and has_arrays(item):
            return list(map(copied, item)) if isinstance(item, list) else tuple(map(copied, item))
        with tape.Scope(False, False):
            leaf = item.copy() if isinstance(item, NDArray) else nd.array(item)
            leaf = leaf if is_float(np.dtype(leaf.dtype)) else leaf.astype("float32")
        leaf.attach_grad()
        leaves.append(leaf)
        return leaf

    x = copied(x0)
    if not sum(leaf.size for leaf in leaves):
        raise ValueError(f"x0 must hold at least one number, but it is {x0!r}.")
    return x, leaves


def _evaluate(objective: Callable[[Any], NDArray], x: Any) -> NDArray:
    loss = objective(x)
    if not isinstance(loss, NDArray):
        raise TypeError(
            f"The objective must return an NDArray computed from its argument, not {type(loss).__name__}: "
            "no gradient flows through asnumpy() or asscalar()."
        )
    return loss


def _progress(numbers: Any, loss: Any, *arrays: Any) -> list[Any]:
    updated = arrays[len(arrays) // 2 :]
    moves = [abs(after - before).max(initial=0).astype("float64") for before, after in zip(arrays, updated)]
    # A maximum on the CPU may pass over NaN, and a sum never does.
    taint = sum((0 * array).sum().astype("float64") for array in updated)
    return [jnp.stack([loss.astype("float64").sum(), jnp.stack(moves).max() + taint])]


_PROGRESS = Kernel(_progress, "minimize")


def _check(value: float, what: str, steps: int) -> None:
    if not math.isfinite(value):
        raise MXNetError(
            f"minimize stopped after {steps} steps, because {what} is {value}, which is not finite. "
            "Lower the learning_rate, or keep the objective and its gradient defined wherever x may go."
        )
