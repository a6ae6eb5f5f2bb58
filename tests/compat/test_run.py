"""`mxlite run` and `compat.install`, each in a process of its own."""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path
from types import ModuleType

import numpy as np
import pytest

import mxlite as mx
from mxlite.cli import main

PROGRAM = """
import multiprocessing, pickle, subprocess, sys
import mxnet as mx
import mxnet.io.io
import neighbour
from mxnet.metric import Accuracy

def work(array):
    return mx.__name__, mx.nd.array([2], mx.gpu(3)).asscalar() * array.asscalar()

if __name__ == "__main__":
    import mxlite
    assert mx is mxlite and sys.modules["mxnet.metric"] is mxlite.metric
    assert mxlite.metric.__spec__.name == "mxlite.metric"
    assert pickle.loads(b"cmxnet.ndarray.ndarray\\nNDArray\\n.") is mxlite.nd.NDArray
    try:
        import mxnet.rtc
    except ImportError as error:
        print("rtc" in str(error))
    print(mx.__version__, sys.argv[1:], flush=True)
    command = [sys.executable, "-c", "import mxnet.io; print(mxnet.io.__name__)"]
    child = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        name, product = pool.apply(work, [mx.nd.array([21])])
    print(name, int(product), child.communicate()[0])
    sys.exit(7)
"""


def run(folder, *words):
    environment = {**os.environ, "PYTHONPATH": str(Path(mx.__file__).parents[1])}
    command = [sys.executable, "-m", "mxlite", "run", *words]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=300)


def test_a_script_and_the_processes_it_starts_get_mxlite(tmp_path):
    (tmp_path / "app").mkdir()
    (tmp_path / "app/main.py").write_text(PROGRAM)
    (tmp_path / "app/neighbour.py").touch()
    done = run(tmp_path, "--cpu", "app/main.py", "--cpu", "-m", "x")
    assert done.stdout.split("\n")[:3] == ["True", "1.9.1 ['--cpu', '-m', 'x']", "mxlite 42 mxlite.io"], done.stderr
    assert done.returncode == 7


OLD_HABITS = """
import math, multiprocessing, sys
assert "mxnet" not in sys.modules
import mxnet as mx, numpy as np, pytest
loss = mx.nd.ones(4).sum().asnumpy()
assert type(loss) is np.ndarray and multiprocessing.pool.Pool
assert (float(loss / 2), int(loss), "%.1f %d" % (loss, loss), math.sqrt(loss)) == (2, 4, "4.0 4", 2)
losses = np.zeros(2, np.float)
losses[0] = loss
losses.itemset(1, 7)
assert losses.tolist() == [4, 7] and losses.ptp() == 3 and losses.astype(np.int).dtype == int
read = np.fromstring(losses.tostring(), dtype=np.float_)
read += np.fromstring("1,2", sep=",")
assert read.tolist() == [5, 9] and np.product(read) == 45 and np.asscalar(loss) == 4 and -np.Inf == np.NINF
assert np.array([[1], [2, 3]]).tolist() == [[1], [2, 3]] and np.array(read, "float32", copy=False).tolist() == [5, 9]
assert str([loss[0]]) == "[4.0]"
pytest.raises(ValueError, np.array, [[1], [2, 3]], dtype=float)
for refused in (lambda: mx.nd.array([[1], [2, 3]]), lambda: float(losses), lambda: setattr(np.ndarray, "mine", 1)):
    pytest.raises(TypeError, refused)
"""


def test_a_program_for_numpy_1_runs(tmp_path):
    (tmp_path / "old.py").write_text(OLD_HABITS)
    done = run(tmp_path, "old.py")
    assert done.returncode == 0, done.stderr


def test_a_module_runs_and_its_traceback_starts_in_its_own_code(tmp_path):
    (tmp_path / "tool.py").write_text("import sys, mxnet\nraise KeyError(sys.argv[1])\n")
    done = run(tmp_path, "-m", "tool", "--flag")
    frames = [line for line in done.stderr.splitlines() if line.startswith("  File")]
    assert len(frames) == 1 and "tool.py" in frames[0]
    assert done.returncode == 1 and "KeyError: '--flag'" in done.stderr


@pytest.mark.parametrize(("words", "message"), [([], "give a script"), (["absent.py"], "no file absent.py")])
def test_a_missing_program_is_one_line(words, message, capsys):
    assert main(["run", *words]) == 2
    assert message in capsys.readouterr().err


def test_importing_mxlite_does_not_claim_the_name_mxnet():
    importlib.import_module("mxlite.compat")
    found = importlib.util.find_spec("mxnet")
    assert found is None or "shim" not in Path(found.origin).parts
    assert mx.__version__ == mx.base.VERSION and "float" not in vars(np)


def test_install_refuses_to_replace_an_imported_mxnet(monkeypatch):
    monkeypatch.setitem(sys.modules, "mxnet", ModuleType("mxnet"))
    with pytest.raises(mx.MXNetError, match="already imported"):
        mx.compat.install()
