"""The engine's decisions, with every threshold: when pending calls start, and when a program is compiled.

They depend on counts and shapes alone, never on a clock or on the disk cache, so that a seeded program gives the same
bits in every process.
"""

import contextlib
import enum
import os
import weakref
from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal, cast, get_args

from ..base import MXNetError, suggest
from .interpreter import Work
from .target import INTERPRETED, VERBATIM

if TYPE_CHECKING:
    from .compile.program import Program
    from .kernel import Step

# When pending calls start

# Pending calls hold their inputs, and their list is a cache key.
MAX_PENDING_CALLS = 400
MAX_PENDING_BYTES = 512 * 2**20
# Rounds of gradient accumulation that touch no more than this take as long to start as to run, so they are joined.
BRIEF_BYTES = 2 * 2**20
MAX_JOINED_ROUNDS = 16
# On a CPU each started run holds its memory already, so a start waits for earlier runs while they would exceed this.
MAX_STARTED_BYTES = 256 * 2**20
MAX_STARTED_RUNS = 32

# How calls become programs

# A loop of light calls is cut into programs of this many operators or a few more. Its rounds then share them.
LOOP_OPERATIONS = 32
# The rounds that make a loop.
LOOP_ROUNDS = 4
# A shared host array that is larger is written by a call, which can wait until it is no longer shared, and not copied.
MAX_HOST_COPY_BYTES = 2**20

# What is kept. A heavy step's trace takes megabytes, and an executable takes mappings, of which a process has 65,530.

LIGHT_STEPS_KEPT = 2048
HEAVY_STEPS_KEPT = 256
SCHEDULES_KEPT = 256
PROGRAMS_KEPT = 1024
EXECUTABLES_KEPT = 256

# When a program is compiled

# Estimates in seconds, fitted on the workloads of `benchmarks/`. Only their ratios matter.
_RUN = Work(calls=1.0e-6, elements=2.0e-10, products=1.5e-11)  # type: ignore[arg-type]
_RUN_STEP = 2e-5
_COMPILE = Work(loops=3e-3, convolutions=0.1)  # type: ignore[arg-type]
_COMPILE_PROGRAM = 0.04
# A compile comes when interpreting has taken this many times as long as it will. A run that ends just then loses most.
_PATIENCE = 1.5
# So that every long loop ends up compiled.
MAX_INTERPRETED_RUNS = 1500
# An accelerator has no interpreter. It runs a list of light calls one by one, this many times.
RUNS_CALL_BY_CALL = 3


class Event(enum.Enum):
    """What a front end reports."""

    BACKWARD = "a backward pass has been pushed"
    TRAINING_PASS = "a training pass is about to be pushed"
    UPDATE = "an optimizer's step has been pushed"
    RESULT = "what has been pushed is about to be waited for"


class Pending:
    """What the decision to start needs to know of the calls in a queue."""

    __slots__ = ("after_backward", "calls", "footprint", "heavy", "nbytes", "rounds")

    def __init__(self) -> None:
        self.calls = self.nbytes = self.footprint = self.rounds = 0
        # The heavy steps of the latest round of training, and whether it has had its backward pass.
        self.heavy: list[Step] = []
        self.after_backward = False

    def add(self, step: "Step") -> None:
        """Note a call."""
        self.calls += 1
        self.nbytes += step.nbytes
        self.footprint += step.footprint
        if step.kernel.heavy:
            self.heavy.append(step)

    def note(self, event: Event) -> None:
        """Note an event at which the calls did not start."""
        if event is Event.BACKWARD:
            self.after_backward = True
        elif self.after_backward:
            self.heavy, self.after_backward, self.rounds = [], False, self.rounds + 1


def should_start(pending: Pending, event: "Event | Step") -> bool:
    """Decide whether the pending calls start, at an event or before the call of a step. A read starts them too."""
    if not isinstance(event, Event):
        # A repeated heavy step means a loop. Fusing its rounds would make a new program for each length.
        return event in pending.heavy or pending.calls >= MAX_PENDING_CALLS or pending.nbytes > MAX_PENDING_BYTES
    if event is Event.TRAINING_PASS and pending.after_backward:
        return not pending.heavy or pending.footprint > BRIEF_BYTES or pending.rounds + 1 >= MAX_JOINED_ROUNDS
    return event in (Event.UPDATE, Event.RESULT)


Mode = Literal["auto", "always", "never"]


def _checked(mode: str) -> Mode:
    if mode not in get_args(Mode):
        raise MXNetError(f"MXLITE_COMPILE must be auto, always or never, not {mode!r}.{suggest(mode, get_args(Mode))}")
    return cast(Mode, mode)


class Settings:
    """What the user has chosen, for the whole process.

    Attributes:
        naive: Every call runs as it is pushed.
        bulk_size: MXNet's hint on how many calls to run together, which is only handed back.
    """

    def __init__(self) -> None:
        self.naive = os.environ.get("MXNET_ENGINE_TYPE") == "NaiveEngine"
        self.bulk_size = 0
        # The first is the environment's, and the others are those of the blocks that are open, in any thread.
        self.modes = [_checked(os.environ.get("MXLITE_COMPILE") or "auto")]


settings = Settings()


@contextlib.contextmanager
def choosing(mode: str) -> Iterator[None]:
    """Use another value of `MXLITE_COMPILE` for a block."""
    settings.modes.append(checked := _checked(mode))
    try:
        yield
    finally:
        del settings.modes[-1 - settings.modes[::-1].index(checked)]


def interpreter_target() -> str:
    """Return the target whose formulas the interpreter runs."""
    return VERBATIM if settings.modes[-1] == "never" else INTERPRETED


def first_target(platform: str) -> str:
    """Return the target that a new step will run on first."""
    return platform if platform != "cpu" or settings.modes[-1] == "always" else interpreter_target()


# How much of the way to its compile each program has gone.
_progress: "weakref.WeakKeyDictionary[Program, float]" = weakref.WeakKeyDictionary()


def is_promoted(program: "Program") -> bool:
    """Decide whether a program runs compiled this time."""
    mode = settings.modes[-1]
    if program.device.platform != "cpu":
        is_due = mode == "always" or len(program.lines) == 1 or (mode == "auto" and program.heavy)
    else:
        is_due = mode == "always"
    return is_due or (mode == "auto" and (program.executable is not None or _progress.get(program, 0) >= 1))


def count_run(program: "Program", work: Work | None = None) -> None:
    """Note that a program has done this work in the interpreter, or without any, that it has run call by call."""
    share = 1 / RUNS_CALL_BY_CALL
    if work is not None:
        running = _RUN_STEP * len(program.lines) + sum(count * cost for count, cost in zip(work, _RUN))
        compiling = _COMPILE_PROGRAM + sum(count * cost for count, cost in zip(work, _COMPILE))
        share = max(running / (_PATIENCE * compiling), 1 / MAX_INTERPRETED_RUNS)
    _progress[program] = _progress.get(program, 0) + share


def forget(program: "Program") -> None:
    """Have a program whose executable was dropped earn another."""
    _progress.pop(program, None)
