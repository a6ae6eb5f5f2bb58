"""The fused recurrent network, as one of ONNX's nodes for each layer."""

from typing import Any

from ...ops import Attrs
from ...ops.core.recurrent_layout import FlatLayout
from .rules import rule
from .tensor import Tensor, concat, number, op, ops, where

# For each mode: ONNX's operator, its attributes for one direction, and where MXNet has each of its gates.
CELLS: dict[str, tuple[str, dict[str, Any], tuple[int, ...]]] = {
    "rnn_relu": ("RNN", {"activations": ["Relu"]}, (0,)),
    "rnn_tanh": ("RNN", {"activations": ["Tanh"]}, (0,)),
    "lstm": ("LSTM", {}, (0, 3, 1, 2)),
    "gru": ("GRU", {"linear_before_reset": 1}, (1, 0, 2)),
}


@rule("RNN")
def fused_rnn(attrs: Attrs, data: Tensor, parameters: Tensor, *states: Tensor) -> list[Tensor]:
    if attrs.projection_size or attrs.lstm_state_clip_min is not None:
        raise ValueError("ONNX has neither projections nor a clipped state")
    if isinstance(parameters.shape[0], Tensor):
        raise ValueError("the size of its parameters must be fixed")
    layout = FlatLayout(attrs.mode, attrs.state_size, attrs.num_layers, attrs.bidirectional)
    pieces = {piece.name: piece for piece in layout.pieces(layout.input_size(parameters.shape[0]))}
    kind, options, order = CELLS[attrs.mode]
    sides, lengths = len(layout.directions), None
    options = {name: value * sides if isinstance(value, list) else value for name, value in options.items()}
    options |= {"hidden_size": attrs.state_size, "direction": "bidirectional" if sides == 2 else "forward"}
    if attrs.use_sequence_length:
        *firsts, given = states
        states, lengths = tuple(firsts), op("Clip", given.astype("int32"), 0, number(data.shape[0], "int32"))

    def weights(layer: int, *names: str) -> Tensor:
        chosen = [pieces[f"{side}{layer}_{name}"] for side in layout.directions for name in names]
        size = (chosen[0].stop - chosen[0].start) // len(order)
        starts = [piece.start + gate * size for piece in chosen for gate in order]
        joined = concat([parameters.cut(0, start, start + size) for start in starts], 0)
        return joined.reshape(sides, -1, *chosen[0].shape[1:])

    lasts = []
    for layer in range(attrs.num_layers):
        learned = weights(layer, "i2h_weight"), weights(layer, "h2h_weight"), weights(layer, "i2h_bias", "h2h_bias")
        firsts = [item.cut(0, layer * sides, (layer + 1) * sides) for item in states]
        hidden, *last = ops(kind, 1 + len(states), data, *learned, lengths, *firsts, **options)
        # ONNX gives zeros for the states of an empty sequence, where MXNet's stand still.
        lasts.append(
            last if lengths is None else [where((lengths > 0).unsqueeze(1), *pair) for pair in zip(last, firsts)]
        )
        data = (
            hidden.squeeze(1)
            if sides == 1
            else hidden.transpose(0, 2, 1, 3).reshape(hidden.shape[0], hidden.shape[2], -1)
        )
    return [data, *(concat(items, 0) for items in zip(*lasts))]
