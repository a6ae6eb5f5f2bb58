import json
import subprocess
import sys

import pytest

import mxlite as mx


def work(width):
    return mx.nd.dot(mx.nd.random.normal(shape=(3, width)), mx.nd.ones((width, 3)))


@mx.engine.compiling("always")
def test_compiles_operations_and_spans_are_reported_except_in_a_pause(tmp_path):
    domain = mx.profiler.Domain("mine")
    mx.profiler.set_config(profile_all=True, aggregate_stats=True, filename=tmp_path / "trace.json")
    mx.profiler.set_state("run")
    for name, switch in (("step", mx.profiler.pause), ("unseen", mx.profiler.resume), ("step", lambda: None)):
        task = domain.new_task(name)
        task.start()
        work(1013).wait_to_read()
        task.stop()
        switch()
    counter = domain.new_counter("rows", 5)
    counter -= 2
    times = json.loads(mx.profiler.dumps(format="json"))["Time"]
    assert {name: row["Count"] for name, row in times["mine"].items()} == {"step": 2}
    assert any("dot" in name for name in times["compile"])
    totals = [row["Total"] for row in times["operator"].values()]
    assert totals and totals == sorted(totals, reverse=True)

    mx.profiler.dump()
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    first, second = (event for event in events if event.get("name") == "step")
    assert second["ts"] > first["ts"] + first["dur"]
    assert [int(event["args"]["value"]) for event in events if event.get("name") == "rows"] == [5, 3]
    assert "step" in mx.profiler.dumps(reset=True) and mx.profiler.dumps() == ""


def test_the_trace_is_written_when_the_program_ends(tmp_path):
    program = "import mxlite as mx; mx.profiler.set_state('run'); x = mx.nd.random.normal(shape=9).exp()"
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True, timeout=120)
    events = json.loads((tmp_path / "profile.json").read_text())["traceEvents"]
    assert [event["name"] for event in events if event.get("args", {}).get("span_of") == "interpreted"] == ["exp"]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: mx.profiler.set_config(filname="x"), "Did you mean 'filename'"),
        (lambda: mx.profiler.set_state("start"), "'run', 'stop'"),
        (lambda: mx.profiler.set_state("run", "server"), "no servers"),
        (lambda: mx.profiler.Event("lap").stop(), r"start\(\)"),
    ],
)
def test_mistakes_are_explained(mistake, message):
    with pytest.raises(mx.MXNetError, match=message):
        mistake()
