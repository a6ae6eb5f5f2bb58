"""`mx.np.linalg`: NumPy's linear algebra."""

from .front import publish
from .multiarray import LINALG as _FUNCTIONS

publish(globals(), _FUNCTIONS)
