"""Repeated instructions run as a loop, and give what they would give one by one."""

import jax
import numpy as np
import pytest

import mxlite as mx
from mxlite import engine, sym
from mxlite.gluon import rnn
from mxlite.graph import lower, rolling

STEPS = 7


def unrolled(*cells):
    stack = rnn.HybridSequentialRNNCell()
    for cell in cells:
        stack.add(cell)
    outputs, states = stack.unroll(STEPS, sym.var("data"), merge_outputs=True)
    return sym.Group([outputs, *states])


def by_hand(step):
    steps, states = sym.split(sym.var("data"), STEPS, squeeze_axis=True), [sym.var("start", shape=(2, 3))]
    weight = sym.var("shared_weight")
    for at in range(STEPS):
        own = sym.var(f"own{at}_weight")
        states.append(
            step(lambda x, w=weight: sym.FullyConnected(x, w, num_hidden=3, no_bias=True), steps[at], states, own)
        )
    return sym.Group([states[3], states[-1]])


def convolutional():
    cell = mx.rnn.ConvLSTMCell((2, 3, 4, 4), 2)
    outputs, _ = cell.unroll(STEPS, sym.var("frames", shape=(2, STEPS, 3, 4, 4)), merge_outputs=True)
    return outputs


GRAPHS = {
    "convolutional": (convolutional, 1),
    "stack": (lambda: unrolled(rnn.LSTMCell(3), rnn.ResidualCell(rnn.GRUCell(3))), 1),
    "random": (lambda: unrolled(rnn.ZoneoutCell(rnn.RNNCell(3), zoneout_states=0.5), rnn.DropoutCell(0.3)), 1),
    "an early step is read": (lambda: by_hand(lambda dense, x, h, own: sym.tanh(dense(h[-1]) + x)), 1),
    "two steps back": (lambda: by_hand(lambda dense, x, h, own: dense(h[-1]) + h[max(len(h) - 2, 0)]), 0),
    "own weights": (lambda: by_hand(lambda dense, x, h, own: dense(dense(h[-1]), own)), 0),
    "growing state": (
        lambda: by_hand(
            lambda dense, x, h, own: sym.concat(h[-1], dense(sym.slice_axis(h[-1], axis=1, begin=-3, end=None)))
        ),
        0,
    ),
}


@pytest.mark.parametrize("name", GRAPHS)
def test_a_loop_has_the_outputs_and_gradients_of_its_steps(name, monkeypatch):
    with mx.name.NameManager():
        network, loops = GRAPHS[name][0](), GRAPHS[name][1]
    given = {"data": (2, STEPS, 3)} if "data" in network.list_arguments() else {}
    random = np.random.default_rng(0)
    arrays = [random.normal(size=shape).astype("float32") for shape in network.infer_shape(**given)[0]]

    def run():
        def total(arrays):
            outputs, _ = lower(network.graph)(arrays, jax.random.key(1), True)
            return sum((output**2).sum() for output in outputs), outputs

        with engine.tracing("cpu"):
            found = str(jax.make_jaxpr(total)(arrays)).count("scan[")
            return found, jax.tree.leaves(jax.grad(total, has_aux=True)(arrays))

    found, rolled = run()
    monkeypatch.setattr(rolling, "MIN_ROUNDS", 100)
    none, plain = run()
    assert (found, none) == (loops, 0)
    for one, other in zip(rolled, plain, strict=True):
        np.testing.assert_allclose(one, other, rtol=1e-4, atol=1e-4)
