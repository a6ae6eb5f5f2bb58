"""Running one of this folder's programs as its user would."""

import json
import subprocess
import sys
import time
from pathlib import Path


def report_of(program, folder, *words):
    """Run a program in `folder` under `mxlite run`, and return the JSON of the last line that it prints."""
    command = [sys.executable, "-m", "mxlite", "run", str(Path(__file__).with_name(program)), *words]
    started = time.perf_counter()
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stderr[-4000:]
    report = json.loads(done.stdout.splitlines()[-1])
    print(report, f"in {time.perf_counter() - started:.1f} s")
    assert report["library"] == "mxlite"
    return report
