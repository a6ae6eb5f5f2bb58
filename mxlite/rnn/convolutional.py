"""Cells whose inputs and states are feature maps."""

import functools
from collections.abc import Sequence
from typing import Any

from .. import symbol
from ..base import MXNetError, Shape
from ..ops.core.recurrent_layout import GATES
from ..symbol import Symbol
from .base import BaseRNNCell, RNNParams, StateInfo, States
from .steps import Activation, gru_step, lstm_step, rnn_step

_LEAKY = functools.partial(symbol.LeakyReLU, act_type="leaky", slope=0.2)


class BaseConvRNNCell(BaseRNNCell):
    """The base of cells with convolutions in place of dense layers. A subclass has `_gate_names` and `__call__`.

    `input_shape` is that of one step's batch, in `conv_layout`. The states have `num_hidden` channels, and the size
    that the input's convolution gives. The recurrent one keeps that size, so its kernel is odd.
    """

    _default_prefix = ""
    _state_count = 1

    def __init__(
        self,
        input_shape: Shape,
        num_hidden: int,
        h2h_kernel: Shape = (3, 3),
        h2h_dilate: Shape = (1, 1),
        i2h_kernel: Shape = (3, 3),
        i2h_stride: Shape = (1, 1),
        i2h_pad: Shape = (1, 1),
        i2h_dilate: Shape = (1, 1),
        i2h_weight_initializer: Any = None,
        h2h_weight_initializer: Any = None,
        i2h_bias_initializer: Any = "zeros",
        h2h_bias_initializer: Any = "zeros",
        activation: Activation = _LEAKY,
        prefix: str | None = None,
        params: RNNParams | None = None,
        conv_layout: Any = "NCHW",
    ) -> None:
        if not all(size % 2 for size in h2h_kernel):
            raise MXNetError(f"h2h_kernel must be odd along each axis, so that states keep their size: {h2h_kernel}.")
        super().__init__(self._default_prefix if prefix is None else prefix, params)
        self._input_shape, self._num_hidden, self._conv_layout = input_shape, num_hidden, conv_layout
        self._activation, self._channel_axis = activation, conv_layout.find("C")
        self._i2h: dict[str, Any] = {"kernel": i2h_kernel, "stride": i2h_stride, "pad": i2h_pad, "dilate": i2h_dilate}
        same = tuple(step * (size // 2) for size, step in zip(h2h_kernel, h2h_dilate))
        self._h2h: dict[str, Any] = {
            "kernel": h2h_kernel,
            "stride": (1,) * len(same),
            "pad": same,
            "dilate": h2h_dilate,
        }
        trial = symbol.Convolution(symbol.var("x"), num_filter=num_hidden, layout=conv_layout, name="i2h", **self._i2h)
        self._state_shape = (0, *trial.infer_shape(x=(1, *input_shape[1:]))[1][0][1:])
        self._create_weights(
            i2h_weight=i2h_weight_initializer,
            h2h_weight=h2h_weight_initializer,
            i2h_bias=i2h_bias_initializer,
            h2h_bias=h2h_bias_initializer,
        )

    @property
    def state_info(self) -> StateInfo:
        return [{"shape": self._state_shape, "__layout__": self._conv_layout} for _ in range(self._state_count)]

    def _conv_forward(self, inputs: Symbol, states: States, name: str) -> tuple[Symbol, Symbol]:
        shared: dict[str, Any] = {"num_filter": self._num_hidden * self._num_gates, "layout": self._conv_layout}
        return (
            symbol.Convolution(inputs, self._iW, self._iB, name=f"{name}i2h", **self._i2h, **shared),
            symbol.Convolution(states[0], self._hW, self._hB, name=f"{name}h2h", **self._h2h, **shared),
        )


class ConvRNNCell(BaseConvRNNCell):
    """A convolutional Elman cell."""

    _default_prefix = "ConvRNN_"

    @property
    def _gate_names(self) -> Sequence[str]:
        return GATES["rnn_tanh"]

    def __call__(self, inputs: Symbol, states: States) -> tuple[Symbol, States]:
        prefix = self._next_step(states)
        hidden = rnn_step(symbol, *self._conv_forward(inputs, states, prefix), prefix, self._activation)
        return hidden, [hidden]


class ConvLSTMCell(BaseConvRNNCell):
    """A convolutional LSTM."""

    _default_prefix = "ConvLSTM_"
    _state_count = 2

    @property
    def _gate_names(self) -> Sequence[str]:
        return GATES["lstm"]

    def __call__(self, inputs: Symbol, states: States) -> tuple[Symbol, States]:
        prefix = self._next_step(states)
        terms = self._conv_forward(inputs, states, prefix)
        hidden, cell = lstm_step(symbol, *terms, states[1], prefix, self._activation, axis=self._channel_axis)
        return hidden, [hidden, cell]


class ConvGRUCell(BaseConvRNNCell):
    """A convolutional GRU."""

    _default_prefix = "ConvGRU_"

    @property
    def _gate_names(self) -> Sequence[str]:
        return GATES["gru"]

    def __call__(self, inputs: Symbol, states: States) -> tuple[Symbol, States]:
        prefix = self._next_step(states)
        terms = self._conv_forward(inputs, states, prefix)
        hidden = gru_step(symbol, *terms, states[0], prefix, self._activation, self._channel_axis, joint="_")
        return hidden, [hidden]
