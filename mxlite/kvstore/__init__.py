"""Key-value stores, which sum arrays over devices and workers. Also available as `mx.kv`."""

from .base import KVStoreBase
from .kvstore import KVStore, create
from .teststore import TestStore
