"""Gradient rows for the neural-network layers, the loss layers and the sequence operators."""

import numpy as np
from gradient_table import Row, between, each, fixed, positive

from mxlite.ops.core.recurrent_layout import FlatLayout

MAPS = (2, 2, 4, 5)
STATISTICS = [fixed([0.1, -0.2]), fixed([0.5, 2])]
WINDOW = {"kernel": (2, 3), "stride": (2, 1), "pad": (1, 1)}


def selu_rule(data, heads):
    alpha, scale = 1.6732632423543772, 1.0507009873554805
    return [heads[0] * scale * np.where(data > 0, 1, alpha + scale * alpha * np.expm1(data))]


ACTIVATIONS = [
    *(Row("Activation", (5,), act_type=kind) for kind in ("relu", "sigmoid", "tanh", "softrelu", "softsign")),
    *(Row("LeakyReLU", (5,), act_type=kind) for kind in ("leaky", "rrelu", "elu", "gelu")),
    Row("LeakyReLU", (2, 3, 2), (3,), act_type="prelu"),
    Row("LeakyReLU", (5,), act_type="selu").follows(selu_rule, heads=True),
    Row("Dropout", (4, 3), p=0.4, axes=(1,)),
    *each("softmax log_softmax softmin", (3, 2), axis=0, temperature=2),
    Row("softmax", (2, 3), fixed([2, 0], "int32"), use_length=True),
    Row("SoftmaxActivation", (2, 3, 2), mode="channel"),
    Row("softmax_cross_entropy", (2, 3), fixed([2, 0])),
]

LINEAR = [
    Row("FullyConnected", (2, 3, 2), (4, 6), (4,), num_hidden=4),
    Row("FullyConnected", (2, 3, 2), (4, 2), num_hidden=4, flatten=False, no_bias=True),
    *each("Convolution Convolution_v1", MAPS, (3, 2, 2, 3), (3,), num_filter=3, **WINDOW),
    Row("Convolution", MAPS, (2, 1, 3, 3), num_filter=2, num_group=2, kernel=(3, 3), pad=(1, 1), no_bias=True),
    Row("Convolution", (1, 6, 4), (2, 2, 2), (2,), num_filter=2, num_group=2, kernel=(2,), dilate=(2,), layout="NWC"),
    Row("Deconvolution", MAPS, (2, 2, 2, 3), (4,), num_filter=4, num_group=2, adj=(1, 0), no_bias=False, **WINDOW),
    Row("im2col", MAPS, **WINDOW),
    Row("col2im", (1, 4, 3), output_size=(4,), kernel=(2,)),
    *(Row("Pooling", MAPS, pool_type=kind, pooling_convention="full", **WINDOW) for kind in ("max", "avg", "sum")),
    Row("Pooling", MAPS, kernel=(2, 2), stride=(2, 2)),
    Row("Pooling", MAPS, pool_type="lp", p_value=2, **WINDOW),
    Row("Pooling", MAPS, global_pool=True),
    Row("Pooling_v1", MAPS, **WINDOW),
]

NORMALIZATIONS = [
    *each("BatchNorm BatchNorm_v1", MAPS, (2,), (2,), *STATISTICS, fix_gamma=False),
    *each("_contrib_BatchNormWithReLU _contrib_SyncBatchNorm", (3, 2), (2,), (2,), *STATISTICS),
    Row("BatchNorm", (3, 2), (2,), (2,), *STATISTICS, axis=-1, fix_gamma=False, use_global_stats=True),
    Row("BatchNorm", MAPS, (2,), (2,), *STATISTICS, fix_gamma=False).predicting(),
    Row("LayerNorm", (2, 3, 2), (3,), (3,), axis=1),
    Row("InstanceNorm", (2, 2, 3), (2,), (2,)),
    Row("GroupNorm", (2, 4, 2), (2,), (2,), num_groups=2),
    Row("LRN", (1, 4, 2, 1), nsize=3, alpha=0.5),
    Row("L2Normalization", (2, 3, 2), mode="channel"),
]


def softmax(data, axis=-1):
    return np.exp(data) / np.exp(data).sum(axis, keepdims=True)


def errors(data, label, smoothing=0):
    wrong = smoothing / (data.shape[-1] - 1)
    return softmax(data) - np.where(label[..., None] == np.arange(data.shape[-1]), 1 - smoothing, wrong)


def hinge_rule(power):
    def rule(data, label):
        side = np.where(label[:, None] == np.arange(3), 1, -1)
        shortfall = np.maximum(0.5 - side * data, 0)
        return [-3 * side * power * shortfall ** (power - 1) * (shortfall > 0)]

    return rule


def sparseness_rule(data, average, heads):
    average = 0.9 * average + 0.1 * data.mean(0)
    return [heads[0] + 0.5 * (0.9 / (1 - average) - 0.1 / average)]


SCORES, CLASSES = (4, 3), fixed([2, 0, 1, 0])
TARGETS = fixed([[1, 0, 0.5], [0, 0.2, 1]])
SVM = {"margin": 0.5, "regularization_coefficient": 3}

LOSSES = [
    Row("SoftmaxOutput", SCORES, CLASSES, grad_scale=2).follows(lambda x, y: [2 * errors(x, y)]),
    Row("SoftmaxOutput", SCORES, CLASSES, normalization="batch", smooth_alpha=0.1).follows(
        lambda x, y: [errors(x, y, 0.1) / 4]
    ),
    Row("SoftmaxOutput", SCORES, CLASSES, normalization="valid", use_ignore=True, ignore_label=0).follows(
        lambda x, y: [errors(x, y) * (y != 0)[:, None] / 2]
    ),
    Row("SoftmaxOutput", (1, 3, 2), fixed([[2, 0]]), multi_output=True).follows(
        lambda x, y: [errors(x.swapaxes(1, 2), y).swapaxes(1, 2) / 2]
    ),
    Row("SoftmaxOutput", (1, 2, 3), fixed([[2, 0]]), preserve_shape=True, out_grad=True).follows(
        lambda x, y, heads: [errors(x, y) * heads[0]], heads=True
    ),
    Row("SoftmaxOutput", (2, 3), TARGETS, normalization="batch").follows(lambda x, y: [softmax(x) - y]),
    Row("LinearRegressionOutput", (2, 3), TARGETS, grad_scale=2).follows(lambda x, y: [(x - y) * 2 / 3]),
    Row("LogisticRegressionOutput", (2, 3), TARGETS).follows(lambda x, y: [(1 / (1 + np.exp(-x)) - y) / 3]),
    Row("MAERegressionOutput", (2, 3), TARGETS).follows(lambda x, y: [np.sign(x - y) / 3]),
    Row("SVMOutput", SCORES, CLASSES, **SVM).follows(hinge_rule(2)),
    Row("SVMOutput", SCORES, CLASSES, use_linear=True, **SVM).follows(hinge_rule(1)),
    Row("make_loss", (3,)).follows(lambda x: [np.ones(3)]),
    Row("MakeLoss", (2, 4, 3), grad_scale=2, normalization="batch").follows(lambda x: [np.full_like(x, 2 / 8)]),
    Row("MakeLoss", [0, 1, 2, 3], normalization="valid", valid_thresh=1).follows(lambda x: [np.full(4, 1 / 2)]),
    Row("IdentityAttachKLSparseReg", between(0, 1, (3, 2)), fixed([0.2, 0.6]), penalty=0.5).follows(
        sparseness_rule, heads=True
    ),
]


def fused(mode, layers=1, bidirectional=False, projection=None, lengths=None, **attributes):
    layout, units = FlatLayout(mode, 3, layers, bidirectional, projection), layers * (1 + bidirectional)
    inputs = [(3, 2, 2), between(-0.8, 0.8, (layout.size(2),)), (units, 2, layout.output_size)]
    inputs += [(units, 2, 3)] * (mode == "lstm") + ([fixed(lengths)] if lengths else [])
    sizes = {"state_size": 3, "num_layers": layers, "bidirectional": bidirectional, "projection_size": projection}
    return Row("RNN", *inputs, mode=mode, **attributes, **sizes, state_outputs=True, use_sequence_length=bool(lengths))


SEQUENCES = [
    *each("SequenceMask SequenceLast SequenceReverse", (3, 2, 2), fixed([2, 3]), use_sequence_length=True),
    *each("SequenceMask SequenceLast SequenceReverse", (2, 3), axis=1),
    Row("CTCLoss", positive(5, 3, 4), fixed([[1, 1, 3], [2, 0, 0], [0, 0, 0]])),
    Row("CTCLoss", (4, 2, 3), fixed([[0, 1], [1, 1]]), fixed([3, 2]), blank_label="last", use_data_lengths=True),
    fused("rnn_relu"),
    fused("rnn_tanh", layers=2, p=0.3),
    fused("gru", bidirectional=True, lengths=[3, 2]),
    fused("lstm", projection=2, lstm_state_clip_min=-0.6, lstm_state_clip_max=0.5),
]

ROWS = ACTIVATIONS + LINEAR + NORMALIZATIONS + LOSSES + SEQUENCES
