"""What the families draw their cases with."""

import math
import random
from dataclasses import dataclass, field
from typing import Any

import numpy as np

Shape = tuple[int, ...]
FLOATS = ("float32", "float32", "float64")
DTYPES = (*FLOATS, *FLOATS, "float16", "int32", "int64", "uint8", "int8")


class Fixed(np.ndarray):
    """An input whose gradient is not compared: a label, an index or a length."""


def fixed(values: Any, dtype: Any = None) -> np.ndarray:
    """Mark values as an input without a gradient."""
    return np.asarray(values, dtype).view(Fixed)


class Source(str):
    """An argument that is Python source."""


@dataclass
class Case:
    """An expression over the inputs `x[0]`, `x[1]`, ..., in which `F` is `mx.nd` or `mx.sym`."""

    source: str
    inputs: list[np.ndarray] = field(default_factory=list)
    gradients: bool = True
    training: bool = True
    # Compare the mean and deviation of the outputs, and not the values.
    moments: bool = False
    # The case is run through `mx.nd` if this is False, and otherwise at times as a graph.
    may_be_graph: bool = True
    is_graph: bool = False
    # MXNet refuses the case, and mxlite must too, with an error that the same `except` catches.
    refusal: bool = False

    def but(self, **changes: Any) -> "Case":
        """Return the case with some fields changed."""
        return Case(**{**vars(self), **changes})

    def then(self, template: str) -> "Case":
        """Return the case with its expression in place of the `{}` of a template."""
        return self.but(source=template.format(self.source))


def _written(value: Any, inputs: list[np.ndarray]) -> str:
    if isinstance(value, np.ndarray):
        inputs.append(value)
        return f"x[{len(inputs) - 1}]"
    if isinstance(value, (list, tuple)):
        items = ", ".join(_written(item, inputs) for item in value)
        return f"[{items}]" if isinstance(value, list) else f"({items}{',' * (len(value) == 1)})"
    return value if isinstance(value, Source) else repr(value)


def expression(template: str, *values: Any) -> Case:
    """Return the case that has arrays or constants in place of each `{}`."""
    inputs: list[np.ndarray] = []
    return Case(template.format(*(_written(value, inputs) for value in values)), inputs)


def call(function: str, /, *args: Any, **kwargs: Any) -> Case:
    """Return the case that calls a function of `F`, or one of `np` or `npx` if it is named so."""
    places = ["{}"] * len(args) + [f"{name}={{}}" for name in kwargs]
    prefix = "" if function.startswith(("np.", "npx.")) else "F."
    return expression(f"{prefix}{function}({', '.join(places)})", *args, *kwargs.values())


class Draw(random.Random):
    """A seeded source of shapes, arrays and attributes."""

    def pick(self, *options: Any) -> Any:
        """Return one of the options."""
        return self.choice(options)

    def flag(self) -> bool:
        """Return True or False."""
        return self.random() < 0.5

    def number(self, low: float = 0.2, high: float = 2) -> float:
        """Return a float with two decimals."""
        return round(self.uniform(low, high), 2)

    def some(self, **attributes: Any) -> dict[str, Any]:
        """Keep most of the attributes, and leave the others to their defaults."""
        return {name: value for name, value in attributes.items() if self.random() < 0.7}

    def sizes(self, count: int, low: int = 1, high: int = 4) -> Shape:
        """Return `count` integers, with both bounds included."""
        return tuple(self.randint(low, high) for _ in range(count))

    def shape(self, least: int = 1, most: int = 4) -> Shape:
        """Return a shape whose rank lies within the bounds."""
        return self.sizes(self.randint(least, most))

    def thinned(self, shape: Shape) -> Shape:
        """Return a shape of the same rank that broadcasts to `shape`."""
        return tuple(self.pick(1, size, size) for size in shape)

    def axis(self, shape: Shape) -> int:
        """Return an axis, which may be negative."""
        return self.randrange(-len(shape), len(shape))

    def axes(self, shape: Shape) -> Shape:
        """Return at least one axis, in any order and with either sign."""
        rank = len(shape)
        return tuple(axis - self.pick(0, 0, rank) for axis in self.sample(range(rank), self.randint(1, rank)))

    def real(self, shape: Shape, dtype: str = "float32", low: float = -2, high: float = 2) -> np.ndarray:
        """Return an array of evenly drawn values."""
        return np.array([self.uniform(low, high) for _ in range(math.prod(shape))]).reshape(shape).astype(dtype)

    def whole(self, shape: Shape, low: int, high: int, dtype: str = "float32") -> np.ndarray:
        """Return an input without a gradient, of whole numbers with both bounds included."""
        return fixed(np.reshape(self.sizes(math.prod(shape), low, high), shape), dtype)

    def distinct(self, shape: Shape, dtype: str) -> np.ndarray:
        """Return an array of whole numbers that all differ."""
        return np.reshape(self.sample(range(-300, 300), math.prod(shape)), shape).astype(dtype)

    def values(self, shape: Shape, dtype: str | None = None) -> np.ndarray:
        """Return an array of any dtype. At times it holds only halves, so that it has ties, zeros and kinks."""
        dtype = dtype or self.choice(DTYPES)
        if "int" in dtype:
            return self.whole(shape, 0 if dtype == "uint8" else -6, 6, dtype)
        data = self.real(shape, dtype)
        return np.asarray(np.round(data * 2) / 2 + 0, dtype) if self.random() < 0.3 else data
