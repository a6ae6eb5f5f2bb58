"""Making a module's optimizer from what the user passes."""

from collections.abc import Mapping, Sequence
from typing import Any

from .. import optimizer as optimizers
from ..base import MXNetError, Once
from ..optimizer.attaching import attach
from ..optimizer.records import Unsavable, describe
from ..symbol import Symbol
from .losses import find_losses


class Default(str):
    """An argument's default, which can be told from the same word given on purpose."""


DEFAULT_KVSTORE, DEFAULT_OPTIMIZER = Default("local"), Default("sgd")
DEFAULT_OPTIMIZER_PARAMS = (("learning_rate", 0.01),)


def _as_settings(optimizer_params: Any) -> dict[str, Any]:
    try:
        return dict(optimizer_params or ())
    except (TypeError, ValueError):
        raise TypeError(f"optimizer_params must be a dict of settings by name, not {optimizer_params!r}.") from None


def _described(setting: Any) -> Any:
    try:
        return describe(setting, with_arrays=False)
    except Unsavable:
        return (id(setting),)


class Recipe:
    """The arguments of one `init_optimizer`, as they were then."""

    def __init__(self, kvstore: Any, optimizer: Any, optimizer_params: Any) -> None:
        self.kvstore, self.optimizer = kvstore, optimizer.lower() if type(optimizer) is str else optimizer
        self._settings = _as_settings(optimizer_params)
        self.optimizer_params = optimizer_params if optimizer_params is DEFAULT_OPTIMIZER_PARAMS else self._settings
        # A schedule changes as it runs, and a program may make an equal one for each call.
        self._began = {name: _described(setting) for name, setting in self._settings.items()}

    @staticmethod
    def default() -> "Recipe":
        """Return that of a call without arguments."""
        return Recipe(DEFAULT_KVSTORE, DEFAULT_OPTIMIZER, DEFAULT_OPTIMIZER_PARAMS)

    def stored(self) -> dict[str, Any]:
        """Return the name and the settings as JSON values, or None for what is an object or holds one."""
        is_plain = all(isinstance(setting, (bool, int, float, str, type(None))) for setting in self._began.values())
        name = self.optimizer if isinstance(self.optimizer, str) else None
        return {"name": name, "settings": self._began if is_plain and name else None}

    def resuming(self, stored: Mapping[str, Any]) -> "Recipe | None":
        """Return the recipe with a saved run's arguments in place of those left out, or None if it is this one."""
        name = stored["name"] if isinstance(self.optimizer, Default) else self.optimizer
        keeps_settings = name == stored["name"] and self.optimizer_params is DEFAULT_OPTIMIZER_PARAMS
        if name is None or (keeps_settings and stored["settings"] is None):
            raise MXNetError("It had an optimizer object or a schedule, which this call must give again.")
        new = Recipe(self.kvstore, name, stored["settings"] if keeps_settings else self.optimizer_params)
        return None if new.stored() == self.stored() else new

    def revised(self, kvstore: Any, optimizer: Any, optimizer_params: Any) -> "Recipe | None":
        """Return the recipe with those arguments that are given, or None if they change nothing."""
        is_kept = isinstance(optimizer, Default)
        new = Recipe(
            self.kvstore if isinstance(kvstore, Default) else kvstore,
            self.optimizer if is_kept else optimizer,
            optimizer_params,
        )
        if new.optimizer != self.optimizer:
            return new
        if optimizer_params is DEFAULT_OPTIMIZER_PARAMS:
            return None if new.kvstore == self.kvstore else Recipe(new.kvstore, self.optimizer, self.optimizer_params)
        is_same = new._settings.keys() == self._settings.keys() and all(
            setting is self._settings[name] or new._began[name] == self._began[name]
            for name, setting in new._settings.items()
        )
        return None if is_same and new.kvstore == self.kvstore else new


def make_optimizer(
    optimizer: Any, optimizer_params: Any, symbol: Symbol, param_names: Sequence[str], rows: int, once: Once
) -> tuple[optimizers.Optimizer, bool]:
    """Return the optimizer for batches of `rows`, and whether it divides by that number without being asked."""
    settings, names = _as_settings(optimizer_params), dict(enumerate(param_names))
    divides = isinstance(optimizer, str) and "rescale_grad" not in settings
    if isinstance(optimizer, str):
        defaults = {"rescale_grad": 1 / rows, "sym": symbol, "param_idx2name": names}
        optimizer = optimizers.create(optimizer, **defaults | settings)
    elif not isinstance(optimizer, optimizers.Optimizer):
        raise MXNetError(f"optimizer must be a name such as 'adam', or an Optimizer object, not {optimizer!r}.")
    else:
        _check_object(optimizer, {} if optimizer_params == DEFAULT_OPTIMIZER_PARAMS else settings)
        if optimizer.rescale_grad == 1 and rows > 1 and {loss.averaged for loss in find_losses(symbol)} != {True}:
            once(
                "rescale_grad",
                f"This optimizer object has rescale_grad=1, so it gets the sum of {rows} rows' gradients and not their "
                f"mean. Give it rescale_grad=1/{rows}, or pass the optimizer by name.",
            )
    attach(optimizer, param_names, symbol.attr_dict())
    return optimizer, divides


def _check_object(optimizer: optimizers.Optimizer, settings: Mapping[str, Any]) -> None:
    """Refuse settings that say otherwise than the object that they come with."""
    for name, setting in settings.items():
        own = getattr(optimizer, "lr" if name == "learning_rate" else name, setting)
        if own is not setting and _described(own) != _described(setting):
            raise MXNetError(
                f"optimizer_params has {name}={setting!r}, but the {type(optimizer).__name__} object has {own!r}. "
                "Set it on the object and leave it out of optimizer_params, or pass the optimizer by name."
            )
