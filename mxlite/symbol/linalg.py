"""`mx.sym.linalg`: linear algebra on matrices and on batches of them."""

from ..ops.core.calling import namespace
from .composition import function_for

__getattr__, __dir__ = namespace(globals(), function_for, "_linalg_")
