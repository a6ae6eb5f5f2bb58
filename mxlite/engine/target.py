"""The platform that code is being traced for, so that an operator can choose the body that suits it."""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar

_platform: ContextVar[str | None] = ContextVar("platform", default=None)


def on_cpu() -> bool:
    """Whether the engine is tracing for a CPU. Outside the engine the platform is unknown, and this is False."""
    return _platform.get() == "cpu"


@contextlib.contextmanager
def targeting(platform: str | None) -> Iterator[None]:
    """Declare the platform for the code traced in this block."""
    token = _platform.set(platform)
    try:
        yield
    finally:
        _platform.reset(token)
