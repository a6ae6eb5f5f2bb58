"""The key-value store. Every worker holds all the values; there is no server."""

import copy
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from .. import engine
from .. import ndarray as nd
from ..base import MXNetError, PathLike, as_list, suggest, warn
from ..engine import cluster
from ..ndarray import NDArray
from ..ndarray.sparse_array import is_whole
from ..optimizer import Optimizer, Updater, saving
from ..optimizer.updater import restore, save_states
from ..registry import UnknownNameError
from .base import KVStoreBase, registry
from .collective import sum_devices
from .workers import Alone, Lockstep, Purpose, everyone

Key = int | str

_LOCAL = ("local", "device", "nccl", "local_update_cpu", "local_allreduce_cpu", "local_allreduce_device")
_DISTRIBUTED = ("dist_sync", "dist_device_sync", "dist_sync_device", "dist")


def create(name: str = "local") -> Any:
    """Make a store: "local", "device" or "nccl" for one process, "dist_sync" or "dist_device_sync" for several."""
    if not isinstance(name, str):
        raise TypeError(f"The kind of a kvstore is a name such as 'local', not {name!r}.")
    return registry.create(name) if name.lower() in registry.classes else KVStore(name)


class KVStore(KVStoreBase):
    """Arrays by key. A key may be a list of keys, and a value a list with an array for each device.

    In a distributed store, all workers must make the same calls of `init` and `push`, in the same order.
    `priority` is a hint, with no effect.
    """

    def __init__(self, name: str = "local") -> None:
        self._type = check_kind(name)
        self._workers = everyone() if self._type in _DISTRIBUTED else Alone()
        if self._type in _DISTRIBUTED and self._workers.size == 1 and not cluster.is_described():
            warn(
                f"kvstore {name!r} found no other workers in the environment, so this one trains alone. "
                "Start several with `mxlite launch -n N COMMAND`."
            )
        self._values: dict[Key, NDArray] = {}
        self._on_push: Callable[[Any, Any, Any], None] | None = None
        # Those of a Module or a Trainer, which do the updating that MXNet would do in this store.
        self._served: list[Updater] = []
        self._lockstep = Lockstep(self._workers)

    @property
    def type(self) -> str:
        return self._type

    @property
    def rank(self) -> int:
        return self._workers.rank

    @property
    def num_workers(self) -> int:
        return self._workers.size

    def is_capable(self, capability: str) -> bool:
        if capability.lower() != self.OPTIMIZER:
            raise MXNetError(f"Unknown capability {capability!r}: the only one is {self.OPTIMIZER!r}.")
        return True

    def init(self, key: Any, value: Any) -> None:
        """Store a copy of rank 0's `value` under a new key."""
        groups = _by_key(key, value)
        for each in groups.keys() & self._values.keys():
            raise MXNetError(f"The key {each!r} is already initialized: push to it, or use another.")
        copies = [copy.copy(group[0]) for group in groups.values()]
        self._values.update(zip(groups, self._workers.broadcast(copies)))

    def push(self, key: Any, value: Any, priority: int = 0) -> None:
        """Sum `value` over devices and workers. The sum replaces the stored value, or is its gradient."""
        groups = _by_key(key, value)
        stored = self._stored(groups)
        totals = sum_devices(list(groups.values()))
        if self._on_push is None:
            self._values.update(zip(groups, map(copy.copy, self._workers.sum(totals))))
            return
        totals = self._lockstep.sum(totals, getattr(self._on_push, "optimizer", None))
        if isinstance(self._on_push, Updater) and len(groups) > 1:
            self._on_push(list(groups), totals, stored)
        else:
            for each, total, array in zip(groups, totals, stored):
                self._on_push(each, copy.copy(total).as_in_context(array.context), array)
        self._lockstep.align([[array] for array in stored])

    def pull(self, key: Any, out: Any = None, priority: int = 0, ignore_sparse: bool = True) -> None:
        """Copy the stored value into `out`. With `ignore_sparse`, sparse arrays in `out` are left as they are."""
        groups = _by_key(key, out, "out")
        for stored, group in zip(self._stored(groups), groups.values()):
            for array in group:
                if array.stype == "default":
                    stored.copyto(array)
                elif ignore_sparse:
                    warn("pull skips sparse arrays: use row_sparse_pull or ignore_sparse=False.")
                else:
                    stored.copyto(array)

    def pushpull(self, key: Any, value: Any, out: Any = None, priority: int = 0) -> None:
        """Push `value`, then pull into `out`, or back into `value`."""
        self._stored(_by_key(key, value if out is None else out, "out"))
        self.push(key, value)
        self.pull(key, value if out is None else out, ignore_sparse=False)

    def broadcast(self, key: Any, value: Any, out: Any, priority: int = 0) -> None:
        """Initialize a new key with rank 0's `value`, and pull it into `out`."""
        self.init(key, value)
        self.pull(key, out, ignore_sparse=False)

    def row_sparse_pull(self, key: Any, out: Any = None, priority: int = 0, row_ids: Any = None) -> None:
        """Like `pull`, with zeros outside the rows `row_ids`: one array of them, or one for each array in `out`."""
        groups = _by_key(key, out, "out")
        pairs = [(stored, array) for stored, group in zip(self._stored(groups), groups.values()) for array in group]
        chosen = [ids for part in as_list(row_ids) for ids in as_list(part)]
        if len(chosen) not in (1, len(pairs)) or not all(isinstance(ids, NDArray) for ids in chosen):
            raise MXNetError(f"row_ids must be an NDArray, or a list of {len(pairs)}: one for each array in out.")
        for (stored, array), ids in zip(pairs, chosen * len(pairs)):
            rows = ids.asnumpy().astype(np.int64).ravel()
            if rows.size and not 0 <= rows.min() <= rows.max() < len(stored):
                raise MXNetError(f"row_ids run from {rows.min()} to {rows.max()}, but there are {len(stored)} rows.")
            # A Module's or a Parameter's own weight keeps all its rows.
            (stored if is_whole(array) else nd.sparse.retain(stored, rows)).copyto(array)

    def _stored(self, groups: Mapping[Key, Sequence[NDArray]]) -> list[NDArray]:
        """Return the stored value for each key, checking that the given arrays have its shape."""
        for key, group in groups.items():
            if key not in self._values:
                hint = suggest(key, map(str, self._values)) if isinstance(key, str) else ""
                raise MXNetError(f"The key {key!r} is not in the kvstore: call init first.{hint}")
            for array in group:
                if array.shape != self._values[key].shape:
                    raise MXNetError(f"The key {key!r} holds shape {self._values[key].shape}, not {array.shape}.")
        return [self._values[key] for key in groups]

    def set_optimizer(self, optimizer: Optimizer) -> None:
        self._set_updater(Updater(optimizer))

    def _set_updater(self, updater: Callable[[Any, Any, Any], None]) -> None:
        """Have `push` call `updater(key, pushed sum, stored array)`."""
        self._on_push = updater

    @property
    def _updater(self) -> Any:
        """The store's own updater, or else that of the Module or Trainer that uses it."""
        return self._served[0] if self._on_push is None and self._served else self._on_push

    @_updater.setter
    def _updater(self, updater: Any) -> None:
        self._on_push = updater

    def _updaters(self) -> list[Updater]:
        if not isinstance(self._updater, Updater):
            raise MXNetError("This kvstore has no optimizer: call set_optimizer first.")
        return [self._updater] if self._on_push else self._served

    def save_optimizer_states(self, fname: PathLike, dump_optimizer: bool = False) -> None:
        """Save the optimizer's states and progress. With `dump_optimizer`, loading restores its settings too."""
        save_states(fname, self._updaters(), settings=dump_optimizer)

    def load_optimizer_states(self, fname: PathLike) -> None:
        updaters, saved = self._updaters(), saving.read_file(fname)
        if self._on_push is None:
            saved.renumber_for(updaters[0].optimizer)
        restore(updaters, saved, weights=self._values)

    def set_gradient_compression(self, compression_params: Mapping[str, Any]) -> None:
        """Accept `{"type": "none"}`. XLA's collectives sum whole values, so there is no compression."""
        if compression_params.get("type") != "none":
            raise MXNetError(
                f"Gradient compression ({compression_params}) is not supported: it belongs to a parameter server, and "
                "mxlite sums gradients directly. Leave compression_params out."
            )

    def allgather_bytes(self, data: bytes) -> list[bytes]:
        """Return the bytes that each worker gives, by rank."""
        return self._workers.gather(data)

    def _barrier(self) -> None:
        """Wait until every worker has come here."""
        engine.report(engine.Event.RESULT)
        self._workers.meet(Purpose.BARRIER)


def check_kind(name: str) -> str:
    """Return the name of a built-in kind of store in lower case, or raise."""
    if "async" in name.lower():
        raise MXNetError(
            f"kvstore {name!r} is not supported: asynchronous updates need a parameter server, and mxlite's workers "
            "sum their gradients together at each step. Use 'dist_sync'."
        )
    if name.lower() not in _LOCAL + _DISTRIBUTED:
        known = (*_LOCAL[:3], *_DISTRIBUTED[:2], *registry.classes)
        raise UnknownNameError(f"Unknown kvstore {name!r}.{suggest(name, known)} The kinds are: {', '.join(known)}.")
    return name.lower()


def _by_key(key: Any, value: Any, argument: str = "value") -> dict[Key, list[NDArray]]:
    """Return the arrays given for each key. Those of a repeated key are joined."""
    several = isinstance(key, (list, tuple, range))
    keys, values = (key, as_list(value)) if several else ([key], [value])
    if len(keys) != len(values):
        raise MXNetError(f"There are {len(keys)} keys, but {argument} has {len(values)} entries.")
    groups: dict[Key, list[NDArray]] = {}
    for each, group in zip(keys, map(as_list, values)):
        if not isinstance(each, (str, int, np.integer)):
            raise TypeError(f"A key must be a string or an integer, not {each!r}.")
        if not group or not all(isinstance(array, NDArray) for array in group):
            found = [type(array).__name__ for array in group]
            raise TypeError(f"For the key {each!r}, {argument} must be an NDArray or a list of them, not {found}.")
        groups.setdefault(each if isinstance(each, str) else operator.index(each), []).extend(group)
    return groups
