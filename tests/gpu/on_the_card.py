"""A pytest plugin that runs tests on the first GPU: see tools/test_gpu.py."""

import os

import pytest
from gpu import stand_ins

import mxlite as mx
from mxlite.engine import devices

# Their results are those of MXNet's CPU contexts, whose names they keep. They compute on the card all the same.
CPU_RESULTS = (
    "autograd.gradient_crosses_contexts",
    "gluon.parameter_basics",
    "ndarray.attributes",
    "ndarray.repr",
    "ndarray.views_write_through",
    "numpy_api.repr",
)


def pytest_configure(config):
    if os.environ.get("MXLITE_TEST_STAND_IN"):
        stand_ins.install(1)
    # Many cases name a CPU, and a Module takes one by default.
    devices._cpu = lambda ctx: devices.accelerators()[0]


@pytest.fixture(autouse=True)
def on_the_first_gpu(request):
    with mx.cpu() if request.node.callspec.id.rpartition("-")[0] in CPU_RESULTS else mx.gpu(0):
        yield
