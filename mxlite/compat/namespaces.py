"""How names resolve in mxlite's modules: MXNet's import paths, and one error for every name that mxlite lacks.

`guard` is called on the top package, and spreads from there to each submodule as it is imported.
"""

import importlib
import importlib.util
import sys
from collections.abc import Callable
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from ..base import manual_page, suggest

PAGE = manual_page("migrating.md")

# MXNet's files whose contents their package re-exports. Programs import them and pickles name them, so each
# path gives whatever its package has, however mxlite arranges its own files.
_INNER_FILES = {
    "gluon": "block parameter trainer",
    "gluon.contrib.cnn": "conv_layers",
    "gluon.contrib.data": "sampler",
    "gluon.contrib.nn": "basic_layers",
    "gluon.contrib.rnn": "conv_rnn_cell rnn_cell",
    "gluon.data": "dataloader dataset sampler",
    "gluon.data.vision": "datasets",
    "gluon.model_zoo.vision": "alexnet densenet inception mobilenet resnet squeezenet vgg",
    "gluon.nn": "activations basic_layers conv_layers",
    "gluon.rnn": "rnn_cell rnn_layer",
    "image": "detection image",
    "io": "io utils",
    "kvstore": "base kvstore",
    "module": "base_module bucketing_module module python_module sequential_module",
    "ndarray": "ndarray op utils",
    "numpy": "multiarray",
    "numpy_extension": "utils",
    "optimizer": "optimizer",
    "rnn": "io rnn rnn_cell",
    "symbol": "op symbol",
}
_INNER_PATHS = {f"mxlite.{package}.{leaf}" for package, leaves in _INNER_FILES.items() for leaf in leaves.split()}
# Paths that users' pickles name, and where their classes are.
_PICKLED_PATHS = {
    "mxlite.datadesc": "mxlite.io.desc",
    "mxlite.gluon.checks": "mxlite.gradients.checks",
    "mxlite.recurrence": "mxlite.ops.core.recurrent_layout",
}
# `F.np` and `F.npx` in a block's hybrid_forward. They stand on the packages that offer them.
_OFFERED = {
    "mxlite.ndarray.np": "mxlite.numpy",
    "mxlite.ndarray.npx": "mxlite.numpy_extension",
    "mxlite.symbol.np": "mxlite.symbol.numpy",
    "mxlite.symbol.npx": "mxlite.symbol.numpy_extension",
}


def is_ours(module: object) -> bool:
    """Whether this is mxlite or one of its modules."""
    return isinstance(module, ModuleType) and module.__name__.partition(".")[0] == "mxlite"


def lack_message(module: ModuleType, name: str) -> str:
    """Say that a module lacks a name, and where to read about it."""
    near = suggest(name, (known for known in dir(module) if known.startswith("_") == name.startswith("_")))
    return f"{module.__name__} has no {name!r}.{near} If MXNet has it, mxlite lacks it: see {PAGE}."


class _Package(ModuleType):
    """A package that guards each submodule as the import system attaches it."""

    def __setattr__(self, name: str, value: Any) -> None:
        if value is self and name in vars(self):
            return  # an inner path that is also the name of a function, such as vision.alexnet
        super().__setattr__(name, value)
        guard(value)

    def __reduce__(self) -> tuple[Any, ...]:
        # cloudpickle sends plain modules by name, but does not know this subclass.
        return importlib.import_module, (self.__name__,)


class _Fallback:
    """A module's `__getattr__`: its own if it had one, then its submodules, then the error."""

    def __init__(self, module: ModuleType, own: Callable[[str], Any] | None) -> None:
        self.module, self.own = module, own

    def __call__(self, name: str) -> Any:
        module, path = self.module, f"{self.module.__name__}.{name}"
        if path in _OFFERED:
            return importlib.import_module(_OFFERED[path])
        message = None
        if self.own is not None:
            try:
                found = self.own(name)
            except AttributeError as error:
                if error.name not in (None, name):
                    raise  # a fault inside a lazy import, which is no missing name
                message = str(error) if PAGE in str(error) else None
            else:
                guard(found)
                return found
        if name.startswith("__") or not name.isidentifier():
            raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")
        if "__path__" in vars(module) and (path in sys.modules or importlib.util.find_spec(path)):
            return importlib.import_module(path)
        if module.__name__ in _INNER_PATHS and hasattr(
            package := sys.modules[module.__name__.rpartition(".")[0]], name
        ):
            return getattr(package, name)
        raise AttributeError(message or lack_message(module, name), name=name, obj=None)


def guard(module: Any) -> None:
    """Make one of mxlite's modules, and all below it, explain the names that they lack. Ignore anything else."""
    if not is_ours(module) or isinstance(own := vars(module).get("__getattr__"), _Fallback):
        return
    vars(module)["__getattr__"] = _Fallback(module, own)
    if "__path__" in vars(module):
        module.__class__ = _Package
        below = f"{module.__name__}."
        for name in [name for name in list(sys.modules) if name.startswith(below)]:
            guard(sys.modules.get(name))


class Alias(Loader):
    """Loads a name as the very module that `target` names."""

    def __init__(self, target: str) -> None:
        self.target = target

    def exec_module(self, module: ModuleType) -> None:
        """Put the target in place of the empty module: the import system returns what `sys.modules` holds."""
        sys.modules[module.__name__] = importlib.import_module(self.target)


class _LastResort(MetaPathFinder):
    """Asked for submodules that have no file."""

    def find_spec(self, fullname: str, path: Any, target: Any = None) -> ModuleSpec | None:
        parent_name, _, leaf = fullname.rpartition(".")
        parent = sys.modules.get(parent_name)
        if parent is None or not is_ours(parent):
            return None
        path = f"{parent.__name__}.{leaf}"
        home = parent.__name__ if path in _INNER_PATHS else _PICKLED_PATHS.get(path)
        return None if home is None else ModuleSpec(fullname, Alias(home))


sys.meta_path.append(_LastResort())
