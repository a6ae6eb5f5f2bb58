"""The networks of `mxlite train`."""

import math
import os

from .. import ndarray as nd
from .. import symbol as sym
from ..base import MXNetError, Shape, suggest
from ..module.losses import find_losses
from ..symbol import Symbol
from ..symbol.checkpoints import Params
from ._datasets import Dataset


def _mlp(net: Symbol, shape: Shape, classes: int) -> Symbol:
    for number, width in enumerate((128, 64), 1):
        net = sym.FullyConnected(net, num_hidden=width, name=f"fc{number}")
        net = sym.Activation(net, act_type="relu", name=f"relu{number}")
    return sym.FullyConnected(net, num_hidden=classes, name="fc3")


def _lenet(net: Symbol, shape: Shape, classes: int) -> Symbol:
    if len(shape) == 1 and math.isqrt(shape[0]) ** 2 == shape[0]:
        shape = (1, math.isqrt(shape[0]), math.isqrt(shape[0]))
        net = sym.reshape(net, shape=(0, *shape), name="image")
    if len(shape) != 3 or min(shape[1:]) < 4:
        raise MXNetError(f"lenet needs images of at least 4 by 4 pixels, but an example has shape {shape}. Try mlp.")
    pad = 0 if min(shape[1:]) >= 16 else 2
    for number, filters in enumerate((20, 50), 1):
        net = sym.Convolution(net, num_filter=filters, kernel=(5, 5), pad=(pad, pad), name=f"conv{number}")
        net = sym.Activation(net, act_type="relu", name=f"relu{number}")
        net = sym.Pooling(net, pool_type="max", kernel=(2, 2), stride=(2, 2), name=f"pool{number}")
    net = sym.Activation(sym.FullyConnected(net, num_hidden=500, name="fc1"), act_type="relu", name="relu3")
    return sym.FullyConnected(net, num_hidden=classes, name="fc2")


NETWORKS = {"mlp": _mlp, "lenet": _lenet}


def build(network: str, dataset: Dataset) -> tuple[Symbol, Params]:
    """Return a classifier from "data" and "softmax_label", and the values of its fixed parameters."""
    net, fixed = sym.var("data"), {}
    if dataset.statistics is not None:
        # Scaling inside the graph lets the saved model take the table's own numbers.
        fixed = {name: nd.array(row[None]) for name, row in zip(("data_mean", "data_std"), dataset.statistics)}
        mean, deviation = (sym.var(name, shape=array.shape) for name, array in fixed.items())
        net = sym.broadcast_div(sym.broadcast_sub(net, mean, name="centred"), deviation, name="scaled")
    if network in NETWORKS:
        net = NETWORKS[network](net, dataset.shape, dataset.classes)
    elif network.endswith(".json") or os.path.exists(network):
        net = _from_file(network, net)
    else:
        raise MXNetError(f"--network must be mlp, lenet or a symbol file, not {network!r}.{suggest(network, NETWORKS)}")
    return net if find_losses(net) else sym.SoftmaxOutput(net, name="softmax"), fixed


def _from_file(path: str, data: Symbol) -> Symbol:
    """Load a graph, and connect its first argument and its label to ours."""
    net = sym.load(path)
    arguments, losses = net.list_arguments(), find_losses(net)
    labels = {loss.label for loss in losses if loss.label is not None}
    if len(labels) > 1 or (not labels and (losses or len(net.list_outputs()) > 1)) or not arguments:
        raise MXNetError(f"{path} is not a classifier: it must end in one SoftmaxOutput, or in one array of scores.")
    inputs = {"data" if "data" in arguments else arguments[0]: data}
    inputs |= {name: sym.var("softmax_label") for name in labels - {"softmax_label"}}
    # A graph saved by this command scales a table already.
    return net if "data_mean" in arguments else net(**inputs)
