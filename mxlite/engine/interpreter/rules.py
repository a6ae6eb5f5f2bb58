"""The table of rules. A rule takes one use of a primitive and returns the NumPy function that computes it.

What follows from shapes and parameters is worked out once, in the rule, so that the function only does the work. A
function may return a view of its inputs, in any memory order, and must not write to them unless it is given `out`.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ...base import BFLOAT16, FLOAT32, Shape

Function = Callable[..., Any]


class Type(NamedTuple):
    """The shape and dtype of an array. A random key is held as one uint64."""

    shape: Shape
    dtype: np.dtype

    @classmethod
    def of(cls, aval: Any) -> "Type":
        """Return the type that stands for one of JAX's abstract values."""
        return cls(aval.shape, aval.dtype if isinstance(aval.dtype, np.dtype) else np.dtype("uint64"))

    @property
    def size(self) -> int:
        return math.prod(self.shape)


class Work(NamedTuple):
    """What some code amounts to, from which the time to run it and the time to compile it are estimated.

    Attributes:
        calls: The primitives that one run executes.
        elements: The elements that they read or write, beyond making views.
        products: Their multiplications in matrix products.
        loops: The primitives as written, without views. A compiler makes about one loop of each.
        convolutions: Those among them that slide a window.
    """

    calls: int = 0
    elements: int = 0
    products: int = 0
    loops: int = 0
    convolutions: int = 0

    @classmethod
    def total(cls, parts: Sequence["Work"]) -> "Work":
        """Add up some pieces of work."""
        return cls(*map(sum, zip(*parts)))

    def repeated(self, times: int) -> "Work":
        """Return the work of a loop around this code."""
        return self._replace(calls=self.calls * times, elements=self.elements * times, products=self.products * times)


VIEW = Work(calls=1)


class Site(NamedTuple):
    """One use of a primitive.

    Attributes:
        code: Makes the code of an inner jaxpr.
        order: How the axes of the result are about to be permuted, if they are.
    """

    inputs: list[Type]
    outputs: list[Type]
    code: Callable[[Any], Any]
    order: Shape | None

    @property
    def output(self) -> Type:
        return self.outputs[0]


class Routine(NamedTuple):
    """A rule's function, where there is more to say of it.

    Attributes:
        work: By default, one pass over its largest array.
        overwrites: The inputs that it accepts as `out`, to write its result there.
    """

    function: Function
    work: Work | None = None
    overwrites: Sequence[int] = ()


Rule = Callable[..., Function | Routine]
_Rule = TypeVar("_Rule", bound=Rule)

RULES: dict[str, Rule] = {}


def rule(*primitives: str) -> Callable[[_Rule], _Rule]:
    """Register a rule. It gets the `Site`, and the primitive's parameters by keyword."""

    def register(make: _Rule) -> _Rule:
        RULES.update(dict.fromkeys(primitives, make))
        return make

    return register


def arithmetic(*primitives: str) -> Callable[[_Rule], _Rule]:
    """Register a rule that computes. It sees 16-bit floats as float32, in which XLA computes them too."""

    def register(make: _Rule) -> _Rule:
        def widening(site: Site, **parameters: Any) -> Function | Routine:
            inputs, outputs = list(map(_wide, site.inputs)), list(map(_wide, site.outputs))
            if (inputs, outputs) == (site.inputs, site.outputs):
                return make(site, **parameters)
            routine = as_routine(make(site._replace(inputs=inputs, outputs=outputs), **parameters))

            def run(*arrays: Any) -> Any:
                found = routine.function(*(array.astype(wide.dtype) for array, wide in zip(arrays, inputs)))
                if isinstance(found, list):
                    return [array.astype(narrow.dtype) for array, narrow in zip(found, site.outputs)]
                return found.astype(site.output.dtype)

            return Routine(run, routine.work)

        rule(*primitives)(widening)
        return make

    return register


def _wide(item: Type) -> Type:
    return Type(item.shape, FLOAT32) if item.dtype in (np.float16, BFLOAT16) else item


def as_routine(made: Function | Routine) -> Routine:
    """Return what a rule has made as a Routine."""
    return made if isinstance(made, Routine) else Routine(made)


def inverse(order: Sequence[int]) -> Shape:
    """Return the permutation that undoes `order`."""
    return tuple(sorted(range(len(order)), key=order.__getitem__))


def extreme(dtype: np.dtype, highest: bool) -> Any:
    """Return the highest or lowest value of a dtype."""
    if dtype.kind in "iu":
        return np.iinfo(dtype).max if highest else np.iinfo(dtype).min
    return highest if dtype.kind == "b" else math.inf if highest else -math.inf
