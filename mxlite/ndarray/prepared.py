"""From an operator and the attributes of a call to its kernel, through a cache."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from .. import ops
from ..engine import Kernel, random
from ..graph.evaluation import Instruction
from ..graph.lowering import Stretch
from ..graph.storage import tables_among
from ..ops import Operation, Operator

# The runtime attributes that a call gives, each with its length, or None for a single number.
Lengths = tuple[tuple[str, int | None], ...]


@dataclass(eq=False, frozen=True)
class OperatorKernel(Kernel):
    """A kernel that applies operators. `code` gives them, from the numbers of a call."""

    code: Callable[[Sequence[float]], Stretch] = field(kw_only=True)


class Prepared:
    """An operation whose runtime attributes are left open, with its kernels for predicting and for training."""

    def __init__(self, operation: Operation, lengths: Lengths) -> None:
        self.operation = operation
        self.lengths = lengths
        predicting = self._kernel(False)
        self.kernels = predicting, self._kernel(True) if operation.op.uses_mode else predicting

    def _unpack(self, numbers: Any) -> dict[str, Any]:
        found, start = {}, 0
        for name, length in self.lengths:
            found[name] = numbers[start] if length is None else numbers[start : start + length]
            start += 1 if length is None else length
        return found

    def with_numbers(self, numbers: Sequence[float]) -> Operation:
        """Return the operation with these values for its runtime attributes."""
        return self.operation.replace(**self._unpack(tuple(numbers))) if self.lengths else self.operation

    def fixed(self, numbers: Sequence[float]) -> "Prepared":
        """Return the operation with these values of its runtime attributes compiled in."""
        return _prepared(self.with_numbers(numbers), ())

    def _kernel(self, is_train: bool) -> Kernel:
        operation, op = self.operation, self.operation.op

        def function(numbers: Any, *arrays: Any) -> list[Any]:
            key = None
            if op.is_random:
                key, numbers = random.key_from(numbers), numbers[random.KEY_NUMBERS :]
            return operation(arrays, key, is_train, **self._unpack(numbers))

        count = len(operation.output_names)
        donates = tuple((source, target) for target, source in enumerate(operation.mutated, count))
        donates += ((0, 0),) * op.replaces_part
        tables = functools.partial(tables_among, [Instruction(operation, (0, 1), "")], 2) if op.sparse else None
        return OperatorKernel(function, op.name, donates=donates, takes_sparse=True, tables=tables, code=self._code)

    def _code(self, numbers: Sequence[float]) -> Stretch:
        operation = self.with_numbers(numbers[random.KEY_NUMBERS :] if self.operation.op.is_random else numbers)
        count = len(operation.input_names)
        instruction = Instruction(operation, tuple(range(count)), "")
        return Stretch((instruction,), tuple(range(count, count + len(operation.output_names))))


_prepared = functools.lru_cache(maxsize=2048)(Prepared)


def _configured(op: Operator, items: tuple[tuple[str, Any], ...], lengths: Lengths) -> Prepared:
    blanks = {name: 0 if length is None else (0,) * length for name, length in lengths}
    return _prepared(ops.configure(op, {**dict(items), **blanks}), lengths)


_cached = functools.lru_cache(maxsize=2048)(_configured)


def prepare(op: Operator, attrs: Mapping[str, Any]) -> tuple[Prepared, list[float]]:
    """Return the prepared operator, and the values of the runtime attributes as one list."""
    numbers: list[float] = []
    lengths: Lengths = ()
    if op.runtime_names:
        attrs = dict(attrs)
        for name in op.runtime_names:
            if attrs.get(name) is None:
                continue
            try:
                value = op.parse_one(name, attrs.pop(name))
            except ValueError as error:
                raise ops.failure(op, "", error) from None
            if value is not None:
                lengths += ((name, len(value) if isinstance(value, tuple) else None),)
                numbers += value if isinstance(value, tuple) else (value,)
    items = tuple(attrs.items())
    try:
        hash(items)
    except TypeError:
        return _configured(op, items, lengths), numbers
    # A Python operator gets its attributes as text, in which 1 and 1.0 differ.
    return (_configured if isinstance(op, ops.PythonOperator) else _cached)(op, items, lengths), numbers
