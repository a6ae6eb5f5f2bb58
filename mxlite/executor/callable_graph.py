"""`mx.nd.CachedOp`."""

from collections.abc import Iterable
from typing import Any

from .. import ndarray
from ..ndarray import NDArray
from . import cached_op


class CachedOp(cached_op.CachedOp):
    """A symbol as a function of NDArrays, which autograd can differentiate. `flags` are tuning hints."""

    def __init__(self, sym: Any, flags: Iterable[tuple[str, Any]] = ()) -> None:
        if not hasattr(sym, "graph"):
            raise TypeError(f"CachedOp takes a Symbol, not {type(sym).__name__}.")
        super().__init__(sym, flags)

    def __call__(self, *arrays: NDArray, out: Any = None, name: str | None = None) -> Any:
        """Take an array for each name of `list_inputs()`. Return the output, or a list if there are several."""
        for array in arrays:
            if not isinstance(array, NDArray):
                raise TypeError(f"The inputs of a CachedOp must be NDArrays, not {type(array).__name__}.")
        results = super().__call__(*arrays, out=out)
        return out if out is not None else results[0] if len(results) == 1 else results


vars(ndarray)["CachedOp"] = CachedOp
