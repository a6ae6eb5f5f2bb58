"""Pending calls: pushing them, flushing them, and reading their results."""

import contextlib
import itertools
import math
import operator
import os
import sys
import threading
import weakref
from collections.abc import Iterator, Sequence
from typing import Any

import jax
import numpy as np

from ..base import MXNetError, Shape
from ..context import Context
from . import run
from .backlog import Backlog
from .devices import Device, device_for
from .interrupts import Uninterrupted
from .kernel import Kernel, Step, step_for
from .schedule import schedule_for, wiring_for
from .value import Failure, Value

MAX_PENDING_CALLS = 400
MAX_PENDING_BYTES = 512 * 2**20
MAX_WAITING_ROUNDS = 16
MAX_WAITING_BYTES = 2 * 2**20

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
        self.after_backward = False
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
            # A repeated heavy step means a loop; fusing its rounds would make a new program for each length.
            if step in self.heavy or len(self.calls) >= MAX_PENDING_CALLS or self.nbytes > MAX_PENDING_BYTES:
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
            if step.kernel.heavy:
                self.heavy.append(step)
            if _naive:
                self.flush()
            return outputs

    def cut(self) -> None:
        """End a round of training. One so small that starting it costs more than running it waits for the next."""
        with _lock:
            if self.heavy and self.footprint <= MAX_WAITING_BYTES and len(self.cuts) < MAX_WAITING_ROUNDS:
                self.cuts += (len(self.calls),)
                self.heavy, self.after_backward = [], False
                return
        self.flush()

    def flush(self) -> None:
        """Start all pending calls. JAX runs them in the background."""
        is_large = self.footprint > MAX_WAITING_BYTES and self.device.platform == "cpu"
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
            schedule = schedule_for(wiring, held)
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


class _Local(threading.local):
    def __init__(self) -> None:
        self.by_device: dict[Device, Queue] = {}
        self.by_label: dict[str, Queue] = {}


_local = _Local()


def _queue(ctx: Context) -> Queue:
    try:
        return _local.by_label[ctx.label]
    except KeyError:
        pass
    device = device_for(ctx)
    return _local.by_label.setdefault(ctx.label, _local.by_device.setdefault(device, Queue(device)))


def specialize(kernel: Kernel, inputs: Sequence[Value], ctx: Context, count: int = 0) -> Step:
    """Check a kernel against its inputs' shapes and dtypes, from a cache, without pushing it."""
    return step_for(kernel, _queue(ctx).device.platform, count, *map(_SPEC, inputs))


def push_step(step: Step, inputs: Sequence[Value], ctx: Context, numbers: Sequence[float] = ()) -> list[Value]:
    """Push a step that was specialized for these inputs, and return its pending outputs."""
    return _queue(ctx).push(step, inputs, numbers)


def push(kernel: Kernel, inputs: Sequence[Value], ctx: Context, numbers: Sequence[float] = ()) -> list[Value]:
    """Push a call of `kernel` and return its pending outputs. Wrong shapes raise here."""
    queue = _queue(ctx)
    step = step_for(kernel, queue.device.platform, len(numbers), *map(_SPEC, inputs))
    return queue.push(step, inputs, numbers)


def flush() -> None:
    """Start this thread's pending calls. Drop references to replaced values first, or they cannot be donated."""
    for queue in _local.by_device.values():
        queue.flush()


def mark_backward(ctx: Context) -> None:
    """Note that a backward pass is pending, for `cut_after_backward`."""
    _queue(ctx).after_backward = True


def cut_after_backward() -> None:
    """End the round if a backward pass is pending. Called as a training pass begins, it gives each its own program."""
    for queue in _local.by_device.values():
        if queue.after_backward:
            queue.cut()


def resolve(value: Value) -> Any:
    """Return a value's JAX or NumPy array. It is valid only while the caller holds `value`."""
    if value.data is None:
        value.queue.flush()
    if isinstance(value.data, Failure):
        raise MXNetError(value.data.message)
    return value.data


def read(value: Value, offset: int = 0, shape: Shape | None = None) -> np.ndarray:
    """Wait for a value and return a writable NumPy copy of it, or of the elements that fill `shape` from `offset`."""
    try:
        if shape is None:
            return np.array(resolve(value), order="C")
        return np.asarray(resolve(value)).reshape(-1)[offset : offset + math.prod(shape)].reshape(shape).copy()
    except jax.errors.JaxRuntimeError as error:
        raise MXNetError(f"Computing this array failed: {error}") from None


def wait(value: Value) -> None:
    """Wait until a value has been computed."""
    try:
        jax.block_until_ready(resolve(value))
    except jax.errors.JaxRuntimeError as error:
        raise MXNetError(f"Computing this array failed: {error}") from None


def wait_all() -> None:
    """Run the pending calls of every thread, and wait for them."""
    with _lock:
        queues = list(_queues)
        for queue in queues:
            queue.flush()
        for platform in {queue.device.platform for queue in queues}:
            for array in jax.live_arrays(platform):
                with contextlib.suppress(RuntimeError):  # a failure is raised where its array is read
                    array.block_until_ready()


def place(value: Value, ctx: Context) -> Value:
    """Return `value` if it can serve on `ctx` as it is, or else a copy on that device."""
    if value.device is None or value.device is (device := _queue(ctx).device):
        return value
    return Value(value.spec, device.put(resolve(value)), device, None)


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
