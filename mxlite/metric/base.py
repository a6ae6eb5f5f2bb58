"""The class that every metric extends."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from .. import registry
from ..base import MXNetError, as_list, suggest

Names = Sequence[str] | None


def check_label_shapes(labels: Any, preds: Any, wrap: bool = False, shape: bool = False) -> tuple[Any, Any]:
    """Return both arguments if their lengths agree (with `shape`, their shapes). `wrap` puts a lone array in a list."""
    left, right = (labels.shape, preds.shape) if shape else (len(labels), len(preds))
    if left != right:
        what = "shape" if shape else "length"
        hint = "" if shape else " If only some outputs have labels, give the metric output_names and label_names."
        hint = " The batch has no labels: give them to the iterator." if left == 0 else hint
        raise ValueError(f"The labels have {what} {left}, but the predictions have {what} {right}.{hint}")
    if wrap:
        labels, preds = (as_list(item) if hasattr(item, "shape") else item for item in (labels, preds))
    return labels, preds


def select(arrays: Mapping[str, Any], names: Names, what: str) -> list[Any]:
    """Return the named entries of `arrays`, or all of them for None."""
    if names is None:
        return list(arrays.values())
    for name in names:
        if name not in arrays:
            raise MXNetError(
                f"A metric asks for the {what} {name!r}, but there are {list(arrays)}.{suggest(name, arrays)}"
            )
    return [arrays[name] for name in names]


def unusual(**options: tuple[Any, Any]) -> dict[str, Any]:
    """Return the options, given as (value, default), that differ: MXNet's `get_config` leaves them out."""
    return {name: value for name, (value, default) in options.items() if value != default}


class EvalMetric:
    """A running score. A subclass's `update` adds to `sum_metric` and `num_inst`, and `get` gives their ratio.

    `reset_local` starts a new window, as `Speedometer` does. A metric made with `has_global_stats=True` also keeps
    `global_sum_metric` and `global_num_inst`, which only `reset` clears. `higher_is_better` tells early
    stopping which way the score improves, and is None where that is not known.
    """

    higher_is_better: bool | None = None

    sum_metric: Any
    num_inst: Any
    global_sum_metric: Any
    global_num_inst: Any

    def __init__(self, name: Any, output_names: Names = None, label_names: Names = None, **kwargs: Any) -> None:
        registry.reject_slips(type(self), kwargs, ("output_names", "label_names", "has_global_stats"))
        self.name = str(name)
        self.output_names = output_names
        self.label_names = label_names
        self._has_global_stats = kwargs.pop("has_global_stats", False)
        self._kwargs = kwargs
        self.reset()

    def __str__(self) -> str:
        return f"EvalMetric: {dict(self.get_name_value())}"

    def get_config(self) -> dict[str, Any]:
        """Return the arguments from which `create` makes this metric again."""
        names = {"name": self.name, "output_names": self.output_names, "label_names": self.label_names}
        return {**self._kwargs, "metric": type(self).__name__, **names}

    def update(self, labels: Any, preds: Any) -> None:
        """Score one batch, given as a list of labels and a list of outputs."""
        raise NotImplementedError(f"{type(self).__name__} must define update(labels, preds).")

    def update_dict(self, label: Mapping[str, Any], pred: Mapping[str, Any]) -> None:
        """Score one batch of named arrays, using those in `label_names` and `output_names`."""
        self.update(select(label, self.label_names, "label"), select(pred, self.output_names, "output"))

    def reset(self) -> None:
        """Forget everything."""
        self.sum_metric = self.global_sum_metric = 0.0
        self.num_inst = self.global_num_inst = 0

    def reset_local(self) -> None:
        """Start a new window for `get`, and keep the totals of `get_global`."""
        self.sum_metric, self.num_inst = 0.0, 0

    def _score(self, total: Any, count: Any) -> Any:
        return total / count if count else math.nan

    def get(self) -> tuple[Any, Any]:
        """Return the name and the score of the current window; NaN before any update."""
        return self.name, self._score(self.sum_metric, self.num_inst)

    def get_global(self) -> tuple[Any, Any]:
        """Return the name and the score since the last `reset`, or `get()` if the metric keeps no such totals."""
        if not self._has_global_stats:
            return self.get()
        return self.name, self._score(self.global_sum_metric, self.global_num_inst)

    def get_name_value(self) -> list[tuple[str, Any]]:
        """Return `get()` as a list of (name, score) pairs."""
        return _pairs(*self.get())

    def get_global_name_value(self) -> list[tuple[str, Any]]:
        """Return `get_global()` as a list of (name, score) pairs."""
        return _pairs(*self.get_global()) if self._has_global_stats else self.get_name_value()

    def _add(self, total: Any, count: Any) -> None:
        self.sum_metric += total
        self.num_inst += count
        self.global_sum_metric += total
        self.global_num_inst += count


def _pairs(names: Any, values: Any) -> list[tuple[str, Any]]:
    return list(zip(names if isinstance(names, list) else [names], values if isinstance(values, list) else [values]))


register = registry.get_register_func(EvalMetric, "metric")
alias = registry.get_alias_func(EvalMetric, "metric")
