"""What the environment's variables say of a distributed run."""

import contextlib
import ipaddress
import math
import os
from typing import NamedTuple

from ...base import MXNetError

DEFAULT_TIMEOUT = 600.0

_RANK = ("MXLITE_RANK", "DMLC_WORKER_ID", "DMLC_TASK_ID", "DMLC_RANK")
_SIZE = ("MXLITE_NUM_WORKERS", "DMLC_NUM_WORKER")
# Set by a worker for its children, which inherit its place in the run and must not take it.
TAKEN = "MXLITE_PLACE_TAKEN"
# Set by `mxlite launch`: a file to which each worker adds its rank when its program is over.
DEPARTURES = "MXLITE_DEPARTURES"
WEEK = 7 * 24 * 3600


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
        if 0 < float(text) <= WEEK:
            return float(text)
    raise MXNetError(f"MXLITE_DIST_TIMEOUT must be a number of seconds, above 0 and up to a week, not {text!r}.")


def identity() -> str:
    """Return a text that stands for this worker's place."""
    return repr([_setting(*names)[1] for names in (("MXLITE_COORDINATOR", "DMLC_PS_ROOT_PORT"), _RANK)])
