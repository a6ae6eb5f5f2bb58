"""`mx.sym.contrib`: the contributed operators."""

from ..ops.calling import namespace
from .composition import function_for

__getattr__, __dir__ = namespace(globals(), function_for, "_contrib_")
