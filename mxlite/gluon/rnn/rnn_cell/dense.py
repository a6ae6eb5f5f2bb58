"""The Elman, LSTM and GRU cells."""

from collections.abc import Mapping
from typing import Any

from ....base import Shape
from ....rnn import steps
from ...block import Block
from ...parameter import ParameterDict
from .base import HybridRecurrentCell


class GatedCell(HybridRecurrentCell):
    """A cell that sums a linear term of its input, "i2h", and one of its hidden state, "h2h"."""

    _mode: str
    _gates: int
    _activation: Any = "tanh"
    _recurrent_activation: Any = "sigmoid"
    _channel_axis = 1

    def _alias(self) -> str:
        return self._mode

    def _declare(self, weights: Mapping[str, tuple[Shape, Any]], i2h_bias_init: Any, h2h_bias_init: Any) -> None:
        """Create a weight for each shape and initializer, and the two biases."""
        for term, (shape, init) in weights.items():
            setattr(self, f"{term}_weight", self._deferred(f"{term}_weight", shape, init))
        for term, init in (("i2h", i2h_bias_init), ("h2h", h2h_bias_init)):
            setattr(self, f"{term}_bias", self._deferred(f"{term}_bias", weights[term][0][:1], init))

    def _linear(self, F: Any, term: str, data: Any, weight: Any, bias: Any) -> Any:
        rows = self._reg_params[f"{term}_weight"].shape[0]
        return F.FullyConnected(data, weight, bias, num_hidden=rows, name=f"t{self._counter}_{term}")

    def _step(self, F: Any, i2h: Any, h2h: Any, states: list[Any]) -> list[Any]:
        prefix, axis = f"t{self._counter}_", self._channel_axis
        # A block takes no name.
        inner, gate = (
            (lambda data, block=way, **_: block(data)) if isinstance(way, Block) else way
            for way in (self._activation, self._recurrent_activation)
        )
        if self._gates == 4:
            return list(steps.lstm_step(F, i2h, h2h, states[1], prefix, inner, gate, axis))
        if self._gates == 3:
            return [steps.gru_step(F, i2h, h2h, states[0], prefix, inner, axis)]
        return [steps.rnn_step(F, i2h, h2h, prefix, inner)]

    def hybrid_forward(
        self, F: Any, inputs: Any, states: list[Any], i2h_weight: Any, h2h_weight: Any, i2h_bias: Any, h2h_bias: Any
    ) -> Any:
        if not isinstance(states, (list, tuple)) or len(states) != len(self.state_info()):
            raise TypeError(f"{self.name} takes a list of {len(self.state_info())} states, as begin_state() gives.")
        i2h = self._linear(F, "i2h", inputs, i2h_weight, i2h_bias)
        following = self._step(F, i2h, self._linear(F, "h2h", states[0], h2h_weight, h2h_bias), list(states))
        return following[0], following


class _DenseCell(GatedCell):
    def __init__(
        self,
        hidden_size: int,
        i2h_weight_initializer: Any = None,
        h2h_weight_initializer: Any = None,
        i2h_bias_initializer: Any = "zeros",
        h2h_bias_initializer: Any = "zeros",
        input_size: int = 0,
        prefix: str | None = None,
        params: ParameterDict | None = None,
    ) -> None:
        super().__init__(prefix, params)
        self._hidden_size, self._input_size = hidden_size, input_size
        rows = self._gates * hidden_size
        weights = {
            "i2h": ((rows, input_size), i2h_weight_initializer),
            "h2h": ((rows, hidden_size), h2h_weight_initializer),
        }
        self._declare(weights, i2h_bias_initializer, h2h_bias_initializer)

    def state_info(self, batch_size: int = 0) -> list[dict[str, Any]]:
        count = 2 if self._gates == 4 else 1
        return [{"shape": (batch_size, self._hidden_size), "__layout__": "NC"} for _ in range(count)]

    def __repr__(self) -> str:
        rows, inputs = self._reg_params["i2h_weight"].shape
        activation = f", {self._activation}" if self._gates == 1 else ""
        return f"{type(self).__name__}({inputs or None} -> {rows}{activation})"


class RNNCell(_DenseCell):
    """An Elman cell, `h = activation(i2h + h2h)`. After `activation` come the arguments of GRUCell."""

    _mode, _gates = "rnn", 1

    def __init__(self, hidden_size: int, activation: Any = "tanh", *args: Any, **kwargs: Any) -> None:
        super().__init__(hidden_size, *args, **kwargs)
        self._activation = activation


class GRUCell(_DenseCell):
    """A gated recurrent unit, in cuDNN's form. Its gates are stacked as reset, update, candidate."""

    _mode, _gates = "gru", 3


class LSTMCell(_DenseCell):
    """An LSTM cell, with the arguments of GRUCell. Its gates are stacked as input, forget, candidate, output."""

    _mode, _gates = "lstm", 4

    def __init__(
        self, *args: Any, activation: Any = "tanh", recurrent_activation: Any = "sigmoid", **kwargs: Any
    ) -> None:
        super().__init__(*args, **kwargs)
        self._activation, self._recurrent_activation = activation, recurrent_activation
