"""Recurrent layers, each as one fused RNN with its weights in one vector."""

import functools

import numpy as np

from ...graph import Output
from ..writing.recurrent import CELLS
from .rules import RULES
from .sizes import Ruler, call, filled, node, stretched
from .values import Site, Value

_MODES = {
    ("RNN", "Tanh"): "rnn_tanh",
    ("RNN", "Relu"): "rnn_relu",
    ("LSTM", "Sigmoid Tanh Tanh"): "lstm",
    ("GRU", "Sigmoid Tanh"): "gru",
}


def _mode(kind: str, site: Site, sides: int) -> str:
    site.require(clip=None, input_forget=0, layout=0)
    if kind == "GRU" and not site.get("linear_before_reset"):
        raise ValueError("it needs linear_before_reset=1")
    if site.get("direction") == "reverse" or site.input(7) is not None:
        raise ValueError("the reverse direction alone, and peepholes, are not supported")
    for (name, activations), mode in _MODES.items():
        if name == kind and site.get("activations", activations.split() * sides) == activations.split() * sides:
            return mode
    raise ValueError(f"the activations {site.get('activations')} are not supported")


def _recurrent(kind: str, site: Site, data: Value, inward: Value, around: Value, *rest: Value) -> list[Output]:
    (sides, rows, size), lengths = around.shape, site.input(4)
    mode = _mode(kind, site, sides)
    order = np.argsort(CELLS[mode][2])
    biases = np.zeros((sides, 2 * rows), data.dtype) if site.input(3) is None else rest[0].elements()
    pieces = [item.elements()[side] for side in range(sides) for item in (inward, around)] + list(
        biases.reshape(-1, rows)
    )
    flat = np.concatenate([piece.reshape(len(order), -1)[order].ravel() for piece in pieces])
    inputs = [data.output, Value.known(f"{site.name}_parameters", flat, True).variable]
    for state in (site.input(5), site.input(6))[: 1 + (kind == "LSTM")]:
        # Zeros follow the batch, even if the file has them for one size.
        if state is None or (state.is_constant and not state.array.any()):
            inputs.append(stretched(filled([sides, 1, size], 0, data.dtype), [None, Ruler(data.output, 1)]))
        else:
            inputs.append(state.output)
    options = {"mode": mode, "state_size": size, "num_layers": 1, "bidirectional": sides == 2, "state_outputs": True}
    inputs += [] if lengths is None else [lengths.output]
    hidden, *last = node("RNN", *inputs, **options, use_sequence_length=lengths is not None).outputs
    if lengths is not None:
        # ONNX gives zeros for the states of an empty sequence.
        used = call("Reshape", call("Cast", call("sign", lengths.output), dtype=str(data.dtype)), shape=(-1, 1))
        last = [call("broadcast_mul", item, used) for item in last]
    return [call("SwapAxis", call("Reshape", hidden, shape=(0, 0, sides, size)), dim1=1, dim2=2), *last]


RULES.update({kind: functools.partial(_recurrent, kind) for kind in ("RNN", "LSTM", "GRU")})
