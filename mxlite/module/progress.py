"""The progress bar of `fit`."""

import contextlib
import logging
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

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


@contextlib.contextmanager
def progress_bar(title: str, total: int | None, metric: Any) -> Iterator[Callable[[], None]]:
    """Show a bar with the metric's value, and give the function to call after each batch."""
    from tqdm import tqdm

    # Reading the metric waits for the device, so the bar does it seldom.
    due = time.monotonic()

    def show_metric() -> None:
        nonlocal due
        readings = (f"{name}={value:.4g}" for name, value in metric.get_global_name_value())
        bar.set_postfix_str(", ".join(readings), refresh=False)
        due = time.monotonic() + _SECONDS_BETWEEN_READINGS

    def advance() -> None:
        if time.monotonic() >= due:
            show_metric()
        bar.update()

    def make_room(record: logging.LogRecord) -> bool:
        bar.clear()
        return True

    consoles = [handler for handler in logging.root.handlers if type(handler) is logging.StreamHandler]
    with tqdm(desc=title, total=total, unit="batch", dynamic_ncols=True) as bar, contextlib.ExitStack() as stack:
        for handler in consoles:
            handler.addFilter(make_room)
            stack.callback(handler.removeFilter, make_room)
        yield advance
        bar.total = bar.n
        show_metric()
