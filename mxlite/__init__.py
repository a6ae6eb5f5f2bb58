"""mxlite: Apache MXNet 1.x's API, in Python on JAX. Use it as `import mxlite as mx`."""

import importlib
from types import ModuleType

from .base import VERSION, MXNetError
from .context import Context, cpu, cpu_pinned, current_context, gpu, num_gpus

__version__ = VERSION

_SHORT = {"nd": "ndarray", "sym": "symbol", "mod": "module", "init": "initializer", "kv": "kvstore", "mon": "monitor", "viz": "visualization", "np": "numpy", "npx": "numpy_extension", "img": "image", "rnd": "random"}


def __getattr__(name: str) -> ModuleType:
    if name == "AttrScope":
        return importlib.import_module("mxlite.attribute").AttrScope
    try:
        return importlib.import_module(f"mxlite.{_SHORT.get(name, name)}")
    except ModuleNotFoundError as error:
        raise AttributeError(f"mxlite.{name}: {error}") from error
