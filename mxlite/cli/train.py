"""Train a classifier and print its held-out accuracy.

With no arguments it trains on 1,797 handwritten digits that come with mxlite.
"""

import argparse
import glob
import math
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

from .. import initializer, random
from ..base import MXNetError, Shape
from ..context import cpu, gpu
from ..module import Module
from . import _datasets, _networks


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a whole number from 1, not {text!r}")
    return int(text)


def _shape(text: str) -> Shape:
    return tuple(_positive(size.strip()) for size in text.split(","))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    add = parser.add_argument
    add("--data", type=Path, metavar="PATH", help="a folder of MNIST-format files, a CSV file or a .rec file")
    add("--label", metavar="COLUMN", help="the CSV column of the classes, by name or by number from 0")
    add("--shape", type=_shape, metavar="C,H,W", help="the shape for a .rec file's images (default: the first one's)")
    add("--network", default="mlp", metavar="NAME", help="mlp (the default), lenet or FILE-symbol.json")
    add("--epochs", type=_positive, default=10, metavar="N", help="passes over the data (default: 10)")
    add("--batch-size", type=_positive, metavar="N", help="default: 100, or less for small data")
    add("--optimizer", default="adam", metavar="NAME", help="adam (the default), sgd, rmsprop, ...")
    add("--learning-rate", "--lr", type=float, metavar="RATE", help="default: the optimizer's own")
    add("--seed", type=int, default=0, metavar="N", help="for the first weights and the shuffling (default: 0)")
    add("--gpus", type=_positive, metavar="N", help="train on this many GPUs instead of the CPU")
    add("--save", metavar="PREFIX", help="save a checkpoint after every epoch")
    add("--resume", action="store_true", help="go on from the last complete epoch under --save")


def main(args: argparse.Namespace) -> int:
    """Train, reporting each epoch."""
    if args.resume and not args.save:
        raise MXNetError("--resume needs the --save PREFIX of the run to go on with.")
    if args.save and not args.resume and glob.glob(f"{glob.escape(args.save)}-[0-9][0-9][0-9][0-9].params"):
        raise MXNetError(f"There are checkpoints under {args.save} already. Add --resume, or choose another prefix.")
    if args.learning_rate is not None and not 0 < args.learning_rate < math.inf:
        raise MXNetError(f"--learning-rate must be a positive number, not {args.learning_rate}.")
    random.seed(args.seed)
    np.random.seed(args.seed % 2**32)
    with tempfile.TemporaryDirectory() as scratch:
        _train(args, _datasets.load(args.data, args.label, args.shape, args.batch_size, Path(scratch)))
    return 0


def _train(args: argparse.Namespace, dataset: _datasets.Dataset) -> None:
    started = time.monotonic()
    net, fixed = _networks.build(args.network, dataset)
    contexts = [gpu(number) for number in range(args.gpus)] if args.gpus else cpu()
    module = Module(net, context=contexts, fixed_param_names=list(fixed))
    settings = {"momentum": 0.9} if args.optimizer.lower() in ("sgd", "nag") else {}
    if args.learning_rate is not None:
        settings["learning_rate"] = args.learning_rate
    print(dataset.description, flush=True)
    scores = []

    def report(epoch: int, *_: Any) -> None:
        scores.append(_accuracy(module, dataset.test))
        print(f"epoch {epoch + 1}/{args.epochs}: {scores[-1]:.2%} of held-out examples right", flush=True)

    module.fit(
        dataset.train,
        epoch_end_callback=report,
        optimizer=args.optimizer,
        optimizer_params=settings,
        initializer=initializer.Xavier(),
        arg_params=fixed,
        allow_missing=True,
        num_epoch=args.epochs,
        checkpoint=args.save,
    )
    accuracy = scores[-1] if scores else _accuracy(module, dataset.test)
    if args.save:
        print(f"Saved as mx.mod.Module.load({args.save!r}, {args.epochs})")
    print(f"Finished in {time.monotonic() - started:.1f} s. Held-out accuracy: {accuracy:.2%}")


def _accuracy(module: Module, data: Any) -> float:
    """Return the share of rows classified right. Unlike `score`, this leaves out the padding."""
    right = rows = 0
    for outputs, _, batch in module.iter_predict(data):
        guesses = outputs[0].asnumpy().reshape(len(outputs[0]), -1).argmax(axis=1)
        right += int((guesses == batch.label[0].asnumpy()[: len(guesses)]).sum())
        rows += len(guesses)
    return right / rows
