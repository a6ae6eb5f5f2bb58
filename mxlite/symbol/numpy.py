"""`mx.sym.np`: the functions of `mx.np` for symbols. In a hybridized block this is `F.np`."""

from ..numpy import catalogue as _catalogue
from ..numpy.front import publish, submodule
from .numpy_style import SYMBOLS as _SYMBOLS
from .numpy_style import _Symbol  # noqa: F401

linalg = submodule(f"{__name__}.linalg", _catalogue.linalg_functions(_SYMBOLS))
random = submodule(f"{__name__}.random", _catalogue.random_functions(_SYMBOLS))

publish(globals(), _SYMBOLS.functions)
