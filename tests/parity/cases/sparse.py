"""Training on csr batches and row_sparse weights, and the storage of results."""

import numpy as np

ROWS, WIDTH, STEPS = 8, 60, 20


def draws(seed, *shape):
    return np.random.RandomState(seed).uniform(-0.5, 0.5, shape).astype("float32")


def clicks(mx, step):
    """Return a batch with a number of values of its own, in which the last ten columns never occur."""
    random = np.random.RandomState(step)
    kept = random.rand(ROWS, WIDTH) < 0.04 + 0.01 * (step % 3)
    kept[:, -10:] = False
    data = mx.nd.array(random.rand(ROWS, WIDTH) * kept).tostype("csr")
    return mx.io.DataBatch([data], [mx.nd.array(random.randint(2, size=(ROWS, 1)))])


def trained(mx, net, shapes, optimizer, options):
    module = mx.mod.Module(net, label_names=["out_label"])
    module.bind([("data", (ROWS, WIDTH))], [("out_label", (ROWS, 1))])
    start = {name: mx.nd.array(draws(len(name), *shape)) for name, shape in shapes.items()}
    module.set_params({name: w.tostype("row_sparse") if w.ndim > 1 else w for name, w in start.items()}, {})
    module.init_optimizer(None, optimizer, options)
    for step in range(STEPS):
        module.forward_backward(clicks(mx, step))
        module.update()
    grads = {name: grad for name, (grad,) in zip(module._param_names, module._exec_group.grad_arrays)}
    touched = {name: grad.indices if grad.stype == "row_sparse" else None for name, grad in grads.items()}
    weights = module.get_params()[0]
    return weights, {name: weight.stype for name, weight in weights.items()}, touched


def linear(mx, optimizer, **options):
    weight = mx.sym.var("w_weight", shape=(WIDTH, 1), stype="row_sparse")
    score = mx.sym.sparse.dot(mx.sym.var("data", stype="csr"), weight)
    net = mx.sym.LogisticRegressionOutput(mx.sym.broadcast_add(score, mx.sym.var("bias", shape=(1,))), name="out")
    return trained(mx, net, {"w_weight": (WIDTH, 1), "bias": (1,)}, optimizer, {"learning_rate": 0.3, **options})


def case_linear_model_under_sgd(mx):
    return linear(mx, "sgd", momentum=0.9, wd=0.05, clip_gradient=0.03)


def case_linear_model_under_ftrl(mx):
    return linear(mx, "ftrl", wd=0.05)


def case_linear_model_under_adagrad(mx):
    return linear(mx, "adagrad")


def case_factorization_machine(mx):
    sym = mx.sym
    data = sym.var("data", stype="csr")
    weight = sym.var("w_weight", shape=(WIDTH, 1), stype="row_sparse")
    factors = sym.var("factors_weight", shape=(WIDTH, 3), stype="row_sparse")
    own = sym.dot(sym.square(data), sym._internal._square_sum(factors, axis=1, keepdims=True))
    pairs = 0.5 * (sym.square(sym.dot(data, factors)).sum(axis=1, keepdims=True) - own)
    net = sym.LogisticRegressionOutput(sym.dot(data, weight) + pairs, name="out")
    shapes = {"w_weight": (WIDTH, 1), "factors_weight": (WIDTH, 3)}
    return trained(mx, net, shapes, "adam", {"learning_rate": 0.02, "wd": 0.01})


def factorization(mx, optimizer, options, hybrid):
    class Ratings(mx.gluon.HybridBlock):
        def __init__(self):
            super().__init__()
            self.users = mx.gluon.nn.Embedding(40, 3, sparse_grad=True)
            self.items = mx.gluon.nn.Embedding(30, 3, sparse_grad=True)

        def hybrid_forward(self, F, users, liked, disliked):
            return (self.users(users) * (self.items(liked) - self.items(disliked))).sum(axis=1)

    net = Ratings()
    net.initialize()
    tables = net.users.weight, net.items.weight
    for seed, table in enumerate(tables):
        table.set_data(mx.nd.array(draws(seed, *table.shape)))
    net.hybridize(hybrid)
    trainer, random = mx.gluon.Trainer(net.collect_params(), optimizer, options), np.random.RandomState(0)
    for _ in range(STEPS):
        with mx.autograd.record():
            loss = (net(*(mx.nd.array(random.randint(25, size=ROWS)) for _ in range(3))) - 1) ** 2
        loss.backward()
        trainer.step(ROWS)
    return [(table.data(), table.grad().stype, table.grad().indices, table.grad().data) for table in tables]


def case_matrix_factorization_under_adam(mx):
    return factorization(mx, "adam", {"learning_rate": 0.05, "wd": 0.01}, hybrid=True)


def case_matrix_factorization_under_group_adagrad(mx):
    return factorization(mx, "groupadagrad", {"learning_rate": 0.1}, hybrid=False)


def case_update_operators_change_only_the_gradients_rows(mx):
    nd, found = mx.nd, []
    grad = nd.sparse.row_sparse_array((draws(0, 2, 2) * [[1], [0]], [1, 2]), shape=(4, 2), dtype="float32")
    for update, count, options in [
        (nd.sgd_update, 0, {"wd": 0.5}),
        (nd.sgd_update, 0, {"wd": 0.5, "lazy_update": False}),
        (nd.adam_update, 2, {"wd": 0.5}),
        (nd.ftrl_update, 2, {}),
        (nd.sparse.adagrad_update, 1, {}),
    ]:
        weight, *states = (nd.array(draws(seed, 4, 2) + 1).tostype("row_sparse") for seed in range(count + 1))
        update(weight, grad, *states, lr=0.1, out=weight, **options)
        found.append([weight, weight.stype, states])
    return found


def case_storage_of_results(mx):
    nd = mx.nd
    values = draws(0, 3, 4) * [[0, 1, 0, 1], [0, 0, 0, 0], [1, 0, 1, 0]]
    dense, csr, rows = (nd.array(values).tostype(stype) for stype in ("default", "csr", "row_sparse"))
    results = [
        *(nd.elemwise_mul(dense, csr), nd.elemwise_mul(dense, rows), csr * csr, csr - csr.abs(), rows + dense),
        *(nd.dot(dense, csr, transpose_b=True), nd.dot(dense.T, csr), nd.dot(dense, csr, transpose_a=True)),
        *(nd.dot(csr, rows, transpose_a=True), nd.dot(csr, dense.T.tostype("row_sparse"))),
        *(csr > 0, csr > -1, rows.clip(-0.1, 0.1), rows.sum(axis=0), csr.mean(axis=1, keepdims=True), rows.norm()),
        nd._internal._square_sum(rows, axis=1, keepdims=True),
    ]
    return [(result.stype, result) for result in results]
