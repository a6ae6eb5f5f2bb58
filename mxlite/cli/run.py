"""Run a program that imports mxnet, on mxlite.

Everything after the script or the module goes to the program. Processes that it starts get mxlite too.
"""

import argparse
import os
import runpy
import sys
from types import TracebackType

from .. import compat

SHOWS_TRACEBACKS = True


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.usage = "%(prog)s [-h] [--cpu] (SCRIPT | -m MODULE) [ARGS ...]"
    parser.add_argument("--cpu", action="store_true", help="run mx.gpu() contexts on the CPU")
    parser.add_argument("-m", dest="module", action="store_true", help="the program is a module, as in `python -m`")
    parser.add_argument("program", nargs=argparse.REMAINDER, metavar="SCRIPT", help="the program and its arguments")


def main(args: argparse.Namespace) -> int:
    """Run the program as `python` would, and return its exit status."""
    words = args.program[1:] if args.program[:1] == ["--"] else args.program
    if not words:
        return _refuse("give a script, or -m and a module.")
    if not args.module and not os.path.exists(words[0]):
        return _refuse(f"there is no file {words[0]}.")
    sys.argv = words
    home = os.getcwd() if args.module else os.path.dirname(os.path.realpath(words[0]))
    sys.path[: 0 if sys.flags.safe_path else 1] = [home]
    compat.install(cpu=args.cpu)
    try:
        if args.module:
            runpy.run_module(words[0], run_name="__main__", alter_sys=True)
        else:
            runpy.run_path(os.path.abspath(words[0]), run_name="__main__")
    except Exception as error:
        frames = _program_frames(error.__traceback__)
        if frames is None and isinstance(error, ImportError):
            return _refuse(f"{error}.")
        # As Python does: exit handlers learn of a crash from this, and then neither keep a half-written record file
        # nor wait for the other workers.
        sys.last_value = error
        sys.excepthook(type(error), error.with_traceback(frames), frames)
        return 1
    return 0


def _program_frames(frames: TracebackType | None) -> TracebackType | None:
    """Drop the frames that started the program."""
    while frames is not None and frames.tb_frame.f_globals.get("__name__") in (__name__, "runpy"):
        frames = frames.tb_next
    return frames


def _refuse(message: str) -> int:
    print(f"mxlite run: {message}", file=sys.stderr)
    return 2
