"""Keeping Python from running far ahead of a CPU, where each run that has been started holds its memory already."""

import collections
import contextlib

import jax

from . import policy
from .host.allocator import heap


class Backlog:
    """The latest large runs of one queue: roughly the bytes of each, and an array that is ready when it has ended."""

    def __init__(self) -> None:
        self._runs: collections.deque[tuple[int, jax.Array]] = collections.deque()

    def add(self, nbytes: int, token: jax.Array) -> None:
        """Note a run that has been started."""
        self._runs.append((nbytes, token))

    def make_room(self, nbytes: int) -> None:
        """Wait for earlier runs until one more of this size fits, or none is left."""
        while self._runs and nbytes + sum(size for size, _ in self._runs) > policy.MAX_STARTED_BYTES:
            with contextlib.suppress(RuntimeError):  # a failure is raised where its array is read
                self._runs.popleft()[1].block_until_ready()
        heap.release_if_grown()
