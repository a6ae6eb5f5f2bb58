"""Making nodes: variables, and operators applied to symbols."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from .. import ops
from ..base import MXNetError
from ..graph import Graph, Node, Output
from ..graph.nodes import HIDDEN, is_note, operation_for, stored_key
from ..graph.serialization import suggest_initializers
from ..ops import Operator
from ..ops.core import calling
from .scopes import AttrScope, NameManager


class Handle:
    """Some outputs of a graph: the part of a Symbol that composition needs."""

    noun = "a Symbol"
    # The class of the result of an operator without inputs. Others take the class of their first input.
    plain: Any
    numpy: Any

    def __init__(self, handle: Any) -> None:
        heads = handle.heads if isinstance(handle, Handle) else tuple(handle or ())
        self.heads: tuple[Output, ...] = heads

    @functools.cached_property
    def graph(self) -> Graph:
        """The nodes that the outputs depend on."""
        return Graph(self.heads)

    def _single(self, use: str) -> Output:
        if len(self.heads) != 1:
            names = ", ".join(head.name for head in self.heads)
            raise MXNetError(f"{use} takes one output, but this symbol has {len(self.heads)} ({names}): index it.")
        return self.heads[0]


def notes(attr: Mapping[str, str] | None) -> dict[str, str]:
    """Return the attributes of the enclosing AttrScopes, overridden by `attr`, as they are stored."""
    found = AttrScope.current.get(attr)
    for key, value in found.items():
        if not isinstance(value, str):
            raise ValueError(f"The attribute {key!r} must be a string, not {value!r}.")
    return {stored_key(key): value for key, value in found.items()}


def function_for(op: Operator, alias: str) -> Callable[..., Any]:
    """Return the function `mx.sym.X` of an operator."""

    @functools.wraps(op.function, assigned=("__doc__",))
    def function(*args: Any, name: str | None = None, attr: Any = None, out: None = None, **kwargs: Any) -> Any:
        if out is not None:
            raise TypeError(f"{alias}: `out` is for NDArrays; a symbol has no memory to write to.")
        positional, named, attributes = calling.divide(op, args, kwargs, Handle)
        return _apply(op, positional, named, attributes, NameManager.current.get(name, alias.lower()), attr)

    function.__name__ = function.__qualname__ = alias
    return function


def compose(
    op: str | Operator,
    inputs: Sequence[Any],
    attrs: Mapping[str, Any],
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
) -> Any:
    """Apply an operator to symbols, given in order. Inputs that are left out become variables.

    A control-flow operator gets its bodies as the attribute `subgraphs`, a tuple of Graphs.
    """
    hint = op if isinstance(op, str) else op.name
    op = ops.find(op) if isinstance(op, str) else op
    attrs = {"num_args": len(inputs), **attrs} if op.counts_inputs else attrs
    return _apply(op, list(inputs), {}, attrs, NameManager.current.get(name, hint.lower()), attr)


def _apply(
    op: Operator, positional: list[Any], named: dict[str, Any], given: Mapping[str, Any], name: str, attr: Any
) -> Any:
    attr = {key: value.dumps() if hasattr(value, "dumps") else str(value) for key, value in (attr or {}).items()}
    attrs = {key if is_note(key) or op.accepts(key) else f"__{key}__": value for key, value in notes(attr).items()}
    for key, value in given.items():
        is_argument = key not in HIDDEN or key in op.attributes
        if key != "subgraphs" and (text := op.spell(key, value)) is not None:
            attrs[key if is_argument else stored_key(key)] = text
    # MXNet counts the inputs in an attribute only where nothing else tells their number.
    if op.inputs and "num_args" not in op.attributes:
        attrs.pop("num_args", None)
    operation = operation_for(op, attrs, name, len(positional) + len(named), given.get("subgraphs", ()))
    symbols = calling.arrange(operation, positional, named, name)
    inputs = [
        Output(Node(None, f"{name}_{input_name}", dict(attrs)), 0)
        if symbol is None
        else symbol._single(f"The input {input_name!r} of {name} ({op.name})")
        for input_name, symbol in zip(operation.input_names, symbols)
    ]
    node = Node(operation, name, attrs, inputs)
    suggest_initializers(node)
    first = next((symbol for symbol in symbols if symbol is not None), None)
    return (Handle.plain if first is None else type(first))(node.outputs)
