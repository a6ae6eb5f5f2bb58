"""Time predictions with the `onnx` extra, without it and on MXNet, in turns, for docs/performance.md.

    python benchmarks/predicting.py PYTHON_WITH_MXNET [NAME:BATCH ...] [--rounds 2]

The machine must be idle.
"""

import argparse
import os
import sys

from speed import measure

WORKLOADS = [f"{name}_predict:{batch}" for batch in (1, 16) for name in ("resnet18", "mobilenet", "pyramid")]
HEADER = """\
| Workload | Batch | MXNet, ms | × MXNet: with the extra, without | First step, s (MXNet) | Peak MB (MXNet) |
|---|---|---|---|---|---|"""


def compare(words, mxnet, rounds):
    """Print one row. Each side's best round counts."""
    handed, alone, old = [], [], []
    for _ in range(rounds):
        handed.append(measure(sys.executable, "in_mxnet.py", "mxlite", *words))
        alone.append(measure(sys.executable, "in_mxnet.py", "mxlite", *words, MXNET_SUBGRAPH_BACKEND="NONE"))
        for threads in {1, os.cpu_count()}:
            old.append(measure(mxnet, "in_mxnet.py", "mxnet", *words, OMP_NUM_THREADS=str(threads)))
    ours, plain, peer = (min(runs, key=lambda run: run["step_ms"]) for runs in (handed, alone, old))
    cells = [
        f"{peer['step_ms']:.3g}",
        ", ".join(f"{peer['step_ms'] / run['step_ms']:.2f}" for run in (ours, plain)),
        f"{ours['first_s']:.2f} ({peer['first_s']:.2f})",
        f"{ours['peak_mb']:.0f} ({peer['peak_mb']:.0f})",
    ]
    print("|", " | ".join([*words, *cells]), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("mxnet")
    parser.add_argument("workloads", nargs="*", default=WORKLOADS)
    parser.add_argument("--rounds", type=int, default=2)
    args = parser.parse_args()
    print(HEADER)
    for workload in args.workloads:
        compare(workload.split(":"), args.mxnet, args.rounds)


if __name__ == "__main__":
    main()
