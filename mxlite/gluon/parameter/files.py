"""Reading and writing files of named parameters."""

import os
from collections.abc import Mapping

from ... import ndarray
from ...base import MXNetError, PathLike, suggest
from ...ndarray import NDArray
from .single import Contexts, Parameter, ParameterError


def read(filename: PathLike) -> dict[str, NDArray]:
    """Return the named arrays of a file."""
    arrays = ndarray.load(filename)
    if arrays and not isinstance(arrays, dict):
        raise MXNetError(f"{os.fspath(filename)!r} holds arrays without names, so they match no parameters.")
    return dict(arrays)


def write(filename: PathLike, params: Mapping[str, Parameter]) -> None:
    """Save parameters under the given keys, atomically."""
    ndarray.save(filename, {key: param._reduce() for key, param in params.items()})


def plain_name(key: str) -> str:
    """Return a key without the "arg:" or "aux:" that checkpoints put in front."""
    return key[4:] if key.startswith(("arg:", "aux:")) else key


def _few(names: list[str]) -> str:
    return ", ".join(map(repr, names[:4])) + (f" and {len(names) - 4} more" if len(names) > 4 else "")


def restore(
    params: Mapping[str, Parameter],
    arrays: Mapping[str, NDArray],
    filename: PathLike | None,
    ctx: Contexts,
    allow_missing: bool,
    ignore_extra: bool,
    cast_dtype: bool,
    dtype_source: str,
) -> None:
    """Give each parameter the array of its key. Everything is checked first, so a failure changes nothing."""
    source = "the dictionary" if filename is None else repr(os.fspath(filename))
    pairs = [(params[key], array) for key, array in arrays.items() if key in params]
    # A shared parameter has several keys, and one of them is enough.
    found = {param for param, _ in pairs}
    missing = [key for key, param in params.items() if param not in found]
    extra = [key for key in arrays if key not in params]
    if missing and not allow_missing:
        instead = f" It has {_few(extra)} instead." if extra else ""
        raise ParameterError(
            f"There are no values for {_few(missing)} in {source}.{instead} "
            "Pass allow_missing=True to load the other parameters."
        )
    if extra and not ignore_extra:
        raise ParameterError(
            f"There are no parameters for {_few(extra)} in {source}.{suggest(extra[0], missing)} "
            "Pass ignore_extra=True to skip those arrays."
        )
    if missing and extra and not pairs:
        raise ParameterError(
            f"Nothing can be loaded from {source}: it has {_few(extra)}, but the parameters are {_few(missing)}. "
            "Check the prefix of the block."
        )
    for param, array in pairs:
        try:
            param._check_load(array, ctx, cast_dtype)
        except ParameterError as error:
            raise ParameterError(f"Cannot load {source}. {error}") from None
    for param, array in pairs:
        param._load_init(array, ctx, cast_dtype, dtype_source)
