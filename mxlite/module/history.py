"""What `fit` returns: the scores, rate, gradient norm and time of each epoch."""

import math
from collections.abc import Iterable, KeysView
from typing import Any, NamedTuple

import numpy as np

from ..base import import_extra, printable

Scores = dict[str, float]


class Epoch(NamedTuple):
    """One row of a history."""

    epoch: int
    train: Scores
    validation: Scores
    learning_rate: float
    gradient_norm: float
    seconds: float


def as_number(value: Any) -> float:
    """Return a number, or an array's only one, as a float. A program's own metric may give a table or a text: NaN."""
    try:
        return float(np.asarray(value.asnumpy() if hasattr(value, "asnumpy") else value).item())
    except (TypeError, ValueError):
        return math.nan


def as_scores(pairs: Iterable[tuple[Any, Any]]) -> Scores:
    """Return a metric's names and values as a dict, in which a repeated name is numbered: "accuracy", "accuracy 2"."""
    scores: Scores = {}
    for name, value in pairs:
        names = (f"{name} {count}" if count > 1 else str(name) for count in range(1, len(scores) + 2))
        scores[next(each for each in names if each not in scores)] = as_number(value)
    return scores


def _column(field: str, doc: str) -> Any:
    return property(lambda self: [getattr(row, field) for row in self.rows], doc=doc)


def _by_name(scores: list[Scores]) -> dict[str, list[float]]:
    names = dict.fromkeys(name for each in scores for name in each)
    return {name: [each.get(name, math.nan) for each in scores] for name in names}


class History:
    """The finished epochs of a run. It prints as a table, and renders as one in a notebook."""

    def __init__(self, rows: Iterable[Epoch] = ()) -> None:
        self.rows = list(rows)

    epoch = _column("epoch", "Each epoch's number, as the log gives it.")
    learning_rate = _column("learning_rate", "The rate of each epoch's last update.")
    gradient_norm = _column("gradient_norm", "The joint norm of the gradients of that update, before clipping.")
    seconds = _column("seconds", "The time that each epoch took, with its validation.")

    @property
    def train(self) -> dict[str, list[float]]:
        """For each name of the training metric, its value in each epoch."""
        return _by_name([row.train for row in self.rows])

    @property
    def validation(self) -> dict[str, list[float]]:
        """For each name of the validation metric, its value after each epoch."""
        return _by_name([row.validation for row in self.rows])

    def to_dict(self) -> dict[str, list[Any]]:
        """Return the columns by name, as `pandas.DataFrame` takes them."""
        parts = {"train": self.train, "validation": self.validation}
        scores = {f"{part}/{name}": values for part, named in parts.items() for name, values in named.items()}
        return {"epoch": self.epoch, **scores} | {field: getattr(self, field) for field in Epoch._fields[3:]}

    def keys(self) -> KeysView[str]:
        """Return the names of the columns."""
        return self.to_dict().keys()

    def __getitem__(self, column: str) -> list[Any]:
        return self.to_dict()[column]

    def __len__(self) -> int:
        return len(self.rows)

    def _table(self, style: str) -> str:
        from tabulate import tabulate

        columns = {printable(name): values for name, values in self.to_dict().items()}
        return str(tabulate(columns, headers="keys", tablefmt=style, floatfmt=".4g"))

    def __repr__(self) -> str:
        return self._table("simple")

    def _repr_html_(self) -> str:
        return self._table("html")

    def plot(self) -> Any:
        """Draw each metric, the rate and the gradient norm against the epoch. Return the Matplotlib axes."""
        pyplot = import_extra("matplotlib.pyplot", "plot")
        parts = {"train": self.train, "validation": self.validation}
        names = list(dict.fromkeys([*self.train, *self.validation]))
        count = len(names) + 2
        rows = math.ceil(count / 4)
        columns = math.ceil(count / rows)
        figure = pyplot.figure(figsize=(3.2 * columns, 2.6 * rows), layout="constrained")
        axes = [figure.add_subplot(rows, columns, at + 1) for at in range(count)]
        for ax, name in zip(axes, names):
            for colour, (part, named) in enumerate(parts.items()):
                if name in named:
                    ax.plot(self.epoch, named[name], ".-", color=f"C{colour}", label=part)
            ax.legend()
        for ax, values in zip(axes[-2:], (self.learning_rate, self.gradient_norm)):
            ax.plot(self.epoch, values, ".-", color="C7")
            ax.set_ylim(bottom=0)
        for ax, title in zip(axes, [*names, "learning rate", "gradient norm"]):
            ax.set_title(title, parse_math=False)
            ax.set_xlabel("epoch")
            ax.xaxis.get_major_locator().set_params(integer=True)
        return axes
