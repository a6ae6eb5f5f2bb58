"""NumPy mode: its switches, Gluon under it, and the graphs that it exports."""

import threading
from pathlib import Path

import numpy as onp
import pytest

import mxlite as mx
from mxlite import autograd, gluon, np, npx
from mxlite.executor import CachedOp

FIXTURES = Path(__file__).parent.parent / "fixtures"
DATA = onp.array([[1, -2, 3], [-4, 5, 6]], "float32")


@pytest.fixture(autouse=True)
def classic_afterwards():
    yield
    npx.reset_np()


def switches():
    return npx.is_np_shape(), npx.is_np_array()


def test_switches_belong_to_a_thread_and_scopes_restore_them():
    npx.set_np()
    seen = []
    thread = threading.Thread(target=lambda: seen.append(switches()))
    thread.start()
    thread.join()
    with mx.util.np_array(False):
        seen.append(switches())
    assert [*seen, switches()] == [(False, False), (True, False), (True, True)]
    with pytest.raises(ValueError, match="reset_np"):
        mx.util.set_np_shape(False)
    with pytest.raises(ValueError, match="need its shapes"):
        npx.set_np(shape=False)


def test_use_np_acts_only_during_a_call():
    assert (npx.use_np(switches)(), switches()) == ((True, True), (False, False))


@npx.use_np
class Base(gluon.HybridBlock):
    def __init__(self):
        super().__init__()
        self.dense = gluon.nn.Dense(2, use_bias=False)


class WithF(Base):
    def hybrid_forward(self, F, x):
        hidden = self.dense(x[:, 1:])
        return (F.npx.relu(hidden) * (hidden < 10) + F.np.ones(2)).sum()


class WithForward(Base):
    def forward(self, x):
        hidden = self.dense(x[:, 1:])
        return (npx.relu(hidden) * (hidden < 10) + np.ones(2)).sum()


@pytest.mark.parametrize("hybridized", [False, True])
@pytest.mark.parametrize("block", [WithF, WithForward])
def test_blocks_give_numpy_arrays_and_gradients(block, hybridized):
    net = block()
    net.initialize(mx.init.One())
    net.hybridize(hybridized)
    with autograd.record():
        total = net(np.array(DATA))
    total.backward()
    assert (type(total), total.shape, total.item()) == (np.ndarray, (), 6)
    assert net.dense.weight.grad().tolist() == [[-2, 3], [-2, 3]]


def test_an_initializer_receives_a_numpy_array():
    class Sparse(mx.init.Initializer):
        def _init_weight(self, name, data):
            data[:] = np.arange(3)
            data *= np.abs(data) > 1

    npx.set_np()
    weight = gluon.Parameter("weight", shape=(1, 3))
    weight.initialize(Sparse())
    assert weight.data().tolist() == [[0, 0, 2]]


def test_a_mask_cannot_index_a_symbol():
    x = mx.sym.var("x").as_np_ndarray()
    with pytest.raises(mx.MXNetError, match="use where"):
        x[x > 0].infer_shape(x=(3,))


def test_comparisons_of_symbols_are_inferred_as_booleans():
    x = mx.sym.var("x").as_np_ndarray()
    assert mx.sym.Group([x > 0, x.argmax(), x * 2]).infer_type(x="float16")[1] == [onp.bool_, onp.int64, onp.float16]


@pytest.mark.parametrize("writer", ["mxnet-1.9.1", "mxlite-0.1"])
def test_exported_graphs_still_run(writer):
    graph = mx.sym.load(FIXTURES / f"numpy-{writer}-symbol.json")
    (result,) = CachedOp(graph)(np.array(DATA))
    parts = onp.array_split(onp.where(DATA > 0, DATA, 0.5), 2, axis=1)
    onp.testing.assert_allclose(result, onp.outer(DATA[1, 1:], parts[0].sum(0) / DATA.max()), rtol=1e-6)
