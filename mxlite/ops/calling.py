"""How the arguments of `mx.nd.X(...)` and `mx.sym.X(...)` divide into arrays and attributes."""

from collections.abc import Callable, MutableMapping, Sequence
from typing import Any

from .operation import Operation, failure
from .registry import OPERATORS, Operator

# The sub-namespaces of `mx.nd` and `mx.sym`, by the prefix of the operators that they hold.
NAMESPACES = {"contrib": "_contrib_", "linalg": "_linalg_", "image": "_image_"}


def divide(
    op: Operator, args: Sequence[Any], kwargs: dict[str, Any], kind: type
) -> tuple[list[Any], dict[str, Any], dict[str, Any]]:
    """Return the arrays given by position, those given by name, and the attributes. Arrays are instances of `kind`.

    Only an operator with `*data` has arrays by position; for the others they are named here.
    """
    positional: list[Any] = []
    if op.variadic:
        positional = list(args[0] if len(args) == 1 and isinstance(args[0], (list, tuple)) else args)
    elif args:
        names = (*op.array_names, *op.attributes)
        if len(args) > len(names):
            raise failure(op, "", f"it takes {len(names)} arguments ({', '.join(names)}), but got {len(args)}")
        for name in names[: len(args)]:
            if name in kwargs:
                raise failure(op, "", f"{name!r} is given both by position and by name")
        kwargs = {**dict(zip(names, args)), **kwargs}
    named, attributes = {}, {}
    for name, value in kwargs.items():
        if name in op.array_names or (isinstance(value, kind) and name not in op.attributes):
            if value is not None:
                named[name] = value
        else:
            attributes[name] = value
    for name, value in (*enumerate(positional), *named.items()):
        if not isinstance(value, kind):
            found = f"{type(value).__module__}.{type(value).__name__}"
            raise TypeError(f"{op.name}: the input {name!r} must be of type {kind.__name__}, not {found}.")
    if op.variadic and attributes.get("num_args") is None:
        attributes["num_args"] = len(positional) + len(named)
    return positional, named, attributes


def arrange(operation: Operation, positional: list[Any], named: dict[str, Any], layer: str = "") -> list[Any]:
    """Return an operation's inputs in order, with None for each that was not given."""
    names = operation.input_names
    unused = [name for name in named if name not in names[len(positional) :]]
    if unused or len(positional) > len(names):
        got = repr(unused[0]) if unused else f"{len(positional)} inputs"
        raise failure(operation.op, layer, f"with these attributes its inputs are {list(names)}, but it got {got}")
    return positional + [named.get(name) for name in names[len(positional) :]]


def populate(
    namespace: MutableMapping[str, Any], make: Callable[[Operator], Callable[..., Any]], prefix: str = ""
) -> None:
    """Give a module a function for each operator whose name starts with `prefix`, unless it defines its own.

    The prefix is dropped from the names, except for "_". Without one, the operators with public names are added.
    """
    for name, op in OPERATORS.items():
        if name.startswith(prefix) and (prefix or not name.startswith("_")):
            namespace.setdefault(name if prefix == "_" else name.removeprefix(prefix), make(op))
