"""Sockeye 1.18, which is built on BucketingModule, as published: `make test-sockeye1`."""

import pytest
from integration.running import report_of


# MXNet 1.9.1's perplexity over the first 50 updates. Later on, rounding sets a Transformer's runs apart.
@pytest.mark.integration
@pytest.mark.parametrize(
    ("model", "first", "right"), [("transformer", 7.8728, 0.3), ("rnn", 7.8011, 0.8), ("cnn", 5.3821, 0.8)]
)
def test_model_trains_as_on_mxnet_and_translates(model, first, right, tmp_path):
    report = report_of("sockeye_program.py", tmp_path, model)
    assert report["perplexities"][0] == pytest.approx(first, rel=1e-3)
    assert report["right"] > right and report["bleu"] > right
