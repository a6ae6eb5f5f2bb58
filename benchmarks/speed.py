"""Time the steady steps of training on mxlite, MXNet and PyTorch, in turns, for docs/performance.md.

    python benchmarks/speed.py PYTHON_WITH_MXNET PYTHON_WITH_TORCH [NAME[:BATCH] ...] [--rounds 2] [--chart FILE]

`make benchmark` installs the two peers and runs it. The machine must be idle.
"""

import argparse
import functools
import sys
import tempfile

from running import measure, measure_mxnet, print_losses

WORKLOADS = "scratch_sgd accumulate accumulate:1024 gluon_mlp mlp_fit mlp_adam lenet lstm transformer resnet20"
# Settings with which mxlite takes a further turn at a workload.
VARIANTS = {"mlp_adam": ["COMPUTE_DTYPE=bfloat16"], "lenet": ["COMPUTE_DTYPE=bfloat16", "MXLITE_KEEP_MEMORY=0"]}
HEADER = """\
| Workload | mxlite, ms | MXNet, ms | PyTorch, ms | × MXNet | × PyTorch | First step, s: cold, cached (MXNet) | \
Peak MB: cold, cached (MXNet) |
|---|---|---|---|---|---|---|---|"""


def compare(workload, mxnet, torch, rounds):
    """Print one row. Return mxlite's speed ÷ each peer's, and each variant's ÷ mxlite's. The best round counts."""
    words, ours, old, other = workload.split(":"), [], [], []
    varied = {variant: [] for variant in VARIANTS.get(workload, ())}
    with tempfile.TemporaryDirectory() as cache:
        on_mxlite = functools.partial(measure, sys.executable, "in_mxnet.py", "mxlite", *words, MXLITE_CACHE_DIR=cache)
        for _ in range(rounds):
            ours.append(on_mxlite())
            for variant, runs in varied.items():
                runs.append(on_mxlite(**dict([variant.split("=")])))
            old += measure_mxnet(mxnet, *words)
            other.append(measure(torch, "in_torch.py", *words))
    steps = [best_step(runs) for runs in (ours, old, other)]
    ratios = [step / steps[0] for step in steps[1:]]
    cells = [workload, *(f"{step:.3g}" for step in steps), *(f"{ratio:.2f}" for ratio in ratios)]
    for key, style in (("first_s", ".2f"), ("peak_mb", ".0f")):
        cached, peer = (min(run[key] for run in runs) for runs in (ours[1:], old))
        cells.append(f"{ours[0][key]:{style}}, {cached:{style}} ({peer:{style}})")
    print("|", " | ".join(cells), "|", flush=True)
    return ratios, {f"{workload} with {variant}": steps[0] / best_step(runs) for variant, runs in varied.items()}


def best_step(runs):
    return min(run["step_ms"] for run in runs)


def draw(ratios, path):
    """Save the ratios as bars that start from 1, so that losses point left."""
    from matplotlib import rcParams
    from matplotlib.figure import Figure

    rcParams["svg.fonttype"] = "none"
    figure = Figure(figsize=(7, 5), layout="constrained")
    axes, rows = figure.subplots(), range(len(ratios))
    for column, (peer, shift) in enumerate({"MXNet 1.9.1": -0.2, "PyTorch": 0.2}.items()):
        values = [pair[column] for pair in ratios.values()]
        bars = axes.barh([row + shift for row in rows], [value - 1 for value in values], 0.38, 1, label=f"÷ {peer}")
        axes.bar_label(bars, [f"{value:.2f}" for value in values], padding=2, fontsize=8)
    axes.set(xscale="log", xlabel="mxlite's speed as a multiple of the peer's", xlim=(0.25, 5))
    axes.set_xticks([0.25, 0.5, 1, 2, 4], ["0.25", "0.5", "1", "2", "4"])
    axes.set_yticks(rows, list(ratios))
    axes.minorticks_off()
    axes.invert_yaxis()
    axes.axvline(1, color="black", linewidth=0.8)
    axes.legend(loc="upper left")
    figure.savefig(path, metadata={"Date": None})


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("mxnet")
    parser.add_argument("torch")
    parser.add_argument("workloads", nargs="*", default=WORKLOADS.split())
    parser.add_argument("--rounds", type=int, default=2, help="at least 2: the first fills an empty compile cache")
    parser.add_argument("--chart", help="where to save a chart, as SVG")
    args = parser.parse_args()
    if args.rounds < 2:
        parser.error("--rounds must be at least 2")
    print(HEADER)
    ratios, variants = {}, {}
    for workload in args.workloads:
        ratios[workload], varied = compare(workload, args.mxnet, args.torch, args.rounds)
        variants |= varied
    for column, peer in enumerate(("MXNet", "PyTorch")):
        print_losses(peer, {workload: pair[column] for workload, pair in ratios.items()})
    print()
    for variant, ratio in variants.items():
        print(f"{variant}: {ratio:.2f} times the speed without")
    if args.chart:
        draw(ratios, args.chart)


if __name__ == "__main__":
    main()
