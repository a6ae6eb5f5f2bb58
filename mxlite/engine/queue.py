"""Pending calls: appending them, taking them to be run, and committing their results."""

import itertools
import operator
import os
import sys
import threading
import time
import weakref
from collections.abc import Iterable, Sequence
from typing import Any

from ..base import MXNetError
from . import policy
from .backlog import Backlog
from .compile.program import Program
from .devices import Context, Device, device_for
from .host import fork
from .host.signals import Uninterrupted
from .kernel import Kernel, Step, known_steps
from .policy import Event, Pending, settings
from .run import Run, compile_all
from .schedule import schedule_for, wiring_for
from .value import Failure, Spec, Value, failures

_queues: "weakref.WeakSet[Queue]" = weakref.WeakSet()
_listing = threading.Lock()

_SPEC = operator.attrgetter("spec")
_flat = itertools.chain.from_iterable


class Queue:
    """The calls that one thread has pushed for one device and that have not run yet.

    Another thread that needs one of their results starts them, so each queue has a lock. Nobody holds two, and no
    program is compiled under one.
    """

    def __init__(self, device: Device) -> None:
        self.device = device
        self._backlog = Backlog()
        # Freeing these as their run begins would have the two threads wait for each other in the allocator.
        self._spent: list[Any] = []
        self._lock = threading.RLock()
        self._clear()
        with _listing:
            _queues.add(self)

    def _clear(self) -> None:
        # Each call's step, its inputs followed by its outputs, and its numbers.
        self.calls: list[tuple[Step, tuple[Value, ...], Sequence[float]]] = []
        self._pending = Pending()
        self._on_host: set[int] = set()

    def step_for(self, kernel: Kernel, count: int, specs: Iterable[Spec]) -> Step:
        """Check a kernel against the specs of its inputs, from a cache. Wrong shapes raise here."""
        target = settings.first_cpu_target if self.device.is_cpu else self.device.platform
        return (known_steps.heavy if kernel.heavy else known_steps.light)(kernel, target, count, *specs)

    def push(
        self, step: Step, inputs: Sequence[Value], numbers: Sequence[float], outputs: list[Value] | None = None
    ) -> list[Value]:
        """Add a call. It counts only from the line that appends it, so an interrupt before that is harmless.

        One that was held back brings the `outputs` that it has been given already.
        """
        if self._pending.start_before(step):
            self.flush()
        for value in inputs:
            if value.queue is not self:
                if value.queue is not None:
                    if value.data is None:
                        value.queue.flush()
                elif value.device is None and id(value) not in self._on_host:
                    self._on_host.add(id(value))
                    self._pending.nbytes += value.spec.nbytes
        if failures:
            _refuse_failed(inputs)
        if outputs is None:
            outputs = []
            for item in step.outputs:
                outputs.append(Value(item, None, self.device, self))
        with self._lock:
            self.calls.append((step, (*inputs, *outputs), numbers))
            self._pending.add(step)
        if settings.naive:
            self.flush()
        return outputs

    def report(self, event: Event) -> None:
        """Start the pending calls if the policy says so."""
        if self._pending.start_at(event):
            self.flush()

    def request(self, value: Value) -> None:
        """Run the pending calls, of which one makes a value that is about to be read."""
        pending = self._pending
        self.flush(value if pending.after_update else None)
        is_ready = getattr(value.data, "is_ready", None)
        if is_ready and pending.footprint <= policy.BRIEF_BYTES and self.device.is_cpu:
            deadline = time.perf_counter() + policy.MAX_POLLING_SECONDS
            while not is_ready() and time.perf_counter() < deadline:
                pass

    def flush(self, first: Value | None = None) -> None:
        """Run all pending calls, beginning with those that `first` needs. JAX runs compiled ones in the background."""
        errors: dict[Program, Exception] = {}
        # The calls are taken anew after a compile, since more may have come, and fewer results may be held.
        while (missing := self._start(first, errors)) is not None:
            errors |= compile_all(missing)

    def _start(self, first: Value | None, errors: dict[Program, Exception]) -> list[Program] | None:
        """Run the calls and commit their results. If that takes another try, return the programs to compile first."""
        with self._lock:
            if not (calls := self.calls):
                self._clear()
                return None
            # This runs once a step, so its loops over values are all in C.
            steps, mentioned, numbers = zip(*calls)
            firsts: dict[Value, int] = {}
            mentions = tuple(map(firsts.setdefault, _flat(mentioned), itertools.count()))
            values, wiring = list(firsts), wiring_for(self.device, steps, mentions)
            del firsts
            held = bytes(map(operator.gt, map(sys.getrefcount, values), wiring.references))
            schedule = schedule_for(wiring, held, values.index(first) if first and first.data is None else None)
            run = Run(self.device, schedule, values, held, errors)
            if run.missing:
                return run.missing
            if schedule.watched:
                self._backlog.make_room(schedule.watched)
            with Uninterrupted():
                # A signal's handler that saves the weights may have run the calls meanwhile, or added some.
                if self.calls is not calls or len(calls) != len(steps):
                    return []
                self._spent = run.spent
                if (token := run.execute(list(_flat(numbers)))) is not None:
                    self._backlog.add(schedule.watched, token)
                for slot in schedule.results:
                    values[slot].data = run.data[slot]
                self._clear()
            return None


def _refuse_failed(inputs: Sequence[Value]) -> None:
    """Raise a known failure before it spreads: the results of an update would take the place of sound weights."""
    for value in inputs:
        if isinstance(value.data, Failure):
            raise MXNetError(value.data.message)


class _Local(threading.local):
    def __init__(self) -> None:
        self.by_device: dict[Device, Queue] = {}
        self.by_label: dict[str, Queue] = {}


_local = _Local()


def queue_for(ctx: Context) -> Queue:
    """Return this thread's queue for the device behind a context."""
    try:
        return _local.by_label[ctx.label]
    except KeyError:
        pass
    device = device_for(ctx)
    return _local.by_label.setdefault(ctx.label, _local.by_device.setdefault(device, Queue(device)))


def redirect(ctx: Context, queue: Any) -> None:
    """Have this thread's calls for a context go to `queue`, or to something with its methods."""
    _local.by_label[ctx.label] = queue


def specialize(kernel: Kernel, inputs: Sequence[Value], ctx: Context, count: int = 0) -> Step:
    """Check a kernel against its inputs' shapes and dtypes, from a cache, without pushing it."""
    return queue_for(ctx).step_for(kernel, count, map(_SPEC, inputs))


def push_step(step: Step, inputs: Sequence[Value], ctx: Context, numbers: Sequence[float] = ()) -> list[Value]:
    """Push a step that was specialized for these inputs, and return its pending outputs."""
    return queue_for(ctx).push(step, inputs, numbers)


def push(kernel: Kernel, inputs: Sequence[Value], ctx: Context, numbers: Sequence[float] = ()) -> list[Value]:
    """Push a call of `kernel` and return its pending outputs. Wrong shapes raise here."""
    queue = queue_for(ctx)
    return queue.push(queue.step_for(kernel, len(numbers), map(_SPEC, inputs)), inputs, numbers)


def report(event: Event) -> None:
    """Tell this thread's queues of an event. Drop references to replaced values first, or they cannot be donated."""
    for queue in _local.by_device.values():
        queue.report(event)


def wait_all() -> None:
    """Run the pending calls of every thread, and wait for them."""
    with _listing:
        queues = list(_queues)
    for queue in queues:
        queue.flush()
    for device in {queue.device for queue in queues}:
        device.wait()


_stopped: list[Queue] = []


def _before_fork() -> None:
    """Leave no run half done and no array unfinished, since the child has no threads to finish them."""
    _listing.acquire()
    for queue in list(_queues):
        queue._lock.acquire()
        _stopped.append(queue)
    for device in () if fork.is_child else {queue.device for queue in _stopped}:
        device.wait()


def _after_fork_in_parent() -> None:
    while _stopped:
        _stopped.pop()._lock.release()
    _listing.release()


def _after_fork_in_child() -> None:
    _after_fork_in_parent()
    if fork.is_child:
        settings.enter("never")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork_in_parent, after_in_child=_after_fork_in_child)
