"""Convert a file of arrays between .params, .safetensors and .npz.

Names, order, shapes and dtypes are kept, so converting back gives the same arrays. Sparse arrays become dense.
"""

import argparse

from ..interop import convert


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.add_argument("source", help="the file to read")
    parser.add_argument("target", help="the file to write; its suffix chooses the format")


def main(args: argparse.Namespace) -> int:
    """Convert the file."""
    print(f"Wrote {convert(args.source, args.target)} arrays to {args.target}.")
    return 0
