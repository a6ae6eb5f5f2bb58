"""The engine's decisions, with every threshold: when pending calls start, and when a program is compiled.

They depend on counts and shapes alone, never on a clock or on the disk cache, so that a seeded program gives the same
bits in every process.
"""

import enum
import os
import weakref
from collections.abc import Iterable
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
# Calls that touch no more than this take about as long to start as to run. So such rounds of gradient accumulation are
# joined, and a read polls for such calls, since waking its thread would take as long again.
BRIEF_BYTES = 2 * 2**20
MAX_JOINED_ROUNDS = 16
MAX_POLLING_SECONDS = 2e-4
# A Trainer's step up to this size waits for what comes next. If that is a read of the loss, the loss is computed first,
# and Python goes on during the backward pass. Beside larger steps Python's time is small.
MAX_WAITING_BYTES = 32 * 2**20
# A backward pass that touches more than this may not fit in memory. It starts before the next call is pushed, so that
# its failure is raised while the weights are still whole. Beside it, launching the update by itself costs nothing.
MAX_UNTRIED_BYTES = 64 * 2**20
# On a CPU each started run holds its memory already, so a start waits for earlier runs while they would exceed this.
MAX_STARTED_BYTES = 256 * 2**20
# JAX starts at most 32 runs ahead, so smaller ones need no watching.
MIN_WATCHED_BYTES = MAX_STARTED_BYTES // 32

# How calls become programs

# A loop of light calls is cut into programs of this many operators or a few more. Its rounds then share them.
LOOP_OPERATIONS = 32
# The rounds that make a loop.
LOOP_ROUNDS = 4
# A shared host array that is larger is written by a call, which can wait until it is no longer shared, and not copied.
MAX_HOST_COPY_BYTES = 2**20

# Sparse values

# The entries of a sparse value are padded to a power of two, and at least to this.
LEAST_CAPACITY = 16
# Beyond this, to one of four sizes between two powers: padding then costs more, and batches' counts differ less.
COARSE_CAPACITY = 8192
# The user is told when a sparse array becomes a dense one of this size.
LARGE_DENSE_BYTES = 32 * 2**20

# What is kept. A heavy step's trace takes megabytes, and an executable takes mappings, of which a process has 65,530.

LIGHT_STEPS_KEPT = 2048
HEAVY_STEPS_KEPT = 256
SCHEDULES_KEPT = 256
PROGRAMS_KEPT = 1024
# The routes of backward passes take up to a kilobyte for each entry of their tapes.
ROUTED_ENTRIES_KEPT = 2**15
EXECUTABLES_KEPT = 256
# A session of another runtime has threads of its own, and a copy of the weights. The latest is kept whatever its size.
SESSIONS_KEPT = 64
SESSION_BYTES_KEPT = 2**30
# JAX keeps the traces of its own functions for every shape, about 10 kB for each operator, and can only drop them all.
# That happens when this many operators have been traced for steps that took the place of others.
OPERATIONS_BETWEEN_CLEARINGS = 2048

# When a program is compiled

# Seconds for each unit of `Work`, fitted on the workloads of `benchmarks/`. Only the ratios matter.
_RUNNING = {"calls": 1.3e-6, "elements": 2.5e-10, "products": 1.5e-11}
_COMPILING = {"loops": 2.5e-3, "convolutions": 0.07}
# Besides: for each call in the interpreter; and in a compile, for each output, and for a light and a heavy program.
_CALL_SECONDS, _OUTPUT_SECONDS, _LIGHT_SECONDS, _HEAVY_SECONDS = 2e-5, 0.015, 0.05, 0.3
# A program is compiled once interpreting it has taken this many times as long as that will. Compiled steps save about
# three fifths, so by then the compile would have paid for itself.
_PATIENCE = 1.6
# An interpreted run also makes Python wait for the compiled ones before it. So every program is compiled after this
# many runs, or in proportion later if its compile takes longer than a short one.
MAX_INTERPRETED_RUNS = 1000
_SHORT_SECONDS = 3
# Those of one loop get there together. They keep this many interpreted runs apart, so that no step waits for them all.
_RUNS_APART = 64
# After this many runs a compiled program is in a loop, which repays the 20 ms that tidying the heap takes.
RUNS_BEFORE_TIDYING = 100
# An accelerator has no interpreter. It runs a list of light calls one by one, this many times.
RUNS_CALL_BY_CALL = 3

# When a prediction goes to another runtime

# Seconds to load its libraries, and to make a session: in all, for each operator, and for each byte of the weights.
_LOADING_SECONDS, _SESSION_SECONDS, _OPERATOR_SECONDS, _BYTE_SECONDS = 0.12, 3e-3, 3e-4, 1.5e-9
# As `_PATIENCE`. A session saves about four fifths of the interpreter's time.
_FIRST_PATIENCE = 1.25
# Weights that have changed will change again, as between epochs, and meanwhile the prediction gets compiled. Beside
# that a session saves a fifth. So it is made at once if the last weights stayed long enough to repay one, and otherwise
# so late that it can add only a tenth.
_REPAYING, _LATER_PATIENCE = 5, 25


class Event(enum.Enum):
    """What a front end reports."""

    BACKWARD = "a backward pass has been pushed"
    TRAINING_PASS = "a training pass is about to be pushed"
    UPDATE = "an optimizer's step has been pushed"
    TRAINER_STEP = "the same in a Gluon loop, which often reads its loss next"
    RESULT = "what has been pushed is about to be waited for"


# Looking a member up takes longer than the decisions below.
_BACKWARD, _TRAINING_PASS, _TRAINER_STEP = Event.BACKWARD, Event.TRAINING_PASS, Event.TRAINER_STEP


class Pending:
    """What the decision to start needs to know of the calls in a queue, and that decision. A read starts them too."""

    __slots__ = ("after_backward", "after_update", "calls", "footprint", "heavy", "nbytes", "rounds")

    def __init__(self) -> None:
        self.calls = self.nbytes = self.footprint = self.rounds = 0
        # The heavy steps of the latest round of training, and whether it has had its backward pass and its update.
        self.heavy: list[Step] = []
        self.after_backward = self.after_update = False

    def add(self, step: "Step") -> None:
        """Note a call."""
        self.calls += 1
        self.nbytes += step.nbytes
        self.footprint += step.footprint
        if step.kernel.heavy:
            self.heavy.append(step)

    def start_before(self, step: "Step") -> bool:
        """Decide whether the calls start before one of this step is added."""
        # A repeated heavy step means a loop. Fusing its rounds would make a new program for each length.
        if step.kernel.heavy and (self.after_update or step in self.heavy):
            return True
        is_untried = self.after_backward and self.footprint > MAX_UNTRIED_BYTES
        return is_untried or self.calls >= MAX_PENDING_CALLS or self.nbytes > MAX_PENDING_BYTES

    def start_at(self, event: Event) -> bool:
        """Decide whether the calls start at an event, and note it if they do not."""
        if self.after_update:
            return True
        if event is _BACKWARD:
            self.after_backward = True
        elif event is _TRAINER_STEP:
            if len(self.heavy) < 2 or self.footprint > MAX_WAITING_BYTES:
                return True
            self.after_update = True
        elif event is not _TRAINING_PASS:
            return True
        elif self.after_backward:
            if not self.heavy or self.footprint > BRIEF_BYTES or self.rounds + 1 >= MAX_JOINED_ROUNDS:
                return True
            self.heavy, self.after_backward, self.rounds = [], False, self.rounds + 1
        return False


Mode = Literal["auto", "always", "never"]


class Settings:
    """What the user has chosen, for the whole process.

    Attributes:
        naive: Every call runs as it is pushed.
        bulk_size: MXNet's hint on how many calls to run together, which is only handed back.
        mode: The value of `MXLITE_COMPILE` that is in force.
        interpreter_target: The target whose formulas the interpreter runs.
        first_cpu_target: The target that a new step on a CPU will run on first.
    """

    def __init__(self) -> None:
        self.naive = os.environ.get("MXNET_ENGINE_TYPE") == "NaiveEngine"
        self.bulk_size = 0
        # The first is the environment's, and the others are those of the blocks that are open, in any thread.
        self._modes: list[Mode] = []
        self.enter(os.environ.get("MXLITE_COMPILE") or "auto")

    def enter(self, mode: str) -> None:
        """Take on a value of `MXLITE_COMPILE`."""
        if mode not in get_args(Mode):
            hint = suggest(mode, get_args(Mode))
            raise MXNetError(f"MXLITE_COMPILE must be auto, always or never, not {mode!r}.{hint}")
        self._modes.append(cast(Mode, mode))
        self._follow()

    def leave(self, mode: str) -> None:
        """Undo the latest `enter` of a mode."""
        del self._modes[max(at for at, entered in enumerate(self._modes) if entered == mode)]
        self._follow()

    def _follow(self) -> None:
        self.mode = self._modes[-1]
        self.interpreter_target = VERBATIM if self.mode == "never" else INTERPRETED
        self.first_cpu_target = "cpu" if self.mode == "always" else self.interpreter_target


settings = Settings()


class Promotions:
    """The one rule of when a program is compiled, with the counts that it goes by."""

    def __init__(self) -> None:
        # How much of the way to its compile each program has gone.
        self._progress: weakref.WeakKeyDictionary[Program, float] = weakref.WeakKeyDictionary()
        self._runs_since_last = _RUNS_APART

    def is_promoted(self, program: "Program") -> bool:
        """Decide whether a program runs compiled this time."""
        mode = settings.mode
        if mode == "always" or (not program.device.is_cpu and len(program.lines) == 1):
            return True
        if mode == "never":
            return False
        is_due = program.executable is not None or self._progress.get(program, 0) >= 1
        return is_due or (program.heavy and not program.device.is_cpu)

    def hasten(self, program: "Program", copied: Iterable[int]) -> bool:
        """Promote a program that changes a few rows, if the interpreter would first copy large arrays of these sizes.

        It cannot write to what a compiled program has made, and each count of rows is a program of its own.
        """
        changes_rows = any(step.kernel.donates and not step.is_plain for step in program.steps)
        if settings.mode == "auto" and changes_rows and max(copied, default=0) > MAX_HOST_COPY_BYTES:
            self._progress[program] = 1
        return self.is_promoted(program)

    def count(self, program: "Program", work: Work | None = None) -> None:
        """Note that a program has done this work in the interpreter, or without any, that it has run call by call."""
        share, before = 1 / RUNS_CALL_BY_CALL, self._progress.get(program, 0)
        self._runs_since_last += 1
        if work is not None:
            running, compiling = _seconds(program, work)
            share, least = running / (_PATIENCE * compiling), min(1, _SHORT_SECONDS / compiling) / MAX_INTERPRETED_RUNS
            if share < least and before + least >= 1 and self._runs_since_last < _RUNS_APART:
                return
            share = max(share, least)
        self._progress[program] = before + share
        if before < 1 <= before + share:
            self._runs_since_last = 0

    def forget(self, program: "Program") -> None:
        """Have a program earn its compile anew, after that has failed or its executable was dropped."""
        self._progress.pop(program, None)


def _seconds(program: "Program", work: Work) -> tuple[float, float]:
    """Estimate the time to interpret a program once, and to compile it."""
    running, compiling = _priced(work, _RUNNING), _priced(work, _COMPILING)
    fixed = _HEAVY_SECONDS if program.heavy else _LIGHT_SECONDS
    return running + _CALL_SECONDS * len(program.lines), compiling + _OUTPUT_SECONDS * len(program.outputs) + fixed


def _priced(work: Work, costs: dict[str, float]) -> float:
    return sum(getattr(work, unit) * cost for unit, cost in costs.items())


promotions = Promotions()


class Tenure:
    """The same rule for a session of another runtime, which serves a prediction only while its weights stay."""

    has_loaded = False

    def __init__(self, operations: int, nbytes: int) -> None:
        self._making = _SESSION_SECONDS + _OPERATOR_SECONDS * operations + _BYTE_SECONDS * nbytes
        self._patience = _FIRST_PATIENCE
        # The runs with the present weights, the time to interpret them, and that for the latest one.
        self._runs, self._seconds, self._running = 0, 0.0, 0.0

    def restart(self) -> None:
        """Note that the weights have changed."""
        if self._runs:
            self._patience = 0 if self._seconds >= _REPAYING * self._making else _LATER_PATIENCE
        self._runs, self._seconds = 0, 0.0

    def count(self, step: "Step") -> bool:
        """Note a run, and decide whether a session is due."""
        if code := step.codes.get((INTERPRETED,)):
            self._running = _CALL_SECONDS + _priced(code[0].work, _RUNNING)
        self._runs += 1
        self._seconds += self._running
        # The first run is interpreted as well, to check it.
        cost = self._making + self._running / _REPAYING + _LOADING_SECONDS * (not Tenure.has_loaded)
        # It comes before the compile of a short program would.
        is_late = self._patience == _FIRST_PATIENCE and self._runs >= MAX_INTERPRETED_RUNS
        return settings.mode == "always" or is_late or self._seconds >= self._patience * cost
