"""The three ways in which a Module applies its gradients, and keeps its optimizer's states."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

from .. import engine
from ..base import PathLike
from ..formats.atomic import atomic_write
from ..formats.files import open_input
from ..kvstore.steps import _update_params, _update_params_on_kvstore
from ..kvstore.sync import Synchronizer
from .executor_group import DataParallelExecutorGroup


class Updating(Protocol):
    """One of the ways."""

    def apply(self, group: DataParallelExecutorGroup) -> None:
        """Update a group's weights by its gradients."""

    def save_states(self, fname: PathLike) -> None:
        """Write the optimizer's states."""

    def load_states(self, fname: PathLike) -> None:
        """Read them."""


class Synchronized(NamedTuple):
    """What `init_optimizer` sets up: one step for all parameters, which have these indices."""

    sync: Synchronizer
    indices: Mapping[str, int]

    def apply(self, group: DataParallelExecutorGroup) -> None:
        gradients, weights = group.named_gradients(), group.param_arrays
        if len(gradients) < len(weights):
            weights = [copies for name, copies in zip(group.param_names, weights) if name in gradients]
        self.sync.step([self.indices[name] for name in gradients], list(gradients.values()), weights)
        engine.report(engine.Event.UPDATE)

    def save_states(self, fname: PathLike) -> None:
        self.sync.save_states(fname)

    def load_states(self, fname: PathLike) -> None:
        self.sync.load_states(fname)


class OnStore(NamedTuple):
    """A program has set `_update_on_kvstore`, and put an optimizer in its `_kvstore`."""

    kvstore: Any

    def apply(self, group: DataParallelExecutorGroup) -> None:
        _update_params_on_kvstore(group.param_arrays, group.grad_arrays, self.kvstore, group.param_names)

    def save_states(self, fname: PathLike) -> None:
        self.kvstore.save_optimizer_states(fname)

    def load_states(self, fname: PathLike) -> None:
        self.kvstore.load_optimizer_states(fname)


class ByUpdater(NamedTuple):
    """A program has set an `_updater` of its own."""

    updater: Any
    kvstore: Any

    def apply(self, group: DataParallelExecutorGroup) -> None:
        devices = len(group.contexts)
        _update_params(group.param_arrays, group.grad_arrays, self.updater, devices, self.kvstore, group.param_names)

    def save_states(self, fname: PathLike) -> None:
        with atomic_write(fname) as stream:
            stream.write(self.updater.get_states())

    def load_states(self, fname: PathLike) -> None:
        with open_input(fname) as stream:
            self.updater.set_states(stream.read())
