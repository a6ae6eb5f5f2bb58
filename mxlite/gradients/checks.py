"""Noticing mistakes in training that MXNet lets through, without holding up the steps."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..base import Once, is_float
from ..engine import Value, resolve
from ..engine.sparse import entries_of
from ..engine.value import Failure

# Says what is wrong with some elements, if anything.
Complaint = Callable[[np.ndarray], str | None]

_MAX_INTERVAL = 64
_MAX_HELD_ELEMENTS = 2**18


class Sampler:
    """Keeps values, and examines them from time to time: at the first calls, and in the end at one in 64.

    The values that it holds decide which programs the engine forms, so it lets go of them by the count of calls, and
    never by a clock. Of one that is not ready by then, it keeps the bare array.
    """

    def __init__(self, once: Once | None = None) -> None:
        self._once = once or Once()
        self._calls = self._due = self._size = 0
        self._held: dict[tuple[str, Complaint], list[Value]] = {}
        self._earlier: dict[tuple[str, Complaint], list[Value]] = {}
        self._started: dict[tuple[str, Complaint], list[Any]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Sampler, ()

    def is_due(self) -> bool:
        """Count a call, and say whether it is time to `examine`."""
        self._calls += 1
        return self._calls >= self._due or self._size > _MAX_HELD_ELEMENTS

    def keep(self, value: Value, topic: str, complaint: Complaint) -> None:
        """Hold a value to be examined, unless there has been a warning on the topic."""
        if topic not in self._once.topics:
            self._held.setdefault((topic, complaint), []).append(value)
            self._size += value.spec.nbytes // value.spec.dtype.itemsize

    def drop(self) -> None:
        """Let go of what has not been examined."""
        self._held, self._earlier, self._started, self._size = {}, {}, {}, 0

    def examine(self, wait: bool = False) -> None:
        """Examine what has been computed by now, or with `wait` all."""
        held, self._held, self._size = self._held, {}, 0
        earlier, self._earlier = self._earlier, {}
        started, self._started = self._started, {}
        self._due = self._calls + min(1 + self._calls // 4, _MAX_INTERVAL)
        for key in dict.fromkeys([*started, *earlier, *held]):
            # A computed value is held for one interval, by the end of which nothing will take over its buffer.
            due = [value for value in earlier.get(key, ()) if wait or not isinstance(value.data, Failure | None)]
            for value in dict.fromkeys(held.get(key, ())):
                (due if wait or value.device is None else self._earlier.setdefault(key, [])).append(value)
            parts = []
            for array in [*started.get(key, ()), *map(entries_of, map(resolve, due))]:
                if isinstance(array, np.ndarray) or not array.is_deleted() and (wait or array.is_ready()):
                    parts.append(np.asarray(array).ravel())
                elif not array.is_deleted():
                    self._started.setdefault(key, []).append(array)
            topic, complaint = key
            if parts and (message := complaint(np.concatenate(parts) if parts[1:] else parts[0])):
                self._once(topic, message)


def divergence(name: str, values: np.ndarray, allows_infinity: bool = False) -> str | None:
    """Complain of a parameter or an output that is no longer a number."""
    if not is_float(values.dtype) or not (np.isnan(values) if allows_infinity else ~np.isfinite(values)).any():
        return None
    return (
        f"Training has diverged: {name} holds NaN{'' if allows_infinity else ' or infinity'}. Look for NaN in the "
        "data, lower the learning rate, or clip gradients; `with mx.gradients.detect_anomaly():` finds where it begins."
    )
