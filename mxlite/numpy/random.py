"""`mx.np.random`: NumPy's distributions, drawn from the one sequence that `mx.random.seed` starts."""

from ..random import seed  # noqa: F401
from . import catalogue as _catalogue
from . import multiarray as _multiarray
from .front import publish


def shuffle(x: _multiarray.ndarray) -> None:
    """Put the rows of an array in a random order, in place."""
    _multiarray.ARRAYS.call("_shuffle", x, out=x)


publish(globals(), _catalogue.random_functions(_multiarray.ARRAYS))
