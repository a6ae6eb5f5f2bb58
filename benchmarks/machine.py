"""Describe the machine and the libraries, for the Method of docs/performance.md.

    python benchmarks/machine.py PYTHON_WITH_MXNET PYTHON_WITH_TORCH

Importing each library also brings its files into memory, so that the first program to be timed does not wait for them.
It needs Linux.
"""

import argparse
import os
import platform
import subprocess
import sys
from pathlib import Path

VECTORS = ("avx2", "avx512f", "avx512_bf16", "amx_tile", "asimd", "sve")
VERSIONS = """
import platform, sys
versions = [f"{name} {__import__(name).__version__}" for name in sys.argv[1:]]
print(*versions, f"Python {platform.python_version()}", sep=", ")
"""


def processor():
    rows = (line.partition(":") for line in Path("/proc/cpuinfo").read_text().splitlines())
    facts = {key.strip(): value.strip() for key, _, value in rows}
    flags = facts.get("flags", facts.get("Features", "")).split()
    details = [f"{key} {facts[key]}" for key in ("cpu family", "model") if key in facts]
    details += [flag for flag in (*VECTORS, "hypervisor") if flag in flags]
    return f"{facts.get('model name', platform.machine())} ({', '.join(details)})"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("mxnet")
    parser.add_argument("torch")
    args = parser.parse_args()
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    print(f"{os.cpu_count()} cores of {processor()}, {memory:.0f} GB, {platform.platform()}", flush=True)
    for python, *names in (
        (sys.executable, "mxlite", "jax", "numpy", "onnxruntime"),
        (args.mxnet, "mxnet", "numpy"),
        (args.torch, "torch"),
    ):
        subprocess.run([python, "-c", VERSIONS, *names], check=True)


if __name__ == "__main__":
    main()
