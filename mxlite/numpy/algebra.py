"""The functions of `np.linalg` that choose their operator's attributes. Each takes the Front first."""

from typing import Any

from ..ops.numpy.statistics import FLATTENED, FROBENIUS, NUCLEAR
from .front import Front

_NAMED = {None: FROBENIUS, "fro": FROBENIUS, "nuc": NUCLEAR}


def norm(F: Front, x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    """Compute a norm of vectors, or of matrices if two axes are reduced. By default, the root of the sum of squares."""
    if ord in _NAMED:
        flag = FLATTENED if ord is None and axis is None else _NAMED[ord]
        return F.call("_npi_norm", x, axis=axis, keepdims=keepdims, flag=flag)
    return F.call("_npi_norm", x, ord=ord, axis=axis, keepdims=keepdims, flag=-1)


def tensorsolve(F: Front, a: Any, b: Any, axes: Any = None) -> Any:
    """Solve `tensordot(a, x, x.ndim) = b`, after moving the named axes of `a` to its end."""
    return F.call("_npi_tensorsolve", a, b, a_axes=axes)
