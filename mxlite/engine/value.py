"""Immutable values, and the interned shape and dtype that describe them."""

import math
import weakref
from typing import Any

import jax
import numpy as np

from ..base import Shape


class Spec:
    """A shape and dtype. Equal specs are one object, so cache keys made of them hash quickly.

    A *bundle* (a forward pass's residuals) is a tuple of arrays. Its spec has only a `struct`.
    """

    __slots__ = ("__weakref__", "dtype", "nbytes", "shape", "size", "struct")

    def __init__(self, shape: Shape, dtype: np.dtype, struct: Any) -> None:
        self.shape = shape
        self.dtype = dtype
        self.struct = struct
        self.size = math.prod(shape)
        self.nbytes = self.size * dtype.itemsize

    @property
    def is_bundle(self) -> bool:
        """Whether this describes residuals."""
        return isinstance(self.struct, tuple)

    def __repr__(self) -> str:
        return f"{self.dtype}{list(self.shape)}"


_interned: "weakref.WeakValueDictionary[tuple[Shape, np.dtype], Spec]" = weakref.WeakValueDictionary()


def spec(shape: Shape, dtype: np.dtype) -> Spec:
    """Return the one Spec for this shape and dtype."""
    found = _interned.get((shape, dtype))
    if found is None:
        shape = tuple(map(int, shape))
        found = _interned.setdefault((shape, dtype), Spec(shape, dtype, jax.ShapeDtypeStruct(shape, dtype)))
    return found


def spec_of(traced: Any) -> Spec:
    """Return the Spec of one result of `jax.eval_shape`: an array or a bundle."""
    if isinstance(traced, tuple):
        return Spec((0,), np.dtype(bool), traced)
    return spec(traced.shape, traced.dtype)


class Failure:
    """What a value holds in place of data when the run that should have made it failed."""

    def __init__(self, message: str) -> None:
        self.message = message


class Value:
    """An immutable array that may not have been computed yet.

    `data` is None while the value is pending in `queue`, then a JAX array, a bundle or a Failure. A *host* value
    holds a NumPy array that nobody writes to, and has no device until repeated use moves it to one.

    The engine reads a value's reference count to learn whether anyone can still ask for it. Holding a value for
    longer than needed is never wrong, but it makes the engine keep or copy the buffer.
    """

    __slots__ = ("__weakref__", "data", "device", "queue", "spec", "used")

    def __init__(self, spec: Spec, data: Any, device: Any, queue: Any) -> None:
        self.spec = spec
        self.data = data
        self.device = device
        self.queue = queue
        self.used = False

    def is_ready(self) -> bool:
        """Whether the data could be read without waiting."""
        return isinstance(self.data, np.ndarray) or (hasattr(self.data, "is_ready") and self.data.is_ready())


def from_host(array: np.ndarray) -> Value:
    """Wrap a NumPy array without copying. JAX may alias it, so the caller must never write to it again."""
    return Value(spec(array.shape, array.dtype), array, None, None)


def from_device(array: jax.Array, device: Any) -> Value:
    """Wrap a JAX array that lives on `device` and that nothing else refers to: the engine may donate it."""
    return Value(spec(array.shape, array.dtype), array, device, None)
