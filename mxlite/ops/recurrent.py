"""The fused recurrent network."""

import functools
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from ..engine.target import on_accelerator, on_cpu
from .core.attributes import Attrs, Shape
from .core.layer_rules import follows_data, widened
from .core.recurrent_layout import FlatLayout
from .core.registry import Names, operator
from .dropout import dropout

States = tuple[Array, ...]
# From the recurrent term `hidden @ weight.T + offset`, the step's other input and the states, to the next states.
Cell = Callable[[Array, Any, States], States]


class _Clip(NamedTuple):
    """The range of an LSTM's cell state."""

    low: float
    high: float
    replaces_nan: bool

    def __call__(self, cell: Array) -> Array:
        clipped = jnp.where(cell < self.low, self.low, jnp.where(cell > self.high, self.high, cell))
        return jnp.where(jnp.isnan(cell), self.low, clipped) if self.replaces_nan else clipped


def _lstm(clip: _Clip | None, gates: Array, _: None, states: States) -> States:
    admit, retain, candidate, emit = jnp.split(gates, 4, -1)
    cell = jax.nn.sigmoid(retain) * states[1] + jax.nn.sigmoid(admit) * jnp.tanh(candidate)
    if clip:
        cell = clip(cell)
    return jax.nn.sigmoid(emit) * jnp.tanh(cell), cell


def _gru(h2h: Array, i2h: Array, states: States) -> States:
    old, new = jnp.split(h2h, 3, -1), jnp.split(i2h, 3, -1)
    reset, keep = jax.nn.sigmoid(new[0] + old[0]), jax.nn.sigmoid(new[1] + old[1])
    return ((1 - keep) * jnp.tanh(new[2] + reset * old[2]) + keep * states[0],)


_CELLS: dict[str, Cell] = {
    "rnn_relu": lambda total, _, states: (jax.nn.relu(total),),
    "rnn_tanh": lambda total, _, states: (jnp.tanh(total),),
    "gru": _gru,
}


def _loop(
    cell: Cell, reverse: bool, valid: Array | None, weight: Array, offsets: Array, rest: tuple[Any, Any, States]
) -> tuple[States, Array]:
    """Run one direction of one layer. Return its last states, and the hidden state after each step."""
    others, projection, first = rest
    # On an accelerator each value kept for backward costs a kernel at every step, so only the cell's inputs are.
    cell = jax.checkpoint(cell, prevent_cse=False) if on_accelerator() else cell

    def step(states: States, item: tuple[Any, ...]) -> tuple[States, Array]:
        offset, other, inside = item
        following = cell(states[0] @ weight + offset, other, states)
        if projection is not None:
            following = (following[0] @ projection.T, *following[1:])
        if inside is not None:
            following = tuple(jnp.where(inside, new, old) for new, old in zip(following, states))
        return following, following[0]

    return lax.scan(step, first, (offsets, others, valid), reverse=reverse)


_scan = jax.custom_jvp(_loop, nondiff_argnums=(0, 1))


@_scan.defjvp
def _scan_tangents(cell: Cell, reverse: bool, primals: tuple[Any, ...], tangents: tuple[Any, ...]) -> tuple[Any, Any]:
    # A change of the weight acts like one of the offsets. So its gradient is one large product after the loop,
    # instead of a small one at every step.
    valid, weight, offsets, rest = primals
    _, weight_tangent, offset_tangents, rest_tangents = tangents
    result, linear = jax.linearize(functools.partial(_loop, cell, reverse, valid, weight), offsets, rest)
    start, hidden = rest[2][0][None], result[1]
    before = jnp.concatenate([hidden[1:], start] if reverse else [start, hidden[:-1]])
    return result, linear(offset_tangents + before @ weight_tangent, rest_tangents)


def _direction(
    cell: Cell, data: Array, parts: dict[str, Array], unit: str, first: States, valid: Array | None
) -> tuple[States, Array]:
    i2h, bias = data @ parts[f"{unit}_i2h_weight"].T + parts[f"{unit}_i2h_bias"], parts[f"{unit}_h2h_bias"]
    # A GRU's reset gate comes between its two terms. The other cells need only their sum.
    offsets, others = (jnp.broadcast_to(bias, i2h.shape), i2h) if cell is _gru else (i2h + bias, None)
    rest = (others, parts.get(f"{unit}_h2r_weight"), first)
    last, hidden = _scan(cell, unit.startswith("r"), valid, parts[f"{unit}_h2h_weight"].T, offsets, rest)
    return last, hidden if valid is None else jnp.where(valid, hidden, 0)


def _inputs(attrs: Attrs) -> Names:
    optional = {"state_cell": attrs.mode == "lstm", "sequence_length": attrs.use_sequence_length}
    return ("data", "parameters", "state", *(name for name, used in optional.items() if used))


def _outputs(attrs: Attrs) -> Names:
    count = 1 if not attrs.state_outputs else 3 if attrs.mode == "lstm" else 2
    return ("output", "state_output", "statecell_output")[:count]


def _weights(attrs: Attrs, data: Shape) -> dict[str, Shape]:
    if len(data) != 3:
        raise ValueError(f"data must have the shape (time, batch, features), not {data}")
    layout = FlatLayout(attrs.mode, attrs.state_size, attrs.num_layers, attrs.bidirectional, attrs.projection_size)
    units = attrs.num_layers * len(layout.directions)
    return {
        "parameters": (layout.size(data[2]) if data[2] else 0,),
        "state": (units, data[1], layout.output_size),
        "state_cell": (units, data[1], attrs.state_size),
        "sequence_length": data[1:2],
    }


def _choose_cell(mode: str, projects: bool, low: float | None, high: float | None, replaces_nan: bool) -> Cell:
    clips = low is not None or high is not None
    if mode != "lstm":
        if projects or clips:
            raise ValueError(f"projection_size and state clipping are for mode='lstm', not {mode!r}")
        return _CELLS[mode]
    if clips and (low is None or high is None or low > high):
        raise ValueError(f"lstm_state_clip_min and lstm_state_clip_max must form a range, not {low} and {high}")
    return functools.partial(_lstm, None if low is None or high is None else _Clip(low, high, replaces_nan))


@operator(
    "RNN",
    inputs=_inputs,
    outputs=_outputs,
    weights=_weights,
    loose=("sequence_length",),
    dtypes=follows_data,
    keeps_residuals=True,
)
def fused_rnn(
    data: Array,
    parameters: Array,
    state: Array,
    state_cell: Array | None = None,
    sequence_length: Array | None = None,
    *,
    state_size: int,
    num_layers: int,
    bidirectional: bool = False,
    mode: Literal["rnn_relu", "rnn_tanh", "lstm", "gru"],
    p: float = 0.0,
    state_outputs: bool = False,
    projection_size: int | None = None,
    lstm_state_clip_min: float | None = None,
    lstm_state_clip_max: float | None = None,
    lstm_state_clip_nan: bool = False,
    use_sequence_length: bool = False,
    key: Array,
    is_train: bool,
) -> list[Array]:
    """Run a stack of recurrent layers over data of shape (time, batch, features).

    `parameters` is a vector in the order of `mxlite.recurrence.FlatLayout`. The states have a row for each layer and
    direction, and `state_outputs` adds their last values to the outputs. `p` is the dropout between layers. Past a
    sequence's length the output is zero and the states stand still.
    """
    if not 0 <= p <= 1:
        raise ValueError(f"p must be between 0 and 1, not {p}")
    layout = FlatLayout(mode, state_size, num_layers, bidirectional, projection_size)
    cell = _choose_cell(mode, bool(projection_size), lstm_state_clip_min, lstm_state_clip_max, lstm_state_clip_nan)
    pieces = layout.pieces(data.shape[2])
    # The gradient of a split is one concatenation; that of slices would be a padded copy for each.
    cuts = jnp.split(widened(parameters), [piece.start for piece in pieces[1:]])
    # On a CPU that is slow if it is fused with the work before it.
    cuts = lax.optimization_barrier(cuts) if on_cpu() else cuts
    parts = {piece.name: cut.reshape(piece.shape) for piece, cut in zip(pieces, cuts)}
    firsts = zip(*(widened(given) for given in (state, state_cell) if given is not None))
    valid = None
    if sequence_length is not None:
        valid = jnp.arange(len(data))[:, None, None] < sequence_length.astype("int32")[:, None]
    values, lasts = widened(data), []
    for layer in range(num_layers):
        if layer and p:
            values = dropout(values, p=p, key=jax.random.fold_in(key, layer), is_train=is_train)
        runs = [_direction(cell, values, parts, f"{side}{layer}", next(firsts), valid) for side in layout.directions]
        lasts += [last for last, _ in runs]
        values = jnp.concatenate([hidden for _, hidden in runs], -1)
    results = [values, *(map(jnp.stack, zip(*lasts)) if state_outputs else ())]
    return [result.astype(data.dtype) for result in results]
