"""Run the parity cases and the gradient table on the first GPU, with the packages that are installed.

    python tools/test_gpu.py [--stand-in] [PYTEST'S ARGUMENTS]

With `--stand-in`, a CPU runs mxlite's code for a GPU. The run is stopped after ten minutes.
"""

import importlib.util
import os
import signal
import subprocess
import sys
from pathlib import Path

import mxlite as mx

ROOT = Path(__file__).parents[1]
TESTS = ["tests/parity/test_parity.py", "tests/ops/test_gradients.py::test_gradient_is_right"]
# A GPU has no interpreter, so one mode of each is enough.
MODES = "(test_result_is_mxnets and auto]) or (test_gradient_is_right and always)"
SECONDS = 570
# Nearly all of the time goes to compiling. Each process takes about half a gigabyte of the card.
MAX_PROCESSES = 12


def main(arguments):
    path = os.pathsep.join(map(str, (ROOT, ROOT / "tests")))
    environment = {**os.environ, "PYTHONPATH": path, "MXLITE_GPU_FALLBACK": "0"}
    if "--stand-in" in arguments:
        arguments.remove("--stand-in")
        environment["MXLITE_TEST_STAND_IN"] = "1"
    elif not mx.num_gpus():
        sys.exit("There is no GPU, or JAX's CUDA build is not installed, so nothing was tested.")
    command = [sys.executable, "-m", "pytest", "-q", "-p", "gpu.on_the_card", "-k", MODES, *TESTS]
    if importlib.util.find_spec("xdist"):
        command += ["-n", "auto", "--maxprocesses", str(MAX_PROCESSES)]
    with subprocess.Popen([*command, *arguments], cwd=ROOT, env=environment) as tests:
        try:
            return tests.wait(SECONDS)
        except subprocess.TimeoutExpired:
            tests.send_signal(signal.SIGINT)  # pytest still reports what it has run
    return f"The tests were stopped after {SECONDS} s. With pytest-xdist and more cores they take less."


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
