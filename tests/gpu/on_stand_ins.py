"""Two stand-in GPUs: what a step moves, and its programs. test_stand_ins.py runs these in a process of their own."""

import math
import re

import numpy as np
import pytest
from gpu import stand_ins
from small_networks import MOMENTUM, START, X, Y, assert_close, batch, bound, fitted, weights

import mxlite as mx
from mxlite.kvstore.collective import traffic

stand_ins.install()
GPUS = [mx.gpu(0), mx.gpu(1)]
ROWS, LABELS = mx.nd.array(X[:8]), mx.nd.array(Y[:8])
DATA_BYTES, LABEL_BYTES = 4 * ROWS.size, 4 * LABELS.size
WEIGHT_BYTES = sum(value.nbytes for value in START.values())


def steady(step):
    """Return the bytes that the last of some steps moves, with those that each device gives to collectives."""
    for _ in range(5):
        step()
        mx.nd.waitall()
    before = traffic.nbytes
    with stand_ins.transfers() as moved:
        step()
        mx.nd.waitall()
    moved["summed"] = traffic.nbytes - before
    return dict(+moved)


def training(module):
    metric = mx.metric.Accuracy()

    def step():
        module.forward_backward(batch())
        module.update()
        module.update_metric(metric, batch().label)

    return step


def test_a_module_moves_its_batch_and_sums_the_gradients_that_it_uses():
    module = bound(context=GPUS, fixed=["fc1_weight"])
    module.init_optimizer(optimizer_params=MOMENTUM)
    summed = WEIGHT_BYTES - START["fc1_weight"].nbytes
    assert steady(training(module)) == {"from the host": DATA_BYTES + LABEL_BYTES, "summed": summed}
    assert steady(lambda: module.forward(batch(), is_train=False)) == {"from the host": DATA_BYTES + LABEL_BYTES}


@pytest.mark.parametrize("contexts", [GPUS[:1], GPUS])
@pytest.mark.parametrize("options", [{}, {"update_on_kvstore": False}, {"grad_req": "add"}], ids=str)
def test_a_trainer_moves_its_batch_and_sums_once(contexts, options):
    options, net = dict(options), mx.gluon.nn.Dense(3, in_units=4)
    net.initialize(ctx=contexts)
    net.hybridize()
    net.collect_params().setattr("grad_req", request := options.pop("grad_req", "write"))
    trainer = mx.gluon.Trainer(net.collect_params(), "sgd", MOMENTUM, **options)

    def step():
        with mx.autograd.record():
            outputs = [net(part) for part in mx.gluon.utils.split_and_load(ROWS, contexts)]
        mx.autograd.backward(outputs)
        trainer.step(8)
        if request == "add":
            trainer.zero_grad()

    zeros = 2 * 4 * len(contexts) if request == "add" else 0  # one number for each gradient
    assert steady(step) == {"from the host": DATA_BYTES + zeros} | ({"summed": 4 * 15} if contexts[1:] else {})


@pytest.mark.parametrize("options", [{}, {"clip_global_norm": 0.1}, {"accumulate": 2}], ids=str)
def test_fit_on_two_equals_one_cpu(options):
    assert_close(weights(fitted(context=GPUS, **options)), weights(fitted(**options)))


def test_clipping_needs_no_second_sum():
    def summed(**options):
        before = traffic.nbytes
        fitted(context=GPUS, **options)
        return traffic.nbytes - before

    assert summed(clip_global_norm=0.1) == summed()


def test_an_edited_state_or_weight_reaches_every_device():
    results = []
    for contexts in (GPUS, [mx.cpu()]):
        module = bound(context=contexts)
        module.init_optimizer(optimizer_params=MOMENTUM)
        step = training(module)
        step()
        module._sync.updater.states[0][:] *= 3
        module.set_params({name: mx.nd.array(2 * value) for name, value in START.items()}, {})
        step()
        results += [[copy.asnumpy() for copy in copies] for copies in zip(*module._exec_group.param_arrays)]
    for first, second, alone in zip(*results):
        np.testing.assert_array_equal(first, second)
        assert_close(first, alone)


def test_a_batch_is_sent_when_it_is_copied_and_not_when_the_step_starts():
    with stand_ins.transfers() as moved:
        ROWS.as_in_context(GPUS[0])
    assert moved == {"from the host": DATA_BYTES}


def test_sync_batch_norm_joins_the_devices():
    layer = mx.gluon.contrib.nn.SyncBatchNorm(4, epsilon=1e-9)
    layer.initialize(ctx=GPUS)
    with mx.autograd.train_mode():
        outputs = [layer(part) for part in mx.gluon.utils.split_and_load(ROWS, GPUS)]
    assert_close(np.concatenate([output.asnumpy() for output in outputs]), (X[:8] - X[:8].mean(0)) / X[:8].std(0))


def convolutional(data):
    net = mx.sym.Convolution(data.reshape((0, 16, 8, 8)), num_filter=16, kernel=(3, 3), pad=(1, 1))
    return mx.sym.Pooling(mx.sym.BatchNorm(net).relu(), kernel=(2, 2), stride=(2, 2))


def recurrent(data):
    return mx.rnn.FusedRNNCell(16).unroll(8, data.reshape((0, 8, -1)), merge_outputs=True)[0]


def attentive(data):
    tokens = mx.sym.LayerNorm(data.reshape((0, 32, 32)))
    return mx.sym.Dropout(mx.sym.batch_dot(mx.sym.batch_dot(tokens, tokens, transpose_b=True).softmax(), tokens))


@pytest.mark.parametrize("body", [convolutional, recurrent, attentive])
def test_a_step_for_cuda_is_plain_donates_and_has_no_long_float64(body):
    net = mx.sym.SoftmaxOutput(mx.sym.FullyConnected(body(mx.sym.var("data")), num_hidden=3), name="softmax")
    module = mx.mod.Module(net, context=GPUS[0])
    data = mx.io.NDArrayIter(np.ones((8, 1024)), np.zeros(8), 8)
    with stand_ins.lowering() as programs:
        module.fit(data, num_epoch=1, optimizer="adam", initializer=mx.init.Xavier(), clip_global_norm=1)
        mx.gradients.clip_global_norm(module, 1)
    text = "".join(program.lowered.as_text() for program in programs)
    assert not any(program.options for program in programs)
    # The CPU's formulas turn a convolution into products, and keep channels last.
    assert ("[b, f, 0, 1]x[o, i, 0, 1]" in text) == (body is convolutional)
    assert text.count("tf.aliasing_output") >= 3 * len(module._exec_group.param_names)
    assert max(math.prod(map(int, sizes.split("x"))) for sizes in re.findall(r"<([\dx]+)xf64>", text)) < 32


@pytest.mark.parametrize("mode", ["lstm", "gru"])
def test_a_recurrent_layer_has_the_gradients_of_the_cpu(mode):
    results = []
    for ctx in (GPUS[0], mx.cpu()):
        mx.random.seed(0)
        layer = getattr(mx.gluon.rnn, mode.upper())(3, input_size=4)
        layer.initialize(mx.init.Xavier(), ctx)
        with mx.autograd.record():
            output = layer(ROWS.reshape((4, 2, 4)).as_in_context(ctx)).square()
        output.backward()
        results.append([param.grad().asnumpy() for param in layer.collect_params().values()])
    for ours, theirs in zip(*results):
        assert_close(ours, theirs)
