"""Blocks made of other blocks, or of a function."""

from collections.abc import Callable, Iterator
from typing import Any

from ... import ndarray
from ...base import suggest
from ..block import Block, HybridBlock


class Chain(Block):
    """What the sequential containers share: `add`, indexing, slicing and iteration."""

    _is_sequence = True

    def add(self, *blocks: Block) -> None:
        """Append blocks."""
        for block in blocks:
            self.register_child(block)

    def __len__(self) -> int:
        return len(self._children)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._children.values())

    def __getitem__(self, key: int | slice) -> Any:
        chosen = list(self._children.values())[key]
        if not isinstance(key, slice):
            return chosen
        part = type(self)(prefix=self._prefix)
        part.add(*chosen)
        return part

    def _in_turn(self, x: Any, others: tuple[Any, ...]) -> Any:
        for block in self._children.values():
            x, others = block(x, *others), ()
        return x


class Sequential(Chain):
    """Run blocks one after another. Further arguments go to the first."""

    def forward(self, x: Any, *args: Any) -> Any:
        return self._in_turn(x, args)


class HybridSequential(Chain, HybridBlock):
    """Run HybridBlocks one after another, as one graph once hybridized. Further arguments go to the first."""

    def hybrid_forward(self, F: Any, x: Any, *args: Any) -> Any:
        return self._in_turn(x, args)


def _name_of(function: Any) -> str:
    if callable(function):
        return getattr(function, "__name__", type(function).__name__)
    if not isinstance(function, str) or not hasattr(ndarray, function):
        raise ValueError(f"{function!r} is neither a function nor an operator.{suggest(function, dir(ndarray))}")
    return function


class Lambda(Block):
    """A function of arrays, or the name of an operator, as a block."""

    def __init__(self, function: str | Callable[..., Any], prefix: str | None = None) -> None:
        super().__init__(prefix=prefix)
        self._func_name, self._func = _name_of(function), function

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._func_name})"

    def forward(self, *args: Any) -> Any:
        return (getattr(ndarray, self._func) if isinstance(self._func, str) else self._func)(*args)


class HybridLambda(HybridBlock):
    """A function `(F, x, ...)`, or the name of an operator, as a HybridBlock."""

    def __init__(self, function: str | Callable[..., Any], prefix: str | None = None) -> None:
        super().__init__(prefix=prefix)
        self._func_name, self._func = _name_of(function), function

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._func_name})"

    def hybrid_forward(self, F: Any, x: Any, *args: Any) -> Any:
        return getattr(F, self._func)(x, *args) if isinstance(self._func, str) else self._func(F, x, *args)
