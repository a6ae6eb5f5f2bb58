"""Finding the commands, parsing the command line, and turning errors into messages.

A command is a public file of this package with `add_arguments(parser)` and `main(args) -> int`. The first line of its
docstring is its help.
"""

import argparse
import importlib
import os
import pkgutil
import sys
from collections.abc import Sequence

from ..base import VERSION, MXNetError, suggest

_INTERRUPTED = 130


def commands() -> list[str]:
    """Return the names of the commands."""
    found = pkgutil.iter_modules([os.path.dirname(__file__)])
    return sorted(module.name for module in found if not module.name.startswith("_"))


def make_parser(names: Sequence[str]) -> argparse.ArgumentParser:
    """Return a parser for the named commands, importing only their files."""
    parser = argparse.ArgumentParser(prog="mxlite", description="Train, run and inspect MXNet 1.x programs on JAX.")
    parser.add_argument("--version", action="version", version=f"mxlite {VERSION}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name in names:
        command = importlib.import_module(f"{__package__}.{name}")
        text = (command.__doc__ or name).strip()
        subparser = subparsers.add_parser(
            name, help=text.splitlines()[0], description=text, formatter_class=argparse.RawDescriptionHelpFormatter
        )
        command.add_arguments(subparser)
        # A command that runs other people's code sets this, so that their errors keep their tracebacks.
        subparser.set_defaults(_main=command.main, _tracebacks=getattr(command, "SHOWS_TRACEBACKS", False))
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command that `argv` names, and return the exit status."""
    words = list(sys.argv[1:] if argv is None else argv)
    names = commands()
    first = words[0] if words else "--help"
    parser = make_parser([first] if first in names else names)
    if first not in names and not first.startswith("-"):
        parser.error(f"{first!r} is not a command: choose from {', '.join(names)}.{suggest(first, names)}")
    args = parser.parse_args(words)
    if "_main" not in args:
        parser.print_help()
        return 0
    if args._tracebacks:
        return args._main(args)
    try:
        return args._main(args)
    except (MXNetError, OSError, ValueError, ImportError) as error:
        print(f"mxlite {first}: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print(f"mxlite {first}: interrupted.", file=sys.stderr)
        return _INTERRUPTED
