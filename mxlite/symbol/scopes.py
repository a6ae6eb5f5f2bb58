"""The names and attributes that a `with` block chooses for the symbols that its thread makes."""

import threading
from collections.abc import Mapping
from typing import Any, ClassVar, Self


class _HasCurrent(type):
    """Gives a class `current`: the thread's innermost active instance, which can also be assigned."""

    @property
    def current(cls: Any) -> Any:
        return cls._innermost()

    @current.setter
    def current(cls: Any, scope: Any) -> None:
        cls._current.value = scope


class Scoped(metaclass=_HasCurrent):
    """A base of classes whose instances become `current` for the length of a `with` block."""

    _current: ClassVar[threading.local]
    _root: ClassVar[type]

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


class NameManager(Scoped):
    """Numbers unnamed symbols by their kind. As a `with` block it starts the numbers afresh."""

    def __init__(self) -> None:
        self._counter: dict[str, int] = {}

    def get(self, name: str | None, hint: str) -> str:
        """Return `name` if it is given, and otherwise `hint` with its next number."""
        if name:
            return name
        number = self._counter.get(hint, 0)
        self._counter[hint] = number + 1
        return f"{hint}{number}"


class Prefix(NameManager):
    """A `with` block that puts `prefix` before the names of its operators."""

    def __init__(self, prefix: str) -> None:
        super().__init__()
        self._prefix = prefix

    def get(self, name: str | None, hint: str) -> str:
        """Return the given or automatic name, after the prefix."""
        return self._prefix + super().get(name, hint)


class AttrScope(Scoped):
    """A `with` block whose symbols get these attributes, and those of the blocks around it, unless they set them."""

    def __init__(self, **kwargs: str) -> None:
        for name, value in kwargs.items():
            if not isinstance(value, str):
                raise ValueError(f"The attribute {name!r} must be a string, not {value!r}.")
        self._own = self._attr = kwargs

    def get(self, attr: Mapping[str, str] | None) -> dict[str, str]:
        """Return the scope's attributes, overridden by `attr`."""
        return {**self._attr, **(attr or {})}

    def __enter__(self) -> Self:
        self._attr = self._innermost().get(self._own)
        return super().__enter__()
