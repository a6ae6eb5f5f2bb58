"""Automatic names for symbols."""

from .scopes import Scoped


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
