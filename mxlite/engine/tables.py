"""Tables: the inputs of a kernel from which operators only look up rows, so that their gradients can be sparse."""

from collections.abc import Callable
from typing import Any

import jax
from jax import lax

from . import sparse
from .sparse import Sparse


class Table:
    """Stands for a dense or row_sparse array while a kernel is traced. `rows` looks up some, and `whole` gives all."""

    def __init__(self, like: Any, rows: Callable[[Any], Any], whole: Callable[[], Any], stype: str) -> None:
        self.shape, self.dtype, self.ndim = like.shape, like.dtype, like.ndim
        self.rows, self.whole, self.stype = rows, whole, stype

    @classmethod
    def of(cls, array: Any) -> Any:
        """Return the table for an array, or the array itself if it cannot be one."""
        if isinstance(array, Table) or not array.ndim or stype_of(array) == "csr":
            return array
        # XLA would repeat the look-up wherever its result is used, and then copy the table before it is updated.
        return cls(array, lambda keys: lax.optimization_barrier(rows_of(array, keys)), lambda: array, stype_of(array))

    def mapped(self, function: Callable[[Any], Any]) -> "Table":
        """Apply a function that works on each row by itself, to those rows alone that will be looked up."""
        like = jax.eval_shape(function, jax.ShapeDtypeStruct(self.shape, self.dtype))
        return Table(like, lambda keys: function(self.rows(keys)), lambda: function(dense(self)), "default")

    def astype(self, dtype: Any) -> "Table":
        return self.mapped(lambda rows: rows.astype(dtype))


def is_special(array: Any) -> bool:
    """Whether an array is a table or sparse."""
    return isinstance(array, (Sparse, Table))


def stype_of(array: Any) -> str:
    """Return the storage of any array."""
    return array.stype if is_special(array) else "default"


def rows_of(array: Any, keys: Any) -> Any:
    """Look up a vector of rows in a table, or in a dense or row_sparse array."""
    return array.rows(keys) if isinstance(array, Table) else sparse.rows_at(array, keys)


def whole(array: Any) -> Any:
    """Return the array that a table stands for, and any other as it is."""
    return array.whole() if isinstance(array, Table) else array


def dense(array: Any, doer: str | None = None) -> Any:
    """Like `sparse.dense`, for tables too."""
    return sparse.dense(whole(array), doer)
