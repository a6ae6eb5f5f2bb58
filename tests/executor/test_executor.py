"""What executors offer beyond MXNet's, and what they say about mistakes."""

import numpy as np
import pytest

import mxlite as mx
from mxlite import nd, sym
from mxlite.executor import CachedOp


def mlp():
    net = sym.FullyConnected(sym.var("data"), num_hidden=4, name="fc1")
    net = sym.FullyConnected(sym.tanh(net, name="act"), num_hidden=3, name="fc2")
    return sym.SoftmaxOutput(net, name="softmax")


def bound(net, **options):
    exe, rng = net.simple_bind(mx.cpu(), **options), np.random.RandomState(0)
    for name, array in exe.arg_dict.items():
        array[:] = rng.randint(0, 3, array.shape) if name.endswith("label") else rng.uniform(-1, 1, array.shape)
    return exe


def test_internal_gradients_are_those_of_the_formula():
    exe = bound(mlp(), data=(2, 5), retain_grads=["fc1_output", "fc2_output"])
    probabilities = exe.forward(is_train=True)[0].asnumpy()
    exe.backward()
    args = {name: array.asnumpy() for name, array in exe.arg_dict.items()}
    errors = probabilities - np.eye(3)[args["softmax_label"].astype(int)]
    hidden = errors @ args["fc2_weight"] * (1 - np.tanh(args["data"] @ args["fc1_weight"].T + args["fc1_bias"]) ** 2)
    np.testing.assert_allclose(exe.get_internal_grads()["fc2_output"].asnumpy(), errors, atol=1e-6)
    np.testing.assert_allclose(exe.get_internal_grads()["fc1_output"].asnumpy(), hidden, atol=1e-6)
    np.testing.assert_allclose(exe.grad_dict["fc1_weight"].asnumpy(), hidden.T @ args["data"], atol=1e-6)


def test_zero_grad_clears_every_gradient_in_place():
    exe = bound(mlp(), data=(2, 5), grad_req="add")
    held = list(exe.grad_arrays)
    exe.forward(is_train=True)
    exe.backward()
    first = [grad.asnumpy() for grad in held]
    exe.zero_grad()
    assert first[0].any() and not any(grad.asnumpy().any() for grad in held)
    exe.backward()
    for grad, wanted in zip(held, first):
        np.testing.assert_allclose(grad.asnumpy(), wanted, atol=1e-6)


def test_a_second_backward_uses_the_same_dropout_mask():
    exe = sym.Dropout(sym.var("x"), p=0.5).simple_bind(mx.cpu(), x=(50,))
    kept = exe.forward(is_train=True, x=nd.ones(50))[0].asnumpy()
    for _ in range(2):
        exe.backward(nd.ones(50))
        np.testing.assert_array_equal(exe.grad_arrays[0].asnumpy(), kept)


def test_a_loss_layer_behind_block_grad_still_trains():
    exe = bound(sym.BlockGrad(sym.LinearRegressionOutput(sym.var("x"), name="fit")), x=(2, 1))
    exe.forward(is_train=True)
    exe.backward()
    wanted = exe.arg_dict["x"].asnumpy() - exe.arg_dict["fit_label"].asnumpy()[:, None]
    np.testing.assert_allclose(exe.grad_dict["x"].asnumpy(), wanted, atol=1e-6)


def test_moving_statistics_stay_where_no_gradient_passes():
    net = sym.FullyConnected(sym.BatchNorm(sym.var("data"), name="early"), num_hidden=2, name="fc")
    exe = bound(sym.MakeLoss(sym.BatchNorm(net, name="late")), data=(4, 3), grad_req={"fc_weight": "write"})
    exe.forward(is_train=True)
    exe.backward()
    assert [bool(exe.aux_dict[f"{name}_moving_mean"].asnumpy().any()) for name in ("early", "late")] == [False, True]


def test_compute_dtype_rounds_the_products_and_keeps_float32():
    exact, rough = (bound(mlp(), data=(2, 5), compute_dtype=dtype) for dtype in (None, "bfloat16"))
    for exe in (exact, rough):
        exe.forward(is_train=True)
        exe.backward()
    difference = abs(exact.grad_arrays[1] - rough.grad_arrays[1]).max().asscalar()
    assert 0 < difference < 0.05 and rough.outputs[0].dtype is np.float32


def test_a_cached_op_gives_a_tapped_output_its_whole_gradient():
    hidden = sym.var("x") * 2
    x = nd.array([1, 2])
    x.attach_grad()
    with mx.autograd.record():
        u, y, same = CachedOp(sym.Group([hidden, hidden * hidden, hidden.get_children()]), taps=[0])(x)
        total = y + u + same
    u.attach_grad()
    total.backward()
    assert (u.grad.asnumpy().tolist(), x.grad.asnumpy().tolist()) == ([5, 9], [11, 19])


def test_a_cached_op_infers_open_shapes_for_each_call():
    op = CachedOp(sym.var("x") + sym.ones((0, 2)))
    assert [op(nd.ones((rows, 2)))[0].sum().asscalar() for rows in (1, 3)] == [4, 12]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (
            lambda: mlp().simple_bind(mx.cpu(), data=(2, 5), fc1_weight=(4, 6)),
            r"fc1 \(FullyConnected\): fc1_weight has shape \(4, 6\), but data of shape \(2, 5\) needs \(4, 5\)",
        ),
        (lambda: mlp().simple_bind(mx.cpu(), dta=(2, 5)), "Did you mean 'data'"),
        (lambda: mlp().simple_bind(mx.cpu()), "shapes of data, "),
        (lambda: bound(mlp(), data=(2, 5), retain_grads=["fc1"]), "internal outputs"),
        (lambda: bound(mlp(), data=(2, 5)).backward(), r"forward\(is_train=True\) first"),
        (lambda: sym.FullyConnected(sym.var("x"), num_hiden=3, name="fc"), "fc .*Did you mean 'num_hidden'"),
        (
            lambda: sym.Convolution(sym.var("x"), kernel=(3, 3), num_filter=1, name="c").infer_shape(x=(2, 5)),
            "c .*NCHW",
        ),
        (lambda: (sym.var("a") + sym.var("b")).infer_type(a="float32", b="int32"), "b is int32"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(mx.MXNetError, match=message):
        mistake()


def test_on_a_gpu_only_forward_moves_the_averages(monkeypatch):
    monkeypatch.setenv("MXLITE_GPU_FALLBACK", "always")
    monkeypatch.setattr(mx.engine.devices, "_by_label", {})
    exe = sym.MakeLoss(sym.BatchNorm(sym.var("data"), momentum=0.5)).simple_bind(mx.gpu(77), data=(2, 1))
    exe.forward(is_train=True, data=np.array([[7], [9]]))
    exe.backward()
    exe.backward()
    assert exe.aux_arrays[0].asscalar() == 4


def test_an_unknown_size_stays_unknown_under_a_large_stride():
    net = sym.Convolution(sym.var("data"), kernel=(1, 1), stride=(256, 256), num_filter=2)
    assert net.infer_shape_partial(data=(1, 3, 0, 512))[1] == [(1, 2, 0, 2)]
