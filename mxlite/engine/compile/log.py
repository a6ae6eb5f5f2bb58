"""The record of compiles, and the warning for a loop that keeps causing them."""

import collections
import sys
import traceback
from collections.abc import Sequence
from typing import NamedTuple

from ...base import is_inside, warn
from ..kernel import Step

# More than the buckets or image sizes that a program usually settles on.
ROUNDS_BEFORE_WARNING = 40


class Compile(NamedTuple):
    """The record of one compile. `cached` says that the disk cache had the program."""

    kernels: tuple[str, ...]
    heavy: bool
    seconds: float
    cached: bool


class CompileLog:
    """How many programs this process has compiled, and the latest of them."""

    def __init__(self) -> None:
        self.count = 0
        self.latest: collections.deque[Compile] = collections.deque(maxlen=1000)
        # For a place in the user's code and a list of kernels: in how many flushes it compiled.
        self._rounds: collections.Counter[int] = collections.Counter()
        self._previous: dict[int, Sequence[Step]] = {}
        self._has_warned = False

    def add(self, record: Compile) -> None:
        """Note a compile that has finished."""
        self.count += 1
        self.latest.append(record)

    def since(self, count: int) -> list[Compile]:
        """Return the compiles made since `self.count` was `count`."""
        return list(self.latest)[max(0, len(self.latest) - (self.count - count)) :]

    def watch(self, programs: Sequence[Sequence[Step]]) -> None:
        """Take note of the programs that one flush is about to compile. Warn, once, if its line keeps doing so."""
        if self._has_warned:
            return
        if len(self._rounds) > 1000:
            self._rounds.clear()
            self._previous.clear()
        stack = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_stack(sys._getframe())]
        place = tuple(item for item in stack if not is_inside(item[0]))
        by_key = {hash((place, *(step.kernel.name for step in steps))): steps for steps in programs}
        self._rounds.update(by_key.keys())
        for key, steps in by_key.items():
            if self._rounds[key] >= ROUNDS_BEFORE_WARNING:
                self._has_warned = True
                names = ", ".join(dict.fromkeys(step.kernel.name for step in steps))
                message = f"This line has had {names} compiled {self._rounds[key]} times, which is slow: "
                warn(message + _cause(self._previous[key], steps))
                self._previous.clear()
                return
            if self._rounds[key] >= ROUNDS_BEFORE_WARNING - 1:
                self._previous[key] = steps


def _cause(before: Sequence[Step], now: Sequence[Step]) -> str:
    for old, new in zip(before, now):
        if old.kernel is not new.kernel and (old.inputs == new.inputs or len(old.inputs) != len(new.inputs)):
            return (
                f"the attributes or the graph behind {new.kernel.name} differ each time. Pass what varies as an array, "
                "and keep the sequence of operations the same."
            )
        for first, second in zip(old.inputs, new.inputs):
            if first is not second:
                return (
                    f"the shapes keep changing, lately from {first} to {second}, and each needs its own program. "
                    "Pad or bucket the data to a few shapes."
                )
    return "the calls are connected differently each time. Keep the sequence of operations the same."


compiles = CompileLog()
