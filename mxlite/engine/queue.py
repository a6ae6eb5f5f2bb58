"""Pending calls: pushing them, and starting them."""

import contextlib
import itertools
import operator
import os
import sys
import threading
import time
import weakref
from collections.abc import Iterator, Sequence

import jax

from . import run
from .backlog import MIN_BYTES, Backlog
from .devices import Context, Device, device_for
from .host.signals import Uninterrupted
from .kernel import Kernel, Step, step_for
from .schedule import schedule_for, wiring_for
from .value import Value

MAX_PENDING_CALLS = 400
MAX_PENDING_BYTES = 512 * 2**20
MAX_WAITING_ROUNDS = 16
# Calls that touch no more than this take about as long to start as to run.
BRIEF_BYTES = 2 * 2**20
MAX_POLLING_SECONDS = 2e-4
READ_ROUNDS_BEFORE_HOLDING = 8
MAX_HELD_BYTES = 32 * 2**20

# One lock for all queues: a thread may flush another's, and a donation must not race with a new reference.
_lock = threading.RLock()
_queues: "weakref.WeakSet[Queue]" = weakref.WeakSet()
_naive = os.environ.get("MXNET_ENGINE_TYPE") == "NaiveEngine"

# The reference count that `map` finds for an item which only its list holds.
_UNHELD = next(map(sys.getrefcount, [object()]))
_DATA, _DEVICE, _SPEC = map(operator.attrgetter, ("data", "device", "spec"))
_flat = itertools.chain.from_iterable


class Queue:
    """The calls that one thread has pushed for one device and that have not run yet."""

    def __init__(self, device: Device) -> None:
        self.device = device
        self.platform = device.platform
        self.after_backward = self.after_update = False
        # Whether a result of the latest round was read after its update, and of how many in a row before it.
        self.was_read, self.read_rounds = False, 0
        self.latest: list[int] = []
        self.backlog = Backlog()
        self._clear()
        with _lock:
            _queues.add(self)

    def _clear(self) -> None:
        # Each call's step, its inputs followed by its outputs, and its numbers.
        self.calls: list[tuple[Step, tuple[Value, ...], Sequence[float]]] = []
        self.cuts: tuple[int, ...] = ()
        self.heavy: list[Step] = []
        self.on_host: set[int] = set()
        self.nbytes = self.footprint = 0

    def push(self, step: Step, inputs: Sequence[Value], numbers: Sequence[float]) -> list[Value]:
        """Add a call. It counts only from the line that appends it, so an interrupt before that is harmless."""
        with _lock:
            heavy = step.kernel.heavy
            # A repeated heavy step means a loop; fusing its rounds would make a new program for each length.
            is_new_round = heavy and (self.after_update or step in self.heavy)
            if is_new_round or len(self.calls) >= MAX_PENDING_CALLS or self.nbytes > MAX_PENDING_BYTES:
                self.flush()
            for value in inputs:
                if value.data is None:
                    if value.queue is not self:
                        value.queue.flush()
                elif value.device is None and id(value) not in self.on_host:
                    self.on_host.add(id(value))
                    self.nbytes += value.spec.nbytes
            outputs = []
            for item in step.outputs:
                outputs.append(Value(item, None, self.device, self))
            self.calls.append((step, (*inputs, *outputs), numbers))
            self.nbytes += step.nbytes
            self.footprint += step.footprint
            if heavy:
                self.heavy.append(step)
                self.after_update = False
            if _naive:
                self.flush()
            return outputs

    def cut(self) -> None:
        """End a round of training. One so small that starting it costs more than running it waits for the next."""
        with _lock:
            can_wait = self.footprint <= BRIEF_BYTES and len(self.cuts) < MAX_WAITING_ROUNDS
            if self.heavy and can_wait and not self.after_update:
                self.cuts += (len(self.calls),)
                self.heavy, self.after_backward = [], False
                return
        self.flush()

    def end_update(self) -> None:
        """End a round with its update. In a loop that reads a result next, hold it for that read to say which."""
        if self.heavy:
            self.read_rounds = self.read_rounds + 1 if self.was_read else 0
            self.was_read, self.after_update = False, True
        if not self.heavy or self.read_rounds < READ_ROUNDS_BEFORE_HOLDING or self.footprint > MAX_HELD_BYTES:
            self.flush()

    def request(self, value: Value) -> None:
        """Start a value of this queue that is about to be read, unless it has started already."""
        if self.after_update and (value.data is None or id(value) in self.latest):
            self.was_read = True
        if value.data is None:
            is_brief = self.footprint <= BRIEF_BYTES and self.platform == "cpu"
            self.flush(value if self.after_update and self.heavy else None)
            # Waking this thread would take about as long as the run does.
            deadline = time.perf_counter() + MAX_POLLING_SECONDS
            while is_brief and not value.is_ready() and time.perf_counter() < deadline:
                pass

    def flush(self, awaited: Value | None = None) -> None:
        """Start all pending calls, which JAX runs in the background. Those that `awaited` needs may go first."""
        is_large = self.footprint > MIN_BYTES and self.platform == "cpu"
        if is_large:
            self.backlog.make_room(self.footprint)
        with _lock:
            self.after_backward = False
            if not self.calls:
                return
            # This runs once a step, so its loops over values are all in C.
            steps, mentioned, numbers = zip(*self.calls)
            values = list(dict.fromkeys(_flat(mentioned)))
            slots = tuple(map(dict(zip(values, itertools.count())).__getitem__, _flat(mentioned)))
            wiring = wiring_for(self.device, steps, slots, self.cuts, _UNHELD)
            held = bytes(map(operator.gt, map(sys.getrefcount, values), wiring.references))
            schedule = schedule_for(wiring, held, values.index(awaited) if awaited and awaited.data is None else None)
            data = list(map(_DATA, values))
            for slot in itertools.compress(
                itertools.count(), map(operator.is_not, map(_DEVICE, values), itertools.repeat(self.device))
            ):
                data[slot] = run.adopt(values[slot], self.device, bool(held[slot]))
            stages = run.prepare(schedule, data)
            with Uninterrupted(), jax.enable_x64(True):
                run.execute(stages, data, list(_flat(numbers)))
                for slot in schedule.results:
                    values[slot].data = data[slot]
                if is_large:
                    self.backlog.add(self.footprint, data[schedule.witness] if schedule.results else None)
                self._clear()
            if self.after_update:
                self.latest = list(map(id, map(values.__getitem__, schedule.results)))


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


def specialize(kernel: Kernel, inputs: Sequence[Value], ctx: Context, count: int = 0) -> Step:
    """Check a kernel against its inputs' shapes and dtypes, from a cache, without pushing it."""
    return step_for(kernel, queue_for(ctx).platform, count, *map(_SPEC, inputs))


def push_step(step: Step, inputs: Sequence[Value], ctx: Context, numbers: Sequence[float] = ()) -> list[Value]:
    """Push a step that was specialized for these inputs, and return its pending outputs."""
    return queue_for(ctx).push(step, inputs, numbers)


def push(kernel: Kernel, inputs: Sequence[Value], ctx: Context, numbers: Sequence[float] = ()) -> list[Value]:
    """Push a call of `kernel` and return its pending outputs. Wrong shapes raise here."""
    queue = queue_for(ctx)
    step = step_for(kernel, queue.platform, len(numbers), *map(_SPEC, inputs))
    return queue.push(step, inputs, numbers)


def flush() -> None:
    """Start this thread's pending calls. Drop references to replaced values first, or they cannot be donated."""
    for queue in _local.by_device.values():
        queue.flush()


def end_update() -> None:
    """Like `flush`, after an optimizer's step."""
    for queue in _local.by_device.values():
        queue.end_update()


def mark_backward(ctx: Context) -> None:
    """Note that a backward pass is pending, for `cut_after_backward`."""
    queue_for(ctx).after_backward = True


def cut_after_backward() -> None:
    """End the round if a backward pass is pending. Called as a training pass begins, it gives each its own program."""
    for queue in _local.by_device.values():
        if queue.after_backward:
            queue.cut()


def wait_all() -> None:
    """Run the pending calls of every thread, and wait for them."""
    with _lock:
        queues = list(_queues)
        for queue in queues:
            queue.flush()
        for platform in {queue.platform for queue in queues}:
            for array in jax.live_arrays(platform):
                with contextlib.suppress(RuntimeError):  # a failure is raised where its array is read
                    array.block_until_ready()


@contextlib.contextmanager
def naive(enabled: bool = True) -> Iterator[None]:
    """Run every call as it is pushed, as `MXNET_ENGINE_TYPE=NaiveEngine` does for a whole process."""
    global _naive
    before, _naive = _naive, enabled
    try:
        yield
    finally:
        _naive = before


def set_bulk_size(size: int) -> int:
    """Accept MXNet's hint on how many calls to run together; the engine chooses for itself. Return its limit."""
    return MAX_PENDING_CALLS


def bulk(size: int) -> contextlib.AbstractContextManager[None]:
    """Accept the hint of `set_bulk_size` for one block."""
    return contextlib.nullcontext()
