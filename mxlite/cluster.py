"""Joining the other workers of a distributed run, as the environment describes them. See docs/distributed.md.

JAX can join only before its backend starts, so everything that starts the backend calls `join_early` first.
"""

import atexit
import contextlib
import ipaddress
import math
import multiprocessing
import os
import socket
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from types import FrameType
from typing import NamedTuple, NoReturn

import jax

from .base import MXNetError, suggest

DEFAULT_TIMEOUT = 600.0

_DETECTORS = ("slurm", "ompi", "mpi4py")
_RANK = ("MXLITE_RANK", "DMLC_WORKER_ID", "DMLC_TASK_ID", "DMLC_RANK")
_SIZE = ("MXLITE_NUM_WORKERS", "DMLC_NUM_WORKER")
# Set by a worker for its children, which inherit its place in the run and must not take it.
_TAKEN = "MXLITE_PLACE_TAKEN"
_WEEK = 7 * 24 * 3600


class Place(NamedTuple):
    """Where the coordinator listens, and this worker's rank among `size`."""

    host: str
    port: int
    rank: int
    size: int

    @property
    def address(self) -> str:
        """The coordinator as HOST:PORT, with an IPv6 host in brackets."""
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def is_loopback(self) -> bool:
        """Whether the host is a loopback address, so that all workers are on this machine."""
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return False


def _setting(*names: str) -> tuple[str, str | None]:
    """Return the first of these environment variables that is set, and its value."""
    return next(((name, os.environ[name]) for name in names if os.environ.get(name)), (" or ".join(names), None))


def _integer(name: str, text: str | None, low: int, high: float) -> int:
    if text is None:
        raise MXNetError(f"The environment describes a distributed run, but does not set {name}.")
    if not (text.isdecimal() and low <= int(text) <= high):
        raise MXNetError(f"{name} must give a whole number from {low} to {high}, not {text!r}.")
    return int(text)


def place() -> Place | None:
    """Return this worker's place as the environment gives it, or None if it describes no distributed run."""
    name, host = _setting("MXLITE_COORDINATOR", "DMLC_PS_ROOT_URI")
    if host is None:
        return None
    if name == "MXLITE_COORDINATOR":
        host, _, text = host.rpartition(":")
        port = _integer("The port in MXLITE_COORDINATOR=HOST:PORT", text, 1, 65535)
    else:
        port = _integer(*_setting("DMLC_PS_ROOT_PORT"), 1, 65535)
    size = _integer(*_setting(*_SIZE), 1, math.inf)
    rank = _integer(*_setting(*_RANK), 0, size - 1)
    return Place("127.0.0.1" if host in ("localhost", "") else host.strip("[]"), port, rank, size)


def is_described() -> bool:
    """Whether the environment speaks of a distributed run."""
    return _setting("MXLITE_COORDINATOR", "DMLC_PS_ROOT_URI", "MXLITE_CLUSTER")[1] is not None


def timeout() -> float:
    """Return how many seconds a worker waits for the others."""
    text = os.environ.get("MXLITE_DIST_TIMEOUT") or DEFAULT_TIMEOUT
    with contextlib.suppress(ValueError):
        if 0 < float(text) <= _WEEK:
            return float(text)
    raise MXNetError(f"MXLITE_DIST_TIMEOUT must be a number of seconds, above 0 and up to a week, not {text!r}.")


def join_early() -> None:
    """Join now if this process is a worker, since that is impossible once the backend has started."""
    if is_described() and multiprocessing.parent_process() is None and os.environ.get(_TAKEN) != _identity():
        join()


def _identity() -> str:
    return repr([_setting(*names)[1] for names in (("MXLITE_COORDINATOR", "DMLC_PS_ROOT_PORT"), _RANK)])


def join() -> bool:
    """Connect to the other workers unless that is done already, and return whether there are any."""
    with _joining:
        if jax.distributed.is_initialized():
            return jax.process_count("cpu") > 1
        if os.environ.get("DMLC_ROLE") in ("server", "scheduler"):
            print(f"mxlite needs no {os.environ['DMLC_ROLE']}: the workers exchange directly.", file=sys.stderr)
            raise SystemExit(0)
        detector, given = os.environ.get("MXLITE_CLUSTER"), place()
        if detector and detector not in _DETECTORS:
            hint = suggest(detector, _DETECTORS)
            raise MXNetError(f"MXLITE_CLUSTER must be one of {', '.join(_DETECTORS)}, not {detector!r}.{hint}")
        if (given.size == 1) if given else not detector:
            return False
        _connect(given, "deactivate" if given else detector)
        os.environ[_TAKEN] = _identity()
        sys.exit = _noting_exit
        return True


def _connect(given: Place | None, detector: str | None) -> None:
    seconds = timeout()
    if given and given.rank:
        _await_coordinator(given, seconds)
    elif given:
        _check_port(given)
    # The preemption service would swallow SIGTERM, with which launchers and schedulers stop a worker.
    jax.config.update("jax_enable_preemption_service", False)
    try:
        with deadline("for all workers to start"):
            jax.distributed.initialize(
                coordinator_address=given.address if given else None,
                num_processes=given.size if given else None,
                process_id=given.rank if given else None,
                cluster_detection_method=detector,
                coordinator_bind_address=given.address if given and given.is_loopback else None,
                initialization_timeout=math.ceil(seconds) + 10,
                heartbeat_timeout_seconds=int(min(max(seconds, 10), 100)),
                # A worker that has finished waits for the others, however much work they have left.
                shutdown_timeout_seconds=_WEEK,
            )
            _choose_interface(given.host if given and given.is_loopback else None, os.environ.get("DMLC_INTERFACE"))
            jax.local_devices()
    except (RuntimeError, ValueError) as error:
        raise MXNetError(
            f"Cannot join the other workers: {error} If the program uses JAX itself, call mx.kv.create('dist_sync') "
            "before that."
        ) from None


def _await_coordinator(given: Place, seconds: float) -> None:
    """Wait until rank 0 listens. JAX would wait too, but it ends the process without an exception."""
    end = time.monotonic() + seconds
    while True:
        try:
            socket.create_connection((given.host, given.port), timeout=min(seconds, 5)).close()
            return
        except OSError as error:
            if time.monotonic() > end:
                raise MXNetError(
                    f"Worker {given.rank} found no coordinator at {given.address} in {seconds:g} s ({error}). Worker 0 "
                    "runs it: check that it has started, on that host. MXLITE_DIST_TIMEOUT sets how long to wait."
                ) from None
            time.sleep(0.05)


def _check_port(given: Place) -> None:
    """Refuse a port that is in use: JAX would crash, or share it with another run."""
    try:
        socket.create_connection((given.host, given.port), timeout=1).close()
    except OSError:
        return
    raise MXNetError(f"Worker 0 cannot run the coordinator at {given.address}: something listens there already.")


def _choose_interface(host: str | None, interface: str | None) -> None:
    """Have Gloo listen on one address. JAX has no public way to say so: these are mxlite's only private JAX calls."""
    if not host and not interface:
        return
    from jax._src import distributed, xla_bridge
    from jax._src.lib import _jax

    def cpu_client() -> object:
        where = {"hostname": host} if host else {"interface": interface}
        return xla_bridge.make_cpu_client(_jax.make_gloo_tcp_collectives(distributed.global_state.client, **where))

    xla_bridge.register_backend_factory("cpu", cpu_client, priority=0, fail_quietly=False)


_joining = threading.RLock()
_waits: list[tuple[float, str]] = []
_watcher: threading.Thread | None = None


@contextlib.contextmanager
def deadline(purpose: str) -> Iterator[None]:
    """End the process if the block outlasts the time-out. A wait inside XLA cannot be made to raise."""
    global _watcher
    if _watcher is None:
        _watcher = threading.Thread(target=_watch, name="mxlite time-out", daemon=True)
        _watcher.start()
    wait = (time.monotonic() + timeout(), purpose)
    _waits.append(wait)
    try:
        yield
    finally:
        _waits.remove(wait)


def _watch() -> None:
    while True:
        time.sleep(0.25)
        for end, purpose in list(_waits):
            if time.monotonic() > end:
                abandon(
                    f"MXNetError: this worker waited {timeout():g} s {purpose}, and gives up. Another worker is "
                    "missing, stuck or very slow. MXLITE_DIST_TIMEOUT sets how long to wait."
                )


def abandon(message: str = "", status: int = 1) -> NoReturn:
    """End the process without JAX's shutdown, which waits for every other worker."""
    with contextlib.suppress(OSError, ValueError):
        sys.stdout.flush()
        print(message, end="\n" if message else "", file=sys.stderr, flush=True)
    os._exit(status)


# What a worker does as it leaves a run in good order.
farewells: list[Callable[[], None]] = []


# The last call of `sys.exit`: its status, the outermost frame, and the instruction that frame had reached.
_last_exit: tuple[object, FrameType, int] | None = None


def _noting_exit(status: object = None, /) -> NoReturn:
    """`sys.exit` for a worker. Python tells exit handlers no status, and one that has failed must not wait."""
    global _last_exit
    *_, (outermost, _) = traceback.walk_stack(sys._getframe())
    _last_exit = status, outermost, outermost.f_lasti
    raise SystemExit(status)


def _exit_status() -> int:
    """Return the status with which the program is ending, as far as that can be known."""
    if hasattr(sys, "last_value") and not hasattr(sys, "ps1"):
        return 1  # an exception ended the program, and has been printed
    if _last_exit is None:
        return 0
    status, outermost, instruction = _last_exit
    if status is None or outermost.f_lasti != instruction:  # it ran on, so the exit was caught
        return 0
    return status if isinstance(status, int) else 1


@atexit.register  # on import, so that it runs after the program's own handlers and before JAX's
def _leave() -> None:
    if jax.distributed.is_initialized() and (farewells or _TAKEN in os.environ):
        if status := _exit_status():
            abandon(status=status)
        for farewell in farewells:
            farewell()
