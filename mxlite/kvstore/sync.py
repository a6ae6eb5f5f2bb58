"""The optimizer step over devices and workers, which Module and Trainer share.

`weights` and `grads` hold one list for each parameter, with an array for each device.
"""

import weakref
from collections.abc import Mapping, Sequence
from typing import Any

from ..base import MXNetError, PathLike
from ..engine import Value
from ..ndarray import NDArray
from ..ndarray.sparse_array import is_whole
from ..optimizer import Optimizer, Updater, saving
from ..optimizer.base import Index
from ..optimizer.updater import WholeStep, restore, save_states, snapshot
from .base import KVStoreBase, registry
from .collective import sum_devices
from .kvstore import KVStore, check_kind, create
from .replicas import Groups, Replicas, copy_out
from .workers import Alone, Lockstep, Purpose


def store_for(kvstore: Any, num_devices: int) -> Any:
    """Return the store for a name, a store or None. One device in one process needs none."""
    if isinstance(kvstore, str):
        needed = num_devices > 1 or kvstore.lower() in registry.classes or check_kind(kvstore).startswith("dist")
        return create(kvstore) if needed else None
    if not isinstance(kvstore, (KVStoreBase, type(None))):
        raise TypeError(f"kvstore must be a name such as 'local', a KVStore or None, not {kvstore!r}.")
    return kvstore


class Synchronizer:
    """Sums gradients, applies an optimizer, and keeps the copies of each parameter equal.

    `kvstore` is a name, a store or None. With None nothing is summed, and the devices' copies drift apart.
    """

    def __init__(self, kvstore: Any, num_devices: int, compression_params: Mapping[str, Any] | None = None) -> None:
        self.kvstore = kvstore = store_for(kvstore, num_devices)
        if kvstore is not None and compression_params:
            self.kvstore.set_gradient_compression(compression_params)
        self.rank: int = 0 if kvstore is None else kvstore.rank
        self.num_workers: int = 1 if kvstore is None else kvstore.num_workers
        self._updaters: list[Updater] = []
        self._num_devices = num_devices
        self._only_first_is_current = False
        self._workers = kvstore._workers if isinstance(kvstore, KVStore) else Alone()
        self._is_foreign = kvstore is not None and not isinstance(kvstore, KVStore)
        self._weights: dict[Any, NDArray] = {}
        self._lockstep = Lockstep(self._workers)
        self._foreseen: tuple[list[weakref.ref[Value]], list[NDArray]] | None = None

    def set_optimizer(self, optimizer: Optimizer) -> None:
        """Use this optimizer from now on, with no states yet. Its indices are the parameters' positions."""
        self.updaters = [Updater(optimizer) for _ in range(self._num_devices)]

    @property
    def updaters(self) -> list[Updater]:
        """An updater for each device."""
        return self._updaters

    @updaters.setter
    def updaters(self, updaters: list[Updater]) -> None:
        self._updaters = updaters
        if isinstance(self.kvstore, KVStore):
            self.kvstore._served = updaters

    @property
    def updater(self) -> Updater:
        """The first device's updater: the only one with states of its own when gradients are summed."""
        if not self.updaters:
            raise MXNetError("There is no optimizer yet: call set_optimizer first.")
        return self.updaters[0]

    @property
    def optimizer(self) -> Optimizer:
        """The optimizer. Loading states with their hyper-parameters replaces it if the saved one's class differs."""
        return self.updater.optimizer

    def broadcast(self, names: Sequence[Any], weights: Groups) -> None:
        """Give every device and worker the first copy that rank 0 has of each parameter."""
        firsts = [group[0] for group in weights]
        self._weights.update(zip(names, firsts))
        if self._is_foreign:
            for name, group in zip(names, weights):
                self.kvstore.broadcast(name, group[0], out=list(group))
        elif self.kvstore is not None:
            copy_out(self._workers.broadcast(firsts), weights)
            # For programs that push and pull these names themselves. They pull a row_sparse weight to see its updates.
            stored = (array if is_whole(array) else array.copy() for array in firsts)
            self.kvstore._values.update(zip(names, stored))

    def totals(self, grads: Groups, indices: Sequence[Index] | None = None) -> list[NDArray]:
        """Return each parameter's gradient, summed over devices and workers. `indices` say whose they are."""
        if self._foreseen is not None:
            (known, totals), self._foreseen = self._foreseen, None
            if [value() for value in known] == [array.stored for group in grads for array in group]:
                return totals
        if not self._is_foreign:
            return self._lockstep.sum(sum_devices(grads, everywhere=self._workers.size == 1), self.optimizer)
        totals = [group[0].copy() for group in grads]
        keys = range(len(grads)) if indices is None else map(self.optimizer._name_of, indices)
        for key, group, total in zip(keys, grads, totals):
            self.kvstore.pushpull(key, [array.copy() for array in group], out=total)
        return totals

    def foresee(self, grads: Groups, totals: list[NDArray]) -> None:
        """Have the next `step` take these sums, without an exchange, if the gradients are still what they are now."""
        if self.kvstore is not None and (self.num_workers > 1 or not self._is_foreign):
            self._foreseen = [weakref.ref(array.stored) for group in grads for array in group], totals

    def step(self, indices: Sequence[Index], grads: Groups, weights: Groups) -> None:
        """Update every copy of each parameter by the sum of its gradients, which themselves stay as they are."""
        if self.kvstore is None:
            self.update(indices, grads, weights)
            return
        totals, firsts = self.totals(grads, indices), [group[0] for group in weights]
        with WholeStep():
            if self._num_devices > 1 and weights and type(self.updater) is Updater:
                self.updater(list(indices), totals, firsts, Replicas(weights).overwrite)
            else:
                self.updater(list(indices), totals, firsts)
            del totals
            # This sends only the weights of an optimizer that runs Python of its own, once for each parameter.
            copy_out(firsts, weights)
        self._lockstep.align(weights)
        for idle in self.updaters[1:]:
            idle.states.clear()  # left by a load, and out of date from here on
        self._only_first_is_current = True

    def allreduce(self, grads: Groups, indices: Sequence[Index] | None = None) -> None:
        """Replace every device's gradient with the sum over devices and workers."""
        if self.kvstore is not None:
            copy_out(self.totals(grads, indices), grads)

    def update(self, indices: Sequence[Index], grads: Groups, weights: Groups) -> None:
        """Update each device's copy by its own gradient."""
        if self._num_devices == 1:
            self.updater(list(indices), [group[0] for group in grads], [group[0] for group in weights])
        else:
            if self._only_first_is_current:
                restore(self.updaters, saving.read(snapshot(self.updaters[:1]), "the first device's states"))
                self._only_first_is_current = False
            with WholeStep():
                for updater, own_grads, own_weights in zip(self.updaters, zip(*grads), zip(*weights)):
                    updater(list(indices), own_grads, own_weights)

    def average(self, arrays: Groups) -> None:
        """Replace each device's array with its mean over the workers."""
        if self._workers.size > 1:
            flat = [array for group in arrays for array in group]
            copy_out([total / self._workers.size for total in self._workers.sum(flat)], [[array] for array in flat])

    def end_epoch(self) -> None:
        """Wait until every worker has finished the epoch. If one has batches left, all of them raise."""
        self._workers.meet(Purpose.EPOCH)

    def save_states(self, fname: PathLike) -> None:
        """Save the optimizer's states, counts, schedule and settings, atomically."""
        save_states(fname, self.updaters or [self.updater])

    def load_states(self, fname: PathLike, hyper_parameters: bool = False) -> None:
        """Resume from a file of ours or MXNet's. Settings that differ in this run stay, unless `hyper_parameters`."""
        self.restore(saving.read_file(fname), hyper_parameters)

    def restore(self, saved: saving.Saved, hyper_parameters: bool = False) -> None:
        """Like `load_states`, for what `saving.read` has parsed."""
        indices = saved.renumber_for(self.optimizer)
        weights = {indices[name]: array for name, array in self._weights.items() if name in indices}
        restore(self.updaters, saved, hyper_parameters, weights)
