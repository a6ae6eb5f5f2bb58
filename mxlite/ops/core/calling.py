"""How the arguments of `mx.nd.X(...)` and `mx.sym.X(...)` divide into arrays and attributes."""

from collections.abc import Callable, MutableMapping, Sequence
from typing import Any

from .operation import Operation, failure
from .registry import OPERATORS, Operator

# The sub-namespaces of `mx.nd` and `mx.sym`, by the prefix of the operators that they hold.
NAMESPACES = {"contrib": "_contrib_", "linalg": "_linalg_", "image": "_image_"}


def divide(
    op: Operator, args: Sequence[Any], kwargs: dict[str, Any], kind: Any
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
    for place, value in (*enumerate(positional), *named.items()):
        if not isinstance(value, kind):
            found = f"{type(value).__module__}.{type(value).__name__}"
            raise TypeError(f"{op.name}: the input {place!r} must be {kind.noun}, not {found}.")
    if op.counts_inputs and attributes.get("num_args") is None:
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


def namespace(
    members: MutableMapping[str, Any], make: Callable[[Operator, str], Callable[..., Any]], prefix: str = ""
) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """Return a module's `__getattr__` and `__dir__`, which offer the operators whose names start with `prefix`.

    The prefix is dropped from the names, except for "_". Without one, the operators with public names are offered.
    """

    def offered() -> dict[str, str]:
        names = (name for name in OPERATORS if name.startswith(prefix) and (prefix or not name.startswith("_")))
        return {name if prefix == "_" else name.removeprefix(prefix): name for name in names}

    def list_names() -> list[str]:
        return sorted({*members, *offered()})

    def get(name: str) -> Any:
        if name == "__all__":
            return [item for item in list_names() if not item.startswith("_")]
        full = offered().get(name)
        if full is None:
            raise AttributeError(name)
        return members.setdefault(name, make(OPERATORS[full], name))

    return get, list_names


def split_attributes(indices_or_sections: Any, axis: int, squeeze_axis: bool) -> dict[str, Any]:
    """Return the attributes of `_split_v2` for a number of equal parts, or for the positions to split before."""
    if isinstance(indices_or_sections, (tuple, list)):
        return {"indices": (0, *indices_or_sections), "axis": axis, "squeeze_axis": squeeze_axis}
    return {"indices": (), "sections": indices_or_sections, "axis": axis, "squeeze_axis": squeeze_axis}
