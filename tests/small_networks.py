"""A small classifier, its data and its gradients by hand. Tests share them so that they share compiled programs."""

import numpy as np

import mxlite as mx

_random = np.random.RandomState(0)
X = _random.randn(24, 4).astype("float32")
Y = _random.randint(0, 3, 24).astype("float32")
SHAPES = {"fc1_weight": (5, 4), "fc1_bias": (5,), "fc2_weight": (3, 5), "fc2_bias": (3,)}
START = {name: 0.5 * _random.randn(*shape).astype("float32") for name, shape in SHAPES.items()}
MOMENTUM = {"learning_rate": 0.1, "momentum": 0.9}
TWO_DEVICES = [mx.cpu(0), mx.cpu(1)]


def scores(dropout=0.0):
    hidden = mx.sym.tanh(mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=5, name="fc1"), name="act")
    hidden = mx.sym.Dropout(hidden, p=dropout, name="drop") if dropout else hidden
    return mx.sym.FullyConnected(hidden, num_hidden=3, name="fc2")


NET = mx.sym.SoftmaxOutput(scores(), name="softmax")


def start():
    return {name: mx.nd.array(value) for name, value in START.items()}


def bound(rows=8, context=None, fixed=None, **options):
    module = mx.mod.Module(NET, context=context or mx.cpu(), fixed_param_names=fixed)
    module.bind([("data", (rows, 4))], [("softmax_label", (rows,))], **options)
    module.set_params(start(), {})
    return module


def batch(first=0, last=8):
    return mx.io.DataBatch([mx.nd.array(X[first:last])], [mx.nd.array(Y[first:last])])


def batches(size=8, **options):
    return mx.io.NDArrayIter(X, Y, size, **options)


class Pieces(mx.io.DataIter):
    """Consecutive batches of the given sizes, never padded."""

    def __init__(self, *sizes):
        super().__init__(sizes[0])
        self.provide_data, self.provide_label = [("data", (sizes[0], 4))], [("softmax_label", (sizes[0],))]
        self.bounds = np.cumsum([0, *sizes]).tolist()
        self.reset()

    def reset(self):
        self.left = iter(zip(self.bounds, self.bounds[1:]))

    def next(self):
        return batch(*next(self.left))


def fitted(data=None, net=NET, context=None, num_epoch=1, **options):
    module = mx.mod.Module(net, context=context or mx.cpu())
    options.setdefault("optimizer_params", MOMENTUM if "optimizer" not in options else {})
    module.fit(batches() if data is None else data, num_epoch=num_epoch, arg_params=start(), **options)
    return module


def by_hand(first=0, last=8, weights=START):
    """Return the probabilities, and the gradients of the summed cross-entropy."""
    rows = X[first:last]
    hidden = np.tanh(rows @ weights["fc1_weight"].T + weights["fc1_bias"])
    exp = np.exp(hidden @ weights["fc2_weight"].T + weights["fc2_bias"])
    chances = exp / exp.sum(axis=1, keepdims=True)
    outer = chances - np.eye(3)[Y[first:last].astype(int)]
    inner = outer @ weights["fc2_weight"] * (1 - hidden**2)
    grads = {"fc1_weight": inner.T @ rows, "fc1_bias": inner.sum(0), "fc2_weight": outer.T @ hidden}
    return chances, grads | {"fc2_bias": outer.sum(0), "fc1_output": inner, "data": inner @ weights["fc1_weight"]}


def weights(module):
    return {name: array.asnumpy() for params in module.get_params() for name, array in params.items()}


def assert_close(got, want):
    """Compare arrays, or every entry of the dict `got` with its entry in `want`."""
    if isinstance(got, dict):
        assert got
        for name in got:
            assert_close(got[name], want[name])
    else:
        got, want = (array.asnumpy() if hasattr(array, "asnumpy") else array for array in (got, want))
        assert np.shape(got) == np.shape(want)
        np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-5)
