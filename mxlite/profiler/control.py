"""Starting and stopping the profiler, and its two reports: a trace file and a table."""

import atexit
import json
from collections.abc import Collection
from typing import Any

from ..base import MXNetError, PathLike, printable, suggest
from ..formats.atomic import atomic_write
from ..formats.files import check_path
from .recording import Recording

# These chose what MXNet's engine recorded, and when it wrote. JAX traces everything, and the table is always kept.
_HINTS = (
    "profile_all profile_symbolic profile_imperative profile_memory profile_api aggregate_stats continuous_dump "
    "dump_period gpu_memory_profile_filename_prefix"
)
_COLUMNS = {"count": "Count", "total": "Total", "min": "Min", "max": "Max", "avg": "Avg"}

_recording = Recording()
_config = {"filename": "profile.json"}


def _check(argument: str, value: Any, choices: Collection[str]) -> None:
    if value not in choices:
        raise MXNetError(f"{argument} must be one of {list(choices)}, not {value!r}.{suggest(value, choices)}")


def _check_process(profile_process: str) -> None:
    _check("There are no servers, so profile_process", profile_process, ["worker"])


def set_config(*, filename: PathLike = "profile.json", profile_process: str = "worker", **hints: Any) -> None:
    """Name the trace file. MXNet's switches, such as `profile_all`, are accepted: everything is always traced."""
    _check_process(profile_process)
    for name in hints:
        _check("A profiler option", name, ["filename", *_HINTS.split()])
    _config["filename"] = check_path(filename)


def set_state(state: str = "stop", profile_process: str = "worker") -> None:
    """Start ("run") or "stop" profiling. The trace file is written by `dump`, or else when the program ends."""
    _check_process(profile_process)
    _check("state", state, ["run", "stop"])
    if state == "stop":
        _recording.stop()
    else:
        _recording.start()
        atexit.unregister(dump)
        atexit.register(dump)


def pause(profile_process: str = "worker") -> None:
    """Leave what follows out of the profile."""
    set_state("stop", profile_process)


def resume(profile_process: str = "worker") -> None:
    """Undo `pause`."""
    set_state("run", profile_process)


def _catch_up(then_stop: bool) -> None:
    running = _recording.running
    _recording.stop()
    if running and not then_stop:
        _recording.start()


def dump(finished: bool = True, profile_process: str = "worker") -> None:
    """Write the trace, which Perfetto and chrome://tracing open. `finished` also stops, and forgets the events."""
    _check_process(profile_process)
    _catch_up(then_stop=finished)
    with atomic_write(_config["filename"]) as stream:
        stream.write(json.dumps({"displayTimeUnit": "ms", "traceEvents": _recording.events}).encode())
    if finished:
        _recording.events.clear()
        atexit.unregister(dump)


def dumps(reset: bool = False, format: str = "table", sort_by: str = "total", ascending: bool = False) -> str:
    """Return the count and the milliseconds of each compile, XLA operation and span, as a "table" or as "json"."""
    _check("format", format, ["table", "json"])
    _check("sort_by", sort_by, _COLUMNS)
    _catch_up(then_stop=False)
    groups = {}
    for group, timed in _recording.durations.items():
        rows = [(name, _statistics(times)) for name, times in timed.items()]
        groups[group] = dict(sorted(rows, key=lambda row: row[1][_COLUMNS[sort_by]], reverse=not ascending))
    if reset:
        _recording.durations.clear()
    if format == "json":
        return json.dumps({"Time": groups, "Unit": {"Time": "ms"}}, indent=4)
    return "\n\n".join(_table(group, rows) for group, rows in groups.items())


def _statistics(times: list[float]) -> dict[str, float]:
    return dict(zip(_COLUMNS.values(), (len(times), sum(times), min(times), max(times), sum(times) / len(times))))


def _table(group: str, rows: dict[str, dict[str, float]]) -> str:
    from tabulate import tabulate

    titles = ["Count", *(f"{title} (ms)" for title in list(_COLUMNS.values())[1:]), "Name"]
    cells = [[*row.values(), printable(name)] for name, row in rows.items()]
    return f"{printable(group)}\n" + tabulate(
        cells, titles, "plain", floatfmt=".3f", disable_numparse=[len(_COLUMNS)] if cells else True
    )


def profiler_set_config(mode: str = "symbolic", filename: PathLike = "profile.json") -> None:
    """The older form of `set_config`."""
    _check("mode", mode, ["symbolic", "all"])
    set_config(filename=filename)


profiler_set_state = set_state
dump_profile = dump
