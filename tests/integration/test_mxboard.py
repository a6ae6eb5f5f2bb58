"""mxboard, as published: `make test-mxboard`."""

import pytest
from integration.running import report_of


@pytest.mark.integration
def test_the_event_file_holds_what_mxnet_logs(tmp_path):
    report = report_of("mxboard_program.py", tmp_path)
    assert report["losses"] == pytest.approx([0.70771, 0.44184, 0.21742, 0.11135, 0.06671], abs=1e-4)
    assert set(report["tags"]) >= {"curve", "images", "loss", "sound", "weight"} and report["graphs"] == 1
