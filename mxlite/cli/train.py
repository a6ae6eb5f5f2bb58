"""Train a classifier and print its held-out accuracy.

With no arguments it trains on 1,797 handwritten digits that come with mxlite.
"""

import argparse
import glob
import math
import tempfile
import time
from pathlib import Path

import numpy as np

from .. import initializer, random
from ..base import MXNetError, Shape, printable
from ..callback import BatchEndParam, EarlyStopping
from ..context import cpu, gpu
from ..module import Module
from . import _datasets, _networks


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a whole number from 1, not {text!r}")
    return int(text)


def _positive_number(text: str) -> float:
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not 0 < number < math.inf:
        raise argparse.ArgumentTypeError(f"expected a positive number, not {text!r}")
    return number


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
    add("--keep", type=_positive, metavar="N", help="keep only the last N checkpoints, and the best")
    add("--patience", type=_positive, metavar="N", help="stop after N epochs without a better held-out accuracy")
    add("--accumulate", type=_positive, default=1, metavar="N", help="update once in N batches (default: 1)")
    add("--clip", type=_positive_number, metavar="NORM", help="bound the joint norm of the gradients")
    add("--log-dir", metavar="FOLDER", help="write TensorBoard's event files there")


def main(args: argparse.Namespace) -> int:
    """Train, reporting each epoch."""
    if args.resume and not args.save:
        raise MXNetError("--resume needs the --save PREFIX of the run to go on with.")
    if args.keep and not args.save:
        raise MXNetError("--keep needs the --save PREFIX of the checkpoints to keep.")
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
    print(printable(dataset.description, keep="\n"), flush=True)
    stopping = [EarlyStopping("accuracy", args.patience)] if args.patience else []

    def report(info: BatchEndParam) -> None:
        accuracy = info.eval_metric.get()[1]
        print(f"epoch {info.epoch + 1}/{args.epochs}: {accuracy:.2%} of held-out examples right", flush=True)

    history = module.fit(
        dataset.train,
        dataset.test,
        eval_end_callback=[report, *stopping],
        optimizer=args.optimizer,
        optimizer_params=settings,
        initializer=initializer.Xavier(),
        arg_params=fixed,
        allow_missing=True,
        num_epoch=args.epochs,
        accumulate=args.accumulate,
        checkpoint=args.save,
        keep=args.keep,
        clip_global_norm=args.clip,
        log_dir=args.log_dir,
    )
    chosen = args.epochs
    if stopping and stopping[0].best_epoch is not None:
        chosen = stopping[0].best_epoch + 1
        print(
            f"Epoch {chosen} of {history.epoch[-1] + 1} was the best. Being chosen by it, its accuracy is optimistic."
        )
    if args.save:
        print(f"Saved as mx.mod.Module.load({args.save!r}, {chosen})")
    ((_, accuracy),) = module.score(dataset.test, "accuracy")
    print(f"Finished in {time.monotonic() - started:.1f} s. Held-out accuracy: {accuracy:.2%}")
