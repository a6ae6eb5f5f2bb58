"""Time whole programs, from the start of Python to its exit, beside MXNet, and print the table of docs/performance.md.

    python benchmarks/programs.py PYTHON_WITH_MXNET [NAME:STEPS ...] [--rounds 1]

`make benchmark` installs MXNet and runs it. The machine must be idle.
"""

import argparse
import sys
import tempfile
import time

from running import THREAD_COUNTS, print_losses, run_workload

PROGRAMS = """
    notebook:1 decoder:30 photos:5 resnet18_predict:1 mobilenet_predict:10 gluon_mlp:3 lenet:3 resnet20:3 buckets:18
    gluon_mlp:300 lenet:200 buckets:240 resnet20:200 accumulate:5000
"""
HEADER = """\
| Program | Steps | MXNet, s | mxlite, s: cold, cached | ÷ MXNet: cold, cached |
|---|---|---|---|---|"""


def seconds(python, library, name, steps, **settings):
    """Return how long a new process takes for some steps of a workload."""
    start = time.perf_counter()
    run_workload(python, "in_mxnet.py", library, name, STEPS=steps, **settings)
    return time.perf_counter() - start


def one_round(mxnet, name, steps):
    """Return MXNet's time at its better thread count, and mxlite's with an empty cache and with what that run left."""
    old = min(seconds(mxnet, "mxnet", name, steps, OMP_NUM_THREADS=count) for count in THREAD_COUNTS)
    with tempfile.TemporaryDirectory() as cache:
        settings = {"MXLITE_CACHE_DIR": cache, "MXLITE_COMPILE": "auto"}
        return old, *(seconds(sys.executable, "mxlite", name, steps, **settings) for _ in range(2))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("mxnet")
    parser.add_argument("programs", nargs="*", default=PROGRAMS.split())
    parser.add_argument("--rounds", type=int, default=1, help="each library's best round counts")
    args = parser.parse_args()
    print(HEADER)
    speeds = {}
    for program in args.programs:
        name, _, steps = program.partition(":")
        if not steps.isdecimal():
            parser.error(f"a program is given as NAME:STEPS, not as {program!r}")
        old, cold, cached = map(min, zip(*(one_round(args.mxnet, name, steps) for _ in range(args.rounds))))
        times, ratios = f"{cold:.2f}, {cached:.2f}", f"{cold / old:.2f}, {cached / old:.2f}"
        print(f"| {name} | {steps} | {old:.2f} | {times} | {ratios} |", flush=True)
        speeds[program] = old / cold
    print_losses("MXNet from a cold start", speeds)


if __name__ == "__main__":
    main()
