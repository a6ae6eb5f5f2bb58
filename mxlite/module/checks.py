"""Noticing that a Module's training has diverged."""

import contextvars
from collections.abc import Mapping
from functools import partial

import numpy as np

from ..base import MXNetError, Once, is_float
from ..gradients.checks import Sampler, divergence
from ..ndarray import NDArray
from .executor_group import DataParallelExecutorGroup

# NaN soon reaches all of an output, so its first elements tell.
_SAMPLE = 4096

fitting = contextvars.ContextVar("fitting", default=False)
"""Whether `fit` is running. It stops, where a program's own loop is left to skip or undo the step."""


class Diverged(MXNetError):
    """The weights are no longer finite."""


def refuse_diverged(weights: Mapping[str, NDArray]) -> None:
    """Raise if a weight is not finite. This waits for them."""
    for name, array in weights.items():
        if is_float(np.dtype(array.dtype)) and not np.isfinite(array.asnumpy()).all():
            raise Diverged(
                f"Training has diverged: {name} holds NaN or infinity, so fit stops and saves nothing of this epoch. "
                "To find the first such value, run it from sound weights inside `with mx.gradients.detect_anomaly():`. "
                "Usually the data has a NaN, or the learning rate is too high: see also fit(clip_global_norm=)."
            )


class Watch:
    """Examines the outputs of a module's training passes now and then, once they have been computed."""

    def __init__(self, group: DataParallelExecutorGroup, once: Once) -> None:
        self._group, self._sampler = group, Sampler(once)

    def after_forward(self) -> None:
        """Note one training pass."""
        if self._sampler.is_due():
            for name, array in zip(self._group.output_names, self._group.execs[0].outputs):
                self._sampler.keep(array.stored, "nan", partial(self._lost, name))
            self._sampler.examine()

    def forget(self) -> None:
        """Let go of the outputs that have not been examined, since the weights have been replaced."""
        self._sampler.drop()

    def _lost(self, name: str, values: np.ndarray) -> str | None:
        complaint = divergence(name, values[:_SAMPLE], allows_infinity=True)
        if complaint and fitting.get():
            refuse_diverged(self._group.changing_weights())
        return complaint
