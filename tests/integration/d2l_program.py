"""The trainers and loaders of "Dive into Deep Learning" on made-up data. It runs on MXNet too."""

import gzip
import json
import random
import struct
import sys
from pathlib import Path

import numpy as onp
from d2l import mxnet as d2l
from mxnet import autograd, gluon, init, np, npx
from mxnet.gluon import nn, rnn

CPU = npx.cpu()
CURVES = []


class Recorder:
    """Stands in for the animated plot, and keeps its first line."""

    def __init__(self, **options):
        self.Y = [[]]
        CURVES.append(self.Y[0])

    def add(self, x, y):
        if y[0] is not None:
            self.Y[0].append(float(y[0]))


def draw_by_shape(initializer, name, array):
    """Give every library the same starting weights."""
    bound = (6 / (array.shape[0] + array.size / array.shape[0])) ** 0.5
    array[:] = onp.random.RandomState(array.shape).uniform(-bound, bound, array.shape)


def write_data():
    """Put made-up files where the book's loaders look, and keep them from downloading."""
    draw = onp.random.RandomState(0)
    patterns = draw.rand(10, 7, 7).repeat(4, 1).repeat(4, 2) > 0.5
    for part, count in (("train", 640), ("t10k", 128)):
        labels = draw.randint(10, size=count).astype("uint8")
        images = (patterns[labels] * 150 + draw.randint(100, size=(count, 28, 28))).astype("uint8")
        header = struct.pack(">4I", 2051, count, 28, 28)
        Path(f"{part}-images-idx3-ubyte.gz").write_bytes(gzip.compress(header + images.tobytes()))
        Path(f"{part}-labels-idx1-ubyte.gz").write_bytes(
            gzip.compress(struct.pack(">2I", 2049, count) + labels.tobytes())
        )
    datasets, fashion = gluon.data.vision.datasets, gluon.data.vision.FashionMNIST
    datasets.download = lambda url, **options: Path(url).name
    gluon.data.vision.FashionMNIST = lambda train: fashion(".", train)
    words = ["time", "traveller", "machine", "the", "said", "we", "go", "home"]
    lines = [list(draw.choice(words, draw.randint(2, 6))) for _ in range(160)]
    Path("time_machine").write_text("\n".join(map(" ".join, lines)))
    Path("fra.txt").write_text("\n".join(f"{' '.join(line)}.\t{' '.join(line[::-1])}!" for line in lines))
    table = draw.randn(400, 5)
    onp.savetxt("airfoil", onp.c_[table, table.sum(1) + draw.randn(400)], delimiter="\t")
    d2l.download, d2l.download_extract = lambda name: name, lambda name: "."


def softmax_from_scratch():
    params = [np.zeros((784, 10)), np.zeros(10)]
    for param in params:
        param.attach_grad()

    def net(images):
        scores = np.exp(np.dot(images.reshape((-1, 784)), params[0]) + params[1])
        return scores / scores.sum(1, keepdims=True)

    def loss(predicted, labels):
        return -np.log(predicted[range(len(predicted)), labels])

    train, test = d2l.load_data_fashion_mnist(64)
    d2l.train_ch3(net, train, test, loss, 3, lambda size: d2l.sgd(params, 0.05, size))
    d2l.predict_ch3(net, test)


def perceptron():
    net = nn.Sequential()
    net.add(nn.Dense(32, activation="relu"), nn.Dense(10))
    net.initialize(init.Xavier())
    trainer = gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 0.1})
    d2l.train_ch3(net, *d2l.load_data_fashion_mnist(64), gluon.loss.SoftmaxCrossEntropyLoss(), 4, trainer)


def convolutions():
    net = nn.Sequential()
    net.add(nn.Conv2D(6, 5, padding=2, activation="sigmoid"), nn.AvgPool2D(2), d2l.Residual(8, True, 2), nn.Dense(10))
    d2l.train_ch6(net, *d2l.load_data_fashion_mnist(64, resize=16), 2, 0.05, d2l.try_gpu())


def two_devices():
    net, devices = nn.HybridSequential(), [npx.cpu(0), npx.cpu(1)]
    net.add(nn.Conv2D(4, 3, strides=2, activation="tanh"), nn.MaxPool2D(), nn.Dense(10))
    net.initialize(init.Xavier(), ctx=devices)
    net.hybridize()
    trainer = gluon.Trainer(net.collect_params(), "adam", {"learning_rate": 0.01})
    d2l.train_ch13(net, *d2l.load_data_fashion_mnist(64), gluon.loss.SoftmaxCrossEntropyLoss(), trainer, 2, devices)


def rnn_from_scratch():
    def get_params(size, hidden, device):
        params = [np.zeros(shape) for shape in ((size, hidden), (hidden, hidden), (hidden, size))]
        for param in params:
            draw_by_shape(None, "", param)
            param.attach_grad()
        return params

    def run(steps, state, params):
        (hidden,), outputs = state, []
        for step in steps:
            hidden = np.tanh(np.dot(step, params[0]) + np.dot(hidden, params[1]))
            outputs.append(np.dot(hidden, params[2]))
        return np.concatenate(outputs), (hidden,)

    batches, vocab = d2l.load_data_time_machine(32, 10)
    net = d2l.RNNModelScratch(
        len(vocab), 32, CPU, get_params, lambda rows, hidden, ctx: (np.zeros((rows, hidden)),), run
    )
    d2l.train_ch8(net, batches, vocab, 1, 20, CPU)


def lstm():
    batches, vocab = d2l.load_data_time_machine(32, 10, use_random_iter=True)
    d2l.train_ch8(d2l.RNNModel(rnn.LSTM(32, 2), len(vocab)), batches, vocab, 1, 20, CPU, use_random_iter=True)


class Attending(d2l.AttentionDecoder):
    def __init__(self, size, attention):
        super().__init__()
        self.embedding, self.attention, self.dense = nn.Embedding(size, 16), attention, nn.Dense(size, flatten=False)
        self.rnn = rnn.GRU(16, layout="NTC")

    def init_state(self, encoded, lengths):
        memory = encoded[0].swapaxes(0, 1) if isinstance(encoded, tuple) else encoded
        return memory, lengths, self.rnn.begin_state(batch_size=len(memory))

    def forward(self, tokens, state):
        memory, lengths, hidden = state
        queries, hidden = self.rnn(self.embedding(tokens), hidden)
        return self.dense(queries + self.attention(queries, memory, memory, lengths)), (memory, lengths, hidden)


def translate(make_encoder, attention):
    batches, source, target = d2l.load_data_nmt(32, 8)
    net = d2l.EncoderDecoder(make_encoder(len(source)), Attending(len(target), attention))
    d2l.train_seq2seq(net, batches, 0.005, 20, target, CPU)
    return d2l.predict_seq2seq(net, "we go home .", source, target, 8, CPU)[0]


def additive_attention():
    attention = d2l.AdditiveAttention(16, 0)
    found = translate(lambda size: d2l.Seq2SeqEncoder(size, 16, 16, 2), attention)
    d2l.show_heatmaps(attention.attention_weights.reshape((1, 1, 1, -1)), "keys", "queries")
    return found


def transformer():
    return translate(lambda size: d2l.TransformerEncoder(size, 16, 32, 2, 2, 0), d2l.MultiHeadAttention(16, 2, 0))


def optimizers():
    batches, _ = d2l.get_data_ch11()
    for name in ("adagrad", "rmsprop", "adadelta"):
        d2l.train_concise_ch11(name, {}, batches, 1)


def bert():
    net = d2l.BERTModel(20, 16, 32, 2, 1, 0, max_len=8)
    net.initialize(init.Xavier())
    tokens, positions = np.array(onp.random.randint(20, size=(4, 8))), np.array([[1, 5]] * 4)
    with autograd.record():
        _, masked, following = net(tokens, np.zeros((4, 8)), np.array([8, 7, 6, 8]), positions)
        loss = np.square(masked).mean() + np.square(following).mean()
    loss.backward()
    CURVES.append([float(loss), float(np.abs(net.encoder.token_embedding.weight.grad()).sum())])


def boxes():
    anchors = d2l.multibox_prior(np.zeros((1, 3, 4, 5)), [0.5, 0.3], [1, 2])
    offsets, _, classes = d2l.multibox_target(anchors, np.array([[[0, 0.1, 0.1, 0.5, 0.6], [1, 0.5, 0.2, 0.9, 0.9]]]))
    scores = npx.softmax(np.array(onp.random.randn(1, 3, anchors.shape[1]), "float32"), axis=1)
    found = d2l.multibox_detection(scores, offsets, anchors)
    CURVES.append(
        [float(item) for item in (np.abs(offsets).sum(), classes.sum(), found[0, :, 0].sum(), found[0, 0, 1])]
    )
    d2l.plot(np.arange(len(found[0])), [found[0, :, 1]])


CHAPTERS = [softmax_from_scratch, perceptron, convolutions, two_devices, rnn_from_scratch, lstm]
CHAPTERS += [additive_attention, transformer, optimizers, bert, boxes]


def main(names):
    npx.set_np()
    d2l.plt.switch_backend("agg")
    d2l.Animator, d2l.use_svg_display = Recorder, lambda: None
    init.Xavier._init_weight = init.Normal._init_weight = draw_by_shape
    write_data()
    report = {"library": sys.modules["mxnet"].__name__}
    for chapter in CHAPTERS:
        if chapter.__name__ in names or not names:
            random.seed(0)
            onp.random.seed(0)
            CURVES.clear()
            text = chapter()
            values = [round(value, 4) for curve in CURVES for value in curve[:4]]
            report[chapter.__name__] = {"values": values, "text": text}
    print(json.dumps(report))


if __name__ == "__main__":
    main(sys.argv[1:])
