"""The private functions of `mxnet.model` with which programs write a Module's update for themselves."""

from collections.abc import Mapping, Sequence
from typing import Any

from .. import engine
from ..ndarray import NDArray
from ..optimizer import Updater
from .replicas import Groups
from .sync import store_for


def _create_kvstore(kvstore: Any, num_device: int, arg_params: Mapping[str, NDArray]) -> tuple[Any, bool]:
    """Return the store for a name, a store or None, and whether the optimizer should run in it."""
    store = store_for(kvstore, num_device)
    return store, store is not None and store.is_capable(store.OPTIMIZER)


def _initialize_kvstore(
    kvstore: Any,
    param_arrays: Groups,
    arg_params: Mapping[str, NDArray],
    param_names: Sequence[str],
    update_on_kvstore: bool,
) -> None:
    """Put each parameter in the store. If the optimizer runs there, the devices take the stored values."""
    for name, copies in zip(param_names, param_arrays):
        if update_on_kvstore:
            kvstore.broadcast(name, arg_params[name], out=copies)
        else:
            kvstore.init(name, arg_params[name])


def _trained(grad_arrays: Groups) -> list[int]:
    return [index for index, grads in enumerate(grad_arrays) if grads[0] is not None]


def _update_params_on_kvstore(
    param_arrays: Groups, grad_arrays: Groups, kvstore: Any, param_names: Sequence[str]
) -> None:
    """Push the gradients to a store that has an optimizer, and pull the weights."""
    indices = _trained(grad_arrays)
    names, grads, weights = ([items[at] for at in indices] for items in (param_names, grad_arrays, param_arrays))
    kvstore.pushpull(names, grads, out=weights)
    engine.report(engine.Event.UPDATE)


def _update_params(
    param_arrays: Groups,
    grad_arrays: Groups,
    updater: Any,
    num_device: int,
    kvstore: Any = None,
    param_names: Sequence[str] | None = None,
) -> None:
    """Sum the gradients in place if there is a store. Then update each copy, as `position * num_device + device`."""
    indices = _trained(grad_arrays)
    if kvstore is not None:
        kvstore.pushpull(
            [param_names[at] if param_names else at for at in indices], [grad_arrays[at] for at in indices]
        )
    if isinstance(updater, Updater) and num_device > 1:
        updater.number_by_device(num_device)
    for device in range(num_device):
        rows = [(at * num_device + device, grad_arrays[at][device], param_arrays[at][device]) for at in indices]
        for arguments in [list(zip(*rows))] if rows and isinstance(updater, Updater) else rows:
            updater(*arguments)
    engine.report(engine.Event.UPDATE)
