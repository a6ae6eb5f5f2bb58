"""These tests need the extra. What they compare with never comes from ONNX Runtime."""

import numpy as np
import pytest

import mxlite as mx
from mxlite import engine
from mxlite.executor import handover
from mxlite.onnx import libraries


def pytest_runtest_setup(item):
    if not handover.is_installed():
        pytest.skip("needs the onnx extra")


@pytest.fixture
def run_file():
    def run(path, inputs):
        session = libraries.runtime().InferenceSession(path, providers=["CPUExecutionProvider"])
        return session.run(None, {item.name: inputs[item.name] for item in session.get_inputs()})

    return run


@pytest.fixture
def predict():
    def run(net, arrays):
        arrays = {name: mx.nd.array(value, dtype=value.dtype) for name, value in arrays.items()}
        with engine.compiling("never"):
            return [item.asnumpy() for item in mx.executor.CachedOp(net)(*map(arrays.get, net.list_inputs()))]

    return run


@pytest.fixture
def assert_close():
    def check(found, wanted):
        assert [(item.shape, item.dtype) for item in found] == [(item.shape, item.dtype) for item in wanted]
        for ours, theirs in zip(found, wanted):
            np.testing.assert_allclose(ours, theirs, rtol=2e-4, atol=2e-6)

    return check
