"""An mxboard user's program: train a little, and log every kind of summary. It runs on MXNet too."""

import json
import struct
from pathlib import Path


def read_events(folder):
    from mxboard.proto.event_pb2 import Event

    for path in Path(folder).glob("events.*"):
        data = path.read_bytes()
        while data:
            (length,) = struct.unpack_from("<Q", data)
            yield Event.FromString(data[12 : 12 + length])
            data = data[16 + length :]


def main():
    import mxnet as mx
    import numpy as np
    from mxboard import SummaryWriter

    draw = np.random.RandomState(0)
    images, labels = mx.nd.array(draw.rand(16, 1, 6, 6)), mx.nd.array(np.arange(16) % 2)
    net = mx.gluon.nn.HybridSequential()
    net.add(mx.gluon.nn.Conv2D(4, 3, activation="tanh", in_channels=1), mx.gluon.nn.Dense(2, in_units=64))
    net.initialize()
    for param in net.collect_params().values():
        param.set_data(mx.nd.array(draw.uniform(-0.3, 0.3, param.shape)))
    net.hybridize()
    trainer = mx.gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 0.1})
    objective = mx.gluon.loss.SoftmaxCrossEntropyLoss()
    with SummaryWriter("logs", verbose=False) as writer:
        for step in range(200):
            with mx.autograd.record():
                loss = objective(net(images), labels)
            loss.backward()
            trainer.step(16)
            writer.add_scalar("loss", loss.mean().asscalar(), step)
        writer.add_scalar("curves", ("last", loss.mean().asscalar()), 0)
        writer.add_histogram("weight", net[0].weight.data(), 0, bins=5)
        writer.add_image("images", images, 0)
        writer.add_text("note", "done", 0)
        writer.add_audio("sound", mx.nd.sin(mx.nd.arange(100)), global_step=0)
        writer.add_pr_curve("curve", labels, net(images).softmax()[:, 1], 5, 0)
        writer.add_embedding("rows", images.flatten(), labels, images, 0)
        writer.add_graph(net)
    events = list(read_events("logs"))
    values = [value for event in events for value in event.summary.value]
    report = {
        "library": mx.__name__,
        "losses": [round(value.simple_value, 5) for value in values if value.tag == "loss"][::40],
        "tags": sorted({value.tag for value in values}),
        "graphs": sum(bool(event.graph_def) for event in events),
    }
    print(json.dumps(report))


if __name__ == "__main__":
    main()
