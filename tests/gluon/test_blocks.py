import warnings

import numpy as np
import pytest

import mxlite as mx
from mxlite import engine, gluon
from mxlite.gluon import nn
from mxlite.gluon.block.hybrid import MAX_CAPTURES

X = np.array([[1.0, -2.0], [0.5, 3.0]], "float32")


class Traced(gluon.HybridBlock):
    """A block whose forward pass is `function(self, *arrays)`."""

    def __init__(self, function):
        super().__init__()
        self.function, self.calls = function, 0
        self.scale = gluon.Parameter("scale", shape=(2,), init=mx.init.Constant(2))

    def forward(self, *args, **kwargs):
        self.calls += 1
        return self.function(self, *args, **kwargs)


def hybridized(function):
    block = Traced(function)
    block.initialize()
    block.hybridize()
    return block


def output_and_gradient(block, values):
    x = mx.nd.array(values)
    x.attach_grad()
    with mx.autograd.record():
        y = block(x)
    y.backward()
    return y.asnumpy(), x.grad.asnumpy()


def paused(block, x):
    with mx.autograd.pause(train_mode=True):
        frozen = x * 3
    return x * frozen


def accumulated(block, x):
    with mx.autograd.pause(train_mode=True):
        total = x * 1
        total += 1
    return total * x


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("function", "value", "gradient"),
    [
        (lambda b, x: mx.nd.square(x) * b.scale.data() + 1, lambda x: 2 * x * x + 1, lambda x: 4 * x),
        (lambda b, x: x[1].reshape(2, 1), lambda x: x[1:].T, lambda x: [[0, 0], [1, 1]]),
        (lambda b, x: x[[1, 1], ::-1], lambda x: x[[1, 1], ::-1], lambda x: [[0, 0], [2, 2]]),
        (lambda b, x: x * mx.nd.array([1, 10]), lambda x: x * [1, 10], lambda x: [[1, 10], [1, 10]]),
        (lambda b, x: x * x.detach(), lambda x: x * x, lambda x: x),
        (paused, lambda x: 3 * x * x, lambda x: 3 * x),
        (accumulated, lambda x: (x + 1) * x, lambda x: x + 1),
    ],
)
def test_forward_is_traced_once_and_replayed_on_new_values(function, value, gradient):
    block = hybridized(function)
    for values in (X, X + 1):
        found = output_and_gradient(block, values)
        np.testing.assert_allclose(found[0], value(values))
        np.testing.assert_allclose(found[1], gradient(values))
    assert block.calls == 1


def test_a_traced_block_follows_its_parameters_shapes_and_plain_arguments():
    block = hybridized(lambda b, x, power=1: (x * b.scale.data()) ** power / x.shape[0])
    assert block(mx.nd.ones((1, 2)))[0, 0].asscalar() == 2
    assert block(mx.nd.ones((4, 2)), power=3)[0, 0].asscalar() == 2
    block.scale.set_data([5, 5])
    assert block(mx.nd.ones((1, 2)))[0, 0].asscalar() == 5
    assert block.calls == 2


def test_one_array_given_twice_does_not_tie_later_arguments():
    block, x = hybridized(lambda b, first, second: first - second), mx.nd.ones(1)
    assert [block(x, x).asscalar(), block(x * 3, x).asscalar()] == [0, 2]


def test_a_traced_block_draws_new_random_numbers_and_follows_the_mode():
    block, x = hybridized(lambda b, x: mx.nd.Dropout(x, p=0.5)), mx.nd.ones(64)
    with mx.autograd.train_mode():
        assert block(x).asnumpy().tolist() != block(x).asnumpy().tolist()
    assert block(x).asnumpy().tolist() == [1] * 64


def remembering(block, x):
    block.last = x * 2
    return block.last


def counting(block, x):
    block.scale.data()[:] += 1
    return x * block.scale.data()[0]


def through_a_stale_view(block, x):
    whole = x * 1
    part = whole[:1]
    whole += x
    return part * 1


@pytest.mark.parametrize(
    ("function", "words", "expected"),
    [
        (lambda b, x: x if x.asscalar() > 1 else -x, "reads", [-1, 2]),
        (remembering, "keeps", [2, 4]),
        (counting, "reads|changes", [3, 8]),
        (through_a_stale_view, "view", [2, 4]),
    ],
)
def test_what_no_graph_can_express_runs_unhybridized_with_one_warning(function, words, expected):
    block = hybridized(function)
    with pytest.warns(UserWarning, match=words) as caught:
        assert [block(mx.nd.array([value])).asscalar() for value in (1, 2)] == expected
    assert len(caught) == 1


def test_the_graphs_of_changing_shapes_are_bounded():
    block = hybridized(lambda b, x: x + 1)
    for size in range(1, MAX_CAPTURES + 3):
        assert block(mx.nd.zeros(size)).shape == (size,)
    assert len(block._captures) == MAX_CAPTURES


def test_both_styles_nest_and_export(tmp_path):
    net = nn.HybridSequential()
    net.add(nn.Dense(2), *(Traced(lambda b, x: x * b.scale.data() + mx.nd.array([1, 2])) for _ in range(2)))
    net.initialize(mx.init.One())
    net.hybridize()
    expected = (X.sum(1, keepdims=True) * 2 + [1, 2]) * 2 + [1, 2]
    np.testing.assert_allclose(net(mx.nd.array(X)).asnumpy(), expected)
    assert len(net.collect_params()) == 4
    graph, weights = net.export(tmp_path / "net")
    imported = gluon.SymbolBlock.imports(graph, "data", weights)
    np.testing.assert_allclose(imported(mx.nd.array(X)).asnumpy(), expected)


@pytest.mark.parametrize("traced", [False, True])
def test_a_symbol_block_is_part_of_its_parents_graph(traced):
    data = mx.sym.var("data")
    inner = gluon.SymbolBlock(mx.sym.FullyConnected(data, num_hidden=2, no_bias=True, name="fc"), data)
    net = nn.HybridSequential()
    net.add(inner, inner, *[Traced(lambda b, x: x)] * traced)
    net.initialize(mx.init.One())
    net.hybridize()
    for values in (X, X + 1):
        output, gradient = output_and_gradient(net, values)
        np.testing.assert_allclose(output, values @ np.full((2, 2), 2))
        np.testing.assert_allclose(gradient, 4)


def test_casting_a_symbol_block_keeps_batch_norm_in_float32():
    data = mx.sym.var("data")
    block = gluon.SymbolBlock(mx.sym.BatchNorm(mx.sym.FullyConnected(data, num_hidden=2, name="fc"), name="bn"), data)
    block.cast("float16")
    assert [block.params[name].dtype for name in ("fc_weight", "bn_gamma")] == ["float16", "float32"]


def test_a_forward_block_infers_its_own_shapes():
    class Scale(gluon.HybridBlock):
        def __init__(self):
            super().__init__()
            self.gain = gluon.Parameter("gain", shape=(0,), allow_deferred_init=True)

        def infer_shape(self, x):
            self.gain.shape = x.shape[1:]

        def forward(self, x):
            return x * self.gain.data()

    block = Scale()
    block.initialize(mx.init.Constant(3))
    block.hybridize()
    np.testing.assert_allclose(block(mx.nd.array(X)).asnumpy(), 3 * X)


@pytest.mark.parametrize("traced", [False, True])
def test_running_statistics_move_once_for_each_step(traced):
    net = nn.HybridSequential()
    net.add(nn.BatchNorm(momentum=0.5), *[Traced(lambda b, x: x)] * traced)
    net.initialize()
    net.hybridize()
    output_and_gradient(net, X)
    np.testing.assert_allclose(net[0].running_mean.data().asnumpy(), X.mean(0) / 2)


def test_an_operator_hook_sees_each_output_of_a_graph():
    layer, seen = nn.Dense(1, activation="relu", prefix="d_"), []
    layer.initialize(mx.init.One())
    layer.hybridize()
    layer.register_op_hook(lambda name, op, array: seen.append((name, op, array.asscalar())))
    layer(mx.nd.array([[1, -3]]))
    assert seen == [("d_fwd_output", "FullyConnected", -2), ("d_relu_fwd_output", "Activation", 0)]


def test_summary_lists_layers_and_leaves_the_block_hybridized(capsys):
    net = nn.HybridSequential()
    net.add(nn.Dense(3, activation="relu"), nn.BatchNorm())
    net.initialize()
    net.hybridize()
    net.summary(mx.nd.ones((5, 2)))
    text = " ".join(capsys.readouterr().out.split())
    assert "Input (5, 2) 0 Activation-1 (5, 3) 0 Dense-2 (5, 3) 9 BatchNorm-3 (5, 3) 12" in text
    assert "Total params: 21 Trainable params: 15" in text
    assert net._active and not net[0]._forward_hooks


def test_blocks_in_a_plain_list_are_reported():
    block = gluon.Block()
    block.layers = [nn.Dense(1)]
    with pytest.warns(UserWarning, match="Block.layers"):
        block.collect_params()
    block.register_child(block.layers[0])
    with warnings.catch_warnings(action="error"):
        assert len(block.collect_params()) == 2


@pytest.mark.parametrize(
    ("action", "error", "words"),
    [
        (lambda: nn.Dense(1)(X), TypeError, "numpy.ndarray"),
        (lambda: nn.Dense(1)(mx.nd.array(X)), mx.MXNetError, "initialize"),
        (lambda: nn.Dense(1).export("never"), mx.MXNetError, "hybridize"),
        (lambda: nn.HybridSequential().add(nn.Sequential()), ValueError, "HybridSequential"),
        (lambda: setattr(nn.Dense(1), "weight", mx.nd.ones(1)), TypeError, "set_data"),
        (lambda: gluon.HybridBlock()(mx.nd.ones(1)), NotImplementedError, "hybrid_forward"),
        (lambda: gluon.SymbolBlock(mx.sym.var("data") + 1, mx.sym.var("dta")), mx.MXNetError, "Did you mean 'data'"),
    ],
)
def test_mistakes_are_named(action, error, words):
    with pytest.raises(error, match=words):
        action()


def test_initializing_a_resnet_compiles_nothing():
    before = engine.compiles.count
    net = gluon.model_zoo.vision.resnet50_v1()
    net.initialize(mx.init.Xavier())
    net.hybridize()
    net.infer_shape(mx.nd.zeros((1, 3, 224, 224)))
    assert sum(param.data().size for param in net.collect_params().values()) == 25_629_032
    assert engine.compiles.count == before


@pytest.mark.parametrize("style", ["plain", "hybrid_forward", "forward"])
def test_blocks_take_and_give_numpy_arrays(style):
    with mx.util.np_shape(), mx.util.np_array():
        net = nn.HybridSequential()
        net.add(nn.Dense(2), nn.HybridLambda(lambda F, x: F.np.sum(F.npx.relu(x))))
        net.add(*[Traced(lambda b, x: mx.np.abs(x))] * (style == "forward"))
        net.initialize(mx.init.One())
        net.hybridize(style != "plain")
        with mx.autograd.record():
            total = net(mx.np.array(X))
        total.backward()
    gradient = net[0].weight.grad()
    assert isinstance(total, mx.np.ndarray) and isinstance(gradient, mx.np.ndarray)
    assert (total.shape, float(total), gradient.asnumpy().tolist()) == ((), 7, [[0.5, 3]] * 2)


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_infer_type_casts_only_what_follows_from_the_inputs(dtype):
    tokens, rows = nn.HybridSequential(), nn.HybridSequential()
    tokens.add(nn.Embedding(5, 3), nn.Dense(2, in_units=3))
    rows.add(nn.Dense(2, in_units=3), nn.BatchNorm(in_channels=2))
    for net in (tokens, rows):
        net.initialize()
    tokens.cast(dtype)
    tokens.infer_type(mx.nd.array([1, 2], dtype="int32"))
    rows.infer_type(mx.nd.ones((1, 3), dtype=dtype))
    found = [np.dtype(param.data().dtype).name for net in (tokens, rows) for param in net.collect_params().values()]
    assert found == [dtype] * 5 + ["float32"] * 4
    with pytest.raises(mx.MXNetError, match="int32, losing its values"):
        rows.infer_type(mx.nd.ones((1, 3), dtype="int32"))
