"""`mx.sym.sparse`: the operators under the names that sparse programs use."""

from ..ops import find
from ..ops.core.calling import namespace
from .composition import function_for

retain = function_for(find("_sparse_retain"), "retain")

__getattr__, __dir__ = namespace(globals(), function_for)
