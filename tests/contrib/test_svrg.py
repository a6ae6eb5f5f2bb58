import numpy as np
import pytest

import mxlite as mx
from mxlite.contrib.svrg_optimization.svrg_module import SVRGModule

X, Y = np.split(np.random.RandomState(0).randn(12, 3).astype("float32"), [2], axis=1)
NET = mx.sym.LinearRegressionOutput(
    mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=1, no_bias=True, name="fc"), name="softmax"
)


def by_formula(epochs, update_freq, size):
    def gradient(weight, rows):
        return (X[rows] @ weight.T - Y[rows]).T @ X[rows] / len(X[rows])

    weight = np.zeros((1, 2))
    for epoch in range(epochs):
        if epoch % update_freq == 0:
            snapshot = weight
        for rows in (slice(at, at + size) for at in range(0, len(X), size)):
            weight = weight - 0.2 * (
                gradient(weight, rows) - gradient(snapshot, rows) + gradient(snapshot, slice(None))
            )
    return weight


@pytest.mark.parametrize("devices, size, accumulate", [(1, 4, 1), (2, 4, 1), (1, 2, 2)])
def test_fit_follows_the_formula(devices, size, accumulate):
    module = SVRGModule(NET, context=[mx.cpu(at) for at in range(devices)], update_freq=2)
    options = {"initializer": mx.init.Zero(), "optimizer_params": {"learning_rate": 0.2}, "accumulate": accumulate}
    module.fit(mx.io.NDArrayIter(X, Y, size), mx.io.NDArrayIter(X, Y, size), "mse", num_epoch=3, **options)
    np.testing.assert_allclose(module.get_params()[0]["fc_weight"].asnumpy(), by_formula(3, 2, 4), atol=1e-6)


@pytest.mark.parametrize("update_freq, error", [(None, TypeError), (0, ValueError)])
def test_update_freq_must_be_a_count(update_freq, error):
    with pytest.raises(error, match="update_freq"):
        SVRGModule(NET, update_freq=update_freq)
