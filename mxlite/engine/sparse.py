"""Sparse values: *entries* at *keys*, padded to a fixed count so that kernels can be traced for them.

For "row_sparse" an entry is a row and its key the row's number. For "csr" an entry is one element and its key the flat
position. Padding has the key `extent`, one past the last. A kernel that does not take sparse values gets them dense.
"""

import math
import threading
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from ..base import Shape, manual_page, warn
from . import policy
from .value import Spec

# The key that marks a gradient which came from an index outside the table. Its entry is zero.
FAULT = -1
_KEY = np.dtype("int64")
_DROP: dict[str, Any] = {"mode": "drop", "wrap_negative_indices": False}


@jax.tree_util.register_pytree_node_class
class Sparse:
    """A sparse array of NumPy's or JAX's parts. It is *tidy* if its keys rise, and its padding is last and zero.

    Those that kernels take and give are. Within a kernel keys may come in any order, and repeated ones add.
    """

    __slots__ = ("entries", "is_tidy", "keys", "shape", "stype")

    def __init__(self, stype: str, shape: Shape, keys: Any, entries: Any, is_tidy: bool = True) -> None:
        self.stype, self.shape, self.keys, self.entries, self.is_tidy = stype, shape, keys, entries, is_tidy

    def tree_flatten(self) -> tuple[Any, Any]:
        return (self.keys, self.entries), (self.stype, self.shape, self.is_tidy)

    @classmethod
    def tree_unflatten(cls, fixed: Any, parts: Any) -> "Sparse":
        return cls(fixed[0], fixed[1], parts[0], parts[1], fixed[2])

    @property
    def dtype(self) -> np.dtype:
        return self.entries.dtype

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def extent(self) -> int:
        """The number of possible keys."""
        return math.prod(self.shape) if self.stype == "csr" else self.shape[0]

    def holding(self, entries: Any) -> "Sparse":
        """Return other entries at the same keys. Whatever stands in the place of the padding is dropped."""
        shape = self.shape if self.stype == "csr" else (self.shape[0], *entries.shape[1:])
        return Sparse(self.stype, shape, self.keys, _where(self.is_stored(), entries), self.is_tidy)

    def astype(self, dtype: Any) -> "Sparse":
        return Sparse(self.stype, self.shape, self.keys, self.entries.astype(dtype), self.is_tidy)

    def is_stored(self) -> Any:
        """Say of each key whether it is a place in the array."""
        return (self.keys >= 0) & (self.keys < self.extent)

    def coordinates(self) -> tuple[Any, ...]:
        """Return each entry's index on the axes that the keys run over. Padding is outside all of them."""
        if self.stype != "csr":
            return (jnp.where(self.keys < 0, self.extent, self.keys),)
        width = _KEY.type(max(self.shape[1], 1))
        rows = lax.div(self.keys, width)
        return rows, self.keys - rows * width + (self.keys == self.extent) * width

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        keys, whole = np.asarray(self.keys), np.zeros(self.shape, self.dtype)
        stored = (keys >= 0) & (keys < self.extent)
        (whole.reshape(-1) if self.stype == "csr" else whole)[keys[stored]] = np.asarray(self.entries)[stored]
        return whole


class SparseSpec(Spec):
    """Describes a tidy sparse value with room for `capacity` entries. `nbytes` counts only those."""

    __slots__ = ("capacity", "stype")

    stype: str

    def __init__(self, stype: str, shape: Shape, dtype: np.dtype, capacity: int) -> None:
        super().__init__(shape, dtype)
        self.stype, self.capacity = stype, capacity
        entries = jax.ShapeDtypeStruct((capacity,) if stype == "csr" else (capacity, *shape[1:]), dtype)
        self.struct = Sparse(stype, shape, jax.ShapeDtypeStruct((capacity,), _KEY), entries)
        self.nbytes = entries.size * dtype.itemsize + capacity * _KEY.itemsize

    def __repr__(self) -> str:
        return f"{self.stype} {super().__repr__()}"


_interned: "weakref.WeakValueDictionary[tuple[Any, ...], SparseSpec]" = weakref.WeakValueDictionary()


def spec_of(array: Sparse) -> SparseSpec:
    """Return the one spec of a sparse array."""
    key = array.stype, array.shape, np.dtype(array.dtype), array.keys.shape[0]
    return _interned.get(key) or _interned.setdefault(key, SparseSpec(*key))


def capacity_for(count: int) -> int:
    """Return the room to give so many entries. No two batches have the same count, and each capacity is a new step."""
    room = max(policy.LEAST_CAPACITY, 1 << (count - 1).bit_length())
    step = room if room <= policy.COARSE_CAPACITY else room // 8
    return -(-max(count, 1) // step) * step


def _where(chosen: Any, entries: Any) -> Any:
    return jnp.where(chosen.reshape(*chosen.shape, *[1] * (entries.ndim - 1)), entries, jnp.zeros((), entries.dtype))


def entries_of(array: Any) -> Any:
    """Return an array with the same elements, apart from zeros, as a dense or tidy one."""
    return array.entries if isinstance(array, Sparse) else array


def mapped(function: Callable[[Any], Any], array: Any) -> Any:
    """Apply a function that keeps zeros to the elements of a dense or tidy array."""
    return array.holding(function(array.entries)) if isinstance(array, Sparse) else function(array)


def zeros(spec: Spec) -> Any:
    """Return zeros that have a spec."""
    if not isinstance(spec, SparseSpec):
        return jnp.zeros(spec.shape, spec.dtype)
    keys = jnp.full(spec.capacity, spec.struct.extent, _KEY)
    return Sparse(spec.stype, spec.shape, keys, jnp.zeros_like(spec.struct.entries))


def tidied(array: Any) -> Any:
    """Return a sparse array with its keys sorted and the entries of equal ones added, and any other as it is."""
    if not isinstance(array, Sparse) or array.is_tidy:
        return array
    count = len(array.keys)
    places, bits = jnp.arange(count, dtype=_KEY), count.bit_length()
    # XLA sorts plain numbers several times faster than pairs.
    if array.extent.bit_length() + bits < 63:
        packed = lax.sort(array.keys * (1 << bits) + places, is_stable=False)
        keys, order = packed >> bits, packed & ((1 << bits) - 1)
    else:
        keys, order = lax.sort((array.keys, places), num_keys=1)
    slots = jnp.cumsum(keys != jnp.concatenate([keys[:1], keys[:-1]]), dtype=_KEY)
    room = min(count, array.extent + 2)
    # The entries are read in the order that they have, and those of the padding go nowhere.
    targets = jnp.zeros_like(slots).at[order].set(jnp.where((keys >= 0) & (keys < array.extent), slots, room), **_DROP)
    entries = jnp.zeros((room, *array.entries.shape[1:]), array.dtype).at[targets].add(array.entries, **_DROP)
    return Sparse(array.stype, array.shape, jnp.full(room, array.extent, _KEY).at[slots].set(keys, **_DROP), entries)


def from_dense(stype: str, array: Any) -> Sparse:
    """Return the entries that are not all zero, with room for all."""
    entries = array.ravel() if stype == "csr" else array
    is_stored = jnp.any(entries != 0, axis=tuple(range(1, entries.ndim)))
    keys = jnp.where(is_stored, jnp.arange(len(entries), dtype=_KEY), len(entries))
    return tidied(Sparse(stype, array.shape, keys, entries, is_tidy=False))


def dense(array: Any, doer: str | None = None) -> Any:
    """Fill in the zeros of an array, if it is sparse. The user is told of a large one, if there is a `doer` to name."""
    if not isinstance(array, Sparse):
        return array
    if doer is not None:
        notices.note(doer, array.stype, array.shape, array.dtype)
    return jnp.zeros(array.shape, array.dtype).at[array.coordinates()].add(array.entries, **_DROP)


def take(array: Any, *indices: Any) -> Any:
    """Index a dense array. An index past the end gives the last element."""
    return array.at[indices].get(mode="clip", wrap_negative_indices=False)


def rows_at(array: Any, keys: Any) -> Any:
    """Return the rows of a dense array, or the entries of a sparse one, at a vector of keys."""
    if not isinstance(array, Sparse):
        return take(array, keys)
    array = tidied(array)
    places = jnp.searchsorted(array.keys, keys)
    return _where(take(array.keys, places) == keys, take(array.entries, places))


def sampled(array: Any, pattern: Sparse) -> Any:
    """Return what an array of any storage holds at the keys of another of its shape."""
    if isinstance(array, Sparse) and array.stype == pattern.stype:
        return rows_at(array, pattern.keys)
    return take(dense(array), *pattern.coordinates())


def total(arrays: Sequence[Any]) -> Any:
    """Add arrays of one shape. The sum is sparse if they all have the same sparse storage."""
    first = arrays[0]
    if all(isinstance(array, Sparse) and array.stype == first.stype for array in arrays):
        keys, entries = map(jnp.concatenate, zip(*((array.keys, array.entries) for array in arrays)))
        return Sparse(first.stype, first.shape, keys, entries, is_tidy=False)
    first, *rest = sorted(arrays, key=lambda array: isinstance(array, Sparse))
    result = dense(first)
    for array in rest:
        if isinstance(array, Sparse):
            result = result.at[array.coordinates()].add(array.entries.astype(result.dtype), **_DROP)
        else:
            result = result + array
    return result


def update_rows(rule: Callable[..., Sequence[Any]], gradient: Sparse, tables: Sequence[Any]) -> list[Any]:
    """Return dense tables with new rows where a tidy gradient has some: `rule(its entries, *the tables' rows)`."""
    (keys,) = gradient.coordinates()
    # Without the barrier XLA reads a table's rows again for the next, and so has to copy it before it writes to it.
    rows = lax.optimization_barrier(rule(gradient.entries, *(take(table, keys) for table in tables)))
    return [table.at[keys].set(new, **_DROP) for table, new in zip(tables, rows, strict=True)]


class _Notices(threading.local):
    """The large arrays that become dense. They are noted while JAX traces, and told when the user's line is known."""

    def __init__(self) -> None:
        self.waiting: list[str] = []

    def note(self, doer: str, stype: str, shape: Shape, dtype: np.dtype) -> None:
        if (nbytes := math.prod(shape) * dtype.itemsize) >= policy.LARGE_DENSE_BYTES:
            self.waiting.append(
                f"{doer} makes a {stype} array of shape {shape} dense, which takes {nbytes / 2**20:,.0f} MB. "
                f'See "Sparse arrays" in {manual_page("data.md")} for what stays sparse.'
            )

    def tell(self) -> None:
        waiting, self.waiting = self.waiting, []
        for message in waiting:
            if message not in _told:
                _told.add(message)
                warn(message)


notices = _Notices()
_told: set[str] = set()
