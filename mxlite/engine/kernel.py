"""Kernels, the pure functions that the engine runs, and steps, which are kernels traced for given inputs."""

import functools
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from ..base import MXNetError
from . import policy, sparse, tables
from .sparse import Sparse
from .target import tracing
from .value import Spec, spec


@dataclass(eq=False, frozen=True)
class Kernel:
    """A pure JAX function `(numbers, *arrays) -> sequence of arrays`.

    `numbers` is a float64 vector of the Python numbers pushed with the call, so they can vary without a compile.
    Kernels compare by identity and key every cache: make each once (`functools.lru_cache`), and capture no arrays.

    Attributes:
        heavy: Slow to compile, so it joins a program whose structure is kept stable.
        donates: Pairs of (input, output) positions, where the output replaces the input and may take its buffer.
        operations: Roughly how many operators the function holds.
        takes_sparse: It takes sparse values as they are. Any other kernel gets them dense.
        tables: From whether an input is csr, to the inputs in which it looks up rows. It gets those as `Table`s.
    """

    function: Callable[..., Sequence[Any]]
    name: str
    heavy: bool = False
    donates: tuple[tuple[int, int], ...] = ()
    operations: int = 1
    takes_sparse: bool = False
    tables: Callable[[bool], Collection[int]] | None = None


class BundleSpec(Spec):
    """Describes the residuals that are one output of a step. Which arrays they are depends on the target."""

    __slots__ = ("_first", "_position", "_trace")

    def __init__(self, trace: Callable[[str], Any], position: int, first: Any) -> None:
        super().__init__((0,), np.dtype(bool))
        self._trace, self._position, self._first = trace, position, first

    def struct_for(self, target: str) -> Any:
        """Return the shapes and dtypes of the bundle that a target's formulas make."""
        return self._first if target in self._first else self._trace(target).out_info[self._position]


def structs(specs: Sequence[Spec], origins: Sequence[str]) -> list[Any]:
    """Describe values to JAX. `origins` has the target that made each bundle among them."""
    rest = iter(origins)
    return [item.struct_for(next(rest)) if isinstance(item, BundleSpec) else item.struct for item in specs]


def numbers_struct(count: int) -> jax.ShapeDtypeStruct:
    """Describe the vector that carries `count` numbers."""
    return jax.ShapeDtypeStruct((count,), np.float64)


def _trace(function: Any, count: int, inputs: Sequence[Spec], target: str, origins: Sequence[str] = ()) -> Any:
    with tracing(target):
        return function.trace(numbers_struct(count), *structs(inputs, origins or [target] * len(inputs)))


class Step:
    """A kernel for a count of numbers and a list of input specs, checked by tracing it for the target that runs first.

    Attributes:
        function: `body`, keeping its trace for each target.
        trace: Returns that trace, given the target, and the origin of each bundle if it is another.
        footprint: The bytes of all that it reads and writes, residuals included.
        tables: The inputs that the kernel gets as `Table`s.
        is_plain: Whether it has no table, and no sparse input or output.
    """

    def __init__(self, kernel: Kernel, target: str, count: int, *inputs: Spec) -> None:
        self.kernel, self.target, self.count, self.inputs = kernel, target, count, inputs
        self.tables = tuple(kernel.tables(any(item.stype == "csr" for item in inputs))) if kernel.tables else ()
        self.body = functools.partial(_body, kernel, self.tables)
        self.function = jax.jit(self.body, inline=True)
        self.trace = functools.partial(_trace, self.function, count, inputs)
        sparse.notices.waiting.clear()
        try:
            first = self.trace(target)
        except MXNetError as error:
            raise type(error)(*error.args) from None
        except (TypeError, ValueError, IndexError, NotImplementedError) as error:
            raise MXNetError(f"{kernel.name} cannot take inputs {list(inputs)}: {error}") from None
        self.outputs = tuple(
            BundleSpec(self.trace, at, item) if isinstance(item, dict) else _spec_of(item)
            for at, item in enumerate(first.out_info)
        )
        self.is_plain = not self.tables and not any(item.stype for item in inputs + self.outputs)
        self.nbytes = sum(item.nbytes for item in self.outputs)
        self.footprint = sum(item.size * item.dtype.itemsize for item in first.jaxpr.in_avals + first.jaxpr.out_avals)
        # The interpreter's code, by the origins of the bundles that the step reads.
        self.codes: dict[tuple[str, ...], Any] = {}
        sparse.notices.tell()


def _body(kernel: Kernel, looked_up: Collection[int], numbers: jax.Array, *arrays: Any) -> tuple[Any, ...]:
    given = arrays if kernel.takes_sparse else [sparse.dense(array, kernel.name) for array in arrays]
    given = [tables.Table.of(array) if at in looked_up else array for at, array in enumerate(given)]
    results = tuple(sparse.tidied(tables.whole(result)) for result in kernel.function(numbers, *given))
    return jax.tree.map(_strongly_typed, results)


def _spec_of(array: Any) -> Spec:
    return sparse.spec_of(array) if isinstance(array, Sparse) else spec(array.shape, array.dtype)


class _Steps:
    """The cache of steps, in which heavy ones have their own, smaller bound."""

    def __init__(self) -> None:
        self.light = functools.lru_cache(maxsize=policy.LIGHT_STEPS_KEPT)(self._new)
        self.heavy = functools.lru_cache(maxsize=policy.HEAVY_STEPS_KEPT)(self._new)
        self._operations = 0

    def _new(self, kernel: Kernel, target: str, count: int, *inputs: Spec) -> Step:
        state = (self.heavy if kernel.heavy else self.light).cache_info()
        self._operations += kernel.operations * (state.currsize == state.maxsize)
        if self._operations > policy.OPERATIONS_BETWEEN_CLEARINGS:
            self._operations = 0
            jax.clear_caches()
        return Step(kernel, target, count, *inputs)


known_steps = _Steps()


def _strongly_typed(array: Any) -> Any:
    return array.astype(array.dtype) if getattr(array, "weak_type", False) else array
