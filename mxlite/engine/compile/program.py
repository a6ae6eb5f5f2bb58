"""Programs: lists of steps that are compiled as one XLA executable, and cached by their structure."""

import functools
import itertools
import threading
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from .. import policy
from ..devices import Device
from ..host.allocator import heap
from ..kernel import Step, numbers_struct, structs
from ..value import Failure
from .building import build

# A step and the registers of its inputs. The program's inputs come first; each step's outputs take the next ones.
Line = tuple[Step, tuple[int, ...]]
# From the inputs and the numbers to the outputs, followed by the token if there is one.
Executable = Callable[[list[Any], Any], list[Any]]

_clock = itertools.count()
# The programs that have an executable.
_compiled: set["Program"] = set()
_evicting = threading.Lock()


class Program:
    """Lines over `arity` inputs, of which the first `donated` give their buffers to the first outputs.

    Attributes:
        watched: The bytes that it touches, if they are worth watching. It then also gives a token: a tiny array that is
            ready when the run has ended, and that nothing will donate.
        has_run: Whether it is watched, and has once been seen to end well.
    """

    def __init__(
        self, device: Device, lines: tuple[Line, ...], arity: int, donated: int, outputs: tuple[int, ...]
    ) -> None:
        self.device, self.lines, self.arity, self.donated, self.outputs = device, lines, arity, donated, outputs
        self.steps = [step for step, _ in lines]
        self.heavy = any(step.kernel.heavy for step in self.steps)
        footprint = sum(step.footprint for step in self.steps)
        self.watched = footprint if device.is_cpu and footprint > policy.MIN_WATCHED_BYTES else 0
        self.executable: Executable | None = None
        self.has_run = False
        self._taken = 0
        self._compiling = threading.RLock()

    def take(self) -> Executable | None:
        """Return the executable, if there is one, and keep it from being the next to go."""
        self._taken = next(_clock)
        return self.executable

    def failure(self, error: Exception) -> Failure:
        """Return what the outputs hold after this error."""
        return Failure(f"Running {', '.join(step.kernel.name for step in self.steps)} failed: {error}")

    def compile(self) -> Executable:
        """Make the executable, unless another thread has, and drop the one that has been unused for longest."""
        with self._compiling:
            executable = self.executable = self.take() or self._build()
        with _evicting:
            _compiled.add(self)
            if len(_compiled) > policy.EXECUTABLES_KEPT:
                _compiled.remove(oldest := min(_compiled, key=lambda program: program._taken))
                oldest.executable = None
                policy.promotions.forget(oldest)
        return executable

    def _build(self) -> Executable:
        count = sum(step.count for step in self.steps)
        specs = {source: item for step, sources in self.lines for source, item in zip(sources, step.inputs)}
        arguments = structs([specs[at] for at in range(self.arity)], [self.device.platform] * self.arity)

        def evaluate(*inputs: Any) -> list[Any]:
            registers = list(inputs[: self.arity])
            numbers, start = inputs[-1] if count else jnp.zeros(0, "float64"), 0
            for step, sources in self.lines:
                own = jax.lax.slice(numbers, (start,), (start := start + step.count,))
                registers += step.function(own, *(registers[source] for source in sources))
            return [*(registers[at] for at in self.outputs), *[jnp.zeros((), bool)] * bool(self.watched)]

        numbers = [numbers_struct(count)] * bool(count)
        compiled = build(self.device, evaluate, [*arguments, *numbers], self.donated, self.steps)
        runs = itertools.count(1)

        def execute(inputs: list[Any], numbers: Any) -> list[Any]:
            if not next(runs) % policy.RUNS_BEFORE_TIDYING:
                heap.fill_holes()
            with jax.enable_x64(True):
                return compiled(*inputs, numbers) if count else compiled(*inputs)

        return execute


program_for = functools.lru_cache(maxsize=policy.PROGRAMS_KEPT)(Program)
