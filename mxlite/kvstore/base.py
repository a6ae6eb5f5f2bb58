"""The least that a key-value store must offer for Module and Trainer to use it."""

from typing import Any, ClassVar

from ..base import PathLike
from ..registry import Class, Registry


class KVStoreBase:
    """The base of stores. A subclass defines `broadcast` and `pushpull`, and `register` makes it known to `create`."""

    OPTIMIZER = "optimizer"
    kv_registry: ClassVar[dict[str, Any]]

    @staticmethod
    def register(klass: Class) -> Class:
        """Register a subclass under its name. Use it as a decorator."""
        return registry.register(klass)

    def _lacks(self, method: str) -> NotImplementedError:
        return NotImplementedError(f"{type(self).__name__} does not define {method}.")

    def broadcast(self, key: Any, value: Any, out: Any, priority: int = 0) -> None:
        """Write rank 0's `value` into `out` on every worker."""
        raise self._lacks("broadcast")

    def pushpull(self, key: Any, value: Any, out: Any = None, priority: int = 0) -> None:
        """Write the sum of `value` over devices and workers into `out`, or back into `value`."""
        raise self._lacks("pushpull")

    def set_optimizer(self, optimizer: Any) -> None:
        """Have pushed values update the stored ones as gradients."""
        raise self._lacks("set_optimizer")

    def save_optimizer_states(self, fname: PathLike, dump_optimizer: bool = False) -> None:
        """Save the optimizer's states and progress."""
        raise self._lacks("save_optimizer_states")

    def load_optimizer_states(self, fname: PathLike) -> None:
        """Load what `save_optimizer_states` wrote."""
        raise self._lacks("load_optimizer_states")

    def is_capable(self, capability: str) -> bool:
        """Whether the store has a capability. The only one is "optimizer"."""
        raise self._lacks("is_capable")

    @property
    def type(self) -> str:
        """The name that the store was created with."""
        raise self._lacks("type")

    @property
    def rank(self) -> int:
        """This worker's number, from 0."""
        raise self._lacks("rank")

    @property
    def num_workers(self) -> int:
        """The number of workers."""
        raise self._lacks("num_workers")


registry = Registry(KVStoreBase, "kvstore")
KVStoreBase.kv_registry = registry.classes
