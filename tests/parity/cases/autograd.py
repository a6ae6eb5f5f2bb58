"""mx.autograd: recording, gradient buffers and hand-written training loops."""

import operator

import numpy as np


def leaf(mx, values, grad_req="write", dtype="float32"):
    x = mx.nd.array(values, dtype=dtype)
    x.attach_grad(grad_req)
    return x


def raises(action):
    try:
        action()
    except Exception:
        return True
    return False


# Training loops


def case_linear_regression_by_hand(mx):
    rng = np.random.RandomState(0)
    features = rng.randn(24, 2)
    X, y = mx.nd.array(features), mx.nd.array(features @ [[2.0], [-3.4]] + 4.2)
    w, b = leaf(mx, rng.randn(2, 1)), leaf(mx, [0])
    losses = []
    for _ in range(4):
        for start in range(0, 24, 8):
            with mx.autograd.record():
                loss = mx.nd.mean((mx.nd.dot(X[start : start + 8], w) + b - y[start : start + 8]) ** 2)
            loss.backward()
            for param in (w, b):
                param[:] = param - 0.1 * param.grad
            losses.append(loss.asscalar())
    return [losses, w, b]


def case_softmax_classifier_by_hand(mx):
    nd, rng = mx.nd, np.random.RandomState(1)
    images, labels = nd.array(rng.rand(10, 1, 2, 3)), nd.array(rng.randint(0, 3, 10))
    params = [leaf(mx, rng.randn(*shape) * 0.5) for shape in [(6, 5), (5,), (5, 3), (3,)]]
    for _ in range(6):
        with mx.autograd.record():
            hidden = nd.maximum(nd.dot(images.reshape((-1, 6)), params[0]) + params[1], 0)
            scores = nd.dot(hidden, params[2]) + params[3]
            weights = nd.exp(scores - nd.max(scores, axis=1).reshape((-1, 1)))
            predicted = weights / nd.sum(weights, axis=0, exclude=True).reshape((-1, 1))
            loss = -nd.sum(nd.one_hot(labels, 3) * nd.log(predicted + 1e-6), axis=1)
        loss.backward()
        for param in params:
            param[:] = param - 0.02 * param.grad
    return [loss, params, nd.mean(nd.argmax(predicted, axis=1) == labels)]


def case_leaves_updated_in_place(mx):
    rng = np.random.RandomState(2)
    X = mx.nd.array(rng.rand(12) * 5)
    Y = 3 * X + mx.nd.array(rng.rand(12))
    slope, offset = leaf(mx, [0.3]), leaf(mx, [0.6])
    for _ in range(5):
        with mx.autograd.record():
            loss = mx.nd.sqrt(mx.nd.mean((X * slope + offset - Y) ** 2))
            loss.backward()
            with mx.autograd.pause():
                slope -= 0.1 * slope.grad
        offset -= 0.1 * offset.grad
    rebound = slope - 0.1 * slope.grad
    return [slope, offset, slope.grad, loss, rebound.grad]


def case_python_control_flow(mx):
    results = []
    for start in ([0.5, -0.25], [-3.0, 1.0], [40.0, 2.0]):
        x = leaf(mx, start)
        with mx.autograd.record():
            y = x * 2
            while y.norm().asscalar() < 30:
                y = y * 3
            y = y * x if y.sum() > 0 else -y
        y.backward()
        results.append([y, x.grad])
    return results


# Gradient buffers


def case_write_add_and_null(mx):
    leaves = {req: leaf(mx, [1, 2], req) for req in ("write", "add", "null")}
    before = leaves["write"].grad.asnumpy()
    for scale in (1, 10):
        with mx.autograd.record():
            y = sum(x * x * scale + x for x in leaves.values())
        y.backward()
    return [before, leaves["write"].grad, leaves["add"].grad]


def case_grad_reference_is_live(mx):
    x = leaf(mx, [[1, 2], [3, 4]])
    grad, row, seen = x.grad, x.grad[1], []
    for _ in range(2):
        with mx.autograd.record():
            y = x * x
        y.backward()
        seen.append([grad.asnumpy(), row.asnumpy()])
        x[:] = x - 0.25 * grad
    grad *= 0.5
    return [seen, x, x.grad]


def case_accumulate_then_clear(mx):
    x, seen = leaf(mx, [1, -2], "add"), []
    for step in range(4):
        with mx.autograd.record():
            y = x**3
        y.backward()
        seen.append(x.grad.asnumpy())
        if step == 1:
            x.grad[:] = 0
    old = x.grad
    x.attach_grad()
    return [seen, old, x.grad]


def case_unreached_leaf_keeps_its_gradient(mx):
    a, b = leaf(mx, [1, 2]), leaf(mx, [3, 4])
    with mx.autograd.record():
        both = a * b
    both.backward()
    with mx.autograd.record():
        only_a = a * 5
    only_a.backward()
    kept = b.grad.asnumpy()
    with mx.autograd.record():
        blocked = a * mx.nd.BlockGrad(b)
    blocked.backward()
    return [kept, a.grad, b.grad]


def case_mark_variables(mx):
    a, b = mx.nd.array([1, 2]), mx.nd.array([3, 4])
    buffers = mx.nd.ones((2, 2))
    mx.autograd.mark_variables([a, b], [buffers[0], buffers[1]], ["write", "add"])
    with mx.autograd.record():
        y = a * b
    y.backward()
    return [buffers, a.grad, b.grad]


def case_gradient_dtypes(mx):
    double, half = leaf(mx, [1, 2], dtype="float64"), leaf(mx, [3, 4], dtype="float16")
    with mx.autograd.record():
        y = double.astype("float32") * half.astype("float32")
    y.backward()
    return [y, double.grad, half.grad]


# backward and grad


def case_head_gradients(mx):
    x = leaf(mx, [1, 2, 3])
    with mx.autograd.record():
        y = x * x
    y.backward(mx.nd.array([10, 1, 0.1]))
    single = x.grad.asnumpy()
    with mx.autograd.record():
        inner = x * 2
        outer = (inner * inner).sum()
    mx.autograd.backward([inner, outer], [mx.nd.array([1, 0, -1]), mx.nd.array([0.5])])
    return [single, x.grad]


def case_retain_graph(mx):
    x = leaf(mx, [1, 2], "add")
    with mx.autograd.record():
        y = mx.nd.exp(x) * x
    y.backward(retain_graph=True)
    once = x.grad.asnumpy()
    y.backward()
    return [once, x.grad.asnumpy(), raises(y.backward)]


def case_backward_needs_a_recording(mx):
    x = leaf(mx, [1, 2])
    unrecorded = x * 2
    with mx.autograd.record():
        recorded = x * 2
        without_leaves = mx.nd.ones(2) * 2
    return [raises(unrecorded.backward), raises(recorded.sum().backward), raises(without_leaves.backward), x.grad]


def case_grad_leaves_buffers_alone(mx):
    a, b = leaf(mx, [1, 2]), leaf(mx, [3, 4])
    with mx.autograd.record():
        y = a * a * b
    both = mx.autograd.grad(y, [a, b], head_grads=mx.nd.array([1, -1]), retain_graph=True)
    return [both, mx.autograd.grad(y, [b]), a.grad, b.grad]


def case_higher_order(mx):
    x = leaf(mx, [0.3, 1.2, 2.0])
    with mx.autograd.record():
        y = mx.nd.add_n(mx.nd.sin(x), mx.nd.log(x), mx.nd.sigmoid(x))
        (first,) = mx.autograd.grad(y, [x], create_graph=True, retain_graph=True)
    first.backward()
    return [first, x.grad]


def case_gradient_penalty(mx):
    rng = np.random.RandomState(3)
    x, w = leaf(mx, rng.randn(4, 3)), leaf(mx, rng.randn(2, 3))
    with mx.autograd.record():
        score = mx.nd.FullyConnected(x, w, num_hidden=2, no_bias=True)
        (slope,) = mx.autograd.grad(score, [x], create_graph=True, retain_graph=True)
        penalty = ((slope.norm(axis=1) - 1) ** 2).mean()
    penalty.backward()
    return [slope, penalty, w.grad]


def case_custom_function(mx):
    class ScaleAndRound(mx.autograd.Function):
        def forward(self, x, scale):
            self.save_for_backward(x, scale)
            self.was_recording = mx.autograd.is_recording()
            return mx.nd.array(np.floor(x.asnumpy())), x * scale

        def backward(self, d_floor, d_scaled):
            x, scale = self.saved_tensors
            return d_floor + d_scaled * scale, d_scaled * x

    x, scale, function = leaf(mx, [0.7, -1.2]), leaf(mx, [2, 3]), ScaleAndRound()
    with mx.autograd.record():
        floor, scaled = function(x * 2, scale)
        y = floor * 10 + scaled * scaled
    y.backward()
    return [y, x.grad, scale.grad, function.was_recording]


# Scopes


def case_scope_flags(mx):
    ag, seen = mx.autograd, {}

    def note(name):
        seen[name] = [ag.is_recording(), ag.is_training()]

    note("outside")
    with ag.record():
        note("record")
        for name in ("pause", "predict_mode"):
            with getattr(ag, name)():
                note(name)
        with ag.pause(train_mode=True):
            note("pause, training")
    with ag.record(train_mode=False):
        note("record, predicting")
    with ag.train_mode():
        note("train_mode")
    seen["set_recording returns the old value"] = [bool(ag.set_recording(True)), bool(ag.set_recording(False))]
    note("after")
    return seen


def case_dropout_follows_train_mode(mx):
    x = leaf(mx, np.ones(400))
    with mx.autograd.record():
        dropped = mx.nd.Dropout(x, p=0.5)
    dropped.backward()
    with mx.autograd.record(train_mode=False):
        predicted = mx.nd.Dropout(x, p=0.5)
    always = mx.nd.Dropout(x, p=0.75, mode="always")
    levels = [np.unique(y.asnumpy()) for y in (dropped, predicted, always, mx.nd.Dropout(x, p=0.5))]
    return [levels, (x.grad == dropped).min()]


def case_pause_and_detach(mx):
    x = leaf(mx, [1, 2, 3])
    with mx.autograd.record():
        square = x * x
        with mx.autograd.pause():
            paused = square * 10
        y = paused * x + square.detach() * x + mx.nd.stop_gradient(square) + square
    y.backward()
    return [y, x.grad, x.detach().grad, square.grad]


# Views and mutation


def case_gradients_through_indexing(mx):
    results = []
    for select in (
        lambda x: x[1],
        lambda x: x[1:],
        lambda x: x[:, 1],
        lambda x: x[2, 0],
        lambda x: x[::-1, 1:],
        lambda x: x[[0, 0, 2]],
        lambda x: x[mx.nd.array([0, 2]), mx.nd.array([1, 1])],
        lambda x: x.reshape(-1)[1:4],
        lambda x: x.T[0],
        lambda x: x.copy(),
        lambda x: sum(x),
    ):
        x = leaf(mx, [[1, 2], [3, 4], [5, 6]])
        with mx.autograd.record():
            y = select(x) ** 2
        y.backward()
        results.append(x.grad)
    return results


def case_view_taken_before_recording_is_a_constant(mx):
    x = leaf(mx, [[1, 2], [3, 4]])
    row = x[0]
    with mx.autograd.record():
        y = x * row
    y.backward()
    return [x.grad, row.grad]


def case_inplace_under_record_is_refused(mx):
    def refused(change, pick):
        x = leaf(mx, [1, 2])
        with mx.autograd.record():
            target = pick(x)
            return raises(lambda: change(target))

    changes = {
        "+=": lambda t: operator.iadd(t, 1),
        "*= array": lambda t: operator.imul(t, mx.nd.ones(2)),
        "[:] =": lambda t: t.__setitem__(slice(None), 0),
        "out=": lambda t: mx.nd.relu(mx.nd.ones(2), out=t),
    }
    targets = {"leaf": lambda x: x, "result": lambda x: x * 2, "fresh": lambda x: mx.nd.array([5, 6])}
    return {f"{t} {c}": refused(change, pick) for c, change in changes.items() for t, pick in targets.items()}


def case_recorded_out_into_a_fresh_array(mx):
    x, target = leaf(mx, [1, 2]), mx.nd.zeros(2)
    with mx.autograd.record():
        mx.nd.square(x, out=target)
        y = target * 3
    y.backward()
    return [y, x.grad]


def case_gradient_crosses_contexts(mx):
    x = leaf(mx, [1, 2])
    with mx.autograd.record():
        y = x.as_in_context(mx.cpu(1)) ** 2
    y.backward()
    return [x.grad, str(y.context), str(x.grad.context)]
