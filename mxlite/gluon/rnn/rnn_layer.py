"""Recurrent layers that run a whole sequence, through all their levels, as one operator."""

from collections.abc import Callable
from typing import Any

from ... import ndarray
from ...base import MXNetError, as_list
from ...ndarray import NDArray
from ...ops.core.recurrent_layout import FlatLayout
from ..arguments import one_of
from ..block import HybridBlock
from ..parameter import Parameter
from .rnn_cell.base import make_state, zero_states


class _RNNLayer(HybridBlock):
    """`layer(x)` gives the outputs, and `layer(x, states)` the outputs and the last states.

    `dropout` acts between levels. With `use_sequence_length`, a call also takes each example's `sequence_length`.
    """

    _mode: str

    def __init__(
        self,
        hidden_size: int,
        num_layers: int = 1,
        layout: str = "TNC",
        dropout: float = 0,
        bidirectional: bool = False,
        input_size: int = 0,
        i2h_weight_initializer: Any = None,
        h2h_weight_initializer: Any = None,
        i2h_bias_initializer: Any = "zeros",
        h2h_bias_initializer: Any = "zeros",
        dtype: Any = "float32",
        *,
        projection_size: int | None = None,
        h2r_weight_initializer: Any = None,
        use_sequence_length: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self._flat = FlatLayout(self._mode, hidden_size, num_layers, bool(bidirectional), projection_size or None)
        self._hidden_size, self._num_layers, self._input_size = hidden_size, num_layers, input_size
        self._layout = one_of("layout", layout, ("TNC", "NTC"))
        self._dropout, self._dir, self._dtype = dropout, len(self._flat.directions), dtype
        self._use_sequence_length = use_sequence_length
        self._clipping: dict[str, Any] = {}
        inits = {
            "i2h_weight": i2h_weight_initializer,
            "h2h_weight": h2h_weight_initializer,
            "i2h_bias": i2h_bias_initializer,
            "h2h_bias": h2h_bias_initializer,
            "h2r_weight": h2r_weight_initializer,
        }
        shapes = {piece.name: piece.shape for piece in self._flat.pieces(input_size)}
        self._flat_order = list(shapes)
        for unit in dict.fromkeys(name.partition("_")[0] for name in shapes):
            for kind, init in inits.items():
                if (name := f"{unit}_{kind}") in shapes:
                    setattr(self, name, self._deferred(name, shapes[name], init, dtype=dtype))

    def __repr__(self) -> str:
        parts = [
            f"{self._reg_params['l0_i2h_weight'].shape[1] or None} -> {self._hidden_size}, {self._layout}",
            self._num_layers > 1 and f"num_layers={self._num_layers}",
            self._dropout and f"dropout={self._dropout}",
            self._dir == 2 and "bidirectional",
        ]
        return f"{type(self).__name__}({', '.join(str(part) for part in parts if part)})"

    def _collect_params_with_prefix(self, prefix: str = "") -> dict[str, Parameter]:
        # MXNet's files name these parameters as those of an equivalent stack of cells.
        found = {}
        for name, param in self._reg_params.items():
            unit, _, kind = name.partition("_")
            side = f"{unit[0]}_cell." if self._dir == 2 else ""
            found[f"{prefix}._unfused.{unit[1:]}.{side}{kind}".lstrip(".")] = param
        return found

    def cast(self, dtype: Any) -> None:
        super().cast(dtype)
        self._dtype = dtype

    def state_info(self, batch_size: int = 0) -> list[dict[str, Any]]:
        """Return the shape, (levels * directions, batch, width), and the dtype of each state."""
        widths = [self._flat.output_size, self._hidden_size][: 2 if self._mode == "lstm" else 1]
        levels = self._num_layers * self._dir
        return [{"shape": (levels, batch_size, width), "__layout__": "LNC", "dtype": self._dtype} for width in widths]

    def begin_state(self, batch_size: int = 0, func: Callable[..., Any] = ndarray.zeros, **kwargs: Any) -> list[Any]:
        """Return the states for the start of a sequence, each made by `func(shape=..., **kwargs)`."""
        return [make_state(func, f"h0_{at}", info, kwargs) for at, info in enumerate(self.state_info(batch_size))]

    def infer_shape(self, inputs: Any, *args: Any, **kwargs: Any) -> None:
        for piece in self._flat.pieces(inputs.shape[-1]):
            self._reg_params[piece.name].shape = piece.shape

    def hybrid_forward(
        self, F: Any, inputs: Any, states: Any = None, sequence_length: Any = None, **params: Any
    ) -> Any:
        if (sequence_length is not None) != self._use_sequence_length:
            raise MXNetError(f"{self.name} takes a sequence_length if and only if it has use_sequence_length=True.")
        if isinstance(inputs, NDArray) and inputs.ndim != 3:
            raise MXNetError(
                f"{self.name} takes inputs in {self._layout}, with three axes, not of shape {inputs.shape}."
            )

        def swapped(tensor: Any) -> Any:
            return tensor if self._layout == "TNC" else F.swapaxes(tensor, dim1=0, dim2=1)

        start = zero_states(self, inputs, self._layout.index("N")) if states is None else as_list(states)
        if len(start) != len(self.state_info()):
            raise MXNetError(f"{self.name} has {len(self.state_info())} states, but got {len(start)}.")
        pieces = [F.Reshape(params[name], shape=(-1,)) for name in self._flat_order]
        outputs, *last = F.RNN(
            swapped(inputs),
            F._internal._rnn_param_concat(*pieces, dim=0),
            *start,
            sequence_length=sequence_length,
            use_sequence_length=self._use_sequence_length,
            mode=self._mode,
            state_size=self._hidden_size,
            projection_size=self._flat.projection_size,
            num_layers=self._num_layers,
            bidirectional=self._dir == 2,
            p=self._dropout,
            state_outputs=True,
            **self._clipping,
        )
        return swapped(outputs) if states is None else (swapped(outputs), last)


class GRU(_RNNLayer):
    """Levels of gated recurrent units. `layer(x)` gives the outputs, and `layer(x, states)` the last states too."""

    _mode = "gru"


_INITIALIZERS = ("i2h_weight_initializer", "h2h_weight_initializer", "i2h_bias_initializer", "h2h_bias_initializer")


def _named(args: tuple[Any, ...], *names: str) -> dict[str, Any]:
    """Name the last positional arguments, whose order differs between MXNet's layers."""
    if len(args) > len(names):
        raise TypeError(f"There are {len(args) - len(names)} positional arguments too many, after {names[-1]}.")
    return dict(zip(names, args))


class RNN(_RNNLayer):
    """Levels of Elman cells, with the `activation` "relu" or "tanh". It is called like GRU."""

    def __init__(
        self,
        hidden_size: int,
        num_layers: int = 1,
        activation: str = "relu",
        layout: str = "TNC",
        dropout: float = 0,
        bidirectional: bool = False,
        *args: Any,
        **kwargs: Any,
    ) -> None:
        self._mode = "rnn_" + one_of("activation", activation, ("relu", "tanh"))
        named = _named(args, *_INITIALIZERS, "input_size", "dtype")
        super().__init__(hidden_size, num_layers, layout, dropout, bidirectional, **named, **kwargs)


class LSTM(_RNNLayer):
    """Levels of LSTM cells, with the arguments of GRU. Its states are the hidden and the cell state.

    `projection_size` narrows the hidden state by a further weight, and the `state_clip` bounds limit the cell state.
    """

    _mode = "lstm"

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        # After the ten arguments that it shares with GRU, its own come before `dtype`.
        clipping = {"state_clip_min": None, "state_clip_max": None, "state_clip_nan": False}
        options = dict(**_named(args[10:], "projection_size", "h2r_weight_initializer", *clipping, "dtype"), **kwargs)
        chosen = {f"lstm_{name}": options.pop(name, default) for name, default in clipping.items()}
        super().__init__(*args[:10], **options)
        self._clipping = chosen
