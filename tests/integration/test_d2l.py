"""The library of "Dive into Deep Learning", as published: `make test-d2l`."""

import pytest
from integration.running import report_of

# From MXNet 1.9.1: the first points of each chapter's curve.
VALUES = {
    "softmax_from_scratch": [1.3971, 0.3861, 0.1868],
    "perceptron": [1.7457, 0.4478, 0.1165, 0.061],
    "convolutions": [2.2891, 2.1265, 2.0367, 1.9186],
    "two_devices": [2.4654, 2.2856, 2.1701, 2.0597],
    "rnn_from_scratch": [1.8584, 1.732],
    "lstm": [13.6234, 12.0731],
    "additive_attention": [0.1691, 0.1112],
    "transformer": [0.1219, 0.0587],
    "optimizers": [1.4726, 1.391, 1.5704, 1.5215, 1.105, 0.7985],
    "bert": [1.0668, 10.4635],
    "boxes": [13.0376, 6, -5, 0.9321],
}
TRANSLATIONS = {"additive_attention": "we we go !", "transformer": "home we go !"}


@pytest.mark.integration
def test_the_chapters_give_mxnets_numbers(tmp_path):
    report = report_of("d2l_program.py", tmp_path)
    for chapter, values in VALUES.items():
        assert report[chapter] == {"values": pytest.approx(values, abs=2e-3), "text": TRANSLATIONS.get(chapter)}, (
            chapter
        )
