"""Cells with variational dropout, with a projection, and with convolutions."""

from collections.abc import Sequence
from typing import Any

from ...base import MXNetError
from ..arguments import one_of
from ..nn.conv_layers.convolution import LAYOUTS, Sizes, per_axis, weight_shape
from ..parameter import ParameterDict
from ..rnn import BidirectionalCell, ModifierCell
from ..rnn.rnn_cell.base import Steps
from ..rnn.rnn_cell.dense import GatedCell


class VariationalDropoutCell(ModifierCell):
    """Dropout on a cell's inputs, first state and outputs, with masks that last until `reset` or the next `unroll`."""

    def __init__(
        self, base_cell: Any, drop_inputs: float = 0.0, drop_states: float = 0.0, drop_outputs: float = 0.0
    ) -> None:
        if drop_states and isinstance(base_cell, BidirectionalCell):
            raise MXNetError("drop_states works step by step: apply it to the two cells within the BidirectionalCell.")
        super().__init__(base_cell)
        self.drop_inputs, self.drop_states, self.drop_outputs = drop_inputs, drop_states, drop_outputs

    def _alias(self) -> str:
        return "vardrop"

    def __repr__(self) -> str:
        return f"{type(self).__name__}(p_out = {self.drop_outputs}, p_state = {self.drop_states})"

    def reset(self) -> None:
        super().reset()
        self._masks: dict[str, Any] = {}

    def _dropped(self, F: Any, place: str, tensor: Any) -> Any:
        rate = getattr(self, f"drop_{place}")
        if rate and place not in self._masks:
            self._masks[place] = F.Dropout(F.ones_like(tensor), p=rate)
        return tensor * self._masks[place] if rate else tensor

    def hybrid_forward(self, F: Any, inputs: Any, states: Sequence[Any]) -> Any:
        states = [self._dropped(F, "states", state) for state in states[:1]] + list(states[1:])
        output, following = self.base_cell(self._dropped(F, "inputs", inputs), states)
        return self._dropped(F, "outputs", output), following

    def unroll(
        self,
        length: int,
        inputs: Any,
        begin_state: Any = None,
        layout: str = "NTC",
        merge_outputs: bool | None = None,
        valid_length: Any = None,
    ) -> tuple[Any, list[Any]]:
        if self.drop_states:
            return super().unroll(length, inputs, begin_state, layout, merge_outputs, valid_length)
        # The cell within may be one that only unrolls.
        steps = Steps(length, inputs, layout)
        start = self._start(steps, begin_state)
        items = [self._dropped(steps.F, "inputs", item) for item in steps.items]
        with self._unwrapped() as cell:
            outputs, states = cell.unroll(length, items, start, layout, False, valid_length)
        outputs = [self._dropped(steps.F, "outputs", item) for item in outputs]
        return steps.finish(outputs, merge_outputs is not False, None), states


class LSTMPCell(GatedCell):
    """An LSTM cell whose hidden state is narrowed to `projection_size` by a further weight, "h2r"."""

    _mode, _gates = "lstmp", 4

    def __init__(
        self,
        hidden_size: int,
        projection_size: int,
        i2h_weight_initializer: Any = None,
        h2h_weight_initializer: Any = None,
        h2r_weight_initializer: Any = None,
        i2h_bias_initializer: Any = "zeros",
        h2h_bias_initializer: Any = "zeros",
        input_size: int = 0,
        prefix: str | None = None,
        params: ParameterDict | None = None,
    ) -> None:
        super().__init__(prefix, params)
        self._hidden_size, self._projection_size = hidden_size, projection_size
        weights = {
            "i2h": ((4 * hidden_size, input_size), i2h_weight_initializer),
            "h2h": ((4 * hidden_size, projection_size), h2h_weight_initializer),
            "h2r": ((projection_size, hidden_size), h2r_weight_initializer),
        }
        self._declare(weights, i2h_bias_initializer, h2h_bias_initializer)

    def __repr__(self) -> str:
        rows, inputs = self._reg_params["i2h_weight"].shape
        return f"{type(self).__name__}({inputs or None} -> {rows} -> {self._projection_size})"

    def state_info(self, batch_size: int = 0) -> list[dict[str, Any]]:
        return [
            {"shape": (batch_size, size), "__layout__": "NC"} for size in (self._projection_size, self._hidden_size)
        ]

    def hybrid_forward(self, F: Any, inputs: Any, states: list[Any], *args: Any, **weights: Any) -> Any:
        projection = weights.pop("h2r_weight")
        hidden, (_, cell) = super().hybrid_forward(F, inputs, states, *args, **weights)
        name = f"t{self._counter}_h2r"
        output = F.FullyConnected(hidden, projection, num_hidden=self._projection_size, no_bias=True, name=name)
        return output, [output, cell]


class _ConvCell(GatedCell):
    """A cell whose two linear terms are convolutions. `input_shape` leaves out the batch; `h2h_kernel` is odd."""

    _rank: int

    def __init__(
        self,
        input_shape: Sequence[int],
        hidden_channels: int,
        i2h_kernel: Sizes,
        h2h_kernel: Sizes,
        i2h_pad: Sizes = 0,
        i2h_dilate: Sizes = 1,
        h2h_dilate: Sizes = 1,
        i2h_weight_initializer: Any = None,
        h2h_weight_initializer: Any = None,
        i2h_bias_initializer: Any = "zeros",
        h2h_bias_initializer: Any = "zeros",
        conv_layout: str | None = None,
        activation: Any = "tanh",
        prefix: str | None = None,
        params: ParameterDict | None = None,
    ) -> None:
        super().__init__(prefix, params)
        rank, rows = self._rank, self._gates * hidden_channels
        layout = one_of("conv_layout", conv_layout or LAYOUTS[rank][0], LAYOUTS[rank])
        self._activation, self._layout, self._channel_axis = activation, layout, layout.index("C")
        i2h = {"kernel": i2h_kernel, "dilate": i2h_dilate, "pad": i2h_pad}
        self._terms = {
            term: {key: per_axis(f"{term}_{key}", sizes, rank) for key, sizes in options.items()}
            for term, options in (("i2h", i2h), ("h2h", {"kernel": h2h_kernel, "dilate": h2h_dilate}))
        }
        entry, loop = self._terms.values()
        if not all(size % 2 for size in loop["kernel"]):
            raise ValueError(f"h2h_kernel must be odd, so that the state keeps its size, not {h2h_kernel}.")
        loop["pad"] = tuple(step * (size // 2) for size, step in zip(loop["kernel"], loop["dilate"]))
        sides = list(per_axis("input_shape", input_shape, rank + 1))
        self._in_channels = sides.pop(self._channel_axis - 1)
        sides = [side + 2 * pad - step * (size - 1) for side, size, step, pad in zip(sides, *entry.values())]
        self._state_shape = weight_shape(layout, 0, hidden_channels, tuple(sides))[1:]
        weights = {
            "i2h": (weight_shape(layout, rows, self._in_channels, entry["kernel"]), i2h_weight_initializer),
            "h2h": (weight_shape(layout, rows, hidden_channels, loop["kernel"]), h2h_weight_initializer),
        }
        self._rows = rows
        self._declare(weights, i2h_bias_initializer, h2h_bias_initializer)

    def _alias(self) -> str:
        return {1: "conv_rnn", 3: "conv_gru", 4: "conv_lstm"}[self._gates]

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._in_channels} -> {self._rows}, {self._activation}, {self._layout})"

    def state_info(self, batch_size: int = 0) -> list[dict[str, Any]]:
        count = 2 if self._gates == 4 else 1
        return [{"shape": (batch_size, *self._state_shape), "__layout__": self._layout} for _ in range(count)]

    def _linear(self, F: Any, term: str, data: Any, weight: Any, bias: Any) -> Any:
        name = f"t{self._counter}_{term}"
        return F.Convolution(
            data, weight, bias, num_filter=self._rows, layout=self._layout, name=name, **self._terms[term]
        )


class Conv1DRNNCell(_ConvCell):
    """An Elman cell whose inputs and states are sequences."""

    _rank, _gates = 1, 1


class Conv2DRNNCell(_ConvCell):
    """An Elman cell whose inputs and states are images."""

    _rank, _gates = 2, 1


class Conv3DRNNCell(_ConvCell):
    """An Elman cell whose inputs and states are volumes."""

    _rank, _gates = 3, 1


class Conv1DLSTMCell(_ConvCell):
    """An LSTM cell whose inputs and states are sequences."""

    _rank, _gates = 1, 4


class Conv2DLSTMCell(_ConvCell):
    """An LSTM cell whose inputs and states are images."""

    _rank, _gates = 2, 4


class Conv3DLSTMCell(_ConvCell):
    """An LSTM cell whose inputs and states are volumes."""

    _rank, _gates = 3, 4


class Conv1DGRUCell(_ConvCell):
    """A GRU cell whose inputs and states are sequences."""

    _rank, _gates = 1, 3


class Conv2DGRUCell(_ConvCell):
    """A GRU cell whose inputs and states are images."""

    _rank, _gates = 2, 3


class Conv3DGRUCell(_ConvCell):
    """A GRU cell whose inputs and states are volumes."""

    _rank, _gates = 3, 3
