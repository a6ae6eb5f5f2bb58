"""Running the stages of a schedule on real buffers."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .compile.log import compiles
from .devices import Device
from .schedule import Schedule, Stage
from .value import Failure, Value


def prepare(schedule: Schedule, data: list[Any]) -> list[Stage]:
    """Choose and compile the stages to run. This is the slow part, and it changes nothing if interrupted."""
    # Run singly, a failed input spoils only the results that depend on it.
    spoiled = Failure in map(type, data)
    phases = schedule.phases()
    choices = [phase.singles if spoiled else phase.stages() for phase in phases]
    stages = [stage for chosen in choices for stage in chosen]
    new = [stage.program.instructions for stage in stages if stage.program.executable is None]
    if not new:
        return stages
    compiles.watch([[step for step, _ in instructions] for instructions in new])
    choices = [chosen if all(map(_compiled, chosen)) else phase.singles for chosen, phase in zip(choices, phases)]
    return [stage for chosen in choices for stage in chosen]


def _compiled(stage: Stage) -> bool:
    """Compile a stage if need be. A failure comes up again in `execute`, which hands it to the outputs."""
    if stage.program.executable is None:
        try:
            stage.program.compile()
        except Exception:
            return False
    return True


def adopt(value: Value, device: Device, held: bool) -> Any:
    """Return the data of a host value or another device's, in a form that a program on `device` takes."""
    if isinstance(value.data, Failure):
        return value.data
    if value.device is not None:
        return device.put(value.data)
    if held and value.used:
        value.data, value.device = device.put(value.data), device
    value.used = True
    return value.data


def execute(stages: Sequence[Stage], data: list[Any], numbers: list[float]) -> None:
    """Run stages in order, filling `data`, the list of each slot's buffer."""
    for stage in stages:
        program = stage.program
        inputs = list(map(data.__getitem__, stage.inputs))
        try:
            if program.executable is None:
                program.compile()
            for index in stage.copied:
                if not isinstance(inputs[index], np.ndarray):
                    inputs[index] = program.device.put(inputs[index])
            if stage.numbers:
                inputs.append(np.array(list(map(numbers.__getitem__, stage.numbers)), np.float64))
            results = program.executable(*inputs)  # type: ignore[misc]
        except Exception as error:
            names = ", ".join(step.kernel.name for step, _ in program.instructions)
            earlier = (item for item in inputs if isinstance(item, Failure))
            results = [next(earlier, Failure(f"Running {names} failed: {error}"))] * len(stage.outputs)
        for slot, result in zip(stage.outputs, results):
            data[slot] = result
        for slot in stage.released:
            data[slot] = None
