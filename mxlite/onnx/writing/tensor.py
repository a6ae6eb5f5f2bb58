"""ONNX's values as objects with arithmetic, so that a rule reads like a formula.

A size that is free is itself a tensor, an int64 vector of one element. So the same code serves fixed and free sizes.
"""

import functools
import itertools
import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from ..libraries import OPSET, infer_types, onnx, type_code

Size: TypeAlias = "int | Tensor"

INT64 = np.dtype("int64")
# What Slice takes for "to the end", in either direction.
END = 2**63 - 1

serials = itertools.count()


@dataclass(eq=False)
class Call:
    """A node of the ONNX graph. `layer` begins its name, and `note` is its doc string."""

    kind: str
    inputs: Sequence["Tensor | None"]
    attributes: dict[str, Any]
    outputs: list["Tensor"] = field(default_factory=list)
    serial: int = field(default_factory=serials.__next__)
    layer: str = ""
    note: Any = None


class Tensor:
    """An input if it has a `name`, a constant if it has an `array`, and otherwise an output of `call`."""

    __array_ufunc__ = None

    def __init__(self, dtype: Any, sizes: Iterable["Size | None"], call: Call | None = None) -> None:
        self.dtype, self.call = np.dtype(dtype), call
        self.name = ""
        self.array: np.ndarray | None = None
        self.shape: tuple[Any, ...] = tuple(self._size(at) if size is None else size for at, size in enumerate(sizes))
        self.ndim = len(self.shape)

    def _size(self, axis: int) -> "Tensor":
        call = Call("Shape", [self], {"start": axis, "end": axis + 1})
        call.outputs.append(Tensor(INT64, [1], call))
        return call.outputs[0]

    def __add__(self, other: Any) -> "Tensor":
        return self if _is(other, 0) else op("Add", self, other)

    def __mul__(self, other: Any) -> "Tensor":
        return self if _is(other, 1) else op("Mul", self, other)

    __radd__, __rmul__ = __add__, __mul__

    def __sub__(self, other: Any) -> "Tensor":
        return self if _is(other, 0) else op("Sub", self, other)

    def __rsub__(self, other: Any) -> "Tensor":
        return op("Sub", other, self)

    def __truediv__(self, other: Any) -> "Tensor":
        return self if _is(other, 1) else op("Div", self, other)

    def __rtruediv__(self, other: Any) -> "Tensor":
        return op("Div", other, self)

    # For sizes, which are not negative.
    __floordiv__, __rfloordiv__ = __truediv__, __rtruediv__

    def __neg__(self) -> "Tensor":
        return op("Neg", self)

    def __lt__(self, other: Any) -> "Tensor":
        return op("Less", self, other)

    def __le__(self, other: Any) -> "Tensor":
        return op("LessOrEqual", self, other)

    def __gt__(self, other: Any) -> "Tensor":
        return op("Greater", self, other)

    def __ge__(self, other: Any) -> "Tensor":
        return op("GreaterOrEqual", self, other)

    def __and__(self, other: "Tensor") -> "Tensor":
        return op("And", self, other)

    def __invert__(self) -> "Tensor":
        return op("Not", self)

    def __bool__(self) -> bool:
        raise ValueError("it needs a size that is free here")

    def astype(self, dtype: Any) -> "Tensor":
        """Convert the elements."""
        return self if self.dtype == dtype else op("Cast", self, to=type_code(dtype))

    def reshape(self, *sizes: Any) -> "Tensor":
        """Give the elements other sizes, of which one may be -1. Where it can be, the target is a constant."""
        if len(sizes) == self.ndim and all(map(same, sizes, self.shape)):
            return self
        kept = [isinstance(size, Tensor) and at < self.ndim and size is self.shape[at] for at, size in enumerate(sizes)]
        codes = [0 if is_kept else size for is_kept, size in zip(kept, sizes)]
        if sum(isinstance(code, Tensor) or code == -1 for code in codes) == 1:
            codes = [-1 if isinstance(code, Tensor) else code for code in codes]
        left = _quotient(self.shape, [size for size in sizes if not _is(size, -1)])
        return op("Reshape", self, codes, sizes=[left if _is(size, -1) else size for size in sizes])

    def transpose(self, *axes: int) -> "Tensor":
        """Put the axes in another order."""
        order = [axis % self.ndim for axis in axes]
        return self if order == sorted(order) else op("Transpose", self, perm=order)

    def moveaxis(self, source: int, target: int) -> "Tensor":
        """Move one axis, keeping the order of the others."""
        order = list(range(self.ndim))
        order.insert(target % self.ndim, order.pop(source))
        return self.transpose(*order)

    def unsqueeze(self, *axes: int) -> "Tensor":
        """Insert axes of size 1."""
        return op("Unsqueeze", self, axes) if axes else self

    def squeeze(self, *axes: int) -> "Tensor":
        """Remove axes of size 1."""
        return op("Squeeze", self, axes) if axes else self

    def expand(self, *sizes: Any) -> "Tensor":
        """Broadcast to these sizes."""
        if len(sizes) == self.ndim and all(map(same, sizes, self.shape)):
            return self
        return op("Expand", self, sizes, sizes=sizes)

    def cut(self, axis: int, start: Any = None, stop: Any = None, step: int = 1) -> "Tensor":
        """Take `start:stop:step` of one axis."""
        if start in (None, 0) and stop is None and step == 1:
            return self
        sizes: list[Any] = list(self.shape)
        is_fixed = not any(isinstance(item, Tensor) for item in (sizes[axis], start, stop))
        sizes[axis] = len(range(sizes[axis])[start:stop:step]) if is_fixed else None
        start = (0 if step > 0 else END) if start is None else start
        stop = (END if step > 0 else -END) if stop is None else stop
        return op("Slice", self, [start], [stop], [axis % self.ndim], [step], sizes=sizes)

    def along(self, axis: int, ndim: int) -> "Tensor":
        """Shape a vector so that it broadcasts along one axis."""
        return self.unsqueeze(*range(1, ndim - axis % ndim))


def _is(value: Any, number: int) -> bool:
    return isinstance(value, (int, float)) and value == number


def same(first: Size, second: Size) -> bool:
    """Whether two sizes are known to be equal."""
    return first is second or first == second


def product(sizes: Iterable[Size]) -> Any:
    """Multiply sizes."""
    return functools.reduce(operator.mul, sorted(sizes, key=lambda size: isinstance(size, Tensor)), 1)


def _quotient(whole: Sequence[Size], part: Sequence[Size]) -> int | None:
    """Divide two products of sizes, if the free ones cancel."""
    free = [sorted(id(size) for size in sizes if isinstance(size, Tensor)) for sizes in (whole, part)]
    above, below = (product(size for size in sizes if not isinstance(size, Tensor)) for sizes in (whole, part))
    return above // below if free[0] == free[1] and below else None


def placeholder(name: str, dtype: Any, sizes: Iterable["Size | None"]) -> Tensor:
    """Return an input of the graph, whose sizes of None are free."""
    tensor = Tensor(dtype, sizes)
    tensor.name = name
    return tensor


def constant(value: Any, dtype: Any) -> Tensor:
    """Return a number or an array as a constant. Like MXNet, it drops the fraction for an integer dtype."""
    with np.errstate(all="ignore"):
        array = np.asarray(value).astype(dtype)
    tensor = Tensor(array.dtype, array.shape)
    tensor.array = array
    return tensor


def vector(sizes: Sequence[Size]) -> Tensor:
    """Return sizes as one int64 vector."""
    if not any(isinstance(size, Tensor) for size in sizes):
        return constant(sizes, INT64)
    return concat([size if isinstance(size, Tensor) else constant([size], INT64) for size in sizes], 0)


def number(size: Size, dtype: Any) -> Tensor:
    """Return a size as a scalar of some dtype."""
    return size.squeeze(0).astype(dtype) if isinstance(size, Tensor) else constant(size, dtype)


def full(sizes: Sequence[Size], value: float, dtype: Any) -> Tensor:
    """Return a tensor that is filled with one number."""
    return constant(value, dtype).expand(*sizes)


def count(size: Size) -> Tensor:
    """Return the int64 numbers from 0 up to a size."""
    return op("Range", 0, number(size, INT64), 1, sizes=[size])


def concat(parts: Sequence[Tensor], axis: int) -> Tensor:
    """Join tensors along an axis."""
    return parts[0] if len(parts) == 1 else op("Concat", *parts, axis=axis)


def where(condition: Tensor, first: Any, second: Any) -> Tensor:
    """Choose elements. One of the choices may be a number."""
    return op("Where", condition, first, second)


def reduce(kind: str, data: Tensor, axes: Iterable[int], keepdims: bool = True) -> Tensor:
    """Apply "Sum", "Mean", "Max" and the like over some axes."""
    if not (axes := list(axes)):
        return data
    if kind == "Sum":
        return op("ReduceSum", data, axes, keepdims=int(keepdims))
    return op(f"Reduce{kind}", data, axes=axes, keepdims=int(keepdims))


def padded(data: Tensor, before: Sequence[int], after: Sequence[int], value: float = 0) -> Tensor:
    """Extend each axis with a number."""
    return op("Pad", data, [*before, *after], value) if any(before) or any(after) else data


def op(kind: str, *inputs: Any, sizes: Sequence[Any] | None = None, **attributes: Any) -> Tensor:
    """Apply one of ONNX's operators that has one output. See `ops`."""
    return ops(kind, 1, *inputs, sizes=sizes, **attributes)[0]


def ops(kind: str, outputs: int, *inputs: Any, sizes: Sequence[Any] | None = None, **attributes: Any) -> list[Tensor]:
    """Apply one of ONNX's operators. `sizes` are those of the outputs, where ONNX cannot infer them.

    Among the inputs a list is a vector of sizes, and a number takes the dtype of the first tensor of numbers.
    """
    dtypes = (item.dtype for item in inputs if isinstance(item, Tensor) and item.dtype != bool)
    dtype = next(dtypes, np.dtype(bool))
    tensors = [
        item
        if item is None or isinstance(item, Tensor)
        else vector(item)
        if isinstance(item, (list, tuple))
        else constant(item, dtype)
        for item in inputs
    ]
    given = {f"in{at}": item for at, item in enumerate(tensors) if item is not None}
    free = {_label(size): size for item in given.values() for size in item.shape if isinstance(size, Tensor)}
    types = {name: (item.dtype, list(map(_label, item.shape))) for name, item in given.items()}
    known = {name: item.array for name, item in given.items() if item.array is not None}
    names = ["" if item is None else f"in{at}" for at, item in enumerate(tensors)]
    node = onnx().helper.make_node(kind, names, [f"out{at}" for at in range(outputs)], **attributes)
    call = Call(kind, tensors, attributes)
    for found in infer_types(node, OPSET, types, known):
        if found is None or (sizes is None and found[1] is None):
            raise ValueError(f"the result of ONNX's {kind} has an unknown rank")
        inferred = [size if isinstance(size, int) else free.get(size) for size in found[1] or ()]
        call.outputs.append(Tensor(found[0], inferred if sizes is None else sizes, call))
    return call.outputs


def _label(size: Size) -> Any:
    return f"size{id(size)}" if isinstance(size, Tensor) else int(size)
