"""Run several workers of a distributed program on this machine.

Each gets its rank in the environment, and its output is shown with the rank in front. When one fails, the rest are
stopped and the launcher exits with the status of the one that failed first. The workers listen on the loopback
address only.
"""

import argparse
import contextlib
import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any

from ..base import MXNetError
from ..engine.cluster.environment import DEPARTURES

# How long the others get to report a failure by themselves, and then to obey SIGTERM.
GRACE_SECONDS = 0.5
STOP_SECONDS = 5.0
# How long a worker whose program is over gets to end, so that its status is known.
ENDING_SECONDS = 30.0

_printing = threading.Lock()


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.add_argument("-n", "--num-workers", type=int, required=True, metavar="N", help="how many workers to start")
    parser.add_argument("--timeout", type=float, metavar="SECONDS", help="how long a worker waits for the others")
    parser.add_argument("program", nargs=argparse.REMAINDER, metavar="COMMAND...", help="what each worker runs")


def main(args: argparse.Namespace) -> int:
    """Run the workers to their end, and return the exit status."""
    command = args.program[1:] if args.program[:1] == ["--"] else args.program
    if args.num_workers < 1 or not command:
        raise MXNetError("Give a number of workers from 1 on and a command, as in: mxlite launch -n 2 python train.py")
    shared = {"MXLITE_COORDINATOR": f"127.0.0.1:{_free_port()}", "MXLITE_NUM_WORKERS": str(args.num_workers)}
    if args.timeout is not None:
        shared["MXLITE_DIST_TIMEOUT"] = str(args.timeout)
    workers: list[subprocess.Popen[bytes]] = []
    relays: list[threading.Thread] = []
    # The workers have sessions of their own, so that their children can be stopped with them.
    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    handlers = {number: signal.signal(number, _exit) for number in numbers}
    folder = tempfile.TemporaryDirectory(prefix="mxlite-launch-", ignore_cleanup_errors=True)
    departures = Path(folder.name, "departures")
    departures.touch()
    shared[DEPARTURES] = str(departures)
    try:
        for rank in range(args.num_workers):
            workers.append(_start(command, {**shared, "MXLITE_RANK": str(rank)}))
            for source, sink in ((workers[-1].stdout, sys.stdout), (workers[-1].stderr, sys.stderr)):
                relays.append(threading.Thread(target=_relay, args=(source, sink, f"[{rank}] "), daemon=True))
                relays[-1].start()
        failed = _first_failure(workers, departures)
        _wait(workers, GRACE_SECONDS)
    finally:
        _stop(workers)
        folder.cleanup()
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for relay in relays:
            relay.join(STOP_SECONDS)
    if failed is None:
        return 0
    status = workers[failed].returncode
    ending = f"exited with status {status}" if status > 0 else f"was ended by a signal ({signal.strsignal(-status)})"
    print(f"mxlite launch: worker {failed} {ending}, so the run was stopped.", file=sys.stderr)
    return status if status > 0 else 128 - status


def _exit(number: int, frame: Any) -> None:
    raise SystemExit(128 + number)


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def _start(command: Sequence[str], settings: dict[str, str]) -> "subprocess.Popen[bytes]":
    environment = {"PYTHONUNBUFFERED": "1", **os.environ, **settings}
    environment.pop("DMLC_ROLE", None)
    pipes: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    try:
        return subprocess.Popen(command, env=environment, start_new_session=True, **pipes)
    except OSError as error:
        hint = f" For a script, write: python {command[0]}" if command[0].endswith(".py") else ""
        raise MXNetError(f"Cannot run {command[0]}: {error.strerror}.{hint}") from None


def _relay(source: IO[bytes], sink: IO[str], prefix: str) -> None:
    with source:
        for line in source:
            # If our own output has been closed, the worker must still not block on a full pipe.
            with _printing, contextlib.suppress(OSError, ValueError):
                print(prefix + line.decode(errors="replace").removesuffix("\n"), file=sink, flush=True)


def _first_failure(workers: Sequence["subprocess.Popen[bytes]"], departures: Path) -> int | None:
    """Wait until a worker fails, and return the rank of the one that failed first, or None when all have succeeded."""
    while not any(statuses := [worker.poll() for worker in workers]):
        if None not in statuses:
            return None
        time.sleep(0.02)
    failed = [rank for rank, status in enumerate(statuses) if status]
    noted = list(dict.fromkeys(map(int, departures.read_text().split())))
    # A worker that left no note has died. JAX aborts the survivors of a death, so that is the least likely cause.
    for rank in failed:
        if rank not in noted and statuses[rank] != -signal.SIGABRT:
            return rank
    # One that calls `sys.exit` ends only with the others, although its program was over before theirs.
    for rank in noted:
        _wait([workers[rank]], ENDING_SECONDS)
        if workers[rank].returncode not in (None, 0, -signal.SIGABRT):
            return rank
    return failed[0]


def _wait(workers: Sequence["subprocess.Popen[bytes]"], seconds: float) -> None:
    end = time.monotonic() + seconds
    for worker in workers:
        with contextlib.suppress(subprocess.TimeoutExpired):
            worker.wait(max(0, end - time.monotonic()))


def _stop(workers: Sequence["subprocess.Popen[bytes]"]) -> None:
    """End the workers and whatever they have started."""
    try:
        _signal(workers, by_force=False)
        _wait(workers, STOP_SECONDS)
    finally:
        _signal(workers, by_force=True)
        _wait(workers, STOP_SECONDS)


def _signal(workers: Sequence["subprocess.Popen[bytes]"], by_force: bool) -> None:
    for worker in workers:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            if hasattr(os, "killpg"):
                os.killpg(worker.pid, signal.SIGKILL if by_force else signal.SIGTERM)
            else:  # Windows has no groups of processes, and only one way to end a process
                worker.terminate()
