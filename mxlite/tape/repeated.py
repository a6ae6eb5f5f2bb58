"""The backward pass of a call that is recorded over and over on the same leaves, as an executor's is."""

from collections.abc import Hashable, Sequence

from .. import engine
from ..engine import Step
from .backward import backward
from .entry import Entry, Output, Sink, Traced
from .segment import Pending, Segment
from .state import state


class RepeatedBackward:
    """Like `backward` from heads of ones, but it works out the segment once for each form of the call.

    `leaves` are the call's parents, and `heads` the positions of the heads among its outputs.
    """

    def __init__(self, leaves: Sequence[Output | None], heads: Sequence[int]) -> None:
        self._targets = [None if node is None else (node[0].sinks or {})[0] for node in leaves]
        self._sinks: list[Sink] = list(dict.fromkeys(filter(None, self._targets)))
        self._adding = [sink for sink in self._sinks if sink.add]
        self._heads = heads
        self._adds_sparse = any(sink.array._empty_spec for sink in self._adding)
        self._steps: dict[Hashable, Step] = {}

    def __call__(self, entry: Entry) -> dict[Sink, Traced]:
        """Return what each sink should now hold. The entry must have kept its residuals."""
        if state.inspector is not None:
            return backward([((entry, at), None) for at in self._heads], retain=False)
        split, residuals = entry.split, entry.residuals
        assert split is not None and residuals is not None
        totals = [sink.array.trimmed for sink in self._adding]
        form = (split, *[total.spec for total in totals]) if self._adds_sparse else split
        if form in self._steps:
            inputs = [*map(entry.inputs.__getitem__, split.kept), residuals, *totals]
            values = engine.push_step(self._steps[form], inputs, entry.ctx)
            engine.report(engine.Event.BACKWARD)
        else:
            pending: Pending = {sink: [(total, None)] for sink, total in zip(self._adding, totals)}
            pending.update({(entry, at): [None] for at in self._heads})
            segment = Segment(entry.ctx, record=False)
            segment.pull(entry, self._targets)
            self._steps[form] = segment.run(pending)
            values = [traced[0] for sink in self._sinks for traced in pending[sink] if traced]
        if entry.after is not None:
            entry.after()
        entry.free()
        return {sink: (value, None) for sink, value in zip(self._sinks, values)}
