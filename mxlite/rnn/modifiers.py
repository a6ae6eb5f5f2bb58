"""Cells that wrap another cell and change what it gives."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from .. import symbol
from ..base import MXNetError
from ..symbol import Symbol
from .base import BaseRNNCell, RNNParams, StateInfo, States, Steps, Weights, _normalize_sequence
from .containers import BidirectionalCell
from .fused import FusedRNNCell
from .steps import zoneout


class ModifierCell(BaseRNNCell):
    """The base of wrappers, which have the weights and states of `base_cell` and are used in its place."""

    def __init__(self, base_cell: BaseRNNCell) -> None:
        super().__init__()
        self.base_cell = base_cell
        base_cell._modified = True

    @contextlib.contextmanager
    def _unwrapped(self) -> Iterator[BaseRNNCell]:
        self.base_cell._modified = False
        try:
            yield self.base_cell
        finally:
            self.base_cell._modified = True

    @property
    def params(self) -> RNNParams:
        self._own_params = False
        return self.base_cell.params

    @property
    def state_info(self) -> StateInfo:
        return self.base_cell.state_info

    def begin_state(self, func: Callable[..., Symbol] = symbol.zeros, **kwargs: Any) -> States:
        """Return the first states of the wrapped cell. `init_sym` is another name for `func`."""
        self._check_unmodified()
        with self._unwrapped() as cell:
            return cell.begin_state(func=kwargs.pop("init_sym", func), **kwargs)

    def unpack_weights(self, args: Weights) -> Weights:
        return self.base_cell.unpack_weights(args)

    def pack_weights(self, args: Weights) -> Weights:
        return self.base_cell.pack_weights(args)


class ZoneoutCell(ModifierCell):
    """In training, keeps the previous step's value for a random share of the outputs and of the states."""

    def __init__(self, base_cell: BaseRNNCell, zoneout_outputs: float = 0.0, zoneout_states: float = 0.0) -> None:
        if isinstance(base_cell, (FusedRNNCell, BidirectionalCell)):
            remedy = "unfuse() it first" if isinstance(base_cell, FusedRNNCell) else "wrap each of its two cells"
            raise MXNetError(f"Zoneout acts step by step, and a {type(base_cell).__name__} has no steps: {remedy}.")
        super().__init__(base_cell)
        self.zoneout_outputs, self.zoneout_states = zoneout_outputs, zoneout_states

    def reset(self) -> None:
        super().reset()
        self.prev_output: Symbol | None = None

    def __call__(self, inputs: Symbol, states: States) -> tuple[Symbol, States]:
        output, following = self.base_cell(inputs, states)
        previous = symbol.zeros_like(output) if self.prev_output is None else self.prev_output
        self.prev_output = output = zoneout(symbol, self.zoneout_outputs, output, previous)
        return output, [zoneout(symbol, self.zoneout_states, new, old) for new, old in zip(following, states)]


def _add_input(output: Symbol, given: Symbol) -> Symbol:
    return symbol.elemwise_add(output, given, name=f"{output.name}_plus_residual")


class ResidualCell(ModifierCell):
    """Adds a cell's input to its output."""

    def __call__(self, inputs: Symbol, states: States) -> tuple[Symbol, States]:
        output, following = self.base_cell(inputs, states)
        return _add_input(output, inputs), following

    def unroll(
        self,
        length: int,
        inputs: Steps,
        begin_state: States | None = None,
        layout: str = "NTC",
        merge_outputs: bool | None = None,
    ) -> tuple[Steps, States]:
        self.reset()
        with self._unwrapped() as cell:
            outputs, last = cell.unroll(
                length, inputs=inputs, begin_state=begin_state, layout=layout, merge_outputs=merge_outputs
            )
        merged = isinstance(outputs, Symbol)
        given, _ = _normalize_sequence(length, inputs, layout, merged)
        return _add_input(outputs, given) if merged else list(map(_add_input, outputs, given)), last
