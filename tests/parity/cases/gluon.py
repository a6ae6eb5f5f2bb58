"""mx.gluon: parameters, blocks, layers, losses, the trainer, files and data loading."""

import json
from pathlib import Path

import numpy as np


def data(mx, *shape, seed=0):
    return mx.nd.array(np.random.RandomState(seed).randn(*shape).round(2))


def raises(action):
    try:
        action()
    except Exception:
        return True
    return False


def shapes(params):
    return [[name, param.shape] for name, param in params.items()]


def values(net):
    return {name: param.data().asnumpy() for name, param in net.collect_params().items()}


def gradients(net):
    return {name: p.grad().asnumpy() for name, p in net.collect_params().items() if p.grad_req != "null"}


def prepare(mx, net, *example):
    """Initialize a block, settle its shapes on an example, and give it reproducible weights."""
    net.initialize()
    net(*example)
    for seed, param in enumerate(net.collect_params().values(), 100):
        if param.grad_req != "null":
            param.set_data(data(mx, *param.shape, seed=seed) * 0.5)
    return net


def sequential(mx, *layers):
    net = mx.gluon.nn.HybridSequential()
    net.add(*layers)
    return net


def forward_backward(mx, net, x, *others):
    x.attach_grad()
    with mx.autograd.record():
        y = net(x, *others)
    y.backward(data(mx, *y.shape, seed=3))
    return {"output": y.asnumpy(), "input gradient": x.grad.asnumpy(), "gradients": gradients(net)}


def plain_and_hybridized(mx, net, *inputs):
    prepare(mx, net, *inputs)
    plain = forward_backward(mx, net, *inputs)
    net.hybridize()
    return {"plain": plain, "hybridized": forward_backward(mx, net, *inputs)}


def train(mx, net, trainer, x, y, steps):
    loss_function, losses = mx.gluon.loss.SoftmaxCrossEntropyLoss(), []
    for _ in range(steps):
        with mx.autograd.record():
            loss = loss_function(net(x), y)
        loss.backward()
        trainer.step(len(x))
        losses.append(loss.mean().asscalar())
    return losses


def small_convnet(mx):
    nn = mx.gluon.nn
    net = nn.HybridSequential(prefix="net_")
    with net.name_scope():
        net.add(
            nn.Conv2D(2, 3, padding=1, use_bias=False),
            nn.BatchNorm(),
            nn.Activation("relu"),
            nn.MaxPool2D(),
            nn.Flatten(),
            nn.Dense(3),
        )
    return net


# Parameters


def case_minimize_a_bare_objective(mx):
    observed = mx.nd.array([1.5, 2.5, 1.0, 3.0])
    theta = mx.gluon.Parameter("theta", shape=(2,), init=mx.init.Constant(mx.nd.array([0.5, 0.0])))
    theta.initialize(ctx=mx.cpu())
    trainer = mx.gluon.Trainer([theta], mx.optimizer.Adam(learning_rate=0.1))
    for steps in range(1, 200):
        with mx.autograd.record():
            mean, log_sigma = theta.data()[0], theta.data()[1]
            loss = (((observed - mean) / log_sigma.exp()) ** 2 / 2 + log_sigma).sum()
        loss.backward()
        before = theta.data().copy()
        trainer.step(observed.shape[0])
        if (theta.data() - before).abs().max() < 0.06:
            break
    return [steps, theta.data(), theta.grad(), loss]


def case_parameter_basics(mx):
    param = mx.gluon.Parameter("weight", shape=(2, 3), dtype="float64")
    too_early = raises(param.data)
    param.initialize(init=mx.init.One())
    reference = param.data()
    param.set_data(mx.nd.full((2, 3), 2, dtype="float64"))
    after_set = reference.asnumpy()
    param.data()[0] = 7
    edited = param.data().asnumpy()
    param.initialize(init=mx.init.Zero(), force_reinit=True)
    return {
        "data before initialize raises": too_early,
        "arrays": [after_set, edited, param.data(), param.grad()],
        "attributes": [param.name, param.shape, param.grad_req, param.lr_mult, [str(c) for c in param.list_ctx()]],
        "wrong shape raises": raises(lambda: param.set_data(mx.nd.ones((3, 2), dtype="float64"))),
        "var": param.var().name,
    }


def case_parameter_dict(mx):
    params = mx.gluon.ParameterDict("model_")
    weight = params.get("weight", shape=(2, 0), allow_deferred_init=True)
    again = params.get("weight", shape=(2, 3))
    table = params.get_constant("table", [[1, 2], [3, 4]])
    params.initialize(mx.init.Constant(0.5))
    params.setattr("lr_mult", 0.25)
    return [
        weight is again,
        shapes(params),
        weight.data(),
        table.data(),
        table.grad_req,
        weight.lr_mult,
        raises(lambda: params.get("weight", shape=(5, 3))),
    ]


def case_deferred_initialization(mx):
    net = small_convnet(mx)
    net.initialize(mx.init.Constant(0.5))
    before = shapes(net.collect_params())
    too_early = raises(net[0].weight.data)
    net(data(mx, 1, 3, 4, 4))
    return [before, too_early, shapes(net.collect_params()), values(net)]


def case_names_and_prefixes(mx):
    nn = mx.gluon.nn

    class TwoLayers(nn.Block):
        def __init__(self, **kwargs):
            super().__init__(**kwargs)
            with self.name_scope():
                self.first, self.second = nn.Dense(2), nn.Dense(2, prefix="top_")
                self.scale = self.params.get("scale", shape=(1,))
            self.outside = nn.Dense(2)

    blocks = [
        nn.Dense(1),
        nn.Dense(1),
        TwoLayers(),
        TwoLayers(prefix="mine_"),
        TwoLayers(prefix=""),
        nn.Conv2D(1, 1),
        nn.Conv1DTranspose(1, 1),
        nn.MaxPool2D(),
        nn.Activation("relu"),
        nn.BatchNorm(),
        nn.Embedding(2, 2),
        nn.HybridSequential(),
        mx.gluon.rnn.LSTM(2),
        mx.gluon.rnn.GRUCell(2),
    ]
    return [[block.name, block.prefix, list(block.collect_params())] for block in blocks]


def case_collect_params_select(mx):
    net = small_convnet(mx)
    return [list(net.collect_params(pattern)) for pattern in (None, ".*weight", ".*gamma|.*bias", "weight", "net_conv")]


def case_shared_parameters(mx):
    nn = mx.gluon.nn
    first = nn.Dense(3, activation="tanh")
    net = sequential(mx, first, nn.Dense(3, params=first.params), first)
    return [plain_and_hybridized(mx, net, data(mx, 2, 3)), net[1].weight is first.weight]


def case_accumulated_gradients(mx):
    net = prepare(mx, mx.gluon.nn.Dense(2), data(mx, 1, 3))
    params = net.collect_params()
    params.setattr("grad_req", "add")
    trainer = mx.gluon.Trainer(params, "sgd", {"learning_rate": 0.1})
    for seed in range(3):
        with mx.autograd.record():
            loss = net(data(mx, 2, 3, seed=seed)) ** 2
        loss.backward()
    trainer.step(6)
    after_step = gradients(net)
    params.zero_grad()
    return [after_step, gradients(net), values(net)]


def case_frozen_parameters_and_multipliers(mx):
    nn, x = mx.gluon.nn, data(mx, 4, 3)
    net = prepare(mx, sequential(mx, nn.Dense(2, activation="tanh"), nn.Dense(3)), x)
    net[0].collect_params().setattr("grad_req", "null")
    net[1].weight.lr_mult, net[1].bias.wd_mult = 0.1, 0
    trainer = mx.gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 0.5, "wd": 0.1})
    return [train(mx, net, trainer, x, mx.nd.array([0, 1, 2, 1]), 2), values(net), raises(net[0].weight.grad)]


def case_cast(mx):
    x = data(mx, 2, 3)
    net = prepare(mx, mx.gluon.nn.Dense(2), x)
    net.cast("float64")
    convnet = prepare(mx, small_convnet(mx), data(mx, 1, 1, 2, 2))
    convnet.cast("float16")
    return [net(x.astype("float64")), net.weight.grad(), {k: v.dtype.name for k, v in values(convnet).items()}]


# Blocks


def case_block_with_python_control_flow(mx):
    class Repeater(mx.gluon.Block):
        def __init__(self):
            super().__init__()
            self.dense = mx.gluon.nn.Dense(3, in_units=3)
            self.gain = self.params.get("gain", shape=(3,))

        def forward(self, x):
            for _ in range(2):
                x = self.dense(x) * self.gain.data()
            while x.abs().sum().asscalar() > 0.1:
                x = x / 2
            return x

    x = data(mx, 2, 3)
    return forward_backward(mx, prepare(mx, Repeater(), x), x)


def case_hybrid_forward_receives_parameters(mx):
    class Gate(mx.gluon.HybridBlock):
        def __init__(self):
            super().__init__()
            with self.name_scope():
                self.weight = self.params.get("weight", shape=(2, 0), allow_deferred_init=True)
                self.offset = self.params.get_constant("offset", [[1, -1]])
                self.dense = mx.gluon.nn.Dense(2)

        def hybrid_forward(self, F, x, context, weight, offset):
            gate = F.sigmoid(F.FullyConnected(x, weight, num_hidden=2, no_bias=True))
            return F.broadcast_add(gate * self.dense(context), offset).reshape((-1,))

    return plain_and_hybridized(mx, Gate(), data(mx, 3, 4), data(mx, 3, 2, seed=1))


def case_hybridize_traces_once_with_symbols(mx):
    calls = []

    class Scale(mx.gluon.HybridBlock):
        factor = 2

        def hybrid_forward(self, F, x):
            calls.append([F is mx.nd, F is mx.sym, isinstance(x, mx.sym.Symbol)])
            return x * self.factor

    net = Scale()
    outputs = [net(mx.nd.ones(2))]
    net.hybridize()
    outputs.append(net(mx.nd.ones(2)))
    net.factor = 5
    outputs.append(net(mx.nd.ones((1, 3))))
    net.hybridize(False)
    outputs.append(net(mx.nd.ones(2)))
    return [calls, outputs]


def case_hybridized_nested_inputs_and_outputs(mx):
    class Step(mx.gluon.HybridBlock):
        def hybrid_forward(self, F, x, states):
            left, right = F.split(x, num_outputs=2, axis=1)
            return left + states[0], [right * states[1], F.sum(x)]

    net = Step()
    net.hybridize()
    return net(data(mx, 2, 4), [data(mx, 2, 2, seed=1), data(mx, 2, 2, seed=2)])


def case_sequential_container(mx):
    nn, x = mx.gluon.nn, data(mx, 2, 3)
    net = nn.Sequential()
    net.add(nn.Dense(4, activation="relu"), nn.Lambda(lambda x: x * 2), nn.HybridLambda("tanh"), nn.Dense(1))
    unsettled = repr(net[0])
    prepare(mx, net, x)
    return [len(net), [type(layer).__name__ for layer in net], net[:2](x), net(x), unsettled, repr(net[-1])]


def case_printed_network(mx):
    return repr(prepare(mx, small_convnet(mx), data(mx, 1, 1, 4, 4)))


def case_hooks_and_apply(mx):
    nn, x, seen = mx.gluon.nn, data(mx, 2, 3), []
    net = prepare(mx, sequential(mx, nn.Dense(4), nn.Dense(1)), x)
    net.register_forward_pre_hook(lambda block, inputs: seen.append(["before", block.name, inputs[0].shape]))
    handle = net[0].register_forward_hook(lambda block, inputs, output: seen.append(["after", block.name, output]))
    net(x)
    handle.detach()
    net(x)
    net.apply(lambda block: seen.append(block.name))
    return seen


# Layers


def layers(name, *rows):
    """Define a case from rows of (function from gluon to a layer, input shape)."""

    def case(mx):
        return [plain_and_hybridized(mx, make(mx.gluon), data(mx, *shape)) for make, shape in rows]

    globals()[f"case_{name}"] = case


layers(
    "dense_layers",
    (lambda g: g.nn.Dense(2, activation="sigmoid"), (2, 2, 2)),
    (lambda g: g.nn.Dense(2, flatten=False, use_bias=False), (2, 2, 3)),
)
layers(
    "convolution_layers",
    (lambda g: g.nn.Conv1D(2, 3, strides=2, padding=1, activation="relu"), (1, 2, 5)),
    (lambda g: g.nn.Conv2D(4, (2, 1), groups=2, dilation=2), (1, 2, 4, 2)),
    (lambda g: g.nn.Conv3D(1, 2), (1, 1, 2, 3, 2)),
    (lambda g: g.nn.Conv2DTranspose(2, 3, strides=2, padding=1, output_padding=1), (1, 1, 2, 2)),
)
layers(
    "pooling_layers",
    (lambda g: g.nn.MaxPool2D(2, ceil_mode=True), (1, 1, 3, 5)),
    (lambda g: g.nn.AvgPool2D(3, strides=2, padding=1, count_include_pad=False), (1, 1, 4, 4)),
    (lambda g: g.nn.AvgPool1D(), (1, 2, 5)),
    (lambda g: g.nn.GlobalAvgPool2D(), (1, 2, 2, 2)),
    (lambda g: g.nn.GlobalMaxPool1D(), (2, 2, 3)),
    (lambda g: g.nn.ReflectionPad2D(1), (1, 1, 2, 3)),
)
layers(
    "normalization_layers",
    (lambda g: g.nn.BatchNorm(), (3, 2, 1, 2)),
    (lambda g: g.nn.BatchNorm(scale=False, center=False), (4, 2)),
    (lambda g: g.nn.LayerNorm(), (2, 4)),
    (lambda g: g.nn.InstanceNorm(), (1, 2, 4)),
    (lambda g: g.nn.GroupNorm(num_groups=2), (1, 4, 2)),
)
layers(
    "activation_layers",
    *[(lambda g, name=name: getattr(g.nn, name)(), (2, 4)) for name in ("PReLU", "ELU", "SELU", "GELU", "Swish")],
    (lambda g: g.nn.LeakyReLU(0.1), (2, 4)),
)
layers(
    "recurrent_layers",
    (lambda g: g.rnn.RNN(2), (3, 2, 2)),
    (lambda g: g.rnn.GRU(2, num_layers=2, layout="NTC"), (2, 3, 2)),
    (lambda g: g.rnn.LSTM(2, bidirectional=True), (3, 2, 1)),
)


def case_embedding_layer(mx):
    tokens = mx.nd.array([[0, 2], [2, 3]], dtype="int32")
    net = prepare(mx, mx.gluon.nn.Embedding(4, 2), tokens)
    with mx.autograd.record():
        y = net(tokens) ** 2
    y.backward()
    return [y, gradients(net)]


def case_recurrent_layer_with_states(mx):
    x = data(mx, 3, 2, 4)
    net = prepare(mx, mx.gluon.rnn.LSTM(2, num_layers=2), x)
    start = net.begin_state(batch_size=2)
    first, states = net(x, start)
    return [shapes(net.collect_params()), start, first, states, net(x, states)]


def case_recurrent_cells(mx):
    rnn, x, results = mx.gluon.rnn, data(mx, 2, 3, 2), {}
    stack = rnn.SequentialRNNCell()
    stack.add(rnn.LSTMCell(2))
    stack.add(rnn.ResidualCell(rnn.GRUCell(2)))
    for cell in (rnn.RNNCell(2), rnn.LSTMCell(2), rnn.GRUCell(2), stack):
        start = cell.begin_state(batch_size=2, func=mx.nd.zeros)
        prepare(mx, cell, x[:, 0], start)
        with mx.autograd.record():
            outputs, states = cell.unroll(3, x, layout="NTC", merge_outputs=True)
        outputs.backward()
        results[cell.name] = [cell(x[:, 0], start), outputs, states, gradients(cell)]
    return results


def case_bidirectional_cell_with_valid_length(mx):
    rnn, x = mx.gluon.rnn, data(mx, 2, 3, 2)
    halves = [prepare(mx, rnn.GRUCell(size), x[:, 0], [mx.nd.zeros((2, size))]) for size in (2, 1)]
    return rnn.BidirectionalCell(*halves).unroll(3, x, merge_outputs=True, valid_length=mx.nd.array([3, 2]))


# Losses


def loss_and_gradient(mx, loss, prediction, *others):
    return forward_backward(mx, loss, prediction.copy(), *others)


def case_regression_losses(mx):
    loss, prediction, target = mx.gluon.loss, data(mx, 3, 2), data(mx, 3, 2, seed=1)
    weights = mx.nd.array([[1], [0], [2]])
    return [
        loss_and_gradient(mx, loss.L2Loss(), prediction, target.reshape(-1)),
        loss_and_gradient(mx, loss.L2Loss(weight=3, batch_axis=1), prediction, target),
        loss_and_gradient(mx, loss.L2Loss(), prediction[:, 0], target[:, 0]),
        loss_and_gradient(mx, loss.L1Loss(), prediction, target, weights),
        loss_and_gradient(mx, loss.HuberLoss(rho=0.8), prediction, target),
        loss_and_gradient(mx, loss.PoissonNLLLoss(), prediction, target.abs()),
    ]


def case_classification_losses(mx):
    loss, scores = mx.gluon.loss, data(mx, 2, 3)
    classes, soft = mx.nd.array([2, 0]), mx.nd.array([[0.5, 0.5, 0], [0.1, 0.2, 0.7]])
    binary = mx.nd.array([[1, 0, 1], [0, 0, 1]])
    return [
        loss_and_gradient(mx, loss.SoftmaxCrossEntropyLoss(), scores, classes),
        loss_and_gradient(mx, loss.SoftmaxCELoss(sparse_label=False), scores, soft),
        loss_and_gradient(mx, loss.SoftmaxCELoss(from_logits=True), scores, classes.astype("int32")),
        loss_and_gradient(mx, loss.SoftmaxCELoss(axis=1), data(mx, 2, 2, 3), binary),
        loss_and_gradient(mx, loss.SigmoidBinaryCrossEntropyLoss(), scores, binary),
        loss_and_gradient(mx, loss.SigmoidBCELoss(), scores, binary, None, mx.nd.array([[2, 1, 0.5]])),
        loss_and_gradient(mx, loss.SigmoidBCELoss(from_sigmoid=True), scores.sigmoid(), binary),
        loss_and_gradient(mx, loss.KLDivLoss(from_logits=False), scores, soft),
        loss_and_gradient(mx, loss.HingeLoss(), scores, binary * 2 - 1),
        loss_and_gradient(mx, loss.SquaredHingeLoss(margin=2), scores, binary * 2 - 1),
        loss_and_gradient(mx, loss.LogisticLoss(label_format="binary"), scores, binary),
    ]


def case_embedding_and_sequence_losses(mx):
    loss = mx.gluon.loss
    a, b, c = (data(mx, 3, 4, seed=seed) for seed in range(3))
    return [
        loss_and_gradient(mx, loss.TripletLoss(margin=2), a, b, c),
        loss_and_gradient(mx, loss.CosineEmbeddingLoss(margin=-0.5), a, b, mx.nd.array([1, -1, -1])),
        loss_and_gradient(mx, loss.SDMLLoss(), a, b),
        loss_and_gradient(mx, loss.CTCLoss(), data(mx, 2, 4, 3), mx.nd.array([[0, 1], [1, -1]])),
    ]


# Trainer


def case_train_a_convnet(mx):
    x, y, results = data(mx, 4, 1, 4, 4), mx.nd.array([0, 2, 1, 2]), {}
    for hybridized in (False, True):
        net = prepare(mx, small_convnet(mx), x)
        net.hybridize(hybridized)
        trainer = mx.gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 0.1, "momentum": 0.9, "wd": 0.01})
        results[hybridized] = [train(mx, net, trainer, x, y, 3), values(net), net(x)]
    return results


def case_trainer_learning_rate(mx):
    x, y = data(mx, 4, 2), mx.nd.array([0, 1, 1, 0])
    net = prepare(mx, mx.gluon.nn.Dense(2), x)
    trainer = mx.gluon.Trainer(net.collect_params(), "sgd")
    rates = [trainer.learning_rate]
    trainer.set_learning_rate(0.5)
    train(mx, net, trainer, x, y, 1)
    schedule = mx.lr_scheduler.FactorScheduler(step=2, factor=0.5)
    scheduled = mx.gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 0.4, "lr_scheduler": schedule})
    for _ in range(5):
        train(mx, net, scheduled, x, y, 1)
        rates.append(scheduled.learning_rate)
    return [rates, values(net), raises(lambda: scheduled.set_learning_rate(1))]


def case_stale_gradients(mx):
    nn, x = mx.gluon.nn, data(mx, 2, 2)
    net = prepare(mx, sequential(mx, nn.Dense(2), nn.Dense(2)), x)
    trainer = mx.gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 0.1, "wd": 0.5})

    def backward(block):
        with mx.autograd.record():
            y = block(x)
        y.backward()

    before_any_backward = raises(lambda: trainer.step(2))
    backward(net)
    trainer.step(2)
    second_step = raises(lambda: trainer.step(2))
    backward(net[1])
    first_layer_unused = raises(lambda: trainer.step(2))
    trainer.step(2, ignore_stale_grad=True)
    return [before_any_backward, second_step, first_layer_unused, values(net)]


def case_trainer_states_round_trip(mx):
    x, y = data(mx, 4, 3), mx.nd.array([0, 1, 1, 0])
    net = prepare(mx, mx.gluon.nn.Dense(2), x)
    trainer = mx.gluon.Trainer(net.collect_params(), "adam", {"learning_rate": 0.1})
    train(mx, net, trainer, x, y, 2)
    net.save_parameters("net.params")
    trainer.save_states("trainer.states")
    continued = train(mx, net, trainer, x, y, 3)
    net.load_parameters("net.params")
    resumed = mx.gluon.Trainer(net.collect_params(), "adam", {"learning_rate": 0.1})
    resumed.load_states("trainer.states")
    return [continued, train(mx, net, resumed, x, y, 3), values(net)]


def case_clip_global_norm(mx):
    x = data(mx, 3, 2)
    net = prepare(mx, mx.gluon.nn.Dense(2), x)
    forward_backward(mx, net, x)
    grads = [param.grad() for param in net.collect_params().values()]
    return [[float(mx.gluon.utils.clip_global_norm(grads, limit)), gradients(net)] for limit in (100, 0.5)]


# Files


def case_save_and_load_parameters(mx):
    x = data(mx, 2, 1, 4, 4)
    net, fresh = prepare(mx, small_convnet(mx), x), small_convnet(mx)
    net.save_parameters("structural.params")
    net.collect_params().save("prefixed.params", strip_prefix="net_")
    fresh.load_parameters("structural.params")
    shorter = small_convnet(mx)[:2]
    extra_refused = raises(lambda: shorter.load_parameters("structural.params"))
    shorter.load_parameters("structural.params", ignore_extra=True)
    longer = small_convnet(mx)
    longer.add(mx.gluon.nn.Dense(1))
    missing_refused = raises(lambda: longer.load_parameters("structural.params"))
    keys = [sorted(mx.nd.load(name)) for name in ("structural.params", "prefixed.params")]
    return [keys, fresh(x), shorter(x).sum(), extra_refused, missing_refused]


def case_export_and_import(mx):
    x = data(mx, 2, 1, 4, 4)
    net = prepare(mx, small_convnet(mx), x)
    net.hybridize()
    net(x)
    net.export("model", epoch=3)
    imported = mx.gluon.SymbolBlock.imports("model-symbol.json", ["data"], "model-0003.params")
    symbol, args, states = mx.model.load_checkpoint("model", 3)
    module = mx.mod.Module(symbol, label_names=None)
    module.bind([("data", x.shape)], for_training=False)
    module.set_params(args, states)
    module.forward(mx.io.DataBatch([x]))
    return {
        "nodes": [[node["op"], node["name"]] for node in json.loads(Path("model-symbol.json").read_text())["nodes"]],
        "keys": sorted(mx.nd.load("model-0003.params")),
        "outputs": [net(x), imported(x), module.get_outputs()[0]],
        "imported trains": forward_backward(mx, imported, x),
    }


def case_symbol_block_on_internal_outputs(mx):
    x = data(mx, 1, 1, 4, 4)
    net, variable = prepare(mx, small_convnet(mx), x), mx.sym.var("data")
    internals = net(variable).get_internals()
    outputs = [internals["net_relu0_fwd_output"], internals["net_pool0_fwd_output"]]
    return [internals.list_outputs(), mx.gluon.SymbolBlock(outputs, variable, params=net.collect_params())(x)]


# Data


def case_dataset_and_loader(mx):
    gdata = mx.gluon.data
    dataset = gdata.ArrayDataset(np.arange(10.0).reshape(5, 2), np.arange(5, dtype="int32"), mx.nd.arange(5))
    results = {"length": len(dataset), "item": dataset[1]}
    for last_batch in ("keep", "discard", "rollover"):
        loader = gdata.DataLoader(dataset, batch_size=2, last_batch=last_batch)
        results[last_batch] = [len(loader), list(loader), list(loader)]
    shuffled = gdata.DataLoader(dataset, batch_size=2, shuffle=True)
    results["shuffled"] = sorted(int(i) for _, labels, _ in shuffled for i in labels.asnumpy())
    return results


def case_dataset_transformations(mx):
    gdata = mx.gluon.data
    pairs = gdata.SimpleDataset([(i, i % 2) for i in range(5)])
    variants = [
        pairs.transform_first(lambda x: x * 0.5),
        pairs.transform(lambda x, y: x + y),
        pairs.take(2),
        pairs.filter(lambda pair: pair[1]),
        pairs.shard(2, 1),
    ]
    custom = gdata.DataLoader(pairs, batch_sampler=[[4, 0], [2]], batchify_fn=lambda items: sum(x for x, _ in items))
    return [
        [list(gdata.DataLoader(dataset, batch_size=3)) for dataset in variants],
        list(custom),
        mx.gluon.utils.split_data(mx.nd.arange(5), 2, even_split=False),
    ]


def case_vision_transforms(mx):
    transforms = mx.gluon.data.vision.transforms
    images = mx.nd.array(np.random.RandomState(0).randint(0, 256, (2, 4, 4, 3)), dtype="uint8")
    pipeline = transforms.Compose(
        [
            transforms.CenterCrop(2),
            transforms.ToTensor(),
            transforms.Normalize((0.5, 0.4, 0.3), (0.2, 0.25, 0.3)),
        ]
    )
    dataset = mx.gluon.data.ArrayDataset(images, [3, 4]).transform_first(pipeline)
    return [
        list(mx.gluon.data.DataLoader(dataset, batch_size=2)),
        transforms.ToTensor()(images[:, :1]),
        transforms.Cast("float16")(images[0, 0]),
    ]


# Model zoo


def case_model_zoo_parameters(mx):
    results = {}
    for name in ("resnet18_v1", "resnet18_v2", "mobilenet0.25", "squeezenet1.1", "vgg11_bn", "alexnet"):
        results[name] = shapes(mx.gluon.model_zoo.vision.get_model(name, classes=10).collect_params())
    return results


def case_model_zoo_settled_shapes_and_file_keys(mx):
    net = mx.gluon.model_zoo.vision.mobilenet_v2_0_25(classes=5)
    net.initialize(mx.init.Zero())
    output = net(mx.nd.ones((1, 3, 32, 32)))
    net.save_parameters("net.params")
    return [output, {key: array.shape for key, array in mx.nd.load("net.params").items()}]
