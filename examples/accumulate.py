"""Train with a batch four times as large as memory allows, by hand and with `fit`, and compare the weights."""

import numpy as np

import mxlite as mx

SMALL, PARTS = 16, 4

random = np.random.RandomState(0)
rows = random.randn(1024, 20).astype("float32")
labels = (rows[:, 0] * rows[:, 1] > 0).astype("float32")

net = mx.sym.Activation(mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=32, name="fc1"), act_type="relu")
net = mx.sym.SoftmaxOutput(mx.sym.FullyConnected(net, num_hidden=2, name="fc2"), name="softmax")
settings = {"learning_rate": 0.1, "momentum": 0.9}


def by_hand() -> mx.mod.Module:
    """Let the gradients add up, and reset them after each update."""
    data = mx.io.NDArrayIter(rows, labels, SMALL)
    module = mx.mod.Module(net)
    module.bind(data.provide_data, data.provide_label, grad_req="add")
    module.init_params(mx.init.Xavier())
    module.init_optimizer(optimizer_params={**settings, "rescale_grad": 1 / (SMALL * PARTS)})
    for number, batch in enumerate(data, 1):
        module.forward_backward(batch)
        if number % PARTS == 0:
            module.update()
            module.zero_grad()
    return module


def with_fit(batch_size: int, accumulate: int) -> mx.mod.Module:
    """Have `fit` do the same."""
    module = mx.mod.Module(net)
    data = mx.io.NDArrayIter(rows, labels, batch_size)
    module.fit(data, initializer=mx.init.Xavier(), optimizer_params=settings, num_epoch=1, accumulate=accumulate)
    return module


def weights(train, *arguments) -> np.ndarray:
    """Return the first layer's weights after training from a fixed seed."""
    mx.random.seed(0)
    return train(*arguments).get_params()[0]["fc1_weight"].asnumpy()


large = weights(with_fit, SMALL * PARTS, 1)
differences = [abs(weights(by_hand) - large).max(), abs(weights(with_fit, SMALL, PARTS) - large).max()]
print("Largest difference from one large batch: {:.1e} by hand, {:.1e} with fit".format(*differences))
