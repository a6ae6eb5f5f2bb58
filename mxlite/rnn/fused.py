"""A whole recurrent network as one operator."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import symbol
from ..base import MXNetError
from ..initializer import FusedRNN
from ..ops.core.recurrent_layout import GATES, FlatLayout
from ..symbol import Symbol
from .base import BaseRNNCell, RNNParams, StateInfo, States, Steps, Weights, _normalize_sequence, beside, take_weight
from .cells import DropoutCell, GRUCell, LSTMCell, RNNCell
from .containers import BidirectionalCell, SequentialRNNCell


class FusedRNNCell(BaseRNNCell):
    """Layers of one `mode` in one `RNN` operator, which compiles in the same short time for any number of steps.

    All weights lie in one vector, `prefix + "parameters"`. It can only be unrolled, and gives its last states only with
    `get_next_state`. `dropout` acts between the layers.
    """

    def __init__(
        self,
        num_hidden: int,
        num_layers: int = 1,
        mode: Any = "lstm",
        bidirectional: bool = False,
        dropout: float = 0.0,
        get_next_state: bool = False,
        forget_bias: float = 1.0,
        prefix: str | None = None,
        params: RNNParams | None = None,
    ) -> None:
        self._layout = FlatLayout(mode, num_hidden, num_layers, bidirectional)
        super().__init__(f"{mode}_" if prefix is None else prefix, params)
        self._num_hidden, self._num_layers, self._mode = num_hidden, num_layers, mode
        self._bidirectional, self._directions = bidirectional, list(self._layout.directions)
        self._dropout, self._get_next_state, self._forget_bias = dropout, get_next_state, forget_bias
        init = FusedRNN(None, num_hidden, num_layers, mode, bidirectional, forget_bias)
        self._parameter = self.params.get("parameters", init=init)

    @property
    def state_info(self) -> StateInfo:
        shape = (self._num_layers * len(self._directions), 0, self._num_hidden)
        return [{"shape": shape, "__layout__": "LNC"} for _ in range(1 + (self._mode == "lstm"))]

    @property
    def _gate_names(self) -> Sequence[str]:
        return GATES[self._mode]

    def unpack_weights(self, args: Weights) -> Weights:
        args = dict(args)
        packed = take_weight(args, str(self._parameter.name))
        try:
            pieces = self._layout.gate_pieces(self._layout.input_size(packed.size))
        except ValueError as error:
            raise MXNetError(f"{self._parameter.name}: {error}.") from None
        flat = packed.asnumpy()
        return args | {self._prefix + piece.name: beside(piece.of(flat), packed) for piece in pieces}

    def pack_weights(self, args: Weights) -> Weights:
        args, values = dict(args), []
        first = take_weight(dict(args), f"{self._prefix}l0_i2h{self._gate_names[0]}_weight")
        for piece in self._layout.gate_pieces(first.shape[-1]):
            array = take_weight(args, self._prefix + piece.name)
            if array.shape != piece.shape:
                raise MXNetError(f"{self._prefix}{piece.name} has shape {array.shape}, but needs {piece.shape}.")
            values.append(array.asnumpy().ravel())
        return args | {str(self._parameter.name): beside(np.concatenate(values), first)}

    def __call__(self, inputs: Symbol, states: States) -> tuple[Symbol, States]:
        raise NotImplementedError("A FusedRNNCell has no single steps: call unroll(), or step the result of unfuse().")

    def unroll(
        self,
        length: int,
        inputs: Steps,
        begin_state: States | None = None,
        layout: str = "NTC",
        merge_outputs: bool | None = None,
    ) -> tuple[Steps, States]:
        self.reset()
        data, axis = _normalize_sequence(length, inputs, layout, True)
        if axis > 1:
            raise MXNetError(f"A FusedRNNCell takes the layout 'TNC' or 'NTC', not {layout!r}.")
        states = self._first_states(begin_state)
        self._check_states(states)
        results = symbol.RNN(
            symbol.swapaxes(data, dim1=0, dim2=1) if axis else data,
            self._parameter,
            states[0],
            states[1] if self._mode == "lstm" else None,
            state_size=self._num_hidden,
            num_layers=self._num_layers,
            bidirectional=self._bidirectional,
            mode=self._mode,
            p=self._dropout,
            state_outputs=self._get_next_state,
            name=f"{self._prefix}rnn",
            # Module reads this to join the states of several devices along their batch axis.
            attr={"__layout__": "LNC"} if self._get_next_state else None,
        )
        outputs, *last = results
        outputs = symbol.swapaxes(outputs, dim1=0, dim2=1) if axis else outputs
        return _normalize_sequence(length, outputs, layout, merge_outputs)[0], last

    def unfuse(self) -> SequentialRNNCell:
        """Return the same network as a stack of plain cells. Its `pack_weights` takes our `unpack_weights`."""
        stack = SequentialRNNCell()
        for layer in range(self._num_layers):
            if layer and self._dropout:
                stack.add(DropoutCell(self._dropout, prefix=f"{self._prefix}_dropout{layer - 1}_"))
            left, *right = (self._plain_cell(f"{self._prefix}{side}{layer}_") for side in self._directions)
            stack.add(BidirectionalCell(left, right[0], None, f"{self._prefix}bi_l{layer}_") if right else left)
        return stack

    def _plain_cell(self, prefix: str) -> BaseRNNCell:
        if self._mode == "lstm":
            return LSTMCell(self._num_hidden, prefix, forget_bias=self._forget_bias)
        if self._mode == "gru":
            return GRUCell(self._num_hidden, prefix)
        return RNNCell(self._num_hidden, self._mode.removeprefix("rnn_"), prefix)
