"""`mx.nd.contrib`: control flow, tests for special values, and the contributed operators."""

from ..ops.core.calling import namespace
from .control_flow import cond, foreach, while_loop  # noqa: F401
from .dispatch import function_for
from .ndarray import NDArray
from .random import _samplers
from .updates import (  # noqa: F401
    adamw_update,
    mp_adamw_update,
    multi_adamw_update,
    multi_lamb_update,
    multi_mp_adamw_update,
    multi_mp_lamb_update,
)

rand_zipfian = _samplers.rand_zipfian


def isnan(data: NDArray) -> NDArray:
    """Return 1 where an element is NaN and 0 elsewhere, in the data's dtype."""
    return data != data


def isinf(data: NDArray) -> NDArray:
    """Return 1 where an element is infinite and 0 elsewhere, in the data's dtype."""
    return (data == data) - isfinite(data)


def isfinite(data: NDArray) -> NDArray:
    """Return 1 where an element is neither infinite nor NaN and 0 elsewhere, in the data's dtype."""
    return data - data == 0


__getattr__, __dir__ = namespace(globals(), function_for, "_contrib_")
