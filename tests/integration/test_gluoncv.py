"""GluonCV, as published, under `mxlite run`: `make test-gluoncv`."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

PROGRAM = Path(__file__).with_name("gluoncv_program.py")

# MXNet 1.9.1's losses at the first and the fifth step. Untrained networks of this depth amplify rounding, so the runs
# drift apart. Faster R-CNN's last two losses depend on a random choice of regions, and are left out.
LOSSES = {
    "SSD": ([8.0602, 2.7631], [7.3400, 2.0367]),
    "YOLOv3": ([1133.92, 6.1056, 4.1418, 29.567], [238.23, 5.4941, 2.7813, 27.990]),
    "FasterRCNN": ([0.70246, 0.0058006], [0.70296, 0.0054508]),
    "FCN": ([3.45246], [3.2189]),
}


@pytest.mark.integration
@pytest.mark.parametrize("model", LOSSES)
def test_model_trains_as_on_mxnet(model, tmp_path):
    command = [sys.executable, "-m", "mxlite", "run", str(PROGRAM), model, str(tmp_path)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stderr[-4000:]
    report = json.loads(done.stdout.splitlines()[-1])
    print(report)
    (first, fifth), losses = LOSSES[model], np.array(report["losses"])
    assert report["library"] == "mxlite" and np.isfinite(losses).all()
    np.testing.assert_allclose(losses[0, : len(first)], first, rtol=5e-3)
    assert losses[4, : len(fifth)].sum() == pytest.approx(sum(fifth), rel=0.03)
    assert len(set(report["sizes"])) == (3 if model in ("YOLOv3", "FasterRCNN") else 1)
    assert model == "FCN" or [shape[-1] for shape in report["detections"]] == [1, 1, 4]
