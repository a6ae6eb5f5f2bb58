"""`mx.sym.op`: a function for each operator with a public name."""

from ..ops.core.calling import namespace
from .composition import function_for

__getattr__, __dir__ = namespace(globals(), function_for)
