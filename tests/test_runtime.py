"""The small modules that programs import: runtime, log and the helpers in base."""

import os
import re
import subprocess
import sys

import pytest

import mxlite as mx


def test_features_describe_this_installation():
    features = mx.runtime.Features()
    assert features.is_enabled("int64_tensor_size") and not features["MKLDNN"].enabled
    assert features.is_enabled("CUDA") <= bool(mx.context.num_gpus())
    with pytest.raises(RuntimeError, match="Did you mean 'CUDNN'"):
        features.is_enabled("cudnnn")


def test_a_logger_is_set_up_once(tmp_path):
    for level in (mx.log.INFO, mx.log.ERROR):
        logger = mx.log.get_logger(str(tmp_path), tmp_path / "log", level=level)
    logger.info("hello")
    logger.handlers[0].close()
    assert re.fullmatch(r"I\d{4} [\d:]{8} \d+ .*test_runtime.py:\w+:\d+\] hello\n", (tmp_path / "log").read_text())


def test_c_helpers():
    assert list(mx.base.c_str_array(["a", "é"])) == [b"a", "é".encode()]
    mx.base.check_call(0)
    with pytest.raises(mx.MXNetError, match="-1"):
        mx.base.check_call(-1)


@pytest.mark.parametrize("plugin", [False, True])
def test_counting_gpus_starts_no_backend(plugin, tmp_path):
    if plugin:
        (tmp_path / "jax_plugins").mkdir()
    program = """
import jax, mxlite as mx
print(mx.num_gpus(), len(mx.test_utils.list_gpus()), mx.runtime.Features().is_enabled("CUDA"))
jax.config.update("jax_num_cpu_devices", 3)  # refused once a backend has started
"""
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}
    done = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.split()[:2] == [str(mx.num_gpus())] * 2
