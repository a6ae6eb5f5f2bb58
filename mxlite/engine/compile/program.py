"""Programs: lists of steps compiled as one XLA executable, and cached by their structure."""

import functools
import itertools
import time
from collections.abc import Callable
from typing import Any

import jax

from ..devices import Device, tracing
from ..host.allocator import heap
from ..host.threads import mark_as_batch
from ..kernel import Step, numbers_struct
from ..moves import in_numpy
from .log import Compile, compiles
from .options import compile_for

# A step and the registers of its inputs. The program's inputs come first; each step's outputs take the next ones.
Instruction = tuple[Step, tuple[int, ...]]

# The last of these runs compiles it, which is when a repeated list of light calls is fused.
RUNS_IN_NUMPY = 4


class Program:
    """Instructions over `arity` inputs, of which the first `donated` give their buffers to the first outputs."""

    def __init__(
        self, device: Device, instructions: tuple[Instruction, ...], arity: int, donated: int, outputs: tuple[int, ...]
    ) -> None:
        self.device = device
        self.instructions = instructions
        self.arity = arity
        self.donated = donated
        self.outputs = outputs
        self.count = sum(step.count for step, _ in instructions)
        self.sightings = 0
        self.executable: Callable[..., Any] | None = None

    def compile(self) -> None:
        """Set `executable`, a function of the inputs followed by the numbers, if there are any."""
        (step, sources), *others = self.instructions
        move = None if others else in_numpy(step)
        if move is None:
            self._compile_with_xla()
            return
        runs = itertools.count(1)

        def unfamiliar(*inputs: Any) -> list[Any]:
            if next(runs) == RUNS_IN_NUMPY:
                self._compile_with_xla()
            results = move([inputs[at] for at in sources])
            return [self.device.put(results[at - self.arity]) for at in self.outputs]

        self.executable = unfamiliar

    def _compile_with_xla(self) -> None:
        start = time.perf_counter()
        steps = [step for step, _ in self.instructions]
        structs = {at: item.struct for step, sources in self.instructions for at, item in zip(sources, step.inputs)}
        arguments = [structs[at] for at in range(self.arity)] + [numbers_struct(self.count)] * bool(self.count)
        sharding = self.device.sharding
        jitted = jax.jit(
            lambda *inputs: self._evaluate(*inputs),
            in_shardings=sharding,
            out_shardings=sharding,
            donate_argnums=range(self.donated),
            # The disk cache tells programs apart by their text, which must therefore show every input.
            keep_unused=True,
        )
        with tracing(self.device.platform):
            self.executable, cached = compile_for(self.device, jitted.lower(*arguments), steps)
        heap.release_if_grown()
        if self.device.platform == "cpu":
            mark_as_batch()
        names = tuple(step.kernel.name for step in steps)
        compiles.add(Compile(names, any(step.kernel.heavy for step in steps), time.perf_counter() - start, cached))

    def _evaluate(self, *inputs: Any) -> list[Any]:
        registers = list(inputs[: self.arity])
        numbers = inputs[-1] if self.count else jax.numpy.zeros(0, "float64")
        start = 0
        for step, sources in self.instructions:
            own = jax.lax.slice(numbers, (start,), (start + step.count,))
            registers += step.function(own, *(registers[at] for at in sources))
            start += step.count
        return [registers[at] for at in self.outputs]


program_for = functools.lru_cache(maxsize=512)(Program)
