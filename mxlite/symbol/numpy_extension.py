"""`mx.sym.npx`: the operators of `mx.npx` for symbols. In a hybridized block this is `F.npx`."""

from ..numpy.front import publish, submodule
from ..numpy_extension import operators as _operators
from .numpy_style import SYMBOLS as _SYMBOLS

image = submodule(f"{__name__}.image", _operators.image_functions(_SYMBOLS))
random = submodule(f"{__name__}.random", _operators.random_functions(_SYMBOLS))

publish(globals(), _operators.main_functions(_SYMBOLS))
