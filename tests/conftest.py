"""The tests share one compile cache, and leave the user's alone. Fixtures choose the engine's tier."""

import math
import os
import shutil
import tempfile

import pytest

from mxlite import engine
from mxlite.engine import policy

# ONNX Runtime's official builds report to their maker unless this is set before they are imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def pytest_configure(config):
    # Workers of pytest-xdist inherit the variable.
    if not hasattr(config, "workerinput"):
        folder = os.environ["MXLITE_CACHE_DIR"] = tempfile.mkdtemp(prefix="mxlite-tests-")
        config.add_cleanup(lambda: shutil.rmtree(folder, ignore_errors=True))


@pytest.fixture(params=["never", "always"])
def tier(request):
    """Run a test in the interpreter, and again compiled."""
    with engine.compiling(request.param):
        yield request.param


@pytest.fixture
def compiled():
    with engine.compiling("always"):
        yield


@pytest.fixture
def impatient(monkeypatch):
    """Have `auto` compile a program after its fourth run."""
    monkeypatch.setattr(policy, "MAX_INTERPRETED_RUNS", 4)
    monkeypatch.setattr(policy, "_RUNS_APART", 0)
    monkeypatch.setattr(policy, "_SHORT_SECONDS", math.inf)
    with engine.compiling("auto"):
        yield
