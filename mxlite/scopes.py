"""Settings that a `with` block chooses for its thread."""

import threading
from typing import Any, ClassVar, Self


class _Current:
    """The innermost active instance, readable on the class and assignable as `_current.value`."""

    def __get__(self, instance: Any, owner: Any) -> Any:
        return owner._innermost()


class Scoped:
    """A base of classes whose instances become `current` for the length of a `with` block."""

    _current: ClassVar[threading.local]
    _root: ClassVar[type]
    current: ClassVar[Any] = _Current()

    def __init_subclass__(cls) -> None:
        if Scoped in cls.__bases__:
            cls._current, cls._root = threading.local(), cls

    @classmethod
    def _innermost(cls) -> Any:
        if getattr(cls._current, "value", None) is None:
            cls._current.value = cls._root()
        return cls._current.value

    def __enter__(self) -> Self:
        vars(self).setdefault("_outer", []).append(self._innermost())
        self._current.value = self
        return self

    def __exit__(self, *error: object) -> None:
        self._current.value = vars(self)["_outer"].pop()
