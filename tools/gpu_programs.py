"""Compile training steps for an H100 without having one, and say what is in the programs.

    python tools/gpu_programs.py [NAME[:DTYPE] ...] [--keep FOLDER]

It needs JAX's CUDA build, `pip install 'jax[cuda12]'`, and no driver. Nothing is run, and nothing is tuned on a card.
"""

import argparse
import math
import os
import re
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
sys.path += [str(ROOT / "tests"), str(ROOT / "benchmarks" / "workloads")]

import jax  # noqa: E402
import on_gpu  # noqa: E402
from gpu import stand_ins  # noqa: E402
from jax.experimental import topologies  # noqa: E402

# The benchmark's networks, with fewer layers.
NETWORKS = {
    "mlp": on_gpu.mlp,
    "resnet": lambda: on_gpu.resnet50(depths=(1, 1)),
    "lstm": on_gpu.lstm,
    "transformer": lambda: on_gpu.transformer(depth=2),
}
HEADER = """\
| Network | Parameters | Programs | Kernels | In the update | cuDNN convolutions | Largest float64 array | Donated |
|---|---|---|---|---|---|---|---|"""
KERNEL = re.compile(r" (?:fusion|custom-call|copy)\(")


def kernels(text):
    """Return the lines of a compiled program that launch a kernel. Those in the body of a loop count once."""
    fused = set(re.findall(r"(?:calls|to_apply)=(%[\w.-]+)", text))
    bodies = re.findall(r"^(?:ENTRY )?(%[\w.-]+) [^\n]*\{\n(.*?)^\}", text, re.MULTILINE | re.DOTALL)
    return [line for name, body in bodies if name not in fused for line in body.splitlines() if KERNEL.search(line)]


def describe(name, dtype, sharding, folder):
    """Return the cells of a network's row."""
    module, run = on_gpu.training(NETWORKS[name](), dtype)
    with stand_ins.lowering(sharding) as programs:
        run(1)
    compiled = [program.lowered.compile(program.options) for program in programs if program.is_heavy]
    text = "\n".join(program.as_text() for program in compiled)
    if folder:
        Path(folder, f"{name}-{dtype}.hlo").write_text(text)
    launched = kernels(text)
    wide = max([1, *(math.prod(map(int, sizes.split(","))) for sizes in re.findall(r"f64\[([\d,]+)\]", text))])
    convolutions = sum(program.lowered.as_text().count("stablehlo.convolution") for program in programs)
    weights = [copies[0] for copies in module._exec_group.param_arrays]
    donated = sum(program.memory_analysis().alias_size_in_bytes for program in compiled)
    return [
        len(weights),
        len(compiled),
        len(launched),
        sum("update_one" in line for line in launched),
        f"{text.count('__cudnn$conv')} of {convolutions}",
        wide,
        f"{donated / sum(4 * array.size for array in weights):.1f} × the weights",
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("networks", nargs="*", default=list(NETWORKS))
    parser.add_argument("--keep", metavar="FOLDER", help="where to write the programs' text")
    args = parser.parse_args()
    # The plugin is loaded for its compiler alone.
    os.environ["JAX_SKIP_CUDA_CONSTRAINTS_CHECK"] = "1"
    jax.config.update("jax_platforms", "cpu")
    stand_ins.install(1)
    jax.devices()
    description = Path(__file__).with_name("h100.txt").read_text()
    card = topologies.get_topology_desc("H100", "cuda", target_config=description, topology="1x1x1").devices[0]
    print(HEADER)
    for network in args.networks:
        name, _, dtype = network.partition(":")
        row = describe(name, dtype or "float32", jax.sharding.SingleDeviceSharding(card), args.keep)
        print("|", " | ".join(map(str, [network, *row])), "|", flush=True)


if __name__ == "__main__":
    main()
