"""Keeping Python from running far ahead of a CPU, where each run that has been started holds its memory already."""

import collections
import contextlib
from typing import Any

import jax

from .host.allocator import heap

MAX_BYTES = 256 * 2**20
# JAX starts at most 32 runs ahead, so smaller ones than this need no watching.
MIN_BYTES = MAX_BYTES // 32
_MAX_RUNS = 8


class Backlog:
    """The latest runs on one device: roughly the bytes of each, and one of its results."""

    def __init__(self) -> None:
        self._runs: collections.deque[tuple[int, Any]] = collections.deque(maxlen=_MAX_RUNS)

    def add(self, nbytes: int, result: Any) -> None:
        """Note a run that has been started, unless its result is too large to keep alive for that."""
        if isinstance(result, jax.Array) and result.nbytes <= MAX_BYTES // 16:
            self._runs.append((nbytes, result))

    def make_room(self, nbytes: int) -> None:
        """Wait for earlier runs until one more of this size fits, or none is left."""
        runs = list(self._runs)
        while runs and nbytes + sum(size for size, _ in runs) > MAX_BYTES:
            # The result may have been donated since, and a failure is raised where its array is read.
            with contextlib.suppress(RuntimeError):
                jax.block_until_ready(runs.pop(0)[1])
        self._runs = collections.deque(runs, _MAX_RUNS)
        heap.release_if_grown()
