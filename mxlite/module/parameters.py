"""Checking the parameters that a user supplies, before any is written."""

import zlib
from collections.abc import Mapping, Sequence
from typing import Any

from ..base import MXNetError, suggest
from ..initializer import InitDesc
from ..ndarray import NDArray
from . import blanks
from .slicing import as_array


def as_params(given: Any, argument: str) -> Mapping[str, Any]:
    """Return a dict of parameters as it is, and None as an empty one."""
    if not isinstance(given, Mapping | None) and not (isinstance(given, list | tuple) and not given):
        raise MXNetError(f"{argument} must be a dict from name to NDArray, not {type(given).__name__}.")
    return given or {}


def check_params(given: Mapping[str, Any], targets: Mapping[str, NDArray]) -> dict[str, NDArray]:
    """Return the given arrays that have a target, after checking that each has its shape."""
    arrays = {name: as_array(given[name]) for name in targets if name in given}
    for name, array in arrays.items():
        if array.shape != targets[name].shape:
            raise MXNetError(f"{name} is given with shape {array.shape}, but the module needs {targets[name].shape}.")
    return arrays


def by_kind(arg_params: Any, aux_params: Any) -> tuple[Any, Any]:
    """Return both dicts, with the names that `nd.load` gives for a checkpoint, such as "aux:mean", in their places."""
    given = {"arg": arg_params, "aux": aux_params}
    found = {kind: dict(as_params(params, f"{kind}_params")) for kind, params in given.items()}
    for params in found.values():
        for key in [key for key in params if str(key).startswith(("arg:", "aux:"))]:
            kind, name = key.split(":", 1)
            # A plain name beside it is the program's own choice.
            found[kind].setdefault(name, params.pop(key))
    arguments, states = (found[kind] if found[kind] or given[kind] is not None else None for kind in given)
    return arguments, states


def fingerprint(arg_params: Any, aux_params: Any) -> int | None:
    """Return a checksum of the given parameters, whatever their names and order, or None if there are none."""
    arrays = [as_array(array) for params in by_kind(arg_params, aux_params) for array in (params or {}).values()]
    return sum(zlib.crc32(array.asnumpy().tobytes()) for array in arrays) if arrays else None


def starting_values(
    current: Mapping[str, NDArray],
    given: Mapping[str, Any] | None,
    kind: str,
    initializer: Any,
    allow_missing: bool,
    attrs: Mapping[str, dict[str, str]],
) -> dict[str, NDArray]:
    """Return a new array for each current one: the given one, or else what the initializer makes of a copy."""
    values = check_params(as_params(given, kind), current)
    # MXNet initializes in order of name, which decides what a seed gives.
    missing = sorted(current.keys() - values.keys())
    if missing and not allow_missing and (given is not None or initializer is None):
        raise MXNetError(
            f"{kind} lacks {', '.join(missing[:5])}{f' and {len(missing) - 5} more' * (len(missing) > 5)}."
            + _hint(missing[0], set(given or ()) - current.keys())
        )
    for name in missing if initializer is not None else ():
        values[name] = current[name].copy()
        initializer(InitDesc(name, attrs.get(name)), values[name])
        # A program's own initializer may choose to leave the zeros.
        blanks.accept([values[name]])
    return values


def _hint(missing: str, unused: set[str]) -> str:
    near = suggest(missing, unused).replace("Did you mean", f"Is {missing} the unused")
    return f"{near} Pass allow_missing=True to go on without."


def check_lender(module: Any, names: Sequence[str]) -> None:
    """Refuse a `shared_module` that cannot lend all the named parameters."""
    if not hasattr(module, "_exec_group"):
        raise MXNetError(f"shared_module must be a Module, not {type(module).__name__}.")
    module._require("Being a shared_module", params=True)
    lent = {*module._param_names, *module._aux_names}
    if own := [name for name in names if name not in lent]:
        raise MXNetError(
            f"The shared module, or default bucket, has no parameters {own[:10]}. It must have them all: "
            "give the layers the same names in every symbol."
        )
