"""Questions to the operator registry."""

import inspect
from typing import NamedTuple

from ..ops import OPERATORS, find


class OperatorArguments(NamedTuple):
    """The number of an operator's arguments, their names, and a description of each one's type."""

    narg: int
    names: list[str]
    types: list[str]


def get_all_registered_operators() -> list[str]:
    """Return the names and aliases of all operators."""
    return sorted(OPERATORS)


def get_operator_arguments(op_name: str) -> OperatorArguments:
    """Describe an operator's inputs and attributes."""
    op, types = find(op_name), {}
    for name, item in inspect.signature(op.function).parameters.items():
        if item.kind is not item.KEYWORD_ONLY:
            types[name] = "NDArray-or-Symbol" + ("[]" if item.kind is item.VAR_POSITIONAL else "")
        elif name in op.attributes:
            need = "required" if item.default is item.empty else f"optional, default={item.default!r}"
            types[name] = f"{inspect.formatannotation(item.annotation)}, {need}"
    return OperatorArguments(len(types), list(types), list(types.values()))
