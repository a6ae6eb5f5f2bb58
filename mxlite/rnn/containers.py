"""Cells made of other cells: a stack, and a pair that reads in both directions."""

from collections.abc import Callable, Iterator
from typing import Any

from .. import symbol
from ..base import MXNetError
from ..symbol import Symbol
from .base import BaseRNNCell, RNNParams, StateInfo, States, Steps, Weights, _normalize_sequence


class _Container(BaseRNNCell):
    """A cell whose states and weights are those of its children, in order."""

    def __init__(self, params: RNNParams | None) -> None:
        super().__init__("", params)
        self._override_cell_params = params is not None
        self._cells: list[BaseRNNCell] = []

    def _adopt(self, cell: BaseRNNCell) -> None:
        if not isinstance(cell, BaseRNNCell):
            raise MXNetError(f"{type(self).__name__} holds cells of mx.rnn, not a {type(cell).__name__}.")
        if self._override_cell_params:
            if not cell._own_params:
                raise MXNetError(
                    f"This {type(cell).__name__} already has its variables, so it cannot take those of the "
                    f"{type(self).__name__}: pass params= to each cell instead."
                )
            cell.params._params |= self.params._params
        self.params._params |= cell.params._params
        self._cells.append(cell)

    def _with_states(self, states: States) -> Iterator[tuple[BaseRNNCell, States]]:
        self._check_states(states)
        stop = 0
        for cell in self._cells:
            start, stop = stop, stop + len(cell.state_info)
            yield cell, states[start:stop]

    @property
    def state_info(self) -> StateInfo:
        return [info for cell in self._cells for info in cell.state_info]

    def begin_state(self, func: Callable[..., Symbol] | None = None, **kwargs: Any) -> States:
        self._check_unmodified()
        chosen = kwargs if func is None else {"func": func, **kwargs}
        return [state for cell in self._cells for state in cell.begin_state(**chosen)]

    def unpack_weights(self, args: Weights) -> Weights:
        for cell in self._cells:
            args = cell.unpack_weights(args)
        return args

    def pack_weights(self, args: Weights) -> Weights:
        for cell in self._cells:
            args = cell.pack_weights(args)
        return args


class SequentialRNNCell(_Container):
    """A stack of cells, each of which reads the output of the one before."""

    def __init__(self, params: RNNParams | None = None) -> None:
        super().__init__(params)

    def add(self, cell: BaseRNNCell) -> None:
        """Put a cell on top of the stack."""
        self._adopt(cell)

    def __call__(self, inputs: Symbol, states: States) -> tuple[Symbol, States]:
        self._counter += 1
        following: States = []
        for cell, own in self._with_states(states):
            inputs, own = cell(inputs, own)
            following += own
        return inputs, following

    def unroll(
        self,
        length: int,
        inputs: Steps,
        begin_state: States | None = None,
        layout: str = "NTC",
        merge_outputs: bool | None = None,
    ) -> tuple[Steps, States]:
        self.reset()
        last: States = []
        for number, (cell, own) in enumerate(self._with_states(self._first_states(begin_state)), 1):
            merge = merge_outputs if number == len(self._cells) else None
            inputs, own = cell.unroll(length, inputs=inputs, begin_state=own, layout=layout, merge_outputs=merge)
            last += own
        return inputs, last


class BidirectionalCell(_Container):
    """Reads a sequence from the left with one cell and from the right with another, and joins their outputs.

    It can only be unrolled. Its last states are a list for each direction.
    """

    def __init__(
        self, l_cell: BaseRNNCell, r_cell: BaseRNNCell, params: RNNParams | None = None, output_prefix: str = "bi_"
    ) -> None:
        super().__init__(params)
        self._output_prefix = output_prefix
        self._adopt(l_cell)
        self._adopt(r_cell)

    def __call__(self, inputs: Symbol, states: States) -> tuple[Symbol, States]:
        raise NotImplementedError("A BidirectionalCell needs the whole sequence: call unroll() instead of stepping.")

    def unroll(
        self,
        length: int,
        inputs: Steps,
        begin_state: States | None = None,
        layout: str = "NTC",
        merge_outputs: bool | None = None,
    ) -> tuple[Steps, States]:
        self.reset()
        steps, axis = _normalize_sequence(length, inputs, layout, False)
        runs = [
            cell.unroll(length, inputs=steps[::way], begin_state=own, layout=layout, merge_outputs=merge_outputs)
            for (cell, own), way in zip(self._with_states(self._first_states(begin_state)), (1, -1))
        ]
        if merge_outputs is None:
            merge_outputs = all(isinstance(outputs, Symbol) for outputs, _ in runs)
        left, right = (_normalize_sequence(length, outputs, layout, merge_outputs)[0] for outputs, _ in runs)
        states, prefix = [last for _, last in runs], self._output_prefix
        if merge_outputs:
            return symbol.concat(left, symbol.reverse(right, axis=axis), dim=2, name=f"{prefix}out"), states
        return [
            symbol.concat(*pair, dim=1, name=f"{prefix}t{i}") for i, pair in enumerate(zip(left, right[::-1]))
        ], states
