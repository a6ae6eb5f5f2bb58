"""Metrics made from other things: a list of metrics, a function or a name."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from .. import registry
from ..base import as_list
from .base import EvalMetric, Names, alias, check_label_shapes, register

_create_registered = registry.get_create_func(EvalMetric, "metric")


def create(metric: Any, *args: Any, **kwargs: Any) -> EvalMetric:
    """Return a metric for a name, a `get_config()`, a function of (label, output), a metric, or a list of these."""
    if isinstance(metric, type) and issubclass(metric, EvalMetric):
        return metric(*args, **kwargs)
    if isinstance(metric, (list, tuple)):
        return CompositeEvalMetric([create(child, *args, **kwargs) for child in metric])
    if callable(metric) and not isinstance(metric, EvalMetric):
        return CustomMetric(metric, *args, **kwargs)
    return _create_registered(metric, *args, **kwargs)


def _only(arrays: Mapping[str, Any], names: Names) -> Mapping[str, Any]:
    return arrays if names is None else {name: array for name, array in arrays.items() if name in names}


def _joined(results: Iterable[tuple[Any, Any]]) -> tuple[list[str], list[Any]]:
    names, values = [], []
    for name, value in results:
        names += as_list(name)
        values += list(value) if np.ndim(value) and not isinstance(name, str) else as_list(value)
    return names, values


@register
@alias("composite")
class CompositeEvalMetric(EvalMetric):
    """Several metrics updated together. `get` gives a list of names and a list of scores."""

    def __init__(
        self,
        metrics: Iterable[Any] | None = None,
        name: str = "composite",
        output_names: Names = None,
        label_names: Names = None,
    ) -> None:
        self.metrics: list[EvalMetric] = []
        super().__init__(name, output_names, label_names, has_global_stats=True)
        self.metrics = [create(metric) for metric in metrics or ()]

    def add(self, metric: Any) -> None:
        """Add anything that `create` accepts."""
        self.metrics.append(create(metric))

    def get_metric(self, index: int) -> EvalMetric:
        """Return one of the metrics."""
        if not -len(self.metrics) <= index < len(self.metrics):
            raise ValueError(f"There is no metric {index}: {self.name} holds {len(self.metrics)}.")
        return self.metrics[index]

    def update(self, labels: Any, preds: Any) -> None:
        """Give one batch to every metric."""
        for metric in self.metrics:
            metric.update(labels, preds)

    def update_dict(self, labels: Mapping[str, Any], preds: Mapping[str, Any]) -> None:
        """Give one batch of named arrays to every metric."""
        labels, preds = _only(labels, self.label_names), _only(preds, self.output_names)
        for metric in self.metrics:
            metric.update_dict(labels, preds)

    def reset(self) -> None:
        """Reset every metric."""
        for metric in self.metrics:
            metric.reset()

    def reset_local(self) -> None:
        """Start a new window in every metric."""
        for metric in self.metrics:
            metric.reset_local()

    def get(self) -> tuple[list[str], list[Any]]:
        """Return the names and scores of the current window."""
        return _joined(metric.get() for metric in self.metrics)

    def get_global(self) -> tuple[list[str], list[Any]]:
        """Return the names and scores since the last `reset`."""
        return _joined(metric.get_global() for metric in self.metrics)

    def get_config(self) -> dict[str, Any]:
        """Return the arguments from which `create` makes this metric again."""
        return {**super().get_config(), "metrics": [metric.get_config() for metric in self.metrics]}


@register
class CustomMetric(EvalMetric):
    """The mean of `feval(label, output)`, which gets NumPy arrays and returns a score or a (sum, count) pair.

    `feval` runs at `update`, which therefore waits for the outputs.
    """

    def __init__(
        self,
        feval: Callable[..., Any],
        name: str | None = None,
        allow_extra_outputs: bool = False,
        output_names: Names = None,
        label_names: Names = None,
    ) -> None:
        if name is None:
            name = getattr(feval, "__name__", type(feval).__name__)
            name = f"custom({name})" if "<" in name else name
        super().__init__(name, output_names, label_names, has_global_stats=True)
        self._feval = feval
        self._allow_extra_outputs = allow_extra_outputs

    def update(self, labels: Any, preds: Any) -> None:
        """Score one batch."""
        if not self._allow_extra_outputs:
            check_label_shapes(labels, preds)
        for pair in zip(as_list(labels), as_list(preds)):
            result = self._feval(*(item.asnumpy() if hasattr(item, "asnumpy") else item for item in pair))
            total, count = result if isinstance(result, tuple) else (result, 1)
            # A NumPy float32 would turn the running total into one.
            self._add(total.item() if isinstance(total, np.generic) else total, count)

    def get_config(self) -> dict[str, Any]:
        """Raise, since a function cannot be written down as arguments."""
        raise NotImplementedError(f"The metric {self.name} is made from a function, so it has no configuration.")


def from_numpy_function(
    numpy_feval: Callable[..., Any], name: str | None = None, allow_extra_outputs: bool = False
) -> CustomMetric:
    """Return a `CustomMetric` for a function of two NumPy arrays, the label and the output."""
    return CustomMetric(numpy_feval, name, allow_extra_outputs)
