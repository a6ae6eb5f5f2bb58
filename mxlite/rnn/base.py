"""What every symbolic cell has: shared variables, initial states, unrolling, and weights by gate."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import ndarray, symbol
from ..base import MXNetError, Shape, suggest
from ..ndarray import NDArray
from ..symbol import Symbol
from . import steps

# A sequence is one symbol with a time axis ("merged"), or a list with a symbol for each step.
Steps = Any
States = list[Any]
StateInfo = list[dict[str, Any]]
Weights = dict[str, NDArray]


class RNNParams:
    """Variables by name. Cells that are given the same RNNParams share their weights."""

    def __init__(self, prefix: str = "") -> None:
        self._prefix = prefix
        self._params: dict[str, Symbol] = {}

    def get(self, name: str, **kwargs: Any) -> Symbol:
        """Return the variable `prefix + name`, which the first request creates with `kwargs`."""
        full = self._prefix + name
        if full not in self._params:
            self._params[full] = symbol.var(full, **kwargs)
        return self._params[full]


def _time_axis(layout: str) -> int:
    if "T" not in layout:
        raise MXNetError(f"A layout marks time with 'T', as in 'NTC' or 'TNC', but this one is {layout!r}.")
    return layout.index("T")


def _normalize_sequence(
    length: int | None, inputs: Steps, layout: str, merge: bool | None, in_layout: str | None = None
) -> tuple[Steps, int]:
    """Return a sequence merged, as a list, or as it is if `merge` is None, and the position of time in `layout`."""
    axis, given_axis = _time_axis(layout), _time_axis(in_layout or layout)
    if isinstance(inputs, Symbol):
        if merge is None or merge:
            return inputs if axis == given_axis else symbol.swapaxes(inputs, dim1=axis, dim2=given_axis), axis
        if len(inputs.list_outputs()) != 1:
            raise MXNetError("A group of symbols cannot be unrolled: pass list(inputs), with one symbol for each step.")
        if length is None:
            raise MXNetError("The length of the sequence is needed to split it into steps.")
        return list(symbol.split(inputs, axis=given_axis, num_outputs=length, squeeze_axis=True)), axis
    if not isinstance(inputs, (list, tuple)):
        raise MXNetError(f"The inputs of unroll must be a Symbol or a list of them, not {type(inputs).__name__}.")
    if length is not None and len(inputs) != length:
        raise MXNetError(f"To unroll {length} steps takes {length} inputs, not {len(inputs)}.")
    if merge:
        return symbol.concat(*[symbol.expand_dims(step, axis=axis) for step in inputs], dim=axis), axis
    return inputs, axis


def take_weight(args: Weights, name: str) -> NDArray:
    """Remove an array from a dict and return it."""
    if name not in args:
        raise MXNetError(f"The parameters have no {name!r}.{suggest(name, args)} Are they packed, or unpacked?")
    return args.pop(name)


def beside(values: np.ndarray, source: NDArray) -> NDArray:
    """Return values as an array with the dtype and context of `source`. Rearranging on the host compiles nothing."""
    return ndarray.array(values, ctx=source.context, dtype=source.dtype)


class BaseRNNCell:
    """The base of symbolic cells. A subclass has `state_info`, and a `__call__` that builds one step.

    `prefix` starts the names of its nodes and weights. `params` makes it share the weights of another cell.
    """

    _num_hidden: int

    def __init__(self, prefix: str = "", params: RNNParams | None = None) -> None:
        self._prefix = prefix
        self._params, self._own_params = (RNNParams(prefix), True) if params is None else (params, False)
        self._modified = False
        self.reset()

    def reset(self) -> None:
        """Restart the numbering of steps and states, to build another graph."""
        self._init_counter = self._counter = -1
        for child in getattr(self, "_cells", ()):
            child.reset()

    def __call__(self, inputs: Symbol, states: States) -> tuple[Symbol, States]:
        """Build one step: from a batch of inputs and the states, to the output and the next states."""
        raise NotImplementedError(f"{type(self).__name__} must define __call__(inputs, states).")

    @property
    def params(self) -> RNNParams:
        """The cell's variables."""
        self._own_params = False
        return self._params

    @property
    def state_info(self) -> StateInfo:
        """The shape and layout of each state. A batch size of 0 is left to be inferred."""
        raise NotImplementedError(f"{type(self).__name__} must define the property state_info.")

    @property
    def state_shape(self) -> list[Shape]:
        """The shape of each state."""
        return [info["shape"] for info in self.state_info]

    @property
    def _gate_names(self) -> Sequence[str]:
        return ()

    @property
    def _num_gates(self) -> int:
        return len(self._gate_names)

    def begin_state(self, func: Callable[..., Symbol] = symbol.zeros, **kwargs: Any) -> States:
        """Return the first states, made by `func`: zeros, or for instance inputs of the graph with `mx.sym.var`."""
        self._check_unmodified()
        states = []
        for info in self.state_info:
            self._init_counter += 1
            states.append(func(name=f"{self._prefix}begin_state_{self._init_counter}", **{**kwargs, **(info or {})}))
        return states

    def unpack_weights(self, args: Weights) -> Weights:
        """Return the parameters with this cell's split by gate, a form that fused and unfused cells share."""
        args = dict(args)
        for whole, parts in self._names_by_gate():
            stacked = take_weight(args, whole)
            if len(stacked) != self._num_hidden * len(parts):
                raise MXNetError(f"{whole} has {len(stacked)} rows, not {len(parts)} gates of {self._num_hidden}.")
            args.update(zip(parts, (beside(rows, stacked) for rows in np.split(stacked.asnumpy(), len(parts)))))
        return args

    def pack_weights(self, args: Weights) -> Weights:
        """Undo `unpack_weights`."""
        args = dict(args)
        for whole, parts in self._names_by_gate():
            gates = [take_weight(args, name) for name in parts]
            args[whole] = beside(np.concatenate([gate.asnumpy() for gate in gates]), gates[0])
        return args

    def unroll(
        self,
        length: int,
        inputs: Steps,
        begin_state: States | None = None,
        layout: str = "NTC",
        merge_outputs: bool | None = None,
    ) -> tuple[Steps, States]:
        """Build `length` steps, and return their outputs and the last states.

        `inputs` is a symbol laid out as `layout`, or a list with one for each step. The outputs are one symbol if
        `merge_outputs` is True, a list if it is False, and otherwise whichever the cell has at hand.
        """
        self.reset()
        steps, _ = _normalize_sequence(length, inputs, layout, False)
        states, outputs = self._first_states(begin_state), []
        for step in steps:
            output, states = self(step, states)
            outputs.append(output)
        return _normalize_sequence(length, outputs, layout, merge_outputs)[0], states

    def _first_states(self, given: States | None) -> States:
        return self.begin_state() if given is None else given

    def _check_unmodified(self) -> None:
        if self._modified:
            raise MXNetError(f"This {type(self).__name__} is wrapped by a modifier cell: use that cell in its place.")

    def _check_states(self, states: States) -> None:
        wanted = len(self.state_info)
        if not hasattr(states, "__len__") or len(states) < wanted:
            raise MXNetError(f"{type(self).__name__} needs a list of {wanted} states, such as begin_state() returns.")

    def _names_by_gate(self) -> list[tuple[str, list[str]]]:
        """Pair the name of each stacked weight and bias with the names of its gates."""
        return [
            (f"{self._prefix}{source}_{kind}", [f"{self._prefix}{source}{gate}_{kind}" for gate in self._gate_names])
            for source, kind in itertools.product(("i2h", "h2h"), ("weight", "bias"))
            if self._gate_names
        ]

    def _create_weights(self, **inits: Any) -> None:
        """Make the four variables, under the attribute names that users' subclasses know."""
        self._iW, self._iB, self._hW, self._hB = (
            self.params.get(name, init=inits.get(name)) for name in ("i2h_weight", "i2h_bias", "h2h_weight", "h2h_bias")
        )

    def _next_step(self, states: States) -> str:
        """Count a step, and return the prefix of its nodes."""
        self._check_states(states)
        self._counter += 1
        return f"{self._prefix}t{self._counter}_"

    def _get_activation(self, inputs: Symbol, activation: steps.Activation, **kwargs: Any) -> Symbol:
        return steps.activate(symbol, inputs, activation, **kwargs)
