"""Noticing the mistakes in a Module's data and results that MXNet lets through."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from ..base import Once
from ..gradients.checks import Complaint, Sampler, divergence
from ..ndarray import NDArray
from .executor_group import DataParallelExecutorGroup
from .losses import Loss

# NaN soon reaches all of an output, so its first elements tell.
_SAMPLE = 4096


class Watch:
    """Has all the labels of a module's training passes examined, and now and then the outputs."""

    def __init__(self, group: DataParallelExecutorGroup, losses: Callable[[], list[Loss]], once: Once) -> None:
        self._group, self._losses, self._once = group, losses, once
        self._sampler = Sampler(once)

    def after_forward(self) -> None:
        """Note one training pass."""
        group, sampler, complaints = self._group, self._sampler, self._complaints
        for name, feed in zip(group.label_names, group.label_arrays or ()):
            if name in complaints:
                for _, array in feed:
                    sampler.keep(array.value, "labels", complaints[name])
        if sampler.is_due():
            for name, array in zip(group.output_names, group.execs[0].outputs):
                sampler.keep(array.value, "nan", partial(_lost_output, name))
            sampler.examine()

    def settle(self, params: Mapping[str, NDArray]) -> None:
        """Examine all that is held, and the parameters. This waits, so it is for the end of an epoch."""
        for name, array in params.items():
            self._sampler.keep(array.value, "nan", partial(divergence, name))
        self._sampler.examine(wait=True)

    @cached_property
    def _complaints(self) -> dict[str, Complaint]:
        """The check of each label that holds class numbers."""
        group = self._group
        complaints: dict[str, Complaint] = {}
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
                    complaints[loss.label] = partial(_stray_labels, loss, classes)
        return complaints


def _lost_output(name: str, values: np.ndarray) -> str | None:
    return divergence(name, values[:_SAMPLE], allows_infinity=True)


def _stray_labels(loss: Loss, classes: int, labels: np.ndarray) -> str | None:
    wrong = labels[~((labels >= 0) & (labels < classes)) & (labels != loss.ignored)]
    if not wrong.size:
        return None
    return (
        f"{loss.label} holds the label {float(wrong[0]):g}, but {loss.name} has {classes} classes, numbered 0 to "
        f"{classes - 1}. Count labels from 0, widen the last layer, or set use_ignore and ignore_label."
    )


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
