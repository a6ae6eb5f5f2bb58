"""Programs: lists of steps compiled as one XLA executable, and cached by their structure."""

import collections
import functools
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import jax

from .devices import Device, tracing
from .kernel import Step, numbers_struct

# A step and the registers of its inputs. The program's inputs come first; each step's outputs take the next ones.
Instruction = tuple[Step, tuple[int, ...]]


class Compile(NamedTuple):
    """The record of one compile."""

    kernels: tuple[str, ...]
    heavy: bool
    seconds: float


class CompileLog:
    """How many programs this process has compiled, and the latest of them."""

    def __init__(self) -> None:
        self.count = 0
        self.latest: collections.deque[Compile] = collections.deque(maxlen=1000)

    def add(self, record: Compile) -> None:
        self.count += 1
        self.latest.append(record)

    def since(self, count: int) -> list[Compile]:
        """Return the compiles made since `self.count` was `count`."""
        return list(self.latest)[max(0, len(self.latest) - (self.count - count)) :]


compiles = CompileLog()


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
            keep_unused=bool(self.donated),
        )
        with tracing(self.device.platform):
            self.executable = jitted.lower(*arguments).compile()
        names = tuple(step.kernel.name for step in steps)
        compiles.add(Compile(names, any(step.kernel.heavy for step in steps), time.perf_counter() - start))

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
