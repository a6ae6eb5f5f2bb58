"""Time training on the first GPU beside eager PyTorch, with the first step.

    python benchmarks/gpu.py [--torch PYTHON_WITH_TORCH] [NAME ...]

It installs nothing, and ends within `--minutes`. A cell says why if it has no figure.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import mxlite as mx

WORKLOADS = ("lstm", "transformer", "resnet50")
DTYPES = ("float32", "bfloat16")
HEADER = "| Workload | dtype | mxlite, ms | PyTorch, ms | × PyTorch | First step, s (PyTorch) |\n" + "|---" * 6 + "|"
HAS_CUDA = "import sys, torch; sys.exit(not torch.cuda.is_available())"


def measure(python, script, arguments, seconds):
    """Return the figures of a workload, from a new process with no compile cache, or the reason why there are none."""
    command = [python, Path(__file__).parent / "workloads" / script, *arguments]
    environment = {**os.environ, "MXLITE_CACHE": "0", "MXLITE_GPU_FALLBACK": "0"}
    try:
        done = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True, timeout=max(seconds, 0))
    except subprocess.TimeoutExpired:
        return "out of time"
    return "failed" if done.returncode else json.loads(done.stdout.splitlines()[-1])


def cells(ours, theirs):
    """Return a row's figures, as text."""
    steps, firsts = (
        [run if isinstance(run, str) else f"{run[key]:.3g}" for run in (ours, theirs)] for key in ("step_ms", "first_s")
    )
    ratio = "" if str in (type(ours), type(theirs)) else f"{theirs['step_ms'] / ours['step_ms']:.2f}"
    return [*steps, ratio, "{} ({})".format(*firsts)]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("workloads", nargs="*", default=WORKLOADS)
    parser.add_argument("--torch", default=sys.executable, help="a Python that has PyTorch; by default this one")
    parser.add_argument("--minutes", type=float, default=9.5)
    args = parser.parse_args()
    end = time.monotonic() + 60 * args.minutes
    if not mx.num_gpus():
        sys.exit("There is no GPU, or JAX's CUDA build is not installed, so nothing was timed.")
    has_torch = not subprocess.run([args.torch, "-c", HAS_CUDA], stderr=subprocess.DEVNULL).returncode
    if not has_torch:
        print(f"{args.torch} has no PyTorch that sees a GPU, so mxlite is timed alone.", file=sys.stderr)
    print(HEADER)
    is_whole = True
    for row in ((name, dtype) for name in args.workloads for dtype in DTYPES):
        ours = measure(sys.executable, "on_gpu.py", row, end - time.monotonic())
        theirs = measure(args.torch, "on_gpu_in_torch.py", row, end - time.monotonic()) if has_torch else "absent"
        print("|", " | ".join([*row, *cells(ours, theirs)]), "|", flush=True)
        is_whole &= not isinstance(ours, str)
    sys.exit(not is_whole)


if __name__ == "__main__":
    main()
