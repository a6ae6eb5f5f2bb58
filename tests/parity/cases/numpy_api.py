"""mx.np and mx.npx: the NumPy-style front end."""

import functools

import numpy as onp


def numpy_mode(case):
    @functools.wraps(case)
    def in_numpy_mode(mx):
        mx.npx.set_np()
        try:
            return case(mx, mx.np, mx.npx)
        finally:
            mx.npx.reset_np()

    return in_numpy_mode


def data(np, *shape, seed=0):
    return np.array(onp.random.RandomState(seed).randn(*shape).round(2), dtype="float32")


def with_gradients(mx, function, *inputs):
    for x in inputs:
        x.attach_grad()
    with mx.autograd.record():
        y = function(*inputs)
        loss = (y * y).sum()
    loss.backward()
    return [y, [x.grad.asnumpy() for x in inputs]]


@numpy_mode
def case_creation_dtypes(mx, np, npx):
    return [
        np.array([1, 2]),
        np.array(onp.arange(2.0)),
        np.array(onp.arange(2)),
        np.array(3),
        np.zeros((2, 0)),
        np.ones(()),
        np.arange(3),
        np.linspace(0, 1, 3),
        np.eye(2),
        np.full((2,), 7.0),
        np.array([1, 2], dtype=np.int64),
    ]


@numpy_mode
def case_scalars_have_no_axes(mx, np, npx):
    x = np.arange(6).reshape(2, 3)
    return [
        x.sum(),
        x[1, 2],
        x.mean(axis=0),
        x.argmax(),
        x.argmax(axis=1),
        float(x.max()),
        int(x[0, 1]),
        x[1, 1].item(),
        x.tolist(),
        np.dot(x[0], x[1]),
    ]


@numpy_mode
def case_comparisons_give_booleans(mx, np, npx):
    x = np.array([[1, -2], [-3, 4]])
    mask = x > 0
    cleared = x.copy()
    cleared[x < 0] = 0
    return [mask, x == x.T, x[mask], cleared, mask.sum(), mask.astype("float32"), np.where(mask, x, -x), x * mask]


@numpy_mode
def case_type_promotion(mx, np, npx):
    whole, single = np.array([1, 2, 7], dtype="int32"), np.array([0.5, 1, 2])
    return [
        whole / 2,
        whole / whole,
        whole * 2,
        whole + single,
        single + single.astype("float64"),
        whole.sum(),
        whole.mean(),
        single.astype("float16") * single,
    ]


@numpy_mode
def case_indexing_and_views(mx, np, npx):
    x = np.arange(12).reshape(3, 4)
    picked = [x[::-1, 1].asnumpy(), x[[0, 2], [1, 3]].asnumpy(), x[None, ..., -1].asnumpy(), x[2:2].asnumpy()]
    x[1][:] = -1
    x[:, 0][:] = -2
    x[2, 1:3] = np.array([50, 60])
    x += 1
    return [picked, x]


@numpy_mode
def case_repr(mx, np, npx):
    arrays = [np.arange(4).reshape(2, 2), np.array(1.5), np.array([1, 2], dtype="int32"), np.ones(2) > 0]
    return [[repr(x), str(x)] for x in arrays]


@numpy_mode
def case_conversion_shares_memory(mx, np, npx):
    legacy = mx.nd.array([1, 2, 3])
    modern = legacy.as_np_ndarray()
    modern[0] = 9
    return [legacy, isinstance(modern, np.ndarray), type(modern.as_nd_ndarray()).__name__, npx.is_np_array()]


@numpy_mode
def case_gradients_of_maths(mx, np, npx):
    functions = [
        lambda a, b: np.exp(a) * np.tanh(b) / (1 + b**2),
        lambda a, b: a @ b.T,
        lambda a, b: np.maximum(a, b[0]),
        lambda a, b: np.einsum("ij,kj->ik", a, b),
        lambda a, b: np.linalg.norm(a - b),
        lambda a, b: np.tensordot(a, b, axes=(0, 0)),
        lambda a, b: np.cumsum(a, axis=1) + b.mean(axis=0),
    ]
    return [with_gradients(mx, f, data(np, 2, 3), data(np, 2, 3, seed=1)) for f in functions]


@numpy_mode
def case_gradients_of_rearrangements(mx, np, npx):
    functions = [
        lambda x: np.concatenate([x, x * 2]),
        lambda x: np.stack(np.split(x, 3, axis=1)),
        lambda x: np.tile(x, 2),
        lambda x: x.transpose(1, 0).reshape(-1)[1:4],
        lambda x: np.expand_dims(x, 1).repeat(2, axis=1),
        lambda x: x[[1, 1, 0], [0, 0, 2]],
        lambda x: np.clip(x, 0.5, 2),
    ]
    return [with_gradients(mx, f, data(np, 2, 3)) for f in functions]


@numpy_mode
def case_npx_operators(mx, np, npx):
    x, labels = data(np, 2, 3), np.array([2, 0])
    functions = [
        npx.relu,
        npx.sigmoid,
        npx.softmax,
        lambda x: npx.pick(npx.log_softmax(x), labels),
        lambda x: npx.batch_dot(x.reshape(2, 1, 3), x.reshape(2, 3, 1)),
    ]
    dense = with_gradients(mx, lambda x, w: npx.fully_connected(x, w, num_hidden=2, no_bias=True), x, data(np, 2, 3))
    return [[with_gradients(mx, f, x) for f in functions], dense, npx.one_hot(labels, 3), npx.topk(x, k=2)]


@numpy_mode
def case_linear_regression_by_hand(mx, np, npx):
    X = data(np, 8, 2)
    y = np.dot(X, np.array([2, -3.4])) + 4.2
    params = [np.zeros(2), np.zeros(())]
    for param in params:
        param.attach_grad()
    for _ in range(5):
        with mx.autograd.record():
            loss = ((np.dot(X, params[0]) + params[1] - y) ** 2).mean()
        loss.backward()
        for param in params:
            param -= 0.1 * param.grad
    return [params, loss]


@numpy_mode
def case_gluon_in_numpy_mode(mx, np, npx):
    class Net(mx.gluon.HybridBlock):
        def __init__(self):
            super().__init__()
            self.dense = mx.gluon.nn.Dense(2)

        def hybrid_forward(self, F, x):
            return F.npx.relu(self.dense(x)) + F.np.mean(x, axis=1, keepdims=True)

    results = []
    for hybridized in (False, True):
        net, x = Net(), data(np, 4, 3)
        net.initialize(mx.init.Constant(0.25))
        net.hybridize(hybridized)
        unknown = net.dense.weight.shape
        trainer = mx.gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 0.5})
        for _ in range(2):
            with mx.autograd.record():
                loss = mx.gluon.loss.SoftmaxCrossEntropyLoss()(net(x), np.array([0, 1, 1, 0]))
            loss.backward()
            trainer.step(4)
        results.append([unknown, loss, net.dense.weight.data(), isinstance(net.dense.weight.data(), np.ndarray)])
    return results


@numpy_mode
def case_save_and_load(mx, np, npx):
    npx.save("arrays", {"scalar": np.array(2.5), "matrix": np.arange(4).reshape(2, 2)})
    with open("arrays", "rb") as file:
        return [file.read().hex(), npx.load("arrays")]
