"""The values and errors of the neural-network layers, against plain NumPy."""

import itertools
import math

import numpy as np
import pytest

import mxlite as mx

pytestmark = pytest.mark.usefixtures("tier")


def draw(*shape):
    return np.random.default_rng(shape).uniform(-1, 1, shape)


def run(name, *inputs, **attributes):
    arrays = [mx.nd.array(values, dtype="float64") for values in inputs]
    return getattr(mx.nd, name)(*arrays, **attributes).asnumpy()


def case(name, *inputs, gives, **attributes):
    return pytest.param(name, inputs, attributes, gives, id=name)


def softmax(data, axis):
    return np.exp(data) / np.exp(data).sum(axis, keepdims=True)


def standardized(data, axes, eps):
    return (data - data.mean(axes, keepdims=True)) / np.sqrt(data.var(axes, keepdims=True) + eps)


X, MAPS, RAMP = draw(3, 4), draw(2, 4, 3, 2), np.arange(1.0, 6).reshape(1, 1, 5)
GAMMA, BETA = draw(4), draw(5)[:4]
STEPS = np.arange(6.0).reshape(3, 2)
HALVES = {"kernel": (2,), "stride": (2,)}
PADDED = {"kernel": (3,), "stride": (3,), "pad": (1,), "pooling_convention": "full", "pool_type": "avg"}

VALUES = [
    case("Activation", X, act_type="softrelu", gives=np.log1p(np.exp(X))),
    case("LeakyReLU", X, act_type="elu", slope=2, gives=np.where(X > 0, X, 2 * np.expm1(X))),
    case("LeakyReLU", X, GAMMA, act_type="prelu", gives=np.where(X > 0, X, GAMMA * X)),
    case("LeakyReLU", X, act_type="rrelu", lower_bound=0.1, upper_bound=0.3, gives=np.maximum(X, 0.2 * X)),
    case("LeakyReLU", X, act_type="gelu", gives=X * (1 + np.vectorize(math.erf)(X / 2**0.5)) / 2),
    case("FullyConnected", MAPS, draw(4, 24), BETA, num_hidden=4, gives=MAPS.reshape(2, -1) @ draw(4, 24).T + BETA),
    case("softmax", X, axis=0, temperature=2, gives=softmax(X / 2, 0)),
    case("softmax", np.zeros((2, 3)), [2, 0], use_length=True, gives=[[0.5, 0.5, 0], [0, 0, 0]]),
    case("log_softmax", [[0, 1000]], gives=[[-1000, 0]]),
    case("softmax_cross_entropy", np.zeros((2, 4)), [1, 3], gives=[2 * math.log(4)]),
    case("Softmax", MAPS, [0, 0], gives=softmax(MAPS, (1, 2, 3))),
    case("SoftmaxOutput", MAPS, np.zeros((2, 6)), multi_output=True, gives=softmax(MAPS, 1)),
    case("BatchNorm", X, GAMMA, BETA, GAMMA, BETA**2, gives=(X - GAMMA) / np.sqrt(BETA**2 + 1e-3) + BETA),
    case("LayerNorm", X, GAMMA, BETA, gives=standardized(X, 1, 1e-5) * GAMMA + BETA),
    case("InstanceNorm", MAPS, np.ones(4), np.ones(4), gives=standardized(MAPS, (2, 3), 1e-3) + 1),
    case("GroupNorm", [[1, 3, 0, 4]], [1, 2], [0, 5], num_groups=2, eps=0, gives=[[-1, 1, 3, 7]]),
    case("L2Normalization", [[[3], [4]]], mode="channel", eps=0, gives=[[[0.6], [0.8]]]),
    case("LRN", [[1, 2, 3]], nsize=3, alpha=3, beta=1, knorm=1, gives=[[1 / 6, 2 / 15, 3 / 14]]),
    case("Pooling", RAMP, **HALVES, gives=[[[2, 4]]]),
    case("Pooling", -RAMP, **HALVES, pad=(1,), gives=[[[-1, -2, -4]]]),
    case("Pooling_v1", -RAMP, **HALVES, pad=(1,), gives=[[[0, -2, -4]]]),
    case("Pooling", RAMP, **HALVES, pooling_convention="full", pool_type="avg", gives=[[[1.5, 3.5, 5]]]),
    case("Pooling", RAMP[..., :4], **PADDED, gives=[[[1, 7 / 3]]]),
    case("Pooling", RAMP[..., :4], **PADDED, count_include_pad=False, gives=[[[1.5, 3.5]]]),
    case("Pooling", RAMP[..., 2:], **HALVES, pool_type="lp", p_value=2, gives=[[[5]]]),
    case("Pooling", MAPS, global_pool=True, layout="NHWC", gives=MAPS.max((1, 2), keepdims=True)),
    case("Deconvolution", RAMP[..., :2], [[[1, 10, 100]]], kernel=(3,), stride=(2,), num_filter=1, target_shape=(4,),
         gives=[[[10, 102, 20, 200]]]),
    case("im2col", RAMP, kernel=(2,), stride=(2,), pad=(1,), gives=[[[0, 2, 4], [1, 3, 5]]]),
    case("col2im", np.ones((1, 2, 3)), output_size=(4,), kernel=(2,), gives=[[[1, 2, 2, 1]]]),
    case("SequenceMask", STEPS, [1, 2], use_sequence_length=True, value=-1, gives=[[0, 1], [-1, 3], [-1, -1]]),
    case("SequenceMask", STEPS, [1, 0, 9], use_sequence_length=True, axis=1, gives=[[0, 0], [0, 0], [4, 5]]),
    case("SequenceLast", STEPS, [3, 1], use_sequence_length=True, gives=[4, 1]),
    case("SequenceLast", STEPS, axis=1, gives=[1, 3, 5]),
    case("SequenceReverse", STEPS, [3, 2], use_sequence_length=True, gives=[[4, 3], [2, 1], [0, 5]]),
]  # fmt: skip


@pytest.mark.parametrize(("name", "inputs", "attributes", "expected"), VALUES)
def test_layer_gives_its_formula(name, inputs, attributes, expected):
    np.testing.assert_allclose(run(name, *inputs, **attributes), np.array(expected, float), atol=1e-12, strict=True)


def correlate(data, weight, stride, dilate, pad, groups):
    padded = np.pad(data, [(0, 0), (0, 0), *zip(pad, pad)])
    spans = [step * (size - 1) + 1 for size, step in zip(weight.shape[2:], dilate)]
    windows = np.lib.stride_tricks.sliding_window_view(padded, spans, (2, 3))
    windows = windows[:, :, :: stride[0], :: stride[1], :: dilate[0], :: dilate[1]]
    pairs = zip(np.split(windows, groups, 1), np.split(weight, groups))
    return np.concatenate([np.einsum("ncyxij,fcij->nfyx", *pair) for pair in pairs], 1)


@pytest.mark.parametrize(
    ("kernel", "stride", "dilate", "pad", "groups"),
    [((3, 2), (2, 1), (1, 2), (1, 0), 2), ((3, 3), (1, 1), (1, 1), (1, 1), 4), ((1, 1), (2, 2), (1, 1), (0, 0), 1)],
)
def test_convolution_correlates_and_deconvolution_is_its_transpose(kernel, stride, dilate, pad, groups):
    data, weight = draw(2, 4, 5, 7), draw(4, 4 // groups, *kernel)
    window = {"kernel": kernel, "stride": stride, "dilate": dilate, "pad": pad, "num_group": groups, "num_filter": 4}
    expected = correlate(data, weight, stride, dilate, pad, groups)
    np.testing.assert_allclose(run("Convolution", data, weight, BETA, **window), expected + BETA[:, None, None])
    head = draw(*expected.shape)
    assert np.sum(run("Deconvolution", head, weight, **window) * data) == pytest.approx(np.sum(head * expected))


def test_batch_norm_trains_on_the_batch_and_moves_its_statistics_in_backward():
    data, gamma, beta, mean, variance = (mx.nd.array(values) for values in (X, GAMMA, BETA, np.zeros(4), np.ones(4)))
    data.attach_grad()
    with mx.autograd.record():
        output = mx.nd.BatchNorm(data, gamma, beta, mean, variance, fix_gamma=False, momentum=0.75)
    np.testing.assert_allclose(output.asnumpy(), standardized(X, 0, 1e-3) * GAMMA + BETA, atol=1e-5)
    assert not mean.asnumpy().any()
    output.backward()
    np.testing.assert_allclose([mean.asnumpy(), variance.asnumpy()], [X.mean(0) / 4, 0.75 + X.var(0) / 4], atol=1e-6)


def test_max_pooling_sends_the_gradient_to_the_first_of_equal_elements():
    data = mx.nd.ones((1, 1, 2, 4))
    data.attach_grad()
    with mx.autograd.record():
        output = mx.nd.Pooling(data, kernel=(2, 2), stride=(2, 2))
    output.backward()
    assert data.grad.asnumpy().tolist() == [[[[1, 0, 1, 0], [0, 0, 0, 0]]]]


def test_dropout_acts_only_in_training_and_shares_draws_along_axes():
    mx.random.seed(0)
    ones = np.ones((2000, 3))
    np.testing.assert_array_equal(run("Dropout", ones, p=0.75), ones)
    with mx.autograd.train_mode():
        dropped = run("Dropout", ones, p=0.75, axes=(1,))
    assert {tuple(row) for row in dropped} == {(0, 0, 0), (4, 4, 4)}
    assert dropped.mean() == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize(("blank_label", "blank", "padding"), [("first", 0, 0), ("last", 2, -1)])
def test_ctc_loss_sums_over_every_alignment(blank_label, blank, padding):
    other = 2 - blank
    scores, steps, labels = draw(4, 4, 3), [4, 3, 2, 2], [(1, 1), (other, 1), (), (1, 1)]
    chances, expected = softmax(scores, 2), np.zeros(4)
    for row, (length, label) in enumerate(zip(steps, labels)):
        for path in itertools.product(range(3), repeat=length):
            if tuple(item for item, _ in itertools.groupby(path) if item != blank) == label:
                expected[row] += chances[range(length), row, path].prod()
    padded = [[*label, *[padding] * (3 - len(label))] for label in labels]
    losses = run("ctc_loss", scores, padded, steps, use_data_lengths=True, blank_label=blank_label)
    np.testing.assert_allclose(losses, [*-np.log(expected[:3]), 0])


ERRORS = [
    case("FullyConnected", X, X, GAMMA, num_hidden=4, gives=r"weight has shape \(3, 4\).* needs \(4, 4\)"),
    case("Activation", X, act_type="rellu", gives="Did you mean 'relu'"),
    case("Convolution", X, X, GAMMA, kernel=(3, 3), num_filter=4, gives="needs data of 4 dimensions"),
    case("Convolution", MAPS, X, GAMMA, kernel=(1, 1), num_filter=4, num_group=3, gives="num_group=3 must divide"),
    case("Pooling", RAMP, kernel=(6,), gives="larger than the padded data"),
    case("Pooling", RAMP, gives="needs a kernel"),
    case("Dropout", X, p=2, gives="between 0 and 1"),
    case("SoftmaxOutput", X, [0, 1], gives=r"label has shape \(2,\).* needs \(3,\)"),
    case("SequenceMask", X, [1, 1], use_sequence_length=True, gives=r"sequence_length has shape \(2,\)"),
    case("CTCLoss", X, X, gives=r"\(time, batch, classes\)"),
    case("col2im", np.ones((1, 2, 3)), output_size=(9,), kernel=(2,), gives="8 windows, not 3"),
]


@pytest.mark.parametrize(("name", "inputs", "attributes", "message"), ERRORS)
def test_bad_input_is_named(name, inputs, attributes, message):
    with pytest.raises(mx.MXNetError, match=message):
        run(name, *inputs, **attributes)
