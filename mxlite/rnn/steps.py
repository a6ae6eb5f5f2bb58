"""The formulas of one recurrent step, which the cells of `mx.rnn` and of Gluon share.

The formulas take `F`, which is `mx.nd` or `mx.sym`, and the two linear terms of a step: `i2h` from the input and `h2h`
from the hidden state, biases included. Dense and convolutional cells differ only in how they compute those.
"""

from collections.abc import Callable
from typing import Any

# The name of an `act_type`, or a function of an array and the keyword `name`.
Activation = str | Callable[..., Any]


def activate(F: Any, data: Any, activation: Activation, **kwargs: Any) -> Any:
    """Apply an activation that is given by name or as a function."""
    if isinstance(activation, str):
        return F.Activation(data, act_type=activation, **kwargs)
    return activation(data, **kwargs)


def rnn_step(F: Any, i2h: Any, h2h: Any, prefix: str, activation: Activation = "tanh") -> Any:
    """Return the next hidden state of an Elman network."""
    return activate(F, i2h + h2h, activation, name=f"{prefix}out")


def lstm_step(
    F: Any,
    i2h: Any,
    h2h: Any,
    cell: Any,
    prefix: str,
    activation: Activation = "tanh",
    gate: Activation = "sigmoid",
    axis: int = 1,
) -> tuple[Any, Any]:
    """Return the next hidden and cell states of an LSTM whose gates are stacked along `axis`."""
    parts = F.SliceChannel(i2h + h2h, num_outputs=4, axis=axis, name=f"{prefix}slice")
    admit, retain, candidate, emit = (
        activate(F, part, activation if letter == "c" else gate, name=prefix + letter)
        for part, letter in zip(parts, "ifco")
    )
    cell = F.elemwise_add(retain * cell, admit * candidate, name=f"{prefix}state")
    return F.elemwise_mul(emit, activate(F, cell, activation), name=f"{prefix}out"), cell


def gru_step(
    F: Any,
    i2h: Any,
    h2h: Any,
    hidden: Any,
    prefix: str,
    activation: Activation = "tanh",
    axis: int = 1,
    joint: str = "",
) -> Any:
    """Return the next state of a GRU. The reset gate acts after the recurrent weight, as in cuDNN.

    `joint` stands between the prefix and the names of the inner nodes: `mx.rnn` has an underscore there.
    """
    inner = prefix + joint
    new = F.SliceChannel(i2h, num_outputs=3, axis=axis, name=f"{inner}i2h_slice")
    old = F.SliceChannel(h2h, num_outputs=3, axis=axis, name=f"{inner}h2h_slice")
    reset, keep = (activate(F, new[i] + old[i], "sigmoid", name=f"{inner}{'rz'[i]}_act") for i in range(2))
    candidate = activate(F, new[2] + reset * old[2], activation, name=f"{inner}h_act")
    return F.elemwise_add((1.0 - keep) * candidate, keep * hidden, name=f"{prefix}out")


def zoneout(F: Any, rate: float, new: Any, old: Any) -> Any:
    """In training, return `old` for a share `rate` of the elements and `new` for the rest."""
    return F.where(F.Dropout(F.ones_like(new), p=rate), new, old) if rate else new
