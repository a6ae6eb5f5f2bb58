"""What programs expect of executors, scopes and recordings beyond their everyday use."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import mxlite as mx
from mxlite import nd, sym


def dense():
    return sym.FullyConnected(sym.var("data"), num_hidden=1, no_bias=True, name="fc")


def test_a_smaller_executor_shares_the_first_rows_and_a_larger_one_has_its_own():
    whole = dense().simple_bind(mx.cpu(), data=(3, 2))
    whole.arg_dict["fc_weight"][:] = 1
    part = whole.reshape(data=(2, 2), label=(2,))
    part.forward(is_train=True, data=nd.ones((2, 2)))
    part.backward(nd.ones((2, 1)))
    whole.reshape(data=(4, 2), allow_up_sizing=True).forward(data=nd.zeros((4, 2)))
    shared = whole.arg_arrays[0], whole.outputs[0], whole.grad_arrays[0]
    assert [array.asnumpy()[:, 0].tolist() for array in shared] == [[1, 1, 0], [2, 2, 0], [1, 1, 0]]


def test_simple_bind_passes_over_spare_names_unless_they_are_slips():
    executor = dense().simple_bind(mx.cpu(), data=(4, 2), label=(4,), type_dict={"label": "int32"})
    assert executor.forward()[0].shape == (4, 1)
    with pytest.raises(mx.MXNetError, match="Did you mean 'data'"):
        dense().simple_bind(mx.cpu(), dta=(4, 2), fc_weight=(1, 2))
    with pytest.raises(mx.MXNetError, match="Did you mean 'data'"):
        executor.reshape(dta=(2, 2))


def test_head_gradients_need_no_forward_pass():
    executor = (sym.var("a") * sym.var("b")).bind(mx.cpu(), [nd.array([2, 3]), nd.ones(2)], {"b": nd.zeros(2)})
    with pytest.raises(mx.MXNetError, match="call forward"):
        executor.backward()
    executor.backward(nd.array([1, 2]))
    assert executor.grad_dict["b"].asnumpy().tolist() == [2, 6]


@pytest.mark.parametrize(
    ("kind", "heads", "wanted"), [("both", 1, [0, 1, 1]), ("indices", 0, [0] * 3), ("mask", 0, [0] * 3)]
)
def test_topks_positions_need_no_head_gradient(kind, heads, wanted):
    executor = sym.topk(sym.var("a"), k=2, ret_typ=kind).bind(mx.cpu(), [nd.array([1, 4, 3])], [nd.ones(3)])
    executor.forward(is_train=True)
    executor.backward([nd.ones(2)] * heads)
    assert executor.grad_arrays[0].asnumpy().tolist() == wanted


def test_the_monitor_names_inputs_as_mxnet_does():
    net = sym.Pooling(sym.Activation(sym.var("data"), act_type="relu", name="act"), kernel=(1,), name="pool")
    executor, names = net.simple_bind(mx.cpu(), data=(1, 1, 2)), []
    executor.set_monitor_callback(lambda name, array: names.append(name.decode()), monitor_all=True)
    executor.forward()
    assert names == ["data", "act_input0", "act_output", "pool_data", "pool_output"]


def test_a_default_that_is_assigned_belongs_to_its_thread():
    def defaults():
        return mx.Context.default_ctx, nd.ones(1).context, sym.var("a").list_attr()

    def assigned():
        mx.Context.default_ctx, mx.AttrScope.current = mx.cpu(3), mx.AttrScope(group="x")
        with mx.cpu(1):
            assert mx.Context._default_ctx.value == mx.cpu(1)
        return defaults()

    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(assigned).result() == (mx.cpu(3), mx.cpu(3), {"group": "x"})
    assert defaults() == (mx.cpu(), mx.cpu(), {})


def test_automatic_names_and_attributes_follow_mxnet():
    with mx.name.NameManager():
        assert [sym.power(2, sym.var("x")).name, (2 ** sym.var("x")).name] == ["_rpowerscalar0", "_rpower_scalar0"]
    layer = sym.FullyConnected(sym.var("x"), num_hidden=1, name="fc", attr={"__init__": mx.init.One()})
    assert layer.attr_dict()["fc_weight"]["__init__"] == mx.init.One().dumps()


def test_a_cached_op_is_called_like_an_operator():
    x, out = nd.array([1, 2]), nd.zeros(2)
    square = nd.CachedOp(sym.var("x") ** 2, [("static_alloc", True)])
    x.attach_grad()
    with mx.autograd.record():
        y = square(square(x))
    y.backward()
    assert x.grad.asnumpy().tolist() == [4, 32]
    assert square(x, out=out) is out and out.asnumpy().tolist() == [1, 4]
    assert len(nd.CachedOp(sym.split(sym.var("x"), 2, axis=0))(x)) == 2
    with pytest.raises(TypeError, match="must be NDArrays"):
        square(np.ones(2))


def test_a_recording_reads_as_a_symbol():
    x, scale = nd.array([[1, 2], [3, 4]]), nd.array([2, 3])
    x.attach_grad()
    with mx.autograd.record():
        first, second = nd.split(x * scale + 0.5, 2, axis=0)
        y = (first * second * scale)[0] + nd.random.shuffle(x).sum()
    net = sym.load_json(mx.autograd.get_symbol(y).tojson())
    assert net.list_arguments() == ["var0", "var1"]
    np.testing.assert_allclose(net.eval(var0=x, var1=scale)[0].asnumpy(), y.asnumpy())
    y.backward()
    for unrecorded in (y, scale):
        with pytest.raises(mx.MXNetError, match="computed under record"):
            mx.autograd.get_symbol(unrecorded)


def test_a_recording_reads_through_a_hybridized_block():
    net, x = mx.gluon.nn.Dense(2, "tanh", in_units=3), nd.ones((1, 3))
    net.initialize()
    net.hybridize()
    with mx.autograd.record():
        y = net(x) * 2
    again = nd.CachedOp(mx.autograd.get_symbol(y))(x, net.weight.data(), net.bias.data())
    np.testing.assert_allclose(again.asnumpy(), y.asnumpy(), rtol=1e-6)
