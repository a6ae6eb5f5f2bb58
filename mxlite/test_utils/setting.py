"""What a test runs on: random inputs, the default context and environment variables."""

import contextlib
import functools
import os
import random
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from .. import context
from .. import ndarray as nd
from ..base import MXNetError, Shape
from ..io import DataBatch, DataIter
from ..util import setenv


def default_context() -> context.Context:
    """Return the current context."""
    return context.current_context()


def set_default_context(ctx: context.Context) -> None:
    """Make `ctx` the current context of this thread, until the enclosing `with` block of a context ends."""
    context.Context._default_ctx.value = context.as_context(ctx)


def default_dtype() -> type:
    """Return float32."""
    return np.float32


def list_gpus() -> range:
    """Return the numbers of the GPUs."""
    return range(context.num_gpus())


def random_arrays(*shapes: Shape) -> Any:
    """Return a standard normal float32 NumPy array for one shape, or a list of them for several."""
    arrays = [np.asarray(np.random.standard_normal(shape), np.float32) for shape in shapes]
    return arrays[0] if len(arrays) == 1 else arrays


def random_sample(population: Sequence[Any], k: int) -> list[Any]:
    """Return `k` different items of `population`."""
    return random.sample(list(population), k)


def rand_ndarray(
    shape: Shape,
    stype: str = "default",
    density: float | None = None,
    dtype: Any = None,
    *,
    ctx: context.Context | None = None,
) -> nd.NDArray:
    """Return an array that is uniform on [0, 1). A sparse `stype` keeps a share `density` of its rows or elements."""
    values = np.random.uniform(size=shape)
    if stype == "default":
        return nd.array(values, ctx, dtype or np.float32)
    draws = np.random.uniform(size=shape if stype == "csr" else (shape[0],) + (1,) * (len(shape) - 1))
    kept = draws < (np.random.uniform() if density is None else density)
    return nd.array(values * kept, ctx, dtype or np.float32).tostype(stype)


class DummyIter(DataIter):
    """Gives another iterator's first batch without end, to time a network apart from its data."""

    def __init__(self, real_iter: DataIter) -> None:
        super().__init__(real_iter.batch_size)
        self.real_iter, self.the_batch = real_iter, next(real_iter)
        self.provide_data, self.provide_label = real_iter.provide_data, real_iter.provide_label

    def next(self) -> DataBatch:
        """Return the same batch again."""
        return self.the_batch


def _rand_shape(limits: Sequence[int], allow_zero_size: bool) -> Shape:
    return tuple(int(np.random.randint(0 if allow_zero_size else 1, limit + 1)) for limit in limits)


def rand_shape_2d(dim0: int = 10, dim1: int = 10, allow_zero_size: bool = False) -> Shape:
    """Return a random shape of at most (dim0, dim1)."""
    return _rand_shape((dim0, dim1), allow_zero_size)


def rand_shape_3d(dim0: int = 10, dim1: int = 10, dim2: int = 10, allow_zero_size: bool = False) -> Shape:
    """Return a random shape of at most (dim0, dim1, dim2)."""
    return _rand_shape((dim0, dim1, dim2), allow_zero_size)


def rand_shape_nd(num_dim: int, dim: int = 10, allow_zero_size: bool = False) -> Shape:
    """Return a random shape of `num_dim` axes, each at most `dim` long."""
    return _rand_shape((dim,) * num_dim, allow_zero_size)


@contextlib.contextmanager
def environment(*args: Any) -> Iterator[None]:
    """Set environment variables for a block, from a dict or from a name and a value. None unsets."""
    values = {args[0]: args[1]} if len(args) == 2 else dict(*args)
    before = {name: os.environ.get(name) for name in values}
    try:
        for name, value in values.items():
            setenv(name, value)
        yield
    finally:
        for name, value in before.items():
            setenv(name, value)


def retry(n: int) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Return a decorator that gives a random test `n` tries at passing its assertions."""
    if n < 1:
        raise MXNetError(f"retry needs at least 1 try, not {n}.")

    def decorate(test: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(test)
        def repeated(*args: Any, **kwargs: Any) -> Any:
            for _ in range(n - 1):
                with contextlib.suppress(AssertionError):
                    return test(*args, **kwargs)
            return test(*args, **kwargs)

        return repeated

    return decorate
