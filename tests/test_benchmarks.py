"""The scripts of `make benchmark` fit together. Nothing is timed."""

import importlib
import re
import sys
from pathlib import Path

import pytest

FOLDER = Path(__file__).parents[1] / "benchmarks"


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(FOLDER)
    return importlib.import_module


def defined_in(file):
    return set(re.findall(r"^def (\w+)", (FOLDER / "workloads" / file).read_text(), re.MULTILINE))


def names(rows):
    return {row.partition(":")[0] for row in rows.split()}


def test_every_row_has_its_workload(script):
    speed = script("speed")
    assert set(speed.VARIANTS) <= names(speed.WORKLOADS) <= defined_in("in_torch.py") & defined_in("in_mxnet.py")
    assert names(script("programs").PROGRAMS) | names(script("predicting").WORKLOADS) <= defined_in("in_mxnet.py")


def test_losses_are_named_worst_first(script, capsys):
    script("running").print_losses("MXNet", {"a": 0.8, "b": 2, "c": 0.5})
    assert "in 2 of 3, with the multiple of its time: `c` (2.00), `a` (1.25)." in capsys.readouterr().out


def test_a_workload_that_fails_stops_the_run(script):
    with pytest.raises(SystemExit, match="No module named 'absent'"):
        script("running").run_workload(sys.executable, "in_mxnet.py", "absent", "lenet")
