"""`mx.nd._internal`: the operators whose names begin with an underscore."""

from ..ops.core.calling import namespace
from .dispatch import function_for

__getattr__, __dir__ = namespace(globals(), function_for, "_")
