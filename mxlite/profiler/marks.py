"""Spans, counters and markers that a program adds to the trace."""

from typing import Any, Self

from jax.profiler import TraceAnnotation

from ..base import MXNetError


class _Named:
    def __init__(self, name: str) -> None:
        self.name = name

    def __str__(self) -> str:
        return self.name


class Event(_Named):
    """A span of time. Work is deferred, so call `mx.nd.waitall()` before `stop` to count it in."""

    _group = "event"
    _open: TraceAnnotation | None = None

    def start(self) -> None:
        """Begin the span."""
        self._open = TraceAnnotation(self.name, span_of=self._group)
        self._open.__enter__()

    def stop(self) -> None:
        """End the span."""
        if self._open is None:
            raise MXNetError(f"{self.name} has not begun: call start() before stop().")
        self._open.__exit__(None, None, None)
        self._open = None


class Task(Event):
    """A span of time that is reported under a domain."""

    def __init__(self, domain: "Domain", name: str) -> None:
        super().__init__(name)
        self._group = domain.name


class Frame(Task):
    """A span that repeats, such as one step of training."""


class Marker(_Named):
    """A moment in the trace."""

    def __init__(self, domain: "Domain", name: str) -> None:
        super().__init__(name)
        self.domain = domain

    def mark(self, scope: str = "process") -> None:
        """Put the marker in the trace."""
        _note(self.name, domain=self.domain.name, scope=scope)


class Counter(_Named):
    """A number whose changes appear in the trace."""

    def __init__(self, domain: "Domain", name: str, value: int | None = None) -> None:
        super().__init__(name)
        self.domain, self.value = domain, 0
        if value is not None:
            self.set_value(value)

    def set_value(self, value: int) -> None:
        """Replace the number."""
        self.value = int(value)
        _note(self.name, domain=self.domain.name, value=self.value)

    def increment(self, value_change: int) -> None:
        """Add to the number."""
        self.set_value(self.value + value_change)

    def decrement(self, value_change: int) -> None:
        """Subtract from the number."""
        self.increment(-value_change)

    def __iadd__(self, change: int) -> Self:
        self.increment(change)
        return self

    def __isub__(self, change: int) -> Self:
        self.decrement(change)
        return self


class Domain(_Named):
    """A heading for tasks, frames, counters and markers."""

    def new_task(self, name: str) -> Task:
        """Return a Task in this domain."""
        return Task(self, name)

    def new_frame(self, name: str) -> Frame:
        """Return a Frame in this domain."""
        return Frame(self, name)

    def new_counter(self, name: str, value: int | None = None) -> Counter:
        """Return a Counter in this domain."""
        return Counter(self, name, value)

    def new_marker(self, name: str) -> Marker:
        """Return a Marker in this domain."""
        return Marker(self, name)


def _note(name: str, **details: Any) -> None:
    with TraceAnnotation(name, **details):
        pass
