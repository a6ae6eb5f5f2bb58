"""Kernels, the pure functions that the engine runs, and steps, which are kernels traced for given inputs."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from ..base import MXNetError
from .devices import tracing
from .value import Spec, spec_of


@dataclass(eq=False, frozen=True)
class Kernel:
    """A pure JAX function `(numbers, *arrays) -> sequence of arrays`.

    `numbers` is a float64 vector of the Python numbers pushed with the call, so they can vary without a compile.
    Kernels compare by identity and key every cache: make each once (`functools.lru_cache`), and capture no arrays.

    Attributes:
        heavy: Slow to compile, so it joins a program whose structure is kept stable.
        donates: Pairs of (input, output) positions, where the output replaces the input and may take its buffer.
        transient: Outputs that even a large program leaves out when nothing refers to them.
        operations: Roughly how many operators the function holds.
    """

    function: Callable[..., Sequence[Any]]
    name: str
    heavy: bool = False
    donates: tuple[tuple[int, int], ...] = ()
    transient: tuple[int, ...] = ()
    operations: int = 1


class Step:
    """A kernel traced for one platform, count of numbers and list of input specs."""

    def __init__(self, kernel: Kernel, platform: str, count: int, *inputs: Spec) -> None:
        def traced(numbers: jax.Array, *arrays: Any) -> tuple[Any, ...]:
            return jax.tree.map(_strongly_typed, tuple(kernel.function(numbers, *arrays)))

        self.kernel = kernel
        self.platform = platform
        self.count = count
        self.inputs = inputs
        # jit keeps the trace, so that building a program from this step does not run the kernel's Python again.
        self.function = jax.jit(traced, inline=True)
        try:
            with tracing(platform):
                results = self.function.eval_shape(numbers_struct(count), *(item.struct for item in inputs))
        except (TypeError, ValueError, IndexError, NotImplementedError) as error:
            raise MXNetError(f"{kernel.name} cannot take inputs {list(inputs)}: {error}") from None
        except MXNetError as error:
            raise type(error)(*error.args) from None
        self.outputs = tuple(map(spec_of, results))
        self.nbytes = sum(item.nbytes for item in self.outputs)
        # The bytes of all that it reads and writes, and of the largest of that, residuals included.
        structs = jax.tree.leaves([item.struct for item in (*inputs, *self.outputs)])
        sizes = [item.size * item.dtype.itemsize for item in structs]
        self.footprint, self.largest = sum(sizes), max(sizes, default=0)


step_for = functools.lru_cache(maxsize=2048)(Step)


def numbers_struct(count: int) -> jax.ShapeDtypeStruct:
    """Describe the vector that carries `count` numbers."""
    return jax.ShapeDtypeStruct((count,), np.float64)


def _strongly_typed(array: Any) -> Any:
    return array.astype(array.dtype) if getattr(array, "weak_type", False) else array
