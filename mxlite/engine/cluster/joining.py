"""Connecting to the other workers.

JAX can join only before its backend starts, so everything that starts the backend calls `join_early` first.
"""

import math
import multiprocessing
import os
import socket
import sys
import threading
import time

import jax

from ...base import MXNetError, suggest
from ..host.gpu_memory import grow_on_demand
from ..host.threads import starting_as_batch
from .environment import TAKEN, WEEK, Place, identity, is_described, place, timeout
from .watchdog import deadline

_DETECTORS = ("slurm", "ompi", "mpi4py")
_joining = threading.RLock()


def join_early() -> None:
    """Join now if this process is a worker, since that is impossible once the backend has started."""
    if is_described() and multiprocessing.parent_process() is None and os.environ.get(TAKEN) != identity():
        join()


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
        os.environ[TAKEN] = identity()
        return True


def _connect(given: Place | None, detector: str | None) -> None:
    seconds = timeout()
    grow_on_demand()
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
                shutdown_timeout_seconds=WEEK,
            )
            _choose_interface(given.host if given and given.is_loopback else None, os.environ.get("DMLC_INTERFACE"))
            # Gloo's thread spins while the sender holds a lock. If it could take the sender's core as it wakes, each
            # message would cost a whole time slice, about 4 ms.
            with starting_as_batch():
                jax.local_devices()
    except MXNetError:
        raise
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
    try:
        from jax._src.distributed import global_state
        from jax._src.xla_bridge import make_cpu_client, register_backend_factory
        from jaxlib._jax import make_gloo_tcp_collectives
    except ImportError as error:
        # Going on would open a port to the network that the user meant to keep from it.
        raise MXNetError(
            f"mxlite cannot make JAX {jax.__version__} listen on {host or interface} alone ({error}). Install an "
            "older JAX, or give the coordinator this machine's network address and leave DMLC_INTERFACE unset."
        ) from None

    def cpu_client() -> object:
        where = {"hostname": host} if host else {"interface": interface}
        return make_cpu_client(make_gloo_tcp_collectives(global_state.client, **where))

    register_backend_factory("cpu", cpu_client, priority=0, fail_quietly=False)
