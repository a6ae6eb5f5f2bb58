"""The steps of on_gpu.py in eager PyTorch: python on_gpu_in_torch.py NAME DTYPE [DEVICE]."""

import sys

import torch
from in_torch import MOMENTUM, classifier, conv_bn
from timing import report
from torch import nn
from torch.nn import functional

WORDS = 10000


class Bottleneck(nn.Module):
    def __init__(self, before, width, stride):
        super().__init__()
        layers = conv_bn(before, width, 1), nn.ReLU(True), conv_bn(width, width, 3, stride), nn.ReLU(True)
        self.body = nn.Sequential(*layers, conv_bn(width, 4 * width, 1))
        self.shortcut = nn.Identity() if before == 4 * width else conv_bn(before, 4 * width, 1, stride)

    def forward(self, data):
        return torch.relu_(self.body(data) + self.shortcut(data))


def resnet50(batch=64):
    layers, before = [conv_bn(3, 64, 7, 2), nn.ReLU(True), nn.MaxPool2d(3, 2, 1)], 64
    for stage, depth in enumerate((3, 4, 6, 3)):
        for block in range(depth):
            layers.append(Bottleneck(before, 64 << stage, 2 if stage and not block else 1))
            before = 256 << stage
    data = torch.rand(batch, 3, 224, 224).contiguous(memory_format=torch.channels_last)
    return classifier(layers, before, 1000), data, torch.randint(1000, (batch,)), "sgd"


class Recurrent(nn.LSTM):
    def forward(self, data):
        return super().forward(data)[0]


def language_model(layers, batch, length, width, optimizer):
    net = nn.Sequential(nn.Embedding(WORDS, width), *layers, nn.Linear(width, WORDS), nn.Flatten(0, 1))
    return net, torch.randint(WORDS, (batch, length)), torch.randint(WORDS, (batch * length,)), optimizer


def lstm(batch=64):
    return language_model([Recurrent(650, 650, 2, batch_first=True)], batch, 35, 650, "sgd")


def transformer(batch=32):
    layers = [nn.TransformerEncoderLayer(512, 8, 2048, 0, batch_first=True, norm_first=True) for _ in range(6)]
    return language_model(layers, batch, 128, 512, "adam")


def training(workload, dtype, device="cuda"):
    net, data, label, name = workload
    weights = net.to(device).parameters()
    optimizer = torch.optim.SGD(weights, **MOMENTUM) if name == "sgd" else torch.optim.Adam(weights, 1e-4, fused=True)
    # float32 keeps all its bits on both sides. By default cuDNN would use TF32.
    torch.backends.cudnn.allow_tf32, torch.backends.cudnn.benchmark = False, True

    def run(steps):
        for _ in range(steps):
            optimizer.zero_grad()
            with torch.autocast(device, torch.bfloat16, enabled=dtype == "bfloat16"):
                loss = functional.cross_entropy(net(data.to(device)), label.to(device))
            loss.backward()
            optimizer.step()
        next(net.parameters()).sum().item()

    return run


if __name__ == "__main__":
    report(lambda: training(globals()[sys.argv[1]](), *sys.argv[2:]))
