"""Noticing mistakes in training that MXNet lets through, without ever making a step wait."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from ..engine import Value, resolve

_MAX_INTERVAL = 64


class Sampler:
    """Keeps a value now and then, examines it once it has been computed, and warns at most once.

    It looks at the first calls, and then ever more rarely, down to one call in 64.
    """

    def __init__(self) -> None:
        self._calls = 0
        self._due: float = 0
        self._held: tuple[Value, Callable[[np.ndarray], str | None]] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Sampler, ()

    def is_due(self) -> bool:
        """Count a call, and say whether to `keep` a value from it."""
        self._calls += 1
        if self._held is not None:
            self._examine()
        return self._held is None and self._calls >= self._due

    def keep(self, value: Value, complaint: Callable[[np.ndarray], str | None]) -> None:
        """Hold a value until `complaint` can say what is wrong with it, if anything."""
        self._held, self._due = (value, complaint), self._calls + min(1 + self._calls // 4, _MAX_INTERVAL)
        self._examine()

    def _examine(self) -> None:
        if self._held is not None and self._held[0].is_ready():
            (value, complaint), self._held = self._held, None
            if message := complaint(np.array(resolve(value))):
                self._due = float("inf")
                warnings.warn(message, stacklevel=5)


def divergence(name: str, values: np.ndarray) -> str | None:
    """Complain of a parameter that is no longer finite."""
    if np.isfinite(values).all():
        return None
    return (
        f"Training has diverged: {name} holds NaN or infinity. Check the data for NaN, or try a lower learning rate "
        "or mx.gradients.clip_global_norm."
    )


def stray_labels(loss: str, classes: int, labels: np.ndarray) -> str | None:
    """Complain of labels beyond the last class."""
    if not (labels >= classes).any():
        return None
    return (
        f"{loss} got the label {float(np.nanmax(labels)):g}, which it treats as {classes - 1}, since there are "
        f"{classes} classes. Count labels from 0, or widen the last layer."
    )
