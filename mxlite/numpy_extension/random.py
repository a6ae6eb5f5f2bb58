"""`mx.npx.random`: the seed, and distributions that NumPy does not have."""

from ..numpy.front import publish
from ..numpy.multiarray import ARRAYS as _ARRAYS
from ..random import seed  # noqa: F401
from . import operators as _operators

publish(globals(), _operators.random_functions(_ARRAYS))
