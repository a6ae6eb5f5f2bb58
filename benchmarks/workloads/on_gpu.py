"""The training steps of `make benchmark-gpu`: python on_gpu.py NAME DTYPE.

on_gpu_in_torch.py has the same networks. Each step sends its batch from the host.
"""

import sys

import numpy as np
from timing import report

import mxlite as mx
from mxlite import sym

MOMENTUM = {"learning_rate": 0.01, "momentum": 0.9, "wd": 1e-4}
WORDS = 10000


def conv_bn(net, filters, kernel, stride=1):
    shape = {"kernel": (kernel,) * 2, "stride": (stride,) * 2, "pad": (kernel // 2,) * 2}
    return sym.BatchNorm(sym.Convolution(net, num_filter=filters, no_bias=True, **shape), fix_gamma=False)


def dense(net, width):
    return sym.FullyConnected(net, num_hidden=width, flatten=False)


def mlp(batch=256, depth=3, width=1024):
    net = sym.var("data")
    for _ in range(depth):
        net = sym.Dropout(dense(net, width).relu())
    return net, (batch, 784), (batch,), 10, "adam"


def resnet50(batch=64, depths=(3, 4, 6, 3), side=224):
    net = conv_bn(sym.var("data"), 64, 7, 2).relu()
    net = sym.Pooling(net, pool_type="max", kernel=(3, 3), stride=(2, 2), pad=(1, 1))
    for stage, depth in enumerate(depths):
        for block in range(depth):
            width, stride = 64 << stage, 2 if stage and not block else 1
            body = conv_bn(conv_bn(conv_bn(net, width, 1).relu(), width, 3, stride).relu(), 4 * width, 1)
            net = (body + (net if block else conv_bn(net, 4 * width, 1, stride))).relu()
    net = sym.Pooling(net, kernel=(1, 1), global_pool=True, pool_type="avg").flatten()
    return net, (batch, 3, side, side), (batch,), 1000, "sgd"


def lstm(batch=64, width=650, length=35):
    net = sym.Embedding(sym.var("data").swapaxes(0, 1), input_dim=WORDS, output_dim=width)
    net, _ = mx.rnn.FusedRNNCell(width, num_layers=2).unroll(length, net, layout="TNC", merge_outputs=True)
    return net.swapaxes(0, 1).reshape((-1, width)), (batch, length), (batch, length), WORDS, "sgd"


def transformer(batch=32, depth=6, width=512, length=128, heads=8):
    net = sym.Embedding(sym.var("data"), input_dim=WORDS, output_dim=width)
    for _ in range(depth):
        query, key, value = (
            part.reshape((0, 0, heads, -1)).swapaxes(1, 2).reshape((-3, 0, 0))
            for part in dense(sym.LayerNorm(net), 3 * width).split(num_outputs=3, axis=2)
        )
        weights = sym.softmax(sym.batch_dot(query, key, transpose_b=True) * (width // heads) ** -0.5)
        mixed = sym.batch_dot(weights, value).reshape((-4, -1, heads, 0, 0)).swapaxes(1, 2).reshape((0, 0, -3))
        net = net + dense(mixed, width)
        net = net + dense(dense(sym.LayerNorm(net), 4 * width).relu(), width)
    return net.reshape((-1, width)), (batch, length), (batch, length), WORDS, "adam"


def training(workload, dtype="float32"):
    """Return a module on the first GPU, and a function that trains it for some steps."""
    features, shape, label_shape, classes, optimizer = workload
    net = sym.SoftmaxOutput(dense(features, classes), sym.var("softmax_label").reshape((-1,)), name="softmax")
    module = mx.mod.Module(net, context=mx.gpu(0), compute_dtype=None if dtype == "float32" else dtype)
    module.bind([("data", shape)], [("softmax_label", label_shape)])
    module.init_params(mx.init.Xavier())
    settings = MOMENTUM if optimizer == "sgd" else {"learning_rate": 1e-4}
    module.init_optimizer(optimizer=optimizer, optimizer_params={**settings, "rescale_grad": 1 / np.prod(label_shape)})
    rng = np.random.default_rng(0)
    data = rng.integers(classes, size=shape) if shape == label_shape else rng.random(shape, "float32")
    batch = mx.io.DataBatch([mx.nd.array(data)], [mx.nd.array(rng.integers(classes, size=label_shape))])

    def run(steps):
        for _ in range(steps):
            module.forward_backward(batch)
            module.update()
        mx.nd.waitall()

    return module, run


if __name__ == "__main__":
    report(lambda: training(globals()[sys.argv[1]](), sys.argv[2])[1])
