"""Moving the averages that layers such as BatchNorm keep."""

import functools
from typing import Any

from .. import engine
from ..context import Context
from ..engine import Kernel, Value
from ..tape import Entry
from .cell import Cell, assign_all


@functools.lru_cache(maxsize=256)
def averaging(momenta: tuple[float, ...], heavy: bool = False) -> Kernel:
    """Return the kernel that takes moving averages and then one observation for each, and gives the new averages."""

    def function(numbers: Any, *arrays: Any) -> list[Any]:
        pairs = zip(momenta, arrays, arrays[len(momenta) :])
        return [keep * average + (1 - keep) * seen.astype(average.dtype) for keep, average, seen in pairs]

    return Kernel(function, "moving averages", heavy, tuple((at, at) for at in range(len(momenta))))


def observe(entry: Entry | None, kernel: Kernel, averages: list[Cell], observed: list[Value], ctx: Context) -> None:
    """Move moving averages towards what a training pass observed: in backward on a CPU, and at once on a GPU."""

    def commit() -> None:
        assign_all(averages, engine.push(kernel, [array.value for array in averages] + observed, ctx))

    if ctx.device_type == "gpu":
        commit()
    elif entry is not None:
        entry.after = commit
