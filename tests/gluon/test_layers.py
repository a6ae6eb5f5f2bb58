import hashlib
import math

import numpy as np
import pytest

import mxlite as mx
from mxlite import gluon
from mxlite.gluon import loss as losses
from mxlite.gluon import nn
from mxlite.gluon.contrib import nn as contrib

P, Q, R = np.random.RandomState(0).randn(3, 2, 4)
SIGNS, IMAGE = np.sign(Q), np.arange(16.0).reshape(1, 4, 2, 2)
BITS, SOFT = (SIGNS + 1) / 2, np.exp(Q) / np.exp(Q).sum(1, keepdims=True)


def log_softmax(x):
    return x - np.log(np.exp(x).sum(1, keepdims=True))


def softplus(x):
    return np.log1p(np.exp(x))


def standard(x, axes):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + 1e-5)


def cosine(p, q):
    return (p * q).sum(1) / np.linalg.norm(p, axis=1) / np.linalg.norm(q, axis=1)


def sdml(p):
    target = np.array([[0.7, 0.3], [0.3, 0.7]])
    return (target * (np.log(target) - log_softmax(-((p[:, None] - Q) ** 2).sum(2)))).sum(1)


LOSSES = [
    (losses.L2Loss(weight=3), [Q], lambda p: 1.5 * ((p - Q) ** 2).mean(1)),
    (losses.L1Loss(batch_axis=1), [Q, R], lambda p: (abs(p - Q) * R).mean(0)),
    (losses.HuberLoss(2), [Q], lambda p: np.where(abs(p - Q) > 2, abs(p - Q) - 1, (p - Q) ** 2 / 4).mean(1)),
    (losses.SquaredHingeLoss(), [SIGNS], lambda p: (np.maximum(0, 1 - p * SIGNS) ** 2).mean(1)),
    (losses.LogisticLoss(), [SIGNS], lambda p: softplus(-p * SIGNS).mean(1)),
    (losses.SigmoidBCELoss(), [BITS, None, R], lambda p: (BITS * R * softplus(-p) + (1 - BITS) * softplus(p)).mean(1)),
    (losses.SoftmaxCELoss(), [np.array([3, 0])], lambda p: -log_softmax(p)[[0, 1], [3, 0]]),
    (losses.KLDivLoss(from_logits=False), [SOFT], lambda p: (SOFT * (np.log(SOFT) - log_softmax(p))).sum(1)),
    (losses.TripletLoss(9), [Q, R], lambda p: np.maximum(0, ((p - Q) ** 2 - (p - R) ** 2).sum(1) + 9)),
    (
        losses.PoissonNLLLoss(compute_full=True),
        [BITS * 2],
        lambda p: [(np.exp(p) - 2 * BITS * p + BITS * (2 * math.log(2) - 2 + math.log(4 * math.pi) / 2)).mean()],
    ),
    (losses.CosineEmbeddingLoss(margin=-1), [Q, np.array([1, -1])], lambda p: 1 + (cosine(p, Q) * [-1, 1])[:, None]),
    (losses.SDMLLoss(), [Q], sdml),
]


@pytest.mark.parametrize(("loss", "others", "formula"), LOSSES, ids=[type(row[0]).__name__ for row in LOSSES])
def test_a_loss_and_its_gradient_follow_the_formula(loss, others, formula):
    pred = mx.nd.array(P)
    pred.attach_grad()
    loss.hybridize()
    with mx.autograd.record():
        value = loss(pred, *(other if other is None else mx.nd.array(other) for other in others))
    value.backward()
    nudges = np.eye(P.size).reshape(-1, *P.shape) * 1e-6
    slopes = [(np.sum(formula(P + nudge)) - np.sum(formula(P - nudge))) / 2e-6 for nudge in nudges]
    np.testing.assert_allclose(value.asnumpy(), formula(P), atol=1e-5)
    np.testing.assert_allclose(pred.grad.asnumpy().ravel(), slopes, atol=1e-5)


def test_ctc_sums_over_the_alignments_of_a_label():
    # Of the nine equally likely paths of two steps, three spell "0": 00, 0- and -0.
    value = losses.CTCLoss()(mx.nd.zeros((1, 2, 3)), mx.nd.array([[0, -1]]))
    assert value.asscalar() == pytest.approx(math.log(3))


def concurrent():
    block = contrib.HybridConcurrent(axis=1)
    block.add(contrib.Identity(), nn.HybridLambda("negative"))
    return block


LAYERS = [
    (lambda: nn.Dense(1, "relu", flatten=False), IMAGE, IMAGE.sum(3, keepdims=True)),
    (lambda: nn.Conv2D(2, 2, groups=2), IMAGE, IMAGE.reshape(1, 2, 8).sum(2)[..., None, None]),
    (lambda: nn.Conv2D(1, 1, layout="NHWC"), IMAGE, IMAGE.sum(3, keepdims=True)),
    (lambda: nn.Conv1DTranspose(1, 2, 2, 0, 1), [[[1, 2]]], [[[1, 1, 2, 2, 0]]]),
    (lambda: nn.MaxPool1D(ceil_mode=True), [[[1, 2, 3]]], [[[2, 3]]]),
    (lambda: nn.AvgPool1D(2, 2, 1, count_include_pad=False), [[[2, 4]]], [[[2, 4]]]),
    (nn.GlobalAvgPool2D, IMAGE, IMAGE.mean((2, 3), keepdims=True)),
    (lambda: nn.ReflectionPad2D(1), IMAGE, np.pad(IMAGE, [(0, 0), (0, 0), (1, 1), (1, 1)], "reflect")),
    (nn.LayerNorm, P, standard(P, 1)),
    (lambda: nn.InstanceNorm(axis=3), IMAGE, standard(IMAGE, (1, 2))),
    (lambda: nn.GroupNorm(2), IMAGE, standard(IMAGE.reshape(2, 8), 1).reshape(IMAGE.shape)),
    (nn.BatchNormReLU, P, np.maximum(P, 0)),
    (contrib.SyncBatchNorm, P, P),
    (nn.PReLU, P, np.where(P > 0, P, P / 4)),
    (lambda: nn.Swish(2), P, P / (1 + np.exp(-2 * P))),
    (lambda: nn.Embedding(3, 2), [0, 2], np.ones((2, 2))),
    (concurrent, P, np.hstack([P, -P])),
    (lambda: contrib.PixelShuffle2D(2), IMAGE, IMAGE.reshape(2, 2, 2, 2).transpose(2, 0, 3, 1).reshape(1, 1, 4, 4)),
    (lambda: gluon.contrib.cnn.ModulatedDeformableConvolution(1, 2), IMAGE, [[[[IMAGE.sum()]]]]),
]


@pytest.mark.parametrize(("make", "x", "expected"), LAYERS)
def test_a_layer_with_weights_of_one_gives_the_expected_values(make, x, expected):
    layer = make()
    layer.initialize(mx.init.One())
    layer.hybridize()
    found = layer(mx.nd.array(x)).asnumpy()
    assert found.shape == np.shape(expected)
    np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: nn.Conv2D(1, (3, 3, 3)), "kernel_size"),
        (lambda: nn.Conv2D(3, 1, groups=2), "groups=2"),
        (lambda: nn.MaxPool2D(layout="NCW"), "NCHW"),
        (lambda: nn.Dense(1, activation="rleu"), "Did you mean 'relu'"),
        (lambda: nn.HybridLambda("tahn"), "Did you mean 'tanh?'"),
        (lambda: nn.Dropout(2), "between 0 and 1"),
    ],
)
def test_mistakes_are_named(make, words):
    with pytest.raises(ValueError, match=words):
        make()


def test_a_download_appears_only_if_its_digest_matches(tmp_path):
    source, target = tmp_path / "source.bin", tmp_path / "folder" / "copy.bin"
    source.write_bytes(b"weights")
    with pytest.raises(mx.MXNetError, match="SHA-1"):
        gluon.utils.download(source.as_uri(), target, sha1_hash="0" * 40, retries=0)
    assert list(target.parent.iterdir()) == []
    gluon.utils.download(source.as_uri(), target, sha1_hash=hashlib.sha1(b"weights").hexdigest())
    assert target.read_bytes() == b"weights"


@pytest.mark.parametrize("active", [False, True])
def test_a_loss_of_numpy_arrays_takes_an_integer_mask(active):
    loss = losses.L1Loss()
    loss.hybridize(active)
    pred, label, mask = mx.np.array([[1, 2]]), mx.np.array([[4, 9]]), mx.np.array([[1, 0]], dtype="int32")
    assert loss(pred, label, mask).asnumpy().tolist() == [1.5]
