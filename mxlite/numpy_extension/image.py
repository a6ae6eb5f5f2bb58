"""`mx.npx.image`: the image operators, and all of `mx.image`."""

from ..image import *  # noqa: F403
from ..numpy.front import publish
from ..numpy.multiarray import ARRAYS as _ARRAYS
from . import operators as _operators

publish(globals(), _operators.image_functions(_ARRAYS))
