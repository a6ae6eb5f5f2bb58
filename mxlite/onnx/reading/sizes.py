"""Sizes that are free, as polynomials in the lengths of arrays' axes.

ONNX computes shapes while it runs, and a graph cannot. But it can take a size from an axis of another array. So each
free size can give a *ruler*: an array with an axis of that length, whose elements nothing reads.
"""

import collections
import functools
import itertools
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ... import ops
from ...graph import Node, Output
from ...graph.nodes import operation_for


def node(name: str, /, *inputs: Output, **attrs: Any) -> Node:
    """Return a node that has no name yet."""
    op = ops.find(name)
    spelled = {key: text for key, value in attrs.items() if (text := op.spell(key, value)) is not None}
    if op.counts_inputs:
        spelled["num_args"] = str(len(inputs))
    return Node(operation_for(op, spelled, "", len(inputs)), "", spelled, inputs)


def call(name: str, /, *inputs: Output, **attrs: Any) -> Output:
    """Apply an operator, and return its first output."""
    return Output(node(name, *inputs, **attrs), 0)


class Ruler(NamedTuple):
    """An axis of an array."""

    array: Output
    axis: int

    def zeros(self) -> Output:
        """Return a float32 vector of this length."""
        return call("broadcast_like", call("_zeros", shape=(1,)), self.array, lhs_axes=(0,), rhs_axes=(self.axis,))


@dataclass(frozen=True, order=True)
class _Length:
    """A size that is not a polynomial in others."""

    name: str
    ruler: Callable[[], Ruler] = field(compare=False)


@dataclass(frozen=True)
class Free:
    """A sum of terms, each a product of lengths with a whole factor. Equal ones are the same size."""

    terms: tuple[tuple[tuple[_Length, ...], int], ...]

    @classmethod
    def named(cls, name: str, ruler: Callable[[], Ruler]) -> "Free":
        """Return a size about which nothing is known."""
        return cls((((_Length(name, functools.cache(ruler)),), 1),))

    def __str__(self) -> str:
        return "+".join("*".join([str(factor), *(item.name for item in lengths)]) for lengths, factor in self.terms)

    def __add__(self, other: Any) -> Any:
        return _total([*self.terms, *_terms(other)])

    def __mul__(self, other: Any) -> Any:
        pairs = itertools.product(self.terms, _terms(other))
        return _total((tuple(sorted(first + second)), a * b) for (first, a), (second, b) in pairs)

    __radd__, __rmul__ = __add__, __mul__

    def __sub__(self, other: Any) -> Any:
        return self + other * -1

    def __rsub__(self, other: Any) -> Any:
        return self * -1 + other

    def __floordiv__(self, other: Any) -> Any:
        if (exact := divided(self, other)) is not None:
            return exact
        if isinstance(other, Free) or other < 1:
            raise ValueError("it divides by a size that is free")
        every = {"begin": (other - 1,), "end": (None,), "step": (other,)}
        return Free.named(f"({self})/{other}", lambda: Ruler(call("slice", self.ruler.zeros(), **every), 0))

    def __mod__(self, other: Any) -> Any:
        return self - self // other * other

    @functools.cached_property
    def ruler(self) -> Ruler:
        """An axis of this length."""
        (first, times), *others = self.terms
        if len(first) == times == 1 and not others:
            return first[0].ruler()
        parts, shortfall = [], 0
        for lengths, factor in self.terms:
            if factor < 0 and lengths:
                raise ValueError("it needs the difference of sizes that are free")
            if factor < 0:
                shortfall = -factor
            else:
                block = stretched(
                    call("_zeros", shape=(1,) * len(lengths) + (factor,)), [*(item.ruler() for item in lengths), None]
                )
                parts.append(call("Reshape", block, shape=(-1,)))
        return Ruler(call("slice", call("Concat", *parts, dim=0), begin=(shortfall,), end=(None,)), 0)


def _terms(size: Any) -> Iterable[tuple[tuple[_Length, ...], int]]:
    if not isinstance(size, Free) and size != int(size):
        raise ValueError("it takes a fraction of a size that is free")
    return size.terms if isinstance(size, Free) else [((), int(size))]


def _total(terms: Iterable[tuple[tuple[_Length, ...], int]]) -> Any:
    factors: dict[tuple[_Length, ...], int] = collections.defaultdict(int)
    for lengths, factor in terms:
        factors[lengths] += factor
    kept = tuple(sorted(item for item in factors.items() if item[1]))
    return Free(kept) if any(lengths for lengths, _ in kept) else factors[()]


def divided(whole: Any, part: Any) -> Any:
    """Return the quotient of two sizes if it is exact for all lengths, and otherwise None."""
    (below, divisor), *others = _terms(part)
    if others or not divisor:
        return 1 if whole == part else None
    needed, terms = collections.Counter(below), []
    for lengths, factor in _terms(whole):
        if factor % divisor or not needed <= collections.Counter(lengths):
            return None
        terms.append((tuple(sorted((collections.Counter(lengths) - needed).elements())), factor // divisor))
    return _total(terms)


def stretched(array: Output, rulers: Iterable[Ruler | None]) -> Output:
    """Broadcast each axis that has a ruler to its length."""
    for at, ruler in enumerate(rulers):
        if ruler is not None:
            array = call("broadcast_like", array, ruler.array, lhs_axes=(at,), rhs_axes=(ruler.axis,))
    return array


def filled(sizes: Iterable[Any], value: float = 0, dtype: Any = "float32") -> Output:
    """Return an array of these sizes that holds one number. One of rank 0 has the shape (1,)."""
    sizes = list(sizes) or [1]
    fixed = call(
        "_full", shape=tuple(1 if isinstance(size, Free) else size for size in sizes), value=value, dtype=str(dtype)
    )
    return stretched(fixed, (size.ruler if isinstance(size, Free) else None for size in sizes))


def counting(size: Any, dtype: Any = "float32") -> Output:
    """Return the numbers from 0 up to a size."""
    return call("_contrib_arange_like", filled([size], 0, dtype), axis=0)


def number(size: Any, dtype: Any = "float32") -> Output:
    """Return a size as an array of one element."""
    if not isinstance(size, Free):
        return filled([1], size, dtype)
    array, axis = size.ruler
    return call(
        "Cast", call("slice_axis", call("shape_array", array), axis=0, begin=axis, end=axis + 1), dtype=str(dtype)
    )


def with_rank(array: Output, rank: int, wanted: int) -> Output:
    """Put axes of size 1 before those of an array. One of rank 0 has its first already."""
    for _ in range(max(rank, 1), wanted):
        array = call("expand_dims", array, axis=0)
    return array
