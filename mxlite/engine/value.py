"""Immutable values, the interned shape and dtype that describe them, and knowing who still refers to one."""

import math
import operator
import sys
import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias

import jax
import numpy as np

from ..base import Shape

if TYPE_CHECKING:
    from .devices import Device
    from .queue import Queue
    from .sparse import Sparse


class Spec:
    """A shape and dtype. Equal specs are one object, so cache keys made of them hash quickly."""

    __slots__ = ("__weakref__", "dtype", "nbytes", "shape", "size", "struct")

    # Only a `SparseSpec` has one.
    stype: str | None = None

    def __init__(self, shape: Shape, dtype: np.dtype) -> None:
        self.shape = shape
        self.dtype = dtype
        self.struct: Any = jax.ShapeDtypeStruct(shape, dtype)
        self.size = math.prod(shape)
        self.nbytes = self.size * dtype.itemsize

    def __repr__(self) -> str:
        return f"{self.dtype}{list(self.shape)}"


_interned: "weakref.WeakValueDictionary[tuple[Shape, np.dtype], Spec]" = weakref.WeakValueDictionary()


def spec(shape: Shape, dtype: np.dtype) -> Spec:
    """Return the one Spec for this shape and dtype."""
    found = _interned.get((shape, dtype))
    if found is None:
        shape = tuple(map(int, shape))
        found = _interned.setdefault((shape, dtype), Spec(shape, dtype))
    return found


class Failure:
    """What a value holds in place of data when the run that should have made it failed."""

    def __init__(self, message: str) -> None:
        self.message = message
        failures.add(weakref.ref(self, failures.discard))


# Those that exist. While there is none, nobody need look for one.
failures: set["weakref.ref[Failure]"] = set()


# The residuals of a forward pass. Their one key is the target whose formulas made them, since each keeps other arrays.
Bundle = dict[str, tuple[Any, ...]]
Data: TypeAlias = "np.ndarray | jax.Array | Sparse | Bundle | Failure"


ZEROS = (0.0, 0.0)


class Value:
    """An immutable array that may not have been computed yet.

    `data` is None while the value is pending in `queue`. The interpreter's results are NumPy arrays, and those of
    compiled programs are JAX's. A *host* value was given rather than computed, and has no device. `used` says that a
    compiled program has read the NumPy array, and `extent` has the least and greatest element where they are known.

    The engine reads a value's reference count to learn whether anyone can still ask for it. Holding a value for
    longer than needed is never wrong, but it makes the engine keep or copy the buffer.
    """

    __slots__ = ("__weakref__", "data", "device", "extent", "queue", "spec", "used")

    def __init__(self, spec: Spec, data: "Data | None", device: "Device | None", queue: "Queue | None") -> None:
        self.spec = spec
        self.data = data
        self.device = device
        self.queue = queue
        self.used = False
        self.extent: tuple[float, float] | None = None

    @property
    def on_host(self) -> np.ndarray | None:
        """The array of a host value, which is not to be written to."""
        data = self.data
        return data if self.device is None and isinstance(data, np.ndarray) else None


def from_host(array: np.ndarray) -> Value:
    """Wrap a NumPy array without copying. The engine may write to it once nothing else refers to it."""
    return Value(spec(array.shape, array.dtype), array, None, None)


def zeros(spec: Spec) -> Value:
    """Return a host value that is known to hold zeros."""
    value = Value(spec, np.zeros(spec.shape, spec.dtype), None, None)
    value.extent = ZEROS
    return value


def from_device(array: jax.Array, device: "Device") -> Value:
    """Wrap a JAX array that lives on `device` and that nothing else refers to: the engine may donate it."""
    return Value(spec(array.shape, array.dtype), array, device, None)


# Reference counts include some that the interpreter makes in passing, so these are measured and not assumed.
Fetch = Callable[[Any, Any], Any]


def _count(fetch: Fetch, holder: Any, key: Any) -> int:
    return sys.getrefcount(fetch(holder, key))


_ALONE = _count(operator.getitem, [object()], 0)
# What `map` finds for an item that only its list holds.
UNHELD = next(map(sys.getrefcount, [object()]))


def is_alone(fetch: Fetch, holder: Any, key: Any) -> bool:
    """Whether nothing but `holder` refers to `fetch(holder, key)`. `fetch` is `getattr` or `operator.getitem`."""
    return _count(fetch, holder, key) == _ALONE


def owns_memory(fetch: Fetch, holder: Any, key: Any) -> bool:
    """Whether nothing else can see the elements of a NumPy array. A view refers to it, as does JAX to read it."""
    if not is_alone(fetch, holder, key):
        return False
    array = fetch(holder, key)
    if type(array) is not np.ndarray or not array.flags.writeable:
        return False
    if array.base is None:
        return array.flags.owndata
    return type(array.base) is np.ndarray and array.base.flags.owndata and is_alone(getattr, array, "base")
