"""The small modules that programs import: runtime, log and the helpers in base."""

import re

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
