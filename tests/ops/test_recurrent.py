"""The fused RNN, against a NumPy loop that reads the flat parameters by itself."""

import numpy as np
import pytest
from scipy.special import expit

import mxlite as mx
from mxlite.ops.core.recurrent_layout import FlatLayout

STEPS, BATCH, FEATURES, HIDDEN = 4, 2, 5, 3


def step(mode, new, old, hidden, cell, clip):
    if mode == "lstm":
        admit, retain, candidate, emit = np.split(new + old, 4)
        cell = np.clip(expit(retain) * cell + expit(admit) * np.tanh(candidate), -clip, clip)
        return expit(emit) * np.tanh(cell), cell
    if mode == "gru":
        reset, keep, _ = np.split(expit(new + old), 3)
        return (1 - keep) * np.tanh(new[-HIDDEN:] + reset * old[-HIDDEN:]) + keep * hidden, cell
    return np.tanh(new + old) if mode == "rnn_tanh" else np.maximum(new + old, 0), cell


def reference(mode, data, flat, hidden, cell, ways, lengths, projection, clip):
    rows, width = HIDDEN * {"lstm": 4, "gru": 3}.get(mode, 1), projection or HIDDEN
    hidden, cell, numbers = hidden.copy(), cell.copy(), iter(flat)
    biases = flat[-2 * rows * len(hidden) :].reshape(-1, 2, rows)

    def take(*shape):
        return np.fromiter(numbers, float, np.prod(shape)).reshape(shape)

    for layer in range(len(hidden) // ways):
        output = np.zeros((STEPS, BATCH, ways, width))
        for way in range(ways):
            unit, i2h, h2h = layer * ways + way, take(rows, data.shape[2]), take(rows, width)
            h2r = take(width, HIDDEN) if projection else np.eye(HIDDEN)
            for row, length in enumerate(lengths):
                for time in range(length)[:: 1 - 2 * way]:
                    terms = [i2h @ data[time, row], h2h @ hidden[unit, row]] + biases[unit]
                    full, cell[unit, row] = step(mode, *terms, hidden[unit, row], cell[unit, row], clip)
                    output[time, row, way] = hidden[unit, row] = h2r @ full
        data = output.reshape(STEPS, BATCH, -1)
    return [data, hidden, cell]


def fused(mode, layers=1, ways=1, lengths=None, projection=None, clip=None, **attributes):
    """Return the operator's results and the reference's."""
    size = FlatLayout(mode, HIDDEN, layers, ways == 2, projection).size(FEATURES)
    units = layers * ways
    shapes = [(STEPS, BATCH, FEATURES), (size,), (units, BATCH, projection or HIDDEN), (units, BATCH, HIDDEN)]
    values = [np.random.default_rng(shape).uniform(-1, 1, shape) for shape in shapes]
    arrays = [mx.nd.array(item, dtype="float64") for item in values[: 3 + (mode == "lstm")]]
    if lengths:
        attributes.update(use_sequence_length=True, sequence_length=mx.nd.array(lengths, dtype="int32"))
    if clip:
        attributes.update(lstm_state_clip_min=-clip, lstm_state_clip_max=clip)
    sizes = {"state_size": HIDDEN, "num_layers": layers, "bidirectional": ways == 2, "projection_size": projection}
    results = mx.nd.RNN(*arrays, mode=mode, state_outputs=True, **sizes, **attributes)
    expected = reference(mode, *values, ways, lengths or [STEPS] * BATCH, projection, clip or np.inf)
    return [result.asnumpy() for result in results], expected[: len(arrays) - 1]


@pytest.mark.parametrize(
    "options",
    [
        {"mode": "rnn_relu"},
        {"mode": "rnn_tanh", "layers": 2, "p": 0.5},
        {"mode": "gru", "layers": 2, "ways": 2, "lengths": [2, 4]},
        {"mode": "lstm", "clip": 0.3, "lengths": [0, 3]},
        {"mode": "lstm", "layers": 2, "ways": 2, "projection": 2},
    ],
    ids=str,
)
def test_outputs_and_last_states_follow_the_formulas(options):
    for result, expected in zip(*fused(**options), strict=True):
        np.testing.assert_allclose(result, expected, atol=1e-12, strict=True)


def test_dropout_acts_between_layers_in_training():
    with mx.autograd.train_mode():
        (output, states), (_, undropped) = fused("rnn_tanh", layers=2, p=0.9)
    np.testing.assert_allclose(states[0], undropped[0])
    assert output.all() and not np.allclose(states[1], undropped[1])


@pytest.mark.parametrize(("replace", "expected"), [(True, -1), (False, np.nan)])
def test_clipping_can_stop_nan(replace, expected):
    zero, nan = mx.nd.zeros((1, 1, 1)), mx.nd.full((1, 1, 1), np.nan)
    clip = {"lstm_state_clip_min": -1, "lstm_state_clip_max": 1, "lstm_state_clip_nan": replace}
    results = mx.nd.RNN(
        zero, mx.nd.zeros(16), zero, nan, mode="lstm", state_size=1, num_layers=1, state_outputs=True, **clip
    )
    np.testing.assert_equal(results[2].asscalar(), expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mode": "gru", "clip": 1}, "are for mode='lstm'"),
        ({"mode": "lstm", "lstm_state_clip_max": 1}, "must form a range"),
        ({"mode": "lstm", "lengths": [1, 2, 3]}, r"sequence_length has shape \(3,\)"),
        ({"mode": "gru", "p": -1}, "between 0 and 1"),
    ],
)
def test_attributes_that_cannot_act_are_refused(options, message):
    with pytest.raises(mx.MXNetError, match=message):
        fused(**options)


def test_layout_finds_the_input_size_from_the_parameter_count():
    layout = FlatLayout("lstm", 3, 2, True, 2)
    assert layout.input_size(456) == 6
    with pytest.raises(ValueError, match="455 parameters do not fit"):
        layout.input_size(455)
