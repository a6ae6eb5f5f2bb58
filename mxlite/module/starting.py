"""Getting a module ready for `fit`, which may find it bound, loaded or trained already."""

import contextlib
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ..base import MXNetError
from ..optimizer import saving
from ..optimizer.updater import snapshot
from . import blanks
from .fit_arguments import FitArguments
from .optimizing import Recipe
from .parameters import by_kind

if TYPE_CHECKING:
    from .base_module import BaseModule


def start(module: "BaseModule", arguments: FitArguments, given: int | None) -> None:
    """Bind and initialize what is not yet, and apply the arguments that are given and differ from the last call's.

    `given` is the fingerprint of the parameters among them.
    """
    rebinds = arguments.force_rebind or (module.binded and not module.for_training)
    if rebinds or not module.binded:
        data = arguments.train_data
        labels = getattr(data, "provide_label", None)
        module.bind(data_shapes=data.provide_data, label_shapes=labels, for_training=True, force_rebind=rebinds)
    if arguments.monitor is not None:
        module.install_monitor(arguments.monitor)
    if arguments.force_init or not module.params_initialized:
        module.init_params(
            initializer=arguments.initializer,
            arg_params=arguments.arg_params,
            aux_params=arguments.aux_params,
            allow_missing=arguments.allow_missing,
            force_init=arguments.force_init,
        )
    elif given is not None and (given != module._given_params or module._has_diverged):
        set_given(module, arguments)
    module._given_params = module._given_params if given is None else given
    _draw_missing(module, arguments)
    if module._has_diverged and module._recipe:
        _follow(module, module._recipe)
    module._has_diverged = False
    _set_optimizer(module, arguments)


def set_given(module: "BaseModule", arguments: FitArguments) -> None:
    """Copy `arg_params` and `aux_params` into a module that has parameters. Those not given stay."""
    pairs = zip(by_kind(arguments.arg_params, arguments.aux_params), module.get_params())
    arg_params, aux_params = (present if given is None else given for given, present in pairs)
    module.set_params(arg_params, aux_params, allow_missing=arguments.allow_missing, allow_extra=True)


def _draw_missing(module: "BaseModule", arguments: FitArguments) -> None:
    """Initialize what a checkpoint, or `set_params`, was allowed to leave out."""
    for owner in module._owners():
        if missing := owner._exec_group.missing_weights():
            blanks.refuse_weights([] if arguments.allow_missing or owner._allows_missing else missing)
            args, auxs = ({name: own[name] for name in own.keys() - set(missing)} for own in owner.get_params())
            owner.init_params(arguments.initializer, args, auxs, allow_missing=True, force_init=True)


def _set_optimizer(module: "BaseModule", arguments: FitArguments) -> None:
    asked = arguments.kvstore, arguments.optimizer, arguments.optimizer_params
    if not module.optimizer_initialized:
        module.init_optimizer(kvstore=asked[0], optimizer=asked[1], optimizer_params=asked[2])
        module._recipe = module._recipe or Recipe(*asked)
    elif (recipe := (module._recipe or Recipe.default()).revised(*asked)) is not None:
        syncs = [owner._sync for owner in module._owners()]
        earlier = [saving.read(snapshot(sync.updaters), "the last call's state") if sync else None for sync in syncs]
        _follow(module, recipe)
        for owner, saved in zip(module._owners(), earlier):
            if saved and saved.optimizer and saved.optimizer.name == type(owner._optimizer).__name__:
                # New settings may need other states, as when momentum is turned on. They then start from zero.
                with contextlib.suppress(MXNetError):
                    owner._sync.restore(saved)


def _follow(module: "BaseModule", recipe: Recipe) -> None:
    settings = recipe.optimizer_params
    module.init_optimizer(
        kvstore=recipe.kvstore, optimizer=recipe.optimizer, optimizer_params=settings, force_init=True
    )
    module._recipe = recipe


def optimizer_of(module: "BaseModule") -> dict[str, Any]:
    """Return, as JSON values, what a module's optimizers are and were set up with."""
    classes = [type(optimizer).__name__ for optimizer in module._optimizers()]
    return (module._recipe or Recipe.default()).stored() | {"classes": classes}


def resume_optimizer(module: "BaseModule", saved: Mapping[str, Any]) -> bool:
    """Take the arguments that were left out from a saved run's `optimizer_of`. Return whether its states apply."""
    if optimizer_of(module) != saved and module._recipe and (recipe := module._recipe.resuming(saved)):
        _follow(module, recipe)
    return bool(optimizer_of(module)["classes"] == saved["classes"])
