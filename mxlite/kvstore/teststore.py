"""The smallest store, which shows what a store of your own has to do."""

from typing import Any

from ..base import MXNetError, as_list
from .base import KVStoreBase
from .collective import sum_devices
from .replicas import copy_out


@KVStoreBase.register
class TestStore(KVStoreBase):
    """Sums over the devices of one process. It keeps no values, so keys play no part, and it runs no optimizer."""

    __test__ = False

    def broadcast(self, key: Any, value: Any, out: Any, priority: int = 0) -> None:
        copy_out([value], [as_list(out)])

    def pushpull(self, key: Any, value: Any, out: Any = None, priority: int = 0) -> None:
        copy_out(sum_devices([as_list(value)]), [as_list(value if out is None else out)])

    @staticmethod
    def is_capable(capability: str) -> bool:
        if capability.lower() != KVStoreBase.OPTIMIZER:
            raise MXNetError(f"Unknown capability {capability!r}: the only one is {KVStoreBase.OPTIMIZER!r}.")
        return False

    @property
    def type(self) -> str:
        return "teststore"

    @property
    def rank(self) -> int:
        return 0

    @property
    def num_workers(self) -> int:
        return 1
