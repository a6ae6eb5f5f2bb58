"""Changing how the engine works for a block of code. Each switch holds for the whole process."""

import contextlib
from collections.abc import Iterator

from .policy import Event, settings
from .queue import report


@contextlib.contextmanager
def compiling(mode: str) -> Iterator[None]:
    """Work as under `MXLITE_COMPILE=mode`, for the calls that are pushed in the block."""
    report(Event.RESULT)
    settings.enter(mode)
    try:
        yield
        report(Event.RESULT)
    finally:
        settings.leave(mode)


def repeatable() -> contextlib.AbstractContextManager[None]:
    """Give the same bits in this block, whatever the process has run before."""
    return compiling("always" if settings.mode == "auto" else settings.mode)


@contextlib.contextmanager
def naive(enabled: bool = True) -> Iterator[None]:
    """Run every call as it is pushed, as under `MXNET_ENGINE_TYPE=NaiveEngine`."""
    before, settings.naive = settings.naive, enabled
    try:
        yield
    finally:
        settings.naive = before


def set_bulk_size(size: int) -> int:
    """Accept MXNet's hint on how many calls to run together, and return the previous one. The engine chooses itself."""
    before, settings.bulk_size = settings.bulk_size, int(size)
    return before


@contextlib.contextmanager
def bulk(size: int) -> Iterator[None]:
    """Accept the hint of `set_bulk_size` for one block."""
    before = set_bulk_size(size)
    try:
        yield
    finally:
        set_bulk_size(before)
