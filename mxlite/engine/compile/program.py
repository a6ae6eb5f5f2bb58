"""Programs: lists of steps that are compiled as one XLA executable, and cached by their structure."""

import functools
import itertools
import threading
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import jax
import jax.numpy as jnp

from .. import policy
from ..devices import Device
from ..hoisting import Hoisted, hoisted
from ..kernel import Step, numbers_struct, structs
from ..value import Failure, Value
from .building import build

# A step and the registers of its inputs. The program's inputs come first; each step's outputs take the next ones.
Line = tuple[Step, tuple[int, ...]]
# From the inputs, the numbers and the inputs' values to the outputs, followed by the token if there is one.
Executable = Callable[[list[Any], Any, Iterable[Value]], list[Any]]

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
        platform, count = self.device.platform, sum(step.count for step in self.steps)
        parts = self._hoisted_parts() if self.device.is_cpu else {}
        earlies = [(part, self._early(part.early), self.lines[at][1]) for at, part in parts.items()]
        # Inputs that only the early parts read are left out.
        specs = {
            sources[index]: step.inputs[index]
            for at, (step, sources) in enumerate(self.lines)
            for index in (parts[at].rest if at in parts else range(len(sources)))
        }
        read = [at for at in range(self.arity) if at in specs]
        arguments = structs([specs[at] for at in read], [platform] * len(read))
        prepared = [[item.struct for item in part.early.outputs] for part in parts.values()]

        def evaluate(*inputs: Any) -> list[Any]:
            registers = list(map(dict(zip(read, inputs)).get, range(self.arity)))
            numbers, start = inputs[-1] if count else jnp.zeros(0, "float64"), 0
            handed = dict(zip(parts, inputs[len(read) :]))
            for at, (step, sources) in enumerate(self.lines):
                own = jax.lax.slice(numbers, (start,), (start := start + step.count,))
                arrays = [registers[source] for source in sources]
                registers += parts[at].late(own, arrays, handed[at]) if at in parts else step.function(own, *arrays)
            return [*(registers[at] for at in self.outputs), *[jnp.zeros((), bool)] * bool(self.watched)]

        numbers = [numbers_struct(count)] * bool(count)
        compiled = build(self.device, evaluate, [*arguments, *prepared, *numbers], self.donated, self.steps)

        def execute(inputs: list[Any], numbers: Any, values: Iterable[Value]) -> list[Any]:
            if earlies:
                values = list(values)
                results = [
                    part.results(self.device, early, sources, inputs, values) for part, early, sources in earlies
                ]
                inputs = [*map(inputs.__getitem__, read), *results]
            with jax.enable_x64(True):
                return compiled(*inputs, numbers) if count else compiled(*inputs)

        return execute

    def _hoisted_parts(self) -> dict[int, Hoisted]:
        """Divide the steps that work on weights alone, where the program neither computes nor replaces those."""
        parts = {}
        for at, (step, sources) in enumerate(self.lines):
            fixed = tuple(index for index in step.kernel.fixed if self.donated <= sources[index] < self.arity)
            if fixed and (part := hoisted(step, fixed)) is not None:
                parts[at] = part
        return parts

    def _early(self, step: Step) -> Executable:
        arity = len(step.inputs)
        outputs: Sequence[int] = range(arity, arity + len(step.outputs))
        return program_for(self.device, ((step, tuple(range(arity))),), arity, 0, tuple(outputs)).compile()


program_for = functools.lru_cache(maxsize=policy.PROGRAMS_KEPT)(Program)
