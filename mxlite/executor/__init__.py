"""Running graphs on arrays: bound to them for good (Executor), or called with them (CachedOp)."""

from . import callable_graph
from .cached_op import CachedOp
from .executor import Executor
