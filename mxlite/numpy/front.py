"""What NumPy-style functions need from arrays or from symbols, so that each is written once for both."""

import functools
import inspect
import sys
from collections.abc import Callable, Iterable, MutableMapping
from types import ModuleType
from typing import Any

from ..ops import Operator

Function = Callable[..., Any]


class Front:
    """The way to apply operators to one kind of operand, and the functions bound to it.

    Attributes:
        kind: The class of the operands: `mx.np.ndarray` or `Symbol`.
        classic: Makes the function of a classic operator, given the operator and a name for it.
    """

    kind: type[Any]
    classic: Callable[[Operator, str], Function]

    def __init__(self) -> None:
        self.functions: dict[str, Function] = {}

    def call(self, op: str, /, *inputs: Any, out: Any = None, ctx: Any = None, **attrs: Any) -> Any:
        """Apply an operator. Return one result, or a list if there are several."""
        raise NotImplementedError

    def operand(self, value: Any, ctx: Any = None) -> Any:
        """Return a value as an instance of `kind`, or raise TypeError. Plain data goes to `ctx`."""
        raise NotImplementedError

    def check_positions(self, indices: Any, source: Any, axis: int) -> bool:
        """Raise IndexError if an index lies outside an axis. Return False if that cannot be known yet."""
        return False

    def beside(self, operand: Any, number: Any, dtype: str = "float32") -> Any:
        """Return an operand, converted to `dtype` if its own would drop the fraction of a number."""
        return operand

    def about_number(self, number: Any) -> dict[str, Any]:
        """Return the attributes that describe a number beside an operand."""
        return {"scalar": number}

    def bind(self, functions: Iterable[Function]) -> dict[str, Function]:
        """Return functions whose first parameter is a Front, by name and with this one filled in."""
        return {function.__name__: self._bound(function) for function in functions}

    def _bound(self, function: Function) -> Function:
        @functools.wraps(function)
        def bound(*args: Any, **kwargs: Any) -> Any:
            return function(self, *args, **kwargs)

        signature = inspect.signature(function)
        return described(bound, function.__name__, function.__doc__, list(signature.parameters.values())[1:])


def described(function: Any, name: str, doc: str | None, parameters: list[inspect.Parameter] | None = None) -> Function:
    """Give a generated function its name, and what `help()` shows."""
    function.__name__ = function.__qualname__ = name
    function.__doc__ = doc
    if parameters is not None:
        function.__signature__ = inspect.Signature(parameters)
    return function


def written_in(module: ModuleType) -> list[Function]:
    """Return the public functions that a module defines."""
    found = inspect.getmembers(module, inspect.isfunction)
    return [function for name, function in found if function.__module__ == module.__name__ and name[0] != "_"]


def publish(members: MutableMapping[str, Any], functions: dict[str, Function]) -> None:
    """Add functions to a module's globals, unless it has its own of the same name."""
    members.update(functions | dict(members))
    members["__all__"] = [name for name in members if not name.startswith("_") and name not in ("publish", "submodule")]


def submodule(name: str, functions: dict[str, Function]) -> ModuleType:
    """Return an importable module that holds only these functions."""
    module = sys.modules[name] = ModuleType(name)
    publish(vars(module), functions)
    return module
