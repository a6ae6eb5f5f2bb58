"""Symbol, the outputs of a graph."""

import functools
import sys
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

from ..base import MXNetError, NotImplementedForSymbol, PathLike, numeric_types, suggest
from ..executor.binding import check_names
from ..formats.atomic import atomic_write
from ..graph import Graph, Node, Output, from_json, to_json
from ..graph.nodes import HIDDEN, operation_for, stored_key
from ..ops.core.methods import OperatorMethods
from ..ops.core.overloads import Arithmetic, Overload
from .bindable import Bindable
from .composition import Handle, compose


def combine(overload: Overload, lhs: Any, rhs: Any) -> Any:
    """Apply a function to two symbols of one shape, or to a symbol and a number, or to two numbers."""
    for operand in (lhs, rhs):
        if not isinstance(operand, (Handle, *numeric_types)):
            raise TypeError(f"An operand must be a Symbol or a number, not {type(operand).__name__}.")
    if not isinstance(lhs, Handle):
        return (
            compose(overload.scalar_first, [rhs], {"scalar": lhs})
            if isinstance(rhs, Handle)
            else overload.numbers(lhs, rhs)
        )
    if isinstance(rhs, Handle):
        return compose(overload.same, [lhs, rhs], {})
    return compose(overload.scalar, [lhs], {"scalar": rhs})


def _needs_values(name: str) -> Callable[..., NoReturn]:
    def method(self: "Symbol", *args: Any, **kwargs: Any) -> NoReturn:
        raise NotImplementedForSymbol(f"{name} needs values, and a Symbol has none: bind it, or use an NDArray.")

    return method


def _listed(node: Node) -> dict[str, str]:
    """Return a node's attributes, with the hidden ones under both of their names."""
    return node.attrs | {key: node.attrs[stored_key(key)] for key in HIDDEN if stored_key(key) in node.attrs}


def _without_amp_cast(node: Node, inputs: list[Output]) -> list[Output] | None:
    return inputs if node.operation and node.operation.op.name in ("amp_cast", "amp_multicast") else None


class Symbol(Bindable, Arithmetic, OperatorMethods):
    """One or more outputs of a graph of operators. Make one with `mx.sym.var` and the operators of `mx.sym`."""

    _combine = staticmethod(combine)
    # A node may be in many symbols, so a change of its outputs' names outdates the index of each.
    _renamings = 0

    def _operator(self, name: str) -> Callable[..., Any]:
        return getattr(sys.modules[__package__], name)

    @property
    def handle(self) -> "Symbol":
        """What stands for the symbol where MXNet passes a C pointer."""
        return self

    def _node(self) -> Node | None:
        nodes = {head.node for head in self.heads}
        return nodes.pop() if len(nodes) == 1 else None

    @property
    def name(self) -> str | None:
        """The name of the node, or None for a group of several."""
        node = self._node()
        return node.name if node else None

    def __repr__(self) -> str:
        name = self.name or f"group [{', '.join(head.node.name for head in self.heads)}]"
        return f"<{type(self).__name__} {name}>"

    # Inputs and outputs

    def list_arguments(self) -> list[str]:
        """Name the variables other than auxiliary states, in depth-first order."""
        return [node.name for node in self.graph.arguments]

    def list_auxiliary_states(self) -> list[str]:
        """Name the variables that operators keep their state in, such as BatchNorm's moving averages."""
        return [node.name for node in self.graph.aux]

    def list_inputs(self) -> list[str]:
        """Name all the variables."""
        return [node.name for node in self.graph.variables]

    def list_outputs(self) -> list[str]:
        """Name the outputs."""
        return [head.name for head in self.heads]

    def get_internals(self) -> "Symbol":
        """Return a group of every variable and every operator's outputs."""
        internals = type(self)(self._internals.heads)
        # Programs write `get_internals()[name]` for name after name, so the copies share one index.
        internals._positions = self._internals._current_positions()
        return internals

    @functools.cached_property
    def _internals(self) -> "Symbol":
        return Symbol([output for node in self.graph.nodes for output in node.outputs])

    def get_children(self) -> "Symbol | None":
        """Return a group of the inputs of the last node, or None for a variable."""
        inputs = [item for node in dict.fromkeys(head.node for head in self.heads) for item in node.inputs]
        return type(self)(inputs) if inputs else None

    def __len__(self) -> int:
        return len(self.heads)

    def __iter__(self) -> Iterator["Symbol"]:
        return (type(self)([head]) for head in self.heads)

    @functools.cached_property
    def _positions(self) -> tuple[int, dict[str, int | None]]:
        """How many nodes had been renamed, and each output's position by its name then: None if several share it."""
        found: dict[str, int | None] = {}
        for at, name in enumerate(self.list_outputs()):
            found[name] = None if name in found else at
        return Symbol._renamings, found

    def _current_positions(self) -> tuple[int, dict[str, int | None]]:
        if self._positions[0] != Symbol._renamings:
            del self._positions
        return self._positions

    def _position(self, name: str) -> int:
        positions = self._current_positions()[1]
        if name not in positions:
            raise ValueError(f"No output is named {name!r}.{suggest(name, positions)}")
        if (found := positions[name]) is None:
            raise ValueError(f"Several outputs are named {name!r}.")
        return found

    def __getitem__(self, index: int | str | slice) -> "Symbol":
        """Select outputs by position or name."""
        if isinstance(index, str):
            index = self._position(index)
        if isinstance(index, slice):
            return type(self)(self.heads[index])
        if not hasattr(index, "__index__"):
            raise TypeError(f"A symbol's outputs are selected by position or name, not by {index!r}: see slice().")
        if not -len(self) <= index < len(self):
            raise IndexError(f"There is no output {index}: the symbol has {len(self)}.")
        return type(self)([self.heads[index]])

    # Attributes

    def attr(self, key: str) -> str | None:
        """Return an attribute of the node, or None."""
        node = self._node()
        if node is None:
            return None
        if key == "name":
            return node.name
        if key == "op_name":
            return node.operation.op.name if node.operation else "null"
        return node.attrs.get(key, node.attrs.get(f"__{key}__"))

    def list_attr(self, recursive: bool = False) -> dict[str, str]:
        """Return the attributes of the node."""
        if recursive:
            raise DeprecationWarning("list_attr(recursive=True) is no longer offered: use attr_dict().")
        return _listed(self.heads[0].node)

    def attr_dict(self) -> dict[str, dict[str, str]]:
        """Return the attributes of every node that has any, by its name."""
        return {node.name: _listed(node) for node in self.graph.nodes if node.attrs}

    def _set_attr(self, **kwargs: str) -> None:
        """Change attributes of the node, in every symbol that contains it."""
        node = self._node()
        if node is None:
            raise MXNetError("Attributes belong to one node, but this symbol is a group.")
        for key, value in kwargs.items():
            if not isinstance(value, str):
                raise ValueError(f"The attribute {key!r} must be a string, not {value!r}.")
            op = node.operation and node.operation.op
            Symbol._renamings += key == "name" or bool(op and op.accepts(key))
            if key == "name":
                node.name = value
            elif op and op.accepts(key) and key not in HIDDEN:
                attrs = node.attrs | {key: value}
                node.operation = operation_for(op, attrs, node.name, len(node.inputs), node.subgraphs)
                node.attrs = attrs
            else:
                node.attrs[f"__{key}__" if op and not key.startswith("__") else stored_key(key)] = value

    # Composing

    def __call__(self, *args: "Symbol", **kwargs: Any) -> "Symbol":
        """Return a copy with variables replaced by symbols, given in the order of the arguments or by name."""
        name = kwargs.pop("name", None)
        if args and kwargs:
            raise TypeError("Give the inputs either by position or by name, not both.")
        names = self.list_inputs()
        if len(args) > len(names):
            raise MXNetError(f"The symbol has {len(names)} inputs, but {len(args)} were given.")
        check_names(kwargs, names, "inputs")
        given = dict(zip(names, args)) | kwargs
        for key, symbol in given.items():
            if not isinstance(symbol, Handle):
                raise TypeError(f"The input {key!r} must be a Symbol, not {type(symbol).__name__}.")
        sources = {key: [symbol._single(f"The input {key!r}")] for key, symbol in given.items()}
        heads = self.graph.rewritten(lambda node, _: None if node.operation else sources.get(node.name))
        if name and heads[0].node.operation:
            heads[0].node.name = name
        return type(self)(heads)

    def _compose(self, *args: "Symbol", **kwargs: Any) -> None:
        """Like a call, in place."""
        self.heads = self(*args, **kwargs).heads
        for derived in ("graph", "_internals", "_positions"):
            vars(self).pop(derived, None)

    def astype(self, dtype: Any = None, **kwargs: Any) -> "Symbol":
        """Convert to another dtype."""
        return self._operator("cast")(self, dtype=dtype, **kwargs)

    def reshape(self, *shape: Any, **kwargs: Any) -> "Symbol":
        """Apply `reshape`. The shape may be given size by size."""
        args = (shape,) if len(shape) > 1 and all(isinstance(size, numeric_types) for size in shape) else shape
        return self._operator("reshape")(self, *args, **kwargs)

    def broadcast_to(self, *args: Any, **kwargs: Any) -> "Symbol":
        """Apply `broadcast_to`."""
        return self._operator("broadcast_to")(self, *args, **kwargs)

    def flatten(self, inplace: bool = False, **kwargs: Any) -> "Symbol":
        """Apply `flatten`. `inplace` is a hint, for code that is written for arrays too."""
        return self._operator("flatten")(self, **kwargs)

    def expand_dims(self, axis: int, inplace: bool = False, **kwargs: Any) -> "Symbol":
        """Apply `expand_dims`. `inplace` is a hint, for code that is written for arrays too."""
        return self._operator("expand_dims")(self, axis=axis, **kwargs)

    def squeeze(self, axis: Any = None, inplace: bool = False, **kwargs: Any) -> "Symbol":
        """Apply `squeeze`. `inplace` is a hint, for code that is written for arrays too."""
        return self._operator("squeeze")(self, axis=axis, **kwargs)

    def as_nd_ndarray(self) -> "Symbol":
        """Return the outputs as a symbol that follows `mx.nd`."""
        return self if type(self) is Symbol else Symbol(self.heads)

    def as_np_ndarray(self) -> Any:
        """Return the outputs as a symbol that follows `mx.np`."""
        return Handle.numpy(self.heads)

    def get_backend_symbol(self, backend: str) -> "Symbol":
        """Return a copy. `backend` is a tuning hint: XLA fuses every graph when it is bound."""
        return self.__copy__()

    __bool__ = _needs_values("A truth value")
    asnumpy, asscalar, wait_to_read = map(_needs_values, ("asnumpy()", "asscalar()", "wait_to_read()"))
    copy, as_in_context = map(_needs_values, ("copy()", "as_in_context()"))
    detach, backward = map(_needs_values, ("detach()", "backward()"))

    # Saving

    def tojson(self, remove_amp_cast: bool = True) -> str:
        """Return the graph as MXNet's JSON, by default without its mixed-precision casts."""
        return to_json(Graph(self.graph.rewritten(_without_amp_cast)) if remove_amp_cast else self.graph)

    def save(self, fname: PathLike, remove_amp_cast: bool = True) -> None:
        """Write `tojson()` to a file. If that fails, an earlier file is left whole."""
        text = self.tojson(remove_amp_cast)
        with atomic_write(fname) as stream:
            stream.write(text.encode())

    def debug_str(self) -> str:
        """Describe the graph, with a line for each node."""
        lines = [f"Outputs: {', '.join(self.list_outputs())}"]
        for node in self.graph.nodes:
            parts = [*(item.name for item in node.inputs), *(f"{key}={value}" for key, value in node.attrs.items())]
            lines.append(
                f"{node.name} = {node.operation.op.name if node.operation else 'Variable'}({', '.join(parts)})"
            )
        return "\n".join(lines)

    def __getstate__(self) -> dict[str, Any]:
        return {"handle": self.tojson(remove_amp_cast=False)}

    def __setstate__(self, pickled: dict[str, Any]) -> None:
        self.heads = tuple(from_json(pickled["handle"], "The pickled symbol"))

    def __copy__(self) -> "Symbol":
        return type(self)(self.graph.rewritten(lambda node, inputs: None))

    def __deepcopy__(self, memo: dict[int, Any]) -> "Symbol":
        return self.__copy__()


Handle.plain = Symbol
