"""Put a new head on a saved network, and train the head alone.

The script first makes the checkpoint that it then fine-tunes. With one of your own, call `fine_tune` with its prefix
and a layer from `mxlite inspect PREFIX`.
"""

import tempfile
from pathlib import Path

import numpy as np

import mxlite as mx


def fine_tune(prefix, epoch: int, layer: str, classes: int, train: mx.io.DataIter) -> mx.mod.Module:
    """Cut a checkpoint's network after `layer`, add a classifier, and train it with the old parameters fixed."""
    symbol, arg_params, aux_params = mx.model.load_checkpoint(prefix, epoch)
    body = symbol.get_internals()[f"{layer}_output"]
    net = mx.sym.SoftmaxOutput(mx.sym.FullyConnected(body, num_hidden=classes, name="head"), name="softmax")
    kept = {name: arg_params[name] for name in body.list_arguments() if name in arg_params}
    module = mx.mod.Module(net, fixed_param_names=list(kept))
    module.fit(
        train,
        arg_params=kept,
        aux_params=aux_params,
        allow_missing=True,  # the head is not in the checkpoint, so the initializer fills it
        initializer=mx.init.Xavier(),
        optimizer="adam",
        optimizer_params={"learning_rate": 0.02},
        num_epoch=10,
    )
    return module


def sectors(count: int, classes: int, turn: float = 0) -> mx.io.NDArrayIter:
    """Return points in the plane, labelled by which of `classes` equal sectors they lie in."""
    points = np.random.randn(count, 2)
    angles = (np.arctan2(points[:, 1], points[:, 0]) / (2 * np.pi) + turn) % 1
    return mx.io.NDArrayIter(points, np.floor(angles * classes), batch_size=50, shuffle=True)


def pretrain(prefix) -> None:
    """Train a network to tell eight sectors apart, and save it."""
    net = mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=64, name="fc1")
    net = mx.sym.Activation(net, act_type="relu", name="features")
    module = mx.mod.Module(mx.sym.SoftmaxOutput(mx.sym.FullyConnected(net, num_hidden=8, name="fc2"), name="softmax"))
    module.fit(sectors(2000, 8), initializer=mx.init.Xavier(), optimizer="adam", num_epoch=5)
    module.save_checkpoint(prefix, 5)


if __name__ == "__main__":
    np.random.seed(0)
    mx.random.seed(0)
    with tempfile.TemporaryDirectory() as folder:
        pretrain(Path(folder) / "sectors")
        tuned = fine_tune(Path(folder) / "sectors", 5, "features", 3, sectors(200, 3, turn=0.1))
    accuracy = tuned.score(sectors(1000, 3, turn=0.1), "acc")[0][1]
    print(f"Accuracy on the new task, from 200 examples: {accuracy:.1%}")
