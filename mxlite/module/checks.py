"""Noticing the mistakes that MXNet lets through, without ever making a step wait."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ..base import is_float
from ..engine import Value, resolve
from ..ndarray import NDArray
from .executor_group import DataParallelExecutorGroup
from .losses import Loss
from .notices import Once

_MAX_INTERVAL = 64
_MAX_HELD_LABELS = 2**18
_SAMPLE = 4096
_ADVICE = "Look for NaN in the data, lower the learning rate, or clip gradients; mx.gradients.report shows the layer."


class Watch:
    """Keeps recent labels and outputs, and from time to time examines those that have been computed by then."""

    def __init__(self, group: DataParallelExecutorGroup, losses: Callable[[], list[Loss]], once: Once) -> None:
        self._group, self._losses, self._once = group, losses, once
        self._steps, self._due, self._size = 0, 2, 0
        self._labels: dict[str, list[Value]] = {}
        self._outputs: list[tuple[str, Value]] = []
        self._limits: dict[str, tuple[Loss, int]] | None = None

    def after_forward(self) -> None:
        """Note one training pass."""
        group = self._group
        if self._limits is None:
            self._limits = self._find_limits()
        self._steps += 1
        if self._steps >= self._due or self._size > _MAX_HELD_LABELS:
            self._due = self._steps + min(self._steps, _MAX_INTERVAL)
            self._examine(wait=False)
        if self._steps == self._due - 1 and not self._outputs:
            self._outputs = [(name, array.value) for name, array in zip(group.output_names, group.execs[0].outputs)]
        for name, feed in zip(group.label_names, group.label_arrays or ()):
            if name in self._limits:
                for _, array in feed:
                    self._labels.setdefault(name, []).append(array.value)
                    self._size += array.size

    def settle(self, params: Mapping[str, NDArray]) -> None:
        """Examine all that is held, and the parameters. This waits, so it is for the end of an epoch."""
        self._examine(wait=True)
        if "nan" not in self._once.topics:
            for name, array in params.items():
                if is_float(np.dtype(array.dtype)) and not np.isfinite(array.asnumpy()).all():
                    self._once("nan", f"Training has diverged: {name} holds NaN or infinity. {_ADVICE}")
                    break

    def _find_limits(self) -> dict[str, tuple[Loss, int]]:
        group, limits = self._group, {}
        exe = group.execs[0]
        shapes = {name: array.shape for name, array in zip(group.output_names, exe.outputs)}
        for loss in self._losses():
            if loss.label is not None and loss.label in group.label_names:
                output = f"{loss.name}_output"
                if output not in shapes:
                    internals = group.symbol.get_internals()
                    known = {name: array.shape for name, array in exe.arg_dict.items()}
                    shapes = dict(zip(internals.list_outputs(), internals.infer_shape(**known)[1]))
                if classes := loss.count_classes(shapes[output], exe.arg_dict[loss.label].shape):
                    limits[loss.label] = loss, classes
        return limits

    def _examine(self, wait: bool) -> None:
        held, self._labels, self._size = self._labels, {}, 0
        for name, values in held.items():
            ready = [_read(value).ravel() for value in dict.fromkeys(values) if wait or value.is_ready()]
            if ready:
                self._check_labels(name, np.concatenate(ready))
        if all(wait or value.is_ready() for _, value in self._outputs):
            outputs, self._outputs = self._outputs, []
            for name, value in outputs:
                if is_float(value.spec.dtype) and np.isnan(_read(value).ravel()[:_SAMPLE]).any():
                    self._once("nan", f"Training has diverged: {name} holds NaN. {_ADVICE}")

    def _check_labels(self, name: str, labels: np.ndarray) -> None:
        loss, classes = (self._limits or {})[name]
        wrong = labels[~((labels >= 0) & (labels < classes)) & (labels != loss.ignored)]
        if wrong.size:
            self._once(
                "labels",
                f"{name} holds the label {float(wrong[0]):g}, but {loss.name} has {classes} classes, numbered 0 to "
                f"{classes - 1}. Count labels from 0, widen the last layer, or set use_ignore and ignore_label.",
            )


def _read(value: Value) -> np.ndarray:
    return np.asarray(resolve(value))


def check_order(module: Any, iterator: Any, once: Once) -> None:
    """Warn if an iterator serves the module's inputs in another order, since a batch is matched by position."""
    for kind in ("data", "label"):
        served = _names(getattr(iterator, f"provide_{kind}", None))
        if len(served) > 1:
            bound = _names(getattr(module, f"{kind}_shapes"))
            if served != bound and sorted(served) == sorted(bound):
                once(
                    "order",
                    f"The iterator serves {served}, but the module was bound to {bound}, and arrays are matched by "
                    f"position: they are being swapped. Bind with the iterator's provide_{kind}.",
                )


def _names(descs: Sequence[Any] | None) -> list[str]:
    return [desc[0] for desc in descs or ()]
