"""Making a module's optimizer from what the user passes."""

from collections.abc import Mapping
from typing import Any

from .. import optimizer as optimizers
from ..base import MXNetError
from .losses import Loss
from .notices import Once

DEFAULT_OPTIMIZER_PARAMS = (("learning_rate", 0.01),)


def make_optimizer(module: Any, optimizer: Any, optimizer_params: Any, rows: int) -> tuple[Any, bool]:
    """Return the optimizer for batches of `rows`, and whether it divides by that number without being asked."""
    names, settings = dict(enumerate(module._param_names)), dict(optimizer_params or ())
    if isinstance(optimizer, str):
        defaults = {"rescale_grad": 1 / rows, "sym": module.symbol, "param_idx2name": names}
        return optimizers.create(optimizer, **defaults | settings), "rescale_grad" not in settings
    if not isinstance(optimizer, optimizers.Optimizer):
        raise MXNetError(f"optimizer must be a name such as 'adam', or an Optimizer object, not {optimizer!r}.")
    attrs = module.symbol.attr_dict()
    own = {name: attrs[name] for name in names.values() if name in attrs}
    _check_object(optimizer, rows, own, module._losses(), module._once)
    if settings and optimizer_params is not DEFAULT_OPTIMIZER_PARAMS:
        module._once("optimizer_params", "optimizer_params applies only to an optimizer given by name, not an object.")
    optimizer.idx2name = optimizer.idx2name or names
    return optimizer, False


def _check_object(optimizer: Any, rows: int, attrs: Mapping[str, Any], losses: list[Loss], once: Once) -> None:
    """Warn of what an optimizer made by name would have been given, and this object lacks."""
    if optimizer.rescale_grad == 1 and rows > 1 and not (losses and all(loss.averaged for loss in losses)):
        once(
            "rescale_grad",
            f"This optimizer object has rescale_grad=1, so it gets the sum of {rows} rows' gradients and not their "
            f"mean. Give it rescale_grad=1/{rows}, or pass the optimizer by name.",
        )
    for key in ("lr_mult", "wd_mult"):
        known = {*getattr(optimizer, key), *getattr(optimizer, "param_dict", ())}
        for name, own in attrs.items():
            if float(own.get(f"__{key}__", 1)) != 1 and name not in known:
                once(
                    key,
                    f"{name} has {key}={own[f'__{key}__']}, which this optimizer object does not know and will "
                    "ignore. Create it with sym=, or pass the optimizer by name.",
                )
