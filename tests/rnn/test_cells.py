"""The symbolic cells: their graphs, their agreement with the fused operator, and their checkpoints."""

import numpy as np
import pytest

import mxlite as mx
from mxlite import rnn

DATA = np.random.default_rng(0).uniform(-1, 1, (2, 3, 4))


def unroll(cell, length=3, **options):
    return cell.unroll(length, mx.sym.var("data"), **{"merge_outputs": True, **options})


def random_weights(net, shape=DATA.shape):
    shapes = dict(zip(net.list_arguments(), net.infer_shape(data=shape)[0]))
    del shapes["data"]
    return {name: mx.nd.array(np.random.default_rng(size).uniform(-1, 1, size)) for name, size in shapes.items()}


def evaluate(net, weights, data=DATA, is_train=False):
    executor = net.bind(mx.cpu(), {**weights, "data": mx.nd.array(data)})
    return [output.asnumpy() for output in executor.forward(is_train=is_train)]


def stack(*cells):
    container = rnn.SequentialRNNCell()
    for cell in cells:
        container.add(cell)
    return container


@pytest.mark.parametrize(
    ("mode", "layers", "bidirectional"), [("rnn_relu", 1, False), ("lstm", 2, False), ("gru", 2, True)]
)
def test_unfused_cells_compute_what_the_fused_one_does(mode, layers, bidirectional):
    fused = rnn.FusedRNNCell(2, layers, mode, bidirectional, dropout=0.5)
    plain, net = fused.unfuse(), unroll(fused)[0]
    packed = random_weights(net)
    converted = plain.pack_weights(fused.unpack_weights(packed))
    np.testing.assert_allclose(evaluate(unroll(plain)[0], converted), evaluate(net, packed), atol=1e-5)
    (restored,) = fused.pack_weights(plain.unpack_weights(converted)).values()
    np.testing.assert_array_equal(restored.asnumpy(), packed[f"{mode}_parameters"].asnumpy())


@pytest.mark.parametrize(
    ("dense", "convolutional"),
    [(rnn.RNNCell, rnn.ConvRNNCell), (rnn.LSTMCell, rnn.ConvLSTMCell), (rnn.GRUCell, rnn.ConvGRUCell)],
)
def test_convolutional_cell_on_one_pixel_is_the_dense_cell(dense, convolutional):
    net = unroll(dense(2, prefix=""))[0]
    weights = random_weights(net)
    window = {"h2h_kernel": (1, 1), "i2h_kernel": (1, 1), "i2h_pad": (0, 0), "conv_layout": "NHWC"}
    cell = convolutional((2, 1, 1, 4), 2, activation="tanh", prefix="", **window)
    filters = {name: w.reshape((len(w), 1, 1, -1)) if "weight" in name else w for name, w in weights.items()}
    (maps,) = evaluate(unroll(cell)[0], filters, DATA[:, :, None, None])
    np.testing.assert_allclose(maps[:, :, 0, 0], evaluate(net, weights)[0], atol=1e-5)


def test_convolutional_states_take_the_size_of_the_input_convolution():
    cell = rnn.ConvLSTMCell((2, 3, 8, 6), 5, i2h_stride=(2, 2), h2h_kernel=(3, 5), h2h_dilate=(2, 1))
    assert cell.state_shape == [(0, 5, 4, 3)] * 2
    assert unroll(cell)[0].infer_shape(data=(7, 3, 3, 8, 6))[1] == [(7, 3, 5, 4, 3)]


@pytest.mark.parametrize("layout", ["NTC", "TNC"])
@pytest.mark.parametrize("merge", [True, False])
@pytest.mark.parametrize(
    "make",
    [
        lambda: rnn.FusedRNNCell(4),
        lambda: rnn.DropoutCell(0.5),
        lambda: rnn.ResidualCell(rnn.FusedRNNCell(4)),
        lambda: rnn.BidirectionalCell(rnn.FusedRNNCell(1), rnn.GRUCell(3)),
        lambda: stack(rnn.FusedRNNCell(2), rnn.ZoneoutCell(rnn.LSTMCell(4, "top_"), 0.1, 0.1)),
    ],
)
def test_outputs_have_the_form_that_was_asked_for(make, merge, layout):
    outputs, _ = unroll(make(), layout=layout, merge_outputs=merge)
    shape = (2, 3, 4) if layout == "NTC" else (3, 2, 4)
    net = outputs if merge else mx.sym.Group(outputs)
    assert net.infer_shape(data=shape)[1] == ([shape] if merge else [(2, 4)] * 3)


def test_names_are_mxnets():
    output, states = unroll(stack(rnn.LSTMCell(2), rnn.GRUCell(2)), 2, merge_outputs=False)
    assert [item.name for item in (*output, *states)] == [
        *("gru_t0_out", "gru_t1_out", "lstm_t1_out", "lstm_t1_state", "gru_t1_out")
    ]
    _, states = unroll(rnn.FusedRNNCell(2, get_next_state=True))
    assert mx.sym.Group(states).list_outputs() == ["lstm_rnn_state_output", "lstm_rnn_statecell_output"]


def test_states_can_be_inputs_and_weights_can_be_shared():
    first = rnn.GRUCell(2, prefix="a_")
    second = rnn.GRUCell(2, prefix="b_", params=first.params)
    output, _ = second(mx.sym.var("data"), second.begin_state(func=mx.sym.var))
    weights = {f"a_{source}_{kind}" for source in ("i2h", "h2h") for kind in ("weight", "bias")}
    assert set(output.list_arguments()) == {"data", "b_begin_state_0", *weights}


def test_residual_cell_adds_its_input():
    plain, wrapped = unroll(rnn.RNNCell(4))[0], unroll(rnn.ResidualCell(rnn.RNNCell(4)))[0]
    weights = random_weights(plain)
    np.testing.assert_allclose(evaluate(wrapped, weights)[0], evaluate(plain, weights)[0] + DATA, atol=1e-6)


def test_zoneout_repeats_the_previous_output_only_in_training():
    mx.random.seed(0)
    net = unroll(rnn.ZoneoutCell(rnn.DropoutCell(0), zoneout_outputs=0.5))[0]
    np.testing.assert_allclose(evaluate(net, {})[0], DATA, atol=1e-6)
    (output,) = evaluate(net, {}, is_train=True)
    kept = output == np.pad(output[:, :-1], [(0, 0), (1, 0), (0, 0)])
    assert 0 < kept.mean() < 1
    np.testing.assert_allclose(output[~kept], DATA[~kept], atol=1e-6)


def test_checkpoint_of_a_fused_cell_loads_into_plain_cells(tmp_path):
    fused = rnn.FusedRNNCell(1, mode="rnn_tanh", prefix="")
    save = rnn.do_rnn_checkpoint(fused, tmp_path / "net", period=2)
    for epoch in range(2):
        save(epoch, unroll(fused)[0], {"parameters": mx.nd.array([1, 2, 3, 4, 5]), "other": mx.nd.array([6])}, {})
    assert [path.name for path in tmp_path.glob("*.params")] == ["net-0002.params"]
    _, args, _ = rnn.load_rnn_checkpoint([fused.unfuse()], tmp_path / "net", 2)
    assert {name: array.asnumpy().tolist() for name, array in args.items()} == {
        **{"l0_i2h_weight": [[1, 2]], "l0_h2h_weight": [[3]], "l0_i2h_bias": [4], "l0_h2h_bias": [5], "other": [6]}
    }


@pytest.mark.parametrize(
    ("mistake", "error", "message"),
    [
        (lambda: rnn.FusedRNNCell(2, mode="lsmt"), ValueError, "Did you mean 'lstm'"),
        (lambda: rnn.FusedRNNCell(2)(mx.sym.var("x"), []), NotImplementedError, "unfuse"),
        (lambda: rnn.ZoneoutCell(rnn.FusedRNNCell(2)), mx.MXNetError, "unfuse"),
        (lambda: rnn.ResidualCell(rnn.GRUCell(2)).base_cell.begin_state(), mx.MXNetError, "wrapped by a modifier"),
        (lambda: rnn.LSTMCell(2)(mx.sym.var("x"), [mx.sym.var("h")]), mx.MXNetError, "list of 2 states"),
        (lambda: rnn.GRUCell(2).unroll(3, [mx.sym.var("x")]), mx.MXNetError, "3 inputs, not 1"),
        (lambda: rnn.GRUCell(2).unroll(3, mx.nd.ones((1, 3, 1))), mx.MXNetError, "must be a Symbol"),
        (lambda: unroll(rnn.GRUCell(2), layout="NC"), mx.MXNetError, "marks time"),
        (lambda: rnn.GRUCell(2).unpack_weights({"gru_i2h_weights": 0}), mx.MXNetError, "Did you mean"),
        (lambda: rnn.FusedRNNCell(2).unpack_weights({"lstm_parameters": mx.nd.ones(41)}), mx.MXNetError, "41 param"),
        (lambda: rnn.ConvGRUCell((1, 1, 4, 4), 2, h2h_kernel=(2, 3)), mx.MXNetError, "must be odd"),
    ],
)
def test_mistakes_are_explained(mistake, error, message):
    with pytest.raises(error, match=message):
        mistake()
