"""GluonTS, as published, under `mxlite run`. Needs `pip install gluonts==0.17.0`."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

PROGRAM = Path(__file__).with_name("gluonts_program.py")


# The noise alone gives a mean absolute error of 0.24, and a constant forecast 3.2.
@pytest.mark.integration
@pytest.mark.parametrize(("estimator", "bound"), [("DeepAR", 0.5), ("SimpleFeedForward", 0.7)])
def test_estimator_trains_reloads_and_forecasts(estimator, bound, tmp_path):
    command = [sys.executable, "-m", "mxlite", "run", str(PROGRAM), estimator, str(tmp_path)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stderr[-4000:]
    report = json.loads(done.stdout.splitlines()[-1])
    print(report)
    assert report["library"] == "mxlite"
    assert report["error"] < bound
    assert report["change_on_reload"] < 1e-3
