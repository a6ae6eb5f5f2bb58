"""Sockeye 2.3, which is built on Gluon, as published: `make test-sockeye2`."""

import pytest
from integration.running import report_of


@pytest.mark.integration
def test_transformer_trains_as_on_mxnet_and_translates(tmp_path):
    report = report_of("sockeye_program.py", tmp_path, "transformer")
    # MXNet 1.9.1's perplexity over the first 50 updates. Later on, rounding sets the runs apart.
    assert report["perplexities"][0] == pytest.approx(10.6405, rel=1e-3)
    assert report["perplexities"][-1] < 4 and report["right"] > 0.15 and report["bleu"] > 0.2
