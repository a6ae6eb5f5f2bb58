import numpy as np
import pytest

import mxlite as mx
from mxlite import gluon
from mxlite.gluon import rnn
from mxlite.gluon.contrib import rnn as contrib

X = np.random.RandomState(0).randn(2, 3, 2).astype("float32")


class Unrolled(gluon.HybridBlock):
    def __init__(self, cell):
        super().__init__()
        self.cell = cell

    def hybrid_forward(self, F, x, lengths=None):
        return self.cell.unroll(3, x, merge_outputs=True, valid_length=lengths)


def unroll(cell, *arrays):
    block = Unrolled(cell)
    block.initialize(mx.init.Uniform(1))
    block.hybridize()
    outputs, states = block(*map(mx.nd.array, arrays))
    return outputs.asnumpy(), [state.asnumpy() for state in states]


def elman(cell, sequence):
    weights = [cell.i2h_weight.data().asnumpy(), cell.h2h_weight.data().asnumpy()]
    states = [np.zeros(2)]
    for item in sequence:
        states.append(np.tanh(weights[0] @ item + weights[1] @ states[-1]))
    return np.array(states[1:])


def test_both_directions_stop_at_each_examples_length():
    left, right = rnn.RNNCell(2), rnn.RNNCell(2)
    outputs, states = unroll(rnn.BidirectionalCell(left, right), X, [3, 2])
    ahead, behind = elman(left, X[1, :2]), elman(right, X[1, 1::-1])
    np.testing.assert_allclose(outputs[1], [*np.hstack([ahead, behind[::-1]]), np.zeros(4)], atol=1e-6)
    np.testing.assert_allclose([state[1] for state in states], [ahead[-1], behind[-1]], atol=1e-6)


def test_a_stack_feeds_each_cell_to_the_next():
    first, second, stack = rnn.RNNCell(2), rnn.RNNCell(2), rnn.HybridSequentialRNNCell()
    for cell in (rnn.ZoneoutCell(first, 0.5, 0.5), rnn.DropoutCell(0.5), rnn.ResidualCell(second)):
        stack.add(cell)
    outputs, _ = unroll(stack, X)
    middle = elman(first, X[0])
    np.testing.assert_allclose(outputs[0], middle + elman(second, middle), atol=1e-6)


@pytest.mark.parametrize(
    ("make_layer", "make_cell"),
    [
        (lambda: rnn.GRU(2, layout="NTC"), lambda: rnn.GRUCell(2)),
        (lambda: rnn.LSTM(3, layout="NTC", projection_size=2), lambda: contrib.LSTMPCell(3, 2)),
    ],
)
def test_a_fused_layer_equals_its_cell(make_layer, make_cell):
    layer, cell = make_layer(), make_cell()
    expected, _ = unroll(cell, X)
    layer.initialize()
    layer.hybridize()
    layer(mx.nd.array(X))
    for name, param in cell._reg_params.items():
        getattr(layer, f"l0_{name}").set_data(param.data())
    np.testing.assert_allclose(layer(mx.nd.array(X)).asnumpy(), expected, atol=1e-6)


def test_a_fused_layer_infers_its_input_size_within_a_graph():
    net = gluon.nn.HybridSequential()
    net.add(gluon.nn.Dense(5, flatten=False), rnn.LSTM(2, 2, bidirectional=True), gluon.nn.Dense(1))
    net.initialize()
    net.hybridize()
    assert net(mx.nd.array(X)).shape == (2, 1)
    assert (net[1].r0_i2h_weight.shape, net[2].weight.shape) == ((8, 5), (1, 12))
    assert "1._unfused.1.r_cell.h2h_bias" in net._collect_params_with_prefix()


def test_a_pointwise_convolutional_cell_equals_the_dense_one():
    dense, convolutional = rnn.LSTMCell(2), contrib.Conv1DLSTMCell((2, 1), 2, 1, 1)
    expected, _ = unroll(dense, X)
    convolutional.initialize()
    for name, param in convolutional._reg_params.items():
        param.set_data(getattr(dense, name).data().reshape(param.shape))
    outputs, _ = convolutional.unroll(3, mx.nd.array(X[..., None]), merge_outputs=True)
    np.testing.assert_allclose(outputs.asnumpy()[..., 0], expected, atol=1e-6)


@pytest.mark.parametrize("drop_states", [0, 0.5])
def test_variational_dropout_keeps_one_mask_for_a_sequence(drop_states):
    cell = contrib.VariationalDropoutCell(rnn.RNNCell(32), drop_states=drop_states, drop_outputs=0.5)
    cell.initialize()
    cell.hybridize()
    with mx.autograd.train_mode():
        first, second = (cell.unroll(3, mx.nd.array(X), merge_outputs=True)[0].asnumpy() == 0 for _ in range(2))
    assert (first == first[:, :1]).all() and (first != second).any()


@pytest.mark.parametrize(
    ("action", "error", "words"),
    [
        (lambda: rnn.GRUCell(2).unroll(5, mx.nd.array(X)), mx.MXNetError, "5 steps.*have 3"),
        (lambda: rnn.BidirectionalCell(rnn.GRUCell(1), rnn.GRUCell(1))(None, []), NotImplementedError, "unroll"),
        (lambda: rnn.ResidualCell(rnn.GRUCell(1)).base_cell.begin_state(), mx.MXNetError, "wrapped"),
        (lambda: rnn.LSTM(2, layout="NCT"), ValueError, "TNC"),
    ],
)
def test_mistakes_are_named(action, error, words):
    with pytest.raises(error, match=words):
        action()


def test_the_layers_take_their_arguments_in_mxnets_order():
    inits = (None, None, "zeros", "zeros")
    lstm = rnn.LSTM(4, 1, "TNC", 0, False, 3, *inits, 2, None, -1, 1, False, "float64")
    plain = rnn.RNN(4, 1, "tanh", "TNC", 0, False, *inits, 3, "float64")
    assert (lstm.l0_h2r_weight.shape, plain.l0_i2h_weight.shape) == ((2, 4), (4, 3))
    assert np.dtype(lstm.l0_h2r_weight.dtype) == np.dtype(plain.l0_i2h_weight.dtype) == np.float64
