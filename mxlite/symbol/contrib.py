"""`mx.sym.contrib`: control flow, and the contributed operators."""

from ..ops.core.calling import namespace
from .composition import function_for
from .control_flow import cond, foreach, while_loop  # noqa: F401
from .random import _samplers

rand_zipfian = _samplers.rand_zipfian

__getattr__, __dir__ = namespace(globals(), function_for, "_contrib_")
