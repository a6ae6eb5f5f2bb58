"""The functions of `mx.npx` that need the values of arrays: saving, loading and checks."""

from typing import Any

import numpy as np

from ..base import PathLike
from ..ndarray import utils
from ..numpy import array, ndarray


def save(file: PathLike, arr: Any) -> None:
    """Save an array, a list of arrays or a dict of them by name. If it fails, an earlier file is left whole."""
    utils.save(file, arr)


def load(file: PathLike) -> Any:
    """Load a file of arrays as `mx.np` arrays on the CPU: a dict if they have names, and otherwise a list."""
    loaded = utils.load(file)
    if isinstance(loaded, dict):
        return {name: item.as_np_ndarray().copy() for name, item in loaded.items()}
    return [item.as_np_ndarray().copy() for item in loaded]


def nonzero(x: ndarray) -> ndarray:
    """Return the positions of the non-zero elements: one row for each."""
    return array(np.argwhere(np.atleast_1d(x.asnumpy())), ctx=x.context)


def constraint_check(input: ndarray, msg: str = "Constraint violated.") -> ndarray:
    """Raise ValueError with `msg` unless every element is true, and otherwise return an array that holds True."""
    holds = input.all()
    if not holds:
        raise ValueError(msg)
    return holds
