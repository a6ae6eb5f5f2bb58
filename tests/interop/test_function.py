"""`to_jax`, called as a JAX program would: in 32-bit mode, with warnings as errors."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import mxlite as mx
from mxlite.gluon import nn

pytestmark = pytest.mark.filterwarnings("error")

X = np.random.default_rng(0).normal(size=(4, 3)).astype("float32")
LABELS = np.array([0, 1, 1, 0])


def close(a, b):
    np.testing.assert_allclose(a, b.asnumpy() if hasattr(b, "asnumpy") else b, rtol=1e-4, atol=1e-5)


def module_for(net, **options):
    module = mx.mod.Module(net, **options)
    module.bind([("data", X.shape)], [(name, (4,)) for name in module.label_names])
    module.init_params(mx.init.Normal(1))
    return module


def dense(units=2):
    return mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=units, name="fc")


def test_a_modules_function_has_its_outputs_and_true_gradients():
    module = module_for(mx.sym.SoftmaxOutput(dense(), name="softmax"))
    apply, params = mx.interop.to_jax(module)
    module.forward_backward(mx.io.DataBatch([mx.nd.array(X)], [mx.nd.array(LABELS)]))
    close(jax.jit(apply)(params, X), module.get_outputs()[0])
    close(jax.vmap(lambda row: apply(params, row[None])[0])(X), module.get_outputs()[0])
    grads = jax.grad(lambda params: -jnp.log(apply(params, X)[jnp.arange(4), LABELS]).sum())(params)
    for name, grad in module.get_grads().items():
        close(grads[name], grad)


def test_labels_are_inputs_where_the_output_depends_on_them():
    loss = mx.sym.MakeLoss(mx.sym.square(dense(1).reshape(-1) - mx.sym.var("target")))
    apply, params = mx.interop.to_jax(module_for(loss, label_names=["target"]))
    close(apply(params, X, LABELS * 1.0), (X @ params["fc_weight"][0] - LABELS) ** 2)
    with pytest.raises(mx.MXNetError, match=r"\['data', 'target'\]"):
        apply(params, X)
    with pytest.raises(mx.MXNetError, match="no 'fc_weight'"):
        apply({}, X, LABELS * 1.0)


@pytest.mark.parametrize("container", [nn.Sequential, nn.HybridSequential])
def test_a_blocks_function_has_its_outputs_and_gradients(container):
    net = container()
    net.add(nn.Embedding(2, 3), nn.Dense(2, activation="tanh", in_units=3))
    net.initialize(mx.init.Normal(1))
    apply, params = mx.interop.to_jax(net)
    with mx.autograd.record():
        output = net(mx.nd.array(LABELS))
    output.backward()
    total, grads = jax.jit(jax.value_and_grad(lambda params: apply(params, LABELS).sum()))(params)
    close(total, output.asnumpy().sum())
    for name, param in net.collect_params().items():
        close(grads[name], param.grad())


def test_training_needs_a_key_and_returns_the_moving_averages():
    net = nn.HybridSequential()
    net.add(nn.BatchNorm(in_channels=3, prefix="bn_"), nn.Dropout(0.5))
    net.initialize()
    apply, params = mx.interop.to_jax(net)
    with pytest.raises(mx.MXNetError, match="key="):
        apply(params, X, is_train=True)
    output, changed = apply(params, X, key=jax.random.key(0), is_train=True, with_aux=True)
    assert 0 < np.count_nonzero(output) < X.size
    close(changed["bn_running_mean"], 0.1 * X.mean(0))
    assert not jax.grad(lambda params: apply(params, X).sum())(params)["bn_running_mean"].any()


def test_nested_inputs_and_outputs_and_constants_are_kept():
    class Step(mx.gluon.Block):
        def forward(self, x, states):
            return x + mx.nd.array([1, 2, 3]), [states[1], states[0] * 2]

    apply, params = mx.interop.to_jax(Step())
    output, (first, second) = apply(params, X, [X, -X])
    close([output, first, second], [X + [1, 2, 3], -X, 2 * X])


def test_what_cannot_be_a_function_is_refused():
    apply, params = mx.interop.to_jax(nn.Lambda(lambda x: x * x.sum().asscalar()))
    with pytest.raises(mx.MXNetError, match="reads an array's values"):
        apply(params, X)
    with pytest.raises(TypeError, match="not Symbol"):
        mx.interop.to_jax(dense())


class Flattening(nn.Block):
    def __init__(self, shape_for):
        super().__init__()
        self.shape_for, self.dense = shape_for, nn.Dense(2, in_units=48)

    def forward(self, x):
        return self.dense(x.reshape(self.shape_for(x)))


def convolutional_module():
    net = mx.sym.BatchNorm(mx.sym.Convolution(mx.sym.var("data"), kernel=(2, 2), num_filter=4))
    net = mx.sym.Pooling(mx.sym.GroupNorm(net, num_groups=2), kernel=(2, 2), stride=(2, 2), pooling_convention="full")
    net = mx.sym.Pooling(net, kernel=(2, 2), pad=(1, 1), pool_type="avg", count_include_pad=False)
    module = mx.mod.Module(mx.sym.SoftmaxOutput(mx.sym.Pooling(net, global_pool=True), name="softmax"))
    module.bind([("data", (2, 3, 4, 4))], for_training=False)
    module.init_params(mx.init.Normal(1))
    return module


def recurrent_block():
    net = nn.HybridSequential()
    net.add(nn.HybridLambda(lambda F, x: x.reshape((0, 0, -1))), mx.gluon.rnn.GRU(2, layout="NTC", input_size=16))
    return net


def exported(model):
    if isinstance(model, nn.Block):
        model.initialize()
    apply, params = mx.interop.to_jax(model)
    anything = jax.ShapeDtypeStruct(jax.export.symbolic_shape("rows, 3, 4, 4"), "float32")
    return jax.export.export(jax.jit(lambda images: apply(params, images)))(anything).call


@pytest.mark.parametrize("make", [convolutional_module, recurrent_block, lambda: Flattening(lambda x: (0, -1))])
def test_the_batch_size_can_be_symbolic(make):
    model, images = make(), np.random.default_rng(0).normal(size=(5, 3, 4, 4)).astype("float32")
    found = exported(model)(images)
    close(found, model(mx.nd.array(images)) if isinstance(model, nn.Block) else model.predict(images))


def test_a_forward_pass_that_uses_the_batch_size_as_a_number_is_refused_a_symbolic_one():
    with pytest.raises(mx.MXNetError, match="uses the sizes rows as numbers"):
        exported(Flattening(lambda x: (len(x), 48)))
