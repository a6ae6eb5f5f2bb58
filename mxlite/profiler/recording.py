"""Collecting JAX's trace, over any number of starts and stops, as events in Chrome's format."""

import gzip
import json
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

import jax

from .. import engine

Durations = dict[str, dict[str, list[float]]]


class Recording:
    """The events so far, and the milliseconds that each compile, XLA operation and user's span took, by group."""

    def __init__(self) -> None:
        self.events: list[dict[str, Any]] = []
        self.durations: Durations = defaultdict(lambda: defaultdict(list))
        self._folder: tempfile.TemporaryDirectory[str] | None = None
        self._origin = self._started = time.perf_counter()
        self._compiles = 0

    @property
    def running(self) -> bool:
        """Whether events are being collected."""
        return self._folder is not None

    def start(self) -> None:
        """Begin to collect, once the work that is pending has run."""
        if self._folder is None:
            engine.wait_all()
            folder, options = tempfile.TemporaryDirectory(prefix="mxlite-profile-"), jax.profiler.ProfileOptions()
            options.python_tracer_level = 0
            jax.profiler.start_trace(folder.name, profiler_options=options)
            self._folder, self._started, self._compiles = folder, time.perf_counter(), engine.compiles.count

    def stop(self) -> None:
        """Run the work that is pending, and take in what was traced."""
        if self._folder is None:
            return
        try:
            engine.wait_all()
        finally:
            folder, self._folder = self._folder, None
            with folder:
                jax.profiler.stop_trace()
                for path in Path(folder.name).rglob("*.trace.json.gz"):
                    self._take(json.loads(gzip.decompress(path.read_bytes()))["traceEvents"])
        for record in engine.compiles.since(self._compiles):
            self.durations["compile"][", ".join(dict.fromkeys(record.kernels))].append(1000 * record.seconds)

    def _take(self, events: list[dict[str, Any]]) -> None:
        for event in filter(None, events):
            if "ts" in event:
                event["ts"] += 1e6 * (self._started - self._origin)
            details = event.get("args", {})
            if group := "operator" if "hlo_op" in details else details.get("span_of"):
                self.durations[group][details.get("hlo_op", event["name"])].append(event.get("dur", 0) / 1000)
            self.events.append(event)
