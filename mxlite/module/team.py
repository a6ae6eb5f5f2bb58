"""The workers of one run, as far as its epochs need them to agree."""

import json
from typing import Any

from ..kvstore.sync import Synchronizer


class Team:
    """This worker's place among those of a module's optimizer. Every worker must make the same calls."""

    def __init__(self, sync: Synchronizer | None) -> None:
        self.rank, self.size = (0, 1) if sync is None else (sync.rank, sync.num_workers)
        self._store: Any = sync and sync.kvstore

    def gather_bytes(self, data: bytes) -> list[bytes]:
        """Return every worker's bytes."""
        return self._store.allgather_bytes(data) if self.size > 1 else [data]

    def gather(self, item: Any) -> list[Any]:
        """Return every worker's JSON value."""
        return list(map(json.loads, self.gather_bytes(json.dumps(item).encode())))
