"""Exchanges between the workers of a distributed run.

Collectives that do not match would hang or crash, so the workers first compare what they are about to do, in a *roll
call*. Once they have made the same sum twice running, all expect it again, and the roll call travels in that sum. A
worker that has come for something else then gives zeros to it, so the collectives still match.
"""

import contextlib
import enum
import functools
import operator
import zlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from .. import engine
from ..base import MXNetError
from ..engine import Spec, cluster
from ..ndarray import NDArray, zeros
from ..optimizer import Optimizer
from .collective import all_reduce, sum_packed
from .replicas import Groups, copy_out
from .rows import has_rows, sum_workers

_EMPTY_SPEC = operator.attrgetter("_empty_spec")


class Purpose(enum.IntEnum):
    """Why a worker has come to an exchange."""

    SUM = 1
    BROADCAST = 2
    GATHER = 3
    BARRIER = 4
    EPOCH = 5
    EXIT = 6


_DOING: dict[int, str] = {
    Purpose.SUM: "is summing gradients",
    Purpose.BROADCAST: "is sharing initial values",
    Purpose.GATHER: "is sharing its progress, as at the end of an epoch",
    Purpose.BARRIER: "is at a barrier",
    Purpose.EPOCH: "has finished an epoch",
    Purpose.EXIT: "has finished its program",
}


class _Sum(NamedTuple):
    """A sum that all workers have made: its signature, each one's device, and the shapes and dtypes of its buffers."""

    signature: int
    members: tuple[Any, ...]
    buffers: tuple[Spec, ...]


class Alone:
    """The only worker. `Workers` has the same methods."""

    rank, size = 0, 1
    # Whether all workers brought the same `settings` to the last sum.
    unanimous = True

    def meet(self, purpose: Purpose) -> Any:
        """Wait until every worker has come for this purpose."""

    def sum(self, arrays: list[NDArray], purpose: Purpose = Purpose.SUM, settings: int = 0) -> list[NDArray]:
        """Return each array's sum over the workers."""
        return arrays

    def broadcast(self, arrays: list[NDArray]) -> list[NDArray]:
        """Return rank 0's arrays."""
        return arrays

    def gather(self, data: bytes) -> list[bytes]:
        """Return every worker's bytes, by rank."""
        return [data]


class Workers(Alone):
    """The processes that have joined through `mxlite.cluster`."""

    def __init__(self) -> None:
        self.rank, self.size = jax.process_index("cpu"), jax.process_count("cpu")
        self._cpus = tuple(jax.local_devices(rank, "cpu")[0] for rank in range(self.size))
        self._lost = ""
        # These follow from the roll calls alone, so they are the same for every worker.
        self._latest: _Sum | None = None
        self._expected: _Sum | None = None
        self.meet(Purpose.BARRIER)
        cluster.farewells.append(self._farewell)

    @contextlib.contextmanager
    def _exchanging(self) -> Iterator[None]:
        if not self._lost:
            try:
                with cluster.deadline("for the other workers at an exchange"):
                    yield
                return
            except (jax.errors.JaxRuntimeError, ValueError) as error:
                self._lost = str(error).splitlines()[0]
        raise MXNetError(
            f"Worker {self.rank} has lost contact with another worker, which has probably died: see its output. "
            f"Start all workers again, from the last checkpoint. ({self._lost})"
        ) from None

    def _table(self, row: np.ndarray, buffers: Sequence[jax.Array] = (), members: Any = None) -> Any:
        """Return every worker's `row` of uint32, by rank, and the sums of any `buffers` over the devices `members`."""
        members = members or self._cpus
        # As halves, which float32 holds exactly, the numbers can share a message with gradients.
        table = np.zeros((self.size, 2 * row.size), np.float32)
        table[self.rank] = row.view(np.uint16)
        ((total, *sums),) = all_reduce([[jax.device_put(table.ravel(), members[self.rank]), *buffers]], members)
        return np.asarray(total).astype(np.uint16).view(np.uint32).reshape(self.size, -1), sums

    def _roll_call(self, row: Sequence[int], buffers: Sequence[jax.Array] = ()) -> tuple[Any, list[jax.Array]]:
        """Return every worker's purpose, signature, own number and settings, and the sums if all expected them."""
        numbers, expected, self._expected = np.array(row, np.uint32), self._expected, None
        if expected is None:
            return self._table(numbers)[0].T.tolist(), []
        device = expected.members[self.rank]
        if not buffers or (row[1], buffers[0].device) != (expected.signature, device):
            with jax.enable_x64(True):
                buffers = jax.device_put([np.zeros(item.shape, item.dtype) for item in expected.buffers], device)
        table, sums = self._table(numbers, buffers, expected.members)
        is_met = (table[:, 1] == expected.signature).all() and table[:, 2].tolist() == [d.id for d in expected.members]
        return table.T.tolist(), sums if is_met else []

    def meet(self, purpose: Purpose, own: int = 0) -> list[int]:
        """Wait for every worker, check that their purposes agree, and return each one's `own`."""
        return self._agree(purpose, 0, own, 0)[0]

    def _agree(
        self, purpose: Purpose, signature: int, own: int, settings: int, buffers: Sequence[jax.Array] = ()
    ) -> tuple[list[int], list[jax.Array]]:
        """Hold a roll call and check it. Return each worker's `own`, and the sums of `buffers` if they are made."""
        self._latest = None
        with self._exchanging():
            (purposes, signatures, owns, brought), sums = self._roll_call((purpose, signature, own, settings), buffers)
        if Purpose.EXIT in purposes:
            cluster.follow_out()
        self.unanimous = len(set(brought)) == 1
        for rank in range(self.size):
            if purposes[rank] != purpose:
                raise MXNetError(
                    f"The workers are out of step: worker {self.rank} {_DOING[purpose]}, but worker {rank} "
                    f"{_DOING[purposes[rank]]}. Usually they have unequal numbers of batches: give each the same "
                    "number, with mx.io.ResizeIter for example."
                )
            if signatures[rank] != signature:
                raise MXNetError(
                    f"Workers {self.rank} and {rank} are exchanging arrays of different shapes or dtypes. All must "
                    "train the same parameters of the same model at each step."
                )
        return owns, sums

    def sum(self, arrays: list[NDArray], purpose: Purpose = Purpose.SUM, settings: int = 0) -> list[NDArray]:
        if not arrays:
            return []
        if purpose is Purpose.SUM and any(map(_EMPTY_SPEC, arrays)) and any(map(has_rows, arrays)):
            # One number stands in for each row_sparse array, so that the workers compare their settings as usual.
            dense = self.sum(
                [zeros(1, array.context) if has_rows(array) else array for array in arrays], purpose, settings
            )
            unanimous = self.unanimous
            sums = [
                sum_workers(array, self.gather) if has_rows(array) else total for array, total in zip(arrays, dense)
            ]
            self.unanimous = unanimous
            return sums
        home = arrays[0].context
        device = engine.device_for(home).jax_device
        signature = _signature(tuple(array._spec for array in arrays), device.platform)

        def reduce(parts: list[list[jax.Array]]) -> list[list[jax.Array]]:
            latest = self._latest
            ids, sums = self._agree(purpose, signature, device.id, settings, parts[0])
            members = _devices(device.platform, tuple(ids))
            if not sums:
                with self._exchanging():
                    (sums,) = jax.block_until_ready(all_reduce(parts, members))
            self._latest = _Sum(signature, members, tuple(engine.spec(part.shape, part.dtype) for part in sums))
            self._expected = latest if latest == self._latest else None
            return [sums]

        totals = sum_packed({home: [array.value for array in arrays]}, reduce)
        return [array.result_class._holding(total, home) for array, total in zip(arrays, totals)]

    def broadcast(self, arrays: list[NDArray]) -> list[NDArray]:
        if self.rank:
            blanks = [engine.from_host(np.zeros(array.shape, array.dtype)) for array in arrays]
            arrays = [array.result_class._holding(zero, array.context) for array, zero in zip(arrays, blanks)]
        return self.sum(arrays, Purpose.BROADCAST)

    def gather(self, data: bytes) -> list[bytes]:
        lengths = self.meet(Purpose.GATHER, own=len(data))
        # Each size of buffer costs a compile.
        padded = data.ljust(max(1024, 1 << max(lengths).bit_length()), b"\0")
        with self._exchanging():
            table, _ = self._table(np.frombuffer(padded, np.uint32))
        return [row.tobytes()[:length] for row, length in zip(table, lengths)]

    def _farewell(self) -> None:
        """Answer every further exchange with "finished", so that nobody waits for this worker."""
        if self._lost:
            cluster.abandon()
        try:
            while set(self._roll_call((Purpose.EXIT, 0, 0, 0))[0][0]) != {Purpose.EXIT}:
                pass
        except (jax.errors.JaxRuntimeError, ValueError) as error:
            # After half an hour Gloo stops waiting, and JAX's own shutdown takes over.
            if "timed out" not in str(error).lower():
                cluster.abandon(f"MXNetError: worker {self.rank} finished, but another worker failed: see its output.")


class Lockstep:
    """Keeps the workers' weights equal to rank 0's, whose optimizer is the one that MXNet's servers would run."""

    def __init__(self, workers: Alone) -> None:
        self._workers, self._apart = workers, False

    def sum(self, grads: list[NDArray], optimizer: Optimizer | None) -> list[NDArray]:
        """Sum gradients over the workers, and learn whether they will all make the same update from them."""
        if self._workers.size == 1 or not grads:
            return grads
        settings = optimizer and optimizer._fingerprint()
        totals = self._workers.sum(grads, settings=zlib.crc32(settings.encode()) if settings else self._workers.rank)
        # After one differing update the optimizers' states differ too, so this lasts.
        self._apart |= not self._workers.unanimous
        return totals

    def align(self, weights: Groups) -> None:
        """After an update, copy rank 0's weights if the others' may differ."""
        if self._apart:
            copy_out(self._workers.broadcast([group[0] for group in weights]), weights)


@functools.lru_cache(maxsize=256)
def _signature(specs: Sequence[Spec], platform: str) -> int:
    """Return a number for arrays like these. It is odd, unlike the 0 that goes with other purposes."""
    return zlib.crc32(repr((specs, platform)).encode()) | 1


@functools.lru_cache(maxsize=64)
def _devices(platform: str, ids: tuple[int, ...]) -> tuple[Any, ...]:
    by_id = {device.id: device for device in jax.devices(platform)}
    return tuple(by_id[each] for each in ids)


@functools.cache
def everyone() -> Alone:
    """Return the workers of this run, once all have come."""
    return Workers() if cluster.join() else Alone()
