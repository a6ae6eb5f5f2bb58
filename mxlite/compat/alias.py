"""Serving `import mxnet` with mxlite."""

import importlib.util
import os
import sys
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec
from typing import Any

from ..base import MXNetError
from ..context import Context
from ..libinfo import __version__ as MXNET_VERSION
from . import numpy_habits
from .namespaces import Alias, is_ours

# Holds one file, mxnet.py, which calls `install`. New processes find it on their path.
_SHIM = os.path.join(os.path.dirname(os.path.abspath(__file__)), "shim")
# Programs name these after importing only their packages.
_LOADED_BY_MXNET = ("multiprocessing.pool", "multiprocessing.queues", "urllib.request")


class _Finder(MetaPathFinder):
    def find_spec(self, fullname: str, path: Any, target: Any = None) -> ModuleSpec | None:
        top, dot, rest = fullname.partition(".")
        ours = f"mxlite{dot}{rest}"
        if top == "mxnet" and (ours in sys.modules or importlib.util.find_spec(ours)):
            return ModuleSpec(fullname, Alias(ours))
        return None


_finder = _Finder()


def install(cpu: bool = False) -> None:
    """Make `import mxnet`, and every import below it, give mxlite's modules, here and in processes started from here.

    `__version__` becomes MXNet's, for libraries that check it; mxlite's own stays in `mxlite.base.VERSION`.
    NumPy gets back the names and habits of its version 1. With `cpu`, GPU contexts run on the CPU.
    """
    present = sys.modules.get("mxnet")
    if (
        present is not None
        and not is_ours(present)
        and os.path.dirname(getattr(present, "__file__", None) or "") != _SHIM
    ):
        raise MXNetError(
            "Another mxnet is already imported: restart Python, and call install() before importing mxnet."
        )
    if cpu:
        os.environ["MXLITE_GPU_FALLBACK"] = "always"
    if _finder not in sys.meta_path:
        sys.meta_path.insert(0, _finder)
    package = sys.modules["mxlite"]
    # Programs that start workers check that they have not imported it yet.
    if present is not None:
        sys.modules["mxnet"] = package
    numpy_habits.install()
    for name in _LOADED_BY_MXNET:
        importlib.import_module(name)
    vars(package)["__version__"] = MXNET_VERSION
    # Libraries store a context under the name of its class, and accept only MXNet's when they read it back.
    Context.__module__ = "mxnet.context"
    # multiprocessing gives its workers this process's sys.path; other programs read PYTHONPATH.
    if _SHIM not in sys.path:
        sys.path.insert(1, _SHIM)
    inherited = [entry for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry]
    if _SHIM not in inherited:
        os.environ["PYTHONPATH"] = os.pathsep.join([_SHIM, *inherited])
