"""Workloads written against MXNet's API: python in_mxnet.py mxnet|mxlite NAME [BATCH].

With STEPS in the environment it runs that many steps, as a whole program, and times nothing. With
UNTIL_PROMOTED it says when mxlite leaves the interpreter.
"""

import functools
import importlib
import os
import sys
import time

import numpy as np
from timing import report

mx = importlib.import_module(sys.argv[1])
sym, nd = mx.sym, mx.nd
rng = np.random.RandomState(0)
PRECISION = {"compute_dtype": os.environ["COMPUTE_DTYPE"]} if "COMPUTE_DTYPE" in os.environ else {}
MOMENTUM = {"learning_rate": 0.01, "momentum": 0.9, "wd": 1e-4}


def mlp_symbol(*widths):
    net = sym.var("data")
    for width in widths:
        net = sym.Activation(sym.FullyConnected(net, num_hidden=width), act_type="relu")
    return sym.SoftmaxOutput(sym.FullyConnected(net, num_hidden=10), name="softmax")


def conv_bn(net, filters, kernel=3, stride=1, groups=1):
    net = sym.Convolution(
        net,
        num_filter=filters,
        kernel=(kernel,) * 2,
        stride=(stride,) * 2,
        pad=(kernel // 2,) * 2,
        num_group=groups,
        no_bias=True,
    )
    return sym.BatchNorm(net, fix_gamma=False)


def relu(net):
    return sym.Activation(net, act_type="relu")


def classifier(net, classes):
    net = sym.Pooling(net, kernel=(1, 1), global_pool=True, pool_type="avg")
    return sym.SoftmaxOutput(sym.FullyConnected(net, num_hidden=classes), name="softmax")


def random_batches(shape, label_shape, classes):
    return [
        mx.io.DataBatch([nd.array(rng.rand(*shape))], [nd.array(rng.randint(classes, size=label_shape))])
        for _ in range(4)
    ]


def bound(net, batches, optimizer=None, params=None, **options):
    module = mx.mod.Module(net, **PRECISION)
    module.bind(
        [("data", batches[0].data[0].shape)],
        [("softmax_label", batches[0].label[0].shape)],
        for_training=optimizer is not None,
        **options,
    )
    module.init_params(mx.init.Xavier())
    if optimizer:
        module.init_optimizer(optimizer=optimizer, optimizer_params=params)
    return module


def training_loop(net, batches, optimizer, params):
    """The hand-written loop, with the metric read between forward and backward."""
    module, metric = bound(net, batches, optimizer, params), mx.metric.Accuracy()

    def run(steps):
        for step in range(steps):
            batch = batches[step % len(batches)]
            module.forward(batch, is_train=True)
            module.update_metric(metric, batch.label)
            module.backward()
            module.update()
        metric.get()
        module._exec_group.param_arrays[0][0].asnumpy()
        nd.waitall()

    return run


def accumulate(batch=32):
    """One step: four micro-batches under grad_req='add', centered RMSProp, then a reset."""
    batches = random_batches((batch, 64), (batch,), 10)
    module = bound(mlp_symbol(64, 64), batches, "rmsprop", {"centered": True}, grad_req="add")

    def run(steps):
        for _ in range(steps):
            for micro in batches:
                module.forward(micro, is_train=True)
                module.backward()
            module.update()
            for per_device in module._exec_group.grad_arrays:
                for grad in per_device:
                    grad[:] = 0
        module._exec_group.param_arrays[0][0].asnumpy()
        nd.waitall()

    return run


def mlp_fit(batch=100):
    """One step: a fit() epoch of 100 batches from a shuffled NDArrayIter."""
    rows = 100 * batch
    data = mx.io.NDArrayIter(
        rng.rand(rows, 784).astype("float32"), rng.randint(10, size=rows).astype("float32"), batch, shuffle=True
    )
    module = mx.mod.Module(mlp_symbol(128, 64))

    def run(steps):
        module.fit(data, num_epoch=steps, optimizer_params=MOMENTUM, initializer=mx.init.Xavier())
        nd.waitall()

    return run


def mlp_adam(batch=256):
    return training_loop(mlp_symbol(1024, 1024), random_batches((batch, 784), (batch,), 10), "adam", {})


def lenet(batch=64):
    net = sym.var("data")
    for filters in (20, 50):
        net = relu(sym.Convolution(net, num_filter=filters, kernel=(5, 5)))
        net = sym.Pooling(net, pool_type="max", kernel=(2, 2), stride=(2, 2))
    net = relu(sym.FullyConnected(net, num_hidden=500))
    net = sym.SoftmaxOutput(sym.FullyConnected(net, num_hidden=10), name="softmax")
    return training_loop(net, random_batches((batch, 1, 28, 28), (batch,), 10), "sgd", MOMENTUM)


def residual_stages(net, width, widths, depth):
    for stage, filters in enumerate(widths):
        for block in range(depth):
            stride = 2 if stage and not block else 1
            shortcut = net if filters == width else conv_bn(net, filters, 1, stride)
            net = relu(conv_bn(relu(conv_bn(net, filters, 3, stride)), filters) + shortcut)
            width = filters
    return net


def resnet20(batch=32):
    net = classifier(residual_stages(relu(conv_bn(sym.var("data"), 16)), 16, (16, 32, 64), 3), 10)
    return training_loop(net, random_batches((batch, 3, 32, 32), (batch,), 10), "sgd", MOMENTUM)


def lstm(batch=32):
    """A two-layer language model over 35 tokens and 2,000 words."""
    net = sym.Embedding(sym.var("data").swapaxes(0, 1), input_dim=2000, output_dim=200)
    net, _ = mx.rnn.FusedRNNCell(200, num_layers=2).unroll(35, net, layout="TNC", merge_outputs=True)
    net = sym.FullyConnected(net.swapaxes(0, 1).reshape((-1, 200)), num_hidden=2000)
    net = sym.SoftmaxOutput(net, sym.var("softmax_label").reshape((-1,)), name="softmax")
    tokens = [nd.array(rng.randint(2000, size=(batch, 35))) for _ in range(5)]
    return training_loop(net, [mx.io.DataBatch([a], [b]) for a, b in zip(tokens, tokens[1:])], "sgd", MOMENTUM)


def transformer(batch=16):
    """Two encoder layers of width 128 with four heads over 64 tokens, under Adam."""

    def dense(net, width):
        return sym.FullyConnected(net, num_hidden=width, flatten=False)

    def heads(net):
        return dense(net, 128).reshape((0, 0, 4, -1)).swapaxes(1, 2).reshape((-3, 0, 0))

    net = sym.Embedding(sym.var("data"), input_dim=2000, output_dim=128)
    for _ in range(2):
        weights = sym.softmax(sym.batch_dot(heads(net), heads(net), transpose_b=True) / 32**0.5)
        mixed = sym.batch_dot(weights, heads(net)).reshape((-4, -1, 4, 0, 0)).swapaxes(1, 2).reshape((0, 0, -1))
        net = sym.LayerNorm(net + dense(mixed, 128))
        net = sym.LayerNorm(net + dense(relu(dense(net, 512)), 128))
    net = sym.SoftmaxOutput(sym.FullyConnected(net.mean(axis=1), num_hidden=10), name="softmax")
    batches = [
        mx.io.DataBatch([nd.array(rng.randint(2000, size=(batch, 64)))], [nd.array(rng.randint(10, size=batch))])
        for _ in range(4)
    ]
    return training_loop(net, batches, "adam", {})


def prediction_loop(net, batch):
    batches = random_batches((batch, 3, 224, 224), (batch,), 1000)
    module = bound(classifier(net, 1000), batches)

    def run(steps):
        for step in range(steps):
            module.forward(batches[step % len(batches)], is_train=False)
            module.get_outputs()[0].asnumpy()

    return run


def resnet18_predict(batch=1):
    net = sym.Pooling(
        relu(conv_bn(sym.var("data"), 64, 7, 2)), pool_type="max", kernel=(3, 3), stride=(2, 2), pad=(1, 1)
    )
    return prediction_loop(residual_stages(net, 64, (64, 128, 256, 512), 2), batch)


def mobilenet_predict(batch=1):
    net, width = relu(conv_bn(sym.var("data"), 32, 3, 2)), 32
    for filters in (64, 128, 128, 256, 256, *[512] * 6, 1024, 1024):
        stride = 2 if filters > width > 32 else 1
        net, width = relu(conv_bn(relu(conv_bn(net, width, 3, stride, width)), filters, 1)), filters
    return prediction_loop(net, batch)


def proposer(shape):
    """Return a small face-proposal network, bound for images of this shape."""
    net = relu(sym.Convolution(sym.var("data"), num_filter=10, kernel=(3, 3)))
    net = sym.Pooling(net, pool_type="max", kernel=(2, 2), stride=(2, 2))
    for filters in (16, 32):
        net = relu(sym.Convolution(net, num_filter=filters, kernel=(3, 3)))
    module = mx.mod.Module(sym.softmax(sym.Convolution(net, num_filter=2, kernel=(1, 1)), axis=1), label_names=None)
    module.bind([("data", shape)], for_training=False)
    module.init_params(mx.init.Xavier())
    return module


def pyramid_predict(batch=1):
    """One step: that network over ten image sizes, through one Module."""
    images = [nd.array(rng.rand(batch, 3, *[int(side * 0.75**k) for side in (288, 384)])) for k in range(10)]
    module = proposer(images[0].shape)

    def run(steps):
        for image in images * steps:
            module.forward(mx.io.DataBatch([image]), is_train=False)
            module.get_outputs()[0].asnumpy()

    return run


def scratch_sgd(batch=64):
    """Softmax regression from NDArray operations, with the loss read at every step."""
    data, label = nd.array(rng.rand(batch, 784)), nd.array(rng.randint(10, size=batch))
    weight, bias = nd.array(rng.randn(784, 10) * 0.01), nd.zeros(10)
    for param in (weight, bias):
        param.attach_grad()

    def run(steps):
        for _ in range(steps):
            target = nd.one_hot(label, 10)
            with mx.autograd.record():
                logits = nd.dot(data, weight) + bias
                exp = nd.exp(logits - nd.max(logits, axis=1, keepdims=True))
                loss = -nd.sum(target * nd.log(exp / nd.sum(exp, axis=1, keepdims=True) + 1e-6))
            loss.backward()
            for param in (weight, bias):
                param[:] = param - 1e-4 * param.grad
            loss.asscalar()
        nd.waitall()

    return run


def gluon_mlp(batch=100):
    """A hybridized 784-128-64-10 network under gluon.Trainer, with the loss read at every step."""
    gluon = mx.gluon
    net = gluon.nn.HybridSequential()
    net.add(gluon.nn.Dense(128, activation="relu"), gluon.nn.Dense(64, activation="relu"), gluon.nn.Dense(10))
    net.initialize(mx.init.Xavier())
    net.hybridize()
    objective, trainer = gluon.loss.SoftmaxCrossEntropyLoss(), gluon.Trainer(net.collect_params(), "adam")
    batches = random_batches((batch, 784), (batch,), 10)

    def run(steps):
        for step in range(steps):
            with mx.autograd.record():
                loss = objective(net(batches[step % 4].data[0]), batches[step % 4].label[0])
            loss.backward()
            trainer.step(batch)
            loss.mean().asscalar()
        nd.waitall()

    return run


def notebook():
    """One step: 24 operators on each of eight shapes, with every result read."""
    names = "exp log sqrt tanh sigmoid relu abs round softmax log_softmax sum mean norm sort argsort transpose"
    calls = [getattr(nd, name) for name in names.split()]
    calls += [lambda x: x + x, lambda x: 2 / x, lambda x: x > 1, lambda x: x[:, 1:], lambda x: x.argmax(1)]
    calls += [lambda x: nd.dot(x.T, x), lambda x: nd.concat(x, x), lambda x: x.astype("int32")]
    arrays = [nd.array(rng.rand(size, size + 3) + 0.5) for size in range(3, 43, 5)]
    return lambda steps: [call(array).asnumpy() for array in arrays * steps for call in calls]


def decoder(batch=4):
    """One step: attention over a history that is one longer each time."""
    weight = nd.array(rng.randn(64, 64) / 8)

    def run(steps):
        history = state = nd.array(rng.rand(batch, 1, 64))
        for _ in range(steps):
            attention = nd.softmax(nd.batch_dot(state, history, transpose_b=True))
            state = nd.tanh(nd.dot(nd.batch_dot(attention, history), weight))
            history = nd.concat(history, state, dim=1)
            state.asnumpy()

    return run


def photos():
    """One step: the face-proposal network over eight scales of a photo whose size is new."""
    module = proposer((1, 3, 64, 64))

    def run(steps):
        for sides in rng.randint(200, 400, size=(steps, 2)):
            for scale in 0.75 ** np.arange(8):
                image = nd.array(rng.rand(1, 3, *(sides * scale).astype(int)))
                module.forward(mx.io.DataBatch([image]), is_train=False)
                module.get_outputs()[0].asnumpy()

    return run


def buckets(batch=16):
    """One step: a batch for an unrolled LSTM language model, of one of six lengths in turn."""
    cell = mx.rnn.LSTMCell(64)

    def network(length):
        words = sym.Embedding(sym.var("data"), input_dim=300, output_dim=32, name="words")
        states = cell.unroll(length, words, merge_outputs=True)[0].reshape((-1, 64))
        scores, label = sym.FullyConnected(states, num_hidden=300, name="scores"), sym.var("softmax_label")
        return sym.SoftmaxOutput(scores, label.reshape((-1,)), name="softmax"), ["data"], ["softmax_label"]

    batches = []
    for length in range(30, 0, -5):
        words = [nd.array(rng.randint(300, size=(batch, length)))]
        shapes = {"provide_data": [("data", words[0].shape)], "provide_label": [("softmax_label", words[0].shape)]}
        batches.append(mx.io.DataBatch(words, words, bucket_key=length, **shapes))
    module = mx.mod.BucketingModule(network, 30)
    module.bind(batches[0].provide_data, batches[0].provide_label)
    module.init_params(mx.init.Xavier())
    module.init_optimizer(optimizer_params=MOMENTUM)

    def run(steps):
        for step in range(steps):
            module.forward_backward(batches[step % len(batches)])
            module.update()
        nd.waitall()

    return run


def until_promoted(build):
    """Print the time of the first step, which is mostly tracing, and the step that leaves the interpreter."""
    start = time.perf_counter()
    run = build()
    run(1)
    first, steps = time.perf_counter() - start, 1
    while not mx.engine.compiles.count and "onnxruntime" not in sys.modules:
        run(1)
        steps += 1
    event = "compile" if mx.engine.compiles.count else "session"
    print(f"the first step takes {first:.2f} s, and the first {event} comes at step {steps}")


if __name__ == "__main__":
    build = functools.partial(globals()[sys.argv[2]], *map(int, sys.argv[3:]))
    if "STEPS" in os.environ:
        build()(int(os.environ["STEPS"]))
    elif "UNTIL_PROMOTED" in os.environ:
        until_promoted(build)
    else:
        report(build)
