"""The compiled runs that have been started: waiting for them, and keeping Python from running far ahead of them."""

import collections
import contextlib
from collections.abc import Iterable

import jax

from . import policy
from .devices import Device
from .host.allocator import heap


class Backlog:
    """The latest runs of one queue: roughly the bytes of each, and arrays that are ready when it has ended."""

    def __init__(self, device: Device) -> None:
        self._is_cpu = device.platform == "cpu"
        self._runs: collections.deque[tuple[int, list[jax.Array]]] = collections.deque()
        self._nbytes = 0

    def add(self, nbytes: int, tokens: list[jax.Array]) -> None:
        """Note a run that has been started."""
        if tokens:
            self._runs.append((nbytes * self._is_cpu, tokens))
            self._nbytes += nbytes * self._is_cpu

    def make_room(self, nbytes: int) -> None:
        """Wait for earlier runs until one more of this size fits, or none is left."""
        runs, room = self._runs, policy.MAX_STARTED_BYTES - nbytes * self._is_cpu
        while runs and (self._nbytes > room or len(runs) >= policy.MAX_STARTED_RUNS):
            _await(runs[0][1])
            self._nbytes -= runs.popleft()[0]
        heap.release_if_grown()

    def wait(self) -> None:
        """Wait for all the runs. Any thread may call this."""
        for _, tokens in self._runs.copy():
            _await(tokens)


def _await(tokens: Iterable[jax.Array]) -> None:
    for token in tokens:
        with contextlib.suppress(RuntimeError):  # a failure is raised where its array is read
            token.block_until_ready()
