"""Checkpoints: a graph in `PREFIX-symbol.json`, and its parameters in `PREFIX-EPOCH.params`."""

import logging
from collections.abc import Mapping

from .. import ndarray as nd
from ..base import MXNetError, PathLike, is_whole
from ..formats.files import check_path
from ..ndarray import NDArray
from .creation import load
from .symbol import Symbol

Params = dict[str, NDArray]


def checkpoint_path(prefix: PathLike, epoch: int, extension: str = "params") -> str:
    """Return the name of one epoch's file, such as `net-0003.params`."""
    if not is_whole(epoch):
        raise TypeError(f"A checkpoint's epoch must be an integer, not {epoch!r}.")
    return f"{check_path(prefix)}-{int(epoch):04d}.{extension}"


def write_params(path: PathLike, arg_params: Mapping[str, NDArray], aux_params: Mapping[str, NDArray]) -> None:
    """Save arguments and auxiliary states in one file, with `arg:` or `aux:` before each name."""
    kinds = {"arg": arg_params, "aux": aux_params}
    nd.save(path, {f"{kind}:{name}": array for kind, params in kinds.items() for name, array in params.items()})


def read_params(path: PathLike) -> tuple[Params, Params]:
    """Return the arguments and the auxiliary states in a file that `write_params` or MXNet saved."""
    saved, name = nd.load(path), check_path(path)
    if not saved:
        logging.warning("%s holds no parameters.", name)
        return {}, {}
    if not isinstance(saved, dict):
        raise ValueError(f"{name} is not a checkpoint: its arrays have no names. Read it with nd.load.")
    kinds: dict[str, Params] = {"arg": {}, "aux": {}}
    for key, array in saved.items():
        kind, colon, rest = key.partition(":")
        if not colon or kind not in kinds:
            raise ValueError(
                f"{name} is not a Module's checkpoint: the name {key!r} starts with neither 'arg:' nor 'aux:'. "
                "Read it with nd.load, or with load_parameters if a Gluon block saved it."
            )
        kinds[kind][rest] = array
    return kinds["arg"], kinds["aux"]


def save_checkpoint(
    prefix: PathLike,
    epoch: int,
    symbol: Symbol | None,
    arg_params: Mapping[str, NDArray],
    aux_params: Mapping[str, NDArray],
    remove_amp_cast: bool = True,
) -> None:
    """Write `prefix-EPOCH.params` and, unless `symbol` is None, `prefix-symbol.json`."""
    if symbol is not None and not isinstance(symbol, Symbol):
        raise MXNetError(f"save_checkpoint takes a Symbol or None after the epoch, not {type(symbol).__name__}.")
    path = checkpoint_path(prefix, epoch)
    # The large file goes first: if it does not fit, the old graph still matches the old parameters.
    write_params(path, arg_params, aux_params or {})
    if symbol is not None:
        symbol.save(f"{check_path(prefix)}-symbol.json", remove_amp_cast=remove_amp_cast)
    logging.info('Saved checkpoint to "%s"', path)


def load_params(prefix: PathLike, epoch: int) -> tuple[Params, Params]:
    """Return the arguments and the auxiliary states in `prefix-EPOCH.params`."""
    return read_params(checkpoint_path(prefix, epoch))


def load_checkpoint(prefix: PathLike, epoch: int) -> tuple[Symbol, Params, Params]:
    """Return the symbol, the arguments and the auxiliary states that `save_checkpoint` wrote."""
    return load(f"{check_path(prefix)}-symbol.json"), *load_params(prefix, epoch)
