"""The arguments that name a checkpoint and the shapes of its inputs."""

import argparse
import glob
import os
import re

from ..base import Shape

_SYMBOL = "-symbol.json"
_EPOCH = re.compile(r"-(\d+)\.params$")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare `prefix`, `epoch` and `shape`."""
    parser.add_argument("prefix", metavar="PREFIX", help="the start of PREFIX-symbol.json, or a .json or .params file")
    parser.add_argument("--epoch", type=int, help="which PREFIX-NNNN.params to read (default: the latest)")
    parser.add_argument(
        "--shape",
        type=_named_shape,
        action="append",
        default=[],
        metavar="NAME=1,3,224,224",
        help="an input's shape; may be repeated. Without NAME=, the first input's",
    )


def _named_shape(text: str) -> tuple[str, Shape]:
    name, _, sizes = text.rpartition("=")
    if not re.fullmatch(r"[1-9]\d{0,9}([,x] ?[1-9]\d{0,9})*,?", sizes.strip("()")):
        raise argparse.ArgumentTypeError(f"{text!r} is not a shape: write it as data=1,3,224,224")
    return name, tuple(map(int, re.findall(r"\d+", sizes)))


def files(given: str, epoch: int | None) -> tuple[str | None, str | None]:
    """Return the graph's file and the parameters' file. One of them may be None."""
    symbol: str | None
    if os.path.isfile(given) and not given.endswith(".json"):
        symbol = _EPOCH.sub(_SYMBOL, given)
        return symbol if symbol != given and os.path.exists(symbol) else None, given
    symbol = given if given.endswith(".json") else given + _SYMBOL
    prefix = symbol.removesuffix(_SYMBOL)
    if epoch is not None:
        return symbol, f"{prefix}-{epoch:04d}.params"
    matches = (_EPOCH.fullmatch(path, len(prefix)) for path in glob.glob(f"{glob.escape(prefix)}-*.params"))
    return symbol, max(((int(match[1]), match.string) for match in matches if match), default=(0, None))[1]
