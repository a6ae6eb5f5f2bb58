"""Warnings that point at the user's line."""

import inspect
import os
import traceback
import warnings

_PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__))) + os.sep


def warn(message: str) -> None:
    """Warn from the first caller outside mxlite."""
    level = 1
    for frame, _ in traceback.walk_stack(inspect.currentframe()):
        if not frame.f_code.co_filename.startswith(_PACKAGE):
            break
        level += 1
    warnings.warn(message, stacklevel=level)


class Once:
    """Warns at most once on each topic."""

    def __init__(self) -> None:
        self.topics: set[str] = set()

    def __call__(self, topic: str, message: str) -> None:
        if topic not in self.topics:
            self.topics.add(topic)
            warn(message)
