"""What the scripts of `make benchmark` share: running a workload in a new process, and naming the losses."""

import json
import os
import subprocess
import sys
from pathlib import Path

# MXNet runs with each, and the better counts.
THREAD_COUNTS = {"1", str(os.cpu_count())}


def run_workload(python, script, *arguments, **settings):
    """Run one workload in a new process, and return what it prints."""
    command = [python, Path(__file__).parent / "workloads" / script, *arguments]
    done = subprocess.run(command, env={**os.environ, **settings}, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{script} {' '.join(arguments)} failed:\n{done.stderr}")
    return done.stdout


def measure(python, script, *arguments, **settings):
    """Return a workload's time for a compiled step, its first step and its peak memory."""
    return json.loads(run_workload(python, script, *arguments, MXLITE_COMPILE="always", **settings).splitlines()[-1])


def measure_mxnet(python, *arguments):
    """Return those figures for MXNet, at each count of threads."""
    return [measure(python, "in_mxnet.py", "mxnet", *arguments, OMP_NUM_THREADS=count) for count in THREAD_COUNTS]


def print_losses(peer, speeds):
    """Name the rows in which mxlite is the slower, the worst first. `speeds` has its speed ÷ the peer's."""
    losses = [f"`{name}` ({1 / speeds[name]:.2f})" for name in sorted(speeds, key=speeds.get) if speeds[name] < 1]
    listing = f", with the multiple of its time: {', '.join(losses)}" if losses else ""
    print(f"\nSlower than {peer} in {len(losses)} of {len(speeds)}{listing}.", flush=True)
