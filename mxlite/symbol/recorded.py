"""Reading the tape as a symbol."""

import itertools
from typing import Any

from .. import tape
from ..base import MXNetError
from ..ndarray import NDArray
from ..ndarray.prepared import OperatorKernel
from .composition import compose
from .creation import var


def symbol_of(array: NDArray) -> Any:
    """Return the symbol of the recorded operations that made an array."""
    if not isinstance(array, NDArray) or array._node is None or array._node[0].freed:
        raise MXNetError("get_symbol() needs an NDArray that was computed under record(), before backward() frees it.")
    head = array._node
    entries, waiting = {head[0]}, [head[0]]
    while waiting:
        new = {parent[0] for parent in waiting.pop().parents if parent is not None} - entries
        entries |= new
        waiting += new
    numbers = itertools.count()
    # By entry, and for inputs that are not on the tape by value.
    symbols: dict[Any, list[Any]] = {}

    def symbol_at(node: tape.Output | None, value: Any = None) -> Any:
        key, index = node or (value, 0)
        if key not in symbols:
            symbols[key] = [var(f"var{next(numbers)}")]
        return symbols[key][index]

    for entry in sorted(entries, key=lambda entry: entry.order):
        if entry.sinks and not entry.parents and not hasattr(entry, "step"):
            continue
        kernel = entry.step.kernel if hasattr(entry, "step") else None
        if not isinstance(kernel, OperatorKernel):
            raise MXNetError("get_symbol() cannot express the Python code or the backward pass that made this array.")
        registers = list(map(symbol_at, entry.parents, entry.inputs))
        code = kernel.code(entry.numbers)
        for item in code.instructions:
            inputs = [registers[at] for at in item.inputs]
            registers.extend(compose(item.operation.op, inputs, vars(item.operation.attrs), item.layer or None))
        symbols[entry] = [registers[at] for at in code.outputs]
    return symbol_at(head)
