"""Statistics of gradients, as a table or a chart."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..base import Shape, import_extra, printable, suggest
from ..kvstore.collective import sum_devices
from ..ndarray import NDArray
from ..ndarray.sparse_array import elements_of
from .sources import collect


class Row(NamedTuple):
    """The statistics of one gradient. `nonfinite` counts its NaN and infinite elements, which the norm includes."""

    name: str
    shape: Shape
    norm: float
    max_abs: float
    zero_fraction: float
    nonfinite: int


class Report(Sequence[Row]):
    """Rows, found by position or by name, that print as a table and render as one in a notebook."""

    def __init__(self, rows: Iterable[Row]) -> None:
        self._rows = list(rows)

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str):
            named = {row.name: row for row in self._rows}
            if key not in named:
                raise KeyError(f"The report has no gradient named {key!r}.{suggest(key, named)}")
            return named[key]
        return Report(self._rows[key]) if isinstance(key, slice) else self._rows[key]

    def _table(self, style: str) -> str:
        from tabulate import tabulate

        sides = ["left", *["right"] * (len(Row._fields) - 1)] if self._rows else None
        return str(tabulate(map(_cells, self._rows), Row._fields, style, disable_numparse=True, colalign=sides))

    def __repr__(self) -> str:
        return self._table("plain")

    def _repr_html_(self) -> str:
        return self._table("html")


def _cells(row: Row) -> tuple[str, ...]:
    # Rounding must not make a gradient with a few live elements look all zero.
    zeros = min(row.zero_fraction, 0.999) if row.zero_fraction < 1 else 1
    figures = f"{row.norm:.4g}", f"{row.max_abs:.4g}", f"{zeros:.3f}", str(row.nonfinite)
    return printable(row.name), str(row.shape), *figures


def _measure(name: str, copies: list[NDArray]) -> Row:
    with np.errstate(over="ignore", invalid="ignore"):
        if copies[0].stype == "default":
            elements = np.sum([array.asnumpy().astype(np.float64) for array in copies], axis=0)
        else:
            elements = elements_of(*sum_devices([copies])).astype(np.float64)
        sizes = np.abs(elements).ravel()
        norm = float(np.linalg.norm(sizes))
    zeros = (copies[0].size - np.count_nonzero(sizes)) / copies[0].size if copies[0].size else 0.0
    nonfinite = sizes.size - int(np.isfinite(sizes).sum())
    return Row(name, copies[0].shape, norm, float(sizes.max(initial=0)), float(zeros), nonfinite)


def report(source: Any) -> Report:
    """Return a row of statistics for each gradient of `source`, summed over devices.

    Gradients of inputs and intermediate results follow those of the parameters. `source` is as for `zero_grad`.
    """
    return Report(_measure(name, copies) for name, copies in collect(source, others=True).items())


def plot(source: Any, ax: Any = None) -> Any:
    """Draw the norm of each gradient of `source`, or of a report, on a log scale. Return the Matplotlib axes."""
    rows = source if isinstance(source, Report) else report(source)
    if ax is None:
        pyplot = import_extra("matplotlib.pyplot", "plot")
        _, ax = pyplot.subplots(figsize=(7, min(1 + 0.25 * len(rows), 100)), layout="constrained")
    lengths = [row.norm if np.isfinite(row.norm) else 0 for row in rows]
    ax.barh(range(len(rows)), lengths)
    if any(lengths):
        ax.set_xscale("log")
    for position, (row, length) in enumerate(zip(rows, lengths)):
        if not length:
            note = " not finite" if row.norm else " all zero"
            ax.text(0, position, note, transform=ax.get_yaxis_transform(), va="center", color="tab:red")
    ax.set_yticks(range(len(rows)), [row.name for row in rows], parse_math=False)
    ax.set_ylim(max(len(rows), 1) - 0.5, -0.5)
    ax.set_xlabel("norm of the gradient")
    return ax
