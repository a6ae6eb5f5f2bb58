"""The same workloads in eager PyTorch: python in_torch.py NAME [BATCH]."""

import sys

import torch
from timing import report
from torch import nn
from torch.nn import functional

MOMENTUM = {"lr": 0.01, "momentum": 0.9, "weight_decay": 1e-4, "fused": True}


def mlp(*widths):
    layers = [layer for a, b in zip(widths, widths[1:]) for layer in (nn.Linear(a, b), nn.ReLU())]
    return nn.Sequential(*layers, nn.Linear(widths[-1], 10))


def conv_bn(width, filters, kernel=3, stride=1, groups=1):
    return nn.Sequential(
        nn.Conv2d(width, filters, kernel, stride, kernel // 2, groups=groups, bias=False), nn.BatchNorm2d(filters)
    )


def classifier(layers, width, classes):
    net = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(width, classes))
    return net.to(memory_format=torch.channels_last)


def random_batches(*shape):
    layout = torch.channels_last if len(shape) == 4 else torch.contiguous_format
    return [(torch.rand(shape).contiguous(memory_format=layout), torch.randint(10, shape[:1])) for _ in range(4)]


def train_step(net, optimizer, data, label):
    optimizer.zero_grad()
    logits = net(data)
    functional.cross_entropy(logits, label).backward()
    optimizer.step()
    return (logits.argmax(1) == label).sum().item()


def training_loop(net, batches, optimizer):
    def run(steps):
        for step in range(steps):
            train_step(net, optimizer, *batches[step % len(batches)])

    return run


def accumulate(batch=32):
    net, batches = mlp(64, 64, 64), random_batches(batch, 64)
    optimizer = torch.optim.RMSprop(net.parameters(), lr=1e-3, centered=True, momentum=0.9, foreach=True)

    def run(steps):
        for _ in range(steps):
            for data, label in batches:
                functional.cross_entropy(net(data), label).backward()
            optimizer.step()
            optimizer.zero_grad()

    return run


def mlp_fit(batch=100):
    data, label, net = torch.rand(100 * batch, 784), torch.randint(10, (100 * batch,)), mlp(784, 128, 64)
    optimizer = torch.optim.SGD(net.parameters(), **MOMENTUM)

    def run(steps):
        for _ in range(steps):
            for rows in torch.randperm(len(data)).split(batch):
                train_step(net, optimizer, data[rows], label[rows])

    return run


def mlp_adam(batch=256):
    net = mlp(784, 1024, 1024)
    return training_loop(net, random_batches(batch, 784), torch.optim.Adam(net.parameters(), fused=True))


def lenet(batch=64):
    net = nn.Sequential(
        nn.Conv2d(1, 20, 5),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Conv2d(20, 50, 5),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Flatten(),
        mlp(800, 500),
    ).to(memory_format=torch.channels_last)
    return training_loop(net, random_batches(batch, 1, 28, 28), torch.optim.SGD(net.parameters(), **MOMENTUM))


class Residual(nn.Module):
    def __init__(self, width, filters):
        super().__init__()
        stride = 1 if width == filters else 2
        self.body = nn.Sequential(conv_bn(width, filters, 3, stride), nn.ReLU(True), conv_bn(filters, filters))
        self.shortcut = nn.Identity() if width == filters else conv_bn(width, filters, 1, stride)

    def forward(self, data):
        return torch.relu_(self.body(data) + self.shortcut(data))


def residual_stages(widths, depth):
    chain = [widths[0]] + [width for width in widths for _ in range(depth)]
    return [Residual(a, b) for a, b in zip(chain, chain[1:])]


def resnet20(batch=32):
    net = classifier([conv_bn(3, 16), nn.ReLU(True), *residual_stages((16, 32, 64), 3)], 64, 10)
    return training_loop(net, random_batches(batch, 3, 32, 32), torch.optim.SGD(net.parameters(), **MOMENTUM))


class LanguageModel(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.rnn, self.out = nn.Embedding(2000, 200), nn.LSTM(200, 200, 2), nn.Linear(200, 2000)

    def forward(self, tokens):
        return self.out(self.rnn(self.embed(tokens))[0].reshape(-1, 200))


def lstm(batch=32):
    net = LanguageModel()
    batches = [(torch.randint(2000, (35, batch)), torch.randint(2000, (35 * batch,))) for _ in range(4)]
    return training_loop(net, batches, torch.optim.SGD(net.parameters(), **MOMENTUM))


class Mean(nn.Module):
    def forward(self, data):
        return data.mean(1)


def transformer(batch=16):
    layers = [nn.TransformerEncoderLayer(128, 4, 512, dropout=0, batch_first=True) for _ in range(2)]
    net = nn.Sequential(nn.Embedding(2000, 128), *layers, Mean(), nn.Linear(128, 10))
    batches = [(torch.randint(2000, (batch, 64)), torch.randint(10, (batch,))) for _ in range(4)]
    return training_loop(net, batches, torch.optim.Adam(net.parameters(), fused=True))


def prediction_loop(net, batch):
    batches = random_batches(batch, 3, 224, 224)
    net.eval()

    @torch.inference_mode()
    def run(steps):
        for step in range(steps):
            net(batches[step % 4][0]).softmax(1).numpy()

    return run


def resnet18_predict(batch=1):
    stem = [conv_bn(3, 64, 7, 2), nn.ReLU(True), nn.MaxPool2d(3, 2, 1)]
    return prediction_loop(classifier(stem + residual_stages((64, 128, 256, 512), 2), 512, 1000), batch)


def mobilenet_predict(batch=1):
    layers, width = [conv_bn(3, 32, 3, 2), nn.ReLU(True)], 32
    for filters in (64, 128, 128, 256, 256, *[512] * 6, 1024, 1024):
        stride = 2 if filters > width > 32 else 1
        layers += [conv_bn(width, width, 3, stride, width), nn.ReLU(True), conv_bn(width, filters, 1), nn.ReLU(True)]
        width = filters
    return prediction_loop(classifier(layers, 1024, 1000), batch)


def pyramid_predict(batch=1):
    net = nn.Sequential(
        nn.Conv2d(3, 10, 3),
        nn.ReLU(True),
        nn.MaxPool2d(2),
        nn.Conv2d(10, 16, 3),
        nn.ReLU(True),
        nn.Conv2d(16, 32, 3),
        nn.ReLU(True),
        nn.Conv2d(32, 2, 1),
    ).to(memory_format=torch.channels_last)
    images = [random_batches(batch, 3, *[int(side * 0.75**k) for side in (288, 384)])[0][0] for k in range(10)]

    @torch.inference_mode()
    def run(steps):
        for image in images * steps:
            net(image).softmax(1).numpy()

    return run


def scratch_sgd(batch=64):
    data, label = random_batches(batch, 784)[0]
    weight, bias = (torch.randn(784, 10) * 0.01).requires_grad_(), torch.zeros(10, requires_grad=True)

    def run(steps):
        for _ in range(steps):
            target = functional.one_hot(label, 10)
            logits = data @ weight + bias
            exp = torch.exp(logits - logits.amax(1, keepdim=True))
            loss = -torch.sum(target * torch.log(exp / exp.sum(1, keepdim=True) + 1e-6))
            loss.backward()
            with torch.no_grad():
                for param in (weight, bias):
                    param[:] = param - 1e-4 * param.grad
                    param.grad = None
            loss.item()

    return run


def gluon_mlp(batch=100):
    net = mlp(784, 128, 64)
    return training_loop(net, random_batches(batch, 784), torch.optim.Adam(net.parameters(), fused=True))


if __name__ == "__main__":
    report(lambda: globals()[sys.argv[1]](*map(int, sys.argv[2:])))
