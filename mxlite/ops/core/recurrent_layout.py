"""The layout of the fused recurrent operator's parameters."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ...base import Shape, suggest

# The suffixes of each mode's gates, in the order in which weights and biases stack them.
GATES = {"rnn_relu": ("",), "rnn_tanh": ("",), "lstm": ("_i", "_f", "_c", "_o"), "gru": ("_r", "_z", "_o")}


class Piece(NamedTuple):
    """One weight or bias within the flat parameters. Its name is like "l0_i2h_weight" or "r1_h2h_bias"."""

    name: str
    start: int
    shape: Shape

    @property
    def stop(self) -> int:
        """The position after its last element."""
        return self.start + math.prod(self.shape)

    def of(self, flat: Any) -> Any:
        """Cut the piece out of a NumPy array, a JAX array or an NDArray. It is a view, where the type has them."""
        return flat[self.start : self.stop].reshape(self.shape)


@dataclass(frozen=True)
class FlatLayout:
    """The order of the `RNN` operator's parameters: all weights, then all biases, each by layer and direction."""

    mode: str
    state_size: int
    num_layers: int = 1
    bidirectional: bool = False
    projection_size: int | None = None

    def __post_init__(self) -> None:
        if self.mode not in GATES:
            raise ValueError(f"mode must be one of {list(GATES)}, not {self.mode!r}.{suggest(self.mode, GATES)}")
        if min(self.state_size, self.num_layers, self.output_size) < 1:
            raise ValueError("the sizes of the state and of the projection, and num_layers, must be positive")

    @property
    def directions(self) -> str:
        """A letter for each direction: "l" reads from the left, and "r" from the right."""
        return "lr" if self.bidirectional else "l"

    @property
    def output_size(self) -> int:
        """The width of one direction's hidden state."""
        return self.state_size if self.projection_size is None else self.projection_size

    def _shapes(self, input_size: int) -> Iterator[tuple[str, Shape]]:
        rows = len(GATES[self.mode]) * self.state_size
        units = [(layer, f"{side}{layer}") for layer in range(self.num_layers) for side in self.directions]
        for layer, unit in units:
            yield f"{unit}_i2h_weight", (rows, self.output_size * len(self.directions) if layer else input_size)
            yield f"{unit}_h2h_weight", (rows, self.output_size)
            if self.projection_size is not None:
                yield f"{unit}_h2r_weight", (self.projection_size, self.state_size)
        for _, unit in units:
            yield f"{unit}_i2h_bias", (rows,)
            yield f"{unit}_h2h_bias", (rows,)

    def pieces(self, input_size: int) -> list[Piece]:
        """Return the weights and biases in order, each with its gates stacked. The names are Gluon's."""
        pieces: list[Piece] = []
        for name, shape in self._shapes(input_size):
            pieces.append(Piece(name, pieces[-1].stop if pieces else 0, shape))
        return pieces

    def gate_pieces(self, input_size: int) -> list[Piece]:
        """Like `pieces`, but with one for each gate, such as "l0_i2h_f_bias". The names are those of `mx.rnn`."""
        pieces = []
        for whole in self.pieces(input_size):
            gates: Sequence[str] = ("",) if "_h2r_" in whole.name else GATES[self.mode]
            stem, kind = whole.name.rsplit("_", 1)
            shape = (whole.shape[0] // len(gates), *whole.shape[1:])
            pieces += [
                Piece(f"{stem}{g}_{kind}", whole.start + i * math.prod(shape), shape) for i, g in enumerate(gates)
            ]
        return pieces

    def size(self, input_size: int) -> int:
        """Return the number of parameters for inputs of this width."""
        return self.pieces(input_size)[-1].stop

    def input_size(self, size: int) -> int:
        """Return the width of the inputs for which there are `size` parameters."""
        fixed, step = self.size(0), self.size(1) - self.size(0)
        if size <= fixed or (size - fixed) % step:
            raise ValueError(f"{size} parameters do not fit {self}, which has {fixed} and {step} for each input")
        return (size - fixed) // step
