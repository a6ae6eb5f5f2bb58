"""The switches for NumPy semantics, which `mx.npx` also offers, and a few queries about the process."""

import functools
import inspect
import os
import threading
from collections.abc import Callable
from typing import Any, TypeVar

from .context import gpu_memory_info, num_gpus

Decorated = TypeVar("Decorated")


class _Switches(threading.local):
    """`shape` makes -1, not 0, the unknown size. `array` makes blocks and loaders give `mx.np` arrays."""

    shape = False
    array = False


_switches = _Switches()


class _Scope:
    """A `with` block that sets one switch, and restores it afterwards."""

    def __init__(self, switch: str, active: bool) -> None:
        self._switch, self._active = switch, bool(active)
        self._previous: list[bool] = []

    def __enter__(self) -> "_Scope":
        self._previous.append(getattr(_switches, self._switch))
        setattr(_switches, self._switch, self._active)
        return self

    def __exit__(self, *exception: object) -> None:
        setattr(_switches, self._switch, self._previous.pop())


def is_np_shape() -> bool:
    """Whether shapes follow NumPy on this thread: `()` and sizes of 0 are real, and -1 is an unknown size."""
    return _switches.shape


def is_np_array() -> bool:
    """Whether Gluon makes `mx.np` arrays on this thread."""
    return _switches.array


def set_np_shape(active: bool) -> bool:
    """Turn NumPy's shapes on or off, and return the previous setting."""
    if _switches.array and not active:
        raise ValueError("NumPy's shapes cannot be turned off while its arrays are on: call npx.reset_np() for both.")
    previous, _switches.shape = _switches.shape, bool(active)
    return previous


def set_np(shape: bool = True, array: bool = True) -> None:
    """Turn NumPy's shapes and arrays on or off for this thread."""
    if array and not shape:
        raise ValueError("NumPy's arrays need its shapes: with array=True, shape must be True as well.")
    _switches.shape, _switches.array = bool(shape), bool(array)


def reset_np() -> None:
    """Turn NumPy's shapes and arrays off."""
    set_np(shape=False, array=False)


def np_shape(active: bool = True) -> _Scope:
    """Return a context manager that turns NumPy's shapes on or off."""
    return _Scope("shape", active)


def np_array(active: bool = True) -> _Scope:
    """Return a context manager that turns NumPy's arrays on or off."""
    return _Scope("array", active)


def _switched_on(switch: str, target: Any) -> Any:
    """Make a function, or every method and property of a class, inherited ones too, run with a switch on."""
    if inspect.isclass(target):
        for name in dir(target):
            member = inspect.getattr_static(target, name)
            if isinstance(member, property) and member.fget:
                setattr(target, name, member.getter(_switched_on(switch, member.fget)))
            elif isinstance(member, (staticmethod, classmethod)) and not name.startswith("__"):
                setattr(target, name, type(member)(_switched_on(switch, member.__func__)))
            elif inspect.isfunction(member) and name not in ("__setattr__", "__getattr__", "__del__"):
                setattr(target, name, _switched_on(switch, member))
        return target
    if not callable(target):
        raise TypeError(f"use_np decorates a function or a class, not an object of type {type(target).__name__}.")

    @functools.wraps(target)
    def within_scope(*args: Any, **kwargs: Any) -> Any:
        with _Scope(switch, True):
            return target(*args, **kwargs)

    return within_scope


def use_np_shape(func: Decorated) -> Decorated:
    """Decorate a function or class so that it runs with NumPy's shapes."""
    return _switched_on("shape", func)


def use_np_array(func: Decorated) -> Decorated:
    """Decorate a function or class so that it runs with NumPy's arrays."""
    return _switched_on("array", func)


def use_np(func: Decorated) -> Decorated:
    """Decorate a function or class so that it runs with NumPy's shapes and arrays."""
    return use_np_shape(use_np_array(func))


def set_module(module: str | None) -> Callable[[Decorated], Decorated]:
    """Return a decorator that sets the module under which a function or class is shown."""

    def decorate(target: Decorated) -> Decorated:
        if module is not None:
            target.__module__ = module
        return target

    return decorate


def get_gpu_count() -> int:
    """Return the number of GPUs."""
    return num_gpus()


def get_gpu_memory(gpu_dev_id: int) -> tuple[int, int]:
    """Return the free and the total memory of a GPU, in bytes."""
    return gpu_memory_info(gpu_dev_id)


def getenv(name: str) -> str | None:
    """Return an environment variable, or None."""
    return os.environ.get(name)


def setenv(name: str, value: str | None) -> None:
    """Set an environment variable, or with None remove it."""
    if value is None:
        os.environ.pop(name, None)
    else:
        os.environ[name] = value
