"""The plain cells: Elman, LSTM, GRU and dropout."""

from collections.abc import Sequence

from .. import symbol
from ..base import MXNetError, numeric_types
from ..initializer import LSTMBias
from ..ops.core.recurrent_layout import GATES
from ..symbol import Symbol
from .base import BaseRNNCell, RNNParams, StateInfo, States, Steps, _normalize_sequence
from .steps import Activation, gru_step, lstm_step, rnn_step


class _DenseCell(BaseRNNCell):
    """A cell whose gates are linear in the input and in the hidden state."""

    _kind: str

    def __init__(self, num_hidden: int, prefix: str, params: RNNParams | None, bias: LSTMBias | None = None) -> None:
        super().__init__(prefix, params)
        self._num_hidden = num_hidden
        self._create_weights(i2h_bias=bias)

    @property
    def state_info(self) -> StateInfo:
        return [{"shape": (0, self._num_hidden), "__layout__": "NC"} for _ in range(1 + (self._kind == "lstm"))]

    @property
    def _gate_names(self) -> Sequence[str]:
        return GATES[self._kind]

    def _terms(self, inputs: Symbol, hidden: Symbol, prefix: str) -> tuple[Symbol, Symbol]:
        rows = self._num_hidden * len(GATES[self._kind])
        return (
            symbol.FullyConnected(inputs, self._iW, self._iB, num_hidden=rows, name=f"{prefix}i2h"),
            symbol.FullyConnected(hidden, self._hW, self._hB, num_hidden=rows, name=f"{prefix}h2h"),
        )


class RNNCell(_DenseCell):
    """An Elman cell: `h = activation(W x + U h + biases)`."""

    _kind = "rnn_tanh"

    def __init__(
        self, num_hidden: int, activation: Activation = "tanh", prefix: str = "rnn_", params: RNNParams | None = None
    ) -> None:
        super().__init__(num_hidden, prefix, params)
        self._activation = activation

    def __call__(self, inputs: Symbol, states: States) -> tuple[Symbol, States]:
        prefix = self._next_step(states)
        hidden = rnn_step(symbol, *self._terms(inputs, states[0], prefix), prefix, self._activation)
        return hidden, [hidden]


class LSTMCell(_DenseCell):
    """A long short-term memory, with a hidden and a cell state. Its forget gate's bias starts at `forget_bias`."""

    _kind = "lstm"

    def __init__(
        self, num_hidden: int, prefix: str = "lstm_", params: RNNParams | None = None, forget_bias: float = 1.0
    ) -> None:
        super().__init__(num_hidden, prefix, params, LSTMBias(forget_bias))

    def __call__(self, inputs: Symbol, states: States) -> tuple[Symbol, States]:
        prefix = self._next_step(states)
        hidden, cell = lstm_step(symbol, *self._terms(inputs, states[0], prefix), states[1], prefix)
        return hidden, [hidden, cell]


class GRUCell(_DenseCell):
    """A gated recurrent unit, whose reset gate acts after the recurrent weight."""

    _kind = "gru"

    def __init__(self, num_hidden: int, prefix: str = "gru_", params: RNNParams | None = None) -> None:
        super().__init__(num_hidden, prefix, params)

    def __call__(self, inputs: Symbol, states: States) -> tuple[Symbol, States]:
        prefix = self._next_step(states)
        hidden = gru_step(symbol, *self._terms(inputs, states[0], f"{prefix}_"), states[0], prefix, joint="_")
        return hidden, [hidden]


class DropoutCell(BaseRNNCell):
    """A cell with no state that drops a share `dropout` of its inputs in training."""

    def __init__(self, dropout: float, prefix: str = "dropout_", params: RNNParams | None = None) -> None:
        if not isinstance(dropout, numeric_types):
            raise MXNetError(f"dropout must be a number between 0 and 1, not {dropout!r}.")
        super().__init__(prefix, params)
        self.dropout = dropout

    @property
    def state_info(self) -> StateInfo:
        return []

    def __call__(self, inputs: Symbol, states: States) -> tuple[Symbol, States]:
        return symbol.Dropout(inputs, p=self.dropout) if self.dropout else inputs, states

    def unroll(
        self,
        length: int,
        inputs: Steps,
        begin_state: States | None = None,
        layout: str = "NTC",
        merge_outputs: bool | None = None,
    ) -> tuple[Steps, States]:
        self.reset()
        steps, _ = _normalize_sequence(length, inputs, layout, merge_outputs)
        return self(steps, []) if isinstance(steps, Symbol) else ([self(step, [])[0] for step in steps], [])
