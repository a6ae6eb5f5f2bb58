"""Running an optimizer's pure rule on many parameters, as one kernel."""

import itertools
import operator
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from .. import engine
from .. import ndarray as nd
from ..base import MXNetError, as_list
from ..engine.host.signals import Uninterrupted
from ..ndarray import NDArray
from ..ndarray.dispatch import overwrite
from ..ndarray.sparse_storage import check_keys
from .kernels import flatten, update_kernel

if TYPE_CHECKING:
    from .base import Optimizer

# What names a parameter: its position, or in a key-value store its key.
Index = Any
Hypers = dict[str, Any]
# Pushes a kernel on inputs and numbers, and writes its outputs into the targets.
Write = Callable[[engine.Kernel, Sequence[NDArray], Sequence[NDArray], Sequence[float]], None]

# The most parameters in one kernel. The time to compile a far larger program grows with the square of its size.
MAX_GROUP = 256

_EMPTY_SPEC = operator.attrgetter("_empty_spec")


def zeros_like(weight: NDArray, count: int) -> tuple[NDArray, ...]:
    """Return `count` dense arrays of zeros, to be a weight's states."""
    if not weight.shape:
        return tuple(nd.zeros_like(weight) for _ in range(count))
    return tuple(nd.zeros(weight.shape, weight.context, weight.dtype) for _ in range(count))


def apply(
    optimizer: "Optimizer",
    indices: Sequence[Index],
    weights: Sequence[NDArray],
    grads: Sequence[NDArray],
    states: Sequence[Any],
    multi_precision: bool,
    heavy: bool = False,
    write: Write = overwrite,
) -> None:
    """Push the update of these parameters. It and the counts take effect together, or not at all."""
    kind = type(optimizer)
    with Uninterrupted():
        attributes, counts = optimizer.__dict__.copy(), optimizer._index_update_count.copy()
        try:
            if any(map(_EMPTY_SPEC, grads)):
                grads = list(map(_checked, itertools.repeat(optimizer), indices, grads))
            mixed = multi_precision and optimizer.multi_precision
            groups = [slice(at, at + MAX_GROUP) for at in range(0, len(indices), MAX_GROUP)]
            arrays = [_arrays(optimizer, weights[own], grads[own], states[own], mixed) for own in groups]
            hyper, calls = optimizer._advance(indices), []
            for own, (targets, holdings) in zip(groups, arrays):
                kinds, numbers = flatten(hyper, own)
                kernel = update_kernel(kind.__name__, kind._rule, kinds, holdings, heavy)
                calls.append((kernel, [*targets, *grads[own]], targets, numbers))
            # Every group is checked before any is changed.
            for kernel, inputs, targets, numbers in calls[1:]:
                engine.specialize(kernel, [array.stored for array in inputs], targets[0].context, len(numbers))
            for at, call in enumerate(calls):
                if at:
                    engine.report(engine.Event.UPDATE)
                write(*call)
        except Exception as error:
            optimizer.__dict__.update(attributes)
            optimizer._index_update_count.clear()
            optimizer._index_update_count.update(counts)
            raise _explained(optimizer, error, indices, weights, grads) from None


def _checked(optimizer: "Optimizer", index: Index, grad: Any) -> NDArray:
    """Return a gradient as the kernel takes it. A row_sparse one is waited for, since it may tell of a wrong index."""
    if grad.stype != "row_sparse":
        return grad
    value = grad.compact
    check_keys(engine.resolve(value), f"Nothing was updated, since the gradient of {optimizer._name_of(index)}")
    return nd.wrap(value, grad.context)


def _arrays(
    optimizer: "Optimizer",
    weights: Sequence[NDArray],
    grads: Sequence[NDArray],
    states: Sequence[Any],
    multi_precision: bool,
) -> tuple[list[NDArray], tuple[tuple[bool, int, bool], ...]]:
    """Return the arrays that an update writes, and each parameter's `kernels.Holding`."""
    targets, holdings = [], []
    lazy, momentum = getattr(optimizer, "lazy_update", False), getattr(optimizer, "momentum", 0)
    for weight, grad, state in zip(weights, grads, states, strict=True):
        targets.append(weight)
        master = multi_precision and optimizer._has_master(weight)
        if master:
            targets.append(state[optimizer._master_at])
            state = state[1 - optimizer._master_at]
        own = [array for array in as_list(state) if array is not None]
        if momentum and not own:
            raise MXNetError(
                f"{type(optimizer).__name__}: momentum is {momentum}, but it was 0 when the states were made, so they "
                "hold no velocity. Start with a momentum above 0, however small, or clear the updater's states."
            )
        targets += own
        holdings.append((master, len(own), lazy and grad._empty_spec is not None))
    return targets, tuple(holdings)


def _explained(
    optimizer: "Optimizer", error: Exception, indices: Sequence[Index], weights: Sequence[Any], grads: Sequence[Any]
) -> Exception:
    """Return an error that names the parameter or setting at fault, where one can be found."""
    title = type(optimizer).__name__
    for index, weight, grad in zip(indices, weights, grads):
        name = optimizer._name_of(index)
        if not isinstance(weight, NDArray) or not isinstance(grad, NDArray):
            found = f"{type(weight).__name__} and {type(grad).__name__}"
            return TypeError(f"{title}: the weight and gradient of {name} must be NDArrays, not {found}.")
        if weight.shape != grad.shape:
            return MXNetError(f"{title}: {name} has shape {weight.shape}, but its gradient has {grad.shape}.")
    if isinstance(error, (TypeError, ValueError)):
        for name, value in vars(optimizer).items():
            if isinstance(value, str) and name != "warmup_strategy":
                return TypeError(f"{title}: {name} must be a number, not {value!r}.")
    if isinstance(error, (ZeroDivisionError, ValueError)):
        for name in [name for name in ("beta1", "beta2") if getattr(optimizer, name, 0) >= 1]:
            return ValueError(f"{title}: {name} must be below 1, not {getattr(optimizer, name)}.")
    return error
