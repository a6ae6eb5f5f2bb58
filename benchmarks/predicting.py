"""Time predictions with the `onnx` extra, without it and on MXNet, in turns, for docs/performance.md.

    python benchmarks/predicting.py PYTHON_WITH_MXNET [NAME:BATCH ...] [--rounds 2]

The machine must be idle.
"""

import argparse
import functools
import sys
import tempfile

from running import measure, measure_mxnet, print_losses

WORKLOADS = "resnet18_predict:1 resnet18_predict:8 mobilenet_predict:1 pyramid_predict:1"
HEADER = """\
| Workload | Batch | MXNet, ms | × MXNet: with the extra, without | First step, s (MXNet) | Peak MB (MXNet) |
|---|---|---|---|---|---|"""


def compare(words, mxnet, rounds):
    """Print one row, and return mxlite's speed ÷ MXNet's, with the extra and without. The best round counts."""
    handed, alone, old = [], [], []
    with tempfile.TemporaryDirectory() as cache:
        on_mxlite = functools.partial(measure, sys.executable, "in_mxnet.py", "mxlite", *words, MXLITE_CACHE_DIR=cache)
        for _ in range(rounds):
            handed.append(on_mxlite())
            alone.append(on_mxlite(MXNET_SUBGRAPH_BACKEND="NONE"))
            old += measure_mxnet(mxnet, *words)
    ours, plain, peer = (min(runs, key=lambda run: run["step_ms"]) for runs in (handed, alone, old))
    ratios = [peer["step_ms"] / run["step_ms"] for run in (ours, plain)]
    cells = [
        f"{peer['step_ms']:.3g}",
        ", ".join(f"{ratio:.2f}" for ratio in ratios),
        f"{ours['first_s']:.2f} ({peer['first_s']:.2f})",
        f"{ours['peak_mb']:.0f} ({peer['peak_mb']:.0f})",
    ]
    print("|", " | ".join([*words, *cells]), "|", flush=True)
    return ratios


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("mxnet")
    parser.add_argument("workloads", nargs="*", default=WORKLOADS.split())
    parser.add_argument("--rounds", type=int, default=2)
    args = parser.parse_args()
    print(HEADER)
    ratios = {workload: compare(workload.split(":"), args.mxnet, args.rounds) for workload in args.workloads}
    for column, way in enumerate(("with", "without")):
        print_losses(f"MXNet {way} the extra", {workload: pair[column] for workload, pair in ratios.items()})


if __name__ == "__main__":
    main()
