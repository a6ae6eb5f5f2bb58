"""Sums over contexts whose passes are pushed one after another, as those of SyncBatchNorm are.

The first context to come to a *meeting* needs values that the others have not pushed yet. It gets a value that is
still waiting, and the calls that depend on one are held back until all have come.
"""

import functools
import threading
from collections.abc import Sequence
from typing import Any, NamedTuple

from ..base import MXNetError
from .devices import Context
from .kernel import Kernel, Step
from .queue import Queue, queue_for, redirect
from .value import Value


class _Guest(NamedTuple):
    queue: Queue
    given: Value
    total: Value


class _Held(NamedTuple):
    queue: Queue
    step: Step
    inputs: Sequence[Value]
    numbers: Sequence[float]
    outputs: list[Value]


class _Gate:
    """Stands in for the queue of a context that is at a meeting. It is also the `queue` of the values that wait."""

    def __init__(self, ctx: Context, meetings: "_Meetings") -> None:
        self.ctx, self.queue, self._meetings = ctx, queue_for(ctx), meetings
        self.device, self.step_for = self.queue.device, self.queue.step_for

    def push(self, step: Step, inputs: Sequence[Value], numbers: Sequence[float]) -> list[Value]:
        if not _is_waiting(inputs):
            return self.queue.push(step, inputs, numbers)
        outputs = [Value(item, None, self.device, self) for item in step.outputs]  # type: ignore[arg-type]
        self._meetings.held.append(_Held(self.queue, step, tuple(inputs), numbers, outputs))
        return list(outputs)

    def flush(self, value: Value | None = None) -> None:
        self._meetings.give_up()

    request = flush


def _is_waiting(values: Sequence[Value]) -> bool:
    return any(isinstance(value.queue, _Gate) for value in values)


@functools.lru_cache(maxsize=64)
def _adding(count: int) -> Kernel:
    def add(numbers: Any, *arrays: Any) -> list[Any]:
        return [sum(arrays[1:], arrays[0])]

    return Kernel(add, "sum over contexts", operations=count)


class _Meetings:
    """One thread's open meetings, oldest first: how many contexts each is for, and those that have come."""

    def __init__(self) -> None:
        self.open: list[tuple[int, dict[str, _Guest]]] = []
        self.held: list[_Held] = []
        self._gates: dict[str, _Gate] = {}

    def join(self, value: Value, ctx: Context, count: int) -> Value:
        wanted, guests = next((meeting for meeting in self.open if ctx.label not in meeting[1]), (count, {}))
        if wanted != count or any(guest.given.spec is not value.spec for guest in guests.values()):
            self.give_up(f"{ctx.label} has come to another such layer than {', '.join(guests)}")
        if not guests:
            self.open.append((count, guests))
        if ctx.label not in self._gates:
            redirect(ctx, self._gates.setdefault(ctx.label, _Gate(ctx, self)))
        gate = self._gates[ctx.label]
        total = Value(value.spec, None, gate.device, gate)  # type: ignore[arg-type]
        guests[ctx.label] = _Guest(gate.queue, value, total)
        if len(guests) == count:
            self._close()
        return total

    def _close(self) -> None:
        """End the oldest meeting, and push the calls that need wait no longer."""
        guests = self.open.pop(0)[1].values()
        given = [guest.given for guest in guests]
        kernel, specs = _adding(len(given)), [value.spec for value in given]
        sums = [_Held(queue, queue.step_for(kernel, 0, specs), given, (), [total]) for queue, _, total in guests]
        calls, self.held = sums + self.held, []
        for call in calls:
            if _is_waiting(call.inputs):
                self.held.append(call)
                continue
            for value in call.outputs:
                value.queue = call.queue
            call.queue.push(call.step, call.inputs, call.numbers, call.outputs)
        while self._gates and not self.open:
            gate = self._gates.popitem()[1]
            redirect(gate.ctx, gate.queue)

    def give_up(self, reason: str = "") -> None:
        """Let every meeting go on with those that have come, so that no array is lost, and raise."""
        count, guests = self.open[0]
        reason = reason or f"a result is needed when only {', '.join(guests)} has run it"
        while self.open:
            self._close()
        raise MXNetError(
            f"SyncBatchNorm shares its statistics between {count} contexts, but {reason}. Run each pass on all of them "
            "before reading or moving its results, or give the layer the number of contexts (num_devices, or ndev)."
        )


_local = threading.local()


def sum_over_contexts(value: Value, ctx: Context, count: int) -> Value:
    """Return the sum of the values that `count` contexts give. Their first calls meet, then their second, and so on."""
    if not hasattr(_local, "meetings"):
        _local.meetings = _Meetings()
    return _local.meetings.join(value, ctx, count)
