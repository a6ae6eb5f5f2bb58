"""Classes that can be created by name: initializers, optimizers, metrics and users' own families."""

import difflib
import inspect
import json
from collections.abc import Callable, Collection, Iterable
from typing import Any, Generic, TypeVar

from .base import MXNetError, suggest, warn

Item = TypeVar("Item")
Class = TypeVar("Class", bound=type)


class UnknownNameError(MXNetError, ValueError):
    """Nothing is registered under a name."""


class Registry(Generic[Item]):
    """The subclasses of `base` by name, whatever its case. `nickname` is what errors call them."""

    def __init__(self, base: type[Item], nickname: str) -> None:
        self.base = base
        self.nickname = nickname
        self.classes: dict[str, type[Item]] = get_registry(base, copy=False)

    def register(self, klass: Class, name: str | None = None) -> Class:
        """Register a class under `name`, or under its own, and return it."""
        if not (isinstance(klass, type) and issubclass(klass, self.base)):
            raise TypeError(f"Only a subclass of {self.base.__name__} can be registered, not {klass!r}.")
        key = (name or klass.__name__).lower()
        if self.classes.get(key, klass) is not klass:
            warn(f"{klass!r} replaces {self.classes[key]!r} as the {self.nickname} {key!r}.")
        self.classes[key] = klass
        return klass  # type: ignore[return-value]

    def alias(self, *names: str) -> Callable[[Class], Class]:
        """Return a decorator that registers a class under each of `names`."""

        def decorate(klass: Class) -> Class:
            for name in names:
                self.register(klass, name)
            return klass

        return decorate

    def find(self, name: str) -> type[Item]:
        """Return the class with this name."""
        if name.lower() not in self.classes:
            raise UnknownNameError(
                f"Unknown {self.nickname} {name!r}.{suggest(name, self.classes)} "
                f"The registered ones are: {', '.join(sorted(self.classes))}."
            )
        return self.classes[name.lower()]

    def create(self, /, *args: Any, **kwargs: Any) -> Item:
        """Make an instance from a name and arguments, or from a description. An instance is returned as it is.

        A description is a dict of arguments with the name under the nickname, that dict as JSON, or the JSON
        `["name", {arguments}]`.
        """
        if not args and self.nickname not in kwargs:
            raise TypeError(f"create() needs the name of the {self.nickname}.")
        what, *rest = args or (kwargs.pop(self.nickname),)
        if isinstance(what, str) and not what.startswith(("[", "{")):
            return self.find(what)(*rest, **kwargs)
        if not isinstance(what, (str, dict, self.base)):
            raise TypeError(f"Expected a name or an instance of {self.base.__name__}, but got {what!r}.")
        if rest or kwargs:
            raise TypeError(f"The {self.nickname} {what!r} is complete, and takes no further arguments.")
        if isinstance(what, self.base):
            return what
        return self.create(**(what if isinstance(what, dict) else self._arguments(str(what))))

    def _arguments(self, text: str) -> dict[str, Any]:
        try:
            described = json.loads(text)
        except (ValueError, RecursionError):
            described = None
        match described:
            case [str(name), dict(arguments)]:
                return {**arguments, self.nickname: name}
            case dict():
                return described
        raise MXNetError(f'{text[:200]!r} describes no {self.nickname}: expected the JSON ["name", {{arguments}}].')


_tables: dict[type, dict[str, Any]] = {}


def get_registry(base_class: type, copy: bool = True) -> dict[str, Any]:
    """Return the classes registered for a base class, by name."""
    table = _tables.setdefault(base_class, {})
    return dict(table) if copy else table


def get_register_func(base_class: type, nickname: str) -> Callable[..., Any]:
    """Return `Registry.register` for a base class."""
    return Registry(base_class, nickname).register


def get_alias_func(base_class: type, nickname: str) -> Callable[..., Any]:
    """Return `Registry.alias` for a base class."""
    return Registry(base_class, nickname).alias


def get_create_func(base_class: type, nickname: str) -> Callable[..., Any]:
    """Return `Registry.create` for a base class."""
    return Registry(base_class, nickname).create


def _arguments_of(klass: type) -> list[str]:
    """Return the names that the constructors of a class and of its bases take."""
    signatures = [inspect.signature(vars(each)["__init__"]) for each in klass.__mro__ if "__init__" in vars(each)]
    parameters = [item for signature in signatures for item in list(signature.parameters.values())[1:]]
    named = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)
    return list(dict.fromkeys(item.name for item in parameters if item.kind in named))


def reject_unknown(klass: type, leftover: Iterable[str]) -> None:
    """Raise for the first of the keywords that no constructor of `klass` took, and name the nearest that one takes."""
    for name in leftover:
        known = _arguments_of(klass)
        raise TypeError(
            f"{klass.__name__} got the unknown argument {name!r}.{suggest(name, known)} It takes: {', '.join(known)}."
        )


def reject_slips(klass: type, given: Iterable[str], meant: Collection[str]) -> None:
    """Where any keyword is allowed, raise for one that nearly spells one of `meant` and is no argument of `klass`."""
    near = [name for name in given if name not in meant and difflib.get_close_matches(name, meant, cutoff=0.9)]
    reject_unknown(klass, [name for name in near if name not in _arguments_of(klass)])
