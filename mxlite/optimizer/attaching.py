"""Telling an optimizer, and those that it wraps, about the model that it serves."""

from collections.abc import Mapping, Sequence
from typing import Any

from .base import Index, Optimizer
from .spelling import check_names


def parts(optimizer: Optimizer) -> list[Optimizer]:
    """Return an optimizer and, outermost first, those that it holds in its attributes."""
    found = [optimizer]
    for outer in found:
        for item in vars(outer).values():
            inner = item.values() if isinstance(item, dict) else item if isinstance(item, (list, tuple)) else [item]
            found += [each for each in inner if isinstance(each, Optimizer) and not any(each is old for old in found)]
    return found


def holder(optimizer: Optimizer, attribute: str) -> Optimizer:
    """Return the optimizer that has an attribute. A wrapper may only pass reads on, and writes would stay with it."""
    if attribute in vars(optimizer):
        return optimizer
    return next((part for part in parts(optimizer) if attribute in vars(part)), optimizer)


def tie(optimizer: Optimizer, ties: Mapping[str, Any]) -> None:
    """Set the attributes that describe a model. An Updater sets them again if the optimizer has served another."""
    for part in parts(optimizer):
        vars(part).update(ties, _ties=ties)


def check_factors(optimizer: Optimizer, names: Sequence[str]) -> None:
    """Refuse factors under misspelt names, for a model whose parameters are `names`. Call it before `tie`."""
    for own in map(vars, parts(optimizer)):
        # These are the program's own names, or those of the model that it served before.
        others = set(own.get("idx2name", {}).values()).difference(names)
        for setting in ("lr_mult", "wd_mult"):
            if isinstance(factors := own.get(setting), Mapping):
                check_names(setting, factors.keys() - others, names)


def attach(optimizer: Optimizer, names: Sequence[str], attributes: Mapping[str, Mapping[str, str]]) -> None:
    """Have an optimizer serve a symbol's parameters, which are numbered by their position in `names`.

    `attributes` is the symbol's `attr_dict()`, whose multipliers apply unless the optimizer has its own for that name.
    Call this before making Updaters.
    """
    check_factors(optimizer, names)
    numbered = dict(enumerate(names))
    declared = {
        key: {name: float(attributes[name][f"__{key}__"]) for name in names if f"__{key}__" in attributes.get(name, ())}
        for key in ("lr_mult", "wd_mult")
    }
    for part in parts(optimizer):
        if "idx2name" in vars(part) and part._ties is None:
            _adopt_names(part, numbered, declared["wd_mult"])
    tie(optimizer, {"idx2name": numbered, "_variables": declared})


def _adopt_names(optimizer: Optimizer, numbered: Mapping[Index, str], decays: Mapping[str, float]) -> None:
    """Keep the meaning of the factors that were set under the program's own `param_idx2name`."""
    given = optimizer.idx2name
    for name in set(given.values()) & decays.keys():
        # That a bias does not decay is only a default.
        if not name.endswith(optimizer._decayed_endings) and optimizer.wd_mult.get(name) == 0:
            optimizer.wd_mult[name] = decays[name]
    if given == numbered:
        return
    # Programs number the names for each device, or give names of their own to the positions.
    meant = given
    if set(numbered.values()).isdisjoint(given.values()):
        meant = {name: numbered[index] for index, name in given.items() if index in numbered}
    for factors in (optimizer.lr_mult, optimizer.wd_mult):
        factors.update({meant[key]: factors.pop(key) for key in list(factors) if key in meant})
