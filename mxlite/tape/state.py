"""Each thread's flags: whether it records, whether it trains, and who watches its operators."""

import threading
from contextlib import ContextDecorator
from typing import Any

from .. import engine


class State(threading.local):
    """`tracer`, while set, is called with `(operation, inputs, outputs)` after each operator of `mx.nd`.

    `inspector`, while set, is shown each operator, each stage of a graph, and each entry of a backward pass.
    """

    recording = False
    training = False
    tracer: Any = None
    inspector: Any = None

    def set_recording(self, recording: bool) -> bool:
        """Set the flag and return its old value."""
        before, self.recording = self.recording, recording
        if recording and not before:
            engine.report(engine.Event.TRAINING_PASS)
        return before


state = State()


class Scope(ContextDecorator):
    """A block with the two flags set. None leaves a flag as it is."""

    def __init__(self, recording: bool | None, training: bool | None) -> None:
        self.recording = recording
        self.training = training
        self.outer: list[tuple[bool, bool]] = []

    def __enter__(self) -> None:
        self.outer.append((state.recording, state.training))
        if self.recording is not None:
            state.set_recording(self.recording)
        if self.training is not None:
            state.training = self.training

    def __exit__(self, *error: object) -> None:
        recording, training = self.outer.pop()
        if self.recording is not None:
            state.recording = recording
        if self.training is not None:
            state.training = training
