"""Statistics of a network's arrays, collected as it trains."""

import logging
import math
import re
from collections.abc import Callable
from typing import Any

from .base import MXNetError, as_list
from .executor import Executor
from .ndarray import NDArray


def _root_mean_square(array: NDArray) -> NDArray:
    return array.astype("float32", copy=False).norm() / math.sqrt(array.size)


class Monitor:
    """Applies `stat_func` to the outputs and arguments whose names match `pattern`, once in `interval` batches.

    The default statistic is the root mean square. `monitor_all` adds each operator's inputs. Only the batches that
    are monitored run operator by operator: the others keep their full speed.
    """

    def __init__(
        self,
        interval: int,
        stat_func: Callable[[NDArray], Any] | None = None,
        pattern: str = ".*",
        sort: bool = False,
        monitor_all: bool = False,
    ) -> None:
        if interval < 1:
            raise MXNetError(f"A monitor's interval is a number of batches, at least 1, not {interval}.")
        self.interval, self.stat_func = interval, stat_func or _root_mean_square
        self.re_prog, self.sort, self.monitor_all = re.compile(pattern), sort, monitor_all
        self.exes: list[Executor] = []
        self.queue: list[tuple[int, str, Any]] = []
        self.activated = False
        self.step = 0

    def stat_helper(self, name: str | bytes, array: NDArray) -> None:
        """Queue the statistic of one array, if its name matches."""
        name = name.decode() if isinstance(name, bytes) else name
        if self.activated and self.re_prog.match(name):
            self.queue.append((self.step, name, self.stat_func(array)))

    def install(self, exe: Executor) -> None:
        """Watch an executor."""
        if exe not in self.exes:
            self.exes.append(exe)
        self._connect()

    def uninstall(self, exe: Executor) -> None:
        """Stop watching an executor."""
        if exe in self.exes:
            self.exes.remove(exe)
            exe.set_monitor_callback(None)

    def tic(self) -> None:
        """Begin a batch. Call it before `forward`."""
        if self.step % self.interval == 0:
            self.queue, self.activated = [], True
            self._connect()
        self.step += 1

    def toc(self) -> list[tuple[int, str, str]]:
        """End a batch, and return (batch number, name, statistic as text) for each array seen since `tic`."""
        if not self.activated:
            return []
        for exe in self.exes:
            for name, array in (*exe.arg_dict.items(), *exe.aux_dict.items()):
                self.stat_helper(name, array)
        entries, self.queue, self.activated = self.queue, [], False
        self._connect()
        if self.sort:
            entries.sort(key=lambda entry: entry[1])
        return [(step, name, "".join(f"{_shown(item)}\t" for item in as_list(stat))) for step, name, stat in entries]

    def toc_print(self) -> None:
        """End a batch, and log what `toc` returns."""
        for step, name, text in self.toc():
            logging.info("Batch: %7d %-30s %s", step, name, text)

    def _connect(self) -> None:
        for exe in self.exes:
            exe.set_monitor_callback(self.stat_helper if self.activated else None, self.monitor_all)


def _shown(stat: Any) -> str:
    if not isinstance(stat, NDArray):
        return str(stat)
    values = stat.asnumpy()
    return str(values[0] if values.shape == (1,) else values)
