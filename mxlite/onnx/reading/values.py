"""What is known of ONNX's values while a graph is read, and a node as its rule sees it.

In the graph a value of rank 0 has the shape (1,), and truth is 1 or 0 in float32, as MXNet's operators have them.
"""

import functools
import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...base import CODE_BY_DTYPE, FLOAT32, is_float
from ...graph import Node, Output
from .sizes import Free, Ruler, call, filled, number

_serials = itertools.count()


class Variable(Node):
    """A variable with its stored value."""

    __slots__ = ("array",)

    def __init__(self, name: str, array: np.ndarray, is_learned: bool) -> None:
        self.array = np.atleast_1d(array).astype(stored(array.dtype), copy=False)
        if self.array.dtype not in CODE_BY_DTYPE:
            raise ValueError(f"{name} has the dtype {array.dtype}, which mxlite lacks")
        attrs = {"__shape__": str(self.array.shape), "__dtype__": str(CODE_BY_DTYPE[self.array.dtype])}
        super().__init__(None, name, attrs if is_learned else {**attrs, "__lr_mult__": "0", "__wd_mult__": "0"})


def stored(dtype: np.dtype) -> np.dtype:
    """Return the dtype that stands for one of ONNX's in the graph."""
    return FLOAT32 if dtype.kind == "b" else dtype


class Value:
    """One of ONNX's values. A size of None is a new free one.

    Attributes:
        array: Its elements, if they are known. An array of objects has free sizes among them.
        is_learned: It is a weight, or is computed from weights alone.
    """

    def __init__(
        self,
        name: str,
        dtype: np.dtype,
        sizes: Iterable[Any],
        output: Output | None = None,
        array: np.ndarray | None = None,
        is_learned: bool = False,
    ) -> None:
        self.name, self.dtype, self.array, self.is_learned, self._output = name, dtype, array, is_learned, output
        self.shape: tuple[Any, ...] = tuple(self._free(at) if size is None else size for at, size in enumerate(sizes))
        self.ndim = len(self.shape)

    @classmethod
    def known(cls, name: str, array: np.ndarray, is_learned: bool = False) -> "Value":
        """Return a constant or a weight."""
        return cls(name, array.dtype, array.shape, None, array, is_learned)

    def _free(self, axis: int) -> Free:
        return Free.named(f"size{next(_serials)}", lambda: Ruler(self.output, axis))

    @property
    def is_constant(self) -> bool:
        """Whether all its elements are known numbers."""
        return self.array is not None and self.array.dtype != object

    @property
    def scalar(self) -> Any:
        """Its one element, if it is a constant that has one, and otherwise None."""
        is_scalar = self.array is not None and self.is_constant and self.array.size == 1 and not self.is_learned
        return self.array.item() if is_scalar and self.array is not None else None

    @functools.cached_property
    def output(self) -> Output:
        """Its place in the graph."""
        if self._output is not None:
            return self._output
        array = self.array
        assert array is not None
        if array.dtype == object:
            elements = call("Concat", *(number(item, self.dtype) for item in array.flat), dim=0)
            return call("Reshape", elements, shape=array.shape or (1,))
        if not array.size:
            raise ValueError(f"{self.name} is empty")
        # Such a number is written exactly.
        is_plain = not self.is_learned and abs(first := array.flat[0].item()) < 2**24 and (array == first).all()
        return filled(array.shape, first + 0, stored(self.dtype)) if is_plain else self.variable

    @functools.cached_property
    def variable(self) -> Output:
        """A variable with its elements."""
        return Output(Variable(self.name, self.elements(), self.is_learned), 0)

    def elements(self) -> np.ndarray:
        """Return its elements, which must be known."""
        if self.array is None or not self.is_constant:
            raise ValueError(f"{self.name} must be a constant")
        return self.array

    def sizes(self) -> list[Any]:
        """Return its elements as sizes, which may be free."""
        if self.array is None:
            raise ValueError(f"{self.name} must not depend on the elements of an input")
        return [item.item() if isinstance(item, np.generic) else item for item in self.array.flat]


def is_weight(array: np.ndarray) -> bool:
    """Whether an initializer is to be learned. ONNX does not say, so a number and a mask of huge ones are not."""
    return is_float(array.dtype) and array.ndim > 0 and bool((np.abs(array) < 1e4).all())


@dataclass
class Site:
    """A node of the file. `inputs` has None for those that are left out, and `used` says which outputs are read."""

    name: str
    opset: int
    inputs: Sequence[Any]
    attributes: dict[str, Any]
    used: Sequence[bool]
    asked: set[str] = field(default_factory=set)

    def get(self, name: str, default: Any = None) -> Any:
        """Return an attribute."""
        self.asked.add(name)
        return self.attributes.get(name, default)

    def input(self, position: int) -> Any:
        """Return an input that may be left out."""
        return self.inputs[position] if position < len(self.inputs) else None

    def numbers(self, name: str, position: int, default: Any = None) -> Any:
        """Return a list that is an attribute in early operator sets, and an input in later ones."""
        given = self.input(position)
        return self.get(name, default) if given is None else given.elements().ravel().tolist()

    def require(self, **wanted: Any) -> None:
        """Check that attributes have these values, or are left out."""
        for name, value in wanted.items():
            if self.get(name, value) != value:
                raise ValueError(f"{name}={self.get(name)!r} is not supported")
