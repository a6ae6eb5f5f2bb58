"""Running a schedule on real buffers: each stage in its tier, with donation and failure."""

import itertools
import operator
import weakref
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from .compile.log import compiles
from .compile.program import Executable, Program
from .devices import Device
from .host import fork
from .interpreting import interpret
from .policy import MAX_HOST_COPY_BYTES, promotions
from .schedule import Schedule, Stage
from .sparse import Sparse
from .target import is_interpreted
from .value import Failure, Value

_DATA, _DEVICE = operator.attrgetter("data"), operator.attrgetter("device")
# Arrays on several devices may share a host value. It moves to the first that uses it, and the others keep copies.
_copies: weakref.WeakKeyDictionary[Value, dict[Device, jax.Array]] = weakref.WeakKeyDictionary()


def compile_all(programs: Sequence[Program]) -> dict[Program, Exception]:
    """Compile programs, and return the errors of those that failed. It changes no value if it is interrupted."""
    compiles.watch([program.steps for program in programs])
    failures = {}
    for program in programs:
        try:
            program.compile()
        except Exception as error:
            failures[program] = error
            promotions.forget(program)
    return failures


class Run:
    """A schedule with its values, and the choice of how each stage runs this time.

    Attributes:
        data: Each slot's buffer.
        missing: The programs that must be compiled before it can be executed.
        spent: The arrays that have given up their buffers.
    """

    def __init__(
        self, device: Device, schedule: Schedule, values: list[Value], held: bytes, failures: dict[Program, Exception]
    ) -> None:
        self.data = data = list(map(_DATA, values))
        self.missing: list[Program] = []
        self.spent: list[Any] = []
        self._device, self._values, self._held, self._failures = device, values, held, failures
        # A stage with its executable, with its error, or with None to be interpreted.
        self._tasks: list[tuple[Stage, Executable | Exception | None]] = []
        self._divided: list[Program] = []
        self._kinds = set(map(type, data))
        # A compiled program takes no residuals of the interpreter's. The interpreter takes any.
        self._interpreted = {
            slot for slot in schedule.bundles if isinstance(data[slot], dict) and is_interpreted(*data[slot])
        }
        for stage in schedule.stages:
            self._choose(stage)

    def _choose(self, stage: Stage) -> None:
        program, is_cpu = stage.program, self._device.is_cpu
        is_promoted = promotions.is_promoted(program)
        if not is_promoted and program.donated:
            replaced = map(self.data.__getitem__, stage.inputs[: program.donated])
            is_promoted = promotions.hasten(program, (item.nbytes for item in replaced if isinstance(item, jax.Array)))
        if is_cpu and not (is_promoted and self._interpreted.isdisjoint(stage.bundles)):
            self._interpreted.update(set(stage.bundles).intersection(stage.outputs))
            self._tasks.append((stage, None))
        # Run singly, a failure spoils only the results that depend on it.
        elif len(stage.calls) > 1 and (not is_promoted or Failure in self._kinds or program in self._failures):
            self._divided += [] if is_promoted else [program]
            for single in stage.singles:
                self._choose(single)
        elif (executable := self._failures.get(program) or program.take()) is not None:
            self._tasks.append((stage, executable))
        elif program not in self.missing:
            self.missing.append(program)

    def execute(self, numbers: list[float]) -> jax.Array | None:
        """Run the stages in order, filling `data`. Return the token of the last compiled one that has one."""
        data, values, tokens = self.data, self._values, []
        elsewhere = map(operator.is_not, map(_DEVICE, values), itertools.repeat(self._device))
        for slot in itertools.compress(itertools.count(), elsewhere) if Device.count > 1 else ():
            if values[slot].device is not None and isinstance(data[slot], (jax.Array, Sparse)):
                data[slot] = self._fetch(slot)
        for program in self._divided:
            promotions.count(program)
        for stage, executable in self._tasks:
            if executable is None:
                self._release(stage)
                promotions.count(stage.program, interpret(stage, data, numbers))
                self._kinds.add(np.ndarray)
            else:
                tokens += self._launch(stage, executable, numbers)
        return tokens[-1] if tokens else None

    def _fetch(self, slot: int) -> jax.Array:
        """Return a slot's array on this device. That of a held value is never donated, so it can serve again."""
        value = self._values[slot]
        if not (value.used and self._held[slot]):
            return self._device.put(self.data[slot])
        copies = _copies.setdefault(value, {})
        if self._device not in copies:
            copies[self._device] = self._device.put(self.data[slot])
        return copies[self._device]

    def _release(self, stage: Stage) -> None:
        """Take a stage's inputs from the values that nothing holds, so that the interpreter may overwrite them."""
        for slot in stage.inputs:
            if not self._held[slot]:
                self._values[slot].data = None

    def _launch(self, stage: Stage, executable: Executable | Exception, numbers: list[float]) -> list[jax.Array]:
        data = self.data
        inputs = list(map(data.__getitem__, stage.inputs))
        try:
            if isinstance(executable, Exception):
                raise executable
            fork.refuse("A compiled program")
            if np.ndarray in self._kinds:
                self._adopt(stage, inputs)
            for index in stage.copied:
                inputs[index] = self._device.put(inputs[index])
            own = np.array(list(map(numbers.__getitem__, stage.numbers)), np.float64) if stage.numbers else None
            results = executable(inputs, own)
            self.spent += [array for array in inputs[: stage.program.donated] if type(array) is not np.ndarray]
            # A CPU reports a lack of memory only when the run has ended.
            if stage.program.watched and not stage.program.has_run:
                jax.block_until_ready(results)
                stage.program.has_run = True
        except Exception as error:
            earlier = (item for item in inputs if isinstance(item, Failure))
            results = [next(earlier, stage.program.failure(error))] * len(stage.outputs)
        for slot, result in zip(stage.outputs, results):
            data[slot] = result
        for slot in stage.released:
            data[slot] = None
        return results[len(stage.outputs) :]

    def _adopt(self, stage: Stage, inputs: list[Any]) -> None:
        """Move to the device each NumPy array that stays. On a CPU, passing it is cheaper until it is read again."""
        is_numpy = map(operator.is_, map(type, inputs), itertools.repeat(np.ndarray))
        for index in itertools.compress(itertools.count(), is_numpy):
            slot = stage.inputs[index]
            value = self._values[slot]
            if index < stage.program.donated and not self._held[slot] and value.spec.nbytes > MAX_HOST_COPY_BYTES:
                # The program would take copies of all such arrays while their originals are still there.
                inputs[index] = self.data[slot] = self._device.put(inputs[index]).block_until_ready()
                value.data = None
            elif (value.used or not self._device.is_cpu) and self._held[slot]:
                value.device = value.device or self._device
                inputs[index] = self.data[slot] = self._device.put(inputs[index])
                if value.device is self._device and value.data is not None:
                    value.data = inputs[index]
            value.used = True
