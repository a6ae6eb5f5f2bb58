"""The progress bar of `fit`."""

import contextlib
import logging
import sys
import time
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ..base import printable
from .history import as_number

_SECONDS_BETWEEN_READINGS = 0.5


def is_interactive() -> bool:
    """Whether a person is watching: standard error is a terminal, or this is a notebook's kernel."""
    ipython = sys.modules.get("IPython")
    in_notebook = ipython is not None and hasattr(ipython.get_ipython(), "kernel")
    return in_notebook or (sys.stderr is not None and sys.stderr.isatty())


def count_batches(iterator: Any) -> int | None:
    """Return the length of an epoch, if the iterator shows it."""
    if hasattr(iterator, "__len__"):
        return len(iterator)
    if hasattr(iterator, "num_data") and getattr(iterator, "batch_size", None):
        whole, rest = divmod(iterator.num_data, iterator.batch_size)
        return whole + bool(rest and getattr(iterator, "last_batch_handle", "pad") == "pad")
    return None


class Progress:
    """One epoch's bar, with the metric's value."""

    def __init__(self, bar: Any, metric: Any) -> None:
        self._bar, self._metric, self._due = bar, metric, time.monotonic()

    def advance(self) -> None:
        """Count a batch. Reading the metric waits for the device, so the bar does it seldom."""
        if time.monotonic() >= self._due:
            self._show(self._metric.get_global_name_value())
            self._due = time.monotonic() + _SECONDS_BETWEEN_READINGS
        self._bar.update()

    def finish(self, train: Mapping[str, float], validation: Mapping[str, float]) -> None:
        """Show the epoch's scores."""
        self._bar.total = self._bar.n
        self._show([*train.items(), *((f"validation {name}", value) for name, value in validation.items())])

    def _show(self, scores: Iterable[tuple[str, float]]) -> None:
        self._bar.set_postfix_str(
            printable(", ".join(f"{name}={as_number(value):.4g}" for name, value in scores)), refresh=False
        )


@contextlib.contextmanager
def progress_bar(title: str, total: int | None, metric: Any) -> Iterator[Progress]:
    """Show a bar, and keep the log's lines above it."""
    from tqdm import tqdm
    from tqdm.contrib.logging import logging_redirect_tqdm

    # tqdm would give a console to a log that has none.
    has_console = any(getattr(handler, "stream", None) in (sys.stdout, sys.stderr) for handler in logging.root.handlers)
    with logging_redirect_tqdm([logging.root] * has_console), tqdm(desc=title, total=total, unit="batch") as bar:
        yield Progress(bar, metric)
