"""mxlite: Apache MXNet 1.x's API, in Python on JAX. Use it as `import mxlite as mx`."""

import importlib
import logging
import pkgutil
import sys
from typing import Any

from . import autograd, name, ndarray, numpy, random, symbol
from . import ndarray as nd
from . import random as rnd
from . import symbol as sym
from .attribute import AttrScope
from .base import VERSION, MXNetError
from .compat import namespaces
from .context import Context, cpu, cpu_pinned, current_context, gpu, num_gpus
from .util import is_np_array, is_np_shape, np_array, np_shape, set_np_shape, use_np, use_np_array, use_np_shape

__version__ = VERSION

# MXNet's programs set the root logger to INFO or DEBUG to see their epochs, which JAX's own records would then bury.
if logging.getLogger("jax").level == logging.NOTSET:
    logging.getLogger("jax").setLevel(logging.WARNING)

# The other subpackages are imported on first use, some under a short name too.
_SHORT = {
    "img": "image",
    "init": "initializer",
    "kv": "kvstore",
    "mod": "module",
    "mon": "monitor",
    "np": "numpy",
    "npx": "numpy_extension",
    "viz": "visualization",
}


def __dir__() -> list[str]:
    return sorted({*globals(), *_SHORT, *(module.name for module in pkgutil.iter_modules(__path__))} - {"__main__"})


def __getattr__(short: str) -> Any:
    if short == "__all__":
        borrowed = ("Any", "importlib", "logging", "pkgutil", "sys")
        return [name for name in __dir__() if not name.startswith("_") and name not in borrowed]
    if short not in _SHORT:
        raise AttributeError(short)
    return globals().setdefault(short, importlib.import_module(f"{__name__}.{_SHORT[short]}"))


namespaces.guard(sys.modules[__name__])
